//! Which types the generated code declares.

use std::fs;

use crate::bindings::check;
use crate::cuda::FILL;
use crate::support::Project;

#[test]
fn a_crate_with_only_cuda_kernels_has_no_shader_types_and_all_the_figures() {
    let project = Project::cuda(FILL);
    project.passes();
    let code = fs::read_to_string(project.out_dir().join("kernels.rs")).unwrap();
    for name in ["Shader", "Binding", "MetalSizes", "PushConstants", "struct Spirv"] {
        assert!(!code.contains(name), "{name}");
    }
    check(
        &project,
        "use kernels::{Backend, Format, Kernel, cuda::k};
         const FILL: Kernel = k::FILL.targets[0];
         const _: () = assert!(FILL.registers.is_some() && FILL.workgroup_size.is_none());
         const _: () = assert!(!matches!(k::MODULE.backend, Backend::Vulkan));
         const _: () = assert!(!matches!(k::PTX.format, Format::Spirv));",
    );
}

#[test]
fn shader_types_stay_when_the_shaders_are_disabled_stubbed_or_have_no_compiler() {
    let uses = "use kernels::{BindingKind, Shader, Spirv, cuda::k};
        pub const SPIRV: Option<Spirv> = k::PTX.spirv;
        pub const SHADER: Option<Shader> = k::FILL.targets[0].shader;
        pub const KIND: BindingKind = BindingKind::Sampler;";
    let project = Project::cuda(FILL);
    project.write("kernels/s.comp", "#version 450\nvoid main() {}\n");
    project.policy("[vulkan]\nenabled = false").passes();
    check(&project, uses);

    let report = project.policy("[vulkan]\noptional = true\ncompiler = '/no/glslc'").passes();
    assert_eq!(report.modules.len(), 1);
    check(&project, uses);

    project.build().env("KERNELSMITH_STUB", "1").try_run().unwrap();
    check(&project, "pub const SPIRV: Option<kernels::Spirv> = kernels::cuda::k::PTX.spirv;");
}

#[test]
fn kernels_that_share_figures_keep_their_own_names_on_each_target_and_image() {
    let project = Project::cuda(
        "extern \"C\" __global__ void figures__0(int* p) { *p = 1; }
         extern \"C\" __global__ void same(int* p) { *p = 2; }
         extern \"C\" __global__ void wider(int* p, int n) { *p = n; }",
    );
    project.policy("[cuda]\ntargets = ['sm_80', 'sm_90']").passes();
    let code = fs::read_to_string(project.out_dir().join("kernels.rs")).unwrap();
    assert_eq!(code.matches("const FIGURES__").count(), 2);
    assert_eq!(code.matches("const PARAMETERS__").count(), 2);
    assert_eq!(code.matches(".named_as::<3>(").count(), 2);
    check(
        &project,
        r#"use kernels::{Kernel, cuda::k};
         const fn is(kernel: &Kernel, name: &str, target: &str, bytes: u32) -> bool {
             let has_bytes = match kernel.parameter_bytes { Some(own) => own == bytes, None => bytes == 0 };
             has_bytes
                 && kernel.name.as_bytes().eq_ignore_ascii_case(name.as_bytes())
                 && kernel.symbol.as_bytes().eq_ignore_ascii_case(name.as_bytes())
                 && kernel.target.as_bytes().eq_ignore_ascii_case(target.as_bytes())
         }
         const _: () = assert!(is(&k::FIGURES_0.targets[0], "figures__0", "sm_80", 8));
         const _: () = assert!(is(&k::SAME.targets[1], "same", "sm_90", 8));
         const _: () = assert!(is(&k::CUBIN_SM_90.kernels[2], "wider", "sm_90", 12));
         const _: () = assert!(k::WIDER.targets[0].parameters.unwrap().len() == 2);
         const _: () = assert!(is(&k::PTX.kernels[1], "same", "compute_90", 0));
         const _: () = assert!(is(&k::FATBIN.kernels[2], "wider", "all", 0));"#,
    );
}
