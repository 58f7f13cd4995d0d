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
    let mut groups: Vec<(Setting<'a>, Vec<Option<&Location>>)> = Vec::new();
    if subject.policy.overrides.iter().any(|entry| !entry.source.is_empty()) {
        for site in sites_of(kernel, figure) {
            let setting = subject.setting_at(rule, site);
            match groups.iter_mut().find(|(other, _)| other.is_same_as(&setting)) {
                Some((_, sites)) => sites.push(site),
                None => groups.push((setting, vec![site])),
            }
        }
    }
    if groups.len() <= 1 {
        let setting = match groups.pop() {
            Some((setting, _)) => setting,
            None => subject.setting(rule),
        };
        return vec![(setting, Cow::Borrowed(kernel))];
    }
    let mut parts = Vec::new();
    for (setting, sites) in groups {
        parts.push((setting, Cow::Owned(part_at(kernel, &sites))));
    }
    parts
}

/// Where the instructions that `figure` counts are.
fn sites_of(kernel: &Kernel, figure: Figure) -> Vec<Option<&Location>> {
    let mut sites = Vec::new();
    match figure {
        Figure::UnexcusedAccesses => {
            for site in kernel.unexcused_sites() {
                sites.push(site.location.as_ref());
            }
        }
        Figure::DoubleOperations => {
            for site in &kernel.double_sites {
                sites.push(Some(site));
            }
        }
        Figure::LoopAccesses => {
            for site in &kernel.loop_sites {
                sites.push(site.location.as_ref());
            }
        }
        _ => {}
    }
    sites
}

/// `kernel` with only `sites`. Doubles are not counted per line, so each part keeps their whole count.
fn part_at(kernel: &Kernel, sites: &[Option<&Location>]) -> Kernel {
    let mut part = kernel.clone();
    part.generic_sites.retain(|site| sites.contains(&site.location.as_ref()));
    part.double_sites.retain(|site| sites.contains(&Some(site)));
    with_loop_sites(part, &|site| sites.contains(&site.location.as_ref()))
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
    Cow::Owned(with_loop_sites(kernel.clone(), &counts))
}

fn with_loop_sites(mut kernel: Kernel, is_kept: &dyn Fn(&LoopAccess) -> bool) -> Kernel {
    if kernel.loop_accesses.is_some() {
        let mut sites = std::mem::take(&mut kernel.loop_sites);
        sites.retain(is_kept);
        kernel.set_loop_sites(sites);
    }
    kernel
}
