//! What a backend does once its compiler is found.

use std::path::PathBuf;
use std::{fmt, vec};

use kernelsmith_config::TargetList;
use kernelsmith_config::plan::{HostLanguage, Unit};
use kernelsmith_exec::{Command, Worker};
use kernelsmith_model::binary::{Binary, Decoder};
use kernelsmith_model::{
    Blob, CompilerWarning, Format, Image, Interface, Kernel, Location, Result, Target, impl_binary,
};

use crate::moved_lines::Located;
use crate::{Installation, Probe, Reads};

pub trait Toolchain: Sync {
    fn installation(&self) -> &Installation;

    /// The targets in other tools' environment variables. They override the builder and the policy
    /// file.
    fn targets_from_variables(&self, _probe: &Probe<'_>) -> Result<Option<TargetList>> {
        Ok(None)
    }

    /// The backend's targets: the ones that the user set, if any, with `native` resolved and each
    /// checked against the compiler. The plan has already refused those of other backends.
    fn targets(&self, wanted: Option<&TargetList>, probe: &Probe<'_>) -> Result<Vec<Target>>;

    /// Groups a module's targets into jobs.
    fn jobs(&self, _unit: &Unit, targets: &[Target]) -> Vec<Vec<Target>> {
        one_job_each(targets)
    }

    /// Compiles and measures. A cache hit skips this call, so the result must depend only on the
    /// job, the files that it reads and the installation.
    fn compile(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Compiled>;

    /// Makes a module's final images from the images of all its jobs: a fatbin from cubins, say.
    /// This is called on every build, so a command belongs in a cached [step](Worker::steps).
    fn package(
        &self,
        _unit: &Unit,
        _targets: &[Target],
        parts: Vec<Artifact>,
        _worker: &Worker<'_>,
    ) -> Result<Vec<Artifact>> {
        Ok(parts)
    }

    /// The additional objects and libraries that the linked units' objects must be linked with.
    fn link(&self, _objects: &[Object<'_>], _worker: &Worker<'_>) -> Result<Linkage> {
        Ok(Linkage::default())
    }

    /// The host's compiler for `language`, set up to find this toolkit's headers. `None` for a backend
    /// that links nothing.
    fn for_host(
        &self,
        _language: HostLanguage,
        _probe: &Probe<'_>,
    ) -> Result<Option<Box<dyn Toolchain>>> {
        Ok(None)
    }

    /// `None` if an editor's check is to compile, because parsing alone would save little.
    fn outliner(&self) -> Option<&dyn Outliner> {
        None
    }

    /// `None` if the generated code may follow the targets that are built.
    fn surveyor(&self) -> Option<&dyn Surveyor> {
        None
    }

    /// A clang command that parses the job's source as this compiler does, without the source's name.
    /// `None` for a language that clangd does not know.
    fn for_clangd(&self, _job: &Job<'_>, _worker: &Worker<'_>) -> Result<Option<Command>> {
        Ok(None)
    }
}

/// A job for each target.
pub fn one_job_each(targets: &[Target]) -> Vec<Vec<Target>> {
    let mut jobs = Vec::new();
    for target in targets {
        jobs.push(vec![target.clone()]);
    }
    jobs
}

/// A compiler that can parse a source without generating its code.
pub trait Outliner {
    /// The result is cached as that of [`Toolchain::compile`] is.
    fn outline(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Outline>;
}

/// A compiler that can tell what a source declares for targets that are not built. A crate's code may
/// name those kernels, and must compile whichever GPU its user has.
pub trait Surveyor {
    /// Every target that a user's GPU may have.
    fn all_targets(&self) -> Vec<Target>;

    /// The interface of the source on all targets of `job` for which it compiles. It may leave out
    /// what the targets that are `built` have shown already.
    fn survey(&self, job: &Job<'_>, built: &[Target], worker: &Worker<'_>) -> Result<Compiled>;
}

/// What type-checking needs of a job.
pub struct Outline {
    /// Their names and symbols, and no figures. Those of a linked source are left out.
    pub kernels: Vec<Kernel>,
    pub interface: Option<Interface>,
    pub reads: Reads,
}

impl Outline {
    /// As the result of a job that made one empty image.
    pub fn into_compiled(self, target: &Target) -> Compiled {
        let Self { kernels, interface, reads } = self;
        let image = Image::new(target.clone(), Format::Object, kernels);
        let artifacts = vec![Artifact { image, bytes: Blob::default() }];
        Compiled { artifacts, interface, reads, ..Compiled::default() }
    }
}

/// One module for one target, or for several that share their work.
pub struct Job<'a> {
    pub unit: &'a Unit,
    /// Never empty.
    pub targets: Vec<Target>,
}

impl Job<'_> {
    pub fn target(&self) -> &Target {
        &self.targets[0]
    }
}

impl fmt::Display for Job<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.unit.origin)?;
        if self.unit.variant.is_some() {
            write!(f, " (as {})", self.unit.name)?;
        }
        f.write_str(" for ")?;
        let mut separator = "";
        for target in &self.targets {
            write!(f, "{separator}{target}")?;
            separator = ", ";
        }
        Ok(())
    }
}

