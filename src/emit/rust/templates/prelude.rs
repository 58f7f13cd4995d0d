/// One source file, or one variant of it, in all its forms.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Module {
    /// The path below its folder, without the extension.
    pub name: &'static str,
    /// The backend that built it.
    pub backend: Backend,
    /// Its binaries and texts.
    pub images: &'static [Image],
}

impl Module {
    /// Its first image of this format.
    #[must_use]
    pub fn image(&self, format: Format) -> Option<&'static Image> {
        self.images.iter().find(|image| image.format == format)
    }

    /// Its image of this format for this target.
    #[must_use]
    pub fn image_for(&self, format: Format, target: &str) -> Option<&'static Image> {
        self.images.iter().find(|image| image.format == format && image.target == target)
    }
}

/// One form of a module.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Image {
    /// What it runs on, or `all` if it holds the code for all of the module's targets.
    pub target: &'static str,
    /// What its bytes are.
    pub format: Format,
    /// Ready for the driver: aligned to 16 bytes, and PTX ends in NUL. An object is linked into
    /// the program instead, and has none.
    pub bytes: &'static [u8],
    /// Its entry points.
    pub kernels: &'static [Kernel],
    /// What it declares, if it is SPIR-V.
    pub spirv: Option<Spirv>,
}

impl Image {
    /// The kernel with this name or symbol.
    #[must_use]
    pub fn kernel(&self, name: &str) -> Option<&'static Kernel> {
        self.kernels.iter().find(|kernel| kernel.name == name || kernel.symbol == name)
    }

    /// The bytes as text, with no NUL, if the format is one of text.
    #[must_use]
    pub fn text(&self) -> Option<&'static str> {
        match self.format {
            Format::Ptx | Format::Wgsl | Format::Msl | Format::OpenCl => {
                ::core::str::from_utf8(self.bytes).ok().map(|text| text.trim_end_matches('\0'))
            }
            _ => None,
        }
    }
}

impl ::core::fmt::Debug for Image {
    fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
        f.debug_struct("Image")
            .field("target", &self.target)
            .field("format", &self.format)
            .field("bytes", &::core::format_args!("<{} bytes>", self.bytes.len()))
            .field("kernels", &self.kernels)
            .finish_non_exhaustive()
    }
}

/// One kernel, on all the targets of its module. Naming it links no image.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Function {
    /// The demangled name.
    pub name: &'static str,
    /// The name that the driver wants.
    pub symbol: &'static str,
    /// Its figures on each target.
    pub targets: &'static [Kernel],
}

impl Function {
    /// Its figures on this target.
    #[must_use]
    pub fn on(&self, target: &str) -> Option<&'static Kernel> {
        self.targets.iter().find(|kernel| kernel.target == target)
    }
}

/// What the compiler made of one kernel for one target. What that does not tell is `None`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Kernel {
    /// The demangled name.
    pub name: &'static str,
    /// The name that the driver wants.
    pub symbol: &'static str,
    /// The target of its image.
    pub target: &'static str,
    /// Registers per thread. On AMD, vector registers.
    pub registers: Option<u32>,
    /// Scalar registers, on AMD.
    pub scalar_registers: Option<u32>,
    /// Accumulator registers, on AMD.
    pub accumulator_registers: Option<u32>,
    /// Bytes spilled per thread, callees included.
    pub spill_bytes: Option<u32>,
    /// Bytes of spill loads per thread, callees included.
    pub spill_load_bytes: Option<u32>,
    /// Bytes of spilled scalar registers, on AMD.
    pub scalar_spill_bytes: Option<u32>,
    /// Stack bytes per thread.
    pub stack_bytes: Option<u32>,
    /// Static shared bytes per block.
    pub shared_bytes: Option<u32>,
    /// Bytes of the module's constant memory.
    pub constant_bytes: Option<u32>,
    /// Instructions that access memory in the generic address space.
    pub generic_accesses: Option<u32>,
    /// The size of the block of arguments.
    pub parameter_bytes: Option<u32>,
    /// The arguments, in order.
    pub parameters: Option<&'static [Parameter]>,
    /// What the source promises about launches.
    pub launch_bounds: Option<LaunchBounds>,
    /// The one block shape that it can be launched with, if that is fixed.
    pub workgroup_size: Option<[u32; 3]>,
    /// Theoretical occupancy.
    pub occupancy: Option<Occupancy>,
    /// Its stage and bindings, if it is a shader.
    pub shader: Option<Shader>,
}

impl Kernel {
    const fn named(name: &'static str, symbol: &'static str, target: &'static str) -> Self {
        Self {
            name,
            symbol,
            target,
            registers: None,
            scalar_registers: None,
            accumulator_registers: None,
            spill_bytes: None,
            spill_load_bytes: None,
            scalar_spill_bytes: None,
            stack_bytes: None,
            shared_bytes: None,
            constant_bytes: None,
            generic_accesses: None,
            parameter_bytes: None,
            parameters: None,
            launch_bounds: None,
            workgroup_size: None,
            occupancy: None,
            shader: None,
        }
    }
}

/// One argument of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// Its offset in the block of arguments.
    pub offset: Option<u32>,
    /// Its size in bytes.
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
    /// What keeps another block out.
    pub limited_by: Limiter,
}

#[repr(C, align(16))]
struct Aligned<T>(T);
