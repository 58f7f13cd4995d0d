//! Real `cargo` runs of consumer crates. They share one target folder, so kernelsmith is built once.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use kernelsmith::Report;

use super::{Project, REPOSITORY};

pub(crate) const INCLUDE: &str =
    "mod kernels { include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\")); }\n";

impl Project {
    /// Makes it a crate whose build script is the three lines, and whose `main` has this body.
    pub(crate) fn consumer(&self, main: &str) -> &Self {
        self.manifest(&[], "")
            .build_script("kernelsmith::Build::new().dir(\"kernels\").run();")
            .write("src/main.rs", format!("{INCLUDE}\nfn main() {{\n{main}\n}}\n"))
    }

    /// A copy of one of the repository's examples.
    pub(crate) fn example(name: &str) -> Self {
        let project = Self::new();
        project.copy(&Path::new(REPOSITORY).join("examples").join(name), ".");
        project.edit("Cargo.toml", "path = \"../..\"", &format!("path = {REPOSITORY:?}"));
        project.write("Cargo.lock", fs::read(Path::new(REPOSITORY).join("Cargo.lock")).unwrap());
        project
    }

    pub(crate) fn build_script(&self, body: &str) -> &Self {
        self.write("build.rs", format!("fn main() {{\n    {body}\n}}\n"))
    }

    /// Writes Cargo.toml, with HIP, Metal and these features of kernelsmith, and `rest` at its end.
    /// Each new set of features costs the suite a build of kernelsmith: take none, or [`SHADERS`].
    pub(crate) fn manifest(&self, features: &[&str], rest: &str) -> &Self {
        let features = [&["hip", "metal"], features].concat();
        self.manifest_with(&format!("path = {REPOSITORY:?}, features = {features:?}"), rest)
    }

    /// As [`manifest`](Self::manifest), with all the keys of the dependency on kernelsmith.
    pub(crate) fn manifest_with(&self, dependency: &str, rest: &str) -> &Self {
        let package =
            format!("[package]\nname = {:?}\nversion = \"0.1.0\"\nedition = \"2021\"\n", self.name);
        self.write("Cargo.toml", format!("{package}\n[workspace]\n\n[build-dependencies]\nkernelsmith = {{ {dependency} }}\n\n{rest}"))
            .write("Cargo.lock", fs::read(Path::new(REPOSITORY).join("Cargo.lock")).unwrap())
    }

    /// `cargo {arguments}` in the crate, to be given more and then run with [`Run::of`].
    pub(crate) fn cargo_command(&self, arguments: &str) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(&self.root).args(arguments.split(' '));
        cargo
            .env("CARGO_TARGET_DIR", shared_target())
            .env("CARGO_TERM_COLOR", "never")
            .env("CARGO_INCREMENTAL", "0");
        cargo.env("CARGO_PROFILE_DEV_DEBUG", "false").env("KERNELSMITH_CACHE_DIR", self.cache());
        cargo
    }

    pub(crate) fn cargo(&self, arguments: &str) -> Run {
        Run::of(&mut self.cargo_command(arguments))
    }

    /// Runs `cargo build`, which must succeed, and says whether the build script ran.
    #[track_caller]
    pub(crate) fn script_runs(&self, variables: &[(&str, &str)]) -> bool {
        let run =
            Run::of(self.cargo_command("build -v").envs(variables.iter().copied())).succeeded();
        run.text.lines().any(|line| {
            line.contains("Running")
                && line.contains(&self.name)
                && line.ends_with("build-script-build`")
        })
    }

    /// Adds a function to `src/main.rs`. Each line of its body, after the first, must give an error
    /// with the words after its `//`.
    #[track_caller]
    pub(crate) fn refuses_each_line(&self, head: &str, body: &str) {
        let right = self.read("src/main.rs") + head;
        self.write("src/main.rs", format!("{right}{body}}}"));
        let messages = self.cargo("check --message-format=json").failed().stdout;
        let messages =
            messages.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
        let errors: Vec<_> =
            messages.map(|it| it["message"].clone()).filter(|it| it["level"] == "error").collect();
        for (number, line) in (right.lines().count()..).zip(body.lines()).skip(1) {
            let here = errors.iter().filter(|it| {
                it["spans"].as_array().unwrap().iter().any(|it| it["line_start"] == number)
            });
            let text: String =
                here.map(|it| it["rendered"].as_str().unwrap().replace(line, "")).collect();
            super::assert_has(text, &[line.split_once("// ").unwrap().1]);
        }
    }

    /// The report of the last Cargo build.
    pub(crate) fn cargo_report(&self) -> Report {
        serde_json::from_slice(
            &fs::read(self.cargo_out_dir().join("kernelsmith-report.json")).unwrap(),
        )
        .unwrap()
    }

    pub(crate) fn cargo_out_dir(&self) -> PathBuf {
        let builds = fs::read_dir(shared_target().join("debug/build"))
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let is_ours = |build: &PathBuf| {
            build
                .to_string_lossy()
                .rsplit_once('-')
                .is_some_and(|(start, _)| start.ends_with(&format!("/{}", self.name)))
        };
        let ran = builds.filter(is_ours).filter_map(|build| {
            Some((build.join("invoked.timestamp").metadata().ok()?.modified().ok()?, build))
        });
        ran.max().expect("the build script has run").1.join("out")
    }

    /// The program that `cargo build` made.
    pub(crate) fn binary(&self) -> PathBuf {
        shared_target().join("debug").join(&self.name)
    }
}

/// The features of every consumer that needs any, since each other set compiles kernelsmith once more.
pub(crate) const SHADERS: &[&str] = &["radv", "spirv", "wgsl"];

/// A `[dependencies]` table with the example's cudarc, so that all crates share one build of it.
pub(crate) fn cudarc_dependency() -> String {
    let example = include_str!("../../../examples/cuda/Cargo.toml");
    format!("[dependencies]\n{}\n", example.lines().find(|it| it.starts_with("cudarc")).unwrap())
}

pub(crate) fn shared_target() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("consumers")
}

/// The exit code and output of a command.
pub(crate) struct Run {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    /// Standard output, then standard error.
    pub(crate) text: String,
}

impl Run {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output =
            command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        let text = format!("{stdout}{}", String::from_utf8_lossy(&output.stderr));
        Self { code: output.status.code(), stdout, text }
    }

    #[track_caller]
    pub(crate) fn succeeded(self) -> Self {
        assert_eq!(self.code, Some(0), "{}", self.text);
        self
    }

    /// It failed, and not by a panic.
    #[track_caller]
    pub(crate) fn failed(self) -> Self {
        assert!(self.code != Some(0) && !self.text.contains("panicked"), "{}", self.text);
        self
    }
}
