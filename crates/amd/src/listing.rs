//! Parses clang's AMDGPU assembly into functions and instructions, each with the source line that it came from.

use std::ops::Range;

use kernelsmith_inspect::Attribution;
use kernelsmith_model::{AccessKind, Location, SortedMap, SortedSet};

use crate::operand::{FIRST_VECTOR, Operand};

const ARGUMENT_REGISTERS: Range<usize> = FIRST_VECTOR..FIRST_VECTOR + 32;

/// A file and a line in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PathLine<'a>(&'a str, u32);

impl<'a> PathLine<'a> {
    pub(crate) const fn parts(self) -> (&'a str, u32) {
        (self.0, self.1)
    }

    pub(crate) fn location(self) -> Location {
        Location::new(self.0, self.1)
    }
}

pub(crate) struct Instruction<'a> {
    pub opcode: &'a str,
    pub(crate) operands: &'a str,
    pub place: Attribution<PathLine<'a>>,
    /// It spills a register, or reloads one.
    pub(crate) is_spill: bool,
}

impl<'a> Instruction<'a> {
    /// The kind of access, if this is a `flat_*` (generic) instruction.
    pub(crate) fn flat_access(&self) -> Option<AccessKind> {
        flat_access(self.opcode)
    }

    pub(crate) fn writes_memory(&self) -> bool {
        ["_store", "ds_write", "_atomic_", "xchg"].iter().any(|part| self.opcode.contains(part))
    }

    pub(crate) fn is_call(&self) -> bool {
        is_call(self.opcode)
    }

    /// A return, a jump in place of a call, or a far branch.
    pub(crate) fn is_jump(&self) -> bool {
        matches!(self.opcode, "s_setpc_b64" | "s_set_pc_i64")
    }

    /// The symbol whose address the instruction takes.
    pub(crate) fn reference(&self) -> Option<&'a str> {
        self.operands.split_once('@')?.0.rsplit(' ').next()
    }
}

pub(crate) fn flat_access(opcode: &str) -> Option<AccessKind> {
    match opcode.strip_prefix("flat_")?.split('_').next()? {
        "load" => Some(AccessKind::Load),
        "store" => Some(AccessKind::Store),
        "atomic" => Some(AccessKind::Atomic),
        _ => None,
    }
}

pub(crate) fn is_call(opcode: &str) -> bool {
    matches!(opcode, "s_swappc_b64" | "s_swap_pc_i64")
}

#[derive(Default)]
pub(crate) struct Function<'a> {
    pub symbol: &'a str,
    pub(crate) is_kernel: bool,
    /// The line that defines the function.
    pub line: Option<PathLine<'a>>,
    /// The function is defined outside the toolkit's headers.
    is_in_own_file: bool,
    pub instructions: Vec<Instruction<'a>>,
    /// By label, the index of the instruction after it.
    pub(crate) labels: SortedMap<&'a str, usize>,
    /// The symbols whose addresses the function takes. Every direct call starts that way.
    pub(crate) references: SortedSet<&'a str>,
    /// Bytes of spill stores, less the registers that the function saves for its caller.
    pub spill_bytes: u32,
    /// Of a kernel, the first of the two scalar registers that point to its arguments.
    pub(crate) arguments_register: Option<usize>,
}

impl Function<'_> {
    /// The index of the instruction that `instruction` may branch to.
    pub(crate) fn branch(&self, instruction: &Instruction<'_>) -> Option<usize> {
        // A far branch computes its target, as `(.LBB0_7-.Lpost_getpc0)`.
        let start = instruction.operands.find(".LBB")?;
        self.labels.get(instruction.operands[start..].split('-').next()?).copied()
    }

    /// Whether the function is part of the device library: its name is reserved, and it has either
    /// no line information or lines in the toolkit's headers.
    pub(crate) fn is_toolkit(&self) -> bool {
        !self.is_kernel && !self.is_in_own_file && self.symbol.starts_with("__")
    }
}

/// The functions of a listing, by symbol.
pub(crate) fn functions<'a>(
    text: &'a str,
    is_toolkit: &dyn Fn(&str) -> bool,
) -> SortedMap<&'a str, Function<'a>> {
    let mut functions = SortedMap::new();
    let mut lines = text.lines().map(str::trim_ascii);
    while let Some(line) = lines.next() {
        let declared = line.strip_prefix(".type").and_then(|rest| rest.strip_suffix(",@function"));
        if let Some(symbol) = declared.map(str::trim_ascii) {
            let function = Function { symbol, ..Function::default() };
            let mut reader = FunctionReader {
                function,
                is_toolkit,
                place: Attribution { line: None, in_toolkit: false },
                past_prologue: false,
                spills: Vec::new(),
                indexed_move: None,
                user_registers: 0,
            };
            for line in lines.by_ref().take_while(|line| !line.starts_with(".Lfunc_end")) {
                reader.line(line);
            }
            functions.insert(symbol, reader.finish());
        }
    }
    functions
}

