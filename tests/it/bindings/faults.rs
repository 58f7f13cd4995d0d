//! Types and calls that the compilers treat otherwise than plain C's rules suggest.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use kernelsmith::Report;
use kernelsmith::interface::{Definition, Interface, Scalar};

use super::calls::run_linked;
use super::layouts::fields_of;
use super::{check, interface};
use crate::support::{INCLUDE, Project, REPOSITORY, Run, cudarc_dependency, output_of};

/// One project with the kernel `k.cu` of each of these faults, as a module of the fault's name.
fn together(faults: &[&str]) -> Project {
    let project = Project::new();
    for fault in faults {
        let source = Path::new(REPOSITORY).join("fixtures/faults").join(fault).join("kernels/k.cu");
        project.write(&format!("kernels/{fault}.cu"), std::fs::read(source).unwrap());
    }
    project.policy("bindings = true");
    project
}

fn signature(interface: &Interface, kernel: &str) -> String {
    Interface::signature(&interface.kernels[kernel])
}

fn size_and_align(interface: &Interface, name: &str) -> (u64, u64) {
    let record = interface.types[name].record().unwrap();
    (record.size, record.align)
}

#[test]
fn empty_members_packed_enums_and_pointees_that_are_never_read_have_the_device_s_layout() {
    let project = together(&["empty-member", "packed-enum", "untyped-pointer"]);
    project.passes();
    check(
        &project,
        "use core::mem::{offset_of, size_of};
        use kernels::cuda::{empty_member::Q, packed_enum::{Kind, Op, Row}, untyped_pointer};
        const _: () = assert!(offset_of!(Q, z) == 1 && size_of::<Q>() == 8);
        const _: () = assert!(size_of::<Kind>() == 1 && size_of::<Row>() == 8 && offset_of!(Op, next) == 1);
        const _: fn(untyped_pointer::arguments::Copy) -> *const untyped_pointer::Block = |it| it.r#in;
        const _: () = assert!(size_of::<untyped_pointer::Block>() == 36);",
    );
}

/// No kernel reads what it is given, and no type but the first of each kind is easy to name.
const UNREAD: &str = r#"
template <class T> struct alignas(32) Tile { T values[2]; struct Link* next; };
struct Link { Tile<short>* tile; struct alignas(8) { char unnamed; } inner; };
class Owner { struct alignas(16) Private { char c; }; Private* secret; };
struct __attribute__((packed)) Even { int a, b; };
struct alignas(8) hidden { char c; };
enum class Bytes : unsigned char {};
struct Tail { __host__ __device__ Tail() {} int a; char b; };
struct Overlap { [[no_unique_address]] Tail first; char second; };
extern "C" __global__ void hidden(Tile<float>* tile, Owner* owner, Even* even, struct hidden* it, Bytes* bytes, Overlap* overlap) {}
extern "C" __global__ void by_value(Even, Tile<char> tile, Bytes) {}
"#;

fn has_the_unread_types(report: &Report) {
    let found = interface(report, "k");
    assert!(found.left_out.is_empty(), "{:?}", found.left_out);
    assert_eq!(
        signature(found, "hidden"),
        "(tile: *mut Tile<float>, owner: *mut Owner, even: *mut Even, it: *mut hidden, bytes: *mut u8, overlap: *mut Overlap)"
    );
    assert_eq!(signature(found, "by_value"), "(_: Even, tile: Tile<char>, _: u8)");
    for (name, expected) in [
        ("Tile<float>", (32, 32)),
        ("Tile<short>", (32, 32)),
        ("Link.inner", (8, 8)),
        ("Owner::Private", (16, 16)),
        ("Even", (8, 1)),
        ("hidden", (8, 8)),
    ] {
        assert_eq!(size_and_align(found, name), expected, "{name}");
    }
    let overlap = fields_of(found, "Overlap");
    assert_eq!(["first_a", "first_b", "second"].map(|name| overlap[name].offset), [0, 4, 5]);
}

#[test]
fn nvcc_is_asked_about_types_that_no_kernel_reads_whatever_the_level_of_optimisation() {
    let project = Project::cuda(UNREAD);
    project.policy("bindings = true\n[cuda]\ntargets = ['sm_100']\nflags = ['-G', '-dopt=on']");
    has_the_unread_types(&project.passes());
}

#[test]
#[ignore = "slow: scripts/slow"]
fn hipcc_is_asked_about_types_that_no_kernel_reads() {
    let project = Project::new();
    project
        .policy("bindings = true\n[hip]\ntargets = ['gfx90a']\ndefines = { N = 1 }")
        .write("kernels/k.hip", format!("#include <hip/hip_runtime.h>\n{UNREAD}"));
    has_the_unread_types(&project.passes());
}

