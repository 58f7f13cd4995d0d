//! `instantiate`, families, and sources that cannot have bindings.

use kernelsmith::Rule;
use kernelsmith::report::{ErrorCode, Format};

use super::check;
use crate::support::{Project, assert_has, flagged, kernel};

const TEMPLATE: &str = "#define WIDTH 256
template <class T, int N> __global__ void scale(T* data, int at) { volatile T room[N]; room[at] = 1; *data = room[1]; }\n";

fn with_instances(project: &Project, instances: &str) {
    project.policy(&format!(
        "[[source]]\nfiles = ['kernels/k.cu']\ninstantiate = {{ {instances} }}\n"
    ));
}

#[test]
#[ignore = "slow: scripts/slow"]
fn an_instance_has_its_short_name_everywhere_and_the_code_of_an_explicit_one() {
    let project = Project::cuda(TEMPLATE);
    assert_has(
        project.passes().notices.join("\n"),
        &["kernels/k.cu has no kernel", "`instantiate`"],
    );

    with_instances(&project, "scale_f32 = 'scale<float, WIDTH>', scale_small = 'scale<int, 8>'");
    let by_template = "[[override]]\nkernel = 'scale<int*'\nreason = 'r'\nlints.stack-frame = 'allow'\n[lints]\nstack-frame = 'warn'\n";
    project.write("kernelsmith.toml", project.read("kernelsmith.toml") + by_template);
    let report = project.passes();
    assert_eq!(
        (&report.notices[..], flagged(&report, Rule::StackFrame)),
        (&[][..], vec!["scale_f32"])
    );
    let instance = kernel(&report, "scale_f32");
    assert_eq!(instance.instance_of.as_deref(), Some("scale<float, 256>(float*, int)"));
    assert_eq!(instance.location.as_ref().unwrap().to_string(), "kernels/k.cu:2");
    check(&project, "const _: &str = kernels::cuda::k::SCALE_F32.symbol;");
    let ours = project.image(&report, Format::Cubin);

    let explicit = "template __global__ void scale<float, 256>(float*, int);\ntemplate __global__ void scale<int, 8>(int*, int);";
    project.policy("").write("kernels/k.cu", [TEMPLATE, explicit].concat());
    assert!(project.image(&project.passes(), Format::Cubin) == ours);
}

#[test]
fn a_wrong_instance_is_named() {
    let project = Project::cuda(&format!("{TEMPLATE}extern \"C\" __global__ void taken() {{}}"));
    for (instances, code, words) in [
        ("a = 'scale<flaot, 1>'", ErrorCode::CompileFailed, "instantiate.a(1): error"),
        (
            "a = 'scale<int, 2>', b = 'scale<int, 1 + 1>'",
            ErrorCode::InvalidConfig,
            "`instantiate.b` is the same kernel as `a`",
        ),
        ("taken = 'scale<int, 2>'", ErrorCode::InvalidConfig, "has the name of another kernel"),
        ("a = 'scale<int, 2>; }'", ErrorCode::InvalidConfig, "is not an instance of a template"),
    ] {
        with_instances(&project, instances);
        let error = project.fails();
        assert_eq!(error.code(), code, "{error}");
        assert_has(error, &[words]);
    }
}

#[test]
fn a_layout_that_differs_between_targets_names_the_field() {
    let project = Project::cuda(
        "struct Inner { int first;\n#if __CUDA_ARCH__ >= 900\n double wide;\n#else\n float wide;\n#endif\n };
        struct Around { char tag; Inner inner; };
        extern \"C\" __global__ void k(Around around, float* out) { *out = around.inner.wide; }",
    );
    project.policy("bindings = true\n[cuda]\ntargets = ['sm_80', 'sm_90']");
    let error = project.fails();
    assert_eq!(error.code(), ErrorCode::BadBindings);
    assert_has(
        error,
        &["`Inner` has `wide: f32 at offset 4` on sm_80, and `wide: f64 at offset 8` on sm_90"],
    );

    project.edit(
        "kernelsmith.toml",
        "[cuda]",
        "[[source]]\nfiles = ['kernels/k.cu']\nbindings = false\n[cuda]",
    );
    assert_eq!(project.passes().modules[0].interface, None);
    let code = std::fs::read_to_string(project.out_dir().join("kernels.rs")).unwrap();
    assert!(!code.contains("mod types") && !code.contains("mod launch"));
}

#[test]
fn a_family_finds_its_members_by_type_and_says_why_it_cannot() {
    let project = Project::cuda(
        "#include <cuda_fp8.h>
        #define CAST(FROM, TO, NAME) extern \"C\" __global__ void NAME(const FROM* x, TO* y, float bias) {}
        CAST(__nv_fp8_e4m3, float, cast_f8_e4m3_f32) CAST(float, __nv_fp8_e4m3, cast_f32_f8e4m3) CAST(float, int2, cast_f32_int2)
        extern \"C\" __global__ void fill_u8(unsigned char* y) {}
        extern \"C\" __global__ void fill_f32(const float* y) {}",
    );
    project.policy("bindings = true\n[families]\ncast = 'cast_{From}_{To}'\nnone = 'fill{T}'\n");
    assert_has(project.passes().notices.join("\n"), &["the family `none` has no member"]);
    check(
        &project,
        "use kernels::{cuda::k::{families::Cast, int2}, types::F8E4M3};
        const _: [&str; 3] = [<F8E4M3 as Cast<f32>>::KERNEL.name, <f32 as Cast<F8E4M3>>::KERNEL.name, <f32 as Cast<int2>>::KERNEL.name];
        pub fn cast<A: Cast<B>, B>(x: *const A, y: *mut B) -> A::Arguments { A::arguments(x, y, 1.0_f32) }",
    );
    project.edit("kernelsmith.toml", "none = 'fill{T}'", "fill = 'fill_{T}'");
    assert_has(
        project.fails(),
        &[
            "in the family `fill`, `fill_f32` takes `(y: *const f32)`, and `fill_u8` takes `(y: *mut u8)`",
        ],
    );
}

#[test]
fn the_functions_of_a_header_only_library_are_not_declared() {
    let project = Project::new();
    project.policy("bindings = true\n[[source]]\nfiles = ['kernels/k.cu']\nlink = true").write(
        "kernels/k.cu",
        "extern \"C\" __attribute__((weak)) void mark() {}\nextern \"C\" inline void push() {}
        extern \"C\" void launch() { mark(); push(); }",
    );
    assert_eq!(
        super::interface(&project.passes(), "k").functions.keys().collect::<Vec<_>>(),
        ["launch"]
    );
}
