//! A later compiler says more. Each reader of text must find the same in spite of that.

use kernelsmith_model::Kernel;
use kernelsmith_testing::nvcc::ptx_of;
use kernelsmith_testing::with;

use crate::ptx::tests::module_of;
use crate::sass;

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
    let (_, listing) = kernelsmith_testing::samples::sass_listing("sm_90");
    let loops = |text: &str| {
        let program = sass::read(text, &sass::Spills::new(), &|file| !file.contains("fixtures"));
        program.loop_accesses("stack_in_two_loops").unwrap()
    };
    let later = with("\t.novel 1\n\t//## Novel \"x\"\n", "/*0", &listing);
    assert!(!loops(&listing).is_empty() && loops(&later) == loops(&listing));
}