/// What a job made. Paths are as the compiler gave them: absolute, or relative to the crate's root.
#[derive(Debug, Default)]
pub struct Compiled {
    pub artifacts: Vec<Artifact>,
    pub warnings: Vec<CompilerWarning>,
    /// What the user is told in every build, though it is no finding.
    pub notices: Vec<String>,
    /// The functions of relocatable code, which kernels of other files may call.
    pub relocatable: Vec<Relocatable>,
    /// With `bindings`, the signatures on the job's targets.
    pub interface: Option<Interface>,
    pub reads: Reads,
}

/// Without `reads`, which the cache keeps in another form.
impl Binary for Compiled {
    fn encode(&self, out: &mut Vec<u8>) {
        self.artifacts.encode(out);
        self.warnings.encode(out);
        self.notices.encode(out);
        self.relocatable.encode(out);
        self.interface.encode(out);
    }

    fn decode(from: &mut Decoder) -> Option<Self> {
        Some(Self {
            artifacts: Binary::decode(from)?,
            warnings: Binary::decode(from)?,
            notices: Binary::decode(from)?,
            relocatable: Binary::decode(from)?,
            interface: Binary::decode(from)?,
            reads: Reads::default(),
        })
    }
}

impl Located for Compiled {
    fn locations_mut(&mut self) -> vec::IntoIter<&mut Location> {
        let mut locations = Vec::new();
        for artifact in &mut self.artifacts {
            for kernel in &mut artifact.image.kernels {
                locations.extend(kernel.locations_mut());
            }
        }
        for warning in &mut self.warnings {
            if let Some(location) = &mut warning.location {
                locations.push(location);
            }
        }
        locations.into_iter()
    }
}

/// An image with its bytes.
#[derive(Clone, Debug)]
pub struct Artifact {
    pub image: Image,
    /// For a text format, UTF-8 with no NUL.
    pub bytes: Blob,
}

impl_binary!(Artifact { image, bytes });

/// One function that is yet to be linked, and what it adds to each caller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relocatable {
    pub target: Target,
    pub symbol: String,
    pub cost: FunctionCost,
}

impl_binary!(Relocatable { target, symbol, cost });

/// What a function itself adds to the figures of the kernels that call it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FunctionCost {
    /// `None` if the spills could not be read.
    pub spills: Option<Spills>,
    pub calls_alloca: bool,
}

impl_binary!(FunctionCost { spills, calls_alloca });

/// Bytes per thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spills {
    pub stores: u32,
    pub loads: u32,
}

impl_binary!(Spills { stores, loads });

/// The compiled form of a linked unit. Only the first `Format::Object` image has the bytes.
pub struct Object<'a> {
    pub unit: &'a Unit,
    pub targets: &'a [Target],
    pub bytes: Blob,
    pub images: &'a [Image],
    pub relocatable: &'a [Relocatable],
}

#[derive(Debug, Default)]
pub struct Linkage {
    /// More objects for the archive, such as the result of a device link.
    pub objects: Vec<Blob>,
    /// For each object in order, its new images if it took part in a device link.
    pub linked: Vec<Option<Vec<Artifact>>>,
    pub search_dirs: Vec<PathBuf>,
    /// As `cargo:rustc-link-lib` takes them: `static=cudart_static`.
    pub libraries: Vec<String>,
}
