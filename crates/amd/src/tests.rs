use kernelsmith_inspect::occupancy;
use kernelsmith_model::{
    Body, DynamicStack, Excuse, Image, Kernel, LocalMemory, ParameterKind, Scrutiny, SortedMap,
    SortedSet,
};
use kernelsmith_testing::vendor::run;
use kernelsmith_testing::with;

use crate::{Language, bundle, explain, explain_if_plain, mark_unknown_spills, read};

const HIPCC: &str = "hipcc --genco --no-gpu-bundle-output -O3 -o OUT --offload-arch=gfx90a";
const LINES: &str = "-S -gline-tables-only -fdebug-compilation-dir=.";

/// OpenCL with no device library, which every GPU that clang knows can be built for.
fn opencl(processor: &str) -> String {
    format!(
        "clang --target=amdgcn-amd-amdhsa -mcpu={processor} -nogpulib -cl-std=CL2.0 -O3 -o OUT -x cl"
    )
}

fn explained(line: &str, source: &str) -> Image {
    let mut image = read(&run(line, source).file).unwrap();
    let assembly = String::from_utf8(run(&format!("{line} {LINES}"), source).file).unwrap();
    explain(&mut image, &assembly, Language::Hip, &Scrutiny::ALL, &|path| {
        path.contains("/include/")
    })
    .unwrap();
    image
}

fn kernel<'a>(image: &'a Image, name: &str) -> &'a Kernel {
    image.kernels.iter().find(|kernel| kernel.name == name).unwrap()
}

/// Each flagged kernel as `name line argument`, by its first site.
fn flagged(image: &Image) -> Vec<String> {
    let first = image.kernels.iter().filter_map(|it| Some((it, it.unexcused_sites().next()?)));
    let line = |site: &kernelsmith_model::GenericAccess| site.location.as_ref().unwrap().line;
    first.map(|(it, site)| format!("{} {} {:?}", it.name, line(site), site.argument)).collect()
}

#[test]
fn figures_equal_those_of_llvm_readelf() {
    let object = run(&format!("{HIPCC} fixtures/hip/spill.hip"), "").file;
    let image = read(&object).unwrap();
    let notes = run("llvm-readelf --notes IN", &object).log;
    let listed: Vec<_> = notes.split("\n  - .").skip(1).collect();
    assert_eq!((listed.len(), image.kernels.len()), (3, 3));
    for text in listed {
        let pairs =
            text.lines().filter_map(|line| line.trim_start_matches([' ', '.']).split_once(':'));
        let theirs: SortedMap<_, _> = pairs.map(|(key, value)| (key, value.trim())).collect();
        let ours = kernel(&image, theirs["name"]);
        for (key, figure) in [
            ("vgpr_count", ours.registers),
            ("sgpr_count", ours.scalar_registers),
            ("agpr_count", ours.accumulator_registers),
            ("vgpr_spill_count", ours.spill_bytes.map(|bytes| bytes / 4)),
            ("sgpr_spill_count", ours.scalar_spill_bytes.map(|bytes| bytes / 4)),
            ("private_segment_fixed_size", ours.stack_bytes),
            ("group_segment_fixed_size", ours.shared_bytes),
            ("kernarg_segment_size", ours.parameter_bytes),
            ("max_flat_workgroup_size", ours.launch_bounds.map(|bounds| bounds.max_threads)),
        ] {
            assert_eq!(figure.unwrap().to_string(), theirs[key], "{key} of {}", ours.name);
        }
    }
    let spills =
        ["starved", "roomy", "stack_only"].map(|name| kernel(&image, name).spill_bytes > Some(0));
    assert_eq!((spills, kernel(&image, "starved").register_cap), ([true, false, false], Some(128)));
}

#[test]
fn flat_accesses_have_their_line_and_argument_and_equal_the_disassembly() {
    let line = format!("{HIPCC} fixtures/hip/address_space.hip");
    let image = explained(&line, "");
    assert_eq!(flagged(&image), ["from_integer 9 Some(0)", "shared_or_global 17 Some(0)"]);
    let cure = |name| kernel(&image, name).generic_sites[0].cure.clone().unwrap();
    assert!(cure("from_integer").contains("address_space(1)"));
    assert!(cure("shared_or_global").contains("branch around"));

    let disassembly = run("llvm-objdump -d IN", run(&line, "").file).log;
    let ours: u32 = image.kernels.iter().map(|kernel| kernel.generic_accesses.unwrap()).sum();
    assert_eq!(ours as usize, disassembly.matches("\tflat_").count());
    assert!(!explain_if_plain(&mut image.clone(), &disassembly));
}

