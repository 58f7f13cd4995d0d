//! The entries of a `.debug_info` section, in DWARF 4 or older.
//!
//! Everybody compiles this crate, and the object is one that we have asked for in a fixed form. So
//! these few forms are decoded here, and not by a crate that knows all of DWARF.

use elf::ElfBytes;
use elf::abi::SHT_RELA;
use elf::endian::AnyEndian;
use kernelsmith_inspect::Malformed;
use kernelsmith_model::SortedMap;

use super::cursor::Cursor;

/// One debugging information entry. Entries are listed in the order of their offsets.
pub(super) struct Entry<'a> {
    /// In the section. Other entries refer to this one by it.
    pub(super) offset: usize,
    pub(super) tag: u64,
    /// An index into the list of entries, as are the `children`.
    pub(super) parent: Option<usize>,
    pub(super) children: Vec<usize>,
    attributes: Vec<(u64, Value<'a>)>,
}

#[derive(Clone, Copy)]
enum Value<'a> {
    Number(u64),
    Text(&'a [u8]),
    /// A block or an expression.
    Other,
}

impl Entry<'_> {
    pub(super) fn has(&self, attribute: u64) -> bool {
        self.attributes.iter().any(|(name, _)| *name == attribute)
    }

    /// A constant, a flag, or the offset of another entry.
    pub(super) fn number(&self, attribute: u64) -> Option<u64> {
        for &(name, value) in &self.attributes {
            if name == attribute
                && let Value::Number(number) = value
            {
                return Some(number);
            }
        }
        None
    }

    pub(super) fn text(&self, attribute: u64) -> Option<String> {
        for &(name, value) in &self.attributes {
            if name == attribute
                && let Value::Text(text) = value
            {
                return Some(String::from_utf8_lossy(text).into_owned());
            }
        }
        None
    }
}

/// The entries of the object's compilation unit.
pub(super) fn of_object<'a>(file: &ElfBytes<'a, AnyEndian>) -> Result<Vec<Entry<'a>>, Malformed> {
    let Some(info) = section(file, ".debug_info") else { return Ok(Vec::new()) };
    let Some(abbreviations) = section(file, ".debug_abbrev") else { return Ok(Vec::new()) };
    // An offset into `.debug_str` is zero in the object, and the addend of a relocation.
    let mut addends = Vec::new();
    if let Ok(Some(header)) = file.section_header_by_name(".rela.debug_info")
        && header.sh_type == SHT_RELA
        && let Ok(relocations) = file.section_data_as_relas(&header)
    {
        for relocation in relocations {
            addends.push((relocation.r_offset, relocation.r_addend.cast_unsigned()));
        }
    }
    let reader = Reader {
        info: Cursor::new(info),
        strings: section(file, ".debug_str").unwrap_or_default(),
        addends: SortedMap::from_iter(addends),
    };
    reader.read(abbreviations)
}

fn section<'a>(file: &ElfBytes<'a, AnyEndian>, name: &str) -> Option<&'a [u8]> {
    let header = file.section_header_by_name(name).ok()??;
    let (data, _) = file.section_data(&header).ok()?;
    Some(data)
}

/// The entries of sections that need no relocation.
pub(super) fn of_sections<'a>(
    info: &'a [u8],
    abbreviations: &[u8],
) -> Result<Vec<Entry<'a>>, Malformed> {
    Reader { info: Cursor::new(info), strings: &[], addends: SortedMap::new() }.read(abbreviations)
}

struct Abbreviation {
    tag: u64,
    has_children: bool,
    /// Each attribute with its form.
    attributes: Vec<(u64, u64)>,
}

/// The abbreviations by their codes, which compilers give in ascending order.
fn abbreviations_of(mut table: Cursor<'_>) -> Option<SortedMap<u64, Abbreviation>> {
    let mut all = SortedMap::new();
    while let code @ 1.. = table.unsigned()? {
        let tag = table.unsigned()?;
        let has_children = table.fixed(1)? != 0;
        let mut attributes = Vec::new();
        loop {
            let attribute = table.unsigned()?;
            let form = table.unsigned()?;
            if attribute == 0 {
                break;
            }
            attributes.push((attribute, form));
        }
        all.insert(code, Abbreviation { tag, has_children, attributes });
    }
    Some(all)
}

