//! `access-before-wait`: global memory that is accessed while the previous grid may still write it.

use kernelsmith_model::{Backend, Figure, Kernel, Level, Reading};

use crate::breach::{LineBreach, at};
use crate::definition::{Check, Definition, LineCheck};

pub(super) const RULE: Definition = Definition {
    level: Level::Warn,
    limit: 0,
    check: Check::Lines(LineCheck {
        figure: Figure::EarlyAccesses,
        backends: &[Backend::Cuda],
        find,
    }),
};

fn find(reading: Reading<'_>, kernel: &Kernel) -> Vec<LineBreach> {
    let mut breaches = Vec::new();
    for site in &kernel.early_sites {
        let does = format!(
            "has a global {} that can run before its wait for the previous grid on {reading}",
            site.kind
        );
        let wait = at(site.wait.as_ref());
        let help = match site.was_moved {
            Some(true) => format!(
                "the compiler moved it above the wait{wait}, as it may for memory that it takes to be \
                 read-only; remove `__restrict__` from the pointer, and do not read it with `__ldg`"
            ),
            Some(false) => format!(
                "move it below the wait{wait}; if the previous grid never touches this memory, allow \
                 the rule with an override"
            ),
            None => "move it below the wait; if it is there already, remove `__restrict__` from the pointer"
                .to_owned(),
        };
        let breach = LineBreach::new(kernel, site.location.as_ref(), &does, &help);
        let breach = LineBreach { may_be_meant: site.was_moved == Some(false), ..breach };
        breaches.push(breach.related_to(site.wait.as_ref(), "the wait"));
    }
    breaches
}
