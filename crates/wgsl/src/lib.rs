//! WGSL, through naga. It runs in this process, so nothing has to be installed.

mod inspect;
mod mend;
mod msl;
mod program;
mod reflection;
mod source;
mod spirv;
mod tokens;
#[cfg(feature = "wesl")]
mod wesl;
mod zeroing;

use std::any::TypeId;
use std::path::PathBuf;

use kernelsmith_backend::import::Import;
use kernelsmith_backend::{
    Artifact, Compiled, Driver, Installation, Job, Prediction, Probe, Reads, Shape, Toolchain,
    targets,
};
use kernelsmith_config::TargetList;
use kernelsmith_config::plan::Unit;
use kernelsmith_exec::{Stage, Worker};
use kernelsmith_model::{Backend, Error, ErrorCode, Format, Image, Kernel, Result, Target, sorted};
use kernelsmith_spirv::listing;
use kernelsmith_spirv::validator::OptionalValidator;

use self::program::Program;
use self::source::{WgslSource, read_text};
use self::tokens::Tokens;

pub static DRIVER: Driver = Driver {
    variables: &[],
    backend: Backend::Wgsl,
    review_import: None,
    meter: None,
    find: |probe| Ok(Box::new(Naga::new(probe))),
    import: Import::Nothing,
    find_runtime: None,
    is_built_in: true,
    prediction: Prediction {
        from_variables: |_| None,
        default_targets: |_| vec![DEFAULT],
        images: shapes,
    },
};

/// An image per target, and always the source.
fn shapes(_: &Unit, targets: &[Target]) -> Vec<Shape> {
    let mut shapes = Vec::new();
    for target in targets {
        match target {
            Target::Source => {}
            Target::Msl => shapes.push((Target::Msl, Format::Msl)),
            _ => shapes.push((target.clone(), Format::Spirv)),
        }
    }
    shapes.push((Target::Source, Format::Wgsl));
    shapes
}

/// As in Cargo.toml.
const NAGA_VERSION: &str = "31";
const DEFAULT: Target = Target::Vulkan(1);
const SOURCE_ONLY: &str = "embed only the WGSL, with `targets = [\"source\"]`";

struct Naga {
    installation: Installation,
    /// spirv-dis, if installed, so that dumps have SPIR-V as text too.
    disassembler: Option<PathBuf>,
    validator: OptionalValidator,
    /// Whether the settings name targets for the backend.
    has_named_targets: bool,
}

impl Naga {
    fn new(probe: &Probe<'_>) -> Self {
        let disassembler = probe.program("spirv-dis");
        let validator = OptionalValidator::find(probe, &[]);
        let has_named_targets = probe.config.targets.is_some();
        let tools = (disassembler.is_some(), validator.identity(), cfg!(feature = "wesl"));
        let installation = Installation {
            name: "naga".to_owned(),
            version: NAGA_VERSION.to_owned(),
            // The user's lock file picks the exact version, and naga does not expose it. But a
            // `TypeId` depends on the version of the type's crate.
            details: format!("{:?} {tools:?} {has_named_targets}", TypeId::of::<naga::Module>()),
            ..Installation::default()
        };
        Self { installation, disassembler, validator, has_named_targets }
    }

    /// Compiles plain WGSL. Its text is embedded beside the image for the job's target.
    fn compile_text(
        &self,
        source: WgslSource<'_>,
        tokens: &Tokens<'_>,
        worker: &Worker<'_>,
    ) -> Result<Compiled> {
        let unit = source.job.unit;
        let target = source.job.target();
        worker.log.dump(|| Ok(Stage::whole("wgsl", source.text.to_owned())))?;
        let is_library = !tokens.has_entry_point();
        let mut compiled = Compiled { reads: Reads::of_files(Vec::new()), ..Compiled::default() };
        let mut text = Image::new(Target::Source, Format::Wgsl, Vec::new());
        let Some(program) = Program::parse(source, is_library, worker)? else {
            worker.log.remark(
                "this library uses names of other files, so it is checked only as a part of those",
            );
            compiled.artifacts.push(Artifact { image: text, bytes: source.text.to_owned().into() });
            return Ok(compiled);
        };
        text.kernels = kernels_without_figures(&program);
        let settled = program.settle()?.program();
        match target {
            Target::Msl => {
                let settled = settled.map_err(|why| why.help(SOURCE_ONLY))?;
                let mut measured = spirv::measure(&settled).map_err(|why| why.help(SOURCE_ONLY))?;
                reflection::describe(&mut measured, &program, tokens);
                let translated = msl::translate(&settled, measured)?;
                worker.log.dump(|| Ok(msl::stage(&translated.bytes)))?;
                compiled.artifacts.push(translated);
            }
            // Vulkan takes no module without an entry point.
            Target::Vulkan(_) if !is_library => {
                match settled.and_then(|settled| spirv::translate(&settled, target)) {
                    Ok(mut translated) => {
                        reflection::describe(&mut translated.image, &program, tokens);
                        self.add_spirv(translated, source.job, &mut compiled, worker)?;
                    }
                    Err(why) if self.is_asked_for(unit) => return Err(why.help(SOURCE_ONLY)),
                    Err(why) => {
                        compiled.notices.push(format!(
                            "{}; so it has no SPIR-V and no figures. If you need neither, {SOURCE_ONLY}",
                            why.title()
                        ));
                        reflection::describe(&mut text, &program, tokens);
                    }
                }
            }
            _ => {
                // Only the figures need a translation.
                match settled.and_then(|settled| spirv::measure(&settled)) {
                    Ok(measured) => {
                        text.kernels = measured.kernels;
                        text.unread = measured.unread;
                        text.capabilities = measured.spirv.map(|spirv| spirv.capabilities);
                    }
                    Err(why) => worker.log.remark(format!("no figures: {}", why.title())),
                }
                reflection::describe(&mut text, &program, tokens);
            }
        }
        text.repackaged = !compiled.artifacts.is_empty();
        compiled.artifacts.push(Artifact { image: text, bytes: source.text.to_owned().into() });
        if unit.options.has_bindings() {
            compiled.interface = Some(reflection::interface(&program, tokens)?);
        }
        Ok(compiled)
    }

