//! What a crate that was built with cc needs: C and C++ files, libraries, and other crates' headers.

mod corpus;
mod headers;
mod host;
mod libraries;
mod versions;

use std::process::Command;

use crate::support::{Project, output_of};

const SCRIPT: &str = "kernelsmith::Build::new().dir(\"kernels\").run();";

/// The symbols of the archive, after a build in this process.
fn symbols(project: &Project) -> String {
    output_of(Command::new("nm").arg(project.out_dir().join("libkernels.a")))
}
