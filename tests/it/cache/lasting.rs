//! What the compilers made outlives a failure, kernelsmith's version and the toolkit's folder.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use kernelsmith::Backend;
use kernelsmith_model::{Blob, binary};

use crate::cuda::FILL;
use crate::support::{Project, assert_has, jobs, output_of, tool};

/// It warns, and has the paths of a toolkit's header and of its own file in its code.
pub(crate) const WITH_PATHS: &str = "#include <cassert>\n#include <cuda_awbarrier_primitives.h>\n\
    static __device__ __noinline__ float wave(float* x) { int unused; assert(x); return sinf(*x); }\n\
    extern \"C\" __global__ void paths(float* x, __mbarrier_t* b, unsigned n) { __mbarrier_init(b, n); *x = wave(x); }\n\
    extern \"C\" void launch(float* x) { paths<<<1, 1>>>(x, 0, 1); }\n";

pub(crate) const LINKED: &str = "[[source]]\nfiles = 'kernels/linked.*'\nlink = true\n";

/// The layout of a raw result: what was printed, where, the aliases of folders, and the files. Other
/// versions of kernelsmith read it, so if it changes, the namespace of the lasting store must too.
type RawResult = (String, String, (Vec<(String, String)>, Vec<Blob>));

/// Removes all that another version of kernelsmith would not find.
fn upgrade(project: &Project) {
    let entries = walkdir::WalkDir::new(project.cache()).into_iter().flatten();
    for file in entries.filter(|entry| entry.file_type().is_file()) {
        let after_checksum = fs::read(file.path()).unwrap().split_off(32);
        if binary::decode::<RawResult>(after_checksum.into()).is_none() {
            fs::remove_file(file.path()).unwrap();
        }
    }
}

fn stages(project: &Project) -> Vec<String> {
    let mut stages: Vec<_> = project.commands().into_iter().map(|command| command.stage).collect();
    stages.sort();
    stages.dedup();
    stages
}

#[test]
#[ignore = "slow: scripts/large-builds"]
fn after_an_upgrade_cuda_hip_opencl_and_sycl_are_measured_again_and_not_compiled() {
    let project = Project::cuda(WITH_PATHS);
    project
        .write("kernels/linked.cu", WITH_PATHS)
        .fixture("hip/address_space.hip")
        .fixture("opencl/spill.cl");
    project.write("kernels/linked.hip", format!("#include <hip/hip_runtime.h>\n{FILL}"));
    project.write("kernels/k.sycl.cpp", "template <class Name, class F> [[clang::sycl_kernel]] void start(const F& f) { f(); }\nvoid host() { start<class Empty>([] {}); }");
    project.policy(&format!("{LINKED}[hip]\ntargets = ['gfx90a']"));
    let cold = project.passes();
    assert_eq!(jobs(&cold), (6, 0));

    upgrade(&project);
    let other = project.sibling("other");
    let again = other.copy(&project.root, ".").passes();
    assert_eq!(
        stages(&other),
        [
            "declarations",
            "fatbinary",
            "llvm-objdump",
            "nvcc",
            "nvdisasm",
            "preprocess",
            "spirv-val"
        ]
    );
    assert_eq!((jobs(&again), &again.modules), ((0, 6), &cold.modules));
    assert!(other.all_images(&again) == project.all_images(&cold));
}

#[test]
#[ignore = "slow: scripts/large-builds"]
fn after_an_upgrade_no_shard_is_compiled_again() {
    let project = Project::new();
    project.fixture("cuda/shards.cu").policy(LINKED);
    project.write("kernels/linked.cu", project.read("kernels/shards.cu")).passes();
    assert!(project.commands().iter().filter(|command| command.stage == "cicc").count() > 6);

    upgrade(&project);
    // The commands run in other folders than before, since there are fewer.
    let other = project.sibling("other");
    other.copy(&project.root, ".").passes();
    assert_eq!(stages(&other), ["fatbinary", "nvcc", "preprocess"]);
}

