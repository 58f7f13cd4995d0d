//! Headers from a pinned commit, with local repositories.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use kernelsmith::report::ErrorCode;
use kernelsmith::{Backend, Dependency, for_cli};

use crate::cuda::{FILL, ptx};
use crate::support::{Project, Run, assert_has, jobs, output_of, tool};

struct Repository {
    files: Project,
    url: String,
}

impl Repository {
    /// Two commits. The newer has `include/lib/value.h`, which warns, and a folder of documents.
    fn beside(project: &Project) -> Self {
        let files = project.sibling("upstream");
        let repository = Self { url: format!("file://{}", files.root.display()), files };
        repository.git("init --quiet");
        repository.git("config uploadpack.allowFilter true");
        repository.files.write("docs/manual.txt", "not needed");
        repository.commit_value(1);
        repository.commit_value(2222);
        repository
    }

    fn commit_value(&self, value: u32) {
        let header =
            format!("#warning old\n#define VALUE {value}\ninline void f() {{ int unused; }}\n");
        self.files.write("include/lib/value.h", header);
        self.git("add --all");
        self.git("commit --quiet --message=change");
    }

    fn git(&self, arguments: &str) -> String {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"]);
        output_of(git.args(arguments.split(' ')).current_dir(&self.files.root)).trim().to_owned()
    }

    fn table(&self, rev: &str) -> String {
        format!(
            "[dependencies.my-lib]\ngit = '{}'\nrev = '{rev}'\ninclude = ['include']\n",
            self.url
        )
    }

    fn at_head(&self) -> String {
        self.table(&self.git("rev-parse HEAD"))
    }
}

fn user() -> (Project, Repository) {
    let project = Project::cuda(&format!("#include <lib/value.h>\n{FILL}"));
    let repository = Repository::beside(&project);
    project.policy(&repository.at_head());
    (project, repository)
}

/// The files below the cache's `git` folder, from their checkout's root, without the locks.
fn fetched(project: &Project) -> Vec<PathBuf> {
    let git = project.cache().join("git");
    let all = walkdir::WalkDir::new(&git).min_depth(2).into_iter().flatten();
    let files = all.filter(|entry| entry.file_type().is_file());
    files.map(|file| file.path().strip_prefix(&git).unwrap().iter().skip(1).collect()).collect()
}

/// A `PATH` whose `git` does `before` and then what it is asked.
fn with_git(project: &Project, before: &str) -> String {
    let git =
        project.script("bin/git", &format!("{before}\nexec '{}' \"$@\"", tool("git").display()));
    let path = crate::support::variable("PATH").unwrap();
    format!("{}:{}", git.parent().unwrap().display(), path.to_str().unwrap())
}

#[test]
fn a_commit_is_fetched_once_with_only_its_named_folders_and_its_warnings_are_not_the_users() {
    let (project, repository) = user();
    repository.commit_value(3333);
    // git must not need the file outside the named folders, nor any older commit.
    for object in ["HEAD:docs/manual.txt", "HEAD~2:include/lib/value.h"] {
        let id = repository.git(&format!("rev-parse {object}"));
        fs::remove_file(repository.files.root.join(".git/objects").join(&id[..2]).join(&id[2..]))
            .unwrap();
    }
    let report = project.passes();
    assert_has(ptx(&project, &report), &["2222"]);
    assert_eq!((&*report.findings, &*report.notices), (&[][..], &[][..]));
    assert_eq!(fetched(&project), [PathBuf::from("include/lib/value.h")]);

    fs::remove_dir_all(&repository.files.root).unwrap();
    let other = project.sibling("other");
    assert_eq!(jobs(&other.copy(&project.root, ".").passes()), (0, 1));
}