#[test]
fn an_opencl_compiler_is_asked_for_alignments() {
    let project = Project::new();
    project.policy("bindings = true").write(
        "kernels/k.cl",
        "typedef struct __attribute__((packed)) { int a, b; } Even;
        enum __attribute__((packed)) Kind { Add };
        struct Outer { struct __attribute__((aligned(16))) { char c; } inner; enum Kind kind; };
        typedef struct { int a; } Spaced __attribute__((aligned(16)));
        kernel void k(global Even* even, struct Outer outer, global Spaced* spaced) {}",
    );
    let report = project.passes();
    let found = interface(&report, "k");
    assert_eq!(size_and_align(found, "Even"), (8, 1));
    assert_eq!(size_and_align(found, "Spaced"), (4, 4));
    assert_eq!(size_and_align(found, "Outer"), (32, 16));
    assert_eq!(size_and_align(found, "Outer.inner"), (16, 16));
    assert!(matches!(&found.types["Kind"], Definition::Enum(it) if it.integer == Scalar::U8));
    assert_eq!(
        crate::support::kernel(&report, "k").location.as_ref().unwrap().file,
        "kernels/k.cl"
    );
}

#[test]
fn a_type_that_a_kernel_s_body_decides_is_read_with_that_body() {
    let project = Project::cuda(
        r#"struct Late;
        template <class T, class = void> struct Width { typedef char type; };
        template <class T> struct Width<T, decltype(void(sizeof(T)))> { typedef int type; };
        template <class T> __device__ T kept;
        extern "C" __global__ void first(int* out) { *out = sizeof(Width<Late>::type) + kept<short>++; }
        struct Late {};
        struct Holder { Width<Late>::type value; };
        extern "C" __global__ void second(Holder* holder) { holder->value = 1; }"#,
    );
    let report = project.policy("bindings = true").passes();
    let found = interface(&report, "k");
    assert_eq!(size_and_align(found, "Holder"), (1, 1));
    assert_eq!(found.variables["kept<short>"].ty.to_string(), "i16");
}

#[test]
#[ignore = "slow: scripts/slow"]
fn an_overaligned_argument_has_each_target_s_offset_and_its_own_pointer() {
    let project = Project::fault("overaligned-block");
    project.passes();
    let main = r#"use kernels::{cuda::tile, launch::Arguments};
        fn main() {
            let block = tile::arguments::Fetch { n: 1, map: Default::default(), out: core::ptr::null_mut() };
            assert_eq!(block.pointers()[1].cast_const(), (&raw const block.map).cast());
            print!("{:?}", tile::FETCH.on("sm_90").unwrap().parameters.unwrap()[1].offset);
        }"#;
    let program = super::compile(&project, "#![allow(clippy::pedantic)]", main, "bin");
    assert!(output_of(&mut Command::new(program)).contains("112"));
}

#[test]
fn deeply_nested_structs_and_a_struct_with_the_name_of_an_inner_module_compile() {
    let project = together(&["nested-structs"]);
    project
        .copy(&Path::new(REPOSITORY).join("fixtures/faults/struct-vs-module/kernels"), "kernels");
    let start = Instant::now();
    project.passes();
    // Twice the time for each of the 26 levels is many minutes.
    assert!(start.elapsed() < Duration::from_secs(60));
    check(
        &project,
        "use kernels::cuda::{gemm, nested_structs::S26};
        const _: () = assert!(core::mem::size_of::<S26>() == 1 << 26);
        const _: fn(gemm::config_2) -> kernels::types::config = |it| it;
        const _: &str = gemm::config::K.name;",
    );
}

/// Runs the lines of the fault's `main` whose functions are declared. Returns those that are not.
fn left_out_of_host_abi_vectors(project: &Project) -> Vec<String> {
    let report = project.passes();
    let host = interface(&report, "a");
    let is_declared =
        |line: &&str| !host.left_out.keys().any(|it| line.contains(&format!("{it}(")));
    let main = project.read("src/main.rs");
    let main: Vec<_> = main.lines().skip(1).filter(is_declared).collect();
    let printed = run_linked(project, &report, &main.join("\n"));
    assert!(printed.lines().all(|line| line.ends_with(" 23")), "{printed}");
    host.left_out.keys().cloned().collect()
}

