//! Keeps the linker from merging inline functions and template instances that differ.
//!
//! C++ lets a linker assume that all such functions of one name are the same. Variants break that
//! rule by design, and two crates can by chance. So each one is renamed after its machine code and all
//! that it refers to: equal copies are still merged, and others stay apart. The old name stays as a weak
//! alias, for the objects that only declare the function.

use elf::ElfBytes;
use elf::abi::{
    SHF_ALLOC, SHN_LORESERVE, SHN_XINDEX, SHT_GROUP, SHT_RELA, SHT_SYMTAB, SHT_SYMTAB_SHNDX,
    STB_LOCAL, STB_WEAK, STT_FUNC,
};
use elf::endian::LittleEndian;
use elf::section::SectionHeader;
use kernelsmith_inspect::sections;
use kernelsmith_model::{Digest, SortedSet};

use super::host_object::HostObject;

const SYMBOL_SIZE: usize = 24;
/// How the names of virtual tables start. They hold addresses of functions, and no state.
const VIRTUAL_TABLES: [&str; 3] = ["_ZTV", "_ZTT", "_ZTC"];
/// With relocatable code, clang 15 gives a program one of each, and every crate needs its own.
pub(super) const ONE_PER_BUILD: [&str; 2] = ["__hip_fatbin", "__hip_gpubin_handle"];

/// The object with those symbols renamed. `build` is the digest of all objects of the archive. `None`
/// if it has no such symbol, or is not 64-bit ELF.
pub(super) fn renamed(host: &HostObject<'_>, build: Digest) -> Option<Vec<u8>> {
    let object = Object::read(host.bytes)?;
    let mut groups = Groups::of(&object, host)?;
    let mut renamings = Vec::new();
    for group in 0..groups.list.len() {
        let suffix = groups.digest(group)?;
        for &symbol in &groups.list[group].symbols {
            let keeps_alias = !object.symbols[symbol].is_local;
            renamings.push(Renaming { symbol, suffix, keeps_alias });
        }
    }
    for (index, symbol) in object.symbols.iter().enumerate() {
        if ONE_PER_BUILD.contains(&symbol.name) {
            renamings.push(Renaming { symbol: index, suffix: build, keeps_alias: false });
        }
    }
    if renamings.is_empty() { None } else { object.with_renamings(&renamings) }
}

struct Renaming {
    symbol: usize,
    suffix: Digest,
    keeps_alias: bool,
}

struct Object<'a> {
    bytes: &'a [u8],
    elf: ElfBytes<'a, LittleEndian>,
    sections: Vec<SectionHeader>,
    symbols: Vec<Symbol<'a>>,
}

struct Symbol<'a> {
    name: &'a str,
    is_local: bool,
    is_function: bool,
    /// `None` if no section of this object holds it.
    section: Option<usize>,
}

impl<'a> Object<'a> {
    fn read(bytes: &'a [u8]) -> Option<Self> {
        if !bytes.starts_with(b"\x7fELF\x02") {
            return None;
        }
        let elf = ElfBytes::minimal_parse(bytes).ok()?;
        let mut sections = Vec::new();
        for header in elf.section_headers()? {
            sections.push(header);
        }
        let (table, names) = elf.symbol_table().ok()??;
        let mut object = Self { bytes, elf, sections, symbols: Vec::new() };
        // From 65,280 sections on, a second table has the symbols' sections.
        let large_indices = object.index_of(SHT_SYMTAB_SHNDX).and_then(|table| object.words(table));
        for (index, symbol) in table.iter().enumerate() {
            let section = match symbol.st_shndx {
                SHN_XINDEX => Some(*large_indices.as_ref()?.get(index)?),
                0 | SHN_LORESERVE.. => None,
                section => Some(usize::from(section)),
            };
            object.symbols.push(Symbol {
                name: names.get(symbol.st_name as usize).ok()?,
                is_local: symbol.st_bind() == STB_LOCAL,
                is_function: symbol.st_symtype() == STT_FUNC,
                section,
            });
        }
        Some(object)
    }

    fn index_of(&self, kind: u32) -> Option<usize> {
        self.sections.iter().position(|section| section.sh_type == kind)
    }

    fn contents(&self, section: usize) -> Option<&'a [u8]> {
        Some(self.elf.section_data(self.sections.get(section)?).ok()?.0)
    }

    fn words(&self, section: usize) -> Option<Vec<usize>> {
        let mut words = Vec::new();
        for word in self.contents(section)?.as_chunks().0 {
            words.push(u32::from_le_bytes(*word) as usize);
        }
        Some(words)
    }

    /// The tables grow, so new ones are put at the end of the file.
    fn with_renamings(&self, renamings: &[Renaming]) -> Option<Vec<u8>> {
        let symbol_section = self.index_of(SHT_SYMTAB)?;
        let name_section = self.sections[symbol_section].sh_link as usize;
        let index_section = self.index_of(SHT_SYMTAB_SHNDX);
        let mut symbols = self.contents(symbol_section)?.to_vec();
        let mut names = self.contents(name_section)?.to_vec();
        let mut indices =
            index_section.and_then(|table| self.contents(table)).unwrap_or(&[]).to_vec();

        for &Renaming { symbol, suffix, keeps_alias } in renamings {
            let start = symbol * SYMBOL_SIZE;
            if keeps_alias {
                let mut alias = symbols.get(start..start + SYMBOL_SIZE)?.to_vec();
                let kind = alias[4] & 0xf;
                alias[4] = STB_WEAK << 4 | kind;
                symbols.append(&mut alias);
                if let Some(section) = indices.get(symbol * 4..symbol * 4 + 4) {
                    indices.append(&mut section.to_vec());
                }
            }
            let name = u32::try_from(names.len()).ok()?;
            symbols[start..start + 4].copy_from_slice(&name.to_le_bytes());
            // Demanglers take a word and a number as the suffix of a compiler's copy of a function.
            let name = format!("{}.own.{}\0", self.symbols[symbol].name, suffix.short());
            names.extend_from_slice(name.as_bytes());
        }

        let mut file = self.bytes.to_vec();
        sections::replace(&mut file, &self.elf.ehdr, symbol_section, &symbols)?;
        sections::replace(&mut file, &self.elf.ehdr, name_section, &names)?;
        if let Some(section) = index_section {
            sections::replace(&mut file, &self.elf.ehdr, section, &indices)?;
        }
        Some(file)
    }
}

