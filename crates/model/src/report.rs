//! The report of one build.

use std::slice;

use crate::{
    Backend, Failure, Figure, Finding, Format, Interface, Kernel, Location, Measurement, Reading,
    SortedMap, Spirv, Target, Waived, impl_json, impl_stored,
};

/// What a build made, measured and found. It is also written as JSON: see `docs/report.md`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// The version of the JSON schema.
    pub schema: u32,
    /// How many jobs were compiled, and how many were cache hits.
    pub jobs: Jobs,
    /// The compilers that were used.
    pub compilers: Vec<Compiler>,
    /// The modules that were built, by backend and name.
    pub modules: Vec<Module>,
    /// The findings at `warn` and `deny`, worst first.
    pub findings: Vec<Finding>,
    /// The findings that an override or the baseline suppressed.
    pub waived: Vec<Waived>,
    /// The baseline that was compared with or written, spelt as in [`Location::file`].
    pub baseline: Option<String>,
    /// The seconds that the build allowed each command, if it set a limit.
    pub time_limit: Option<u64>,
    /// Warnings that are not findings, such as that a default target was chosen.
    pub notices: Vec<String>,
    /// Why the build failed. Empty if it did not.
    pub errors: Vec<Failure>,
}

impl_json!(Report {
    schema,
    jobs,
    compilers,
    modules,
    findings,
    waived,
    baseline: optional,
    time_limit: optional,
    notices,
    errors,
});

impl Report {
    /// The [`schema`](Self::schema) that this version writes and reads.
    pub const SCHEMA: u32 = 1;

    #[doc(hidden)]
    pub fn new() -> Self {
        Self {
            schema: Self::SCHEMA,
            jobs: Jobs::default(),
            compilers: Vec::new(),
            modules: Vec::new(),
            findings: Vec::new(),
            waived: Vec::new(),
            baseline: None,
            time_limit: None,
            notices: Vec::new(),
            errors: Vec::new(),
        }
    }

    /// The report as JSON, as a build writes it.
    pub fn to_json(&self) -> String {
        crate::json::to_string(self)
    }

    /// Each kernel once per target and per device that it was measured for.
    pub fn readings(&self) -> impl Iterator<Item = (Reading<'_>, &Kernel)> {
        let mut all = Vec::new();
        for module in &self.modules {
            for reading in module.readings() {
                for kernel in reading.kernels() {
                    all.push((reading, kernel));
                }
            }
        }
        all.into_iter()
    }

    /// Each kernel once per target, with the figures of its own compiler.
    pub fn kernels(&self) -> impl Iterator<Item = (&Module, &Image, &Kernel)> {
        let mut all = Vec::new();
        for module in &self.modules {
            for image in module.measured_images() {
                for kernel in &image.kernels {
                    all.push((module, image, kernel));
                }
            }
        }
        all.into_iter()
    }
}

/// A count of jobs. A job is one module for one target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Jobs {
    /// Jobs for which code was generated.
    pub compiled: u32,
    /// Jobs that were cache hits, and ran a preprocessor at most.
    pub cached: u32,
}

impl_json!(Jobs { compiled, cached });

/// The compiler of one backend.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Compiler {
    /// The backend that uses the compiler.
    pub backend: Backend,
    /// The compiler's name, without a path.
    pub name: String,
    /// The compiler's version, as dotted numbers.
    pub version: String,
}

impl_json!(Compiler { backend, name, version });

impl std::fmt::Display for Compiler {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}

/// One source file, or one variant of it, with all its images.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Module {
    /// The source's path below the folder that was added, without the extension: `blas/saxpy`.
    pub name: String,
    /// The backend that built the module.
    pub backend: Backend,
    /// The source file, spelt as in [`Location::file`].
    pub source: String,
    /// The defines that make this variant, if it is one.
    pub variant: SortedMap<String, String>,
    /// Whether the module's file is a precompiled binary.
    pub prebuilt: bool,
    /// Whether the module is a stub: made without a compiler, with empty images.
    pub stub: bool,
    /// The module's binaries and embedded sources.
    pub images: Vec<Image>,
    /// The compiler's warnings.
    pub warnings: Vec<CompilerWarning>,
    /// The signatures of the module's kernels and host functions, if it is built with `bindings`.
    pub interface: Option<Interface>,
}

impl_stored!(Module {
    name,
    backend,
    source,
    variant: optional,
    prebuilt: optional,
    stub: optional,
    images,
    warnings: optional,
    interface: optional,
});

impl Module {
    /// The images that carry figures: all but the [`repackaged`](Image::repackaged) ones.
    pub fn measured_images(&self) -> impl Iterator<Item = &Image> {
        self.images.iter().filter(|image| !image.repackaged)
    }

