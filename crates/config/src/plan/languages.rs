//! The list of backends, as far as it holds whether or not their Cargo features are on.

use kernelsmith_model::{Backend, Error, Format, Result, Target};

use crate::targets::TargetChoice;

/// GLSL's extensions, which are also what its compilers call the stages.
pub const SHADER_STAGES: &[&str] = &[
    "comp", "vert", "frag", "geom", "tesc", "tese", "mesh", "task", "rgen", "rint", "rahit",
    "rchit", "rmiss", "rcall",
];

/// What one backend takes and makes.
#[derive(Clone, Copy)]
pub struct Language {
    backend: Backend,
    /// The Cargo feature that enables the backend.
    feature: &'static str,
    /// The extensions of its sources, in lower case.
    sources: &'static [&'static str],
    /// More extensions of sources, which name a shader stage: `blit.vert` and `blit.frag` may lie
    /// side by side.
    stages: &'static [&'static str],
    /// The formats that are taken precompiled, each under the format's own extension.
    binaries: &'static [Format],
    /// Whether the backend can build sources with `link = true`.
    pub(super) links: bool,
    /// Whether a target is of a kind that the backend builds for.
    pub accepts: fn(&Target) -> bool,
}

impl Language {
    pub fn of(backend: Backend) -> Self {
        let plain = |feature, sources, accepts| Self {
            backend,
            feature,
            sources,
            stages: &[],
            binaries: &[],
            links: false,
            accepts,
        };
        match backend {
            Backend::Cuda => Self {
                binaries: &[Format::Ptx, Format::Cubin, Format::Fatbin],
                links: true,
                ..plain("cuda", &["cu"], |target| matches!(target, Target::Cuda(_)))
            },
            Backend::Hip => Self {
                binaries: &[Format::Hsaco, Format::Bundle],
                links: true,
                ..plain("hip", &["hip"], |target| matches!(target, Target::Amd(_)))
            },
            Backend::OpenCl => plain("spirv", &["cl"], |target| {
                matches!(target, Target::Spirv64 | Target::Amd(_) | Target::Source)
            }),
            Backend::Sycl => plain("spirv", &["sycl.cpp"], |target| *target == Target::Spirv64),
            Backend::Vulkan => Self {
                stages: SHADER_STAGES,
                binaries: &[Format::Spirv],
                ..plain("spirv", &["hlsl", "slang", "spvasm"], |target| {
                    matches!(target, Target::Vulkan(0..=4))
                })
            },
            Backend::Wgsl => plain("wgsl", &["wgsl", "wesl"], |target| {
                matches!(target, Target::Vulkan(0..=4) | Target::Msl | Target::Source)
            }),
            Backend::Metal => Self {
                binaries: &[Format::Metallib],
                ..plain("metal", &["metal"], |target| {
                    matches!(target, Target::Apple(_) | Target::Source)
                })
            },
        }
    }

    pub fn takes(self, choice: &TargetChoice) -> bool {
        match choice {
            TargetChoice::Native => true,
            TargetChoice::Exactly(target) => (self.accepts)(target),
        }
    }

    /// The error for a source of this backend in a build without its feature.
    pub fn feature_off(self) -> Error {
        Error::feature_off(format_args!("{} sources need", self.backend), self.feature)
    }
}

/// What a file's extension says about the file.
#[derive(Clone, Copy)]
pub(super) struct FileType {
    pub(super) backend: Backend,
    pub(super) extension: &'static str,
    pub(super) names_stage: bool,
    /// The format, if the file is precompiled.
    pub(super) binary: Option<Format>,
}

/// What this build of kernelsmith can compile.
pub struct Languages {
    /// The backends whose Cargo features are on.
    pub enabled: Vec<Backend>,
    /// Whether the `wesl` feature is on.
    pub has_wesl: bool,
}

impl Languages {
    /// The error names the Cargo feature that the backend needs.
    pub(super) fn enabled(&self, backend: Backend) -> Result<Language> {
        let language = Language::of(backend);
        if self.enabled.contains(&backend) { Ok(language) } else { Err(language.feature_off()) }
    }

    pub(super) fn file_type(&self, path: &str) -> Option<FileType> {
        let path = path.to_ascii_lowercase();
        for file_type in &self.file_types() {
            if let Some(stem) = path.strip_suffix(file_type.extension)
                && stem.ends_with('.')
            {
                return Some(*file_type);
            }
        }
        None
    }

    /// A note for an error about a file that no backend takes.
    pub(super) fn known_extensions(&self) -> String {
        let mut note = "the extensions that pick a backend are".to_owned();
        for file_type in &self.file_types() {
            note.push_str(" .");
            note.push_str(file_type.extension);
        }
        note
    }

    fn file_types(&self) -> Vec<FileType> {
        let mut all = Vec::new();
        for &backend in Backend::ALL {
            let language = Language::of(backend);
            let source =
                |extension| FileType { backend, extension, names_stage: false, binary: None };
            for &extension in language.sources {
                if extension != "wesl" || self.has_wesl {
                    all.push(source(extension));
                }
            }
            for extension in language.stages {
                all.push(FileType { names_stage: true, ..source(extension) });
            }
            for &format in language.binaries {
                all.push(FileType { binary: Some(format), ..source(format.extension()) });
            }
        }
        all
    }
}

/// The error for what needs the `wesl` feature. `subject` ends in its verb: "imports need".
pub(super) fn wesl_is_off(subject: &str) -> Error {
    Error::feature_off(format_args!("{subject}"), "wesl")
}

/// As [`wesl_is_off`], in one line for a warning. It ends with the line for Cargo.toml.
pub(super) fn wesl_is_off_text(subject: &str) -> String {
    let error = wesl_is_off(subject);
    format!("{}; {}", error.title(), error.diagnostics()[0].helps[0])
}