#[test]
fn a_host_function_is_left_out_if_gcc_passes_an_argument_in_other_registers_than_rust() {
    let project = Project::fault("host-abi-vectors");
    let unnamed =
        "struct Gap { float f; int : 32; double d; };\nstruct Mixed { float f; double d; };
        union Over { float f; short : 16; };\nunion Lossy { double d; struct { float f; long l; }; };
        struct Bare {}; struct alignas(64) Wide : Bare { short a; };
        #pragma pack(push, 4)\nstruct Cut : Wide { int b; };\n#pragma pack(pop)
        extern \"C\" { void by_cut(Cut) {} void by_gap(Gap) {} void by_over(Over) {} void by_lossy(Lossy) {} void by_mixed(Mixed) {} }\n";
    project.write("kernels/a.cu", project.read("kernels/a.cu") + unnamed);
    assert_eq!(
        left_out_of_host_abi_vectors(&project),
        [
            "by_complex",
            "by_cut",
            "by_empty",
            "by_f16",
            "by_gap",
            "by_lossy",
            "by_native",
            "by_over"
        ]
    );
}

#[test]
fn a_host_function_with_another_calling_convention_is_left_out() {
    let project = Project::cuda("extern \"C\" __attribute__((ms_abi)) int f(int x) { return x; }");
    let report = project
        .write(
            "kernelsmith.toml",
            "bindings = true\n[[source]]\nfiles = ['kernels/*']\nlink = true",
        )
        .passes();
    let host = interface(&report, &report.modules[0].name);
    assert!(host.functions.is_empty() && host.left_out["f"].contains("ms_abi"));
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_host_function_is_left_out_if_hipcc_passes_an_argument_in_other_registers_than_rust() {
    let left_out = left_out_of_host_abi_vectors(&Project::fault("host-abi-vectors/hip"));
    for vector in ["by_f4", "by_i2", "by_i4", "by_native"] {
        assert!(left_out.iter().any(|it| it == vector), "{left_out:?}");
    }
}

#[test]
#[ignore = "slow: scripts/slow"]
fn in_edition_2018_a_launch_records_unified_memory_s_event_is_cooperative_if_need_be_and_a_bool_is_read_as_0_or_1()
 {
    let project = Project::fault("unified-event");
    let variables = "struct State { char c; bool flags[2]; };\n__device__ State states[2];\n__device__ bool flag;";
    project
        .write("kernels/k.cu", project.read("kernels/k.cu") + variables)
        .manifest(&[], &cudarc_dependency())
        .edit("Cargo.toml", "2021", "2018")
        .build_script("kernelsmith::Build::new().dir(\"kernels\").run();")
        .write("src/main.rs", [INCLUDE, MOCKED_MAIN].concat());
    let driver = project.home.join("libcuda.so");
    let mut compile = Command::new("cc");
    output_of(
        compile.args(["-w", "-shared", "-fPIC", "-o"]).arg(driver).arg(project.root.join("mock.c")),
    );
    project.cargo("build").succeeded();
    let run = Run::of(Command::new(project.binary()).env("LD_LIBRARY_PATH", &project.home));
    let printed = run.succeeded().stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(
        printed,
        "unified cuStreamWaitEvent cuLaunchKernel cuEventRecord device cuLaunchKernel whole cuLaunchKernelEx 1:2 \
         cuStreamSynchronize 1 cuStreamSynchronize [7, 1, 1, 7, 1, 1]"
    );
}

const MOCKED_MAIN: &str = r#"
use cudarc::driver::{CudaContext, LaunchConfig};
fn main() {
    let context = CudaContext::new(0).unwrap();
    let stream = context.default_stream();
    let config = LaunchConfig::for_num_elems(1);
    let module = kernels::cuda::k::Kernels::load(&context).unwrap();
    let mut unified = unsafe { context.alloc_unified::<f32>(4, true) }.unwrap();
    let mut device = unsafe { stream.upgrade_device_ptr::<f32>(8, 4) };
    println!("unified");
    unsafe { module.fill(&stream, config, &mut unified) }.unwrap();
    println!("device");
    unsafe { module.fill(&stream, config, &mut device) }.unwrap();
    println!("whole");
    unsafe { module.whole(&stream, config, &mut device) }.unwrap();
    println!("{}", unsafe { std::mem::transmute::<bool, u8>(module.flag().read(&stream).unwrap()) });
    let states = module.states().read(&stream).unwrap();
    println!("{:?}", unsafe { std::mem::transmute::<_, [u8; 6]>(states) });
    std::process::exit(0);
}
"#;
