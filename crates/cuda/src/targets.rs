//! Which architectures to build for.

use kernelsmith_backend::Probe;
use kernelsmith_config::plan::Unit;
use kernelsmith_config::targets::words;
use kernelsmith_config::{Origin, TargetChoice, TargetList, Written};
use kernelsmith_context::Env;
use kernelsmith_model::{
    CudaFeatures, CudaTarget, Error, ErrorCode, Result, SortedSet, Target, sorted,
};

use crate::toolkit::Toolkit;
use crate::{architecture_flags, gpus, variables};

const HOW_TO_CHOOSE: &str = "set `targets = [\"sm_80\", \"sm_90\"]` under [cuda] in kernelsmith.toml, or KERNELSMITH_CUDA_TARGETS";

pub(crate) fn cuda_target(target: &Target) -> Option<CudaTarget> {
    match target {
        Target::Cuda(target) => Some(*target),
        _ => None,
    }
}

pub(crate) fn cuda_targets(targets: &[Target]) -> Vec<CudaTarget> {
    let mut of_cuda = Vec::new();
    for target in targets {
        if let Target::Cuda(target) = target {
            of_cuda.push(*target);
        }
    }
    of_cuda
}

/// The machine-code forms of `targets`.
pub(crate) fn architectures(targets: &[CudaTarget]) -> SortedSet<CudaTarget> {
    let mut architectures = SortedSet::new();
    for target in targets {
        architectures.insert(target.machine_code());
    }
    architectures
}

/// The targets whose PTX is embedded: the `compute_` targets that the user listed, or else the
/// newest target. One without a suffix is preferred, as later GPUs cannot run `sm_90a` PTX.
pub(crate) fn shipped_ptx(unit: &Unit, targets: &[CudaTarget]) -> Vec<CudaTarget> {
    let rank = |target: CudaTarget| (target.features == CudaFeatures::Portable, target.capability);
    let mut listed = Vec::new();
    let mut best = None;
    for &target in targets {
        if target.ptx_only {
            listed.push(target);
        }
        if best.is_none_or(|best| rank(target) >= rank(best)) {
            best = Some(target);
        }
    }
    match best {
        Some(best) if listed.is_empty() && unit.options.ptx != Some(false) => vec![best.ptx()],
        _ => listed,
    }
}

/// nvcc's flags for the machine code or PTX of each target.
pub(crate) fn gencode(targets: &[CudaTarget]) -> Vec<String> {
    let mut flags = Vec::new();
    for target in targets {
        flags.push(format!("-gencode=arch={},code={target}", target.ptx()));
    }
    flags
}

/// The targets, oldest first.
pub(crate) fn choose(
    toolkit: &Toolkit,
    wanted: Option<&TargetList>,
    probe: &Probe<'_>,
) -> Result<Vec<CudaTarget>> {
    let mut targets = match wanted {
        Some(list) => resolve_all(toolkit, list, probe)?,
        None => default_targets(toolkit, probe)?,
    };
    sorted::sort(&mut targets);
    refuse_conflicts(&targets)?;
    Ok(targets)
}

/// `sm_120` and `sm_120f` are the same machine code to the driver, and nvcc refuses the pair too.
fn refuse_conflicts(targets: &[CudaTarget]) -> Result<()> {
    let mut errors = Vec::new();
    for family in targets {
        let plain = CudaTarget::sm(family.capability);
        if family.features == CudaFeatures::Family && !family.ptx_only && targets.contains(&plain) {
            let title = format!("`{plain}` and `{family}` cannot be in one fatbin");
            let help = format!("keep one: `{family}` runs wherever `{plain}` does");
            errors.push(Error::new(ErrorCode::BadTarget, title).help(help));
        }
    }
    Error::all(errors)
}

fn resolve_all(toolkit: &Toolkit, list: &TargetList, probe: &Probe<'_>) -> Result<Vec<CudaTarget>> {
    let mut targets = Vec::new();
    let mut errors = Vec::new();
    for choice in &list.0 {
        match resolve(toolkit, choice, probe) {
            Ok(mut resolved) => targets.append(&mut resolved),
            Err(error) => errors.push(error),
        }
    }
    Error::all(errors)?;
    Ok(targets)
}

fn resolve(
    toolkit: &Toolkit,
    choice: &Written<TargetChoice>,
    probe: &Probe<'_>,
) -> Result<Vec<CudaTarget>> {
    match &choice.value {
        TargetChoice::Exactly(Target::Cuda(target)) if knows(toolkit, *target) => Ok(vec![*target]),
        TargetChoice::Exactly(target) => {
            let mut known = Vec::new();
            for &capability in &toolkit.capabilities {
                known.push(CudaTarget::sm(capability).to_string());
            }
            let title = format!("nvcc {} does not know `{target}`", toolkit.installation.version);
            let help = format!(
                "it knows {}; `a` takes sm_90 and nvcc 12.0, and `f` sm_100 and 12.9",
                known.join(", ")
            );
            Err(choice.origin.error(ErrorCode::BadTarget, title).help(help))
        }
        TargetChoice::Native => {
            let found = native(toolkit, probe);
            if found.is_empty() {
                let title = "`native` finds no NVIDIA GPU to build for";
                return Err(choice.origin.error(ErrorCode::NoTargets, title).help(HOW_TO_CHOOSE));
            }
            Ok(found)
        }
    }
}

