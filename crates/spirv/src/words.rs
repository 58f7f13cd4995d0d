//! Reads and writes a module's words. Each instruction gives its own length, so unknown ones can be
//! skipped or copied.

use kernelsmith_inspect::Malformed;
use spirv::{MAGIC_NUMBER, Op};

/// The number by which instructions refer to a result. No result has the id 0.
pub type Id = u32;

/// The specification's limit on ids.
pub(crate) const MAX_ID: Id = 0x3f_ffff;

/// SPIR-V 1.4, as [`Words::version`] gives it.
pub const VERSION_1_4: u32 = 0x0001_0400;

const HEADER_WORDS: usize = 5;
// The indices of the header's fields.
const VERSION: usize = 1;
const GENERATOR: usize = 2;
const ID_BOUND: usize = 3;

/// The words of a module, with at least a whole header.
pub struct Words(Vec<u32>);

impl Words {
    pub fn new(words: Vec<u32>) -> Result<Self, Malformed> {
        if words.len() < HEADER_WORDS {
            return Err(cut_short());
        }
        Ok(Self(words))
    }

    /// Takes either byte order.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Malformed> {
        let decode = if bytes.starts_with(&MAGIC_NUMBER.to_le_bytes()) {
            u32::from_le_bytes
        } else if bytes.starts_with(&MAGIC_NUMBER.to_be_bytes()) {
            u32::from_be_bytes
        } else {
            return Err(Malformed::new("it does not start with SPIR-V's magic number"));
        };
        let (chunks, rest) = bytes.as_chunks();
        if !rest.is_empty() {
            return Err(cut_short());
        }
        let mut words = Vec::with_capacity(chunks.len());
        for &chunk in chunks {
            words.push(decode(chunk));
        }
        Self::new(words)
    }

    /// The module in little-endian order.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(4 * self.0.len());
        for word in &self.0 {
            bytes.extend_from_slice(&word.to_le_bytes());
        }
        bytes
    }

    pub fn version(&self) -> u32 {
        self.0[VERSION]
    }

    pub(crate) fn generator(&self) -> u32 {
        self.0[GENERATOR]
    }

    pub fn instructions(&self) -> Instructions<'_> {
        Instructions { words: &self.0, at: HEADER_WORDS }
    }

    /// A module with this one's header and no instructions yet.
    pub fn header_only(&self) -> Self {
        Self(self.0[..HEADER_WORDS].to_vec())
    }

    /// An id that the module does not use yet.
    pub fn new_id(&mut self) -> Result<Id, Malformed> {
        let id = self.0[ID_BOUND];
        if id >= MAX_ID {
            return Err(Malformed::new("the SPIR-V module has too many ids"));
        }
        self.0[ID_BOUND] = id + 1;
        Ok(id)
    }

    /// Appends an instruction of another module.
    pub fn copy(&mut self, instruction: RawInstruction<'_>) {
        self.0.extend_from_slice(instruction.words);
    }

    /// Appends a new instruction. Its result type and its result count as operands.
    pub fn push(&mut self, op: Op, operands: &[u32]) -> Result<(), Malformed> {
        let Ok(word_count) = u16::try_from(1 + operands.len()) else {
            return Err(Malformed::new("an instruction is too long for SPIR-V"));
        };
        self.0.push(u32::from(word_count) << 16 | op as u32);
        self.0.extend_from_slice(operands);
        Ok(())
    }
}

fn cut_short() -> Malformed {
    Malformed::new("the SPIR-V module is cut short")
}

/// The instructions of a module. It ends after the first error.
pub struct Instructions<'a> {
    words: &'a [u32],
    at: usize,
}

impl<'a> Iterator for Instructions<'a> {
    type Item = Result<RawInstruction<'a>, Malformed>;

    fn next(&mut self) -> Option<Self::Item> {
        let start = self.at;
        let word_count = (*self.words.get(start)? >> 16) as usize;
        let end = start + word_count;
        if word_count == 0 || end > self.words.len() {
            self.at = self.words.len();
            let what = format!("the instruction at word {start} has an impossible length");
            return Some(Err(Malformed(what)));
        }
        self.at = end;
        Some(Ok(RawInstruction { words: &self.words[start..end] }))
    }
}

/// One instruction as it is encoded.
#[derive(Clone, Copy)]
pub struct RawInstruction<'a> {
    /// Never empty. The first has the word count and the opcode.
    words: &'a [u32],
}

impl<'a> RawInstruction<'a> {
    pub(crate) fn opcode(self) -> u32 {
        self.words[0] & 0xffff
    }

    /// `None` for an opcode that is newer than our tables.
    pub fn op(self) -> Option<Op> {
        Op::from_u32(self.opcode())
    }

    /// All words after the first, so with the result type and the result.
    pub fn operands(self) -> &'a [u32] {
        &self.words[1..]
    }
}

/// The words that follow the literal string at the start of `words`.
pub(crate) fn after_string(mut words: &[u32]) -> &[u32] {
    while let [word, rest @ ..] = words {
        words = rest;
        let ends_in_nul = word >> 24 == 0;
        if ends_in_nul {
            break;
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn empty(id_bound: Id) -> Words {
        Words::new(vec![MAGIC_NUMBER, VERSION_1_4, 0, id_bound, 0]).unwrap()
    }

    #[test]
    fn what_is_written_is_read_back() {
        let mut written = empty(1);
        let id = written.new_id().unwrap();
        written.push(Op::TypeFloat, &[id, 32]).unwrap();
        let read = Words::from_bytes(&written.to_bytes()).unwrap();
        let only = read.instructions().next().unwrap().unwrap();
        assert_eq!((only.op(), only.operands()), (Some(Op::TypeFloat), &[1, 32][..]));
        assert_eq!(read.instructions().count(), 1);
    }

    #[test]
    fn the_limits_on_ids_and_on_the_length_of_an_instruction_hold() {
        let mut words = empty(MAX_ID - 1);
        assert_eq!(words.new_id(), Ok(MAX_ID - 1));
        assert!(words.new_id().is_err());
        assert!(words.push(Op::TypeStruct, &vec![1; 0xfffe]).is_ok());
        assert!(words.push(Op::TypeStruct, &vec![1; 0xffff]).is_err());
    }
}
