//! Apple's compiler and linker, which are run through `xcrun`.

use std::path::PathBuf;

use kernelsmith_backend::c::search_path::SearchPath;
use kernelsmith_backend::c::{depfile, flags};
use kernelsmith_backend::{Artifact, Compiled, Installation, Lookup, Probe, Reads, messages};
use kernelsmith_clang::stages;
use kernelsmith_config::plan::Unit;
use kernelsmith_context::files;
use kernelsmith_exec::{Command, Stage, Worker};
use kernelsmith_model::{
    ApplePlatform, Blob, Digest, Error, ErrorCode, Format, Image, Result, Target, limits, text,
};

use crate::{language, metallib, sdk};

const LOOKUP: Lookup<'_> = Lookup {
    variable: None,
    homes: &[],
    names: &["xcrun"],
    usual: &[],
    install: "on a Mac, install Xcode and run `xcodebuild -downloadComponent MetalToolchain`; \
              or embed the source, with `source_fallback = true` or `targets = [\"source\"]` under [metal]",
};

/// The version of the Xcode that `xcode-select` chose. All of Xcode is too large to watch.
const SELECTED_XCODE: &str = "/var/db/xcode_select_link/../version.plist";
const PHASE_FLAGS: &[&str] = &["-o", "-c", "-S", "-E", "-M", "-MM", "-MD", "-MMD", "-MF"];

pub(crate) struct Xcode {
    xcrun: PathBuf,
    pub installation: Installation,
}

#[derive(Hash)]
struct LinkKey<'a> {
    objects: Vec<Digest>,
    platform: ApplePlatform,
    deployment: &'a [String],
}

impl Xcode {
    /// One Xcode has the SDKs of all systems, so it is enough to ask about one `platform`.
    pub(crate) fn find(probe: &Probe<'_>, platform: ApplePlatform) -> Result<Self> {
        let xcrun = probe.locate(&LOOKUP)?;
        probe.context.watch(SELECTED_XCODE);
        let ask = |arguments: &[&str]| {
            probe
                .worker
                .try_run(&Command::new(&xcrun).args(["-sdk", sdk::name(platform)]).args(arguments))
        };
        // The command line tools have xcrun but no Metal compiler, and Xcode 26 downloads it on
        // request.
        let banner = ask(&["metal", "--version"])?;
        if !banner.succeeded() {
            let title = format!("xcrun has no Metal compiler for {platform}");
            return Err(Error::new(ErrorCode::CompilerNotFound, title)
                .output(banner.text)
                .help(LOOKUP.install));
        }
        let version = messages::version(&banner.text)
            .ok_or_else(|| Probe::unintelligible(&xcrun, "the version of metal", &banner.text))?;
        let compiler = PathBuf::from(ask(&["--find", "metal"])?.text.trim());
        // Xcode 26 mounts its toolchain in another folder at each boot, and the banner names it.
        let lasting: String = banner.text.lines().filter(|line| !line.contains('/')).collect();
        let installation = Installation {
            name: "metal".to_owned(),
            version: version.to_owned(),
            programs: [compiler, xcrun.clone()].into_iter().filter(|it| it.is_file()).collect(),
            details: lasting + &ask(&["--show-sdk-version"])?.text,
            ..Installation::default()
        };
        Ok(Self { xcrun, installation })
    }