    /// The images that a program can contain: the object of a linked module, and else all.
    #[doc(hidden)]
    pub fn embedded_images(&self) -> slice::Iter<'_, Image> {
        match self.images.iter().find(|image| image.format == Format::Object) {
            Some(object) => slice::from_ref(object).iter(),
            None => self.images.iter(),
        }
    }

    #[doc(hidden)]
    pub fn embedded_bytes(&self) -> u64 {
        self.embedded_images().map(|image| image.size).sum()
    }
}

/// A module in one format, for one target.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Image {
    /// The target that the image runs on.
    pub target: Target,
    /// The image's file format.
    pub format: Format,
    /// The image's file, relative to `OUT_DIR`. Empty if another build ships the image.
    pub file: String,
    /// The size of that file in bytes.
    pub size: u64,
    /// Whether the image holds the code of other images of the module, as a fatbin does. Those
    /// images carry the figures and the findings, and this one's kernels have only names.
    pub repackaged: bool,
    /// The image's entry points, sorted by symbol.
    pub kernels: Vec<Kernel>,
    /// The image has entry points that only a compiler could list, so `kernels` is empty.
    pub kernels_unknown: bool,
    /// Figures that this format should give, but that could not be read.
    pub unread: Vec<Unread>,
    /// The target of the PTX that a precompiled cubin has figures from, if that is not its own.
    pub ptx_target: Option<Target>,
    /// What the module declares, if it is SPIR-V.
    pub spirv: Option<Spirv>,
    /// The capabilities that the module needs as SPIR-V, if it is WGSL or made from that as text.
    pub capabilities: Option<Vec<String>>,
    /// The demangled names of the symbols that the image uses, and that neither it nor a driver defines.
    pub undefined_symbols: Vec<String>,
    /// Figures for particular devices, from tools other than the image's compiler.
    pub measurements: Vec<Measurement>,
}

impl_stored!(Image {
    target,
    format,
    file,
    size: defaulted,
    repackaged,
    kernels,
    kernels_unknown: optional,
    unread: optional,
    ptx_target: optional,
    spirv: optional,
    capabilities: optional,
    undefined_symbols: optional,
    measurements: optional,
});

impl Image {
    #[doc(hidden)]
    pub fn new(target: Target, format: Format, kernels: Vec<Kernel>) -> Self {
        Self {
            target,
            format,
            file: String::new(),
            size: 0,
            repackaged: false,
            kernels,
            kernels_unknown: false,
            unread: Vec::new(),
            ptx_target: None,
            spirv: None,
            capabilities: None,
            undefined_symbols: Vec::new(),
            measurements: Vec::new(),
        }
    }

    /// Whether measuring the image again with the same tools would give no more figures.
    #[doc(hidden)]
    pub fn is_settled(&self) -> bool {
        self.unread.iter().all(|unread| unread.lacks_tool)
    }

    /// An image that holds the code of `others`, and so has the names of their kernels.
    #[doc(hidden)]
    pub fn repackaging<'a>(
        target: Target,
        format: Format,
        others: impl IntoIterator<Item = &'a Self>,
    ) -> Self {
        let mut names = Vec::new();
        for image in others {
            for kernel in &image.kernels {
                names.push((&kernel.symbol, &kernel.name));
            }
        }
        let mut kernels = Vec::new();
        for (symbol, name) in SortedMap::from_iter(names) {
            kernels.push(Kernel::named(name, symbol));
        }
        Self { repackaged: true, ..Self::new(target, format, kernels) }
    }
}

/// A figure that could not be read. A rule that needs the figure does not pass.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Unread {
    /// The figure that is missing.
    pub figure: Figure,
    /// Why the figure could not be read.
    pub reason: String,
    /// Whether that is because an optional tool is not installed, and not because of a fault.
    pub lacks_tool: bool,
}

impl_stored!(Unread { figure, reason, lacks_tool: optional });

impl Unread {
    #[doc(hidden)]
    pub fn new(figure: Figure, reason: impl Into<String>) -> Self {
        Self { figure, reason: reason.into(), lacks_tool: false }
    }
}

/// One warning of a compiler.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CompilerWarning {
    /// The source location, if the compiler gives one.
    pub location: Option<Location>,
    /// The warning's first line, without the location.
    pub message: String,
}

impl_stored!(CompilerWarning { location, message });

impl CompilerWarning {
    /// How the message of a note starts.
    #[doc(hidden)]
    pub const NOTE: &str = "note: ";

    /// Something that a compiler printed and did not call a warning. It never fails a build.
    #[doc(hidden)]
    pub fn note(location: Option<Location>, text: &str) -> Self {
        Self { location, message: format!("{}{text}", Self::NOTE) }
    }
}
