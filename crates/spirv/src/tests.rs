use kernelsmith_model::{
    BindingAccess, BindingKind, DynamicStack, Excuse, Image, Kernel, ParameterKind, SortedSet,
    Target,
};
use kernelsmith_testing::vendor::run;

use crate::read;

const CLANG: &str = "clang --target=spirv64 -cl-std=CL2.0 -c -o OUT -x cl";
const GLSLC: &str = "glslc -fshader-stage=compute -o OUT";
const INTERFACE: &str = "fixtures/spirv/interface.comp";

fn compile(line: &str, source: &str) -> Image {
    read(&run(line, source).file, Target::Spirv64).unwrap()
}

fn opencl(source: &str) -> Image {
    compile(&format!("{CLANG} -O2 -fno-discard-value-names IN"), source)
}

fn kernel<'a>(image: &'a Image, name: &str) -> &'a Kernel {
    image.kernels.iter().find(|kernel| kernel.name == name).unwrap()
}

fn flagged(image: &Image) -> Vec<&str> {
    let flagged = image.kernels.iter().filter(|kernel| kernel.unexcused_sites().next().is_some());
    flagged.map(|kernel| &*kernel.name).collect()
}

#[test]
fn only_a_pointer_of_two_spaces_is_flagged_in_plain_opencl() {
    let image = compile(&format!("{CLANG} -O2 fixtures/opencl/address_space.cl"), "");
    assert_eq!(image.kernels.len(), 4);
    assert_eq!(flagged(&image), ["local_or_global"]);
    assert_eq!(kernel(&image, "direct").generic_accesses, Some(0));
    let helped = kernel(&image, "through_helper");
    assert_eq!(helped.generic_accesses, Some(2));
    assert!(helped.generic_sites.iter().all(|site| site.excuse == Some(Excuse::Inferred)));
}

#[test]
fn origins_are_traced_through_calls_returns_loops_and_variables() {
    for level in ["-O0", "-O2"] {
        let image = compile(&format!("{CLANG} {level} fixtures/opencl/origins.cl"), "");
        let names = image.kernels.iter().map(|kernel| &*kernel.name);
        let bad: Vec<_> = names.filter(|name| name.starts_with("bad_")).collect();
        assert_eq!((flagged(&image), 6), (bad.clone(), bad.len()), "{level}");
        for site in image.kernels.iter().flat_map(Kernel::unexcused_sites) {
            assert_eq!((site.argument, site.cure.is_some()), (Some(1), true), "{level} {site:?}");
        }
    }
}

#[test]
fn a_struct_member_of_generic_pointer_type_is_flagged() {
    let image = compile("spirv-as fixtures/spirv/generic_member.spvasm -o OUT", "");
    assert_eq!(flagged(&image), ["by_reference", "by_value"]);
}

#[test]
fn a_call_through_a_pointer_is_followed_and_leaves_the_stack_unbounded() {
    let image = compile("spirv-as fixtures/spirv/function_pointer.spvasm -o OUT", "");
    let indirect = kernel(&image, "indirect");
    assert_eq!(indirect.unexcused_sites().map(|site| site.argument).collect::<Vec<_>>(), [Some(0)]);
    assert_eq!(indirect.dynamic_stack, Some(DynamicStack::Unexplained));
}

#[test]
fn arguments_local_memory_and_workgroup_size_are_reported() {
    let image = opencl(
        "struct Pair { char tag; long value; };
         __attribute__((reqd_work_group_size(8, 4, 1)))
         kernel void k(global float* out, local float* extra, constant float* table, char flag,
                       float3 shift, struct Pair pair) {
           local float tile[32];
           size_t i = get_local_id(0);
           tile[i] = extra[i] = table[i] + shift.z + flag + pair.value;
           barrier(CLK_LOCAL_MEM_FENCE);
           out[i] = tile[i ^ 1];
         }",
    );
    let kernel = &image.kernels[0];
    let parameters = kernel.parameters.iter().flatten();
    let seen: Vec<_> = parameters
        .map(|it| (it.name.as_deref().unwrap(), it.kind.unwrap(), it.size.unwrap()))
        .collect();
    let expected = [
        ("out", ParameterKind::Global, 8),
        ("extra", ParameterKind::Local, 8),
        ("table", ParameterKind::Constant, 8),
        ("flag", ParameterKind::Value, 1),
        ("shift", ParameterKind::Value, 16),
        ("pair", ParameterKind::Value, 16),
    ];
    assert_eq!(seen, expected);
    assert_eq!((kernel.parameter_bytes, kernel.shared_bytes), (Some(64), Some(128)));
    assert_eq!((kernel.workgroup_size, kernel.registers), (Some([8, 4, 1]), None));
}

