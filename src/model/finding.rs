//! Rules, and what they find.

use serde::{Deserialize, Serialize};

use super::{Backend, Location, Target, named_enum};

named_enum! {
    /// Something that a policy can allow, warn of or deny. `docs/rules.md` describes each.
    pub enum Rule as "rule" {
        /// Registers are spilled to memory.
        RegisterSpill = "register-spill",
        /// Memory behind an argument is accessed in the generic address space.
        GlobalAddressSpace = "global-address-space",
        /// The stack frame is larger than the limit.
        StackFrame = "stack-frame",
        /// More registers are used than the limit.
        Registers = "registers",
        /// More static shared memory is used than the limit.
        SharedMemory = "shared-memory",
        /// Theoretical occupancy is below the limit.
        Occupancy = "occupancy",
        /// The arguments are larger than the limit.
        ParameterSize = "parameter-size",
        /// Single-precision code computes in double precision.
        DoublePrecision = "double-precision",
        /// The stack has no fixed size.
        DynamicStack = "dynamic-stack",
        /// A SPIR-V module needs a version, a capability or an extension that is not allowed.
        SpirvRequirements = "spirv-requirements",
        /// The compiler warned.
        CompilerWarning = "compiler-warning",
        /// A kernel is worse than in the baseline.
        Regression = "regression",
        /// An override matches no kernel.
        UnusedOverride = "unused-override",
    }
}

named_enum! {
    /// What a finding does to the build.
    pub enum Level as "level" {
        /// Nothing: the rule is off.
        Allow = "allow",
        /// It is shown as a warning.
        Warn = "warn",
        /// It fails the build.
        Deny = "deny",
    }
}

/// One breach of the policy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The rule that is broken.
    pub rule: Rule,
    /// Its level here, after overrides and caps.
    pub level: Level,
    /// The kernel's demangled name, if the finding is about one.
    pub kernel: Option<String>,
    /// The target, if the finding is about one.
    pub target: Option<Target>,
    /// The device, if the figure is from a [`Measurement`](super::Measurement).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    /// The module's name, if the finding is about one.
    pub module: Option<String>,
    /// That module's backend.
    pub backend: Option<Backend>,
    /// The file to look at.
    pub file: Option<String>,
    /// The line to look at, counted from 1.
    pub line: Option<u32>,
    /// What is wrong, in one line.
    pub message: String,
    /// What to try.
    pub help: Option<String>,
    /// The figure that was judged.
    pub value: Option<u32>,
    /// The limit that it broke.
    pub limit: Option<u32>,
    /// The figure in the baseline, if the kernel is there.
    pub before: Option<u32>,
    /// The `reason` of the override that set this rule for this kernel.
    pub reason: Option<String>,
    /// Where the level was set: a line of a policy file, `build.rs` or `default`.
    pub set_by: String,
    /// Why it is at `warn` though the policy denies it, if so.
    pub capped: Option<String>,
}

impl Finding {
    /// The file and line together, if both are known.
    pub fn location(&self) -> Option<Location> {
        Some(Location::new(self.file.clone()?, self.line?))
    }
}

/// What would have been a finding, and what let it pass.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Waived {
    /// What let it pass.
    pub by: Waiver,
    /// The finding as it would have been, with the `reason` of the override.
    pub finding: Finding,
}

named_enum! {
    /// What can let a finding pass.
    pub enum Waiver as "waiver" {
        /// An override allows it, or gives the kernel a larger budget.
        Override = "override",
        /// The baseline has it, and it is no worse now.
        Baseline = "baseline",
    }
}
