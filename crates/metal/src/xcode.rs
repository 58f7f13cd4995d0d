//! Apple's compiler and linker, which are run through `xcrun`.

use std::path::PathBuf;

use kernelsmith_backend::c::search_path::SearchPath;
use kernelsmith_backend::c::{depfile, flags};
use kernelsmith_backend::{Artifact, Compiled, Installation, Lookup, Probe, Reads, messages};
use kernelsmith_clang::stages;
use kernelsmith_config::plan::Unit;
use kernelsmith_context::{Context, files};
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
            let command = Command::new(&xcrun).arg("-sdk").arg(sdk::name(platform)).args(arguments);
            probe.worker.try_run(&command)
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
        let mut programs = vec![compiler, xcrun.clone()];
        programs.retain(|program| program.is_file());
        let mut details = String::new();
        for line in banner.text.lines() {
            // Xcode 26 mounts its toolchain in another folder at each boot, and the banner names it.
            if !line.contains('/') {
                details.push_str(line);
            }
        }
        details.push_str(&ask(&["--show-sdk-version"])?.text);
        let installation = Installation {
            name: "metal".to_owned(),
            version: version.to_owned(),
            programs,
            details,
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
        let command = self.on_source(unit, platform, context)?;

        worker.log.dump(|| {
            Ok(Stage::whole("ii", intermediate_form(&command, &["-E"], "module.ii", worker)?))
        })?;
        let file = worker.scratch.path("module.air")?;
        let list = worker.scratch.path("module.d")?;
        // `-MMD` leaves out Xcode's headers, but also those that the user calls system headers.
        let listing = if options.flags.iter().any(|flag| flag.starts_with("-isystem")) {
            "-MD"
        } else {
            "-MMD"
        };
        let compiling =
            command.clone().args(["-c", listing, "-MF"]).arg(&list).arg("-o").arg(&file);
        let output = worker
            .run(&compiling)
            .map_err(|error| messages::at_first_error(error, &context.workspace, str::to_owned))?;
        let bytes = Blob::from(worker.product(&file)?);
        worker.log.dump(|| Ok(Stage::whole("air", bytes.clone())))?;
        worker.log.dump(|| {
            let ir = intermediate_form(&command, &["-S", "-emit-llvm"], "module.ll", worker)?;
            Ok(stages::of_llvm_ir(ir))
        })?;

        let image = Image::new(Target::Apple(platform), Format::Object, Vec::new());
        let records_paths =
            |flag: &String| flag.starts_with("-g") || flag.starts_with("-frecord-sources");
        let read = depfile::read(&list, worker)?;
        let Preprocessor { search_path, macros } = Preprocessor::ask(&command, worker)?;
        let mut notices = Vec::new();
        if options.language_version.is_none()
            && let Some(asked) = latest_version_in(&read, context)
            && let Some(notice) = language::notice(&unit.origin, &macros, asked)
        {
            notices.push(notice);
        }
        Ok(Compiled {
            artifacts: vec![Artifact { image, bytes }],
            notices,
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

    /// The compiler with the unit's settings and its source. It lacks a phase and an output.
    fn on_source(
        &self,
        unit: &Unit,
        platform: ApplePlatform,
        context: &Context,
    ) -> Result<Command> {
        let options = &unit.options;
        flags::refuse(&options.flags, "metal", &[], PHASE_FLAGS)?;
        let mut arguments = sdk::deployment_flags(unit, platform, context)?;
        if let Some(version) = options.language_version {
            arguments.push(language::flag(version, platform));
        }
        for folder in &options.include {
            arguments.push(format!("-I{}", folder.display()));
        }
        for (name, value) in &options.defines {
            arguments.push(format!("-D{name}={value}"));
        }
        arguments.extend_from_slice(&options.flags);
        Ok(self.metal(platform).args(&arguments).arg(context.workspace.argument(&unit.source)))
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
        deployment.append(&mut sdk::own_deployment_flags(&unit.options.flags));
        let mut key = LinkKey { objects: Vec::new(), platform, deployment: &deployment };
        for object in objects {
            key.objects.push(Digest::of_bytes(object));
        }
        worker.steps().run(key, || {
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

/// The latest version of the language that one of the files that were `read` tests for.
fn latest_version_in(read: &[PathBuf], context: &Context) -> Option<u32> {
    let mut latest = None;
    for file in read {
        if let Ok(bytes) = files::read(&context.workspace.root.join(file), limits::SOURCE_BYTES) {
            latest = latest.max(language::asked_for(&text::lossy(bytes)));
        }
    }
    latest
}

/// What the compiler says of its preprocessor.
struct Preprocessor {
    search_path: Option<Vec<PathBuf>>,
    /// The definitions of its macros.
    macros: String,
}

impl Preprocessor {
    fn ask(command: &Command, worker: &Worker<'_>) -> Result<Self> {
        let file = worker.scratch.path("macros.h")?;
        let question = command.clone().args(["-E", "-dM", "-v", "-o"]).arg(&file);
        let answer = worker.try_run(&question.quiet())?.text;
        Ok(Self {
            search_path: SearchPath::read(&answer).map(SearchPath::into_folders),
            macros: text::lossy(std::fs::read(file).unwrap_or_default()),
        })
    }
}
