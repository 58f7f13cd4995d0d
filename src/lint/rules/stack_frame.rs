//! `stack-frame`: per-thread memory, which is as slow as a spill.

use super::{Breach, Check, Definition, Excess};
use crate::model::{Figure, Level};

pub(super) const RULE: Definition = Definition {
    level: Level::Allow,
    limit: 0,
    check: Check::Figures { figures: |_| &[Figure::StackBytes], explain },
};

fn explain(excess: &Excess<'_>) -> Breach {
    let help = match excess.kernel.spill_bytes {
        Some(1..) => "it spills, and spills go to the stack: mend that first",
        _ => {
            "an array that is indexed at run time, or whose address escapes, lives there; unroll the loop over it, or move it to shared memory"
        }
    };
    excess.breach(format_args!("has a stack frame of {} bytes", excess.value), help)
}
