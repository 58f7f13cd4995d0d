use kernelsmith_model::{AccessKind, DynamicStack, Excuse, Kernel, LaunchBounds, SortedMap};
use kernelsmith_testing::nvcc::{assemble, kernel, ptx_of};
use kernelsmith_testing::vendor::run;

use super::accesses::Cause;
use super::{read, without_lines};

/// The PTX for `sm_100` and later comes from a much newer LLVM.
const TARGETS: [&str; 3] = ["-arch=sm_80", "-arch=sm_90", "-arch=sm_120"];

/// Reads PTX in which every file but the fixtures is the toolkit's.
pub(crate) fn module_of(ptx: &str) -> super::Module {
    super::read(ptx, &|path| !path.contains("fixtures")).unwrap()
}

fn names(kernels: &[Kernel], wanted: impl Fn(&Kernel) -> bool) -> Vec<&str> {
    kernels.iter().filter(|kernel| wanted(kernel)).map(|kernel| kernel.name.as_str()).collect()
}

fn is_flagged(kernel: &Kernel) -> bool {
    kernel.unexcused_sites().next().is_some()
}

/// The text of a line of a fixture.
fn text_at(location: Option<&kernelsmith_model::Location>) -> String {
    let location = location.unwrap();
    let repository = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let source = std::fs::read_to_string(repository.join(&location.file)).unwrap();
    source.lines().nth(location.line as usize - 1).unwrap().to_owned()
}

/// By symbol, the generic instructions in the machine code of each kernel and its callees.
fn generic_in_sass(ptx: &str, target: &str) -> SortedMap<String, u32> {
    let sass = run("cuobjdump -sass IN", assemble(ptx, target).file).log;
    let is_generic = |word: &&str| matches!(word.split('.').next(), Some("LD" | "ST" | "ATOM"));
    let function = |code: &str| {
        let mut words = code.split_whitespace();
        (words.next().unwrap().to_owned(), words.filter(is_generic).map(|_| 1).sum())
    };
    sass.split("Function : ").skip(1).map(function).collect()
}

/// PTX and SASS differ where ptxas expands a generic atomic into code for each address space,
/// where it unrolls a loop or merges neighbours, and where it infers the space by itself.
fn assert_sass_agrees(ptx: &str, target: &str, kernels: &[Kernel]) {
    let sass = generic_in_sass(ptx, target);
    for kernel in kernels {
        let ours = kernel.generic_accesses.unwrap();
        let theirs = sass[&kernel.symbol];
        if kernel.generic_sites.iter().any(|site| site.kind == AccessKind::Atomic) {
            assert!(theirs > 0, "{target} {}", kernel.name);
        } else {
            assert_eq!(ours, theirs, "{target} {}", kernel.name);
        }
    }
}

#[test]
fn pointers_in_an_indexed_struct_or_of_two_spaces_are_flagged_as_in_the_sass() {
    for target in TARGETS {
        let ptx = ptx_of("address_space", target);
        let kernels = module_of(&ptx).kernels;
        let expected = ["shared_or_global", "wrapped_atomic", "wrapped_indexed"];
        assert_eq!(names(&kernels, is_flagged), expected, "{target}");
        assert_sass_agrees(&ptx, target, &kernels);
        for (name, text, cause) in [
            ("shared_or_global", "either[threadIdx.x] += 1", Cause::EitherSpace),
            // The instruction is in the toolkit's `atomicAdd`, but the pointer is the author's.
            ("wrapped_atomic", "atomicAdd(", Cause::StructOnStack),
        ] {
            let site = &kernel(&kernels, name).generic_sites[0];
            assert!(text_at(site.location.as_ref()).contains(text), "{target} {name}");
            assert_eq!((site.argument, site.cure.as_deref()), (Some(0), Some(cause.cure())));
        }
    }
}