/// The parts of the CUDA toolkit that compile, with today's date. Returns their nvcc.
pub(crate) fn copy_of_toolkit(project: &Project) -> PathBuf {
    let nvcc = tool("nvcc").canonicalize().unwrap();
    let copy = project.home.join("toolkit");
    let parts = "bin/nvcc* bin/ptxas bin/fatbinary bin/cudafe++ bin/nvdisasm nvvm/bin nvvm/libdevice \
                 targets/*/include targets/*/bin targets/*/nvvm";
    let script = format!("mkdir \"$0\" && cp -RP --parents $(ls -d {parts} 2> /dev/null) \"$0\"");
    let root = nvcc.ancestors().nth(2).unwrap();
    output_of(Command::new("sh").args(["-c", &script]).arg(&copy).current_dir(root));
    copy.join("bin/nvcc")
}

#[test]
#[ignore = "slow: scripts/large-builds"]
fn a_restored_cache_serves_the_same_toolkit_under_another_path_and_date_and_no_other() {
    let project = Project::cuda(WITH_PATHS);
    let cold = project.write("kernels/linked.cu", WITH_PATHS).policy(LINKED).passes();
    assert_has(crate::cuda::ptx(&project, &cold), &["__assertfail"]);

    let other = project.sibling("other");
    let nvcc = copy_of_toolkit(&project);
    other.copy(&project.root, ".").copy(&project.cache(), "../restored");
    let mut build = other.build();
    build.env("NVCC", &nvcc).cache_dir("../restored");
    let headers = build.compiler(Backend::Cuda).unwrap().include_dirs;
    assert!(headers.iter().all(|folder| folder.starts_with(&project.home)), "{headers:?}");
    let restored = build.try_run().unwrap();
    assert_eq!((jobs(&restored), &restored.findings), ((0, 2), &cold.findings));
    assert!(other.all_images(&restored) == project.all_images(&cold));

    let ptxas = nvcc.with_file_name("ptxas");
    output_of(Command::new("truncate").arg("--size=+1").arg(ptxas));
    fs::remove_file(other.root.join("kernels/linked.cu")).unwrap();
    other.policy("");
    assert_eq!(jobs(&build.try_run().unwrap()), (1, 0));
    fs::remove_dir_all(project.home.join("toolkit")).unwrap();
}

#[test]
fn a_linked_source_names_a_blamed_parameter_without_a_second_run_of_the_front_end() {
    let project = Project::new();
    let source = "typedef struct { float* all; } Rows;\n\
        __global__ void gather(int n, Rows rows) { __shared__ float tile[64]; tile[threadIdx.x] = n;\n\
        __syncthreads(); float* either = n ? tile : rows.all; either[threadIdx.x] += either[n]; }";
    let report = project.write("kernels/linked.cu", source).policy(LINKED).passes();
    let kernel = crate::support::kernel(&report, "gather");
    let names = kernel.parameters.iter().flatten().map(|parameter| parameter.name.as_deref());
    assert!(names.eq([Some("n"), Some("rows")]), "{kernel:?}");
    assert!(!stages(&project).contains(&"declarations".to_owned()));
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_build_that_fails_at_its_last_command_keeps_all_that_came_before() {
    let project = Project::new();
    project.write("kernels/linked.cu", FILL).policy(LINKED);
    let fault = project.home.join("fault");
    let gcc = tool("g++");
    let script = format!(
        "case \" $* \" in *' -c '*) [ -e '{}' ] && exit 1 ;; esac; exec '{}' \"$@\"",
        fault.display(),
        gcc.display()
    );
    let mut build = project.build();
    build.env("NVCC_CCBIN", project.script("bin/g++", &script));
    fs::write(&fault, "").unwrap();
    build.try_run().unwrap_err();
    assert_has(stages(&project).join(" "), &["cicc cudafe++", "ptxas"]);
    fs::remove_file(&fault).unwrap();
    build.try_run().unwrap();
    assert_eq!(stages(&project), ["fatbinary", "host compiler", "nvcc", "preprocess"]);
}

#[test]
fn a_vulkan_compiler_under_another_path_and_date_hits() {
    let project = Project::new();
    project.write("kernels/k.comp", "#version 450\nvoid main() {}");
    let run = format!("exec '{}' \"$@\"", tool("glslc").display());
    for (folder, script, expected) in
        [("a", &run, (1, 0)), ("b", &run, (0, 1)), ("c", &format!("{run} "), (1, 0))]
    {
        let glslc = kernelsmith::Options::new()
            .compiler(project.script(&format!("{folder}/glslc"), script));
        assert_eq!(
            jobs(&project.build().options(Backend::Vulkan, glslc).try_run().unwrap()),
            expected
        );
    }
}
