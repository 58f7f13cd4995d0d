//! A compiled kernel and its figures, for one target.

use crate::figure::{REPORTED, TRACKED, kernel_with_figures};
use crate::{
    AccessPattern, Body, DivergentBarrier, EarlyAccess, GenericAccess, IndexOverflow, LocalMemory,
    Location, LoopAccess, Occupancy, Shader, SortedMap, impl_stored, named_enum,
};

kernel_with_figures! {
    /// One entry point and its figures. A figure that the target cannot give is `None`, never zero.
    #[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Kernel {
        /// The demangled name, with its parameter types if it has C++ linkage.
        pub name: String,
        /// The name by which the driver looks the kernel up.
        pub symbol: String,
        /// The demangled name of the template instance, if `instantiate` has given it `name`.
        pub instance_of: Option<String> => optional,
        /// Where the kernel is defined.
        pub location: Option<Location>,
        /// The most registers that the compiler was allowed to use.
        pub register_cap: Option<u32>,
        /// The demangled names of the callees whose spills are part of `spill_bytes`.
        pub spilling_callees: Vec<String> => optional,
        /// The library functions that it calls and that may use the stack, if there are any.
        pub stack_user: Option<StackUser> => optional,
        /// Whether one of the CUDA toolkit's headers defines it, as with CUB's and Thrust's kernels.
        pub from_toolkit: bool => optional,
        /// Whether the stack can grow beyond `stack_bytes` at run time, and why.
        pub dynamic_stack: Option<DynamicStack>,
        /// Barriers per block.
        pub barriers: Option<u32>,
        /// The arguments, in order.
        pub parameters: Option<Vec<Parameter>>,
        /// The launch bounds that the source declares.
        pub launch_bounds: Option<LaunchBounds>,
        /// The one block (workgroup) shape that the kernel can be launched with, if it is fixed.
        pub workgroup_size: Option<[u32; 3]>,
        /// Whether the kernel synchronises its whole grid, and so needs a cooperative launch.
        pub is_cooperative: bool => optional,
        /// Threads per wavefront on AMD, and the SIMD width on Intel.
        pub wavefront_size: Option<u32> => optional,
        /// Theoretical occupancy.
        pub occupancy: Option<Occupancy>,
        /// The locations of the instructions that `generic_accesses` counts.
        pub generic_sites: Vec<GenericAccess> => optional,
        /// The locations of the instructions that `double_operations` counts, if the compiler gives
        /// lines.
        pub double_sites: Vec<Location> => optional,
        /// The instructions that `loop_accesses` counts, the most deeply nested first.
        pub loop_sites: Vec<LoopAccess> => optional,
        /// The barriers that `divergent_barriers` counts.
        pub barrier_sites: Vec<DivergentBarrier> => optional,
        /// The indices that `index_overflows` counts.
        pub overflow_sites: Vec<IndexOverflow> => optional,
        /// The accesses that `early_accesses` counts.
        pub early_sites: Vec<EarlyAccess> => optional,
        /// The accesses whose addresses are known. Only read for `uncoalesced-access` and `bank-conflict`.
        pub access_patterns: Vec<AccessPattern> => optional,
        /// Whether the kernel does anything.
        pub body: Option<Body> => optional,
        /// How often each opcode occurs, callees included. Only read for the `instructions` rule.
        pub opcodes: Option<SortedMap<String, u32>> => optional,
        /// The stage and the bindings, if the kernel is a shader.
        pub shader: Option<Shader> => optional,
    }

    // A new figure goes at the end, since the order is public.
    /// A number about a kernel that can get better or worse.
    pub enum Figure {
        /// Registers per thread. On AMD, vector registers.
        Registers = "registers" stored registers
            => TRACKED.shown("registers").column("registers"),
        /// Bytes spilled per thread, callees included: spill stores, or 4 per vector register on AMD.
        SpillBytes = "spill_bytes" stored spill_bytes
            => TRACKED.shown("B spilled").column("spill"),
        /// 4 bytes per spilled scalar register, on AMD. These are not part of `spill_bytes`.
        ScalarSpillBytes = "scalar_spill_bytes" stored scalar_spill_bytes
            => TRACKED.shown("B scalar spills"),
        /// Stack (scratch) bytes per thread, callees included.
        StackBytes = "stack_bytes" stored stack_bytes
            => TRACKED.shown("B stack").column("stack"),
        /// 1 if the stack is dynamic, else 0.
        DynamicStack = "dynamic_stack" computed has_dynamic_stack
            => TRACKED,
        /// Static shared (LDS, workgroup) bytes per block.
        SharedBytes = "shared_bytes" stored shared_bytes
            => TRACKED.shown("B shared").column("shared"),
        /// The size of the block of arguments, padding included.
        ParameterBytes = "parameter_bytes" stored parameter_bytes
            => TRACKED.shown("B parameters"),
        /// [`Occupancy::percent`].
        Occupancy = "occupancy" computed occupancy_percent
            => TRACKED.better_higher(),
        /// The instructions of [`Kernel::unexcused_sites`].
        UnexcusedAccesses = "unexcused_accesses" computed unexcused_accesses
            => TRACKED,
        /// Double-precision operations that look unintended: the kernel's own, not the toolkit's.
        DoubleOperations = "double_operations" stored double_operations
            => TRACKED,
        /// Scalar registers per wavefront, on AMD.
        ScalarRegisters = "scalar_registers" stored scalar_registers
            => REPORTED.shown("scalar registers"),
        /// Accumulator registers per thread, on AMD chips that have them.
        AccumulatorRegisters = "accumulator_registers" stored accumulator_registers
            => REPORTED.shown("accumulator registers"),
        /// Bytes of spill loads per thread, callees included.
        SpillLoadBytes = "spill_load_bytes" stored spill_load_bytes
            => REPORTED.shown("B spill loads"),
        /// Bytes of the module's constant memory.
        ConstantBytes = "constant_bytes" stored constant_bytes
            => REPORTED.shown("B constant"),
        /// Instructions that access the generic address space, callees and excused ones included.
        GenericAccesses = "generic_accesses" stored generic_accesses
            => REPORTED.shown("generic accesses").column("generic"),
        /// Instructions in loops that load or store local memory, callees included.
        LoopAccesses = "loop_accesses" stored loop_accesses
            => TRACKED,
        /// Bytes of the kernel's own code in its image.
        CodeBytes = "code_bytes" stored code_bytes
            => REPORTED,
        /// The sum of [`Kernel::opcodes`].
        Instructions = "instructions" computed instruction_count
            => REPORTED,
        /// 1 if [`Kernel::body`] is empty or traps, else 0.
        Hollow = "hollow" computed is_hollow
            => REPORTED,
        /// Lines with a barrier that only some threads of a block may reach.
        DivergentBarriers = "divergent_barriers" stored divergent_barriers
            => TRACKED,
        /// Lines with a 32-bit index of global memory that can wrap.
        IndexOverflows = "index_overflows" stored index_overflows
            => TRACKED,
        /// Lines that can access global memory before the wait for the previous grid.
        EarlyAccesses = "early_accesses" stored early_accesses
            => TRACKED,
        /// The [`Kernel::access_patterns`] that take twice the least sectors of global memory, or more.
        UncoalescedAccesses = "uncoalesced_accesses" stored uncoalesced_accesses
            => TRACKED,
        /// The [`Kernel::access_patterns`] that have a bank conflict in shared memory.
        BankConflicts = "bank_conflicts" stored bank_conflicts
            => TRACKED,
    }
}

