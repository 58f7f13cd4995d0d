//! Selects the Cargo package, and has Cargo run its build script.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use kernelsmith::tool;
use serde::Deserialize;

use super::Variables;
use super::progress::{Progress, Statuses};
use crate::terminal;

#[derive(Args)]
#[command(next_help_heading = "Cargo")]
pub(crate) struct PackageOptions {
    /// The member of the workspace
    #[arg(short, long, value_name = "NAME")]
    package: Option<String>,
    /// Path to Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Cargo")]
#[expect(clippy::struct_excessive_bools, reason = "each is one of Cargo's switches")]
pub(crate) struct CargoOptions {
    #[command(flatten)]
    pub(super) package: PackageOptions,
    /// Features to turn on, split by commas or spaces
    #[arg(short = 'F', long)]
    features: Vec<String>,
    /// Turn on all features
    #[arg(long)]
    all_features: bool,
    /// Leave the default features off
    #[arg(long)]
    no_default_features: bool,
    /// Use the release profile
    #[arg(short, long)]
    release: bool,
    /// Use this profile
    #[arg(long, value_name = "NAME", conflicts_with = "release")]
    profile: Option<String>,
    /// Build for this system
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// Fail rather than change Cargo.lock
    #[arg(long)]
    locked: bool,
    /// Do not use the network
    #[arg(long)]
    offline: bool,
}

pub(crate) struct Package {
    pub(super) id: String,
    pub(crate) root: PathBuf,
    pub(super) workspace: PathBuf,
    pub(crate) uses_kernelsmith: bool,
    pub(crate) build_script: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Member>,
    workspace_default_members: Vec<String>,
    workspace_root: PathBuf,
    target_directory: PathBuf,
    /// Only Cargo 1.91 and later tell it from `target_directory`.
    build_directory: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Member {
    id: String,
    name: String,
    version: String,
    manifest_path: PathBuf,
    dependencies: Vec<Dependency>,
    targets: Vec<CargoTarget>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    kind: Option<String>,
}

#[derive(Deserialize)]
struct CargoTarget {
    kind: Vec<String>,
    src_path: PathBuf,
}

/// Cargo's `build-script-executed` message, the only one with these fields.
#[derive(Deserialize)]
struct ScriptExecuted {
    package_id: String,
    env: Vec<(String, String)>,
}

impl Member {
    fn uses_kernelsmith(&self) -> bool {
        let is_ours = |dependency: &Dependency| {
            dependency.name == "kernelsmith" && dependency.kind.as_deref() == Some("build")
        };
        self.dependencies.iter().any(is_ours)
    }

    fn is_called(&self, spec: &str) -> bool {
        spec == self.name || spec == self.id || spec == format!("{}@{}", self.name, self.version)
    }
}

/// The Cargo that called us, if one did.
pub(crate) fn cargo(subcommand: &str) -> Command {
    #[expect(clippy::disallowed_methods, reason = "no build script is running")]
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.arg(subcommand);
    cargo
}

impl PackageOptions {
    /// The member that `-p` names, or else the one that Cargo would take.
    pub(crate) fn find(&self) -> Result<Package> {
        self.choose(|_| true)
    }

    /// As [`find`](Self::find), but among several members it prefers one that depends on
    /// kernelsmith.
    pub(super) fn find_with_kernels(&self) -> Result<Package> {
        self.choose(Member::uses_kernelsmith)
    }

    /// What `-p` says, whether or not that is a member.
    pub(crate) fn name(&self) -> Option<&str> {
        self.package.as_deref()
    }

    /// The folder that holds each `OUT_DIR` of the workspace.
    pub(crate) fn build_folder(&self) -> Result<PathBuf> {
        let metadata = self.metadata()?;
        Ok(metadata.build_directory.unwrap_or(metadata.target_directory))
    }

    fn choose(&self, is_preferred: fn(&Member) -> bool) -> Result<Package> {
        let Metadata { packages: mut members, workspace_default_members, workspace_root, .. } =
            self.metadata()?;
        let all = names(&members);
        members.retain(|member| match &self.package {
            Some(spec) => member.is_called(spec),
            None => workspace_default_members.contains(&member.id),
        });
        if members.iter().any(is_preferred) {
            members.retain(is_preferred);
        }
        ensure!(members.len() < 2, "choose a package with -p: {}", names(&members));
        let member = members.pop().with_context(|| format!("no such package; there are: {all}"))?;
        let script = member.targets.iter().find(|target| target.kind == ["custom-build"]);
        Ok(Package {
            root: member.manifest_path.parent().unwrap_or(&workspace_root).to_owned(),
            uses_kernelsmith: member.uses_kernelsmith(),
            build_script: script.map(|script| script.src_path.clone()),
            workspace: workspace_root,
            id: member.id,
        })
    }

