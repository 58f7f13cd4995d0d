//! Random kernels whose barriers are known to be sound or not, against `divergent-barrier`.
//!
//! Half are sound by construction. The others are run here, thread by thread, and have a fault if two
//! threads are seen to reach different barriers.

mod generate;
mod print;
mod simulate;
mod syntax;

use std::collections::BTreeSet;

use kernelsmith::Rule;

use self::generate::Generator;
use self::print::Language;
use crate::support::{Project, flagged, for_each_seed};

fn no_fault_is_missed_and_no_sound_kernel_is_flagged(
    language: Language,
    kernels: usize,
    policy: &str,
) {
    let counts = for_each_seed(|seed| {
        let mut generator = Generator::new(seed);
        let programs: Vec<_> = (0..kernels).map(|nth| generator.program(nth % 2 == 0)).collect();
        let project = Project::new();
        for (file, text) in language.files(&programs) {
            project.write(&format!("kernels/{file}"), text);
        }
        let report =
            project.policy(&format!("{policy}\n[lints]\ncompiler-warning = 'allow'")).passes();
        assert_eq!(report.kernels().count(), kernels);
        let mut found: BTreeSet<&str> =
            flagged(&report, Rule::DivergentBarrier).into_iter().collect();
        // A GLSL file is one kernel, and has its name.
        let findings =
            report.findings.iter().filter(|finding| finding.rule == Rule::DivergentBarrier);
        found.extend(findings.map(|finding| finding.module.as_deref().unwrap()));

        let mut faults = 0;
        for (nth, program) in programs.iter().enumerate() {
            let is_flagged = found.contains(&*format!("k{nth}"));
            let has_fault = simulate::has_fault(program, language.may_leave_early());
            let text = || language.files(std::slice::from_ref(program)).remove(0).1;
            assert!(
                !(program.is_sound && has_fault),
                "seed {seed}: the generator is wrong\n{}",
                text()
            );
            assert!(!(program.is_sound && is_flagged), "seed {seed}: k{nth} is sound\n{}", text());
            assert!(
                is_flagged || !has_fault,
                "seed {seed}: the fault of k{nth} is missed\n{}",
                text()
            );
            faults += usize::from(has_fault);
        }
        faults
    });
    let faults: usize = counts.iter().sum();
    let all = kernels * counts.len();
    assert!(faults * 8 >= all, "only {faults} of {all} have a fault");
    println!(
        "{language:?}: all {faults} faults in {all} kernels were found, and none in the {} sound ones",
        all / 2
    );
}

#[test]
fn in_cuda_no_fault_is_missed() {
    no_fault_is_missed_and_no_sound_kernel_is_flagged(Language::Cuda, 60, "");
}

#[test]
fn in_hip_no_fault_is_missed() {
    no_fault_is_missed_and_no_sound_kernel_is_flagged(
        Language::Hip,
        40,
        "[hip]\ntargets = ['gfx90a']",
    );
}

#[test]
fn in_opencl_no_fault_is_missed() {
    no_fault_is_missed_and_no_sound_kernel_is_flagged(Language::OpenCl, 30, "");
}

#[test]
fn in_glsl_no_fault_is_missed() {
    no_fault_is_missed_and_no_sound_kernel_is_flagged(Language::Glsl, 16, "");
}

#[test]
fn in_wgsl_no_fault_is_missed() {
    no_fault_is_missed_and_no_sound_kernel_is_flagged(Language::Wgsl, 30, "");
}
