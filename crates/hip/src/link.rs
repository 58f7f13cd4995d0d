//! Compiles HIP sources with host launchers to objects, and links their device code.

use std::path::{Path, PathBuf};

use kernelsmith_amd::amdgpu::{self, DESCRIBE};
use kernelsmith_amd::{bundle, host};
use kernelsmith_backend::c::flags;
use kernelsmith_backend::{Artifact, Compiled, Job, Linkage, Object};
use kernelsmith_clang::{CompilerOutput, Invocation, stages};
use kernelsmith_config::plan::{Optimisation, Unit};
use kernelsmith_context::{Context, files};
use kernelsmith_exec::{Command, Stage, Worker};
use kernelsmith_inspect::demangle::demangle;
use kernelsmith_model::{
    Blob, Digest, Error, ErrorCode, Format, Image, Kernel, Result, SortedSet, Target, limits,
    sorted, text,
};

use crate::{DIALECT, Hip, unit_id, variables};

const RELOCATABLE: &str = "-fgpu-rdc";

/// The flag that the setting `rdc` stands for.
pub(crate) fn rdc_flag(unit: &Unit) -> Option<&'static str> {
    unit.wants_rdc().then_some(RELOCATABLE)
}

/// By the settings, a response file or hipcc's variable.
fn is_relocatable(unit: &Unit, context: &Context) -> bool {
    let appended = flags::split(&context.env.text(&variables::COMPILE_FLAGS).unwrap_or_default());
    let all = flags::with_response_files(
        &[unit.options.flags.clone(), appended].concat(),
        &context.workspace.root,
    );
    let mut switches = rdc_flag(unit).into_iter().chain(all.iter().map(String::as_str));
    switches.rfind(|flag| flag.ends_with("gpu-rdc")) == Some(RELOCATABLE)
}

pub(crate) fn refuse_relocatable(unit: &Unit, context: &Context) -> Result<()> {
    if !is_relocatable(unit, context) {
        return Ok(());
    }
    let title = format!(
        "{} cannot be embedded with `{RELOCATABLE}`, which leaves its code to the linker",
        unit.source
    );
    Err(Error::new(ErrorCode::InvalidConfig, title)
        .help("give it `link = true`, or leave the flag out"))
}

/// The folder of the runtime, in the installations that variables name or else in one of `others`.
pub(crate) fn runtime_dirs(
    context: &Context,
    others: impl IntoIterator<Item = PathBuf>,
) -> Vec<PathBuf> {
    let named = [variables::HIP_PATH, variables::ROCM_PATH].map(|it| context.env.path(&it));
    let has_runtime = |folder: &PathBuf| {
        ["libamdhip64.so", "amdhip64.lib"].iter().any(|it| folder.join(it).exists())
    };
    let mut folders = named.into_iter().flatten().chain(others).map(|home| home.join("lib"));
    folders.find(has_runtime).into_iter().collect()
}

#[derive(Hash)]
struct DeviceLinkKey<'a> {
    objects: &'a [&'a Blob],
    flags: &'a [String],
}

impl Hip {
    /// The compiler, for `targets` and for the host that Cargo builds for.
    pub(crate) fn with_host(&self, targets: &[Target], worker: &Worker<'_>) -> Command {
        let platform = &worker.context().platform;
        self.command(targets)
            .args(platform.is_cross().then(|| format!("--target={}", platform.target)))
            .args((!platform.target.is_windows()).then_some("-fPIC"))
    }

