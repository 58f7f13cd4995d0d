//! The stages of HIP, OpenCL and SYCL.

use crate::support::{Project, assert_has};

const THREE: [&str; 3] = ["one", "three", "two"];

/// Builds one file with and without a dump, which must give the same bytes.
fn dump(file: &str, source: &str, policy: &str) -> Project {
    let project = Project::new();
    project.write(file, source).policy(policy);
    let [plain, dumped] = [project.build(), project.dumping()].map(|mut build| {
        let report = build.cache(false).try_run().unwrap();
        let files =
            report.modules[0].images.iter().map(|image| project.out_dir().join(&image.file));
        files.map(|file| std::fs::read(file).unwrap()).collect::<Vec<_>>()
    });
    assert!(!plain.is_empty() && plain == dumped);
    project
}

fn kernels(each: impl Fn(&str) -> String) -> String {
    THREE.map(each).concat()
}

#[test]
#[ignore = "slow: scripts/slow"]
fn hip_leaves_ir_and_assembly_for_each_kernel() {
    let source = kernels(|name| {
        format!("extern \"C\" __attribute__((global)) void {name}(int* p) {{ *p = 1; }}\n")
    });
    let project = dump("kernels/k.hip", &source, "[hip]\ntargets = [\"gfx90a\"]");
    assert_eq!([project.dumped_functions("ll"), project.dumped_functions("s")], [THREE; 2]);
    assert_has(project.dumped_text("functions/two.s"), &["global_store_dword", "kernels/k.hip:3"]);
    assert_has(project.dumped_text("module.ii"), &["void three"]);

    project.policy("[hip]\ntargets = [\"gfx90a\", \"gfx1030\"]\n[[source]]\nfiles = [\"kernels/k.hip\"]\nlink = true");
    project
        .write("kernels/k.hip", format!("#include <hip/hip_runtime.h>\n{source}"))
        .dumping()
        .try_run()
        .unwrap();
    assert_eq!(
        [project.dumped_functions("gfx90a.s"), project.dumped_functions("gfx1030.s")],
        [THREE; 2]
    );
}

#[test]
fn opencl_leaves_spirv_for_each_kernel() {
    let source = kernels(|name| format!("kernel void {name}(global int* p) {{ *p = 1; }}\n"));
    let project = dump("kernels/k.cl", &source, "");
    for stage in ["ll", "spvasm"] {
        let mut functions = project.dumped_functions(stage);
        functions.retain(|name| !name.contains("clang_ocl_kern_imp"));
        assert_eq!(functions, THREE);
    }
    assert_eq!(project.dumped("module.spv").len(), 1);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn sycl_leaves_one_file_for_a_kernel_and_its_body() {
    let launches = kernels(|name| format!("queue.single_task<class {name}>([=] {{ *p = 1; }});\n"));
    let source =
        format!("#include <sycl/queue.hpp>\nvoid f(sycl::queue& queue, int* p) {{\n{launches}}}");
    let project = dump("kernels/k.sycl.cpp", &source, "");
    assert_eq!(["ll", "spvasm"].map(|stage| project.dumped_functions(stage).len()), [3, 3]);
}
