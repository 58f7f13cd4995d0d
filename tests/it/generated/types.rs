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