#[test]
fn each_lost_pointer_is_traced_to_its_argument_and_each_cure_works() {
    let blamed = [
        ("yours_assembly", &[1, 1][..], Cause::Assembly),
        ("yours_bytes", &[1], Cause::StructOnStack),
        ("yours_callee", &[1, 1], Cause::Callee),
        ("yours_local_table", &[1], Cause::Hidden),
        ("yours_returned", &[1], Cause::Hidden),
        ("yours_second_struct", &[1], Cause::StructOnStack),
        ("yours_shuffled", &[1], Cause::Hidden),
        ("yours_through_shared", &[1], Cause::Hidden),
        ("yours_two_structs", &[0, 1], Cause::StructOnStack),
        ("yours_vector", &[1], Cause::StructOnStack),
    ];
    for target in TARGETS {
        let ptx = ptx_of("pointers", target);
        let kernels = module_of(&ptx).kernels;
        assert_eq!(names(&kernels, is_flagged), blamed.map(|(name, ..)| name), "{target}");
        for (name, arguments, cause) in blamed {
            let sites = &kernel(&kernels, name).generic_sites;
            let traced: Vec<_> = sites.iter().filter_map(|site| site.argument).collect();
            assert_eq!(traced, arguments, "{target} {name}");
            assert_eq!(sites[0].cure.as_deref(), Some(cause.cure()), "{target} {name}");
        }
        let clean = names(&kernels, |kernel| kernel.generic_accesses == Some(0));
        assert_eq!(clean, names(&kernels, |kernel| kernel.name.starts_with("cured_")), "{target}");
        let in_callee = kernel(&kernels, "yours_callee").generic_sites[0].location.as_ref();
        assert_eq!(text_at(in_callee), "  p[threadIdx.x] += 1;");
        assert_sass_agrees(&ptx, target, &kernels);
    }
}

#[test]
fn the_toolkits_libraries_raise_no_alarm() {
    for target in &TARGETS[1..] {
        let ptx = ptx_of("library_calls", target);
        let kernels = module_of(&ptx).kernels;
        let generic = names(&kernels, |kernel| kernel.generic_accesses > Some(0));
        assert_eq!(generic, ["atomic_ref", "grid_sync", "half_atomic"]);
        let mut sites = kernels.iter().flat_map(|kernel| &kernel.generic_sites);
        assert!(sites.all(|site| site.excuse == Some(Excuse::Toolkit) && site.cure.is_none()));
        assert_eq!(names(&kernels, |kernel| kernel.double_operations > Some(0)), ["stray_double"]);
        assert_sass_agrees(&ptx, target, &kernels);

        let ptx = ptx_of("toolkit", target);
        let kernels = module_of(&ptx).kernels;
        assert_eq!(names(&kernels, is_flagged), [""; 0], "{target}");
        assert_sass_agrees(&ptx, target, &kernels);
    }
}

#[test]
fn without_lines_the_verdicts_stay_and_have_no_location() {
    for fixture in ["pointers", "library_calls", "doubles"] {
        let ptx = ptx_of(fixture, "-arch=sm_90");
        let lined = module_of(&ptx);
        let mut bare = module_of(&without_lines(&ptx));
        assert_eq!(names(&bare.kernels, is_flagged), names(&lined.kernels, is_flagged));
        for (bare, lined) in bare.kernels.iter_mut().zip(&lined.kernels) {
            assert_eq!(bare.double_operations, lined.double_operations);
            assert_eq!(bare.locations_mut().count(), 0);
        }
    }
}

#[test]
fn debug_code_is_blamed_on_its_flag_and_keeps_its_lines() {
    let ptx = ptx_of("address_space", "-arch=sm_90 -G");
    assert_eq!(without_lines(&ptx), ptx);
    let kernels = module_of(&ptx).kernels;
    let sites: Vec<_> = kernel(&kernels, "wrapped_atomic").unexcused_sites().collect();
    let [site] = sites[..] else { panic!("the copy to the stack is no finding: {sites:?}") };
    assert_eq!((site.argument, site.cure.as_deref()), (Some(0), Some(Cause::Debug.cure())));
    assert!(text_at(site.location.as_ref()).contains("atomicAdd("));
}

