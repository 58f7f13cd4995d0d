//! Blocks of arguments, for the loaders that are not cudarc.

use kernelsmith::interface::Interface;

use super::{check, compile, fixture, interface};
use crate::support::{Project, output_of};

#[test]
#[ignore = "slow: scripts/slow"]
fn hip_has_the_types_of_cuda_with_instances_families_and_variables() {
    let project = fixture();
    let both = "[[source]]\nfiles = ['kernels/*.cu']\nbackend = ['cuda', 'hip']\n[hip]\ntargets = ['gfx90a']\n";
    project.edit("kernelsmith.toml", "cudarc = true\n\n[types]\nf16 = \"crate::Half\"", both).edit(
        "kernelsmith.toml",
        ", \"sm_100\"",
        "",
    );
    let report = project.builder().files(["kernels/echo.cu", "kernels/scale.cu"]).try_run();
    let report = report.unwrap();
    let [cuda_echo, cuda_scale, hip_echo, hip_scale] = &report.modules[..] else { panic!() };
    assert_eq!(cuda_scale.interface, hip_scale.interface);
    let [mut cuda, hip] = [cuda_echo, hip_echo].map(|it| it.interface.clone().unwrap());
    // A `const` variable has internal linkage, and HIP's loader cannot find that.
    assert!(cuda.variables.remove("primes").unwrap().is_const);
    assert_eq!(cuda, hip);
    check(
        &project,
        "use kernels::{hip::{echo, scale}, launch::Arguments, types::F16};
        const _: fn(kernels::cuda::echo::Everything) -> echo::Everything = |it| it;
        const _: kernels::launch::Symbol<[f32; 4]> = echo::variables::WEIGHTS;
        const _: [(usize, usize); 3] = scale::arguments::Affine::LAYOUT;
        pub fn sum<T: scale::families::Sum>(x: *const T, total: *mut T::Total) -> (&'static str, T::Arguments) {
            (T::KERNEL.symbol, T::arguments(x, 4, total))
        }
        const _: fn(*const F16, *mut f32) -> (&'static str, scale::arguments::SumF16) = sum;",
    );
}

#[test]
fn opencl_arguments_are_what_cl_set_kernel_arg_takes() {
    let project = Project::new();
    project.write("kernelsmith.toml", "bindings = true\n[opencl]\ntargets = ['spirv64', 'gfx90a', 'source']").write(
        "kernels/k.cl",
        "typedef struct { char tag; float3 at; } Point;
        #define NAMED(name) name##_points
        __kernel void NAMED(shift)(__global Point* points, __local float4* tile, Point by, __constant uchar8* table, char last) {
            tile[get_local_id(0)] = convert_float4(table->lo) + (float)last;
            barrier(CLK_LOCAL_MEM_FENCE);
            points->at = by.at * length(tile[0]);
        }",
    );
    let report = project.passes();
    assert_eq!(
        Interface::signature(&interface(&report, "k").kernels["shift_points"]),
        "(points: *mut Point, tile: *local float4, by: Point, table: *const uchar8, last: c_char)"
    );
    let main = "use kernels::{launch::{Arguments, Local}, opencl::k};
        fn main() {
            let points = std::ptr::null_mut();
            let table = std::ptr::null();
            let all = k::arguments::ShiftPoints { points, tile: Local::new(5), by: k::Point::default(), table, last: 7 };
            let values = all.values();
            assert_eq!(values[4].1, (&raw const all.last).cast());
            println!(\"{:?} {}\", values.map(|(size, _)| size), values[1].1.is_null());
        }";
    let program = compile(&project, "", main, "bin");
    assert_eq!(output_of(&mut std::process::Command::new(program)), "[8, 80, 32, 8, 1] true\n");
}
