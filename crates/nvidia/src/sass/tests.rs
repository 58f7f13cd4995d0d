use kernelsmith_model::{Body, LocalMemory};
use kernelsmith_testing::nvcc::ptx_of;
use kernelsmith_testing::samples::{line_of, sass_listing};

use super::{SpillSites, Spills, read};
use crate::cubin;
use crate::ptx::tests::module_of;

#[test]
fn spills_and_stack_accesses_have_their_depths_on_every_generation() {
    for target in ["sm_75", "sm_90", "sm_120"] {
        let (cubin, listing) = sass_listing(target);
        let sections = cubin::code_sections(&cubin).unwrap().into_iter();
        let spills =
            sections.map(|(symbol, it)| (symbol.to_owned(), SpillSites::Listed(it.spills)));
        let program = read(&listing, &spills.collect(), &|file| !file.contains("fixtures"));
        let sites = |name| program.loop_accesses(name).unwrap();
        let worst = |name| sites(name).first().map(|it| (it.holds, it.depth));

        assert_eq!(worst("stack_in_two_loops"), Some((LocalMemory::Stack, 2)), "{target}");
        let deepest = &sites("stack_in_two_loops")[0];
        let line = deepest.location.as_ref().unwrap().line;
        assert_eq!((line, deepest.loads, deepest.stores), (line_of("deepest"), 1, 1), "{target}");
        assert_eq!(worst("calls_in_loop"), Some((LocalMemory::Stack, 1)), "{target}");
        assert_eq!(worst("spills_in_loop"), Some((LocalMemory::Spill, 1)), "{target}");
        let table = sites("sines_of_a_table");
        assert_eq!(
            table.iter().map(|it| (it.loads, it.stores)).collect::<Vec<_>>(),
            [(1, 0)],
            "{target}"
        );
        for name in
            ["stack_outside_loop", "calls_before_loop", "spills_outside_loop", "sines", "prints"]
        {
            assert!(
                program.opcodes(name).unwrap().keys().any(|it| it.starts_with("STL")),
                "{target} {name}"
            );
            assert_eq!(worst(name), None, "{target} {name}");
        }
    }
}

#[test]
fn without_a_list_of_spills_a_fixed_place_in_the_frame_counts_as_one() {
    let (_, listing) = sass_listing("sm_90");
    let names = ["spills_in_loop", "stack_in_two_loops"];
    let spills: Spills = names.map(|name| (name.to_owned(), SpillSites::Unlisted)).into();
    let program = read(&listing, &spills, &|_| false);
    let holds = names.map(|name| program.loop_accesses(name).unwrap()[0].holds);
    assert_eq!(holds, [LocalMemory::Spill, LocalMemory::Stack]);
}

#[test]
fn opcodes_include_those_of_callees_and_no_padding() {
    let (_, listing) = sass_listing("sm_90");
    let opcodes = read(&listing, &Spills::new(), &|_| false).opcodes("calls_in_loop").unwrap();
    assert_eq!((opcodes["FCHK"], opcodes["RET.REL.NODEC"], opcodes.get("NOP")), (1, 2, None));
}

#[test]
fn the_ptx_rules_out_only_kernels_whose_loops_leave_the_stack_alone() {
    let module = module_of(&ptx_of("loops", "-arch=sm_90"));
    assert!(!module.looping.contains("stack_outside_loop") && !module.looping.contains("sines"));
    for name in ["stack_in_two_loops", "calls_in_loop", "sines_of_a_table"] {
        assert!(module.looping.contains(name), "{name}");
    }
}

#[test]
fn the_ptx_tells_an_empty_body_and_one_that_only_traps_from_one_that_may_trap() {
    let kernels = module_of(&ptx_of("bodies", "-w -arch=sm_90")).kernels;
    for kernel in &kernels {
        let expected = kernel.name.split('_').next().unwrap().parse::<Body>().unwrap();
        assert_eq!(kernel.body, Some(expected), "{}", kernel.name);
    }
    assert_eq!(kernels.len(), 9);
}
