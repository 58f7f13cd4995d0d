//! LLVM's bitstream: nested blocks of records, whose operands are packed as the stream itself says.

use std::rc::Rc;

use kernelsmith_model::SortedMap;

/// The block that defines abbreviations for other blocks.
const BLOCK_INFO: u64 = 0;
const MAX_DEPTH: usize = 8;
/// The most operands that an abbreviation may describe.
const MAX_FORMS: usize = 64;

pub(super) struct Record<'a> {
    pub(super) block: u64,
    pub(super) code: u64,
    pub(super) operands: Vec<u64>,
    pub(super) blob: &'a [u8],
}

/// The records of the blocks with these ids, in order. Other blocks are skipped unread, with all
/// that they hold.
pub(super) fn records<'a>(bitcode: &'a [u8], blocks: &[u64]) -> Option<Vec<Record<'a>>> {
    let word = |at: usize| Some(u32::from_le_bytes(*bitcode.get(at..)?.first_chunk()?) as usize);
    let bytes = match word(0)? {
        // Apple's wrapper gives the stream's offset and size.
        0x0b17_c0de => bitcode.get(word(8)?..)?.get(..word(12)?)?,
        _ => bitcode,
    };
    let bits = Bits { bytes: bytes.strip_prefix(b"BC\xc0\xde")?, at: 0 };
    let mut reader = Reader { bits, blocks, shared: SortedMap::new(), records: Vec::new() };
    while reader.bits.fixed(2) == Some(1) {
        reader.block(0)?;
    }
    Some(reader.records)
}

pub(super) struct Bits<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) at: usize,
}

impl<'a> Bits<'a> {
    /// Every operand passes through here at opt-level 0, hence the plain loop.
    fn fixed(&mut self, width: usize) -> Option<u64> {
        let mut next = self.at / 8;
        let end = self.at + width;
        let mut value = 0;
        if width > 32 || end > 8 * self.bytes.len() {
            return None;
        }
        while 8 * next < end {
            value |= u64::from(self.bytes[next]) << (8 * (next - self.at / 8));
            next += 1;
        }
        value = (value >> (self.at % 8)) & ((1 << width) - 1);
        self.at = end;
        Some(value)
    }

    /// A number in chunks of `width` bits, whose top bit says that another follows.
    pub(super) fn variable(&mut self, width: usize) -> Option<u64> {
        if !matches!(width, 2..=32) {
            return None;
        }
        let more = 1 << (width - 1);
        let mut value = 0;
        let mut shift = 0;
        while shift < 64 {
            let chunk = self.fixed(width)?;
            value |= (chunk & (more - 1)) << shift;
            if chunk < more {
                return Some(value);
            }
            shift += width - 1;
        }
        None
    }

    /// A number of things that are yet to be read, and so cannot outnumber the bits that are left.
    fn count(&mut self, width: usize) -> Option<usize> {
        let count = usize::try_from(self.variable(width)?).ok()?;
        if count <= 8 * self.bytes.len() - self.at { Some(count) } else { None }
    }

    /// Whole bytes, which are padded to 32 bits at both ends.
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        let start = self.at.next_multiple_of(32) / 8;
        let padded = self.bytes.get(start..)?.get(..count.checked_next_multiple_of(4)?)?;
        self.at = 8 * (start + padded.len());
        Some(&padded[..count])
    }

    fn scalar(&mut self, form: Form) -> Option<u64> {
        const LETTERS: &[u8; 64] =
            b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match form {
            Form::Literal(value) => Some(value),
            Form::Fixed(width) | Form::Variable(width @ 0) => self.fixed(width),
            Form::Variable(width) => self.variable(width),
            Form::Letter => Some(LETTERS[usize::try_from(self.fixed(6)?).ok()?].into()),
            Form::Array | Form::Blob => None,
        }
    }
}

/// How an abbreviation packs one operand. An array is followed by the form of its elements.
#[derive(Clone, Copy)]
enum Form {
    Literal(u64),
    Fixed(usize),
    Variable(usize),
    Array,
    Letter,
    Blob,
}

type Abbreviation = Rc<[Form]>;