#[test]
#[ignore = "slow: scripts/large-builds"]
fn hip_and_opencl_get_the_headers_unless_the_dependency_is_for_another_backend() {
    let project = Project::new();
    let repository = Repository::beside(&project);
    project.write("kernels/k.hip", "#include <lib/value.h>\nstatic_assert(VALUE == 2222, \"\");");
    project.write(
        "kernels/k.cl",
        "#include <lib/value.h>\nkernel void k(global int* p) { *p = VALUE; }",
    );
    project.policy("[hip]\ntargets = ['gfx90a']\nflags = ['-Wall', '-Werror=unused-variable']");
    let dependency =
        Dependency::git(&repository.url, repository.git("rev-parse HEAD")).include("include");
    let for_cuda =
        project.build().dependency("lib", dependency.clone().backend(Backend::Cuda)).try_run();
    assert_has(for_cuda.unwrap_err(), &["'lib/value.h' file not found"]);
    assert!(fetched(&project).is_empty());
    assert_eq!(project.build().dependency("lib", dependency).try_run().unwrap().findings, []);
}

#[test]
fn only_a_full_commit_id_a_plain_url_and_folders_inside_the_repository_are_taken() {
    let (project, repository) = user();
    let sound = repository.at_head();
    let head = repository.git("rev-parse HEAD");
    for (old, new, part) in [
        (&*head, "main", "`main` is not a full commit id"),
        (&head, &head[..12], "is not a full commit id"),
        ("['include']", "['../x']", "`../x` is not a folder of the repository"),
        ("['include']", "['/usr']", "`/usr` is not a folder of the repository"),
        ("include = ['include']", "", "`my-lib` has no `include`"),
        ("rev =", "branch =", "unknown key `branch`"),
        ("file://", "--upload-pack=", "is not a repository's URL"),
        ("file://", "ext::sh ", "is not a repository's URL"),
        ("my-lib", "'a/b'", "cannot be the name of a dependency"),
    ] {
        let error = project.policy(&sound.replace(old, new)).fails();
        assert_eq!(error.code(), ErrorCode::InvalidConfig);
        assert_has(error, &[part, "kernelsmith.toml:"]);
    }
}

#[test]
fn a_failure_names_the_url_and_the_variable_and_leaves_nothing_and_a_local_copy_serves() {
    let (project, repository) = user();
    repository.git("tag --annotate --message=one v1");
    for (policy, part) in [
        (repository.table(&"1".repeat(40)), "not our ref"),
        (repository.table(&repository.git("rev-parse v1")), "not a commit's"),
        (repository.at_head().replace("['include']", "['include', 'src']"), "no folder `src`"),
        (
            repository.at_head().replace("upstream", "upstream/gone"),
            "does not appear to be a git repository",
        ),
    ] {
        let error = project.policy(&policy).fails();
        assert_eq!((error.code(), fetched(&project)), (ErrorCode::FetchFailed, Vec::new()));
        assert_has(error, &[part, &repository.url, "KERNELSMITH_DEP_MY_LIB"]);
    }
    let with_copy = |copy| project.build().env("KERNELSMITH_DEP_MY_LIB", copy).try_run();
    assert_has(
        with_copy("kernels").unwrap_err(),
        &["has no folder `include`", "KERNELSMITH_DEP_MY_LIB"],
    );
    for value in [4444, 5555] {
        repository.commit_value(value);
        assert_has(ptx(&project, &with_copy("../upstream").unwrap()), &[&value.to_string()]);
    }
}

#[test]
fn no_hook_or_filter_runs_and_the_repository_of_a_hook_that_started_the_build_is_left_alone() {
    let (project, repository) = user();
    repository.files.write(".gitattributes", "* filter=mark eol=crlf\n");
    repository.commit_value(3333);
    let mark = project.home.join("ran");
    let hook = project.script("hooks/post-checkout", &format!("touch '{}'; cat", mark.display()));
    let hooks = hook.parent().unwrap().display();
    let hook = hook.display();
    project.write(
        "../gitconfig",
        format!("[core]\nhooksPath = {hooks}\n[filter \"mark\"]\nsmudge = {hook}\n"),
    );
    let users = project.home.join("users.git");
    let mut build = project.policy(&repository.at_head()).build();
    build.env("GIT_CONFIG_GLOBAL", project.home.join("gitconfig")).env("GIT_DIR", &users);
    assert_has(ptx(&project, &build.try_run().unwrap()), &["3333"]);
    assert!(!mark.exists() && !users.exists());
}