    fn metadata(&self) -> Result<Metadata> {
        let mut command = self.cargo("metadata");
        command.args(["--format-version=1", "--no-deps"]);
        let output = command.output().context("cannot run cargo")?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).context("cannot read `cargo metadata`")
    }

    fn cargo(&self, subcommand: &str) -> Command {
        let mut command = cargo(subcommand);
        command.arg("--color=never");
        if let Some(manifest) = &self.manifest_path {
            command.arg("--manifest-path").arg(manifest);
        }
        command
    }
}

fn names(members: &[Member]) -> String {
    members.iter().map(|member| member.name.as_str()).collect::<Vec<_>>().join(", ")
}

impl CargoOptions {
    /// Runs `cargo check`, and gives the reports of the package's script.
    pub(super) fn check(
        &self,
        id: &str,
        root: &Path,
        variables: &Variables,
        progress: Progress,
    ) -> Result<Vec<PathBuf>> {
        let mut command = self.command(id);
        command.envs(variables.iter().cloned()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().context("cannot run cargo")?;
        let stdout = child.stdout.take().expect("it is piped");
        let stderr = child.stderr.take().expect("it is piped");
        let ((remembered, log), written) = progress.during(root, |statuses| {
            thread::scope(|scope| {
                let messages = scope.spawn(|| remembered_reports(stdout, id));
                let log = relay(stderr, statuses);
                (messages.join().unwrap_or_default(), log)
            })
        })?;
        let has_succeeded = child.wait()?.success();
        match remembered {
            Some(reports) => {
                if !has_succeeded {
                    terminal::warning("the kernels are built, but `cargo check` fails after that");
                }
                Ok(reports)
            }
            None if has_succeeded => Ok(Vec::new()),
            // Cargo sends no message for a failed script. The failure is ours only if a report
            // records it.
            None if written.last().is_some_and(|file| has_failed(file)) => Ok(written),
            None => bail!("`cargo check` failed:\n{log}"),
        }
    }

    fn command(&self, id: &str) -> Command {
        let mut command = self.package.cargo("check");
        command.args(["--message-format=json-render-diagnostics", "--package", id]);
        let switches = [
            ("--all-features", self.all_features),
            ("--no-default-features", self.no_default_features),
            ("--release", self.release),
            ("--locked", self.locked),
            ("--offline", self.offline),
        ];
        for (switch, is_on) in switches {
            if is_on {
                command.arg(switch);
            }
        }
        for features in &self.features {
            command.arg(format!("--features={features}"));
        }
        if let Some(profile) = &self.profile {
            command.arg(format!("--profile={profile}"));
        }
        if let Some(target) = &self.target {
            command.arg(format!("--target={target}"));
        }
        command
    }
}

fn has_failed(report: &Path) -> bool {
    tool::read_report(report).map_or(true, |report| !report.errors.is_empty())
}

/// The reports that the build script named, now or when it last ran. `None` if the script failed.
fn remembered_reports(messages: impl Read, id: &str) -> Option<Vec<PathBuf>> {
    let lines = BufReader::new(messages).split(b'\n').map_while(Result::ok);
    let scripts = lines.filter_map(|line| serde_json::from_slice::<ScriptExecuted>(&line).ok());
    let script = scripts.filter(|script| script.package_id == id).last()?;
    let named = script.env.into_iter().filter(|(name, _)| name.starts_with("KERNELSMITH_REPORT_"));
    let mut reports: Vec<PathBuf> = named.map(|(_, file)| file.into()).collect();
    reports.dedup();
    Some(reports)
}

/// Forwards Cargo's status lines as progress, and returns the rest of its output.
fn relay(stderr: impl Read, statuses: &Statuses) -> String {
    const VERBS: &[&str] = &["Blocking", "Checking", "Compiling", "Downloaded", "Updating"];
    let mut log = String::new();
    for line in BufReader::new(stderr).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        if let Some((verb, rest)) = line.trim_start().split_once(' ')
            && VERBS.contains(&verb)
        {
            statuses.send((verb.to_owned(), rest.to_owned())).ok();
        } else {
            log.push_str(&line);
            log.push('\n');
        }
    }
    log
}