    /// Compiles to AIR, Apple's object format, which [`link`](Self::link) makes a library of.
    pub(crate) fn compile(
        &self,
        unit: &Unit,
        platform: ApplePlatform,
        worker: &Worker<'_>,
    ) -> Result<Compiled> {
        let options = &unit.options;
        let context = worker.context();
        flags::refuse(&options.flags, "metal", &[], PHASE_FLAGS)?;
        let command = self
            .metal(platform)
            .args(sdk::deployment_flags(unit, platform, context)?)
            .args(options.language_version.map(|version| language::flag(version, platform)))
            .args(options.include.iter().map(|folder| format!("-I{}", folder.display())))
            .args(options.defines.iter().map(|(name, value)| format!("-D{name}={value}")))
            .args(&options.flags)
            .arg(context.workspace.argument(&unit.source));

        worker.log.dump(|| {
            Ok(Stage::whole("ii", intermediate_form(&command, &["-E"], "module.ii", worker)?))
        })?;
        let file = worker.scratch.path("module.air")?;
        let list = worker.scratch.path("module.d")?;
        // `-MMD` leaves out Xcode's headers, but also those that the user calls system headers.
        let listing =
            if options.flags.iter().any(|it| it.starts_with("-isystem")) { "-MD" } else { "-MMD" };
        let compiling =
            command.clone().args(["-c", listing, "-MF"]).arg(&list).arg("-o").arg(&file);
        let output = worker
            .run(&compiling)
            .map_err(|error| messages::at_first_error(error, &context.workspace, str::to_owned))?;
        let bytes = Blob::from(worker.product(&file)?);
        worker.log.dump(|| Ok(Stage::whole("air", bytes.clone())))?;
        worker.log.dump(|| {
            intermediate_form(&command, &["-S", "-emit-llvm"], "module.ll", worker)
                .map(stages::of_llvm_ir)
        })?;

        let image = Image::new(Target::Apple(platform), Format::Object, Vec::new());
        let records_paths =
            |flag: &String| flag.starts_with("-g") || flag.starts_with("-frecord-sources");
        let read = depfile::read(&list, worker)?;
        let (search_path, macros) = ask(&command, worker)?;
        let text =
            |file| files::read(&context.workspace.root.join(file), limits::SOURCE_BYTES).ok();
        let notice = || {
            language::notice(&unit.origin, &macros, read.iter().filter_map(text).map(text::lossy))
        };
        Ok(Compiled {
            artifacts: vec![Artifact { image, bytes }],
            notices: options
                .language_version
                .is_none()
                .then(notice)
                .flatten()
                .into_iter()
                .collect(),
            warnings: messages::warnings(&output.text),
            reads: Reads {
                files: read,
                search_path,
                names_checkout: options.flags.iter().any(records_paths),
                ..Reads::default()
            },
            ..Compiled::default()
        })
    }

    /// The compiler's driver links, since `metallib` takes no flag for the deployment target.
    pub(crate) fn link(
        &self,
        unit: &Unit,
        objects: &[&Blob],
        platform: ApplePlatform,
        worker: &Worker<'_>,
    ) -> Result<Artifact> {
        let mut deployment = sdk::deployment_flags(unit, platform, worker.context())?;
        deployment.extend(sdk::own_deployment_flags(&unit.options.flags));
        let digests: Vec<_> = objects.iter().map(|object| Digest::of_bytes(object)).collect();
        worker.steps().run(LinkKey { objects: digests, platform, deployment: &deployment }, || {
            let mut command = self.metal(platform).args(&deployment);
            for (at, object) in objects.iter().enumerate() {
                command = command.arg(worker.scratch.write(&format!("{at}.air"), object)?);
            }
            let file = worker.scratch.path(format!("{platform}.metallib"))?;
            let printed = worker.run(&command.arg("-o").arg(&file))?.text;
            let bytes = Blob::from(worker.product(&file)?);
            let image = metallib::read(&bytes, Target::Apple(platform));
            // The linker only warns of a file that is too new for the deployment target.
            let is_empty = image.kernels.is_empty() && !image.kernels_unknown;
            if printed.contains("ignoring file") || is_empty && !printed.trim().is_empty() {
                let help = "give all files of the library one language version, and a deployment \
                            target that has it";
                return Err(worker.bad_output("the linker has left out its functions").help(help));
            }
            Ok(Artifact { image, bytes })
        })
    }

    fn metal(&self, platform: ApplePlatform) -> Command {
        Command::new(&self.xcrun).args(["-sdk", sdk::name(platform), "metal"])
    }
}

/// An intermediate form for a dump. A dump must not fail a build, so on failure this returns the
/// compiler's output.
fn intermediate_form(
    command: &Command,
    flags: &[&str],
    name: &str,
    worker: &Worker<'_>,
) -> Result<String> {
    let file = worker.scratch.path(name)?;
    let output = worker.try_run(&command.clone().args(flags).args(["-w", "-o"]).arg(&file))?;
    Ok(std::fs::read(file).map_or(output.text, text::lossy))
}

/// Where the compiler looks for headers, and the definitions of its macros.
fn ask(command: &Command, worker: &Worker<'_>) -> Result<(Option<Vec<PathBuf>>, String)> {
    let file = worker.scratch.path("macros.h")?;
    let question = command.clone().args(["-E", "-dM", "-v", "-o"]).arg(&file);
    let path = SearchPath::read(&worker.try_run(&question.quiet())?.text);
    Ok((
        path.map(SearchPath::into_folders),
        std::fs::read(file).map(text::lossy).unwrap_or_default(),
    ))
}
