//! A later compiler says more. Each reader of text must find the same in spite of that.

use super::nvcc::{module_of, ptx_of};
use super::vendor::run;
use super::{amd, sass};
use crate::model::{Kernel, Scrutiny};

/// `text` with `news` before each line that starts with `mark`.
pub(crate) fn with(news: &str, mark: &str, text: &str) -> String {
    let marked = |line: &str| line.trim_start().starts_with(mark);
    assert!(text.lines().any(marked), "no line starts with {mark}");
    text.lines().flat_map(|line| [if marked(line) { news } else { "" }, line, "\n"]).collect()
}

#[test]
fn ptx_may_have_new_directives_attributes_and_instructions() {
    let ptx = ptx_of("calls", "-arch=sm_90");
    let later = with(".novel 1, 2;\n", ".visible .entry", &ptx);
    let later = with(".novelty 3\n", ".maxntid", &later);
    let later = with("\tnovel.sync::all;\n\t.pragma \"novel\"; // Novel.\n", "st.", &later);
    let kernels = |text| -> Vec<_> {
        module_of(text).kernels.into_iter().map(|it| Kernel { code_bytes: None, ..it }).collect()
    };
    assert_eq!(kernels(&later), kernels(&ptx));
}

#[test]
fn a_listing_of_nvdisasm_may_have_new_directives_and_comments() {
    let (_, listing) = sass::tests::listing("sm_90");
    let loops = |text: &str| {
        let program = sass::read(text, &sass::Spills::new(), &|file| !file.contains("fixtures"));
        program.loop_accesses("stack_in_two_loops").unwrap()
    };
    let later = with("\t.novel 1\n\t//## Novel \"x\"\n", "/*0", &listing);
    assert!(!loops(&listing).is_empty() && loops(&later) == loops(&listing));
}

#[test]
fn amd_assembly_may_have_new_directives_and_comments() {
    let line = "hipcc --genco --no-gpu-bundle-output -O3 -o OUT --offload-arch=gfx90a \
                fixtures/hip/address_space.hip";
    let assembly = run(&format!("{line} -S -gline-tables-only -fdebug-compilation-dir=."), "").file;
    let assembly = String::from_utf8(assembly).unwrap();
    let explained = |text: &str| {
        let mut image = amd::read(&run(line, "").file).unwrap();
        amd::explain(&mut image, text, amd::Language::Hip, Scrutiny::ALL, &|_| false).unwrap();
        image.kernels
    };
    let later = with("\t.novel 1, 2\n\t; Novel: 3\n", "s_", &assembly);
    let later = with("\t\t.amdhsa_novel 1\n", ".amdhsa_next_free", &later);
    assert!(explained(&assembly).iter().any(|kernel| !kernel.generic_sites.is_empty()));
    assert_eq!(explained(&later), explained(&assembly));
}
