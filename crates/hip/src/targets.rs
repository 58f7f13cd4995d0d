//! Which GPUs to build for.

use kernelsmith_amd::amdgpu;
use kernelsmith_backend::Probe;
use kernelsmith_clang::Clang;
use kernelsmith_config::TargetList;
use kernelsmith_model::{Error, ErrorCode, Result, SortedSet, Target};

/// AMD has no portable form like PTX. The defaults are a data-centre GPU and a desktop one that
/// every ROCm since 5.0 builds for.
const DEFAULTS: [&str; 2] = ["gfx90a", "gfx1030"];

pub(crate) fn choose(
    clang: &Clang,
    wanted: Option<&TargetList>,
    probe: &Probe<'_>,
) -> Result<Vec<Target>> {
    if let Some(wanted) = wanted {
        let targets = amdgpu::resolve(wanted, probe, clang.folders())?;
        refuse_conflicts(&targets)?;
        return Ok(targets);
    }
    let found = amdgpu::gpus(probe, clang.folders());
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
    let names = DEFAULTS.join(" and ");
    probe.context.notice(format!("{problem}, so this builds for {names}; to choose, {advice}"));
    Ok(defaults())
}

pub(crate) fn defaults() -> Vec<Target> {
    let mut targets = Vec::new();
    for name in &DEFAULTS {
        if let Ok(target) = name.parse() {
            targets.push(target);
        }
    }
    targets
}

/// In a bundle, the targets of one processor must all name the same features, so that exactly one
/// fits a GPU. clang has the same rule.
fn refuse_conflicts(targets: &[Target]) -> Result<()> {
    let mut errors = Vec::new();
    for (at, one) in targets.iter().enumerate() {
        for other in &targets[at + 1..] {
            if are_in_conflict(&one.to_string(), &other.to_string()) {
                let title = format!("`{one}` and `{other}` cannot be in one bundle");
                let help = "keep one, or give both the same features with opposite signs";
                errors.push(Error::new(ErrorCode::BadTarget, title).help(help));
            }
        }
    }
    Error::all(errors)
}

fn are_in_conflict(one: &str, other: &str) -> bool {
    let is_same_processor = one.split(':').next() == other.split(':').next();
    is_same_processor && without_signs(one) != without_signs(other)
}

/// The processor and the names of the features in a target such as `gfx90a:xnack-`.
fn without_signs(target: &str) -> SortedSet<&str> {
    let mut names = SortedSet::new();
    for part in target.split(':') {
        names.insert(part.trim_end_matches(['+', '-']));
    }
    names
}

/// Whether both are the same but for the order of their features, which clang sorts.
pub(crate) fn are_same(one: &Target, other: &Target) -> bool {
    let sorted_parts = |target: &Target| {
        let mut parts = SortedSet::new();
        for part in target.to_string().split(':') {
            parts.insert(part.to_owned());
        }
        parts
    };
    sorted_parts(one) == sorted_parts(other)
}
