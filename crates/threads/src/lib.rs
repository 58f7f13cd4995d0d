//! How the values of a kernel depend on the thread, and the faults that follow from that.
//!
//! The reader of each format lowers a kernel and its callees to a [`Program`], and the
//! rest is the same for all:
//!
//! ```text
//! inline ─▶ private ─▶ flow ─▶ values ─▶ analysis ─┬─▶ barriers
//!                                                  ├─▶ overflow
//!                                                  └─▶ sample ─▶ patterns
//! ```

mod analysis;
mod arithmetic;
mod barriers;
pub mod code;
mod dependence;
mod flow;
mod inline;
mod launch;
mod opencl;
mod overflow;
mod patterns;
mod private;
mod sample;
mod values;

use kernelsmith_model::{AccessScrutiny, Kernel, Location};

use self::analysis::Analysis;
use self::code::{Origin, Program};
use self::flow::Flow;
pub use self::launch::{Launch, Platform};
use self::values::Values;

/// Gives the source line of a statement, if the code has lines.
pub type Locate<'a> = &'a dyn Fn(Origin) -> Option<Location>;

/// Sets the divergent barriers of `kernel`, whose code is `program`.
pub fn find_barriers(kernel: &mut Kernel, program: &Program, launch: &Launch, locate: Locate<'_>) {
    let flow = Flow::of(program);
    kernel.set_barrier_sites(barriers::divergent(&flow, launch, locate));
}

/// Sets what is `wanted` of how `kernel` addresses memory.
pub fn find_accesses(
    kernel: &mut Kernel,
    program: &Program,
    launch: &Launch,
    wanted: &AccessScrutiny,
    locate: Locate<'_>,
) {
    let flow = Flow::of(program);
    let blocks = vec![true; flow.blocks.len()];
    let values = Values::of(&flow, &blocks, true);
    if wanted.overflows {
        let analysis = Analysis::of(&flow, &values, launch, &blocks);
        kernel.set_overflow_sites(overflow::find(&analysis, locate));
    }
    if wanted.patterns {
        let mut found = Vec::new();
        for (shape, source) in launch.shapes(&values, &wanted.blocks) {
            let launch = launch.with_shape(shape);
            let analysis = Analysis::of(&flow, &values, &launch, &blocks);
            found.append(&mut patterns::find(&analysis, shape, source, locate));
        }
        kernel.set_access_patterns(found);
    }
}