pub(crate) fn knows(toolkit: &Toolkit, target: CudaTarget) -> bool {
    toolkit.capabilities.contains(&target.capability)
        && match target.features {
            CudaFeatures::Portable => true,
            CudaFeatures::Architecture => target.capability >= 90 && toolkit.release >= (12, 0),
            CudaFeatures::Family => target.capability >= 100 && toolkit.release >= (12, 9),
        }
}

fn default_targets(toolkit: &Toolkit, probe: &Probe<'_>) -> Result<Vec<CudaTarget>> {
    let found = native(toolkit, probe);
    if !found.is_empty() {
        return Ok(found);
    }
    let problem = "no CUDA target is set and no GPU was found";
    if probe.config.require_targets {
        return Err(Error::new(ErrorCode::NoTargets, problem)
            .help(HOW_TO_CHOOSE)
            .note("`require_targets` is on"));
    }
    let default = toolkit.default_target;
    probe.context.notice(format!("{problem}, so this builds for nvcc's default, {default}, with PTX; to choose, {HOW_TO_CHOOSE}"));
    Ok(vec![default])
}

/// A target for each kind of GPU in this machine that nvcc can build for.
fn native(toolkit: &Toolkit, probe: &Probe<'_>) -> Vec<CudaTarget> {
    let version = &toolkit.installation.version;
    let mut targets = Vec::new();
    for capability in gpus::capabilities(toolkit, probe) {
        let gpu = CudaTarget::sm(capability);
        match toolkit.capabilities.iter().rfind(|known| **known <= capability) {
            Some(known) if *known == capability => targets.push(gpu),
            Some(older) => {
                let ptx = CudaTarget::sm(*older).ptx();
                probe.context.notice(format!(
                    "the {gpu} GPU is newer than nvcc {version} knows, so it gets PTX for {ptx}, which its driver will compile"
                ));
                targets.push(ptx);
            }
            None => probe.context.notice(format!(
                "the {gpu} GPU is older than nvcc {version} builds for, and is left out"
            )),
        }
    }
    targets
}

/// The targets in `CUDA_COMPUTE_CAP`, as other Rust build helpers read it, or else in CMake's
/// `CUDAARCHS`, or else among nvcc's own flags. `all` means the `known` capabilities.
pub(crate) fn from_variables(known: &[u32], env: &Env) -> Result<Option<TargetList>> {
    let mut names = Vec::new();
    let cmake_list = env.text(&variables::CUDAARCHS);
    let origin = if let Some(list) = env.text(&variables::COMPUTE_CAP) {
        names.push(list);
        Origin::Variable(variables::COMPUTE_CAP)
    } else if let Some(list) = cmake_list {
        for word in words(&list) {
            names.append(&mut from_cmake(known, word));
        }
        Origin::Variable(variables::CUDAARCHS)
    } else {
        let mut origin = None;
        for variable in [variables::PREPEND_FLAGS, variables::APPEND_FLAGS] {
            for name in architecture_flags::targets(&env.text(&variable).unwrap_or_default()) {
                names.append(&mut from_cmake(known, &name));
                origin = Some(Origin::Variable(variable.clone()));
            }
        }
        let Some(origin) = origin else { return Ok(None) };
        origin
    };
    let mut written = Vec::new();
    for value in names {
        written.push(Written { value, origin: origin.clone() });
    }
    TargetList::parse(&written, &origin).map(Some)
}

/// In CMake, an architecture with no suffix is both machine code and PTX.
fn from_cmake(known: &[u32], word: &str) -> Vec<String> {
    if word == "all" || word == "all-major" {
        let mut names = Vec::new();
        for (at, number) in known.iter().enumerate() {
            if word == "all" || at == 0 || number.is_multiple_of(10) {
                names.push(format!("sm_{number}"));
            }
        }
        if let Some(newest_major) = known.iter().rfind(|number| number.is_multiple_of(10)) {
            names.push(format!("compute_{newest_major}"));
        }
        names
    } else if let Some(number) = word.strip_suffix("-real") {
        vec![format!("sm_{number}")]
    } else if let Some(number) = word.strip_suffix("-virtual") {
        vec![format!("compute_{number}")]
    } else if word.starts_with(|c: char| c.is_ascii_digit()) {
        vec![format!("sm_{word}"), format!("compute_{word}")]
    } else {
        vec![word.to_owned()]
    }
}
