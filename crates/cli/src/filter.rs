//! The options that leave parts of a report out.

use std::collections::HashSet;

use clap::Args;
use glob::Pattern;
use kernelsmith::report::{Finding, Image, Kernel, Module};
use kernelsmith::{Backend, Report, Rule};

use crate::rows::{findings_by_kernel, is_called};

#[derive(Args, Default)]
#[command(next_help_heading = "Filters")]
pub(crate) struct Filter {
    /// Only kernels whose name or symbol matches
    #[arg(long, value_name = "GLOB")]
    kernel: Option<Pattern>,
    /// Only modules whose name or source matches
    #[arg(long, value_name = "GLOB")]
    module: Option<Pattern>,
    /// Only targets that match, such as `sm_8*`
    #[arg(long, value_name = "GLOB")]
    arch: Option<Pattern>,
    /// Only this backend
    #[arg(long)]
    backend: Option<Backend>,
    /// Only what violates this rule, waived or not
    #[arg(long)]
    pub(crate) rule: Option<Rule>,
    /// Only kernels that have a finding
    #[arg(long)]
    flagged: bool,
    /// Only what an override or the baseline waives, in place of the findings
    #[arg(long)]
    pub(crate) waived: bool,
}

impl Filter {
    pub(crate) fn apply(&self, report: &mut Report) {
        if self.selects_all_kernels() && !self.selects_by_findings() {
            return;
        }
        let Report { modules, findings, waived, .. } = report;
        let has_rule = |finding: &Finding| self.rule.is_none_or(|rule| rule == finding.rule);
        findings.retain(|finding| has_rule(finding) && !self.waived);
        waived.retain(|waived| has_rule(&waived.finding));
        let of_waived = waived.iter().map(|waived| &waived.finding);
        // A kernel whose finding is waived still breaks its rule.
        let found = if self.waived || self.rule.is_some() && !self.flagged {
            findings_by_kernel(findings.iter().chain(of_waived))
        } else {
            findings_by_kernel(findings.iter())
        };
        modules.retain(|module| {
            self.backend.is_none_or(|backend| backend == module.backend)
                && (allows(self.module.as_ref(), &module.name)
                    || allows(self.module.as_ref(), &module.source))
        });
        for Module { backend, name, images, .. } in &mut *modules {
            images.retain(|image| allows(self.arch.as_ref(), &image.target.to_string()));
            for Image { target, kernels, measurements, .. } in images {
                let is_kept = |kernel: &Kernel| {
                    let has_findings =
                        || found.contains_key(&(*backend, name, target, &kernel.name));
                    is_called(kernel, |name| allows(self.kernel.as_ref(), name))
                        && (!self.selects_by_findings() || has_findings())
                };
                kernels.retain(is_kept);
                for measurement in measurements {
                    measurement.kernels.retain(is_kept);
                }
            }
        }
        let is_kept = self.keeps_findings_of(modules);
        findings.retain(&is_kept);
        waived.retain(|waived| is_kept(&waived.finding));
    }

    fn selects_all_kernels(&self) -> bool {
        self.kernel.is_none()
            && self.module.is_none()
            && self.arch.is_none()
            && self.backend.is_none()
    }

    fn selects_by_findings(&self) -> bool {
        self.flagged || self.waived || self.rule.is_some()
    }

    /// A finding is kept if its kernel is, or, if it has no kernel, if its module is.
    fn keeps_findings_of(&self, modules: &[Module]) -> impl Fn(&Finding) -> bool {
        let mut kept = HashSet::new();
        for module in modules {
            for image in &module.images {
                let key =
                    |kernel| (module.backend, module.name.clone(), image.target.clone(), kernel);
                for kernel in &image.kernels {
                    kept.insert(key(Some(kernel.name.clone())));
                }
                if self.kernel.is_none() {
                    kept.insert(key(None));
                }
            }
        }
        let is_whole = self.selects_all_kernels();
        move |finding| {
            let Finding { backend, module, target, kernel, .. } = finding.clone();
            let key = || Some((backend?, module?, target?, kernel));
            is_whole || key().is_some_and(|key| kept.contains(&key))
        }
    }
}

fn allows(pattern: Option<&Pattern>, text: &str) -> bool {
    pattern.is_none_or(|pattern| pattern.matches(text) || pattern.as_str() == text)
}
