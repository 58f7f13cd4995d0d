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
    for instruction in &program.instructions {
        if let Some(first) = instruction.operands.first()
            && !first.is_address
        {
            for &value in &first.values {
                is_written[value] = true;
            }
        }
    }
    // Each function has its own value for a variable of the module, so these go by name.
    let mut shared_objects = HashMap::new();
    let mut seeds = Vec::new();
    for (value, &name) in program.names.iter().enumerate() {
        seeds.push(match program.storage[value] {
            Storage::Register if !is_written[value] && value >= program.declared => {
                never_written(name)
            }
            Storage::Register | Storage::Parameter => Pointer::default(),
            Storage::Local => Pointer::to(pointer::stack_object(value)),
            Storage::Shared => {
                let next = shared_objects.len();
                Pointer::to(pointer::shared_object(*shared_objects.entry(name).or_insert(next)))
            }
            Storage::DynamicShared => Pointer::to(pointer::DYNAMIC_SHARED),
            Storage::Module if name.starts_with("_ZTV") => Pointer::to(pointer::VTABLES),
            Storage::Module => Pointer::to(pointer::VARIABLES),
        });
    }
    let is_pointer = pointer_arguments(program);
    for (index, parameter) in program.kernel.parameters.iter().enumerate() {
        let parameters = match parameter.size {
            Some(..8) => Origins::UNKNOWN,
            _ if is_pointer[index] => Origins::of_argument(index).as_global(),
            _ => Origins::of_argument(index),
        };
        seeds[index] = Pointer { parameters, ..Origins::ARGUMENT_BLOCK.into() };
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

/// Whether each of the kernel's arguments is known to be a pointer.
fn pointer_arguments(program: &Program) -> Vec<bool> {
    let declared = &program.kernel.parameters;
    let mut is_pointer = Vec::new();
    for parameter in declared {
        is_pointer.push(parameter.is_pointer);
    }
    // Older compilers do not mark a pointer, but do cast it as soon as they have loaded it.
    let mut loaded_from = vec![None; program.names.len()];
    for instruction in &program.instructions {
        match (instruction.opcode.space(), instruction.values(0), instruction.values(1)) {
            (Space::Parameter, &[to], &[from]) if from < declared.len() => {
                loaded_from[to] = Some(from);
            }
            (Space::Global, _, &[cast]) if instruction.opcode.name() == "cvta" => {
                if let Some(index) = loaded_from[cast] {
                    is_pointer[index] |= !declared[index].is_struct;
                }
            }
            _ => {}
        }
    }
    is_pointer
}
