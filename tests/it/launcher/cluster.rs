//! A real Redis, and a real sccache-dist scheduler and server, on 127.0.0.1. Run `scripts/cluster`.

use std::fs;
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use kernelsmith::Report;
use kernelsmith_exec::launcher::Cluster;
use kernelsmith_model::protocol::Event;

use super::{Sccache, assert_same, checkout, cuda_project, free_port};
use crate::cache::lasting::{WITH_PATHS, copy_of_toolkit};
use crate::support::{Project, assert_has, output_of, tool, wait_until};

/// A server, which is killed when this is dropped.
struct Daemon(Child);

impl Daemon {
    fn start(command: &mut Command, port: u16) -> Self {
        let quiet = command.env("SCCACHE_NO_DAEMON", "1").stdout(Stdio::null());
        let daemon = Self(quiet.spawn().unwrap());
        wait_until(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
        daemon
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// The server, and the clients' configuration.
fn redis() -> (Daemon, String) {
    let port = free_port();
    let mut command = Command::new(tool("redis-server"));
    command.args(["--bind", "127.0.0.1", "--save", "", "--port", &port.to_string()]);
    (
        Daemon::start(&mut command, port),
        format!("[cache.redis]\nendpoint = 'redis://127.0.0.1:{port}'\n"),
    )
}

/// The scheduler, the build server, and the clients' configuration.
fn cluster(project: &Project) -> (Daemon, Daemon, String) {
    let home = project.home.display();
    let front = free_port();
    let back = free_port();
    let url = format!("scheduler_url = 'http://127.0.0.1:{front}'");
    let token = "{ type = 'token', token = 'test' }";
    let start = |role: &str, port, rest: String| {
        project
            .write(&format!("../{role}.toml"), format!("public_addr = '127.0.0.1:{port}'\n{rest}"));
        let mut command = Command::new(tool("sccache-dist"));
        Daemon::start(command.args([role, "--config", &format!("{home}/{role}.toml")]), port)
    };
    let scheduler =
        start("scheduler", front, format!("client_auth = {token}\nserver_auth = {token}"));
    let builder = format!(
        "type = 'overlay'\nbuild_dir = '{home}/builds'\nbwrap_path = '{}'",
        tool("bwrap").display()
    );
    let rest = format!(
        "{url}\nscheduler_auth = {token}\ncache_dir = '{home}/toolchains'\n[builder]\n{builder}"
    );
    let server = start("server", back, rest);
    (scheduler, server, format!("[dist]\n{url}\nauth = {token}\ncache_dir = '{home}/packaged'\n"))
}

fn connected(project: &Project, configuration: &str) -> Sccache {
    let sccache = Sccache::new(project, "sccache", configuration);
    wait_until(|| matches!(sccache.status(project).cluster, Cluster::Connected { servers: 1, .. }));
    sccache
}

fn events(project: &Project) -> Vec<Event> {
    let lines = fs::read_to_string(project.home.join("progress")).unwrap_or_default();
    lines.lines().flat_map(serde_json::from_str).collect()
}

/// Builds a checkout through `sccache`, and does `fault` while its first cicc runs.
fn survives(project: &Project, sccache: &Sccache, fault: impl FnOnce() + Send) -> Report {
    let local = project.passes();
    let other = checkout(project, "other");
    let is_cicc = |event: &Event| matches!(event, Event::Working { stage, .. } if stage == "cicc");
    let report = std::thread::scope(|scope| {
        scope.spawn(|| {
            wait_until(|| events(project).iter().any(is_cicc));
            fault();
        });
        sccache
            .build(&other)
            .env("KERNELSMITH_PROGRESS", project.home.join("progress"))
            .try_run()
            .unwrap()
    });
    assert_same((project, &local), (&other, &report));
    assert_eq!(report.notices.len(), 1, "{:?}", report.notices);
    report
}

#[test]
#[ignore = "starts Redis"]
fn redis_serves_a_machine_with_another_server_checkout_and_toolkit_folder() {
    let (project, (_redis, configuration)) = (cuda_project(), redis());
    let [first, second] =
        ["first", "second"].map(|name| Sccache::new(&project, name, &configuration));
    let cold = first.build(&project).try_run().unwrap();
    let other = checkout(&project, "other");
    let warm = second.build(&other).env("NVCC", copy_of_toolkit(&project)).try_run().unwrap();
    let status = second.status(&project);
    assert_eq!((status.hits, status.misses, &*warm.notices), (8, 0, &[][..]));
    assert_has(status.storage, &["redis"]);
    assert!(project.all_images(&cold) == other.all_images(&warm) && cold.findings == warm.findings);
}

#[test]
#[ignore = "starts a cluster"]
fn the_cluster_gives_the_results_of_a_local_build() {
    let project = cuda_project();
    let (_scheduler, _server, configuration) = cluster(&project);
    let sccache = connected(&project, &configuration);
    let other = checkout(&project, "other");
    let report = sccache.build(&other).try_run().unwrap();
    let status = sccache.status(&project);
    assert_eq!((status.misses, status.cluster_errors, &*report.notices), (8, 0, &[][..]));
    assert_same((&project, &project.passes()), (&other, &report));
    let mut statistics = Command::new("sccache");
    let statistics = output_of(statistics.arg("--show-stats").envs(sccache.variables.clone()));
    assert_has(statistics, &["Successful distributed compiles"]);
}

#[test]
#[ignore = "starts a cluster"]
fn a_remote_command_leaves_its_local_slot_to_the_next_job() {
    let project = Project::cuda(WITH_PATHS);
    project.write("kernels/second.cu", WITH_PATHS);
    let (_scheduler, _server, configuration) = cluster(&project);
    let sccache = connected(&project, &configuration);
    let mut build = sccache.build(&project);
    build.jobs(1).env("KERNELSMITH_PROGRESS", project.home.join("progress")).try_run().unwrap();
    let events = events(&project);
    let second_start = events.iter().position(|it| matches!(it, Event::Job { number: 2, .. }));
    let first_end = events.iter().position(|it| matches!(it, Event::Finished { .. }));
    assert!(second_start.unwrap() < first_end.unwrap(), "{events:?}");
}

#[test]
#[ignore = "starts Redis"]
fn a_build_survives_the_death_of_redis() {
    let (project, (redis, configuration)) = (cuda_project(), redis());
    let report =
        survives(&project, &Sccache::new(&project, "sccache", &configuration), || drop(redis));
    assert_has(&report.notices[0], &["its storage fails"]);
    let afterwards =
        Sccache::new(&project, "late", &configuration).build(&project).try_run().unwrap();
    assert_eq!(afterwards.notices.len(), 1);
}

#[test]
#[ignore = "starts a cluster"]
fn a_build_survives_the_death_of_the_build_server() {
    let project = cuda_project();
    let (_scheduler, server, configuration) = cluster(&project);
    let report = survives(&project, &connected(&project, &configuration), || drop(server));
    assert_has(&report.notices[0], &["its cluster did not take every command"]);
}

#[test]
#[ignore = "starts a cluster"]
fn a_build_survives_the_death_of_the_scheduler() {
    let project = cuda_project();
    let (scheduler, _server, configuration) = cluster(&project);
    let report = survives(&project, &connected(&project, &configuration), || drop(scheduler));
    assert_has(&report.notices[0], &["its cluster"]);
}

#[test]
#[ignore = "kills sccache"]
fn a_build_survives_the_death_of_sccache_s_own_server() {
    let project = cuda_project();
    let sccache = Sccache::new(&project, "sccache", "");
    let port = sccache.variables.iter().find(|(name, _)| name.ends_with("PORT")).unwrap();
    let mut command = Command::new("sccache");
    command.envs(sccache.variables.clone()).env("SCCACHE_START_SERVER", "1");
    let server = Daemon::start(&mut command, port.1.parse().unwrap());
    assert_has(&survives(&project, &sccache, || drop(server)).notices[0], &["the launcher"]);
}
