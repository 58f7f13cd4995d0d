//! Dumps: their contents and file names, and the files that they must not touch.

mod clang;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use kernelsmith::Build;
use kernelsmith::report::{ErrorCode, Format};

use crate::cuda::FILL;
use crate::support::{Project, assert_has};

impl Project {
    pub(crate) fn dump_dir(&self) -> PathBuf {
        self.home.join("dump")
    }

    /// A build of `kernels` that dumps.
    pub(crate) fn dumping(&self) -> Build {
        let mut build = self.build();
        build.dump_dir(self.dump_dir());
        build
    }

    /// The dumped files whose path ends like this.
    pub(crate) fn dumped(&self, ending: &str) -> Vec<PathBuf> {
        let all = walkdir::WalkDir::new(self.dump_dir()).sort_by_file_name().into_iter();
        let files = all.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file());
        files.filter(|file| file.to_str().unwrap().ends_with(ending)).collect()
    }

    /// The text of the one dumped file whose path ends like this.
    #[track_caller]
    pub(crate) fn dumped_text(&self, ending: &str) -> String {
        match &self.dumped(ending)[..] {
            [file] => fs::read_to_string(file).unwrap(),
            _ => panic!("not one file ends in {ending}: {:#?}", self.dumped("")),
        }
    }

    /// The names of the functions that have a file of this stage.
    pub(crate) fn dumped_functions(&self, extension: &str) -> Vec<String> {
        let name = |file: &Path| {
            let (name, stage) = file.file_name()?.to_str()?.split_once('.')?;
            (stage == extension && file.parent()?.ends_with("functions")).then(|| name.to_owned())
        };
        self.dumped(extension).iter().filter_map(|file| name(file)).collect()
    }
}

const THREE: &str = r#"
extern "C" __device__ __noinline__ int helper(int x) { return x * x + 7; }
extern "C" __global__ void one(int* p) { *p = helper(*p); }
extern "C" __global__ void two(int* p) { *p = 2222; }
extern "C" __global__ void three(int* p) { *p = 3333; }
"#;

#[test]
fn each_function_gets_a_file_per_stage_and_the_bytes_stay_the_same() {
    let project = Project::cuda(THREE);
    let plain = project.build().cache(false).try_run().unwrap();
    let plain = project.image(&plain, Format::Fatbin);
    let report = project.dumping().try_run().unwrap();
    assert_eq!(project.image(&report, Format::Fatbin), plain);

    for stage in ["ptx", "sass"] {
        assert_eq!(project.dumped_functions(stage), ["helper", "one", "three", "two"]);
    }
    let two = project.dumped_text("cuda/k/sm_90/functions/two.ptx");
    assert!(two.starts_with(".visible .entry two(") && two.ends_with('}') && !two.contains("3333"));
    assert_has(project.dumped_text("functions/two.sass"), &["two:", "STG", "EXIT"]);
    assert_has(project.dumped_text("module.ii"), &["helper(*p)"]);
    assert_has(project.dumped_text("module.ptx"), &["2222", "3333"]);
    assert_has(project.dumped_text("sm_90/commands.txt"), &["nvcc", "kernels/k.cu"]);
    assert_has(project.dumped_text("sm_90/log.txt"), &["registers"]);

    let files = project.dumped("");
    fs::remove_dir_all(project.dump_dir()).unwrap();
    assert_eq!(project.dumping().try_run().unwrap().jobs.compiled, 0);
    assert_eq!(project.dumped(""), files, "a cached build dumps as a fresh one does");
}

#[test]
#[ignore = "slow: scripts/slow"]
fn overloads_instances_variants_and_targets_never_share_a_file() {
    let long = "x".repeat(400);
    let project = Project::cuda(&format!(
        "template <int N> __global__ void {long}(int* p) {{ *p = N + V; }}\n\
         template __global__ void {long}<1>(int*);\ntemplate __global__ void {long}<2>(int*);\n\
         __global__ void f(int* p) {{ *p = V; }}\n__global__ void f(float* p) {{ *p = V; }}\n"
    ));
    project.policy(
        "[[source]]\nfiles = ['kernels/k.cu']\nvariants = { V = [1, 2] }\n\
         [cuda]\ntargets = ['sm_80', 'sm_90']\n",
    );
    project.dumping().try_run().unwrap();
    let functions = project.dumped_functions("sass");
    assert_eq!((functions.len(), BTreeSet::from_iter(&functions).len()), (16, 4));
}

#[test]
fn crates_and_builds_share_the_folder_and_only_a_modules_old_files_are_removed() {
    let project = Project::cuda(FILL);
    let namesake = project.sibling("other/app");
    namesake.write("kernels/k.cu", FILL).policy("");
    namesake.dumping().try_run().unwrap();
    project.dumping().name("second").try_run().unwrap();
    project.dumping().try_run().unwrap();
    assert_eq!(project.dumped_functions("ptx"), ["fill"; 3]);

    let notes = project.dumped("fill.ptx").into_iter().map(|file| file.with_file_name("my.notes"));
    notes.for_each(|file| fs::write(file, "mine").unwrap());
    project.edit("kernels/k.cu", "void fill", "void pour").policy("[cuda]\ntargets = ['sm_80']");
    project.dumping().try_run().unwrap();
    assert_eq!(project.dumped("sm_90/functions/fill.ptx").len(), 2);
    assert_eq!(project.dumped("sm_80/functions/pour.ptx").len(), 1);
    assert_eq!(project.dumped("my.notes").len(), 3);
}

#[test]
fn a_build_that_a_lint_fails_is_dumped() {
    let project = Project::cuda(FILL);
    project.policy("[lints]\nregisters = { level = 'deny', limit = 1 }\n");
    assert_eq!(project.dumping().try_run().unwrap_err().code(), ErrorCode::PolicyDenied);
    assert_eq!(project.dumped_functions("sass"), ["fill"]);
}

#[test]
fn a_compile_error_says_how_far_the_dump_got() {
    let project = Project::cuda("__global__ void k() { missing(); }");
    let error = project.dumping().try_run().unwrap_err();
    assert_has(error, &[project.dumped("module.ii")[0].to_str().unwrap()]);
    assert_has(project.dumped_text("sm_90/log.txt"), &["missing"]);
}

#[test]
fn a_dump_among_the_sources_is_not_taken_for_sources() {
    let project = Project::cuda(FILL);
    for _ in 0..2 {
        assert_eq!(project.build().dump_dir("kernels/dump").try_run().unwrap().modules.len(), 1);
    }
}