impl Kernel {
    /// A kernel of which only the names are known.
    #[doc(hidden)]
    pub fn named(name: impl Into<String>, symbol: impl Into<String>) -> Self {
        Self { name: name.into(), symbol: symbol.into(), ..Self::default() }
    }

    /// A copy with the names, the location and the launch shape, for another tool to fill in.
    pub fn without_figures(&self) -> Self {
        let Self { instance_of, location, launch_bounds, workgroup_size, .. } = self.clone();
        let named = Self::named(&self.name, &self.symbol);
        Self { instance_of, location, launch_bounds, workgroup_size, ..named }
    }

    /// The name without its parameters: `scale<float>` for `scale<float>(float*, int)`.
    pub fn short_name(&self) -> &str {
        short_name(&self.name)
    }

    /// The [`short_name`](Self::short_name) as messages and tables show it: a long template
    /// instance is cut to fit a line, and ends in a hash that tells it from the other instances.
    pub fn display_name(&self) -> std::borrow::Cow<'_, str> {
        crate::shorten(self.short_name())
    }

    /// The name without parameters or template arguments: `scale`.
    #[doc(hidden)]
    pub fn base_name(&self) -> &str {
        base_name(&self.name)
    }

    /// All the names by which a user may refer to the kernel.
    #[doc(hidden)]
    pub fn spellings(&self) -> [&str; 4] {
        let written = self.instance_of.as_ref().unwrap_or(&self.name);
        [&self.name, &self.symbol, short_name(written), base_name(written)]
    }

    /// The [tracked](Figure::tracked) figures that are known.
    pub fn tracked_figures(&self) -> SortedMap<Figure, u32> {
        let mut known = SortedMap::new();
        for figure in Figure::tracked() {
            if let Some(value) = self.figure(figure) {
                known.insert(figure, value);
            }
        }
        known
    }

    fn has_dynamic_stack(&self) -> Option<u32> {
        self.dynamic_stack.map(|why| (why != DynamicStack::No).into())
    }

    fn occupancy_percent(&self) -> Option<u32> {
        self.occupancy.map(|occupancy| occupancy.percent)
    }

    fn unexcused_accesses(&self) -> Option<u32> {
        self.generic_accesses.map(|_| self.unexcused_sites().map(|site| site.count).sum())
    }

    fn instruction_count(&self) -> Option<u32> {
        Some(self.opcodes.as_ref()?.values().copied().fold(0, u32::saturating_add))
    }

    fn is_hollow(&self) -> Option<u32> {
        self.body.map(|body| (body != Body::Works).into())
    }

    /// The depth of the deepest loop that has a spill or a reload: 0 if none has.
    pub fn spill_depth(&self) -> Option<u32> {
        self.loop_accesses?;
        let mut depth = 0;
        for site in &self.loop_sites {
            if site.holds == LocalMemory::Spill {
                depth = depth.max(site.depth);
            }
        }
        Some(depth)
    }

    /// Whether the kernel may have anything in local memory.
    #[doc(hidden)]
    pub fn may_use_local_memory(&self) -> bool {
        self.stack_bytes != Some(0) || self.dynamic_stack.is_some_and(|why| why != DynamicStack::No)
    }

    #[doc(hidden)]
    pub fn set_loop_sites(&mut self, sites: Vec<LoopAccess>) {
        let mut count = 0_u32;
        for site in &sites {
            count = count.saturating_add(site.loads).saturating_add(site.stores);
        }
        self.loop_accesses = Some(count);
        self.loop_sites = sites;
    }

    /// The generic accesses that the kernel's author can fix.
    pub fn unexcused_sites(&self) -> impl Iterator<Item = &GenericAccess> {
        self.generic_sites.iter().filter(|site| site.excuse.is_none())
    }

    #[doc(hidden)]
    pub fn locations_mut(&mut self) -> std::vec::IntoIter<&mut Location> {
        let mut all = Vec::new();
        all.extend(&mut self.location);
        for site in &mut self.generic_sites {
            all.extend(&mut site.location);
        }
        for site in &mut self.loop_sites {
            all.extend(&mut site.location);
        }
        all.extend(&mut self.double_sites);
        for site in &mut self.barrier_sites {
            all.extend(&mut site.location);
            all.extend(&mut site.branch);
        }
        for site in &mut self.overflow_sites {
            all.extend(&mut site.location);
            all.extend(&mut site.access);
        }
        for site in &mut self.early_sites {
            all.extend(&mut site.location);
            all.extend(&mut site.wait);
        }
        for pattern in &mut self.access_patterns {
            all.extend(&mut pattern.location);
        }
        all.into_iter()
    }
}