#[test]
fn an_interrupted_fetch_is_redone_and_concurrent_builds_fetch_once() {
    let (project, repository) = user();
    let killed = with_git(&project, "case \"$*\" in *' checkout '*) kill -TERM $$ ;; esac");
    assert_eq!(
        project.build().env("PATH", killed).try_run().unwrap_err().code(),
        ErrorCode::FetchFailed
    );
    // A build that is itself killed leaves its partial checkout.
    let lock = fs::read_dir(project.cache().join("git")).unwrap().next().unwrap().unwrap().path();
    assert_has(lock.display(), &[&repository.git("rev-parse HEAD")]);
    fs::create_dir_all(lock.with_extension("partial").join("include/lib")).unwrap();
    fs::write(lock.with_extension("partial").join("include/lib/left.h"), "").unwrap();

    let log = project.home.join("fetches");
    let note = format!("case \"$*\" in *--depth*) echo >> '{}'; sleep 0.5 ;; esac", log.display());
    let path = with_git(&project, &note);
    let checkouts = ["a", "b", "c"].map(|name| project.sibling(name));
    std::thread::scope(|scope| {
        for checkout in &checkouts {
            scope.spawn(|| {
                checkout.copy(&project.root, ".").build().env("PATH", &path).try_run().unwrap()
            });
        }
    });
    assert_eq!((fs::read_to_string(log).unwrap().len(), fetched(&project).len()), (1, 1));
}

#[test]
fn cargo_s_offline_setting_forbids_a_fetch_and_not_the_use_of_an_earlier_one() {
    let (project, _repository) = user();
    let error = project.build().env("CARGO_NET_OFFLINE", "true").try_run().unwrap_err();
    assert_has(error, &["offline, as CARGO_NET_OFFLINE is set", "KERNELSMITH_DEP_MY_LIB"]);
    project.write(".cargo/config.toml", "[net]\noffline = true\n");
    assert_has(project.fails(), &["config.toml sets `net.offline`"]);
    fs::remove_dir_all(project.root.join(".cargo")).unwrap();
    // Cargo may need the network for kernelsmith's own dependencies.
    project.consumer("").cargo("fetch").succeeded();
    assert_has(
        project.cargo("check --offline").failed().text,
        &["Cargo was called with `--offline`"],
    );
    assert!(fetched(&project).is_empty());

    project.passes();
    Run::of(&mut project.cargo_command("check --offline")).succeeded();
}

#[test]
fn a_stub_or_an_export_fetches_nothing_and_another_commit_makes_the_export_stale() {
    let (project, repository) = user();
    project.build().stub(true).try_run().unwrap();
    assert!(fetched(&project).is_empty());
    project.build().env("KERNELSMITH_EXPORT", "1").try_run().unwrap();
    assert!(
        !project.read("kernelsmith-export/manifest.json").contains(project.home.to_str().unwrap())
    );

    fs::remove_dir_all(project.cache()).unwrap();
    assert_has(ptx(&project, &project.passes()), &["2222"]);
    assert!(fetched(&project).is_empty());
    repository.commit_value(3333);
    let report = project.policy(&repository.at_head()).passes();
    assert_has(ptx(&project, &report), &["3333"]);
    assert_has(&report.notices[0], &["out of date", "`my-lib`"]);
}

#[test]
fn an_editor_s_check_fetches_only_for_a_source_that_it_parses() {
    let (project, repository) = user();
    let check = || project.build().env("KERNELSMITH_EDITOR", "1").try_run().unwrap();
    project
        .policy(&format!("{}[[source]]\nfiles = 'kernels/*'\nlink = true", repository.at_head()));
    assert!(check().modules[0].stub && fetched(&project).is_empty());
    project.policy(&repository.at_head());
    assert!(check().modules[0].stub && !fetched(&project).is_empty());
}

