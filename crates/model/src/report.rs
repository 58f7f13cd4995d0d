//! The report of one build.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    Backend, Failure, Figure, Finding, Format, Interface, Kernel, Location, Measurement, Reading,
    Spirv, Target, Waived,
};

/// What a build made, measured and found. It is also written as JSON: see `docs/report.md`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<String>,
    /// The seconds that the build allowed each command, if it set a limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_limit: Option<u64>,
    /// Warnings that are not findings, such as that a default target was chosen.
    pub notices: Vec<String>,
    /// Why the build failed. Empty if it did not.
    pub errors: Vec<Failure>,
}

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

    /// Each kernel once per target and per device that it was measured for.
    pub fn readings(&self) -> impl Iterator<Item = (Reading<'_>, &Kernel)> {
        let readings = self.modules.iter().flat_map(Module::readings);
        readings.flat_map(|reading| reading.kernels().iter().map(move |kernel| (reading, kernel)))
    }

    /// Each kernel once per target, with the figures of its own compiler.
    pub fn kernels(&self) -> impl Iterator<Item = (&Module, &Image, &Kernel)> {
        self.modules.iter().flat_map(|module| {
            module.measured_images().flat_map(move |image| {
                image.kernels.iter().map(move |kernel| (module, image, kernel))
            })
        })
    }
}

/// A count of jobs. A job is one module for one target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Jobs {
    /// Jobs for which code was generated.
    pub compiled: u32,
    /// Jobs that were cache hits, and ran a preprocessor at most.
    pub cached: u32,
}

/// The compiler of one backend.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compiler {
    /// The backend that uses the compiler.
    pub backend: Backend,
    /// The compiler's name, without a path.
    pub name: String,
    /// The compiler's version, as dotted numbers.
    pub version: String,
}

impl std::fmt::Display for Compiler {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}

/// One source file, or one variant of it, with all its images.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Module {
    /// The source's path below the folder that was added, without the extension: `blas/saxpy`.
    pub name: String,
    /// The backend that built the module.
    pub backend: Backend,
    /// The source file, spelt as in [`Location::file`].
    pub source: String,
    /// The defines that make this variant, if it is one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub variant: BTreeMap<String, String>,
    /// Whether the module's file is a precompiled binary.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub prebuilt: bool,
    /// Whether the module is a stub: made without a compiler, with empty images.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stub: bool,
    /// The module's binaries and embedded sources.
    pub images: Vec<Image>,
    /// The compiler's warnings.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<CompilerWarning>,
    /// The signatures of the module's kernels and host functions, if it is built with `bindings`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interface: Option<Interface>,
}

impl Module {
    /// The images that carry figures: all but the [`repackaged`](Image::repackaged) ones.
    pub fn measured_images(&self) -> impl Iterator<Item = &Image> {
        self.images.iter().filter(|image| !image.repackaged)
    }

    /// The images that a program can contain: the object of a linked module, and else all.
    #[doc(hidden)]
    pub fn embedded_images(&self) -> impl Iterator<Item = &Image> {
        let object = self.images.iter().find(|image| image.format == Format::Object);
        object.into_iter().chain(self.images.iter().filter(move |_| object.is_none()))
    }

    #[doc(hidden)]
    pub fn embedded_bytes(&self) -> u64 {
        self.embedded_images().map(|image| image.size).sum()
    }
}

/// A module in one format, for one target.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Image {
    /// The target that the image runs on.
    pub target: Target,
    /// The image's file format.
    pub format: Format,
    /// The image's file, relative to `OUT_DIR`.
    pub file: String,
    /// The size of that file in bytes.
    #[serde(default)]
    pub size: u64,
    /// Whether the image holds the code of other images of the module, as a fatbin does. Those
    /// images carry the figures and the findings, and this one's kernels have only names.
    pub repackaged: bool,
    /// The image's entry points, sorted by symbol.
    pub kernels: Vec<Kernel>,
    /// The image has entry points that only a compiler could list, so `kernels` is empty.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub kernels_unknown: bool,
    /// Figures that this format should give, but that could not be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<Unread>,
    /// What the module declares, if it is SPIR-V.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spirv: Option<Spirv>,
    /// The capabilities that the module needs as SPIR-V, if it is WGSL or made from that as text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capabilities: Option<Vec<String>>,
    /// The demangled names of the symbols that the image uses, and that neither it nor a driver defines.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undefined_symbols: Vec<String>,
    /// Figures for particular devices, from tools other than the image's compiler.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub measurements: Vec<Measurement>,
}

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
        let all = others.into_iter().flat_map(|image| &image.kernels);
        let names: BTreeMap<_, _> = all.map(|kernel| (&kernel.symbol, &kernel.name)).collect();
        let kernels = names.into_iter().map(|(symbol, name)| Kernel::named(name, symbol));
        Self { repackaged: true, ..Self::new(target, format, kernels.collect()) }
    }
}

/// A figure that could not be read. A rule that needs the figure does not pass.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Unread {
    /// The figure that is missing.
    pub figure: Figure,
    /// Why the figure could not be read.
    pub reason: String,
    /// Whether that is because an optional tool is not installed, and not because of a fault.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_tool: bool,
}

impl Unread {
    #[doc(hidden)]
    pub fn new(figure: Figure, reason: impl Into<String>) -> Self {
        Self { figure, reason: reason.into(), lacks_tool: false }
    }
}

/// One warning of a compiler.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CompilerWarning {
    /// The source location, if the compiler gives one.
    pub location: Option<Location>,
    /// The warning's first line, without the location.
    pub message: String,
}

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