    /// Whether the settings name the unit's targets. If not, the user may want only the text, and
    /// must not be stopped by the default image.
    const fn is_asked_for(&self, unit: &Unit) -> bool {
        self.has_named_targets || unit.targets.is_some()
    }

    fn add_spirv(
        &self,
        spirv: Artifact,
        job: &Job<'_>,
        compiled: &mut Compiled,
        worker: &Worker<'_>,
    ) -> Result<()> {
        let unit = job.unit;
        listing::dump(&spirv.bytes, "spv", self.disassembler.as_deref(), worker)?;
        let must_pass = self.is_asked_for(unit) || unit.options.validate == Some(true);
        match self.validator.check(&spirv.bytes, job.target(), unit, worker) {
            Ok(warnings) => compiled.warnings = warnings,
            // The image stays, as it does on a machine with no validator.
            Err(why) if !must_pass && why.code() == ErrorCode::BadOutput => {
                compiled.notices.push(format!(
                    "{}; `validate = true` shows why. If you need no SPIR-V, {SOURCE_ONLY}",
                    why.title()
                ));
            }
            Err(why) => return Err(why),
        }
        compiled.artifacts.push(spirv);
        Ok(())
    }
}

impl Toolchain for Naga {
    fn installation(&self) -> &Installation {
        &self.installation
    }

    fn targets(&self, wanted: Option<&TargetList>, _: &Probe<'_>) -> Result<Vec<Target>> {
        targets::portable(Backend::Wgsl, wanted, DEFAULT)
    }

    fn compile(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Compiled> {
        let unit = job.unit;
        if let Some(flag) = unit.options.flags.first() {
            let title = format!("{} is given the flag `{flag}`, and naga takes none", unit.origin);
            return Err(Error::new(ErrorCode::InvalidConfig, title));
        }
        let text = read_text(&worker.context().workspace.resolve(&unit.source), &unit.origin)?;
        worker.log.remark(format!("naga {NAGA_VERSION}, in process: {job}"));
        let source = WgslSource { job, text: &text, file: &unit.source };
        let tokens = Tokens::of(&text);
        if let Some(directive) = tokens.naga_oil_directive() {
            return Err(source.naga_oil_error(directive));
        }
        if !tokens.is_wesl() {
            let compiled = self.compile_text(source, &tokens, worker);
            #[cfg(feature = "wesl")]
            if !tokens.has_entry_point() && unit.origin.to_ascii_lowercase().ends_with(".wesl") {
                return wesl::as_library(compiled, worker);
            }
            return compiled;
        }
        #[cfg(feature = "wesl")]
        return wesl::compile(source, tokens.has_entry_point(), worker, &|linked| {
            self.compile_text(linked, &Tokens::of(linked.text), worker)
        });
        #[cfg(not(feature = "wesl"))]
        self.compile_text(source, &tokens, worker).map_err(suggest_wesl)
    }

    /// Every job gives the source, and one copy is kept: the one with figures, if there is one.
    fn package(
        &self,
        _: &Unit,
        _: &[Target],
        mut parts: Vec<Artifact>,
        _: &Worker<'_>,
    ) -> Result<Vec<Artifact>> {
        sorted::sort_by_key(&mut parts, |part| (part.image.format, part.image.repackaged));
        parts.dedup_by(|a, b| a.image.format == Format::Wgsl && b.image.format == Format::Wgsl);
        Ok(parts)
    }
}

/// Adds to naga's error, which stays since a `::` may also be a slip in plain WGSL.
#[cfg(any(test, not(feature = "wesl")))]
fn suggest_wesl(error: Error) -> Error {
    let feature_off = Error::feature_off("imports and `@if` need", "wesl");
    let mut error = error.help(format!("{}, or a `transform` hook", feature_off.title()));
    for help in &feature_off.diagnostics()[0].helps {
        error = error.help(help.as_str());
    }
    error
}

/// The entry points, sorted.
fn kernels_without_figures(program: &Program<'_>) -> Vec<Kernel> {
    let mut kernels = Vec::new();
    for entry in &program.module.entry_points {
        kernels.push(Kernel::named(&entry.name, &entry.name));
    }
    sorted::sort_by(&mut kernels, |a, b| a.symbol.cmp(&b.symbol));
    kernels
}

#[cfg(test)]
mod tests {
    use kernelsmith_model::{Error, ErrorCode};

    #[test]
    fn an_import_without_the_wesl_feature_gives_the_line_for_the_manifest() {
        let error = crate::suggest_wesl(Error::new(ErrorCode::CompileFailed, "expected `;`"));
        let helps = error.diagnostics()[0].helps.join("\n");
        assert!(helps.contains("`wesl` feature, or a `transform` hook"), "{helps}");
        assert!(helps.contains("kernelsmith = { version = "), "{helps}");
        assert!(helps.ends_with(r#"features = ["wesl"] }"#), "{helps}");
    }

    #[test]
    fn the_version_that_is_reported_is_the_one_that_is_depended_on() {
        let manifest = include_str!("../../../Cargo.toml");
        assert!(manifest.contains(&format!("naga = {{ version = \"{}\"", crate::NAGA_VERSION)));
        #[cfg(feature = "wesl")]
        assert!(manifest.contains(&format!("wesl = {{ version = \"={}\"", crate::wesl::VERSION)));
    }
}