/// A COMDAT group: sections that a linker keeps from only one object, by the name of a symbol.
struct Group {
    sections: Vec<usize>,
    /// That symbol, and the global ones that the sections define.
    symbols: SortedSet<usize>,
    /// Only known for the groups that have been visited. One that refers to itself through others,
    /// or is a kernel, has the digest of the whole object.
    digest: Option<Digest>,
}

/// The groups that hold code and no variable.
struct Groups<'a> {
    object: &'a Object<'a>,
    list: Vec<Group>,
    /// For each section, the index of its group.
    owners: Vec<Option<usize>>,
    /// Stands for whatever is private to the object.
    object_digest: Digest,
}

impl<'a> Groups<'a> {
    fn of(object: &'a Object<'a>, host: &HostObject<'_>) -> Option<Self> {
        let mut defined = vec![Vec::new(); object.sections.len()];
        for (index, symbol) in object.symbols.iter().enumerate() {
            if let Some(section) = symbol.section
                && !symbol.is_local
            {
                defined.get_mut(section)?.push(index);
            }
        }
        // The host side of a kernel looks the same whatever its device code is.
        let is_kernel = |index: &usize| host.kernels.contains(object.symbols[*index].name);
        let is_code = |index: &usize| {
            let symbol = &object.symbols[*index];
            symbol.is_function
                || is_kernel(index)
                || VIRTUAL_TABLES.iter().any(|start| symbol.name.starts_with(start))
        };

        let object_digest = host.digest;
        let mut list = Vec::new();
        let mut owners = vec![None; object.sections.len()];
        for (index, header) in object.sections.iter().enumerate() {
            if header.sh_type != SHT_GROUP {
                continue;
            }
            // The first word holds flags.
            let sections = object.words(index)?.get(1..)?.to_vec();
            let mut symbols = SortedSet::new();
            for &section in &sections {
                for &symbol in defined.get(section)? {
                    symbols.insert(symbol);
                }
            }
            if symbols.is_empty() || !symbols.iter().all(is_code) {
                continue;
            }
            let digest = symbols.iter().any(is_kernel).then_some(object_digest);
            let signature = header.sh_info as usize;
            if signature >= object.symbols.len() {
                return None;
            }
            symbols.insert(signature);
            for &section in &sections {
                owners[section] = Some(list.len());
            }
            list.push(Group { sections, symbols, digest });
        }
        Some(Self { object, list, owners, object_digest })
    }

    fn digest(&mut self, group: usize) -> Option<Digest> {
        if let Some(known) = self.list[group].digest {
            return Some(known);
        }
        self.list[group].digest = Some(self.object_digest);
        let object = self.object;
        let is_loaded = |section: usize| {
            object
                .sections
                .get(section)
                .is_some_and(|header| header.sh_flags & u64::from(SHF_ALLOC) != 0)
        };
        let mut code = Vec::new();
        for section in self.list[group].sections.clone() {
            let header = &object.sections[section];
            if is_loaded(section) {
                code.extend_from_slice(object.contents(section)?);
            } else if header.sh_type == SHT_RELA && is_loaded(header.sh_info as usize) {
                for relocation in object.elf.section_data_as_relas(header).ok()? {
                    code.extend_from_slice(&relocation.r_offset.to_le_bytes());
                    code.extend_from_slice(&relocation.r_type.to_le_bytes());
                    code.extend_from_slice(&relocation.r_addend.to_le_bytes());
                    self.add_target(group, relocation.r_sym as usize, &mut code)?;
                }
            }
        }
        self.list[group].digest = Some(Digest::of_bytes(&code));
        self.list[group].digest
    }

    /// Adds what identifies a symbol that `group` refers to.
    fn add_target(&mut self, group: usize, symbol: usize, code: &mut Vec<u8>) -> Option<()> {
        let symbol = self.object.symbols.get(symbol)?;
        code.extend_from_slice(symbol.name.as_bytes());
        match symbol.section.and_then(|section| *self.owners.get(section)?) {
            Some(owner) if owner == group => {}
            Some(owner) => code.extend_from_slice(self.digest(owner)?.as_bytes()),
            None if symbol.is_local => code.extend_from_slice(self.object_digest.as_bytes()),
            None => {}
        }
        Some(())
    }
}