#[test]
fn with_the_cache_off_the_headers_go_to_out_dir() {
    let (project, _repository) = user();
    assert_has(ptx(&project, &project.build().cache(false).try_run().unwrap()), &["2222"]);
    assert!(!project.cache().exists() && project.out_dir().join("kernelsmith/git").exists());
}

#[test]
fn a_checkout_that_has_changed_is_fetched_again_and_clearing_the_cache_removes_it() {
    let (project, _repository) = user();
    project.passes();
    let git = project.cache().join("git");
    let mut entries = fs::read_dir(&git).unwrap().map(|entry| entry.unwrap().path());
    let checkout = entries.find(|path| path.is_dir()).unwrap();
    for damaged in ["include/lib/value.h", "include/cuda_fp16.h"] {
        fs::write(checkout.join(damaged), "").unwrap();
        let report = project.passes();
        assert_has(ptx(&project, &report), &["2222"]);
        assert_has(&report.notices[0], &["`my-lib`", "fetched again"]);
        assert_eq!(fetched(&project), [PathBuf::from("include/lib/value.h")]);
    }

    project.write("../cache/git/mine/notes.txt", "");
    for_cli::clear_cache(&project.build()).unwrap();
    assert_eq!(fetched(&project), [PathBuf::from("notes.txt")]);
}

#[test]
fn a_link_gives_its_target_or_an_error_and_never_another_header_of_its_name() {
    let project = Project::cuda(&format!("#include <lib/linked.h>\n{FILL}"));
    project.write("other/lib/linked.h", "#define VALUE 9").write("other/lib/dead.h", "");
    let repository = Repository::beside(&project);
    repository.files.write("src/deep [1]/real.h", "#define VALUE 4444");
    for (link, target) in [
        ("public", "include"),
        ("shortcut", "src/deep [1]"),
        ("include/lib/linked.h", "../../shortcut/real.h"),
        ("include/lib/dead.h", "../../../outside.h"),
    ] {
        symlink(target, repository.files.root.join(link)).unwrap();
    }
    repository.commit_value(3333);
    let table = repository.at_head().replace("['include']", "['public']");
    project.policy(&format!(
        "{table}[cuda]\ntargets = 'sm_90'\nflags = '-Xcompiler=-idirafter,other'"
    ));
    assert_has(ptx(&project, &project.passes()), &["4444"]);
    assert!(!fetched(&project).iter().any(|file| file.starts_with("docs")));
    let error = project.edit("kernels/k.cu", "linked.h", "dead.h").fails();
    assert_has(error, &["a link to a file that the pinned commit does not have"]);
}

#[test]
fn a_folder_in_a_submodule_is_refused_with_the_commit_to_pin() {
    let (project, repository) = user();
    let commit = "7".repeat(40);
    repository.git(&format!("update-index --add --cacheinfo 160000,{commit},third/cub"));
    repository.git("commit --quiet --message=submodule");
    for folder in ["'third/cub'", "'third/cub/include'"] {
        let error = project.policy(&repository.at_head().replace("'include'", folder)).fails();
        assert_eq!(error.code(), ErrorCode::FetchFailed);
        assert_has(error, &["`third/cub` is a git submodule", &format!("`rev = \"{commit}\"`")]);
    }
}

#[test]
fn a_local_copy_is_neither_exported_as_the_commit_nor_ignored_for_an_export() {
    let (project, repository) = user();
    project.build().env("KERNELSMITH_EXPORT", "1").try_run().unwrap();
    repository.commit_value(3333);
    let mut build = project.build();
    let report = build.env("KERNELSMITH_DEP_MY_LIB", "../upstream").try_run().unwrap();
    assert_has(ptx(&project, &report), &["3333"]);
    let error = build.env("KERNELSMITH_EXPORT", "1").try_run().unwrap_err();
    assert_has(error, &["bad-export", "KERNELSMITH_DEP_MY_LIB names a copy"]);
}
