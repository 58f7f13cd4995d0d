//! The entries of a `.debug_info` section, in DWARF 4 or older.
//!
//! Everybody compiles this crate, and the object is one that we have asked for in a fixed form. So
//! these few forms are decoded here, and not by a crate that knows all of DWARF.

use std::collections::HashMap;

use elf::ElfBytes;
use elf::abi::SHT_RELA;
use elf::endian::LittleEndian;
use kernelsmith_inspect::Malformed;

/// One debugging information entry.
pub(super) struct Entry<'a> {
    pub(super) tag: u64,
    pub(super) parent: Option<usize>,
    /// The offsets of the entry's children.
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
        self.attributes.iter().find_map(|it| match *it {
            (name, Value::Number(number)) if name == attribute => Some(number),
            _ => None,
        })
    }

    pub(super) fn text(&self, attribute: u64) -> Option<String> {
        self.attributes.iter().find_map(|it| match *it {
            (name, Value::Text(text)) if name == attribute => {
                Some(String::from_utf8_lossy(text).into())
            }
            _ => None,
        })
    }
}

/// The entries of the object's compilation unit, by offset.
pub(super) fn of_object<'a>(
    file: &ElfBytes<'a, LittleEndian>,
) -> Result<HashMap<usize, Entry<'a>>, Malformed> {
    let header = |name| file.section_header_by_name(name).ok().flatten();
    let data = |name| Some(file.section_data(&header(name)?).ok()?.0);
    let (Some(info), Some(abbreviations)) = (data(".debug_info"), data(".debug_abbrev")) else {
        return Ok(HashMap::new());
    };
    // An offset into `.debug_str` is zero in the object, and the addend of a relocation.
    let relocations = header(".rela.debug_info").filter(|it| it.sh_type == SHT_RELA);
    let relocations = relocations.and_then(|it| file.section_data_as_relas(&it).ok());
    let addends =
        relocations.into_iter().flatten().map(|it| (it.r_offset, it.r_addend.cast_unsigned()));
    let unit = Unit {
        strings: data(".debug_str").unwrap_or_default(),
        addends: addends.collect(),
        info: Cursor { bytes: info, at: 0 },
    };
    unit.read(abbreviations)
}

/// The entries of sections that need no relocation, by offset.
pub(super) fn of_sections<'a>(
    info: &'a [u8],
    abbreviations: &[u8],
) -> Result<HashMap<usize, Entry<'a>>, Malformed> {
    let info = Cursor { bytes: info, at: 0 };
    Unit { info, strings: &[], addends: HashMap::new() }.read(abbreviations)
}

struct Abbreviation {
    tag: u64,
    has_children: bool,
    /// Each attribute with its form.
    attributes: Vec<(u64, u64)>,
}

fn abbreviations_of(mut table: Cursor<'_>) -> Option<HashMap<u64, Abbreviation>> {
    let mut all = HashMap::new();
    while let code @ 1.. = table.unsigned()? {
        let tag = table.unsigned()?;
        let has_children = table.fixed(1)? != 0;
        let mut attributes = Vec::new();
        while let pair @ (1.., _) = (table.unsigned()?, table.unsigned()?) {
            attributes.push(pair);
        }
        all.insert(code, Abbreviation { tag, has_children, attributes });
    }
    Some(all)
}

struct Unit<'a> {
    info: Cursor<'a>,
    strings: &'a [u8],
    addends: HashMap<u64, u64>,
}

impl<'a> Unit<'a> {
    fn read(self, abbreviations: &[u8]) -> Result<HashMap<usize, Entry<'a>>, Malformed> {
        abbreviations_of(Cursor { bytes: abbreviations, at: 0 })
            .and_then(|abbreviations| self.entries(&abbreviations))
            .ok_or_else(|| Malformed::new("its debug information is not DWARF 4"))
    }

    fn entries(
        mut self,
        abbreviations: &HashMap<u64, Abbreviation>,
    ) -> Option<HashMap<usize, Entry<'a>>> {
        let end = usize::try_from(self.info.fixed(4)?).ok()?.checked_add(4)?;
        let (2..=4, _, address_size) =
            (self.info.fixed(2)?, self.info.fixed(4)?, self.info.fixed(1)?)
        else {
            return None;
        };
        let mut entries = HashMap::<_, Entry<'_>>::new();
        let mut open = Vec::new();
        while self.info.at < end {
            let offset = self.info.at;
            let code @ 1.. = self.info.unsigned()? else {
                open.pop();
                continue;
            };
            let Abbreviation { tag, has_children, attributes } = abbreviations.get(&code)?;
            let attributes = attributes
                .iter()
                .map(|&(name, form)| Some((name, self.value(form, address_size)?)));
            let attributes = attributes.collect::<Option<_>>()?;
            let parent = open.last().copied();
            if let Some(parent) = parent {
                entries.get_mut(&parent)?.children.push(offset);
            }
            entries.insert(offset, Entry { tag: *tag, parent, children: Vec::new(), attributes });
            open.extend(has_children.then_some(offset));
        }
        Some(entries)
    }

    fn value(&mut self, form: u64, address_size: u64) -> Option<Value<'a>> {
        let info = &mut self.info;
        let block = |info: &mut Cursor<'_>, length| info.take(length).map(value_of_block);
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
            0x0a => return info.fixed(1).and_then(|length| block(info, length)),
            0x03 => return info.fixed(2).and_then(|length| block(info, length)),
            0x04 => return info.fixed(4).and_then(|length| block(info, length)),
            0x09 | 0x18 => return info.unsigned().and_then(|length| block(info, length)),
            _ => return None,
        }))
    }
}

/// DWARF 2 gives a member's offset as an expression that adds it.
fn value_of_block<'a>(block: &[u8]) -> Value<'a> {
    const PLUS_UCONST: u8 = 0x23;
    match block {
        [PLUS_UCONST, bytes @ ..] => {
            Cursor { bytes, at: 0 }.unsigned().map_or(Value::Other, Value::Number)
        }
        _ => Value::Other,
    }
}

struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    fn take(&mut self, count: u64) -> Option<&'a [u8]> {
        let taken = self.bytes.get(self.at..)?.get(..count.try_into().ok()?)?;
        self.at += taken.len();
        Some(taken)
    }

    /// A little-endian number.
    fn fixed(&mut self, size: u64) -> Option<u64> {
        Some(self.take(size)?.iter().rfold(0, |number, byte| number << 8 | u64::from(*byte)))
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        let length = self.bytes.get(self.at..)?.iter().position(|byte| *byte == 0)?;
        self.take(length as u64 + 1).map(|text| &text[..length])
    }

    /// A LEB128 number, and how many bits it was written with.
    fn variable(&mut self) -> Option<(u64, u32)> {
        let mut number = 0_u64;
        let mut bits = 0_u32;
        loop {
            let byte = self.fixed(1)?;
            number |= (byte & 0x7f).checked_shl(bits).unwrap_or(0);
            bits = bits.saturating_add(7);
            if byte < 0x80 {
                return Some((number, bits));
            }
        }
    }

    fn unsigned(&mut self) -> Option<u64> {
        self.variable().map(|(number, _)| number)
    }

    fn signed(&mut self) -> Option<i64> {
        let (number, bits) = self.variable()?;
        let unused = 64_u32.saturating_sub(bits);
        Some((number << unused).cast_signed() >> unused)
    }
}