pub fn short_name(name: &str) -> &str {
    without_last_group(name, b'(', b')')
}

pub fn base_name(name: &str) -> &str {
    without_last_group(short_name(name), b'<', b'>')
}

/// `name` without its trailing bracketed group, if it has one.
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
    /// Whether a kernel's stack size is dynamic, and why.
    #[non_exhaustive]
    pub enum DynamicStack as "kind of stack" {
        /// The stack has a fixed size.
        No = "no",
        /// The kernel reaches a function that calls itself, directly or not.
        Recursion = "recursion",
        /// The kernel or a callee calls `alloca`.
        Alloca = "alloca",
        /// The compiler reports a dynamic stack, but not the cause.
        Unexplained = "unexplained",
    }
}

named_enum! {
    /// Library functions that give their caller a stack frame.
    #[non_exhaustive]
    pub enum StackUser as "user of the stack" {
        /// `printf`, `assert`, `malloc` or `free`.
        Runtime = "runtime",
        /// CUDA's `sin`, `cos` or `tan`, which reduce a large angle on the stack.
        Trigonometry = "trigonometry",
    }
}

/// One argument of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Parameter {
    /// The parameter's name in the source, if known.
    pub name: Option<String>,
    /// The kind of argument, if the binary records it.
    pub kind: Option<ParameterKind>,
    /// The parameter's offset in the block of arguments.
    pub offset: Option<u32>,
    /// The parameter's size in bytes. In Metal, the size of what it points or refers to.
    pub size: Option<u32>,
    /// In Metal, the parameter's index among the buffers, textures, samplers or threadgroup arguments.
    pub index: Option<u32>,
}

impl_stored!(Parameter { name: optional, kind: optional, offset, size, index: optional });

named_enum! {
    /// What a kernel argument is.
    #[non_exhaustive]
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

/// A kernel's launch bounds, as its source declares them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LaunchBounds {
    /// The most threads per block.
    pub max_threads: u32,
    /// The fewest blocks that should fit on a multiprocessor.
    pub min_blocks: Option<u32>,
}

impl_stored!(LaunchBounds { max_threads, min_blocks });
