//! Builds through the real sccache, with a server and a storage of the test's own.

mod cluster;

use std::net::TcpListener;
use std::process::Command;

use kernelsmith::report::ErrorCode;
use kernelsmith::{Build, Report, for_cli};
use kernelsmith_exec::launcher::LauncherStatus;

use crate::cache::lasting::{LINKED, WITH_PATHS};
use crate::cuda::FILL;
use crate::support::{Project, assert_has, jobs, tool};

/// An sccache server, which its first client starts. It is stopped when this is dropped.
pub(crate) struct Sccache {
    pub(crate) variables: Vec<(&'static str, String)>,
}

impl Sccache {
    /// `configuration` is the text of its file.
    pub(crate) fn new(project: &Project, name: &str, configuration: &str) -> Self {
        project.write(&format!("../{name}/config"), configuration);
        let path = |file: &str| project.home.join(name).join(file).display().to_string();
        let variables = vec![
            ("SCCACHE_CONF", path("config")),
            ("SCCACHE_CACHED_CONF", path("cached-config")),
            ("SCCACHE_DIR", path("storage")),
            ("SCCACHE_SERVER_PORT", free_port().to_string()),
            ("SCCACHE_IDLE_TIMEOUT", "120".to_owned()),
        ];
        Self { variables }
    }

    /// A build with sccache as its launcher, and no cache of its own.
    fn build(&self, project: &Project) -> Build {
        let mut build = project.build();
        for (name, value) in &self.variables {
            build.env(*name, value);
        }
        build.launcher("sccache").cache(false);
        build
    }