#[test]
fn doubles_are_strays_unless_they_are_the_kernels_data_or_the_librarys() {
    for target in TARGETS {
        let kernels = module_of(&ptx_of("doubles", target)).kernels;
        let strays = names(&kernels, |kernel| kernel.double_operations > Some(0));
        assert_eq!(strays, names(&kernels, |kernel| kernel.name.starts_with("stray_")), "{target}");
        for (name, text) in [
            ("stray_beside_doubles", "*= 0.1"),
            ("stray_in_callee", "x * 0.9"),
            ("stray_widened_call", "pow("),
        ] {
            let sites = &kernel(&kernels, name).double_sites;
            assert!(sites.len() == 1 && text_at(sites.first()).contains(text), "{target} {name}");
        }
    }
}

#[test]
fn recursion_alloca_and_calls_through_pointers_are_followed() {
    for target in TARGETS {
        let module = module_of(&ptx_of("calls", target));
        let with = |why| names(&module.kernels, |kernel| kernel.dynamic_stack == Some(why));
        assert_eq!(with(DynamicStack::Recursion), ["mutual", "recursive"]);
        assert_eq!(with(DynamicStack::Alloca), ["allocates"]);
        assert_eq!(module.callees["indirect"].len(), 2);
        let indirect = kernel(&module.kernels, "indirect");
        assert_eq!(indirect.unexcused_sites().filter(|site| site.argument == Some(1)).count(), 4);

        let tiled = kernel(&module.kernels, "tiled");
        assert_eq!(tiled.name, "tiled<float>(char, Wide, float*, short)");
        assert_eq!(
            tiled.launch_bounds,
            Some(LaunchBounds { max_threads: 128, min_blocks: Some(3) })
        );
        assert!(text_at(tiled.location.as_ref()).contains("tiled(char c"));
        let stored = kernelsmith_model::binary::encode(&module);
        assert_eq!(module, kernelsmith_model::binary::decode(stored.into()).unwrap());
    }
}

#[test]
fn taking_out_the_lines_gives_the_ptx_of_a_compile_without_them() {
    for target in &TARGETS[1..] {
        for fixture in ["pointers", "calls", "library_call"] {
            let plain = run(&format!("nvcc -ptx {target} fixtures/cuda/{fixture}.cu -o OUT"), "");
            let stripped = without_lines(&ptx_of(fixture, target));
            assert!(
                stripped.as_bytes().trim_ascii_end() == plain.file.trim_ascii_end(),
                "{target} {fixture}"
            );
        }
    }
}

#[test]
fn ptx_written_by_hand_is_read() {
    let ptx = r#"/* A header. */ .version 7.0
        .target sm_80, texmode_independent
        .file 1 "/src" "caf\303\251; {.cu"
        .func (.reg .u64 next) step (.reg .u64 from) { add.u64 next, from, 4; ret; }
        .entry copy (.param .u32 n, .param .u64 to) .reqntid 8, 4 .pragma "nounroll"; {
            .reg .u64 a, b; .loc 1 7 0
            ld.param.u64 a, [to]; call (b), step, (a);
            st.volatile.u32 [b+-4], 0; st.global.u32 [b], 0; // st.u32 [b], 0;
        }"#;
    let module = read(ptx, &|_| false).unwrap();
    assert_eq!(module.target.unwrap().to_string(), "compute_80");
    let copy = kernel(&module.kernels, "copy");
    assert_eq!((copy.workgroup_size, copy.parameter_bytes), (Some([8, 4, 1]), Some(16)));
    let [site] = &copy.generic_sites[..] else { panic!("{:?}", copy.generic_sites) };
    assert_eq!(site.location.as_ref().unwrap().to_string(), "/src/café; {.cu:7");
    assert_eq!((site.kind, site.count, site.argument), (AccessKind::Store, 1, Some(1)));
}

