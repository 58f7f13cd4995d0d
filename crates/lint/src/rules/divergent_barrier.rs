//! `divergent-barrier`: a barrier that only some threads of a block may reach.

use kernelsmith_model::{Backend, Figure, Kernel, Level, OtherThreads, Reading};

use crate::breach::{LineBreach, at};
use crate::definition::{Check, Definition, LineCheck};

pub(super) const RULE: Definition = Definition {
    level: Level::Warn,
    limit: 0,
    check: Check::Lines(LineCheck {
        figure: Figure::DivergentBarriers,
        backends: Backend::ALL,
        find,
    }),
};

fn find(reading: Reading<'_>, kernel: &Kernel) -> Vec<LineBreach> {
    let backend = reading.module.backend;
    let group = if matches!(backend, Backend::Cuda | Backend::Hip) { "block" } else { "workgroup" };
    let mut breaches = Vec::new();
    for site in &kernel.barrier_sites {
        let does =
            format!("has a barrier that only some threads of a {group} may reach on {reading}");
        let (others, fix) = match site.others {
            OtherThreads::Wait => (
                "go on to the next barrier",
                "move the barrier out of the branch, or give all threads the same number of rounds",
            ),
            OtherThreads::Leave => {
                ("leave the kernel", "let every thread reach the barrier, and guard only the work")
            }
        };
        let branch = at(site.branch.as_ref());
        let mut help = format!("a branch{branch} lets the others {others}; {fix}");
        if backend == Backend::Wgsl {
            help.push_str(
                "; read a workgroup variable for a condition with `workgroupUniformLoad`",
            );
        }
        let breach = LineBreach::new(kernel, site.location.as_ref(), &does, &help);
        breaches.push(breach.related_to(site.branch.as_ref(), "this depends on the thread"));
    }
    breaches
}
