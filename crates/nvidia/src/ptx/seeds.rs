//! The origins that values have before any instruction runs: arguments, variables and special
//! registers.

use std::collections::HashMap;

use kernelsmith_inspect::origins::Origins;

use super::header::Storage;
use super::opcode::Space;
use super::pointer::{self, Pointer};
use super::program::Program;

/// The initial origins of each of the program's values.
pub(super) fn of(program: &Program) -> Vec<Pointer> {
    let mut is_written = vec![false; program.names.len()];
    for at in &program.instructions {
        if at.operands.first().is_some_and(|first| !first.is_address) {
            at.values(0).iter().for_each(|&value| is_written[value] = true);
        }
    }
    // Each function has its own value for a variable of the module.
    let mut shared = HashMap::new();
    let seed = |(value, &name): (usize, &&str)| match program.storage[value] {
        Storage::Register if is_written[value] || value < program.declared => Pointer::default(),
        Storage::Register => never_written(name),
        Storage::Parameter => Pointer::default(),
        Storage::Local => Pointer::to(pointer::stack_object(value)),
        Storage::Shared => {
            let next = shared.len();
            Pointer::to(pointer::shared_object(*shared.entry(name.to_owned()).or_insert(next)))
        }
        Storage::DynamicShared => Pointer::to(pointer::DYNAMIC_SHARED),
        Storage::Module if name.starts_with("_ZTV") => Pointer::to(pointer::VTABLES),
        Storage::Module => Pointer::to(pointer::VARIABLES),
    };
    let mut seeds: Vec<_> = program.names.iter().enumerate().map(seed).collect();
    for (seed, parameters) in seeds.iter_mut().zip(arguments(program)) {
        *seed = Pointer { parameters, ..Origins::ARGUMENT_BLOCK.into() };
    }
    seeds
}

fn never_written(name: &str) -> Pointer {
    if name.starts_with("%envreg") {
        // The driver passes the address of a grid's workspace in these.
        Pointer::to(pointer::VARIABLES)
    } else if name.starts_with("%r") {
        // LLVM's `undef`.
        Origins::NULL.into()
    } else {
        // A special register, or the address of a function.
        Origins::INDEX.into()
    }
}

/// The origins of what a load from each of the kernel's arguments gives.
fn arguments(program: &Program) -> Vec<Origins> {
    let declared = &program.kernel.parameters;
    let mut is_pointer: Vec<_> = declared.iter().map(|parameter| parameter.is_pointer).collect();
    // Older compilers do not mark a pointer, but do cast it as soon as they have loaded it.
    let mut loaded_from = HashMap::new();
    for at in &program.instructions {
        match (at.opcode.space(), at.values(0), at.values(1)) {
            (Space::Parameter, &[to], &[from]) if from < declared.len() => {
                loaded_from.insert(to, from);
            }
            (Space::Global, _, [cast]) if at.opcode.name() == "cvta" => {
                if let Some(&index) = loaded_from.get(cast) {
                    is_pointer[index] |= !declared[index].is_struct;
                }
            }
            _ => {}
        }
    }
    let origins = declared.iter().enumerate().map(|(index, parameter)| match parameter.size {
        Some(..8) => Origins::UNKNOWN,
        _ if is_pointer[index] => Origins::of_argument(index).as_global(),
        _ => Origins::of_argument(index),
    });
    origins.collect()
}
