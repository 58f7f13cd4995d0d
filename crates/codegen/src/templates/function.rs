
/// One kernel, on all the targets of its module. Naming it links no image.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Function {
    /// The demangled name.
    pub name: &'static str,
    /// The name by which the driver looks the kernel up.
    pub symbol: &'static str,
    /// The kernel's figures on each target.
    pub targets: &'static [Kernel],
}

impl Function {
    /// The kernel's figures on this target.
    #[must_use]
    pub fn on(&self, target: &str) -> Option<&'static Kernel> {
        self.targets.iter().find(|kernel| kernel.target == target)
    }
}

/// One argument of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// The argument's offset in the block of arguments.
    pub offset: Option<u32>,
    /// The argument's size in bytes.
    pub size: Option<u32>,
}

impl Parameter {
    const fn at(offset: u32, size: u32) -> Self {
        Self { offset: Some(offset), size: Some(size) }
    }
}

/// What a kernel's source promises about its launches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaunchBounds {
    /// The most threads per block.
    pub max_threads: u32,
    /// The fewest blocks that should fit on a multiprocessor.
    pub min_blocks: Option<u32>,
}

/// Theoretical occupancy at one block size, with no dynamic shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Occupancy {
    /// Resident warps as a share of the most that the hardware holds.
    pub percent: u32,
    /// The threads per block that this assumes.
    pub block_size: u32,
    /// Where that block size came from.
    pub block_size_source: BlockSizeSource,
    /// Resident blocks per multiprocessor.
    pub blocks: u32,
    /// The resource that limits the number of blocks.
    pub limited_by: Limiter,
}
