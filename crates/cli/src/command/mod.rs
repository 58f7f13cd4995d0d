//! The subcommands, a file each.

mod bless;
mod build;
mod cache;
mod check;
mod compile_commands;
mod diff;
mod doctor;
mod explain;
mod export;
mod init;
mod probe;
mod report;
mod timings;

use anyhow::Result;
use clap::Subcommand;

use crate::{Status, driver};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Set a crate up, overwriting nothing
    Init(init::Init),
    /// List the compilers, GPUs, cache and sccache of this machine, and how to get what is missing
    Doctor,
    /// Run `cargo build`, and show which kernels are done, running and left
    Build(build::Build),
    /// Show where the last build's time went
    Timings(timings::Timings),
    /// Write a `compile_commands.json` for clangd
    CompileCommands(compile_commands::CompileCommands),
    /// Show every kernel, worst first
    Report(report::Report),
    /// Find out why a kernel spills and how to fix it, or read about a rule or an error code
    Explain(explain::Explain),
    /// Accept the current figures as the baseline
    Bless(bless::Bless),
    /// Compare the build with the baseline, or two reports or libraries
    Diff(diff::Diff),
    /// Compile and lint sources, or check what another build has made, with no Cargo project
    Check(check::Check),
    /// Load the kernels in a GPU's driver, and check its figures against the policy
    Probe(probe::Probe),
    /// Show the cache's size, or clear it
    Cache(cache::Cache),
    /// Write the compiled kernels, to ship them with the crate
    Export(export::Export),
    #[command(hide = true)]
    Driver(driver::Child),
}

impl Command {
    pub(crate) fn run(self) -> Result<Status> {
        match self {
            Self::Init(command) => command.run(),
            Self::Doctor => doctor::run(),
            Self::Build(command) => command.run(),
            Self::Timings(command) => command.run(),
            Self::CompileCommands(command) => command.run(),
            Self::Report(command) => command.run(),
            Self::Explain(command) => command.run(),
            Self::Bless(command) => command.run(),
            Self::Diff(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Probe(command) => command.run(),
            Self::Cache(command) => command.run(),
            Self::Export(command) => command.run(),
            Self::Driver(command) => command.run(),
        }
    }
}
