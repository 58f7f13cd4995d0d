//! HIP C++ for AMD GPUs, through hipcc, amdclang++ or clang++.

mod bundler;
mod link;

use std::path::{Path, PathBuf};

use kernelsmith_amd::amdgpu::{self, ANY_GPU, AmdTools};
use kernelsmith_amd::{Language, bundle};
use kernelsmith_backend::c::flags;
use kernelsmith_backend::{
    Artifact, Compiled, Driver, Installation, Job, Linkage, Lookup, Object, Outline, Outliner,
    Prediction, Probe, Toolchain, one_each,
};
use kernelsmith_clang::{Clang, Dialect, Invocation};
use kernelsmith_config::plan::{Kind, Unit};
use kernelsmith_config::{Origin, TargetList};
use kernelsmith_exec::{Command, Worker};
use kernelsmith_inspect::Malformed;
use kernelsmith_model::{
    Backend, Blob, Digest, Error, ErrorCode, Format, Image, Result, SortedSet, Target,
};

pub static DRIVER: Driver = Driver {
    variables: variables::VARIABLES,
    backend: Backend::Hip,
    review_import: None,
    meter: None,
    find: |probe| Ok(Box::new(Hip::find(probe)?)),
    import,
    find_runtime: Some(|linkage, _, context| {
        Ok(Linkage { search_dirs: link::runtime_dirs(context, ["/opt/rocm".into()]), ..linkage })
    }),
    is_built_in: false,
    prediction: Prediction {
        from_variables: |_| None,
        default_targets: |_| default_targets(),
        images: |unit, targets| {
            let all = if unit.kind == Kind::Linked { Format::Object } else { Format::Bundle };
            [one_each(targets, |_| Format::Hsaco), vec![(Target::All, all)]].concat()
        },
    },
};

mod variables {
    kernelsmith_clang::declare_variables! {
        HIPCC: Setting = "HIPCC",
        ROCM_PATH: Compiler = "ROCM_PATH",
        HIP_PATH: Compiler = "HIP_PATH",
        CLANG_PATH: Compiler = "HIP_CLANG_PATH",
        DEVICE_LIB_PATH: Compiler = "DEVICE_LIB_PATH",
        HIP_DEVICE_LIB_PATH: Compiler = "HIP_DEVICE_LIB_PATH",
        COMPILE_FLAGS: Flags = "HIPCC_COMPILE_FLAGS_APPEND",
        LINK_FLAGS: Flags = "HIPCC_LINK_FLAGS_APPEND",
    }
}

const LOOKUP: Lookup<'_> = Lookup {
    variable: Some(&variables::HIPCC),
    homes: &[variables::ROCM_PATH, variables::HIP_PATH],
    names: &["hipcc", "amdclang++", "clang++"],
    usual: &["/opt/rocm/bin", "/opt/rocm/llvm/bin"],
    install: "install ROCm: from rocm.docs.amd.com, or with `apt install hipcc libamdhip64-dev rocm-device-libs`",
};

const RUNTIME_HEADER: &str = "hip/hip_runtime.h";

const DIALECT: Dialect =
    Dialect { runtime_header: Some(RUNTIME_HEADER), can_be_launched: true, ..Dialect::of("hip") };

/// AMD has no portable form like PTX. The defaults are a data-centre GPU and a desktop one that
/// every ROCm since 5.0 builds for.
const DEFAULT_TARGETS: [&str; 2] = ["gfx90a", "gfx1030"];

struct Hip {
    clang: Clang,
    tools: AmdTools,
    /// The flag that compiles only the device side. With any flag but `--genco`, hipcc would also
    /// link.
    device_only: &'static str,
    /// From clang 23 on, an object holds no code until the final link, unless this flag is given.
    old_driver: Option<&'static str>,
}

impl Hip {
    fn find(probe: &Probe<'_>) -> Result<Self> {
        let program = prefer_rocm(probe.locate(&LOOKUP)?, probe);
        DIALECT.check_flags(&probe.config.options.flags)?;
        let appended = probe.context.env.text(&variables::COMPILE_FLAGS).unwrap_or_default();
        let origin = Origin::Variable(variables::COMPILE_FLAGS);
        DIALECT
            .check_flags(&flags::split(&appended))
            .map_err(|it| it.note(format!("set by {origin}")))?;
        // hipcc would delegate to nvcc if it found one, and query the GPUs if it had no target.
        let command = Command::new(&program).env("HIP_PLATFORM", "amd");
        let any_gpu = format!("--offload-arch={ANY_GPU}");
        let mut clang = Clang::identify(probe, &program, command, &[&any_gpu, "--version"])?;
        let is_hipcc = clang.banner.contains("HIP version");
        if is_hipcc {
            check_output_folder(&probe.context.workspace.out_dir)?;
        }
        let device_only = if is_hipcc { "--genco" } else { "--cuda-device-only" };
        let (tools, run) = AmdTools::find(
            &mut clang,
            probe,
            Language::Hip,
            &[device_only, &any_gpu],
            "probe.hip",
        )?;
        if let Some(complaint) = run.error("cannot find") {
            let title = format!("{} cannot compile HIP", program.display());
            let error = Error::new(ErrorCode::CompilerNotFound, title).output(complaint);
            probe.await_installation(
                LOOKUP.usual.iter().map(|folder| Path::new(folder).join("hipcc")),
            );
            return Err(error
                .help(LOOKUP.install)
                .help("if it is elsewhere, set ROCM_PATH or HIPCC"));
        }
        let old_driver =
            run.text.contains("--offload-new-driver").then_some("--no-offload-new-driver");
        Ok(Self { clang, tools, device_only, old_driver })
    }

