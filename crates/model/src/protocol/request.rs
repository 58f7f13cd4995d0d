//! What a tool can ask of one crate's build.

use std::path::PathBuf;

use crate::json::{self, FromJson, JsonError, Members, ObjectWriter, RawJsonValue, ToJson};
use crate::{Backend, Module, Target, impl_json};

/// A task for the build of one crate, as JSON in the file that `KERNELSMITH_REQUEST` names.
///
/// Cargo reruns the build script whenever the variable's value changes. Other crates build as
/// usual.
#[derive(Clone, Debug)]
pub struct Request {
    /// The folder of the crate's Cargo.toml.
    pub root: PathBuf,
    /// What the crate's build is to do.
    pub task: Task,
}

impl_json!(Request { root, task });

/// What a build can do in addition to its usual work.
#[derive(Clone, Debug)]
pub enum Task {
    /// Updates the baseline, as `KERNELSMITH_BLESS=1` does.
    Bless,
    /// Exports the kernels, as `KERNELSMITH_EXPORT=1` does.
    Export,
    /// Compiles one module again for each of `trials`, with all its settings.
    Try {
        /// The name of the build that has the module.
        build: String,
        /// The module's backend.
        backend: Backend,
        /// The module's name.
        module: String,
        /// The one target to compile for.
        target: Target,
        /// What to change each time.
        trials: Vec<Trial>,
        /// Where to write a report. It has a module for each trial that compiled, under the trial's name.
        answer: PathBuf,
    },
    /// Checks other figures, such as a driver's, against the policy and the baseline.
    Judge {
        /// The name of the build whose policy applies.
        build: String,
        /// The build's modules, with the figures to check.
        modules: Vec<Module>,
        /// Where to write a report with the findings.
        answer: PathBuf,
    },
    /// Lists how clangd is to parse each source. The build is then like an editor's check.
    CompileCommands {
        /// Each build of the script writes a JSON compilation database here, under its name.
        folder: PathBuf,
    },
}

/// A change to how a module is compiled.
#[derive(Clone, Debug, Default)]
pub struct Trial {
    /// The name of the resulting module.
    pub name: String,
    /// Arguments for the compiler, after the module's own.
    pub flags: Vec<String>,
    /// Text that the compiler reads before the source, which must go through a C preprocessor.
    pub prelude: Option<String>,
    /// Where to dump the trial's stages, if anywhere.
    pub dump_dir: Option<PathBuf>,
}

impl_json!(Trial { name, flags, prelude, dump_dir });

impl Request {
    /// A request to the crate whose Cargo.toml is in `root`.
    pub fn new(root: impl Into<PathBuf>, task: Task) -> Self {
        Self { root: root.into(), task }
    }

    /// The contents of the request's file.
    pub fn to_json(&self) -> String {
        json::to_string(self)
    }
}

/// A task with no fields is its name. Any other is an object that has the fields under that name.
impl ToJson for Task {
    fn write_json(&self, out: &mut String) {
        let mut fields = String::new();
        let mut object = ObjectWriter::begin(&mut fields);
        let name = match self {
            Self::Bless => return "bless".write_json(out),
            Self::Export => return "export".write_json(out),
            Self::Try { build, backend, module, target, trials, answer } => {
                object.required("build", build);
                object.required("backend", backend);
                object.required("module", module);
                object.required("target", target);
                object.required("trials", trials);
                object.required("answer", answer);
                "try"
            }
            Self::Judge { build, modules, answer } => {
                object.required("build", build);
                object.required("modules", modules);
                object.required("answer", answer);
                "judge"
            }
            Self::CompileCommands { folder } => {
                object.required("folder", folder);
                "compile-commands"
            }
        };
        object.end();
        let mut outer = ObjectWriter::begin(out);
        outer.required(name, &json::JsonText(fields));
        outer.end();
    }
}

impl FromJson for Task {
    fn from_json(value: RawJsonValue<'_, '_>) -> Result<Self, JsonError> {
        if value.kind().is_string() {
            return match String::from_json(value)?.as_str() {
                "bless" => Ok(Self::Bless),
                "export" => Ok(Self::Export),
                other => Err(JsonError::unknown(value, "task", other)),
            };
        }
        let (name, fields) = Members::only(value)?;
        let mut fields = Members::of(fields)?;
        match &*name {
            "try" => Ok(Self::Try {
                build: fields.required("build")?,
                backend: fields.required("backend")?,
                module: fields.required("module")?,
                target: fields.required("target")?,
                trials: fields.required("trials")?,
                answer: fields.required("answer")?,
            }),
            "judge" => Ok(Self::Judge {
                build: fields.required("build")?,
                modules: fields.required("modules")?,
                answer: fields.required("answer")?,
            }),
            "compile-commands" => Ok(Self::CompileCommands { folder: fields.required("folder")? }),
            other => Err(JsonError::unknown(value, "task", other)),
        }
    }
}
