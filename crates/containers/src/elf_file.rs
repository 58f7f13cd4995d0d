//! ELF objects, shared libraries and programs.

use std::io;

use elf::abi::{
    EI_NIDENT, EM_AMDGPU, EM_CUDA, ET_REL, SHN_XINDEX, SHT_NOBITS, SHT_SYMTAB, STT_FILE,
    STT_SECTION,
};
use elf::endian::AnyEndian;
use elf::file::{FileHeader, parse_ident};
use elf::parse::ParseAt;
use elf::section::{SectionHeader, SectionHeaderTable};
use elf::symbol::{Symbol, SymbolTable};
use kernelsmith_model::{Backend, Format, sorted};

use crate::contents::{Contents, DeviceCode, Kind};
use crate::window::{Window, damaged};
use crate::{names, section};

/// It has a local symbol for each bundle, which itself has none.
const BUNDLE_WRAPPERS: &str = ".hipFatBinSegment";

struct ElfFile<'a> {
    file: Window<'a>,
    header: FileHeader<AnyEndian>,
    sections: Vec<SectionHeader>,
}

/// A local symbol, which follows the symbol that names its source file.
struct Mark {
    /// The index of its section.
    section: usize,
    /// Where it points to, in the outermost file.
    position: u64,
    /// The offset of the source's name among the symbols' names.
    source: u32,
}

pub(crate) fn list(file: Window<'_>) -> io::Result<Contents> {
    let elf = ElfFile::open(file)?;
    let whole = |backend, format| Contents {
        code: vec![DeviceCode::new(backend, format, file)],
        ..Contents::default()
    };
    match elf.header.e_machine {
        EM_CUDA => Ok(whole(Backend::Cuda, Format::Cubin)),
        EM_AMDGPU => Ok(whole(Backend::Hip, Format::Hsaco)),
        _ => elf.contents(),
    }
}

impl<'a> ElfFile<'a> {
    fn open(file: Window<'a>) -> io::Result<Self> {
        let head = file.read(0, 64)?;
        let ident = parse_ident::<AnyEndian>(&head[..EI_NIDENT]).map_err(damaged)?;
        let header = FileHeader::parse_tail(ident, &head[EI_NIDENT..]).map_err(damaged)?;
        if header.e_shoff == 0 {
            return Err(damaged("its table of sections has been removed"));
        }
        let mut elf = Self { file, header, sections: Vec::new() };
        let count = match header.e_shnum {
            // The count is too large for the header.
            0 => elf.read_sections(1)?[0].sh_size,
            count => count.into(),
        };
        elf.sections = elf.read_sections(count)?;
        Ok(elf)
    }

    fn read_sections(&self, count: u64) -> io::Result<Vec<SectionHeader>> {
        let FileHeader { endianness, class, e_shoff, .. } = self.header;
        let size = count.saturating_mul(SectionHeader::size_for(class) as u64);
        let bytes = self.file.read(e_shoff, size)?;
        Ok(SectionHeaderTable::new(endianness, class, &bytes).iter().collect())
    }

    fn section(&self, index: u32) -> io::Result<Window<'a>> {
        match self.sections.get(index as usize) {
            Some(section) => self.file.part(section.sh_offset, section.sh_size),
            None => Err(damaged("a table of names is missing")),
        }
    }

    fn contents(&self) -> io::Result<Contents> {
        let kind = if self.header.e_type == ET_REL { Kind::Object } else { Kind::Linked };
        let mut contents = Contents { kind, ..Contents::default() };
        let names = self.section(match (self.header.e_shstrndx, self.sections.first()) {
            (SHN_XINDEX, Some(first)) => first.sh_link,
            (index, _) => index.into(),
        })?;
        let names = names.read(0, names.size)?;

        let mut holders = Vec::new();
        let mut wrappers = None;
        for (index, header) in self.sections.iter().enumerate() {
            let name = start_of_name(&names, header.sh_name);
            if section::has_device_code(name) && header.sh_type != SHT_NOBITS {
                let bytes = self.file.part(header.sh_offset, header.sh_size)?;
                contents.code.append(&mut section::split(bytes)?);
                holders.push(index);
            } else if section::has_uncompiled_code(name) {
                contents.uncompiled = vec![String::new()];
            } else if name == BUNDLE_WRAPPERS {
                wrappers = Some(index);
                holders.push(index);
            }
        }
        if !contents.code.is_empty() {
            self.name_sources(&mut contents.code, &holders, wrappers)?;
        }
        Ok(contents)
    }

    /// Gives each of `code` the source file that its local symbol stands under. A file that has been
    /// stripped has no such symbols.
    fn name_sources(
        &self,
        code: &mut [DeviceCode],
        holders: &[usize],
        wrappers: Option<usize>,
    ) -> io::Result<()> {
        let Some(table) = self.sections.iter().find(|table| table.sh_type == SHT_SYMTAB) else {
            return Ok(());
        };
        let names = self.section(table.sh_link)?;
        let marks = self.marks(table, holders)?;
        let mut of_bundles = Vec::new();
        for mark in &marks {
            if Some(mark.section) == wrappers {
                of_bundles.push(mark);
            }
        }
        // Wrappers and bundles are both in the order of the link, unless a device link has joined those.
        if of_bundles.len() != code.iter().filter(|code| code.backend == Backend::Hip).count() {
            of_bundles.clear();
        }
        let mut of_bundles = of_bundles.into_iter();
        for code in code {
            let mark = if code.backend == Backend::Hip {
                of_bundles.next()
            } else {
                let at = marks.partition_point(|mark| mark.position < code.range.start);
                marks.get(at).filter(|mark| mark.position == code.range.start)
            };
            if let Some(mark) = mark {
                code.source = names::of_source(&names.string(mark.source.into())?);
            }
        }
        Ok(())
    }

    /// The local symbols in the sections `holders`, by their positions.
    fn marks(&self, table: &SectionHeader, holders: &[usize]) -> io::Result<Vec<Mark>> {
        let FileHeader { endianness, class, .. } = self.header;
        let local_bytes = u64::from(table.sh_info) * Symbol::size_for(class) as u64;
        let locals = self.file.read(table.sh_offset, local_bytes)?;
        let mut marks = Vec::new();
        let mut source = 0;
        for symbol in SymbolTable::new(endianness, class, &locals) {
            let section = usize::from(symbol.st_shndx);
            if symbol.st_symtype() == STT_FILE {
                source = symbol.st_name;
            } else if symbol.st_symtype() != STT_SECTION && holders.contains(&section) {
                let SectionHeader { sh_addr, sh_offset, .. } = self.sections[section];
                let offset = symbol.st_value.wrapping_sub(sh_addr).wrapping_add(sh_offset);
                let position = self.file.range().start.wrapping_add(offset);
                marks.push(Mark { section, position, source });
            }
        }
        sorted::sort_by_key(&mut marks, |mark| mark.position);
        // Arm marks the start of data with a symbol of its own.
        marks.dedup_by_key(|mark| mark.position);
        Ok(marks)
    }
}

/// Enough of a section's name to know it by. An object may have thousands, with very long names.
fn start_of_name(names: &[u8], offset: u32) -> &str {
    const LONGEST: usize = 32;
    let rest = names.get(offset as usize..).unwrap_or_default();
    if rest.starts_with(b".text") || rest.starts_with(b".rela") || rest.starts_with(b".group") {
        return "";
    }
    let start = &rest[..rest.len().min(LONGEST)];
    let length = start.iter().position(|&byte| byte == 0).unwrap_or(start.len());
    str::from_utf8(&start[..length]).unwrap_or_default()
}
