//! AMD assembly as the machine code that all vendors have in common.

use std::collections::HashMap;

use kernelsmith_inspect::machine::{self, Program};
use kernelsmith_model::{AccessKind, Body, LocalMemory, SortedMap};

use crate::listing::{self, Function, Instruction};
use crate::operand::Operand;
use crate::pointers::Pointers;

pub(crate) fn of<'a>(
    functions: &SortedMap<&'a str, Function<'a>>,
    pointers: &Pointers<'a>,
) -> Program<'a> {
    let translate = |(&symbol, function): (&&'a str, &Function<'a>)| {
        let is_library = function.is_toolkit();
        let code = code(function, pointers);
        (symbol, machine::Function { is_library, code })
    };
    Program(functions.iter().map(translate).collect())
}

pub(crate) fn body(program: &Program<'_>, kernel: &str) -> Option<Body> {
    let opcodes: Vec<_> = program.0.get(kernel)?.reachable_opcodes().collect();
    let only_ends = |opcode: &&str| matches!(*opcode, "s_endpgm" | "s_nop" | "s_waitcnt");
    // A kernel that never ends and never traps is spinning on purpose.
    let stops = |opcode: &&str| *opcode == "s_trap" || listing::is_call(opcode);
    Some(match opcodes.contains(&"s_endpgm") {
        true if opcodes.iter().all(only_ends) => Body::Empty,
        false if opcodes.iter().any(stops) => Body::Traps,
        _ => Body::Works,
    })
}

fn code<'a>(function: &Function<'a>, pointers: &Pointers<'a>) -> Vec<machine::Instruction<'a>> {
    let scratch = scratch_descriptor(function);
    let mut addresses = Addresses::default();
    let translate = |instruction: &Instruction<'a>| {
        let Instruction { opcode, place, .. } = *instruction;
        addresses.follow(instruction);
        let jumps = Vec::from_iter(function.branch(instruction));
        let mut callees = Vec::new();
        if instruction.is_call()
            || instruction.is_jump() && !instruction.operands.contains("[30:31]")
        {
            let indirect = pointers.callers.contains(function.symbol).then_some(&pointers.targets);
            let any = || function.references.iter().chain(indirect.into_iter().flatten()).copied();
            callees = addresses.target(instruction).map_or_else(|| any().collect(), |it| vec![it]);
        }
        let stops = matches!(opcode, "s_branch" | "s_endpgm" | "s_trap")
            || instruction.is_jump()
            || matches!(callees[..], [callee] if callee.contains("__assert_fail"));
        let holds = if instruction.is_spill { LocalMemory::Spill } else { LocalMemory::Stack };
        machine::Instruction {
            opcode,
            falls_through: !stops,
            jumps,
            callees,
            local_access: scratch_access(instruction, scratch).map(|kind| (holds, kind)),
            line: place.line.map(listing::PathLine::parts),
        }
    };
    function.instructions.iter().map(translate).collect()
}

/// Before there were `scratch_` instructions, buffer instructions did their work.
fn scratch_access(instruction: &Instruction<'_>, descriptor: usize) -> Option<AccessKind> {
    let (unit, rest) = instruction.opcode.split_once('_')?;
    let is_scratch = match unit {
        "scratch" => true,
        "buffer" => instruction.is_spill || first_register(instruction, 2) == Some(descriptor),
        _ => false,
    };
    match rest.split('_').next().filter(|_| is_scratch)? {
        "load" => Some(AccessKind::Load),
        "store" => Some(AccessKind::Store),
        _ => None,
    }
}

/// The first of the scalar registers that describe scratch: `s0`, unless a kernel starts by moving it.
fn scratch_descriptor(function: &Function<'_>) -> usize {
    const PROLOGUE: usize = 12;
    let prologue = function.instructions.iter().take(PROLOGUE).filter(|_| function.is_kernel);
    let mut moves =
        prologue.filter(|it| it.opcode == "s_mov_b64" && first_register(it, 1) == Some(0));
    moves.next().and_then(|it| first_register(it, 0)).unwrap_or(0)
}

fn first_register(instruction: &Instruction<'_>, operand: usize) -> Option<usize> {
    match Operand::all(instruction.operands).get(operand)? {
        Operand::Registers(range) => Some(range.start),
        _ => None,
    }
}

/// The symbol whose address each pair of scalar registers was last given.
#[derive(Default)]
struct Addresses<'a>(HashMap<usize, &'a str>);

impl<'a> Addresses<'a> {
    fn follow(&mut self, instruction: &Instruction<'a>) {
        let symbol = match instruction.opcode {
            "s_mov_b64" | "s_load_dwordx2" | "s_load_b64" => self.in_operand(instruction, 1),
            opcode if opcode.starts_with("s_add") => instruction.reference(),
            "v_readlane_b32" | "v_readfirstlane_b32" => None,
            _ => return,
        };
        match (first_register(instruction, 0), symbol) {
            (Some(register), Some(symbol)) => self.0.insert(register, symbol),
            (Some(register), None) => self.0.remove(&register),
            (None, _) => None,
        };
    }

    fn target(&self, call: &Instruction<'_>) -> Option<&'a str> {
        self.in_operand(call, call.is_call().into())
    }

    fn in_operand(&self, instruction: &Instruction<'_>, operand: usize) -> Option<&'a str> {
        self.0.get(&first_register(instruction, operand)?).copied()
    }
}
