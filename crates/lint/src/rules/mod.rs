//! One file per rule. A new rule is its file, its line in [`definition`], its section in
//! `docs/rules.md` and its fixture.

pub(crate) mod binary_size;
mod compiler_warning;
mod device_limits;
mod double_precision;
mod dynamic_stack;
mod global_address_space;
mod instructions;
mod local_memory_in_loop;
mod missing_kernel;
mod occupancy;
mod parameter_size;
mod register_spill;
mod registers;
pub(crate) mod regression;
mod shared_memory;
mod spirv_requirements;
mod stack_frame;
mod undefined_symbol;
pub(crate) mod unused_override;

use kernelsmith_config::Lint;
use kernelsmith_model::{Figure, Image, Kernel, Level, Location, Module, Reading, Rule, Target};

pub(crate) fn definition(rule: Rule) -> &'static Definition {
    match rule {
        Rule::RegisterSpill => &register_spill::RULE,
        Rule::GlobalAddressSpace => &global_address_space::RULE,
        Rule::StackFrame => &stack_frame::RULE,
        Rule::Registers => &registers::RULE,
        Rule::SharedMemory => &shared_memory::RULE,
        Rule::Occupancy => &occupancy::RULE,
        Rule::ParameterSize => &parameter_size::RULE,
        Rule::DoublePrecision => &double_precision::RULE,
        Rule::DynamicStack => &dynamic_stack::RULE,
        Rule::SpirvRequirements => &spirv_requirements::RULE,
        Rule::CompilerWarning => &compiler_warning::RULE,
        Rule::Regression => &regression::RULE,
        Rule::UndefinedSymbol => &undefined_symbol::RULE,
        Rule::UnusedOverride => &unused_override::RULE,
        Rule::LocalMemoryInLoop => &local_memory_in_loop::RULE,
        Rule::MissingKernel => &missing_kernel::RULE,
        Rule::Instructions => &instructions::RULE,
        Rule::DeviceLimits => &device_limits::RULE,
        Rule::BinarySize => &binary_size::RULE,
    }
}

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
    /// The rule looks beyond one image, and has a check of its own.
    Special,
}

pub(crate) type ImageCheck = fn(&Module, &Image, &Lint) -> Vec<Breach>;

pub(crate) struct KernelCheck {
    /// The figure without which a kernel cannot be checked.
    pub needs: fn(&Lint) -> Option<Figure>,
    /// The kernels to check.
    pub kernels: for<'a> fn(Reading<'a>) -> Vec<&'a Kernel>,
    pub(crate) of_kernel: fn(Reading<'_>, &Kernel, &Lint) -> Vec<Breach>,
    /// What the rule finds in the image, beyond its kernels.
    pub(crate) of_image: Option<ImageCheck>,
}

/// A figure that is beyond its limit.
pub(crate) struct Excess<'a> {
    pub kernel: &'a Kernel,
    pub reading: Reading<'a>,
    pub target: &'a Target,
    pub figure: Figure,
    pub value: u32,
    pub limit: u32,
}

impl Excess<'_> {
    /// "`k` {does} on `sm_90`", at the kernel, with the limit unless it is zero.
    fn breach(&self, does: impl std::fmt::Display, help: impl Into<String>) -> Breach {
        let limit = if self.limit == 0 {
            String::new()
        } else {
            format!(", and the limit is {}", self.limit)
        };
        let header = self.kernel.location.as_ref().filter(|_| self.kernel.from_toolkit);
        let help = match header.and_then(|at| at.file.rsplit(['/', '\\']).next()) {
            Some(name) => format!(
                "this kernel is the toolkit's, and cannot be edited; call another algorithm, or \
                 suppress the finding with an [[override]] that has `source = \"**/{name}\"`"
            ),
            None => help.into(),
        };
        Breach {
            message: format!("`{}` {does} on {}{limit}", self.kernel.short_name(), self.reading),
            help: Some(help),
            location: self.kernel.location.clone(),
        }
    }
}

/// The text and the location of a finding.
pub(crate) struct Breach {
    pub message: String,
    pub help: Option<String>,
    pub location: Option<Location>,
}

impl Breach {
    /// "`k` {does}", at the kernel.
    fn about(kernel: &Kernel, does: impl std::fmt::Display, help: impl Into<String>) -> Self {
        let message = format!("`{}` {does}", kernel.short_name());
        Self { message, help: Some(help.into()), location: kernel.location.clone() }
    }
}

/// "1 load" or "2 loads".
fn counted(count: u32, noun: &str) -> String {
    let ending = if noun.ends_with('s') { "es" } else { "s" };
    format!("{count} {noun}{}", if count == 1 { "" } else { ending })
}

/// "; also at k.cu:7, k.cu:9" for the places after the first.
fn other_places<'a>(
    places: impl Iterator<Item = &'a Location>,
    first: Option<&Location>,
) -> String {
    const SHOWN: usize = 4;
    let others: kernelsmith_model::SortedSet<_> =
        places.filter(|place| Some(*place) != first).collect();
    let shown: Vec<_> = others.iter().take(SHOWN).map(ToString::to_string).collect();
    match others.len() {
        0 => String::new(),
        1..=SHOWN => format!("; also at {}", shown.join(", ")),
        all => format!("; also at {} and {} more", shown.join(", "), all - SHOWN),
    }
}