struct Reader<'a, 'b> {
    bits: Bits<'a>,
    blocks: &'b [u64],
    /// The abbreviations that every block with an id starts with, for the ids that are read.
    shared: SortedMap<u64, Vec<Abbreviation>>,
    records: Vec<Record<'a>>,
}

impl<'a> Reader<'a, '_> {
    fn is_read(&self, block: u64) -> bool {
        block == BLOCK_INFO || self.blocks.contains(&block)
    }

    fn block(&mut self, depth: usize) -> Option<()> {
        let id = self.bits.variable(8)?;
        let width = usize::try_from(self.bits.variable(4)?).ok()?;
        let words = u32::from_le_bytes(self.bits.take(4)?.try_into().ok()?) as usize;
        if !self.is_read(id) || depth == MAX_DEPTH {
            self.bits.take(words.checked_mul(4)?)?;
            return Some(());
        }
        let mut abbreviations = self.shared.get(&id).cloned().unwrap_or_default();
        let mut described = 0;
        loop {
            match self.bits.fixed(width)? {
                // The end of the block, which is padded.
                0 => {
                    self.bits.take(0)?;
                    return Some(());
                }
                1 => self.block(depth + 1)?,
                2 => {
                    let abbreviation = self.abbreviation()?;
                    if id != BLOCK_INFO {
                        abbreviations.push(abbreviation);
                    } else if self.is_read(described) {
                        self.shared.entry(described).or_default().push(abbreviation);
                    }
                }
                number => {
                    let record = match usize::try_from(number).ok()?.checked_sub(4) {
                        Some(at) => self.abbreviated(id, abbreviations.get(at)?)?,
                        None => self.plain(id)?,
                    };
                    match (id, record.code) {
                        (BLOCK_INFO, 1) => described = *record.operands.first()?,
                        _ => self.records.push(record),
                    }
                }
            }
        }
    }

    fn abbreviation(&mut self) -> Option<Abbreviation> {
        let count = self.bits.count(5)?;
        if count > MAX_FORMS {
            return None;
        }
        let mut forms = Vec::new();
        for _ in 0..count {
            forms.push(self.form()?);
        }
        Some(forms.into())
    }

    fn form(&mut self) -> Option<Form> {
        let bits = &mut self.bits;
        if bits.fixed(1)? == 1 {
            return Some(Form::Literal(bits.variable(8)?));
        }
        match bits.fixed(3)? {
            1 => match usize::try_from(bits.variable(5)?) {
                Ok(width @ ..=32) => Some(Form::Fixed(width)),
                _ => None,
            },
            2 => Some(Form::Variable(bits.variable(5)?.try_into().ok()?)),
            3 => Some(Form::Array),
            4 => Some(Form::Letter),
            5 => Some(Form::Blob),
            _ => None,
        }
    }

    fn plain(&mut self, block: u64) -> Option<Record<'a>> {
        let code = self.bits.variable(6)?;
        let count = self.bits.count(6)?;
        let mut operands = Vec::with_capacity(count);
        while operands.len() < count {
            operands.push(self.bits.variable(6)?);
        }
        Some(Record { block, code, operands, blob: &[] })
    }

    fn abbreviated(&mut self, block: u64, forms: &[Form]) -> Option<Record<'a>> {
        let mut forms = forms.iter().copied();
        let bits = &mut self.bits;
        let mut record =
            Record { block, code: bits.scalar(forms.next()?)?, operands: Vec::new(), blob: &[] };
        while let Some(form) = forms.next() {
            match form {
                Form::Array => {
                    let element = forms.next()?;
                    let count = bits.count(6)?;
                    let start = bits.at;
                    for _ in 0..count {
                        record.operands.push(bits.scalar(element)?);
                        // Elements with no bits would let a few bytes fill the memory.
                        if bits.at == start {
                            return None;
                        }
                    }
                }
                Form::Blob => {
                    let count = bits.count(6)?;
                    record.blob = bits.take(count)?;
                }
                _ => record.operands.push(bits.scalar(form)?),
            }
        }
        Some(record)
    }
}
