//! What a rule's file declares: its defaults, and how it is checked.

use kernelsmith_config::Lint;
use kernelsmith_model::sets::Layouts;
use kernelsmith_model::{Backend, Figure, Image, Kernel, Level, Module, Reading};

use crate::breach::{Breach, Excess, LineBreach};

pub(crate) struct Definition {
    /// The rule's default level and default limit.
    pub level: Level,
    pub limit: u32,
    pub check: Check,
}

pub(crate) enum Check {
    /// Each kernel's figures are compared with the limit. The rule needs the first figure, and
    /// checks the others where a target has them.
    Figures { figures: fn(&Lint) -> &'static [Figure], explain: fn(&Excess<'_>) -> Breach },
    /// A check of a whole image, with no figure. The baseline records a finding by its message.
    Image(ImageCheck),
    /// A check of each kernel, with no limit. The baseline records a finding by its message.
    Kernels(KernelCheck),
    /// A finding for each source line of a kernel. The baseline records how many there are.
    Lines(LineCheck),
    /// The rule looks beyond one image, and has a check of its own.
    Special,
}

pub(crate) type ImageCheck = fn(&Module, &Image, &Lint) -> Vec<Breach>;

pub(crate) struct LineCheck {
    /// Counts the lines.
    pub figure: Figure,
    /// Those that the rule has a meaning for.
    pub backends: &'static [Backend],
    pub find: fn(Reading<'_>, &Kernel) -> Vec<LineBreach>,
}

pub(crate) struct KernelCheck {
    /// The figure without which a kernel cannot be checked.
    pub needs: fn(&Lint) -> Option<Figure>,
    /// The kernels to check.
    pub kernels: for<'a> fn(Reading<'a>) -> Vec<&'a Kernel>,
    pub of_kernel: fn(Reading<'_>, &Kernel, &Lint, &Layouts) -> Vec<Breach>,
    /// What the rule finds in the image, beyond its kernels.
    pub of_image: Option<ImageCheck>,
}
