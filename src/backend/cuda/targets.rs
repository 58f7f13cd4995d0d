//! Which architectures to build for.

use super::{Toolkit, gpus, variables};
use crate::backend::Probe;
use crate::config::targets::words;
use crate::config::{Env, Origin, TargetChoice, TargetList, Written};
use crate::error::{Error, Result};
use crate::model::{CudaFeatures, CudaTarget, ErrorCode, Target};

const HOW_TO_CHOOSE: &str = "set `targets = [\"sm_80\", \"sm_90\"]` under [cuda] in kernelsmith.toml, or KERNELSMITH_CUDA_TARGETS";

/// The targets, oldest first.
pub(super) fn choose(
    toolkit: &Toolkit,
    wanted: Option<&TargetList>,
    probe: &Probe<'_>,
) -> Result<Vec<CudaTarget>> {
    let mut targets = match wanted {
        Some(list) => {
            Error::gather(list.0.iter().map(|choice| resolve(toolkit, choice, probe)))?.concat()
        }
        None => default_targets(toolkit, probe)?,
    };
    targets.sort_unstable();
    refuse_conflicts(&targets)?;
    Ok(targets)
}

/// `sm_120` and `sm_120f` are the same machine code to the driver, and nvcc refuses the pair too.
fn refuse_conflicts(targets: &[CudaTarget]) -> Result<()> {
    let families = targets.iter().filter(|it| it.features == CudaFeatures::Family && !it.ptx_only);
    let pairs = families.map(|family| (CudaTarget::sm(family.capability), family));
    Error::all(pairs.filter(|(plain, _)| targets.contains(plain)).map(|(plain, family)| {
        Error::new(
            ErrorCode::BadTarget,
            format!("`{plain}` and `{family}` cannot be in one fatbin"),
        )
        .help(format!("keep one: `{family}` runs wherever `{plain}` does"))
    }))
}

fn resolve(
    toolkit: &Toolkit,
    choice: &Written<TargetChoice>,
    probe: &Probe<'_>,
) -> Result<Vec<CudaTarget>> {
    match &choice.value {
        TargetChoice::Exactly(Target::Cuda(target)) if knows(toolkit, *target) => Ok(vec![*target]),
        TargetChoice::Exactly(target) => {
            let known: Vec<_> = toolkit
                .capabilities
                .iter()
                .map(|&number| CudaTarget::sm(number).to_string())
                .collect();
            let title = format!("nvcc {} does not know `{target}`", toolkit.installation.version);
            let help = format!(
                "it knows {}; `a` takes sm_90 and nvcc 12.0, and `f` sm_100 and 12.9",
                known.join(", ")
            );
            Err(choice.origin.error(ErrorCode::BadTarget, title).help(help))
        }
        TargetChoice::Native => match native(toolkit, probe) {
            none if none.is_empty() => Err(choice
                .origin
                .error(ErrorCode::NoTargets, "`native` finds no NVIDIA GPU to build for")
                .help(HOW_TO_CHOOSE)),
            found => Ok(found),
        },
    }
}

pub(super) fn knows(toolkit: &Toolkit, target: CudaTarget) -> bool {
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
    let serve = |capability| {
        let gpu = CudaTarget::sm(capability);
        let nearest = toolkit
            .capabilities
            .iter()
            .rev()
            .find(|known| **known <= capability)
            .map(|&known| CudaTarget::sm(known));
        match nearest {
            Some(target) if target == gpu => return Some(gpu),
            Some(target) => probe.context.notice(format!(
                "the {gpu} GPU is newer than nvcc {version} knows, so it gets PTX for {}, which its driver will compile",
                target.ptx()
            )),
            None => probe.context.notice(format!("the {gpu} GPU is older than nvcc {version} builds for, and is left out")),
        }
        nearest.map(CudaTarget::ptx)
    };
    gpus::capabilities(toolkit, probe).into_iter().filter_map(serve).collect()
}

/// The targets in `CUDA_COMPUTE_CAP`, as other Rust build helpers read it, or else in CMake's
/// `CUDAARCHS`, where `all` means the `known` capabilities.
pub(super) fn from_variables(known: &[u32], env: &Env) -> Result<Option<TargetList>> {
    let (variable, names) =
        match (env.text(&variables::COMPUTE_CAP), env.text(&variables::CUDAARCHS)) {
            (Some(list), _) => (variables::COMPUTE_CAP, vec![list]),
            (None, Some(list)) => (
                variables::CUDAARCHS,
                words(&list).flat_map(|word| from_cmake(known, word)).collect(),
            ),
            (None, None) => return Ok(None),
        };
    let origin = Origin::Variable(variable);
    let names: Vec<_> =
        names.into_iter().map(|value| Written { value, origin: origin.clone() }).collect();
    TargetList::parse(&names, &origin).map(Some)
}

/// In CMake, an architecture with no suffix is both machine code and PTX.
fn from_cmake(known: &[u32], word: &str) -> Vec<String> {
    let all = |keep: &dyn Fn(usize, u32) -> bool| {
        let kept: Vec<_> = known
            .iter()
            .enumerate()
            .filter(|(at, number)| keep(*at, **number))
            .map(|(_, number)| number)
            .collect();
        let newest_major = kept.iter().rev().find(|number| number.is_multiple_of(10));
        kept.iter()
            .map(|number| format!("sm_{number}"))
            .chain(newest_major.map(|number| format!("compute_{number}")))
            .collect()
    };
    match (word, word.strip_suffix("-real"), word.strip_suffix("-virtual")) {
        ("all", ..) => all(&|_, _| true),
        ("all-major", ..) => all(&|at, number| at == 0 || number.is_multiple_of(10)),
        (_, Some(number), _) => vec![format!("sm_{number}")],
        (_, _, Some(number)) => vec![format!("compute_{number}")],
        _ if word.starts_with(|c: char| c.is_ascii_digit()) => {
            vec![format!("sm_{word}"), format!("compute_{word}")]
        }
        _ => vec![word.to_owned()],
    }
}
