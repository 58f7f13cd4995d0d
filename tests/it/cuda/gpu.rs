//! On a real NVIDIA GPU. `scripts/gpu` runs these.

use cudarc::driver::CudaContext;
use cudarc::nvrtc::Ptx;
use kernelsmith::report::{DynamicStack, Format};
use kernelsmith::{Backend, Level, Lint, Options, Rule};

use super::corpus::candle;
use crate::support::{Project, assert_has};

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_example_s_embedded_kernel_gives_the_right_result_and_a_refusal_has_its_name_and_meaning() {
    let run = Project::example("cuda").cargo("run").succeeded();
    assert_has(
        run.stdout,
        &[
            "2x + y = [12.0, 14.0, 16.0, 18.0]",
            "CUDA_ERROR_NO_BINARY_FOR_GPU: no kernel image is available",
        ],
    );
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_example_s_linked_launcher_gives_the_right_result() {
    assert_eq!(
        Project::example("cuda-link").cargo("run").succeeded().stdout,
        "The squares are [1, 4, 9, 16]\n"
    );
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_typed_launch_puts_the_fields_after_an_empty_member_and_a_packed_enum_where_the_kernel_reads() {
    let project = Project::new();
    project.write(
        "kernels/k.cu",
        "struct Relu {};\nenum __attribute__((packed)) Kind { Add, Mul };
        struct Step { Relu op; bool skip; Kind first, second; float by; };
        extern \"C\" __global__ void apply(Step step, float* y) { *y = step.skip && step.second == Mul ? step.by : -1; }",
    );
    let main = "use kernels::cuda::k::{Kernels, Kind, Step};
        let context = cudarc::driver::CudaContext::new(0).unwrap();
        let stream = context.default_stream();
        let step = Step { skip: true, second: Kind::Mul, by: 7.0, ..Default::default() };
        let mut y = unsafe { context.alloc_unified::<f32>(1, true) }.unwrap();
        let config = cudarc::driver::LaunchConfig::for_num_elems(1);
        let module = Kernels::load(&context).unwrap();
        unsafe { module.apply(&stream, config, step, &mut y) }.unwrap();
        print!(\"{:?}\", y.as_slice().unwrap());";
    project.policy("bindings = true\ncudarc = true\n[cuda]\ntargets = ['native']");
    project.consumer(main).manifest(&[], &crate::support::cudarc_dependency());
    assert_eq!(project.cargo("run").succeeded().stdout, "[7.0]");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_figures_of_candle_s_kernels_equal_the_driver_s() {
    let context = CudaContext::new(0).unwrap();
    let project = candle("");
    project.fixture("cuda/spill.cu").fixture("cuda/calls.cu");
    for block_size in [None, Some(32), Some(96), Some(256), Some(1024)] {
        let mut build = project.build();
        build
            .options(Backend::Cuda, Options::new().targets(["native"]))
            .lint(Rule::RegisterSpill, Level::Allow)
            .lint(Rule::CompilerWarning, Level::Allow);
        if let Some(threads) = block_size {
            build.lint(Rule::Occupancy, Lint::new(Level::Allow).block_size(threads));
        }
        let report = build.try_run().unwrap();
        assert!(report.kernels().count() > 755);
        for module in &report.modules {
            let fatbin = module.images.iter().find(|image| image.format == Format::Fatbin).unwrap();
            let loaded = context
                .load_module(Ptx::from_binary(
                    std::fs::read(project.out_dir().join(&fatbin.file)).unwrap(),
                ))
                .unwrap();
            for ours in &module.images[0].kernels {
                let theirs = loaded.load_function(&ours.symbol).unwrap();
                let figures = [
                    theirs.num_regs(),
                    theirs.local_size_bytes(),
                    theirs.shared_size_bytes(),
                    theirs.const_size_bytes(),
                ];
                let figures = figures.map(|figure| u32::try_from(figure.unwrap()).ok());
                // Of a stack with no bound, the driver counts only the frames that it can size.
                let is_bounded = ours.dynamic_stack == Some(DynamicStack::No);
                let stack =
                    ours.stack_bytes.min(if is_bounded { ours.stack_bytes } else { figures[1] });
                assert_eq!(
                    [ours.registers, stack, ours.shared_bytes, ours.constant_bytes],
                    figures,
                    "{}",
                    ours.name
                );

                let occupancy = ours.occupancy.unwrap();
                let can_launch = i64::from(occupancy.block_size)
                    <= theirs.max_threads_per_block().unwrap().into();
                let blocks = theirs
                    .occupancy_max_active_blocks_per_multiprocessor(occupancy.block_size, 0, None)
                    .unwrap();
                assert_eq!(
                    occupancy.blocks,
                    if can_launch { blocks } else { 0 },
                    "{} {occupancy:?}",
                    ours.name
                );
            }
        }
        println!(
            "block size {block_size:?}: {} kernels agree on {}",
            report.kernels().count(),
            context.name().unwrap()
        );
    }
}