    /// The compiler, for `targets`.
    fn command(&self, targets: &[Target]) -> Command {
        let architectures = targets.iter().map(|target| format!("--offload-arch={target}"));
        let command = self.clang.command().args(architectures).args(self.old_driver);
        command.args(&self.tools.library_flag).arg("-O3")
    }

    /// The device side of `unit`, for one target.
    fn device<'a>(
        &self,
        unit: &'a Unit,
        target: &Target,
        id: &str,
        worker: &'a Worker<'a>,
    ) -> Result<Invocation<'a>> {
        let command = self.command(std::slice::from_ref(target)).args([
            self.device_only,
            "--no-gpu-bundle-output",
            id,
        ]);
        Invocation::new(command.args(link::rdc_flag(unit)), DIALECT, unit, worker)
    }
}

/// hipcc passes its output path to a shell, which would interpret `$`, `"` and backticks.
fn check_output_folder(folder: &Path) -> Result<()> {
    if !folder.to_string_lossy().contains(['$', '`', '"']) {
        return Ok(());
    }
    let title = format!("hipcc cannot write to {}", folder.display());
    let help = "build in a folder without `$`, `\"` and backticks, or set HIPCC to ROCm's clang++";
    Err(Error::new(ErrorCode::BadSource, title).help(help))
}

/// A plain clang++ on `PATH` is seldom meant for HIP when ROCm is in its usual folder.
fn prefer_rocm(found: PathBuf, probe: &Probe<'_>) -> PathBuf {
    let env = &probe.context.env;
    let is_chosen = probe.config.compiler.is_some()
        || [variables::HIPCC, variables::ROCM_PATH, variables::HIP_PATH]
            .iter()
            .any(|it| env.get(it).is_some());
    let is_plain = found.file_stem().is_some_and(|name| name == "clang++");
    let usual = probe.program(Path::new(LOOKUP.usual[0]).join("hipcc"));
    usual.filter(|_| is_plain && !is_chosen).unwrap_or(found)
}

/// clang names some symbols after a hash of the file's full path, unless it is given `-cuid`.
fn unit_id(of: &str) -> String {
    format!("-cuid={:.16}", Digest::of_bytes(of.as_bytes()))
}

impl Toolchain for Hip {
    fn installation(&self) -> &Installation {
        &self.clang.installation
    }

    fn targets(&self, wanted: Option<&TargetList>, probe: &Probe<'_>) -> Result<Vec<Target>> {
        if let Some(wanted) = wanted {
            let targets = amdgpu::resolve(wanted, probe, self.clang.folders())?;
            return refuse_conflicts(&targets).map(|()| targets);
        }
        let found = amdgpu::gpus(probe, self.clang.folders());
        if !found.is_empty() {
            return Ok(found);
        }
        let problem = "no HIP target is set and no GPU was found";
        let advice = amdgpu::how_to_choose(probe);
        if probe.config.require_targets {
            return Err(Error::new(ErrorCode::NoTargets, problem)
                .help(advice)
                .note("`require_targets` is on"));
        }
        probe.context.notice(format!(
            "{problem}, so this builds for {}; to choose, {advice}",
            DEFAULT_TARGETS.join(" and ")
        ));
        Ok(default_targets())
    }

    /// An object holds the code for all its targets.
    fn jobs(&self, unit: &Unit, targets: &[Target]) -> Vec<Vec<Target>> {
        let per_job = if unit.kind == Kind::Linked { targets.len() } else { 1 };
        targets.chunks(per_job).map(<[Target]>::to_vec).collect()
    }

