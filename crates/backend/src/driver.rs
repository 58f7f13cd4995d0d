//! The part of a backend that is available before its compiler is found.

use std::ffi::OsString;

use kernelsmith_config::TargetList;
use kernelsmith_config::plan::Unit;
use kernelsmith_context::{Context, Env, Platform, Role, Variable};
use kernelsmith_exec::Worker;
use kernelsmith_model::{Backend, Compiler, Digest, Format, Result, Target};

use crate::import::Import;
use crate::{Artifact, Compiled, FindMeter, Installation, Linkage, Probe, Toolchain, wrapper};

pub struct Driver {
    pub backend: Backend,
    /// The environment variables that the backend or its compiler reads.
    pub variables: &'static [Variable],
    /// Finds the compiler. If there is none, the error's code is `CompilerNotFound`.
    pub find: fn(&Probe<'_>) -> Result<Box<dyn Toolchain>>,
    /// `None` unless the backend's own tools measure its images for other devices.
    pub meter: Option<FindMeter>,
    /// `None` for a backend that links nothing.
    pub find_runtime: Option<FindRuntime>,
    /// Reads a precompiled binary.
    pub import: Import,
    /// `None` if no setting applies to the backend's precompiled binaries.
    pub review_import: Option<ReviewImport>,
    /// The compiler is part of kernelsmith.
    pub is_built_in: bool,
    pub prediction: Prediction,
}

/// Applies a unit's settings to what [`Driver::import`] has read.
pub(crate) type ReviewImport = fn(Vec<Artifact>, &Unit, &Probe<'_>) -> Result<Compiled>;

/// Completes the linkage of objects that this compiler made on another machine, with the places of
/// this machine's runtime libraries. An error is a clause that says what is missing.
pub(crate) type FindRuntime = fn(Linkage, &Compiler, &Context) -> Result<Linkage, String>;

impl Driver {
    /// What a stub build makes. `None` for a built-in compiler, which compiles even then.
    pub fn stubs(&self) -> Option<&Prediction> {
        if self.is_built_in { None } else { Some(&self.prediction) }
    }

    pub fn variables_with(&self, role: Role) -> impl Iterator<Item = &'static Variable> {
        self.variables.iter().filter(move |variable| variable.role == role)
    }

    /// The part of a cache key that covers the programs, the variables that they read, and the
    /// platform.
    pub fn identity(&self, installation: &Installation, worker: &Worker<'_>) -> Digest {
        // A compiler with no headers of its own, as a shader's, does the same in every folder.
        let has_headers =
            !installation.include_dirs.is_empty() || !installation.search_path.is_empty();
        let programs = if has_headers {
            installation.identity()
        } else {
            installation.portable_identity(worker.lasting_store())
        };
        let context = worker.context();
        let roles = [Role::Compiler, Role::Flags, Role::Tuning, Role::IncludePath];
        let mut variables_of_wrappers = Vec::new();
        for program in &installation.programs {
            variables_of_wrappers.append(&mut wrapper::inputs(program, &context.env));
        }
        Digest::of(&ToolsKey {
            programs,
            variables: self.values(&roles, &context.env),
            variables_of_wrappers,
            platform: &context.platform,
        })
    }

    /// As [`identity`](Self::identity), for [reusable](kernelsmith_exec::Reusable) commands. Their inputs are
    /// preprocessed, so the include path does not count.
    pub fn portable_identity(&self, installation: &Installation, worker: &Worker<'_>) -> Digest {
        let context = worker.context();
        Digest::of(&ToolsKey {
            programs: installation.portable_identity(worker.lasting_store()),
            variables: self.values(&[Role::Compiler, Role::Flags, Role::Tuning], &context.env),
            // The compilers of such commands are asked about themselves.
            variables_of_wrappers: Vec::new(),
            platform: &context.platform,
        })
    }

    /// Only those that are set, so that a variable which a later version reads changes no key.
    fn values(&self, roles: &[Role], env: &Env) -> Vec<(&'static str, OsString)> {
        let mut values = Vec::new();
        for variable in self.variables {
            if roles.contains(&variable.role)
                && let Some(value) = env.get(variable)
            {
                values.push((&*variable.name, value));
            }
        }
        values
    }
}

#[derive(Hash)]
struct ToolsKey<'a> {
    programs: Digest,
    variables: Vec<(&'static str, OsString)>,
    variables_of_wrappers: Vec<Option<OsString>>,
    platform: &'a Platform,
}

/// Predicts a backend's images without its compiler.
pub struct Prediction {
    /// The targets in other tools' environment variables, as far as they can be read with no
    /// compiler.
    pub from_variables: fn(&Env) -> Option<TargetList>,
    /// The targets to assume when none is named.
    pub default_targets: fn(&Platform) -> Vec<Target>,
    /// The images of a module that is built for these targets, in order.
    pub images: fn(&Unit, &[Target]) -> Vec<Shape>,
}

/// An image without its contents.
pub type Shape = (Target, Format);

/// An image per target.
pub fn one_each(targets: &[Target], format: fn(&Target) -> Format) -> Vec<Shape> {
    let mut shapes = Vec::new();
    for target in targets {
        shapes.push((target.clone(), format(target)));
    }
    shapes
}
