//! Reads DWARF's table of source lines, in versions 2 to 5, as far as it takes to find a kernel's own.

use kernelsmith_model::Location;

/// The sections that a table is in. Only version 5 uses the last two.
#[derive(Clone, Copy, Default)]
pub struct Sections<'a> {
    pub debug_line: &'a [u8],
    pub debug_line_str: &'a [u8],
    pub debug_str: &'a [u8],
}

/// Where the code of a line starts.
#[derive(Clone, Copy)]
pub struct Start {
    pub address: u64,
    /// The offset in `.debug_line` of the address that this one counts from, which a relocation may name.
    pub base: usize,
}

/// Each line that `is_wanted` by where it starts, in the table's order. A damaged table ends the list.
pub fn lines(sections: Sections<'_>, is_wanted: &dyn Fn(Start) -> bool) -> Vec<(Start, Location)> {
    let mut found = Vec::new();
    let mut rest = Cursor { bytes: sections.debug_line, at: 0 };
    while let Some(mut unit) = rest.unit()
        && let Some(header) = Header::read(&mut unit, sections)
    {
        header.run(unit, &mut |start, file, line| {
            if line > 0
                && is_wanted(start)
                && let Some(file) = usize::try_from(file).ok().and_then(|at| header.files.get(at))
                && let Ok(line) = line.try_into()
            {
                found.push((start, Location::new(file, line)));
            }
        });
    }
    found
}

/// The header of one unit's table.
struct Header<'a> {
    instruction_bytes: u64,
    line_base: i64,
    line_range: u8,
    /// How many operands each standard opcode has, from 1 on.
    operand_counts: &'a [u8],
    /// By the number that the program gives a file.
    files: Vec<String>,
}

impl<'a> Header<'a> {
    /// Leaves `unit` at the start of its program.
    fn read(unit: &mut Cursor<'a>, sections: Sections<'a>) -> Option<Self> {
        let version = unit.number(2)?;
        if version >= 5 {
            // The sizes of an address and of a segment.
            unit.take(2)?;
        }
        let mut fields = unit.unit()?;
        let instruction_bytes = fields.number(1)?;
        fields.take(if version >= 4 { 2 } else { 1 })?;
        let &[line_base, line_range @ 1..=255, opcode_base @ 1..=255] = fields.take(3)? else {
            return None;
        };
        let operand_counts = fields.take(usize::from(opcode_base) - 1)?;
        let files = if version >= 5 {
            described_files(&mut fields, sections)?
        } else {
            files(&mut fields)?
        };
        let line_base = line_base.cast_signed().into();
        Some(Self { instruction_bytes, line_base, line_range, operand_counts, files })
    }

    /// Calls `row` with the file and the line of each row that the program makes.
    fn run(&self, mut program: Cursor<'_>, row: &mut dyn FnMut(Start, u64, i64)) -> Option<()> {
        let opcode_base = self.operand_counts.len() as u64 + 1;
        let range = u64::from(self.line_range);
        let mut start = Start { address: 0, base: 0 };
        let mut file = 1;
        let mut line = 1_i64;
        loop {
            let mut advance = |instructions: u64| {
                let bytes = instructions.wrapping_mul(self.instruction_bytes);
                start.address = start.address.wrapping_add(bytes);
            };
            match program.number(1)? {
                opcode if opcode >= opcode_base => {
                    let special = opcode - opcode_base;
                    advance(special / range);
                    line = line.wrapping_add(self.line_base + (special % range).cast_signed());
                    row(start, file, line);
                }
                EXTENDED => {
                    let length = program.unsigned()?.try_into().ok()?;
                    let base = program.at + 1;
                    match program.take(length)? {
                        [END_SEQUENCE] => {
                            file = 1;
                            line = 1;
                        }
                        [SET_ADDRESS, address @ ..] => {
                            let address = Cursor { bytes: address, at: 0 }.number(address.len())?;
                            start = Start { address, base };
                        }
                        _ => {}
                    }
                }
                COPY => row(start, file, line),
                ADVANCE_ADDRESS => advance(program.unsigned()?),
                ADVANCE_LINE => line = line.wrapping_add(program.signed()?),
                SET_FILE => file = program.unsigned()?,
                ADD_CONSTANT => advance((255 - opcode_base) / range),
                ADD_FIXED => start.address = start.address.wrapping_add(program.number(2)?),
                other => {
                    for _ in 0..*self.operand_counts.get(usize::try_from(other).ok()? - 1)? {
                        program.unsigned()?;
                    }
                }
            }
        }
    }
}

