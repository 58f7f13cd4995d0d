//! Splits a module's words into instructions. Each instruction gives its own length, so unknown ones can be skipped.

use kernelsmith_inspect::Malformed;
use spirv::Op;

/// The number by which instructions refer to a result. No result has the id 0.
pub(crate) type Id = u32;

const HEADER_WORDS: usize = 5;

/// The words of a module in either byte order, with at least a whole header.
pub(crate) struct Words(Vec<u32>);

impl Words {
    pub(crate) fn new(bytes: &[u8]) -> Result<Self, Malformed> {
        let (words, rest) = bytes.as_chunks();
        let decode = match words.first() {
            Some(&magic) if u32::from_le_bytes(magic) == spirv::MAGIC_NUMBER => u32::from_le_bytes,
            Some(&magic) if u32::from_be_bytes(magic) == spirv::MAGIC_NUMBER => u32::from_be_bytes,
            _ => return Err(Malformed::new("it does not start with SPIR-V's magic number")),
        };
        if words.len() < HEADER_WORDS || !rest.is_empty() {
            return Err(Malformed::new("the SPIR-V module is cut short"));
        }
        Ok(Self(words.iter().map(|&word| decode(word)).collect()))
    }

    pub(crate) fn version(&self) -> u32 {
        self.0[1]
    }

    pub(crate) fn generator(&self) -> u32 {
        self.0[2]
    }

    /// One more than the highest id.
    pub(crate) fn bound(&self) -> Id {
        self.0[3]
    }

    /// A module with this one's header and other instructions.
    pub(crate) fn with_body(&self, bound: Id, body: Vec<u32>) -> Vec<u8> {
        let header = [self.0[0], self.version(), self.generator(), bound, self.0[4]];
        header.into_iter().chain(body).flat_map(u32::to_le_bytes).collect()
    }

    /// The module in the machine's byte order, after `edit` has seen each instruction's words.
    pub(crate) fn edited(&self, mut edit: impl FnMut(&mut [u32])) -> Vec<u8> {
        let mut words = self.0.clone();
        let mut rest = &mut words[HEADER_WORDS..];
        while let Some(&first) = rest.first()
            && let Some(instruction) = rest.split_off_mut(..(first as usize >> 16).max(1))
        {
            edit(instruction);
        }
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    /// The opcode and the other words of each instruction.
    pub(crate) fn instructions(&self) -> impl Iterator<Item = Result<(u32, &[u32]), Malformed>> {
        let mut at = HEADER_WORDS;
        std::iter::from_fn(move || {
            let start = at;
            let first = *self.0.get(at)?;
            at += (first >> 16) as usize;
            let Some(rest) = self.0.get(start + 1..at) else {
                at = self.0.len();
                let what = format!("the instruction at word {start} has an impossible length");
                return Some(Err(Malformed(what)));
            };
            Some(Ok((first & 0xffff, rest)))
        })
    }
}

/// One instruction, with its result split off from its operands.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction<'a> {
    /// `None` for an opcode that is newer than our tables.
    pub op: Option<Op>,
    /// The type of the result, or 0.
    pub ty: Id,
    /// The result, or 0.
    pub id: Id,
    pub operands: &'a [u32],
}

impl<'a> Instruction<'a> {
    /// What an id stands for when nothing defines it.
    pub(crate) const UNDEFINED: Self = Self { op: None, ty: 0, id: 0, operands: &[] };

    pub(crate) fn bytes(&self) -> usize {
        4 * (1 + usize::from(self.ty != 0) + usize::from(self.id != 0) + self.operands.len())
    }

    pub(crate) fn is(&self, op: Op) -> bool {
        self.op == Some(op)
    }

    /// An operand. A missing one reads as 0, which is no id.
    pub(crate) fn operand(&self, at: usize) -> u32 {
        if at < self.operands.len() { self.operands[at] } else { 0 }
    }

    pub(crate) fn operands_from(&self, at: usize) -> &'a [u32] {
        self.operands.get(at..).unwrap_or_default()
    }

    /// The literal string that starts at an operand.
    pub(crate) fn string(&self, at: usize) -> String {
        let bytes = self.operands_from(at).iter().flat_map(|word| word.to_le_bytes());
        String::from_utf8_lossy(&bytes.take_while(|&byte| byte != 0).collect::<Vec<_>>()).into()
    }
}