#[test]
fn the_device_library_and_a_kernels_own_memory_raise_no_alarm() {
    let image = explained(&format!("{HIPCC} fixtures/hip/library_calls.hip"), "");
    assert_eq!(flagged(&image), ["bad_atomic 20 Some(1)", "bad_beside_printf 24 Some(1)"]);
    assert_eq!(
        kernel(&image, "ok_shared_or_stack").generic_sites[0].excuse,
        Some(Excuse::NoArgument)
    );
    let strays: Vec<_> =
        image.kernels.iter().filter(|it| it.double_operations != Some(0)).collect();
    assert_eq!(
        (strays.len(), &*strays[0].name, strays[0].double_sites[0].line),
        (1, "ok_stray_double", 28)
    );
}

#[test]
fn origins_are_followed_through_calls_and_masked_code_on_every_generation() {
    let source = "#define ID __builtin_amdgcn_workitem_id_x()
        __attribute__((noinline)) void bump(float* p) { p[ID] += 1; }
        kernel void passes_global(int n, global float* p) { bump(p + n); }
        kernel void passes_stack(global float* p) { float mine[8] = {}; bump(mine); *p = mine[1]; }
        kernel void from_table(long row, global ulong* rows) { ((float*)rows[row])[ID] += 1; }
        kernel void by_thread(int n, global float* g) {
          local float tile[64];
          float* p = (float*)g;
          if (ID < n) { tile[ID] = g[n]; p = tile; }
          p[ID + n] += 1;
        }";
    for processor in ["gfx906", "gfx942", "gfx1030", "gfx1100", "gfx1201"] {
        let image = explained(&format!("{} IN", opencl(processor)), source);
        let expected = ["by_thread 10 Some(1)", "from_table 5 Some(1)", "passes_global 2 Some(1)"];
        assert_eq!(flagged(&image), expected, "{processor}");
        assert_eq!(kernel(&image, "passes_stack").generic_accesses, Some(2));
    }
    let old = explained(&format!("{} IN", opencl("gfx803")), source);
    assert_eq!(old.kernels[0].generic_accesses, None);
}