    fn status(&self, project: &Project) -> LauncherStatus {
        for_cli::launcher(&self.build(project)).unwrap().unwrap().status.unwrap()
    }
}

impl Drop for Sccache {
    fn drop(&mut self) {
        Command::new("sccache").arg("--stop-server").envs(self.variables.clone()).output().ok();
    }
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// An embedded and a linked CUDA source, which make eight expensive commands.
fn cuda_project() -> Project {
    let project = Project::cuda(WITH_PATHS);
    project.write("kernels/linked.cu", WITH_PATHS).policy(LINKED);
    project
}

fn checkout(project: &Project, name: &str) -> Project {
    let other = project.sibling(name);
    other.copy(&project.root, ".");
    other
}

#[track_caller]
fn assert_same(local: (&Project, &Report), launched: (&Project, &Report)) {
    assert_eq!((&local.1.modules, &local.1.findings), (&launched.1.modules, &launched.1.findings));
    assert!(local.0.all_images(local.1) == launched.0.all_images(launched.1));
}

/// Builds `project` by itself, then two checkouts of it through sccache.
fn a_second_checkout_hits(project: &Project, commands: u64) -> Sccache {
    let local = project.passes();
    let sccache = Sccache::new(project, "sccache", "");
    assert!(local.modules.iter().all(|module| !module.warnings.is_empty()));
    for (name, hits) in [("first", 0), ("second/deeper", commands)] {
        let other = checkout(project, name);
        let report = sccache.build(&other).env("CARGO_INCREMENTAL", "1").try_run().unwrap();
        let status = sccache.status(project);
        assert_eq!((status.misses, status.hits, &*report.notices), (commands, hits, &[][..]));
        assert_same((project, &local), (&other, &report));
    }
    sccache
}

#[test]
#[ignore = "slow: scripts/slow"]
fn cuda_hits_in_another_checkout_with_the_bytes_figures_and_warnings_of_a_local_build() {
    a_second_checkout_hits(&cuda_project(), 8);
}

#[test]
#[ignore = "slow: scripts/large-builds"]
fn hip_hits_in_another_checkout_and_a_moved_warning_gets_its_new_line() {
    let project = Project::new();
    project
        .fixture("hip/address_space.hip")
        .policy("[hip]\ntargets = ['gfx90a']\nflags = ['-Wall']");
    let warns =
        format!("void f() {{ int unused; }}\n{}", project.read("kernels/address_space.hip"));
    project.write("kernels/address_space.hip", &warns);
    // The other commands give the assembly for its generic accesses, and the IR for its barrier.
    let sccache = a_second_checkout_hits(&project, 3);
    let moved =
        sccache.build(project.write("kernels/address_space.hip", format!("\n{warns}"))).try_run();
    assert_eq!(moved.unwrap().modules[0].warnings[0].location.as_ref().unwrap().line, 2);
}

#[test]
fn rustc_wrapper_chooses_sccache_unless_the_launcher_is_off_and_a_cached_build_never_runs_it() {
    let project = Project::cuda(FILL);
    let absent = project.home.join("absent/sccache");
    let notices = |variables: &[(&str, &std::path::Path)], cache| {
        let mut build = project.build();
        for (name, value) in variables {
            build.env(*name, value);
        }
        build.cache(cache).try_run().unwrap().notices.len()
    };
    let wrapper = ("RUSTC_WRAPPER", absent.as_path());
    assert_eq!(notices(&[wrapper], true), 1);
    assert_eq!(notices(&[wrapper], true), 0);
    assert_eq!(notices(&[wrapper, ("KERNELSMITH_LAUNCHER", "off".as_ref())], false), 0);
    assert_eq!(notices(&[("RUSTC_WRAPPER", "/absent/other-wrapper".as_ref())], false), 0);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn an_absent_old_failing_or_lying_sccache_costs_one_warning_and_never_the_build() {
    let project = Project::cuda(FILL);
    let local = project.passes();
    let sccache = Sccache::new(&project, "sccache", "");
    let on_compile = |fault: &str| {
        format!("case $1 in --*) exec '{}' \"$@\" ;; esac; {fault}", tool("sccache").display())
    };
    for (script, part) in [
        (None, "cannot be run"),
        (Some("echo sccache 0.4.0".to_owned()), "it is version 0.4.0, and 0.10 or later is needed"),
        (Some("echo ccache version 4.8".to_owned()), "it is not sccache"),
        (Some(on_compile("echo 'sccache: error: no storage'; exit 2")), "error: no storage"),
        (Some(on_compile("exit 0")), "failed at cicc"),
        (Some(on_compile("\"$@\"; echo junk > module.ptx")), "is unusable"),
    ] {
        let program =
            script.map_or("/absent/sccache".into(), |it| project.script("bin/sccache", &it));
        let other = checkout(&project, "other");
        let report = sccache.build(&other).launcher(program).try_run().unwrap();
        assert_eq!((jobs(&report), report.notices.len()), ((1, 0), 1));
        assert_has(&report.notices[0], &["the launcher", part]);
        assert_same((&project, &local), (&other, &report));
    }
}

#[test]
fn a_failed_read_of_the_storage_is_seen_where_sccache_0_19_counts_it() {
    let project = Project::cuda(FILL);
    let sccache = Sccache::new(&project, "sccache", "");
    // The second time that it is asked for its statistics, they have an error.
    let script = format!(
        "real='{}'\n[ \"$1\" = --show-stats ] && ! mkdir \"$0.asked\" 2> /dev/null || exec \"$real\" \"$@\"\n\
         \"$real\" \"$@\" | sed 's/\"cache_errors\":{{\"counts\":{{/&\"CUDA\":1/'",
        tool("sccache").display()
    );
    let report = sccache.build(&project).launcher(project.script("bin/sccache", &script)).try_run();
    assert_has(report.unwrap().notices.concat(), &["its storage fails"]);
}

#[test]
#[ignore = "slow: scripts/large-builds"]
fn an_error_in_the_source_reads_as_it_does_without_sccache_and_is_not_blamed_on_it() {
    let project = Project::cuda("__global__ void k() { undeclared(); }");
    let sccache = Sccache::new(&project, "sccache", "");
    let error = sccache.build(&project).try_run().unwrap_err();
    assert!(project.commands().iter().any(|command| command.is_launched));
    assert_eq!(
        (error.code(), &*error.report().unwrap().notices),
        (ErrorCode::CompileFailed, &[][..])
    );
    assert_eq!(error.to_string(), project.fails().to_string());
}
