//! `stack-frame`: per-thread memory, which is as slow as a spill.

use kernelsmith_model::{Figure, Level, StackUser};

use super::dynamic_stack;
use crate::breach::{Breach, Excess};
use crate::definition::{Check, Definition};

pub(super) const RULE: Definition = Definition {
    level: Level::Allow,
    limit: 0,
    check: Check::Figures { figures: |_| &[Figure::StackBytes], explain },
};

fn explain(excess: &Excess<'_>) -> Breach {
    let Excess { kernel, value, .. } = excess;
    if kernel.figure(Figure::DynamicStack) == Some(1) {
        let known = if *value == 0 { String::new() } else { format!(" of {value} bytes or more") };
        let help = dynamic_stack::advice(kernel.dynamic_stack);
        return excess.breach(&format!("has an unbounded stack{known}"), help);
    }
    let help = match (kernel.spill_bytes, kernel.stack_user) {
        (Some(1..), _) => "the kernel spills, and spills go to the stack: fix that first",
        (_, Some(StackUser::Runtime)) => {
            "it calls `printf`, `assert` or `malloc`, which use the stack: remove the calls \
             (`-DNDEBUG` removes `assert`), or raise the limit; what remains is an array that is \
             indexed at run time, or whose address escapes"
        }
        (_, Some(StackUser::Trigonometry)) => {
            "it calls `sin`, `cos` or `tan`, which use up to 40 bytes of stack, and only for huge \
             angles: use `sinpi` or `__sinf`, or raise the limit; what remains is an array that is \
             indexed at run time, or whose address escapes"
        }
        _ => {
            "an array that is indexed at run time, or whose address escapes, lives there; \
             unroll the loop over it, write `i == 0 ? a[0] : a[1]` for an index such as a thread's, \
             or move it to shared memory"
        }
    };
    excess.breach(&format!("has a stack frame of {value} bytes"), help)
}
