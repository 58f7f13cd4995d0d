//! Parses clang's AMDGPU assembly into functions and instructions, each with the source line that it came from.

use std::collections::HashMap;
use std::ops::Range;

use kernelsmith_inspect::Attribution;
use kernelsmith_model::{AccessKind, Location, SortedMap, SortedSet};

use crate::opcode::{self, contains_any};
use crate::operand::{FIRST_VECTOR, Operand, REGISTERS};

const ARGUMENT_REGISTERS: Range<usize> = FIRST_VECTOR..FIRST_VECTOR + 32;

/// A file and a line in it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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
    pub(crate) opcode: &'a str,
    pub(crate) operands: &'a str,
    pub(crate) place: Attribution<PathLine<'a>>,
    /// It spills a register, or reloads one.
    pub(crate) is_spill: bool,
}

/// An instruction, or one half of a dual one.
#[derive(Clone, Copy)]
pub(crate) struct Operation<'a> {
    pub(crate) opcode: &'a str,
    pub(crate) operands: &'a str,
}

impl<'a> Instruction<'a> {
    /// Only a dual instruction has a second one: `v_dual_mov_b32 v0, 0 :: v_dual_mov_b32 v1, 1`.
    pub(crate) fn operations(&self) -> (Operation<'a>, Option<Operation<'a>>) {
        let (operands, rest) = self.operands.split_once(" :: ").unwrap_or((self.operands, ""));
        let second = rest.split_once(' ').map(|(opcode, operands)| Operation { opcode, operands });
        (Operation { opcode: self.opcode, operands }, second)
    }

    /// The kind of access, if this is a `flat_*` (generic) instruction.
    pub(crate) fn flat_access(&self) -> Option<AccessKind> {
        opcode::flat_access(self.opcode)
    }

    pub(crate) fn writes_memory(&self) -> bool {
        contains_any(self.opcode, &["_store", "ds_write", "_atomic_", "xchg"])
    }

    pub(crate) fn is_call(&self) -> bool {
        opcode::is_call(self.opcode)
    }

    /// Whether a thread may go on to the next instruction.
    pub(crate) fn falls_through(&self) -> bool {
        !matches!(self.opcode, "s_branch" | "s_endpgm") && !self.is_jump()
    }

    /// A return, a jump in place of a call, or a far branch.
    pub(crate) fn is_jump(&self) -> bool {
        matches!(self.opcode, "s_setpc_b64" | "s_set_pc_i64")
    }

    /// The symbol whose address the instruction takes.
    pub(crate) fn reference(&self) -> Option<&'a str> {
        let (before, _) = self.operands.split_once('@')?;
        Some(before.rsplit_once(' ').map_or(before, |(_, symbol)| symbol))
    }
}

#[derive(Default)]
pub(crate) struct Function<'a> {
    pub(crate) symbol: &'a str,
    pub(crate) is_kernel: bool,
    /// The line that defines the function.
    pub(crate) line: Option<PathLine<'a>>,
    /// The function is defined outside the toolkit's headers.
    is_in_own_file: bool,
    pub(crate) instructions: Vec<Instruction<'a>>,
    /// By label, the index of the instruction after it.
    pub(crate) labels: HashMap<&'a str, usize>,
    /// The symbols whose addresses the function takes. Every direct call starts that way.
    pub(crate) references: SortedSet<&'a str>,
    /// Bytes of spill stores, less the registers that the function saves for its caller.
    pub(crate) spill_bytes: u32,
    /// Of a kernel, the first of the two scalar registers that point to its arguments.
    pub(crate) arguments_register: Option<usize>,
}

impl Function<'_> {
    /// The index of the instruction that `instruction` may branch to.
    pub(crate) fn branch(&self, instruction: &Instruction<'_>) -> Option<usize> {
        // A far branch computes its target, as `(.LBB0_7-.Lpost_getpc0)`.
        let start = instruction.operands.find(".LBB")?;
        let target = &instruction.operands[start..];
        let (label, _) = target.split_once('-').unwrap_or((target, ""));
        self.labels.get(label).copied()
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
    let mut functions = Vec::new();
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        let Some(symbol) = declared_function(line.trim_ascii()) else { continue };
        let mut reader = FunctionReader::new(symbol, is_toolkit);
        for line in &mut lines {
            let line = line.trim_ascii();
            if line.starts_with(".Lfunc_end") {
                break;
            }
            reader.line(line);
        }
        functions.push((symbol, reader.finish()));
    }
    SortedMap::from_iter(functions)
}

/// Reads `.type k,@function`.
fn declared_function(line: &str) -> Option<&str> {
    Some(line.strip_prefix(".type")?.strip_suffix(",@function")?.trim_ascii())
}

/// Reads `./k.hip:20:3`.
fn source_line(frame: &str) -> Option<PathLine<'_>> {
    let (rest, _column) = frame.rsplit_once(':')?;
    let (file, line) = rest.rsplit_once(':')?;
    Some(PathLine(file.strip_prefix("./").unwrap_or(file), line.parse().ok()?))
}

fn vector_registers(instruction: &Instruction<'_>) -> Vec<Range<usize>> {
    let mut registers = Vec::new();
    for operand in &Operand::all(instruction.operands) {
        if operand.registers().start >= FIRST_VECTOR {
            registers.push(operand.registers());
        }
    }
    registers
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

impl<'a, 'b> FunctionReader<'a, 'b> {
    fn new(symbol: &'a str, is_toolkit: &'b dyn Fn(&str) -> bool) -> Self {
        Self {
            function: Function { symbol, ..Function::default() },
            is_toolkit,
            place: Attribution { line: None, in_toolkit: false },
            past_prologue: false,
            spills: Vec::new(),
            indexed_move: None,
            user_registers: 0,
        }
    }

    /// The scheduler may move a save out of the prologue. It is then known by its register, which
    /// holds no argument and has not been used yet.
    fn finish(self) -> Function<'a> {
        let mut function = self.function;
        let mut is_used = [false; REGISTERS];
        is_used[ARGUMENT_REGISTERS].fill(true);
        let mut next = 0;
        for &(at, bytes) in &self.spills {
            for instruction in &function.instructions[next..at] {
                for registers in vector_registers(instruction) {
                    is_used[registers].fill(true);
                }
            }
            next = at;
            let stored = vector_registers(&function.instructions[at]);
            if stored.iter().any(|registers| is_used[registers.clone()].contains(&true)) {
                function.spill_bytes = function.spill_bytes.saturating_add(bytes);
            }
        }
        function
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
        let opcode = match self.indexed_move {
            Some(indexed) if opcode.starts_with("v_mov_") => indexed,
            _ => opcode,
        };
        let is_spill = comment.contains("-byte Folded ");
        let instruction = Instruction { opcode, operands, place: self.place, is_spill };
        if let Some(symbol) = instruction.reference() {
            self.function.references.insert(symbol);
        }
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
        let mut is_innermost = true;
        for frame in comment.trim_end_matches([' ', ']']).split(" @[ ") {
            let Some(line) = source_line(frame.trim_ascii()) else { continue };
            let in_toolkit = (self.is_toolkit)(line.0);
            if self.function.line.is_none() {
                self.function.line = Some(line);
                self.function.is_in_own_file = !in_toolkit;
            }
            if is_innermost {
                self.place.in_toolkit = in_toolkit;
                is_innermost = false;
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