struct Reader<'a> {
    info: Cursor<'a>,
    strings: &'a [u8],
    /// By the offset in `info` that each is added at.
    addends: SortedMap<u64, u64>,
}

impl<'a> Reader<'a> {
    fn read(self, abbreviations: &[u8]) -> Result<Vec<Entry<'a>>, Malformed> {
        self.entries(abbreviations)
            .ok_or_else(|| Malformed::new("its debug information is not DWARF 4"))
    }

    fn entries(mut self, abbreviations: &[u8]) -> Option<Vec<Entry<'a>>> {
        let abbreviations = abbreviations_of(Cursor::new(abbreviations))?;
        let end = usize::try_from(self.info.fixed(4)?).ok()?.checked_add(4)?;
        let version = self.info.fixed(2)?;
        let _abbreviations_offset = self.info.fixed(4)?;
        let address_size = self.info.fixed(1)?;
        if !(2..=4).contains(&version) {
            return None;
        }
        let mut entries: Vec<Entry<'a>> = Vec::new();
        // The entries whose children have not ended, outermost first.
        let mut open: Vec<usize> = Vec::new();
        while self.info.at < end {
            let offset = self.info.at;
            let code = self.info.unsigned()?;
            if code == 0 {
                open.pop();
                continue;
            }
            let abbreviation = abbreviations.get(&code)?;
            let mut attributes = Vec::with_capacity(abbreviation.attributes.len());
            for &(name, form) in &abbreviation.attributes {
                attributes.push((name, self.value(form, address_size)?));
            }
            let index = entries.len();
            let parent = open.last().copied();
            if let Some(parent) = parent {
                entries[parent].children.push(index);
            }
            if abbreviation.has_children {
                open.push(index);
            }
            let tag = abbreviation.tag;
            entries.push(Entry { offset, tag, parent, children: Vec::new(), attributes });
        }
        Some(entries)
    }

    fn value(&mut self, form: u64, address_size: u64) -> Option<Value<'a>> {
        let info = &mut self.info;
        Some(Value::Number(match form {
            // addr
            0x01 => info.fixed(address_size)?,
            // data, flag, ref and sec_offset, by size
            0x0b | 0x0c | 0x11 => info.fixed(1)?,
            0x05 | 0x12 => info.fixed(2)?,
            0x06 | 0x10 | 0x13 | 0x17 => info.fixed(4)?,
            0x07 | 0x14 => info.fixed(8)?,
            // sdata, udata and ref_udata
            0x0d => info.signed()?.cast_unsigned(),
            0x0f | 0x15 => info.unsigned()?,
            // flag_present
            0x19 => 1,
            // string and strp
            0x08 => return info.text().map(Value::Text),
            0x0e => {
                let relocated = self.addends.get(&(info.at as u64)).copied();
                let at = relocated.unwrap_or(0).wrapping_add(info.fixed(4)?).try_into().ok()?;
                return Cursor { bytes: self.strings, at }.text().map(Value::Text);
            }
            // block1, block2, block4, block and exprloc
            0x0a => return block(info.fixed(1)?, info),
            0x03 => return block(info.fixed(2)?, info),
            0x04 => return block(info.fixed(4)?, info),
            0x09 | 0x18 => return block(info.unsigned()?, info),
            _ => return None,
        }))
    }
}

/// DWARF 2 gives a member's offset as an expression that adds it.
fn block<'a>(length: u64, info: &mut Cursor<'a>) -> Option<Value<'a>> {
    const PLUS_UCONST: u8 = 0x23;
    if let [PLUS_UCONST, operand @ ..] = info.take(length)?
        && let Some(offset) = Cursor::new(operand).unsigned()
    {
        return Some(Value::Number(offset));
    }
    Some(Value::Other)
}
