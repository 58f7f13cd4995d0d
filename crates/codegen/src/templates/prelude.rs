/// One source file, or one variant of it, in all its forms.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Module {
    /// The path below its folder, without the extension.
    pub name: &'static str,
    /// The backend that built the module.
    pub backend: Backend,
    /// The module's binaries and texts.
    pub images: &'static [Image],
}

impl Module {
    /// The module's first image of this format.
    #[must_use]
    pub fn image(&self, format: Format) -> Option<&'static Image> {
        self.images.iter().find(|image| image.format == format)
    }

    /// The module's image of this format for this target.
    #[must_use]
    pub fn image_for(&self, format: Format, target: &str) -> Option<&'static Image> {
        self.images.iter().find(|image| image.format == format && image.target == target)
    }
}

/// One form of a module.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Image {
    /// The target, or `all` if the image holds the code for all of the module's targets.
    pub target: &'static str,
    /// The format of `bytes`.
    pub format: Format,
    /// Ready for the driver: aligned to 16 bytes, and PTX ends in NUL. An object is linked into
    /// the program instead, and has none.
    pub bytes: &'static [u8],
    /// The image's entry points.
    pub kernels: &'static [Kernel],
    /// The reflection data of a SPIR-V image.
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

#[repr(C, align(16))]
struct Aligned<T>(T);
