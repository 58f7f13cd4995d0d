//! `init`: sets a crate up.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::project::{self, PackageOptions};
use crate::{Status, terminal};

const CALL: &str = r#"kernelsmith::Build::new().dir("kernels").run();"#;
const INCLUDE: &str = r#"mod kernels { include!(concat!(env!("OUT_DIR"), "/kernels.rs")); }"#;

#[derive(Args)]
pub(crate) struct Init {
    /// Depend on the kernelsmith in this folder [default: the checkout that this was installed from]
    #[arg(long, value_name = "FOLDER")]
    path: Option<PathBuf>,
    /// Depend on the kernelsmith in this repository
    #[arg(long, value_name = "URL", conflicts_with = "path")]
    git: Option<String>,
    /// Features of kernelsmith: one for each backend other than CUDA, or `spirv` for OpenCL, SYCL and Vulkan
    #[arg(short = 'F', long, value_delimiter = ',', value_parser = ["hip", "metal", "spirv", "wgsl", "wesl", "radv"])]
    features: Vec<String>,
    #[command(flatten)]
    package: PackageOptions,
}

impl Init {
    pub(super) fn run(self) -> Result<Status> {
        let package = self.package.find()?;
        let root = &package.root;
        if package.uses_kernelsmith {
            terminal::status("Kept", "the build dependency on kernelsmith");
        } else {
            self.add_dependency(root)?;
        }
        let mut steps = Vec::new();
        match &package.build_script {
            Some(script)
                if fs::read_to_string(script).is_ok_and(|text| text.contains("kernelsmith")) =>
            {
                terminal::status("Kept", script.display());
            }
            Some(script) => {
                steps.push(format!("Add to `main` in {}:\n    {CALL}", script.display()));
            }
            None => create(root, "build.rs", &format!("fn main() {{\n    {CALL}\n}}\n"))?,
        }
        create(root, "kernelsmith.toml", include_str!("policy.toml"))?;
        if fs::read_dir(root.join("kernels")).map_or(true, |mut files| files.next().is_none()) {
            fs::create_dir_all(root.join("kernels")).context("cannot make the folder `kernels`")?;
            create(root, "kernels/saxpy.cu", include_str!("saxpy.cu"))?;
        }
        steps.push(format!("Use the kernels in your crate:\n    {INCLUDE}"));
        steps.push("See what the compiler makes of them:\n    cargo kernelsmith report".to_owned());
        terminal::print(terminal::paragraph(steps.join("\n")))?;
        Ok(Status::Passed)
    }

    fn add_dependency(&self, root: &Path) -> Result<()> {
        let mut add = project::cargo("add");
        add.args(["--quiet", "--build", "--manifest-path"]).arg(root.join("Cargo.toml"));
        add.args(self.features.iter().map(|feature| format!("--features={feature}")));
        match (&self.git, self.path.as_deref().or(own_checkout())) {
            (Some(url), _) => add.args(["kernelsmith", "--git", url]),
            (None, Some(path)) => add.args(["kernelsmith", "--path"]).arg(path),
            (None, None) => add.arg(concat!("kernelsmith@", env!("CARGO_PKG_VERSION"))),
        };
        let has_added = add.status().context("cannot run cargo")?.success();
        ensure!(has_added, "cannot add the dependency; `--path` or `--git` says where it is");
        terminal::status("Added", "kernelsmith to [build-dependencies]");
        Ok(())
    }
}

/// The source of this program, unless that is gone or is a copy that Cargo fetched.
fn own_checkout() -> Option<&'static Path> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2)?;
    let is_checkout = source.join("crates/cli/Cargo.toml").exists();
    let is_fetched = source.ancestors().any(|folder| folder.join(".cargo-ok").exists());
    (is_checkout && !is_fetched).then_some(source)
}

fn create(root: &Path, name: &str, text: &str) -> Result<()> {
    match File::create_new(root.join(name)).and_then(|mut file| file.write_all(text.as_bytes())) {
        Ok(()) => terminal::status("Created", name),
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => terminal::status("Kept", name),
        Err(cause) => return Err(cause).context(format!("cannot write {name}")),
    }
    Ok(())
}
