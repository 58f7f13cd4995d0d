//! AMD assembly as the machine code that all vendors have in common.

use kernelsmith_inspect::machine::{self, Program};
use kernelsmith_model::{AccessKind, Body, LocalMemory, SortedMap};

use crate::listing::{Function, Instruction, PathLine};
use crate::opcode::{first_word, is_call};
use crate::operand::Operand;
use crate::pointers::Pointers;

pub(crate) fn of<'a>(
    functions: &SortedMap<&'a str, Function<'a>>,
    pointers: &Pointers<'a>,
) -> Program<'a> {
    let mut program = Program::default();
    // The symbols come in order, so no insertion moves any.
    for (&symbol, function) in functions {
        let code = code(function, pointers);
        program.0.insert(symbol, machine::Function { is_library: function.is_toolkit(), code });
    }
    program
}

pub(crate) fn body(program: &Program<'_>, kernel: &str) -> Option<Body> {
    let opcodes = program.0.get(kernel)?.reachable_opcodes();
    let does_nothing = |opcode: &&str| matches!(*opcode, "s_endpgm" | "s_nop" | "s_waitcnt");
    let may_trap = |opcode: &&str| *opcode == "s_trap" || is_call(opcode);
    let ends = opcodes.contains(&"s_endpgm");
    // A kernel that never ends and never traps is spinning on purpose.
    Some(if ends && opcodes.iter().all(does_nothing) {
        Body::Empty
    } else if !ends && opcodes.iter().any(may_trap) {
        Body::Traps
    } else {
        Body::Works
    })
}

fn code<'a>(function: &Function<'a>, pointers: &Pointers<'a>) -> Vec<machine::Instruction<'a>> {
    let scratch = scratch_descriptor(function);
    let mut addresses = Addresses::default();
    let mut code = Vec::new();
    for instruction in &function.instructions {
        addresses.follow(instruction);
        let mut jumps = Vec::new();
        if let Some(label) = function.branch(instruction) {
            jumps.push(label);
        }
        let is_tail_call = instruction.is_jump() && !instruction.operands.contains("[30:31]");
        let mut callees = Vec::new();
        if instruction.is_call() || is_tail_call {
            callees = match addresses.target(instruction) {
                Some(callee) => vec![callee],
                None => pointers.possible_callees(function),
            };
        }
        let traps = instruction.opcode == "s_trap"
            || matches!(callees[..], [callee] if callee.contains("__assert_fail"));
        let holds = if instruction.is_spill { LocalMemory::Spill } else { LocalMemory::Stack };
        code.push(machine::Instruction {
            opcode: instruction.opcode,
            falls_through: instruction.falls_through() && !traps,
            jumps,
            callees,
            local_access: scratch_access(instruction, scratch).map(|kind| (holds, kind)),
            grid_order: None,
            line: instruction.place.line.map(PathLine::parts),
        });
    }
    code
}

/// Before there were `scratch_` instructions, buffer instructions did their work.
fn scratch_access(instruction: &Instruction<'_>, descriptor: usize) -> Option<AccessKind> {
    let (unit, rest) = instruction.opcode.split_once('_')?;
    let is_scratch = match unit {
        "scratch" => true,
        "buffer" => instruction.is_spill || first_register(instruction, 2) == Some(descriptor),
        _ => false,
    };
    if !is_scratch {
        return None;
    }
    match first_word(rest) {
        "load" => Some(AccessKind::Load),
        "store" => Some(AccessKind::Store),
        _ => None,
    }
}

/// The first of the scalar registers that describe scratch: `s0`, unless a kernel starts by moving it.
fn scratch_descriptor(function: &Function<'_>) -> usize {
    const PROLOGUE: usize = 12;
    if !function.is_kernel {
        return 0;
    }
    for instruction in function.instructions.iter().take(PROLOGUE) {
        if instruction.opcode == "s_mov_b64" && first_register(instruction, 1) == Some(0) {
            return first_register(instruction, 0).unwrap_or(0);
        }
    }
    0
}

fn first_register(instruction: &Instruction<'_>, operand: usize) -> Option<usize> {
    match Operand::all(instruction.operands).get(operand)? {
        Operand::Registers(range) => Some(range.start),
        _ => None,
    }
}

/// The symbol whose address each pair of scalar registers was last given.
#[derive(Default)]
struct Addresses<'a>(SortedMap<usize, &'a str>);

impl<'a> Addresses<'a> {
    fn follow(&mut self, instruction: &Instruction<'a>) {
        let symbol = match instruction.opcode {
            "s_mov_b64" | "s_load_dwordx2" | "s_load_b64" => self.in_operand(instruction, 1),
            opcode if opcode.starts_with("s_add") => instruction.reference(),
            "v_readlane_b32" | "v_readfirstlane_b32" => None,
            _ => return,
        };
        let Some(register) = first_register(instruction, 0) else { return };
        match symbol {
            Some(symbol) => self.0.insert(register, symbol),
            None => self.0.remove(&register),
        };
    }

    fn target(&self, call: &Instruction<'_>) -> Option<&'a str> {
        self.in_operand(call, call.is_call().into())
    }

    fn in_operand(&self, instruction: &Instruction<'_>, operand: usize) -> Option<&'a str> {
        self.0.get(&first_register(instruction, operand)?).copied()
    }
}