#[test]
fn a_callees_spills_count_whatever_its_name_and_the_registers_that_it_saves_do_not() {
    let source = "__attribute__((noinline)) void __heavy(global float* p, int rounds) {
          float live[300];
          _Pragma(\"unroll\") for (int j = 0; j < 300; j++) live[j] = p[j * 64];
          _Pragma(\"nounroll\") while (rounds--)
            _Pragma(\"unroll\") for (int j = 0; j < 300; j++) live[j] *= live[(j + 1) % 300];
          _Pragma(\"unroll\") for (int j = 0; j < 300; j++) p[j * 64] = live[j];
        }
        int fib(int k) { return k < 2 ? k : fib(k - 1) * fib(k - 2) + k; }
        kernel void calls(global float* p, int rounds) { __heavy(p, rounds); }
        kernel void recurses(global int* p, local int* tile) { *p = fib(*p); }";
    let image = explained(&format!("{} IN", opencl("gfx1030")), source);
    let calls = kernel(&image, "calls");
    let recurses = kernel(&image, "recurses");
    assert!(calls.spill_bytes > Some(0));
    assert_eq!(
        (&*calls.spilling_callees[0], calls.dynamic_stack),
        ("__heavy", Some(DynamicStack::No))
    );
    assert_eq!(
        (recurses.spill_bytes, recurses.dynamic_stack),
        (Some(0), Some(DynamicStack::Recursion))
    );
    assert_eq!(recurses.parameters.as_ref().unwrap()[1].kind, Some(ParameterKind::Local));
}

#[test]
fn callees_that_exclude_each_other_do_not_add_up() {
    let source = "#define HEAVY(name, n) __attribute__((noinline)) void name(global float* p) { \\
          float live[n]; \\
          _Pragma(\"unroll\") for (int j = 0; j < n; j++) live[j] = p[j * 64]; \\
          __asm__ volatile(\"\" ::: \"memory\"); \\
          _Pragma(\"unroll\") for (int j = 0; j < n; j++) p[j * 64 + 1] = live[j]; }
        HEAVY(small, 270) HEAVY(large, 290)
        kernel void one(global float* p) { large(p); }
        kernel void other(global float* p) { small(p); }
        kernel void either(global float* p, int c) { if (c) small(p); else large(p); }";
    let image = explained(&format!("{} IN", opencl("gfx1030")), source);
    let [one, other, either] = ["one", "other", "either"].map(|name| kernel(&image, name));
    assert!(other.spill_bytes > Some(0));
    assert_eq!(
        (either.spill_bytes, &*either.spilling_callees),
        (one.spill_bytes, &["large".into()][..])
    );
}

#[test]
fn a_call_through_a_pointer_reaches_every_function_whose_address_is_kept() {
    let clang =
        "clang -x hip --cuda-device-only --no-gpu-bundle-output -nogpulib -nogpuinc -O3 -o OUT";
    for compiler in [HIPCC.to_owned(), format!("{clang} --offload-arch=gfx1201")] {
        let image = explained(&format!("{compiler} fixtures/hip/pointers.hip"), "");
        let lines = |name| -> SortedSet<_> {
            let sites = kernel(&image, name).unexcused_sites();
            sites.map(|site| site.location.as_ref().unwrap().line).collect()
        };
        for name in ["via_table", "via_callee", "either"] {
            assert_eq!(lines(name), [6, 7].into(), "{name}: {compiler}");
            let Kernel { double_operations, dynamic_stack, .. } = *kernel(&image, name);
            assert_eq!(
                (double_operations, dynamic_stack),
                (Some(1), Some(DynamicStack::Unexplained))
            );
        }
        assert_eq!(lines("in_loop"), [8].into(), "{compiler}");
        assert_eq!(kernel(&image, "recurses").generic_accesses, Some(0), "{compiler}");
    }
}

#[test]
fn without_assembly_only_a_kernel_with_a_stack_and_a_call_has_unknown_spills() {
    let source = "#define STACK volatile int a[64]; a[i] = 1; int got = a[1]
        __attribute__((noinline)) int deep(int i) { STACK; return got; }
        __attribute__((noinline)) int shallow(int i) { return i * i; }
        kernel void both(global int* p, int i) { *p = deep(i); }
        kernel void call(global int* p, int i) { *p = shallow(i); }
        kernel void stack(global int* p, int i) { STACK; *p = got; }";
    for processor in ["gfx700", "gfx803", "gfx942", "gfx1030", "gfx1100", "gfx1201", "gfx1250"] {
        let object = run(&format!("{} IN", opencl(processor)), source).file;
        let mut image = read(&object).unwrap();
        mark_unknown_spills(&mut image, &object);
        let spills: Vec<_> = image.kernels.iter().map(|kernel| kernel.spill_bytes).collect();
        assert_eq!((spills, image.unread.len()), (vec![None, Some(0), Some(0)], 1), "{processor}");
    }
}

#[test]
fn occupancy_equals_the_compilers_remarks() {
    let kernel_text = |(at, (vector, scalar, lds)): (usize, (u32, u32, u32))| {
        format!(
            "__attribute__((reqd_work_group_size(256, 1, 1))) kernel void k{at}(global int* p) {{
               volatile local int tile[{lds}];
               tile[p[0]] = 1;
               __asm__ volatile(\"\" ::: \"v{vector}\", \"s{scalar}\");
             }}\n"
        )
    };
    let cases =
        [(3, 9, 1), (40, 9, 1), (70, 9, 1), (130, 9, 1), (250, 9, 1), (3, 90, 1), (3, 9, 5000)];
    let source: String = cases.into_iter().enumerate().map(kernel_text).collect();
    for processor in [
        "gfx803",
        "gfx908",
        "gfx90a",
        "gfx950",
        "gfx1010",
        "gfx1030",
        "gfx1100",
        "gfx1103",
        "gfx1151",
        "gfx1201",
        "gfx11-generic",
        "gfx12-generic",
    ] {
        let made = run(
            &format!("{} -Rpass-analysis=kernel-resource-usage IN", opencl(processor)),
            &source,
        );
        let image = read(&made.file).unwrap();
        let remarks =
            made.log.split("[waves/SIMD]: ").skip(1).map(|it| it.split(' ').next().unwrap());
        let theirs: Vec<u32> = remarks.map(|waves| waves.parse().unwrap()).collect();
        for (kernel, theirs) in image.kernels.iter().zip(&theirs) {
            let ours = occupancy::of(kernel, &image.target, None).unwrap();
            // For registers the compiler counts wavefronts, and we count whole workgroups of them.
            let per_block = 256 / kernel.wavefront_size.unwrap();
            assert_eq!(ours.blocks, theirs * 4 / per_block, "{} on {processor}", kernel.name);
        }
        assert_eq!(theirs.len(), cases.len());
    }
}

#[test]
fn lds_is_taken_in_whole_units() {
    let blocks = |processor: &str, bytes| {
        let kernel = Kernel {
            registers: Some(8),
            scalar_registers: Some(8),
            wavefront_size: Some(64),
            shared_bytes: Some(bytes),
            ..Kernel::default()
        };
        occupancy::of(&kernel, &processor.parse().unwrap(), Some(64)).unwrap().blocks
    };
    // The most bytes with which that many fit. One more would still fit, but for the rounding.
    for (processor, bytes, fit) in [
        ("gfx90a", 12_800, 5),
        ("gfx950", 32_000, 5),
        ("gfx1010", 26_112, 5),
        ("gfx1030", 25_600, 5),
    ] {
        assert_eq!(
            [bytes, bytes + 1].map(|it| blocks(processor, it)),
            [fit, fit - 1],
            "{processor}"
        );
    }
}

#[test]
fn only_a_disassembly_that_is_understood_can_settle_a_kernel() {
    let object =
        run(&format!("{} IN", opencl("gfx1100")), "kernel void k(global int* p) { *p = 1; }").file;
    let mut image = read(&object).unwrap();
    assert!(!explain_if_plain(&mut image, ""));
    assert_eq!(image.kernels[0].generic_accesses, None);
    assert!(explain_if_plain(&mut image, &run("llvm-objdump -d IN", &object).log));
    assert_eq!(image.kernels[0].generic_accesses, Some(0));
}

#[test]
fn the_compilers_bundle_is_read_and_damage_is_an_error() {
    let line = "hipcc --genco -O3 -o OUT --offload-arch=gfx1030 --offload-arch=gfx90a:xnack-";
    let theirs = run(&format!("{line} fixtures/hip/address_space.hip"), "").file;
    let objects = bundle::read(&theirs).unwrap();
    for (target, object) in &objects {
        assert_eq!(read(object).unwrap().target, *target);
        for length in [0, 63, 600, object.len() - 1] {
            assert!(read(&object[..length]).is_err());
        }
    }
    assert_eq!(objects.len(), 2);
    for length in [0, 24, 40, 100, theirs.len() - 1] {
        assert!(bundle::read(&theirs[..length]).is_err());
    }
}

#[test]
fn local_memory_is_found_in_loops_of_kernels_and_callees_and_not_outside_them() {
    for processor in ["gfx90a", "gfx1030"] {
        let line = HIPCC.replace("gfx90a", processor);
        let image = explained(
            &format!("{line} -x hip -include hip/hip_runtime.h fixtures/cuda/loops.cu"),
            "",
        );
        let worst = |name| kernel(&image, name).loop_sites.first().map(|it| (it.holds, it.depth));
        assert_eq!(worst("stack_in_two_loops"), Some((LocalMemory::Stack, 2)), "{processor}");
        assert_eq!(worst("calls_in_loop"), Some((LocalMemory::Stack, 1)), "{processor}");
        assert_eq!(worst("spills_in_loop"), Some((LocalMemory::Spill, 1)), "{processor}");
        for name in ["stack_outside_loop", "calls_before_loop"] {
            let Kernel { stack_bytes, loop_accesses, .. } = kernel(&image, name);
            assert!(*stack_bytes > Some(0) && *loop_accesses == Some(0), "{processor} {name}");
        }
        let site = &kernel(&image, "stack_in_two_loops").loop_sites[0];
        assert_eq!(
            site.location.as_ref().unwrap().line,
            kernelsmith_testing::samples::line_of("deepest")
        );
        assert!(
            kernel(&image, "calls_in_loop").opcodes.as_ref().unwrap().contains_key("s_setpc_b64")
        );
    }
}

#[test]
fn an_empty_body_and_one_that_only_traps_are_told_from_one_that_may_trap() {
    let image = explained(
        &format!("{HIPCC} -x hip -include hip/hip_runtime.h fixtures/cuda/bodies.cu"),
        "",
    );
    for kernel in &image.kernels {
        let expected = kernel.name.split('_').next().unwrap().parse::<Body>().unwrap();
        assert_eq!(kernel.body, Some(expected), "{}", kernel.name);
    }
    assert_eq!(image.kernels.len(), 9);
}

#[test]
fn amd_assembly_may_have_new_directives_and_comments() {
    let line = "hipcc --genco --no-gpu-bundle-output -O3 -o OUT --offload-arch=gfx90a \
                fixtures/hip/address_space.hip";
    let assembly = run(&format!("{line} -S -gline-tables-only -fdebug-compilation-dir=."), "").file;
    let assembly = String::from_utf8(assembly).unwrap();
    let explained = |text: &str| {
        let mut image = crate::read(&run(line, "").file).unwrap();
        crate::explain(&mut image, text, crate::Language::Hip, &Scrutiny::ALL, &|_| false).unwrap();
        image.kernels
    };
    let later = with("\t.novel 1, 2\n\t; Novel: 3\n", "s_", &assembly);
    let later = with("\t\t.amdhsa_novel 1\n", ".amdhsa_next_free", &later);
    assert!(explained(&assembly).iter().any(|kernel| !kernel.generic_sites.is_empty()));
    assert_eq!(explained(&later), explained(&assembly));
}