#[test]
fn a_stray_double_counts_and_double_data_does_not() {
    let image = opencl(
        "kernel void stray(global float* p) { p[0] *= 0.1; }
         kernel void meant(global double* p) { p[0] *= 0.1; }
         kernel void prints(global float* p) { printf(\"%f\", sin(p[0])); }",
    );
    let counts = ["stray", "meant", "prints"].map(|name| kernel(&image, name).double_operations);
    assert_eq!(counts, [Some(1), Some(0), Some(0)]);
    assert!(image.spirv.unwrap().capabilities.contains(&"Float64".to_owned()));
}

#[test]
fn recursion_makes_the_stack_dynamic() {
    let image = opencl(
        "int fib(int* n, int k) { return k < 2 ? *n : fib(n, k - 1) * fib(n, k - 2) + k; }
         kernel void deep(global int* p) { *p = fib(p, *p); }
         kernel void flat(global int* p) { *p = 1; }",
    );
    assert_eq!(kernel(&image, "deep").dynamic_stack, Some(DynamicStack::Recursion));
    assert_eq!(kernel(&image, "flat").dynamic_stack, Some(DynamicStack::No));
    assert!(flagged(&image).is_empty());
}

#[test]
fn the_header_equals_the_disassemblers() {
    let bytes = run(&format!("{CLANG} -O2 fixtures/opencl/address_space.cl"), "").file;
    let text = run("spirv-dis --no-indent IN", &bytes).log;
    let spirv = read(&bytes, Target::Spirv64).unwrap().spirv.unwrap();
    let declared: SortedSet<_> =
        text.lines().filter_map(|it| it.strip_prefix("OpCapability ")).collect();
    assert!(spirv.capabilities.iter().eq(declared));
    assert!(text.contains(&format!("; Version: {}\n", spirv.version)));
    assert!(text.contains(&format!("{}; {}\n", spirv.generator, spirv.generator_version)));
    assert!(
        text.contains(&format!(
            "OpMemoryModel {} {}\n",
            spirv.addressing_model, spirv.memory_model
        ))
    );
}

#[test]
fn bindings_and_constants_agree_with_spirv_cross() {
    for environment in ["vulkan1.0", "vulkan1.3"] {
        let bytes = run(&format!("{GLSLC} --target-env={environment} {INTERFACE}"), "").file;
        let reflected: serde_json::Value =
            serde_json::from_str(&run("spirv-cross IN --reflect", &bytes).log).unwrap();
        let spirv = read(&bytes, Target::Vulkan(0)).unwrap().spirv.unwrap();
        let lists = reflected.as_object().unwrap().values().filter_map(|list| list.as_array());
        assert_eq!(
            lists.flatten().filter(|it| it["binding"].is_u64()).count(),
            spirv.bindings.len()
        );
        for ours in &spirv.bindings {
            let list = match ours.kind {
                BindingKind::UniformBuffer => "ubos",
                BindingKind::StorageBuffer => "ssbos",
                BindingKind::Sampler => "separate_samplers",
                BindingKind::SampledImage => "separate_images",
                // SPIR-V 1.6 has no buffer that comes with a sampler.
                BindingKind::UniformTexelBuffer if spirv.version.minor >= 6 => "separate_images",
                BindingKind::StorageImage | BindingKind::StorageTexelBuffer => "images",
                _ => "textures",
            };
            let mut list = reflected[list].as_array().unwrap().iter();
            let theirs =
                list.find(|it| it["set"] == ours.set && it["binding"] == ours.binding).unwrap();
            assert_eq!(theirs["array"][0].as_u64().unwrap_or(1), u64::from(ours.count.unwrap()));
            assert_eq!(theirs["writeonly"] == true, ours.access == BindingAccess::Write);
            if ours.kind == BindingKind::StorageBuffer {
                assert_eq!(theirs["readonly"] == true, ours.access == BindingAccess::Read);
            }
        }
        let constants = spirv.specialization_constants.iter();
        let constants: Vec<_> =
            constants.map(|it| format!("{} {} {}", it.id, it.scalar, it.default)).collect();
        assert_eq!(constants, ["0 u32 1", "1 u32 24", "2 i32 -3", "3 f32 1.5", "4 bool true"]);
    }
}

#[test]
fn a_shader_lists_only_what_it_uses() {
    for environment in ["vulkan1.0", "vulkan1.3"] {
        let image = compile(&format!("{GLSLC} --target-env={environment} {INTERFACE}"), "");
        let kernel = &image.kernels[0];
        let shader = image.kernels[0].shader.as_ref().unwrap();
        let used: Vec<_> = shader.bindings.iter().map(|it| it.name.as_deref().unwrap()).collect();
        let expected =
            "Source sink counters camera combined separate nearest picture texels stored";
        assert_eq!((used.join(" "), &*shader.stage), (expected.to_owned(), "compute"));
        let push = shader.push_constants.as_ref().unwrap();
        assert_eq!((push.offset, push.size, kernel.parameter_bytes), (16, Some(64), Some(80)));
        // 49 floats, padding to 16 bytes, and two vectors of 16.
        assert_eq!((kernel.shared_bytes, kernel.workgroup_size), (Some(240), Some([1, 2, 1])));
        assert_eq!(kernel.generic_accesses, Some(0));
    }
}

#[test]
fn constant_vectors_are_evaluated_component_by_component() {
    for (length, floats) in [
        ("(BIG ? uvec2(16384, 1) : uvec2(8192, 1)).x", 16384),
        ("(gl_WorkGroupSize + uvec3(2)).y", 6),
        ("(gl_WorkGroupSize.zyx * uvec3(3, 5, 7)).z", 7),
        ("(-ivec2(N, -9) / ivec2(2)).y", 4),
    ] {
        let source = format!(
            "#version 450
             layout(local_size_x_id = 0, local_size_y = 4, local_size_z = 2) in;
             layout(constant_id = 1) const bool BIG = true;
             layout(constant_id = 2) const int N = 3;
             shared float tile[{length}];
             void main() {{ tile[gl_LocalInvocationIndex] = 1; }}"
        );
        let image = compile(&format!("{GLSLC} IN"), &source);
        assert_eq!(image.kernels[0].shared_bytes, Some(4 * floats), "{length}");
    }
}

#[test]
fn lines_are_used_where_a_module_has_them() {
    let source = "#version 450\nlayout(binding = 0) buffer B { float v; };\nvoid main() {\nv = float(v * 0.1lf);\n}";
    let image = compile(&format!("{GLSLC} -g IN"), source);
    let lines: Vec<_> = image.kernels[0].double_sites.iter().map(|site| site.line).collect();
    assert_eq!((lines, image.kernels[0].location.as_ref().unwrap().line), (vec![4], 3));
}

#[test]
fn what_is_unknown_is_shown_by_number() {
    let mut bytes = run(&format!("{GLSLC} {INTERFACE}"), "").file;
    let capability_then_opcode = [(2 << 16) + 17, 54321, (2 << 16) + 65000, 7_u32];
    bytes.splice(20..20, capability_then_opcode.into_iter().flat_map(u32::to_le_bytes));
    let image = read(&bytes, Target::Vulkan(0)).unwrap();
    let spirv = image.spirv.as_ref().unwrap();
    assert_eq!((&*spirv.capabilities[0], &*spirv.unknown_opcodes), ("54321", &[65000][..]));
    assert_eq!(image.kernels[0].shared_bytes, Some(240));

    bytes.chunks_mut(4).for_each(<[u8]>::reverse);
    assert_eq!(read(&bytes, Target::Vulkan(0)).unwrap(), image);
}

#[test]
fn damaged_modules_give_an_error_or_an_answer_and_never_a_panic() {
    for line in
        [format!("{GLSLC} {INTERFACE}"), format!("{CLANG} -O2 fixtures/opencl/address_space.cl")]
    {
        let bytes = run(&line, "").file;
        for length in [0, 3, 19, 20, bytes.len() - 4, bytes.len() - 1] {
            assert!(read(&bytes[..length], Target::Spirv64).is_err(), "{length}");
        }
        for (at, word) in (0..bytes.len()).step_by(4).zip([0, 1, 7, 30, u32::MAX].iter().cycle()) {
            let mut damaged = bytes.clone();
            damaged[at..at + 4].copy_from_slice(&word.to_le_bytes());
            let _ = read(&damaged, Target::Spirv64);
        }
    }
}

#[test]
fn a_module_that_lacks_a_callee_is_malformed_and_one_that_imports_it_is_not() {
    let source =
        "#version 450\nshared float tile[64];\nvoid f() { tile[0] = 1; }\nvoid main() { f(); }";
    let bytes = run(&format!("{GLSLC} IN"), source).file;
    let function_end = (1 << 16 | spirv::Op::FunctionEnd as u32).to_le_bytes();
    let words_of_main = bytes.chunks(4).position(|word| word == function_end).unwrap() + 1;
    let error = read(&bytes[..4 * words_of_main], Target::Vulkan(0)).unwrap_err();
    assert!(error.0.contains("no such function"), "{error}");

    let image = opencl("int elsewhere(void); kernel void k(global int* p) { *p = elsewhere(); }");
    assert_eq!(image.kernels[0].shared_bytes, Some(0));
}
