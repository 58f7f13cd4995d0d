//! `regression`: a figure that is worse than in the baseline, even within its own rule's limit.

use std::fmt;

use kernelsmith_model::{Figure, Kernel, Level, Reading, short_name, shorten};

use crate::breach::Breach;
use crate::definition::{Check, Definition};

pub(super) const RULE: Definition =
    Definition { level: Level::Warn, limit: 0, check: Check::Special };

/// One figure of a kernel, then and now.
#[derive(Clone, Copy)]
pub(crate) struct Change {
    pub figure: Figure,
    pub before: u32,
    pub now: u32,
}

impl Change {
    /// Whether the figure is worse by more than `percent` of its value in the baseline.
    pub(crate) fn is_worse_than(self, percent: u32) -> bool {
        u64::from(self.figure.worsening(self.before, self.now)) * 100
            > u64::from(self.before) * u64::from(percent)
    }

    pub(crate) fn is_better(self) -> bool {
        self.figure.worsening(self.now, self.before) > 0
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} → {}", self.figure, self.before, self.now)
    }
}

pub(crate) fn explain(kernel: &Kernel, reading: Reading<'_>, changes: &[Change]) -> Breach {
    worse_than("its baseline", kernel, reading, changes)
}

/// For a new kernel that is worse than the recorded kernel `gone`, which no longer exists.
pub(crate) fn explain_rename(
    kernel: &Kernel,
    gone: &str,
    reading: Reading<'_>,
    changes: &[Change],
) -> Breach {
    let mut breach = worse_than("it", kernel, reading, changes);
    breach.message.insert_str(0, &format!("`{}` is gone, and the new ", shorten(short_name(gone))));
    breach
}

pub(crate) fn explain_new_kernel(kernel: &Kernel, reading: Reading<'_>) -> Breach {
    let does = format!("has no record in the baseline for {reading}");
    Breach::about(kernel, &does, "add one: build with KERNELSMITH_BLESS=1")
}

fn worse_than(what: &str, kernel: &Kernel, reading: Reading<'_>, changes: &[Change]) -> Breach {
    let mut texts = Vec::new();
    for change in changes {
        texts.push(change.to_string());
    }
    let does = format!("is worse than {what} on {reading}: {}", texts.join(", "));
    let help = "if the change is intended, record it: build with KERNELSMITH_BLESS=1";
    Breach::about(kernel, &does, help)
}
