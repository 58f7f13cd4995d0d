//! WGSL, through naga. It runs in this process, so nothing has to be installed.

mod inspect;
mod layouts;
mod msl;
mod program;
mod reflection;
mod signs;
mod spirv;
mod tokens;
#[cfg(feature = "wesl")]
mod wesl;
mod words;
mod zeroing;

use std::any::TypeId;
use std::path::{Path, PathBuf};

use kernelsmith_backend::{
    Artifact, Compiled, Driver, Installation, Job, Prediction, Probe, Reads, Shape, Toolchain,
    targets,
};
use kernelsmith_config::TargetList;
use kernelsmith_config::plan::Unit;
use kernelsmith_context::files;
use kernelsmith_exec::{Stage, Worker};
use kernelsmith_inspect::Malformed;
use kernelsmith_model::text::without_bom;
use kernelsmith_model::{
    Backend, Error, ErrorCode, Format, Image, Kernel, Result, Target, limits, sorted,
};
use kernelsmith_spirv::listing;
use kernelsmith_spirv::validator::OptionalValidator;

use self::program::{Program, WgslSource};
use self::tokens::Tokens;

pub static DRIVER: Driver = Driver {
    variables: &[],
    backend: Backend::Wgsl,
    review_import: None,
    meter: None,
    find: |probe| Ok(Box::new(Naga::new(probe))),
    import: |format, _| Err(Malformed(format!("WGSL cannot import a precompiled {format}"))),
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
    let translated = targets.iter().filter_map(|target| match target {
        Target::Source => None,
        Target::Msl => Some((Target::Msl, Format::Msl)),
        _ => Some((target.clone(), Format::Spirv)),
    });
    translated.chain([(Target::Source, Format::Wgsl)]).collect()
}

/// As in Cargo.toml.
const NAGA_VERSION: &str = "31";
const DEFAULT: Target = Target::Vulkan(1);

struct Naga {
    installation: Installation,
    /// spirv-dis, if installed, so that dumps have SPIR-V as text too.
    disassembler: Option<PathBuf>,
    validator: OptionalValidator,
}

impl Naga {
    fn new(probe: &Probe<'_>) -> Self {
        let disassembler = probe.program("spirv-dis");
        let validator = OptionalValidator::find(probe, &[]);
        let tools = (disassembler.is_some(), validator.identity(), cfg!(feature = "wesl"));
        let installation = Installation {
            name: "naga".to_owned(),
            version: NAGA_VERSION.to_owned(),
            // The user's lock file picks the exact version, and naga does not expose it. But a
            // `TypeId` depends on the version of the type's crate.
            details: format!("{:?} {tools:?}", TypeId::of::<naga::Module>()),
            ..Installation::default()
        };
        Self { installation, disassembler, validator }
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
        text.kernels = names(&program);
        match target {
            Target::Msl => {
                let settled = program.with_overrides_set()?;
                let mut measured = spirv::measure(&settled)?;
                reflection::describe(&mut measured, &program, tokens);
                let translated = msl::translate(&settled, measured)?;
                worker.log.dump(|| Ok(msl::stage(&translated.bytes)))?;
                compiled.artifacts.push(translated);
            }
            // Vulkan takes no module without an entry point.
            Target::Vulkan(_) if !is_library => {
                let mut translated = spirv::translate(&program.with_overrides_set()?, target)?;
                reflection::describe(&mut translated.image, &program, tokens);
                listing::dump(&translated.bytes, "spv", self.disassembler.as_deref(), worker)?;
                compiled.warnings =
                    self.validator.check(&translated.bytes, target, unit, worker)?;
                compiled.artifacts.push(translated);
            }
            _ => {
                // Embedding only the source needs no values for its overrides, but figures do.
                if let Ok(settled) = program.try_overrides()?
                    && !program.has_external_textures()
                {
                    let Image { kernels, unread, spirv, .. } = spirv::measure(&settled)?;
                    (text.kernels, text.unread) = (kernels, unread);
                    text.capabilities = spirv.map(|it| it.capabilities);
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
        if !tokens.is_wesl() {
            return self.compile_text(source, &tokens, worker);
        }
        #[cfg(feature = "wesl")]
        return wesl::compile(source, !tokens.has_entry_point(), worker, |linked| {
            self.compile_text(linked, &Tokens::of(linked.text), worker)
        });
        #[cfg(not(feature = "wesl"))]
        self.compile_text(source, &tokens, worker).map_err(|error| {
            error.help("imports and `@if` need kernelsmith's `wesl` feature, or a `transform` hook")
        })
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

/// The text without a byte order mark, which WGSL forbids and editors write.
fn read_text(path: &Path, name: &str) -> Result<String> {
    match String::from_utf8(files::read(path, limits::SOURCE_BYTES)?) {
        Ok(text) if !text.contains('\0') => Ok(without_bom(&text).to_owned()),
        _ => {
            let title = format!("{name} is not UTF-8 with no NUL, as WGSL must be");
            Err(Error::new(ErrorCode::BadSource, title))
        }
    }
}

/// The entry points, sorted.
fn names(program: &Program<'_>) -> Vec<Kernel> {
    let entries = program.module.entry_points.iter();
    let mut kernels: Vec<_> =
        entries.map(|entry| Kernel::named(&entry.name, &entry.name)).collect();
    sorted::sort_by(&mut kernels, |a, b| a.symbol.cmp(&b.symbol));
    kernels
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_version_that_is_reported_is_the_one_that_is_depended_on() {
        let dependency = format!("naga = {{ version = \"{}\"", crate::NAGA_VERSION);
        assert!(include_str!("../../../Cargo.toml").contains(&dependency));
    }
}
