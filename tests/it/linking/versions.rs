//! Sources and targets that depend on the compiler's version, and targets among nvcc's own flags.

use kernelsmith::Backend;

use crate::cuda::{FILL, ptx};
use crate::support::{Project, assert_has, images};

#[test]
fn a_source_and_a_target_follow_the_compiler_s_version_also_in_an_export() {
    let project = Project::cuda(FILL);
    let version = project.builder().compiler(Backend::Cuda).unwrap().compiler.version;
    project.write("kernels/later.cu", "#error for a later nvcc").policy(&format!(
        "[cuda]\ntargets = ['sm_80']\nptx = false\ntargets_by_compiler = {{ sm_90 = '>={version}', sm_999 = '>{version}' }}
        [[source]]\nfiles = ['kernels/later.cu']\ncompiler_version = '>{version}'"
    ));
    let built = project.build().env("KERNELSMITH_EXPORT", "1").try_run().unwrap();
    assert_eq!(built.modules.len(), 1);
    assert_eq!(images(&built), ["cubin sm_80", "cubin sm_90", "fatbin all"]);
    let exported = project.build().env("NVCC", "/nowhere/nvcc").try_run().unwrap();
    assert_eq!(images(&exported), images(&built));

    let mut chosen = project.build();
    chosen.env("CUDA_COMPUTE_CAP", "86");
    assert_eq!(chosen.targets(Backend::Cuda).unwrap(), [kernelsmith::Target::sm(86)]);
    assert_has(
        project.edit("kernelsmith.toml", "'>=", "'~").fails(),
        &["is no range of versions", "kernelsmith.toml:4"],
    );
}

#[test]
fn architectures_among_nvcc_s_flags_become_targets_and_the_other_flags_stay() {
    let project = Project::cuda(FILL);
    let flags = "--generate-code arch=compute_86,code=sm_86 -DVALUE=4321";
    let report = project.build().env("NVCC_APPEND_FLAGS", flags).try_run().unwrap();
    assert_eq!(images(&report), ["cubin sm_86", "ptx compute_86", "fatbin all"]);
    assert_has(ptx(&project, &report), &["4321"]);

    project.policy("[[source]]\nfiles = ['kernels']\nlink = true\nrdc = true");
    let report = project.build().env("NVCC_APPEND_FLAGS", "-arch=sm_89").try_run().unwrap();
    assert_eq!(images(&report), ["object sm_89"]);
    let mut overruled = project.build();
    overruled.env("NVCC_APPEND_FLAGS", "-arch=sm_89").env("CUDA_COMPUTE_CAP", "80");
    assert_eq!(images(&overruled.try_run().unwrap()), ["object sm_80"]);
}
