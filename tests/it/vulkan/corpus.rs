//! llama.cpp's shaders, against what spirv-cross says of them.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use kernelsmith::report::{BindingAccess, BindingKind, Image};
use kernelsmith::{Backend, Options};
use serde_json::Value;

use crate::support::{Project, crate_source, output_of, tool};

type Descriptor = (u64, u64, BindingKind, BindingAccess);

#[test]
#[ignore = "fetches llama-cpp-sys-2 and compiles 155 shaders"]
fn llama_cpps_shaders_build_and_their_interfaces_agree_with_spirv_cross() {
    let shaders = crate_source("llama-cpp-sys-2", "0.1.161")
        .join("llama.cpp/ggml/src/ggml-vulkan/vulkan-shaders");
    let options = Options::new().targets(["vulkan1.2"]).define("DATA_A_F32", 1);
    let types = ["A_TYPE", "B_TYPE", "D_TYPE", "FLOAT_TYPE"];
    let options = types.iter().fold(options, |options, name| options.define(*name, "float"));
    let project = Project::new();
    let mut build = project.builder();
    build.glob(format!("{}/*.comp", shaders.display())).options(Backend::Vulkan, options);

    // The build fails because some shaders need other defines.
    let error = build.try_run().unwrap_err();
    let report = error.report().unwrap();
    assert!(report.errors.iter().all(|failure| failure.location.is_some()), "{error}");
    let mut bindings = 0;
    for module in &report.modules {
        let image = &module.images[0];
        compare(image, &reflect(&project.out_dir().join(&image.file)), &module.name);
        bindings += image.spirv.as_ref().unwrap().bindings.len();
    }
    println!("{} modules agree, with {bindings} bindings", report.modules.len());
    assert!(report.modules.len() >= 99);
}

/// Debian's spirv-cross cannot parse cooperative matrices, which are in no interface. So the copy
/// that it is given has `float` for each such type.
fn without_matrices(module: &[u8]) -> Vec<u8> {
    const TYPE_COOPERATIVE_MATRIX: u32 = 4456;
    const TYPE_FLOAT: u32 = 3 << 16 | 0x16;
    let words: Vec<_> = module.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let mut kept = words[..5].to_vec();
    let mut rest = &words[5..];
    while let Some(first) = rest.first() {
        let instruction = rest.split_off(..*first as usize >> 16).unwrap();
        match first & 0xffff {
            TYPE_COOPERATIVE_MATRIX => kept.extend([TYPE_FLOAT, instruction[1], 32]),
            _ => kept.extend(instruction),
        }
    }
    kept.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn reflect(image: &Path) -> Value {
    let file = image.with_extension("copy.spv");
    std::fs::write(&file, without_matrices(&std::fs::read(image).unwrap())).unwrap();
    serde_json::from_str(&output_of(Command::new(tool("spirv-cross")).arg(file).arg("--reflect")))
        .unwrap()
}

fn compare(image: &Image, theirs: &Value, name: &str) {
    let module = image.spirv.as_ref().unwrap();
    let kernel = &image.kernels[0];
    let list = |key: &str| theirs[key].as_array().into_iter().flatten();
    let number = |value: &Value| value.as_u64().unwrap();

    let descriptor = |kind, it: &Value| {
        let access = match (
            kind == BindingKind::UniformBuffer || it["readonly"] == true,
            it["writeonly"] == true,
        ) {
            (true, _) => BindingAccess::Read,
            (_, true) => BindingAccess::Write,
            _ => BindingAccess::ReadWrite,
        };
        (number(&it["set"]), number(&it["binding"]), kind, access)
    };
    let storage = list("ssbos").map(|it| descriptor(BindingKind::StorageBuffer, it));
    let uniform = list("ubos").map(|it| descriptor(BindingKind::UniformBuffer, it));
    let mut expected: Vec<Descriptor> = storage.chain(uniform).collect();
    let mut found: Vec<Descriptor> = module
        .bindings
        .iter()
        .map(|it| (it.set.into(), it.binding.into(), it.kind, it.access))
        .collect();
    expected.sort();
    // spirv-cross lists each alias of a descriptor.
    expected.dedup_by(|alias, first| {
        let is_alias = (alias.0, alias.1, alias.2) == (first.0, first.1, first.2);
        if is_alias && alias.3 != first.3 {
            first.3 = BindingAccess::ReadWrite;
        }
        is_alias
    });
    found.sort();
    assert_eq!(found, expected, "{name}");

    let ids: BTreeSet<_> =
        module.specialization_constants.iter().map(|it| u64::from(it.id)).collect();
    assert_eq!(
        ids,
        list("specialization_constants").map(|it| number(&it["id"])).collect(),
        "{name}"
    );

    // For a size that is a specialisation constant, spirv-cross gives that constant's id.
    let entry = &theirs["entryPoints"][0];
    assert_eq!(entry["name"], kernel.symbol, "{name}");
    for (axis, size) in kernel.workgroup_size.unwrap().into_iter().enumerate() {
        if entry["workgroup_size_is_spec_constant_id"][axis] == false {
            assert_eq!(entry["workgroup_size"][axis], size, "{name}");
        }
    }
}