    fn compile(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Compiled> {
        let mut compiled = if job.unit.kind == Kind::Linked {
            self.compile_object(job, worker)?
        } else {
            link::refuse_relocatable(job.unit, worker.context())?;
            let invocation =
                self.device(job.unit, job.target(), &unit_id(&job.unit.name), worker)?;
            invocation.unless_unchanged(&self.clang, job, || {
                self.tools.compile(&self.clang, &invocation, job.target())
            })?
        };
        let appended = worker.context().env.text(&variables::COMPILE_FLAGS).unwrap_or_default();
        compiled.reads.names_checkout |=
            kernelsmith_clang::asks_for_lines(flags::raw_words(&appended));
        Ok(compiled)
    }

    fn package(
        &self,
        unit: &Unit,
        _: &[Target],
        mut parts: Vec<Artifact>,
        _: &Worker<'_>,
    ) -> Result<Vec<Artifact>> {
        if unit.kind == Kind::Embedded {
            let objects: Vec<_> =
                parts.iter().map(|part| (&part.image.target, &*part.bytes)).collect();
            let bytes = bundler::write(&objects).into();
            parts.push(bundled(&parts, bytes));
        }
        Ok(parts)
    }

    fn link(&self, objects: &[Object<'_>], worker: &Worker<'_>) -> Result<Linkage> {
        self.linkage(objects, worker)
    }

    fn outliner(&self) -> Option<&dyn Outliner> {
        Some(self)
    }

    fn for_clangd(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Option<Command>> {
        let home = self.clang.folder_with(RUNTIME_HEADER).and_then(Path::parent);
        let appended = worker.context().env.text(&variables::COMPILE_FLAGS).unwrap_or_default();
        let is_wide = matches!(job.target(), Target::Amd(gpu) if gpu.version().0 < 10);
        let clang = Command::new("clang++")
            .args(["--cuda-host-only", "-nogpulib", &format!("--offload-arch={}", job.target())])
            .args(home.map(|home| format!("--rocm-path={}", home.display())))
            .arg(format!("--hip-version={}", self.clang.installation.version))
            // clangd may be newer than ROCm's clang, and then lacks this macro, which the headers use.
            .arg(format!("-D__AMDGCN_WAVEFRONT_SIZE={}", if is_wide { 64 } else { 32 }));
        let command = Invocation::new(clang, DIALECT, job.unit, worker)?.into_command();
        Ok(Some(command.args(flags::split(&appended))))
    }
}

impl Outliner for Hip {
    fn outline(&self, job: &Job<'_>, worker: &Worker<'_>) -> Result<Outline> {
        let unit = job.unit;
        let id = unit_id(&job.unit.name);
        if unit.kind != Kind::Linked {
            return self.device(unit, job.target(), &id, worker)?.outline(&self.clang);
        }
        let host = self.with_host(&job.targets, worker).arg(&id);
        let host = Invocation::new(host, DIALECT, unit, worker)?;
        let reads = host.make(&["-E", "-w", "--cuda-host-only"], "host.ii")?.reads;
        Ok(Outline { kernels: Vec::new(), interface: host.host_interface(&self.clang)?, reads })
    }
}

/// In a bundle, the targets of one processor must all name the same features, so that exactly one
/// fits a GPU. clang has the same rule.
fn refuse_conflicts(targets: &[Target]) -> Result<()> {
    let ids: Vec<_> = targets.iter().map(Target::to_string).collect();
    let features = |id: &str| {
        id.split(':').map(|it| it.trim_end_matches(['+', '-']).to_owned()).collect::<SortedSet<_>>()
    };
    let conflict = |(a, b): &(&String, &String)| {
        a.split(':').next() == b.split(':').next() && features(a) != features(b)
    };
    let pairs =
        ids.iter().enumerate().flat_map(|(at, a)| ids[at + 1..].iter().map(move |b| (a, b)));
    Error::all(pairs.filter(conflict).map(|(a, b)| {
        Error::new(ErrorCode::BadTarget, format!("`{a}` and `{b}` cannot be in one bundle"))
            .help("keep one, or give both the same features with opposite signs")
    }))
}

fn default_targets() -> Vec<Target> {
    DEFAULT_TARGETS.iter().filter_map(|name| name.parse().ok()).collect()
}

fn bundled(parts: &[Artifact], bytes: Blob) -> Artifact {
    let image =
        Image::repackaging(Target::All, Format::Bundle, parts.iter().map(|part| &part.image));
    Artifact { image, bytes }
}

/// `hipcc --genco` writes a bundle, whatever the file is called, so the bytes decide.
fn import(_: Format, bytes: Blob) -> Result<Vec<Artifact>, Malformed> {
    let code_object = |bytes: Blob| {
        let mut image = kernelsmith_amd::read(&bytes)?;
        kernelsmith_amd::mark_unknown_spills(&mut image, &bytes);
        Ok(Artifact { image, bytes })
    };
    if bytes.starts_with(b"\x7fELF") {
        return Ok(vec![code_object(bytes)?]);
    }
    let objects =
        bundle::read(&bytes)?.into_iter().map(|(_, object)| code_object(object.to_vec().into()));
    let mut parts = objects.collect::<Result<Vec<_>, Malformed>>()?;
    if parts.is_empty() {
        return Err(Malformed::new("the bundle holds no code object for an AMD GPU"));
    }
    parts.push(bundled(&parts, bytes));
    Ok(parts)
}
