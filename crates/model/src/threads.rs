//! What the threads of a kernel do to each other, and to memory.

use crate::{AccessKind, Kernel, Location, impl_stored, named_enum, sorted};

/// A barrier that only some threads of a block may reach.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DivergentBarrier {
    /// The barrier's line, if the compiler gives one.
    pub location: Option<Location>,
    /// The line of the branch that depends on the thread.
    pub branch: Option<Location>,
    /// What the threads do that go the other way.
    pub others: OtherThreads,
}

impl_stored!(DivergentBarrier { location, branch, others });

named_enum! {
    /// What the threads do that miss a barrier.
    pub enum OtherThreads as "way past a barrier" {
        /// They wait at another barrier, or at the same one in another round of a loop.
        Wait = "wait",
        /// They leave the kernel.
        Leave = "leave",
    }
}

/// A 32-bit index of global memory that wraps in a large buffer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct IndexOverflow {
    /// What makes the index large.
    pub cause: OverflowCause,
    /// The line of the product, or of the counter's loop, if the compiler gives one.
    pub location: Option<Location>,
    /// The line of an access that uses the index.
    pub access: Option<Location>,
    /// Whether the index wraps at 2³¹, and not at 2³².
    pub is_signed: bool,
    /// The size of what the index counts, if that is a constant.
    pub element_bytes: Option<u32>,
}

impl_stored!(IndexOverflow { cause, location, access, is_signed, element_bytes });

named_enum! {
    /// What makes a 32-bit index large.
    pub enum OverflowCause as "cause of an overflow" {
        /// A product of two values that are only known at run time.
        Product = "product",
        /// A loop's counter, whose bound has 64 bits.
        Counter = "counter",
    }
}

/// An access to global memory that can run before its kernel has waited for the grid before it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EarlyAccess {
    /// What the instruction does.
    pub kind: AccessKind,
    /// The access's line, if the compiler gives one.
    pub location: Option<Location>,
    /// The line of the wait that comes after it.
    pub wait: Option<Location>,
    /// Whether the source has the access after the wait. `None` if the lines do not tell.
    pub was_moved: Option<bool>,
}

impl_stored!(EarlyAccess { kind, location, wait, was_moved });

named_enum! {
    /// Memory that the threads of a warp access together.
    pub enum MemorySpace as "memory space" {
        /// The device's memory.
        Global = "global",
        /// The block's shared memory (LDS).
        Shared = "shared",
    }
}

named_enum! {
    /// Where the shape of a block was taken from.
    pub enum ShapeSource as "source of a block's shape" {
        /// The kernel can be launched with no other.
        Kernel = "kernel",
        /// The rule's `block`.
        Policy = "policy",
        /// Nothing gives it, so a warp is taken to lie along x.
        Assumed = "assumed",
    }
}

/// What the costliest access of one kind on one source line takes for a warp.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AccessPattern {
    /// The memory that is accessed.
    pub space: MemorySpace,
    /// What the instruction does.
    pub kind: AccessKind,
    /// The innermost line outside the toolkit's headers, if the compiler gives one.
    pub location: Option<Location>,
    /// The number of loops around the instruction, those of the callers included.
    pub depth: u32,
    /// The shape of the block for which the figures hold.
    pub block: [u32; 3],
    /// Where `block` was taken from.
    pub block_source: ShapeSource,
    /// The bytes that each thread accesses.
    pub bytes: u32,
    /// The most bytes between neighbouring threads. `None` if they are a run-time value.
    pub stride: Option<u64>,
    /// In global memory, the sectors of a request. In shared memory, its passes (wavefronts).
    pub cost: u32,
    /// The least `cost` that the same bytes could have.
    pub least: u32,
}

impl_stored!(AccessPattern {
    space,
    kind,
    location,
    depth,
    block,
    block_source,
    bytes,
    stride,
    cost,
    least,
});

impl AccessPattern {
    /// How many times the least it costs, rounded down: in shared memory, the ways of its bank conflict.
    /// One sector more, as a misaligned start takes, does not count.
    pub fn waste(&self) -> u32 {
        if self.space == MemorySpace::Global && self.cost <= self.least.saturating_add(1) {
            return 1;
        }
        self.cost / self.least.max(1)
    }
}

/// What the policy needs to know of how kernels address memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct AccessScrutiny {
    pub overflows: bool,
    pub patterns: bool,
    /// The shapes of block that the policy names.
    pub blocks: Vec<[u32; 3]>,
}

impl AccessScrutiny {
    pub const fn wants_any(&self) -> bool {
        self.overflows || self.patterns
    }
}

/// Each setter keeps one site for each line, and sets the figure that counts them.
#[doc(hidden)]
impl Kernel {
    /// Takes what an [`AccessScrutiny`] asks for from another reading of this kernel.
    pub fn take_accesses(&mut self, other: Self) {
        self.index_overflows = other.index_overflows;
        self.overflow_sites = other.overflow_sites;
        self.uncoalesced_accesses = other.uncoalesced_accesses;
        self.bank_conflicts = other.bank_conflicts;
        self.access_patterns = other.access_patterns;
    }

    /// Takes the lines of divergent barriers from the same kernel, compiled with lines, if that has some too.
    pub fn locate_barriers(&mut self, with_lines: &Self) {
        if !self.barrier_sites.is_empty() && !with_lines.barrier_sites.is_empty() {
            self.set_barrier_sites(with_lines.barrier_sites.clone());
        }
    }

    pub fn set_barrier_sites(&mut self, mut sites: Vec<DivergentBarrier>) {
        sorted::sort_by(&mut sites, |a, b| a.location.cmp(&b.location));
        sites.dedup_by(|a, b| a.location == b.location);
        self.divergent_barriers = sites.len().try_into().ok();
        self.barrier_sites = sites;
    }

    pub fn set_overflow_sites(&mut self, mut sites: Vec<IndexOverflow>) {
        sorted::sort_by(&mut sites, |a, b| a.location.cmp(&b.location));
        sites.dedup_by(|a, b| a.location == b.location);
        self.index_overflows = sites.len().try_into().ok();
        self.overflow_sites = sites;
    }

    pub fn set_early_sites(&mut self, mut sites: Vec<EarlyAccess>) {
        sorted::sort_by(&mut sites, |a, b| {
            let is_as_written = |site: &EarlyAccess| site.was_moved == Some(false);
            a.location.cmp(&b.location).then(is_as_written(a).cmp(&is_as_written(b)))
        });
        sites.dedup_by(|a, b| a.location == b.location);
        self.early_accesses = sites.len().try_into().ok();
        self.early_sites = sites;
    }

    pub fn set_access_patterns(&mut self, mut patterns: Vec<AccessPattern>) {
        fn site(it: &AccessPattern) -> impl Ord {
            (it.block_source, it.block, &it.location, it.space, it.kind)
        }
        sorted::sort_by(&mut patterns, |a, b| {
            let is_costlier = || (b.waste(), b.depth, b.cost).cmp(&(a.waste(), a.depth, a.cost));
            site(a).cmp(&site(b)).then_with(is_costlier)
        });
        patterns.dedup_by(|a, b| site(a) == site(b));
        let mut uncoalesced = 0;
        let mut conflicts = 0;
        for pattern in &patterns {
            match pattern.space {
                _ if pattern.waste() <= 1 => {}
                MemorySpace::Global => uncoalesced += 1,
                MemorySpace::Shared => conflicts += 1,
            }
        }
        self.uncoalesced_accesses = Some(uncoalesced);
        self.bank_conflicts = Some(conflicts);
        self.access_patterns = patterns;
    }
}
