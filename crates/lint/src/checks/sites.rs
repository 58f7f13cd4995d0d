//! Splits a kernel whose flagged instructions lie in files with different settings, so
//! that an override for a library's headers does not hide the findings in the user's own code.

use std::borrow::Cow;

use kernelsmith_model::{Figure, Kernel, LocalMemory, Location, LoopAccess, Rule};

use crate::setting::Setting;
use crate::subject::Subject;

/// Each setting of `rule` that applies to a part of `figure`, with the kernel reduced to that part.
pub(super) fn by_setting<'a>(
    subject: &Subject<'a>,
    kernel: &'a Kernel,
    rule: Rule,
    figure: Figure,
) -> Vec<(Setting<'a>, Cow<'a, Kernel>)> {
    let sites: Vec<_> = match figure {
        _ if subject.policy.overrides.iter().all(|entry| entry.source.is_empty()) => Vec::new(),
        Figure::UnexcusedAccesses => {
            kernel.unexcused_sites().map(|it| it.location.as_ref()).collect()
        }
        Figure::DoubleOperations => kernel.double_sites.iter().map(Some).collect(),
        Figure::LoopAccesses => kernel.loop_sites.iter().map(|it| it.location.as_ref()).collect(),
        _ => Vec::new(),
    };
    let mut groups: Vec<(Setting<'a>, Vec<Option<&Location>>)> = Vec::new();
    for site in sites {
        let setting = subject.setting_at(rule, site);
        match groups.iter_mut().find(|(other, _)| other.is_same_as(&setting)) {
            Some((_, sites)) => sites.push(site),
            None => groups.push((setting, vec![site])),
        }
    }
    if groups.len() <= 1 {
        let setting = groups.pop().map_or_else(|| subject.setting(rule), |(setting, _)| setting);
        return vec![(setting, Cow::Borrowed(kernel))];
    }
    // Doubles are not counted per line, so each part keeps the whole count.
    let part = |(setting, sites): (_, Vec<_>)| {
        let mut part = kernel.clone();
        part.generic_sites.retain(|site| sites.contains(&site.location.as_ref()));
        part.double_sites.retain(|site| sites.contains(&Some(site)));
        (setting, Cow::Owned(with_loop_sites(part, |site| sites.contains(&site.location.as_ref()))))
    };
    groups.into_iter().map(part).collect()
}

/// `kernel` with only the accesses in loops that `setting` counts. Unless the policy has set the
/// rule, spills are left to `register-spill`, whose finding says that they are in a loop.
pub(super) fn counted<'a>(
    kernel: &'a Kernel,
    figure: Figure,
    setting: &Setting<'_>,
) -> Cow<'a, Kernel> {
    if figure != Figure::LoopAccesses || kernel.loop_sites.is_empty() {
        return Cow::Borrowed(kernel);
    }
    let counts = |site: &LoopAccess| {
        Some(site.depth) >= setting.lint.depth
            && !(setting.is_default() && site.holds == LocalMemory::Spill)
    };
    Cow::Owned(with_loop_sites(kernel.clone(), counts))
}

fn with_loop_sites(mut kernel: Kernel, is_kept: impl Fn(&LoopAccess) -> bool) -> Kernel {
    if kernel.loop_accesses.is_some() {
        kernel.set_loop_sites(kernel.loop_sites.iter().filter(|it| is_kept(it)).cloned().collect());
    }
    kernel
}