fn vector_registers(instruction: &Instruction<'_>) -> impl Iterator<Item = usize> + use<> {
    Operand::all(instruction.operands).into_iter().flat_map(|operand| match operand {
        Operand::Registers(range) if range.start >= FIRST_VECTOR => range,
        _ => 0..0,
    })
}

struct FunctionReader<'a, 'b> {
    function: Function<'a>,
    is_toolkit: &'b dyn Fn(&str) -> bool,
    place: Attribution<PathLine<'a>>,
    past_prologue: bool,
    /// The index and the bytes of each spill store after the prologue.
    spills: Vec<(usize, u32)>,
    /// Between `s_set_gpr_idx_on` and `_off`, the opcode that a `v_mov_b32` stands for.
    indexed_move: Option<&'static str>,
    /// How many scalar registers the kernel's descriptor has filled so far.
    user_registers: usize,
}

impl<'a> FunctionReader<'a, '_> {
    /// The scheduler may move a save out of the prologue. It is then known by its register, which
    /// holds no argument and has not been used yet.
    fn finish(mut self) -> Function<'a> {
        let mut used: SortedSet<_> = ARGUMENT_REGISTERS.collect();
        let mut next = 0;
        for (at, bytes) in self.spills {
            used.extend(self.function.instructions[next..at].iter().flat_map(vector_registers));
            next = at;
            if vector_registers(&self.function.instructions[at]).any(|it| used.contains(&it)) {
                self.function.spill_bytes = self.function.spill_bytes.saturating_add(bytes);
            }
        }
        self.function
    }

    fn line(&mut self, line: &'a str) {
        let (code, comment) = line.split_once(';').unwrap_or((line, ""));
        let code = code.trim_ascii();
        let (word, rest) = code.split_once([' ', '\t']).unwrap_or((code, ""));
        if let Some(label) = word.strip_suffix(':') {
            self.function.labels.insert(label, self.function.instructions.len());
        } else if word == ".loc" {
            self.past_prologue |= rest.contains("prologue_end");
            self.locate(comment);
        } else if word.starts_with('.') {
            self.describe_kernel(word, rest);
        } else if !word.is_empty() {
            self.instruction(word, rest, comment);
        }
    }

    fn instruction(&mut self, opcode: &'a str, operands: &'a str, comment: &str) {
        match opcode {
            "s_set_gpr_idx_on" if operands.contains("DST") => {
                self.indexed_move = Some("v_movreld_b32");
            }
            "s_set_gpr_idx_on" => self.indexed_move = Some("v_movrels_b32"),
            "s_set_gpr_idx_off" => self.indexed_move = None,
            _ => {}
        }
        let opcode = self.indexed_move.filter(|_| opcode.starts_with("v_mov_")).unwrap_or(opcode);
        let is_spill = comment.contains("-byte Folded ");
        let instruction = Instruction { opcode, operands, place: self.place, is_spill };
        self.function.references.extend(instruction.reference());
        if let Some(bytes) = comment.strip_suffix("-byte Folded Spill")
            && opcode.contains("_store_")
            && self.past_prologue
        {
            let bytes = bytes.trim_ascii().parse().unwrap_or(0);
            self.spills.push((self.function.instructions.len(), bytes));
        }
        self.function.instructions.push(instruction);
    }

    /// Reads `a.h:3:9 @[ k.hip:20:3 ]`: a line, and where it was inlined. Older compilers leave the
    /// second part out, and then the author's last line stands in for it.
    fn locate(&mut self, comment: &'a str) {
        let frames = comment.trim_end_matches([' ', ']']).split(" @[ ").filter_map(|frame| {
            let mut parts = frame.trim_ascii().rsplitn(3, ':').skip(1);
            let line = parts.next()?.parse().ok()?;
            let file = parts.next()?;
            Some(PathLine(file.strip_prefix("./").unwrap_or(file), line))
        });
        for (depth, line) in frames.enumerate() {
            let in_toolkit = (self.is_toolkit)(line.0);
            if self.function.line.is_none() {
                (self.function.line, self.function.is_in_own_file) = (Some(line), !in_toolkit);
            }
            if depth == 0 {
                self.place.in_toolkit = in_toolkit;
            }
            // Line 0 is code that was merged from several lines.
            if !in_toolkit && line.1 != 0 {
                self.place.line = Some(line);
                break;
            }
        }
    }

    /// The descriptor lists what is put in scalar registers, in the order of those registers.
    fn describe_kernel(&mut self, directive: &str, value: &str) {
        self.function.is_kernel |= directive == ".amdhsa_kernel";
        match (directive.strip_prefix(".amdhsa_user_sgpr_"), value) {
            (Some("private_segment_buffer"), "1") => self.user_registers += 4,
            (Some("dispatch_ptr" | "queue_ptr"), "1") => self.user_registers += 2,
            (Some("kernarg_segment_ptr"), "1") => {
                self.function.arguments_register = Some(self.user_registers);
            }
            _ => {}
        }
    }
}