#[test]
fn no_route_by_which_an_argument_can_reach_an_address_is_lost() {
    let excuse = |route: &str| {
        let ptx = format!(
            ".version 8.0 \n .entry k (.param .u64 in) {{
                .shared .b8 tile[64]; .shared .b8 slot[16]; .reg .u64 g, s, p, at;
                ld.param.u64 g, [in]; cvta.shared.u64 s, tile; cvta.shared.u64 at, slot;
                st.shared.u64 [slot], s; {route} ld.shared.u64 p, [slot]; red.add.u32 [p], 1;
            }}"
        );
        let sites = module_of(&ptx).kernels.remove(0).generic_sites;
        sites.iter().find(|site| site.kind == AccessKind::Atomic).unwrap().excuse
    };
    for harmless in [
        "",
        "st.shared.u64 [slot+8], g;",
        "st.shared.v2.u64 [slot], {s, g};",
        "st.shared.u64 [tile], g;",
        "add.u64 p, s, g;",
        "{ .reg .u64 p; mov.u64 p, g; }",
    ] {
        assert_eq!(excuse(harmless), Some(Excuse::NoArgument), "{harmless}");
    }
    for route in [
        "st.shared.u8 [slot+7], g;",
        "st.shared.v2.u64 [slot], {g, 0};",
        "add.u64 a, at, 16; st.u64 [a+-16], g;",
        "add.u64 a, at, g; st.u64 [a], g;",
        "ld.global.u32 a, [g]; st.shared.u64 [a], g;",
        "st.global.u64 [g], at; ld.global.u64 a, [g]; st.u64 [a], g;",
        "shr.u64 a, at, 3; shl.b64 b, a, 3; st.u64 [b], g;",
        "atom.shared.cas.b64 a, [slot], s, g;",
        "cp.async.ca.shared.global [slot], [g], 8;",
        "call elsewhere, (at);",
        "call g, (at), prototype;",
        "call (p), elsewhere, ();",
        "instruction.of.tomorrow.b64 p, g;",
        "{ .reg .u64 p; } mov.u64 p, g;",
        "mov.u64 p, 0x7f0000000000;",
    ] {
        assert_eq!(excuse(route), None, "{route}");
    }
}

#[test]
fn damaged_ptx_is_an_error_or_is_read_but_never_panics() {
    let ptx = ptx_of("address_space", "-arch=sm_90");
    let inside_a_kernel = ptx.find("ld.param").unwrap();
    for text in ["", "\u{7f}ELF", ".version 9.0\nhello world;", &ptx[..inside_a_kernel]] {
        assert!(read(text, &|_| false).is_err(), "{text:.40}");
    }
    let marks = ["{", "}", "(", "[", ";", ",", "\"", "/*", "é", ":", "@", "\n"];
    for (at, mark) in (0..ptx.len()).step_by(11).zip(marks.iter().cycle()) {
        let (Some(before), Some(after)) = (ptx.get(..at), ptx.get(at + 1..)) else { continue };
        for damaged in [before.to_owned(), [before, mark, after].concat()] {
            let stripped = without_lines(&damaged);
            let kernels = read(&stripped, &|_| false).map_or(0, |module| module.kernels.len());
            assert!(
                kernels <= 8 && read(&damaged, &|_| false).iter().all(|it| it.kernels.len() <= 8)
            );
        }
    }
}

#[test]
fn a_chain_of_many_calls_does_not_overflow_the_stack() {
    let function = |n: u32| format!(".func f{n} (.reg .u64 p) {{ call f{}, (p); }}\n", n + 1);
    let chain: String = (0..20_000).map(function).collect();
    let ptx = format!(
        ".version 8.0\n{chain}.func f20000 (.reg .u64 p) {{ st.u8 [p], 0; }}
         .entry k (.param .u64 out) {{ ld.param.u64 a, [out]; call f0, (a); }}"
    );
    assert_eq!(module_of(&ptx).kernels[0].generic_sites[0].argument, Some(0));
}

#[test]
fn a_function_is_pointed_at_by_any_instruction_that_ptxas_lets_name_it() {
    let has_pointers = |instruction: &str| {
        let ptx = format!(
            ".version 8.0\n.target sm_90\n.address_size 64\n.func f() {{ ret; }}\n\
             .entry k() {{ .reg .b64 %a; .reg .pred %p; {instruction}; ret; }}"
        );
        read(&ptx, &|_| false).unwrap().has_code_pointers
    };
    for instruction in ["mov.u64 %a, f", "selp.b64 %a, f, %a, %p", "st.global.u64 [%a], f"] {
        assert!(has_pointers(instruction), "{instruction}");
    }
    assert!(!has_pointers("call f"));
}
