//! What the compiler made of one kernel for one target.

use serde::{Deserialize, Serialize};

use super::{GenericAccess, Location, Occupancy, Shader, named_enum};

/// One entry point and its figures. A figure that the target cannot give is `None`, never zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Kernel {
    /// The demangled name, with its parameter types if it has C++ linkage.
    pub name: String,
    /// The name that the driver wants.
    pub symbol: String,
    /// Where it is defined.
    pub location: Option<Location>,
    /// Registers per thread. On AMD, vector registers.
    pub registers: Option<u32>,
    /// The most registers that the compiler was allowed to use.
    pub register_cap: Option<u32>,
    /// Scalar registers per wavefront, on AMD.
    pub scalar_registers: Option<u32>,
    /// Accumulator registers per thread, on AMD chips that have them.
    pub accumulator_registers: Option<u32>,
    /// Bytes spilled per thread, callees included: spill stores, or 4 per vector register on AMD.
    pub spill_bytes: Option<u32>,
    /// Bytes of spill loads per thread, callees included.
    pub spill_load_bytes: Option<u32>,
    /// 4 bytes per spilled scalar register, on AMD. These are not part of `spill_bytes`.
    pub scalar_spill_bytes: Option<u32>,
    /// The demangled names of the callees whose spills are part of `spill_bytes`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spilling_callees: Vec<String>,
    /// Stack (scratch) bytes per thread, callees included.
    pub stack_bytes: Option<u32>,
    /// Whether the stack can grow beyond `stack_bytes` at run time, and why.
    pub dynamic_stack: Option<DynamicStack>,
    /// Static shared (LDS, workgroup) bytes per block.
    pub shared_bytes: Option<u32>,
    /// Bytes of the module's constant memory.
    pub constant_bytes: Option<u32>,
    /// Barriers per block.
    pub barriers: Option<u32>,
    /// The size of the block of arguments, padding included.
    pub parameter_bytes: Option<u32>,
    /// The arguments, in order.
    pub parameters: Option<Vec<Parameter>>,
    /// What the source promises about launches.
    pub launch_bounds: Option<LaunchBounds>,
    /// The one block (workgroup) shape that it can be launched with, if it is fixed.
    pub workgroup_size: Option<[u32; 3]>,
    /// Threads per wavefront, on AMD.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wavefront_size: Option<u32>,
    /// Theoretical occupancy.
    pub occupancy: Option<Occupancy>,
    /// Instructions that access memory in the generic address space, callees and excused ones
    /// included.
    pub generic_accesses: Option<u32>,
    /// Where those instructions are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub generic_sites: Vec<GenericAccess>,
    /// Double-precision operations that look unintended: the kernel's own, not the toolkit's.
    pub double_operations: Option<u32>,
    /// Where those operations are, if the compiler gives lines.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub double_sites: Vec<Location>,
    /// Its stage and bindings, if it is a shader.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shader: Option<Shader>,
}

impl Kernel {
    /// A kernel of which only the names are known.
    pub(crate) fn named(name: impl Into<String>, symbol: impl Into<String>) -> Self {
        Self { name: name.into(), symbol: symbol.into(), ..Self::default() }
    }

    /// The name without its parameters: `scale<float>` for `scale<float>(float*, int)`.
    pub fn short_name(&self) -> &str {
        short_name(&self.name)
    }

    /// The name without its template arguments either: `scale`.
    pub(crate) fn base_name(&self) -> &str {
        base_name(&self.name)
    }

    /// All the ways in which a user may refer to it.
    pub(crate) fn spellings(&self) -> [&str; 4] {
        [&self.name, &self.symbol, self.short_name(), self.base_name()]
    }

    /// One of the figures that rules judge and baselines record.
    pub fn figure(&self, figure: Figure) -> Option<u32> {
        match figure {
            Figure::Registers => self.registers,
            Figure::SpillBytes => self.spill_bytes,
            Figure::ScalarSpillBytes => self.scalar_spill_bytes,
            Figure::StackBytes => self.stack_bytes,
            Figure::DynamicStack => self.dynamic_stack.map(|why| (why != DynamicStack::No).into()),
            Figure::SharedBytes => self.shared_bytes,
            Figure::ParameterBytes => self.parameter_bytes,
            Figure::Occupancy => self.occupancy.map(|occupancy| occupancy.percent),
            Figure::UnexcusedAccesses => {
                self.generic_accesses.map(|_| self.unexcused_sites().map(|site| site.count).sum())
            }
            Figure::DoubleOperations => self.double_operations,
        }
    }

