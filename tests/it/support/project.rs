//! A crate of the test's own, built in this process or through Cargo.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use kernelsmith::report::Format;
use kernelsmith::{Build, Error, Report};
use kernelsmith_model::protocol::{CommandTiming, Timings};

use super::REPOSITORY;

/// Lives in `target/tmp/projects`, under the test's name, until that test runs again.
pub(crate) struct Project {
    pub(super) name: String,
    /// Holds the crate, its output folder, its cache and anything that is to be outside the crate.
    pub(crate) home: PathBuf,
    pub(crate) root: PathBuf,
}

impl Project {
    pub(crate) fn new() -> Self {
        Self::named("app")
    }

    /// A project whose root has this name.
    pub(crate) fn named(root: &str) -> Self {
        let test = std::thread::current().name().unwrap_or("main").replace("::", "-");
        let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("projects").join(&test);
        fs::remove_dir_all(&home).ok();
        Self { name: test, root: home.clone(), home }.sibling(root)
    }

    /// Another crate beside this one, which shares its cache.
    pub(crate) fn sibling(&self, root: &str) -> Self {
        let tag: String = root.chars().filter(char::is_ascii_alphanumeric).collect();
        let sibling = Self {
            name: format!("{}-{tag}", self.name),
            home: self.home.clone(),
            root: self.home.join(root),
        };
        fs::create_dir_all(&sibling.root).unwrap();
        sibling
    }

    /// A project with `kernels/k.cu`, for `sm_90`.
    pub(crate) fn cuda(source: &str) -> Self {
        let project = Self::new();
        project.write("kernels/k.cu", source).policy("");
        project
    }

    /// A copy of `fixtures/faults/{name}`, which is the inside of a crate.
    pub(crate) fn fault(name: &str) -> Self {
        let project = Self::new();
        project.copy(&Path::new(REPOSITORY).join("fixtures/faults").join(name), ".");
        project
    }

    pub(crate) fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    /// Replaces `old`, which must be there.
    pub(crate) fn edit(&self, path: &str, old: &str, new: &str) -> &Self {
        let text = self.read(path);
        assert!(text.contains(old), "`{old}` is not in {path}");
        self.write(path, text.replace(old, new))
    }

    /// Copies `fixtures/{path}` into `kernels`.
    pub(crate) fn fixture(&self, path: &str) -> &Self {
        let bytes = fs::read(Path::new(REPOSITORY).join("fixtures").join(path)).unwrap();
        self.write(&format!("kernels/{}", path.rsplit('/').next().unwrap()), bytes)
    }

    /// Copies `folder` to `path` recursively, except any `target` folder.
    pub(crate) fn copy(&self, folder: &Path, path: &str) -> &Self {
        let walk = walkdir::WalkDir::new(folder).into_iter();
        for file in walk.filter_entry(|entry| entry.file_name() != "target").map(Result::unwrap) {
            if file.file_type().is_file() {
                let below = file.path().strip_prefix(folder).unwrap().display();
                self.write(&format!("{path}/{below}"), fs::read(file.path()).unwrap());
            }
        }
        self
    }

    /// Writes `kernelsmith.toml`. CUDA is built for `sm_90` unless `text` has a table for it.
    pub(crate) fn policy(&self, text: &str) -> &Self {
        let cuda = if text.contains("[cuda]") { "" } else { "\n[cuda]\ntargets = [\"sm_90\"]\n" };
        self.write("kernelsmith.toml", format!("{text}{cuda}"))
    }

    /// A shell script in a folder beside the crate, to stand in for a tool.
    pub(crate) fn script(&self, path: &str, body: &str) -> PathBuf {
        let path = self.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        // Another process writes it: if a fork of ours held it open, running it would give ETXTBSY.
        let mut write = std::process::Command::new("sh");
        super::output_of(
            write.args(["-c", "printf '#!/bin/sh\\n%s\\n' \"$1\" > \"$0\""]).arg(&path).arg(body),
        );
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// The name of its package, which no other test's has.
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn cache(&self) -> PathBuf {
        self.home.join("cache")
    }

    pub(crate) fn out_dir(&self) -> PathBuf {
        self.root.with_extension("out")
    }

    /// A build in this process, with no sources yet.
    pub(crate) fn builder(&self) -> Build {
        let mut build = Build::new();
        build.standalone(&self.root, self.out_dir()).cache_dir(self.cache());
        build
    }

    /// A build of `kernels` in this process.
    pub(crate) fn build(&self) -> Build {
        let mut build = self.builder();
        build.dir("kernels");
        build
    }

    #[track_caller]
    pub(crate) fn passes(&self) -> Report {
        self.build().try_run().unwrap()
    }

    #[track_caller]
    pub(crate) fn fails(&self) -> Error {
        self.build().try_run().map(drop).unwrap_err()
    }

    /// The commands of the last build in this process that ran any.
    pub(crate) fn commands(&self) -> Vec<CommandTiming> {
        let file = self.out_dir().join("kernelsmith/kernels").join(Timings::FILE);
        let timings: Timings = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
        timings.jobs.into_iter().flat_map(|job| job.commands).collect()
    }

    /// The bytes of every image, after a build in this process.
    pub(crate) fn all_images(&self, report: &Report) -> Vec<Vec<u8>> {
        let images = report.modules.iter().flat_map(|module| &module.images);
        images.map(|image| fs::read(self.out_dir().join(&image.file)).unwrap()).collect()
    }

    /// The bytes of the first image of this format, after a build in this process.
    pub(crate) fn image(&self, report: &Report, format: Format) -> Vec<u8> {
        fs::read(self.image_file(report, format)).unwrap()
    }

    pub(crate) fn image_file(&self, report: &Report, format: Format) -> PathBuf {
        let mut images = report.modules.iter().flat_map(|module| &module.images);
        self.out_dir().join(&images.find(|image| image.format == format).unwrap().file)
    }
}