    pub(crate) fn compile_object(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Compiled> {
        let unit = job.unit;
        // The id becomes a global symbol, so modules of one name in two crates must differ in it.
        let text =
            files::read(&worker.context().workspace.resolve(&unit.source), limits::SOURCE_BYTES)?;
        let defines =
            unit.options.defines.iter().flat_map(|(name, value)| ["\0", name, "=", value]);
        let defines: String = defines.collect();
        let scope = if is_relocatable(unit, worker.context()) { &unit.host.scope } else { "" };
        let id = unit_id(&format!("{scope}{}\0{}{defines}", unit.name, Digest::of_bytes(&text)));
        let mut command = self.with_host(&job.targets, worker).arg(&id).args(rdc_flag(unit));
        // clang 15 can give the host no other level than the device's, but for this one.
        if unit.host.optimisation == Some(Optimisation::Off) {
            command = command.args(["-Xarch_host", "-O0"]);
        }
        let whole = Invocation::new(command, DIALECT, unit, worker)?;
        let flags = [&DESCRIBE[..], &["-c"]].concat();
        let made = whole.reusing(&self.clang, unit, || whole.make(&flags, "module.o"));
        let CompilerOutput { bytes, printed, warnings, mut reads, .. } =
            made.map_err(|error| amdgpu::with_advice(error, &worker.log.printed()))?;

        let mut artifacts = Vec::new();
        let mut unlinked = Vec::new();
        for target in &job.targets {
            // The host and device passes overwrite one dependency file, so each target gets its own
            // run.
            let mut device = self.device(unit, target, &id, worker)?;
            device.label = format!("{}.", target.to_string().replace(':', "_"));
            if is_relocatable(unit, worker.context()) {
                let to_ir = || device.make(&["-S", "-emit-llvm", "-w"], "module.ll");
                let made = device.reusing(&self.clang, unit, to_ir)?;
                let text = text::lossy(made.bytes);
                unlinked.push(Image::new(target.clone(), Format::Object, kernels_of(&text)));
                device.dump(|| Ok(stages::of_llvm_ir(text)))?;
                reads.add(made.reads);
            } else {
                let made = device.make(&["-E", "-w"], "module.ii")?;
                device.dump(|| Ok(Stage::whole("ii", made.bytes.clone())))?;
                reads.add(made.reads.clone());
                if !host::registers_device_code(&bytes) {
                    continue;
                }
                let object = code_object(&bytes, target, worker)?;
                let measure = || self.tools.measure(&self.clang, &device, target, object, &printed);
                let image = device.reusing_for(&made, &self.clang, unit, measure)?;
                artifacts.push(Artifact { image, bytes: object.to_vec().into() });
            }
        }
        let parts = artifacts.iter().map(|artifact| &artifact.image).chain(&unlinked);
        let image = Image {
            repackaged: unlinked.is_empty(),
            ..Image::repackaging(Target::All, Format::Object, parts)
        };
        artifacts.push(Artifact { image, bytes: bytes.into() });
        let interface = whole.host_interface(&self.clang)?;
        Ok(Compiled { artifacts, warnings, interface, reads, ..Compiled::default() })
    }

    pub(crate) fn linkage(&self, objects: &[Object<'_>], worker: &Worker<'_>) -> Result<Linkage> {
        let context = worker.context();
        let asks_for_libcxx = objects
            .iter()
            .any(|Object { unit, .. }| unit.options.flags.iter().any(|it| it == "-stdlib=libc++"));
        let cxx = (!context.platform.target.is_msvc()).then_some(if asks_for_libcxx {
            "c++"
        } else {
            "stdc++"
        });
        // Debian's runtime is on the linker's default path, and ROCm's is beside its `bin`.
        let program = &self.clang.installation.programs[0];
        let beside = program.canonicalize().ok().into_iter().flat_map(|real| {
            real.ancestors().skip(2).take(3).map(Path::to_owned).collect::<Vec<_>>()
        });
        let mut linkage = Linkage {
            search_dirs: runtime_dirs(context, beside),
            libraries: ["amdhip64"]
                .into_iter()
                .chain(cxx)
                .map(|name| format!("dylib={name}"))
                .collect(),
            ..Linkage::default()
        };
        let relocatable = || objects.iter().filter(|object| is_relocatable(object.unit, context));
        if let Some(flags) = relocatable().next().map(|object| &object.unit.options.flags) {
            let blobs: Vec<_> = relocatable().map(|object| &object.bytes).collect();
            let key = DeviceLinkKey { objects: &blobs, flags };
            let (object, linked) =
                worker.steps().run(key, || self.link_device_code(&blobs, flags, worker))?;
            let share = |object: &Object<'_>| {
                is_relocatable(object.unit, context).then(|| share_of(object, &linked))
            };
            (linkage.objects, linkage.linked) = (vec![object], objects.iter().map(share).collect());
        }
        Ok(linkage)
    }

    /// The object that holds the device code of all `objects`, and that code for each target.
    fn link_device_code(
        &self,
        objects: &[&Blob],
        flags: &[String],
        worker: &Worker<'_>,
    ) -> Result<(Blob, Vec<Artifact>)> {
        let mut targets: Vec<_> =
            objects.iter().flat_map(|object| host::unlinked_targets(object)).collect();
        sorted::sort_by_key(&mut targets, Target::to_string);
        targets.dedup();
        let inputs = objects
            .iter()
            .enumerate()
            .map(|(at, object)| worker.scratch.write(&format!("{at}.o"), object));
        let archive = worker.scratch.path("device.a")?;
        // `--emit-static-lib` is the only device link that every version has. The archive also
        // holds the host objects.
        let command = self.with_host(&targets, worker).args(flags);
        let command = command.args([RELOCATABLE, "--hip-link", "--emit-static-lib"]);
        worker.run(&command.args(Error::gather(inputs)?).arg("-o").arg(&archive))?;
        let archive = worker.product(&archive)?;
        let object = host::members(&archive).find(|member| host::bundle(member).is_some());
        let object = object.ok_or_else(|| worker.bad_output("the device link made no bundle"))?;
        let measure = |target| {
            let bytes = code_object(object, target, worker)?;
            let (mut image, is_plain) = self.tools.read(bytes, target, worker)?;
            if !is_plain {
                kernelsmith_amd::mark_unknown_spills(&mut image, bytes);
            }
            Ok(Artifact { image, bytes: bytes.to_vec().into() })
        };
        Ok((object.to_vec().into(), Error::gather(targets.iter().map(measure))?))
    }
}

/// The images of a relocatable `object`, which has no machine code of its own: the object itself, and
/// the `linked` code objects with the figures of its own kernels.
fn share_of(object: &Object<'_>, linked: &[Artifact]) -> Vec<Artifact> {
    let unlinked = Image::repackaging(Target::All, Format::Object, object.images);
    let own: SortedSet<_> = unlinked.kernels.iter().map(|kernel| kernel.symbol.clone()).collect();
    let shares = linked.iter().filter_map(|Artifact { image, bytes }| {
        let kernels = image.kernels.iter().filter(|kernel| own.contains(&kernel.symbol));
        let share = Image::new(image.target.clone(), image.format, kernels.cloned().collect());
        let share = Image { unread: image.unread.clone(), ..share };
        (!share.kernels.is_empty()).then(|| Artifact { image: share, bytes: bytes.clone() })
    });
    [Artifact { image: unlinked, bytes: object.bytes.clone() }].into_iter().chain(shares).collect()
}

/// The code for `target` in a host object.
fn code_object<'a>(object: &'a [u8], target: &Target, worker: &Worker<'_>) -> Result<&'a [u8]> {
    let entries =
        host::bundle(object).map(bundle::read).transpose().map_err(|why| worker.bad_output(why))?;
    // clang sorts a target's features.
    let parts =
        |target: &Target| target.to_string().split(':').map(String::from).collect::<SortedSet<_>>();
    let entry = entries.into_iter().flatten().find(|(id, _)| parts(id) == parts(target));
    Ok(entry.ok_or_else(|| worker.bad_output(format!("the object has no code for {target}")))?.1)
}

/// The kernels that LLVM's IR defines, by name.
fn kernels_of(ir: &str) -> Vec<Kernel> {
    let definitions = ir.lines().filter(|line| line.contains(" amdgpu_kernel "));
    definitions
        .filter_map(stages::defined_symbol)
        .map(|symbol| Kernel::named(demangle(symbol), symbol))
        .collect()
}