    /// The generic accesses that the kernel's author can do something about.
    pub fn unexcused_sites(&self) -> impl Iterator<Item = &GenericAccess> {
        self.generic_sites.iter().filter(|site| site.excuse.is_none())
    }

    pub(crate) fn locations_mut(&mut self) -> impl Iterator<Item = &mut Location> {
        let accesses = self.generic_sites.iter_mut().filter_map(|site| site.location.as_mut());
        self.location.iter_mut().chain(accesses).chain(&mut self.double_sites)
    }
}

pub(crate) fn short_name(name: &str) -> &str {
    without_last_group(name, b'(', b')')
}

pub(crate) fn base_name(name: &str) -> &str {
    without_last_group(short_name(name), b'<', b'>')
}

/// `name` without the brackets that it ends in, if it does, and what is between them.
fn without_last_group(name: &str, open: u8, close: u8) -> &str {
    let mut depth = 0;
    for (at, byte) in name.bytes().enumerate().rev() {
        depth += i32::from(byte == close) - i32::from(byte == open);
        if depth <= 0 {
            return if byte == open && depth == 0 && at > 0 { &name[..at] } else { name };
        }
    }
    name
}

named_enum! {
    /// A number about a kernel that can get better or worse.
    pub enum Figure as "figure" {
        /// [`Kernel::registers`].
        Registers = "registers",
        /// [`Kernel::spill_bytes`].
        SpillBytes = "spill_bytes",
        /// [`Kernel::scalar_spill_bytes`].
        ScalarSpillBytes = "scalar_spill_bytes",
        /// [`Kernel::stack_bytes`].
        StackBytes = "stack_bytes",
        /// 1 if the stack is dynamic, else 0.
        DynamicStack = "dynamic_stack",
        /// [`Kernel::shared_bytes`].
        SharedBytes = "shared_bytes",
        /// [`Kernel::parameter_bytes`].
        ParameterBytes = "parameter_bytes",
        /// [`Occupancy::percent`].
        Occupancy = "occupancy",
        /// The instructions of [`Kernel::unexcused_sites`].
        UnexcusedAccesses = "unexcused_accesses",
        /// [`Kernel::double_operations`].
        DoubleOperations = "double_operations",
    }
}

impl Figure {
    /// By how much `now` is worse than `before`; 0 if it is not. Only occupancy is better higher.
    pub const fn worsening(self, before: u32, now: u32) -> u32 {
        match self {
            Self::Occupancy => before.saturating_sub(now),
            _ => now.saturating_sub(before),
        }
    }
}

named_enum! {
    /// Why a kernel's stack has no fixed size.
    pub enum DynamicStack as "kind of stack" {
        /// It has one.
        No = "no",
        /// A function that it reaches calls itself, directly or not.
        Recursion = "recursion",
        /// It, or a callee, calls `alloca`.
        Alloca = "alloca",
        /// The compiler says that it has none, and not why.
        Unexplained = "unexplained",
    }
}

/// One argument of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name in the source, where that can be had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// What is passed, where the binary says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<ParameterKind>,
    /// Its offset in the block of arguments.
    pub offset: Option<u32>,
    /// Its size in bytes.
    pub size: Option<u32>,
}

named_enum! {
    /// What a kernel argument is.
    pub enum ParameterKind as "kind of parameter" {
        /// A scalar or a struct, by value.
        Value = "value",
        /// A pointer to global memory.
        Global = "global",
        /// A pointer to constant memory.
        Constant = "constant",
        /// Local (shared) memory, whose size is given at launch.
        Local = "local",
        /// A pointer with no named address space.
        Generic = "generic",
        /// An image, a sampler, a pipe or a queue.
        Handle = "handle",
    }
}

/// What a kernel's source promises about its launches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LaunchBounds {
    /// The most threads per block.
    pub max_threads: u32,
    /// The fewest blocks that should fit on a multiprocessor.
    pub min_blocks: Option<u32>,
}