// The opcodes of a program, and those that follow `EXTENDED`.
const EXTENDED: u64 = 0;
const COPY: u64 = 1;
const ADVANCE_ADDRESS: u64 = 2;
const ADVANCE_LINE: u64 = 3;
const SET_FILE: u64 = 4;
const ADD_CONSTANT: u64 = 8;
const ADD_FIXED: u64 = 9;
const END_SEQUENCE: u8 = 1;
const SET_ADDRESS: u8 = 2;

/// Before version 5, folders and files count from 1, and each list ends with an empty name.
fn files(fields: &mut Cursor<'_>) -> Option<Vec<String>> {
    let mut folders = vec![""];
    while let folder = fields.string()?
        && !folder.is_empty()
    {
        folders.push(folder);
    }
    let mut files = vec![String::new()];
    while let name = fields.string()?
        && !name.is_empty()
    {
        let folder = folders.get(usize::try_from(fields.unsigned()?).ok()?)?;
        files.push(joined(folder, name));
        // Its date and its size.
        fields.unsigned()?;
        fields.unsigned()?;
    }
    Some(files)
}

/// From version 5 on, the first folder is the one that the compiler ran in.
fn described_files<'a>(fields: &mut Cursor<'a>, sections: Sections<'a>) -> Option<Vec<String>> {
    let folders = described_list(fields, sections)?;
    let (current, _) = folders.first()?;
    let mut files = Vec::new();
    for &(name, at) in &described_list(fields, sections)? {
        let path = joined(folders.get(at)?.0, name);
        files.push(if at == 0 { path } else { joined(current, &path) });
    }
    Some(files)
}

/// The path and the folder's index of each entry, in a list that starts with the forms of its fields.
fn described_list<'a>(
    fields: &mut Cursor<'a>,
    sections: Sections<'a>,
) -> Option<Vec<(&'a str, usize)>> {
    const PATH: u64 = 1;
    const FOLDER: u64 = 2;
    let mut layout = Vec::new();
    for _ in 0..fields.number(1)? {
        layout.push((fields.unsigned()?, fields.unsigned()?));
    }
    let mut entries = Vec::new();
    for _ in 0..fields.unsigned()? {
        let mut path = None;
        let mut folder = 0;
        for &(content, form) in &layout {
            let mut text_in =
                |bytes| Cursor { bytes, at: fields.number(4)?.try_into().ok()? }.string();
            let (text, number) = match form {
                0x0e => (text_in(sections.debug_str), 0),
                0x1f => (text_in(sections.debug_line_str), 0),
                0x08 => (fields.string(), 0),
                0x0b => (None, fields.number(1)?),
                0x05 => (None, fields.number(2)?),
                0x0f => (None, fields.unsigned()?),
                // A checksum.
                0x1e => (None, fields.take(16).map(|_| 0)?),
                _ => return None,
            };
            match content {
                PATH => path = text,
                FOLDER => folder = number.try_into().ok()?,
                _ => {}
            }
        }
        entries.push((path?, folder));
    }
    Some(entries)
}

fn joined(folder: &str, name: &str) -> String {
    let is_absolute = name.starts_with(['/', '\\']) || name.get(1..2) == Some(":");
    if is_absolute || folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        let taken = self.bytes.get(self.at..)?.get(..count)?;
        self.at += count;
        Some(taken)
    }

    /// A part that starts with its length. Its offsets stay those of the whole.
    fn unit(&mut self) -> Option<Self> {
        let length = self.number(4)?.try_into().ok()?;
        let at = self.at;
        self.take(length)?;
        Some(Self { bytes: &self.bytes[..self.at], at })
    }

    fn number(&mut self, size: usize) -> Option<u64> {
        let mut padded = [0; 8];
        padded.get_mut(..size)?.copy_from_slice(self.take(size)?);
        Some(u64::from_le_bytes(padded))
    }

    fn string(&mut self) -> Option<&'a str> {
        const LONGEST: usize = 4096;
        let length = self.bytes.get(self.at..)?.iter().take(LONGEST).position(|&byte| byte == 0)?;
        str::from_utf8(&self.take(length + 1)?[..length]).ok()
    }

    /// A number in LEB128, and how many bits that had.
    fn leb128(&mut self) -> Option<(u64, u32)> {
        let mut value = 0;
        let mut bits = 0;
        loop {
            let byte = self.number(1)?;
            value |= (byte & 0x7f).checked_shl(bits)?;
            bits += 7;
            if byte < 0x80 {
                return Some((value, bits));
            }
        }
    }

    fn unsigned(&mut self) -> Option<u64> {
        Some(self.leb128()?.0)
    }

    fn signed(&mut self) -> Option<i64> {
        let (value, bits) = self.leb128()?;
        let unused = 64_u32.saturating_sub(bits);
        Some((value << unused).cast_signed() >> unused)
    }
}
