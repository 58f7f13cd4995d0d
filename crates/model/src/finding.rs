//! Rules, and what they find.

use crate::{Backend, Location, Target, impl_json, named_enum};

named_enum! {
    /// A lint that a policy can set to allow, warn or deny. `docs/rules.md` describes each.
    pub enum Rule as "rule" {
        /// Registers are spilled to memory.
        RegisterSpill = "register-spill",
        /// Memory behind an argument is accessed in the generic address space.
        GlobalAddressSpace = "global-address-space",
        /// The stack frame is larger than the limit.
        StackFrame = "stack-frame",
        /// The kernel uses more registers than the limit.
        Registers = "registers",
        /// The kernel uses more static shared memory than the limit.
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
        /// An embedded image uses a symbol that nothing defines, so a driver cannot load it.
        UndefinedSymbol = "undefined-symbol",
        /// A loop of the machine code loads or stores spills or the stack.
        LocalMemoryInLoop = "local-memory-in-loop",
        /// A target lacks a kernel, or its body there is empty or only traps.
        MissingKernel = "missing-kernel",
        /// A kernel lacks a machine instruction that is required, or has one that is forbidden.
        Instructions = "instructions",
        /// A shader needs more than the devices of a profile have.
        DeviceLimits = "device-limits",
        /// A module, or the whole build, embeds more bytes than the limit.
        BinarySize = "binary-size",
        /// Only some threads of a block may reach a barrier.
        DivergentBarrier = "divergent-barrier",
        /// A 32-bit index of global memory wraps in a large buffer.
        IndexOverflow = "index-overflow",
        /// Global memory can be accessed before the wait for the previous grid.
        AccessBeforeWait = "access-before-wait",
        /// A warp's access takes more sectors of global memory than its bytes need.
        UncoalescedAccess = "uncoalesced-access",
        /// A warp's access to shared memory has a bank conflict.
        BankConflict = "bank-conflict",
    }
}

impl Rule {
    /// Whether a finding is about a source line, so that those of all kernels with that line make one
    /// message.
    pub const fn is_about_lines(self) -> bool {
        matches!(
            self,
            Self::DivergentBarrier
                | Self::IndexOverflow
                | Self::AccessBeforeWait
                | Self::UncoalescedAccess
                | Self::BankConflict
        )
    }
}

named_enum! {
    /// What a finding does to the build.
    #[non_exhaustive]
    pub enum Level as "level" {
        /// The rule is off.
        Allow = "allow",
        /// The finding is shown as a warning.
        Warn = "warn",
        /// The finding fails the build.
        Deny = "deny",
    }
}

/// One violation of the policy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The rule that is violated.
    pub rule: Rule,
    /// The rule's level for this finding, after overrides and caps.
    pub level: Level,
    /// The kernel's demangled name, if the finding is about one.
    pub kernel: Option<String>,
    /// The target, if the finding is about one.
    pub target: Option<Target>,
    /// The device, if the figure is from a [`Measurement`](crate::Measurement).
    pub device: Option<String>,
    /// The module's name, if the finding is about one.
    pub module: Option<String>,
    /// The module's backend, if the finding is about a module.
    pub backend: Option<Backend>,
    /// The file to look at.
    pub file: Option<String>,
    /// The line to look at, counted from 1.
    pub line: Option<u32>,
    /// A second line that the finding is about, such as the branch above a barrier.
    pub related: Option<Related>,
    /// What is wrong, in one line.
    pub message: String,
    /// A suggested fix.
    pub help: Option<String>,
    /// The value of the figure that was checked.
    pub value: Option<u32>,
    /// The limit that the figure violates.
    pub limit: Option<u32>,
    /// The figure's value in the baseline, if the baseline has the kernel.
    pub before: Option<u32>,
    /// For a finding about accesses to memory, the depth of the deepest loop around them: 0 if none is.
    pub loop_depth: Option<u32>,
    /// The `reason` of the override that set this rule for this kernel.
    pub reason: Option<String>,
    /// Where the level was set: a line of a policy file, `build.rs` or `default`.
    pub set_by: String,
    /// Why the level was capped to `warn` although the policy says `deny`, if it was.
    pub capped: Option<String>,
}

impl_json!(Finding {
    rule,
    level,
    kernel,
    target,
    device: optional,
    module,
    backend,
    file,
    line,
    related: optional,
    message,
    help,
    value,
    limit,
    before,
    loop_depth: optional,
    reason,
    set_by,
    capped,
});

impl Finding {
    /// The file and line together, if both are known.
    pub fn location(&self) -> Option<Location> {
        Some(Location::new(self.file.clone()?, self.line?))
    }
}

/// A line that helps to understand a finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Related {
    /// The line.
    pub location: Location,
    /// What it has to do with the finding.
    pub label: String,
}

impl_json!(Related { location, label });

/// A finding that an override or the baseline suppressed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Waived {
    /// What suppressed the finding.
    pub by: Waiver,
    /// The suppressed finding, with the `reason` of the override.
    pub finding: Finding,
}

impl_json!(Waived { by, finding });

named_enum! {
    /// What can suppress a finding.
    #[non_exhaustive]
    pub enum Waiver as "waiver" {
        /// An override allows the rule, or gives the kernel a larger budget.
        Override = "override",
        /// The baseline records the figure, and the kernel is no worse now.
        Baseline = "baseline",
    }
}
