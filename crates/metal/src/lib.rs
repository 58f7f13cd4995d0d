//! Metal: compiled to a library through `xcrun`, or embedded as source for the driver to compile.

mod language;
pub mod metallib;
mod sdk;
mod variables;
mod xcode;

use kernelsmith_backend::import::Import;
use kernelsmith_backend::{
    Artifact, Compiled, Driver, Installation, Job, Prediction, Probe, Toolchain, one_each, targets,
};
use kernelsmith_clang::flatten;
use kernelsmith_config::TargetList;
use kernelsmith_config::plan::Unit;
use kernelsmith_context::Platform;
use kernelsmith_exec::Worker;
use kernelsmith_inspect::Malformed;
use kernelsmith_model::{
    ApplePlatform, Backend, Blob, Error, ErrorCode, Format, Image, Result, Target,
};

use self::xcode::Xcode;

pub static DRIVER: Driver = Driver {
    variables: variables::VARIABLES,
    backend: Backend::Metal,
    review_import: None,
    meter: None,
    find: |probe| Ok(Box::new(Metal::find(probe)?)),
    import: Import::Plain(import),
    find_runtime: None,
    is_built_in: false,
    prediction: Prediction {
        from_variables: |_| None,
        default_targets: |platform| vec![default_target(platform)],
        images: |_, targets| one_each(targets, format_of),
    },
};

struct Metal {
    /// May be an error, because embedding the source needs no compiler.
    xcode: Result<Xcode>,
    built_in: Installation,
}

impl Metal {
    fn find(probe: &Probe<'_>) -> Result<Self> {
        let wanted = wanted_targets(probe.config.targets.as_ref(), probe)?;
        let xcode = if let Some(platform) = wanted.iter().find_map(platform) {
            match Xcode::find(probe, platform) {
                Err(error) if !falls_back(&error, probe) => return Err(error),
                xcode => xcode,
            }
        } else {
            let title = "a file is to be compiled, but [metal] only embeds source";
            let help =
                "name the system under [metal], and give the other files `targets = [\"source\"]`";
            Err(Error::new(ErrorCode::BadTarget, title).help(help))
        };
        Ok(Self { xcode, built_in: Installation::of_kernelsmith() })
    }

    fn xcode(&self) -> Result<&Xcode> {
        self.xcode.as_ref().map_err(Error::clone)
    }
}

impl Toolchain for Metal {
    fn installation(&self) -> &Installation {
        self.xcode.as_ref().map_or(&self.built_in, |xcode| &xcode.installation)
    }

    fn targets(&self, wanted: Option<&TargetList>, probe: &Probe<'_>) -> Result<Vec<Target>> {
        let targets = wanted_targets(wanted, probe)?;
        match &self.xcode {
            Err(error) if targets.iter().any(|target| platform(target).is_some()) => {
                if !falls_back(error, probe) {
                    return Err(error.clone());
                }
                probe.context.notice(format!("Metal is embedded as source: {}", error.title()));
                Ok(vec![Target::Source])
            }
            _ => Ok(targets),
        }
    }

    fn compile(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Compiled> {
        match platform(job.target()) {
            Some(platform) => self.xcode()?.compile(job.unit, platform, worker),
            None => flatten::compile(job.unit, Format::Msl, worker),
        }
    }

    /// One image per target, of one file or of all the files of a library.
    fn package(
        &self,
        unit: &Unit,
        targets: &[Target],
        parts: Vec<Artifact>,
        worker: &Worker<'_>,
    ) -> Result<Vec<Artifact>> {
        let mut artifacts = Vec::new();
        for target in targets {
            let mut own = Vec::new();
            for part in &parts {
                if part.image.target == *target {
                    own.push(&part.bytes);
                }
            }
            artifacts.push(match platform(target) {
                Some(platform) => self.xcode()?.link(unit, &own, platform, worker)?,
                None => concatenate(&own),
            });
        }
        Ok(artifacts)
    }
}

/// The default is the system that Cargo builds for, or `source` if that is not an Apple system.
fn wanted_targets(wanted: Option<&TargetList>, probe: &Probe<'_>) -> Result<Vec<Target>> {
    targets::portable(Backend::Metal, wanted, default_target(&probe.context.platform))
}

fn default_target(platform: &Platform) -> Target {
    sdk::platform_of(&platform.target).map_or(Target::Source, Target::Apple)
}

fn platform(target: &Target) -> Option<ApplePlatform> {
    match target {
        Target::Apple(platform) => Some(*platform),
        _ => None,
    }
}

fn format_of(target: &Target) -> Format {
    if platform(target).is_some() { Format::Metallib } else { Format::Msl }
}

fn falls_back(error: &Error, probe: &Probe<'_>) -> bool {
    error.code() == ErrorCode::CompilerNotFound
        && probe.config.options.source_fallback == Some(true)
}

fn concatenate(sources: &[&Blob]) -> Artifact {
    let image =
        Image { kernels_unknown: true, ..Image::new(Target::Source, Format::Msl, Vec::new()) };
    let mut bytes = Vec::new();
    for source in sources {
        bytes.extend_from_slice(source);
    }
    Artifact { image, bytes: bytes.into() }
}

fn import(bytes: Blob) -> Result<Vec<Artifact>, Malformed> {
    if !metallib::is_library(&bytes) {
        return Err(Malformed::new("it does not start with `MTLB`"));
    }
    let target = metallib::platform(&bytes).map_or(Target::All, Target::Apple);
    Ok(vec![Artifact { image: metallib::read(&bytes, target), bytes }])
}
