//! The kernels that another build makes: in its libraries, by its compile commands, or in a JIT's cache.

mod binaries;
mod cargo;
mod commands;
mod corpus;
mod database;
mod hip;
mod precompiled;

use std::process::Command;

use kernelsmith::report::Kernel;
use kernelsmith::{Build, Report};

use crate::support::{Project, output_of};

const FINDINGS: i32 = 1;
const ERROR: i32 = 2;
const DENY_SPILLS: &str = "lints.register-spill = 'deny'\n";
/// `{name}` stands for the kernel's name.
const PLAIN: &str = "__global__ void {name}(float* x) { x[threadIdx.x] *= 2; }\n";
/// A kernel on line 1 that spills in a loop.
const SPILLING: &str = "__global__ void __launch_bounds__(1024, 2) {name}(float* x, int n) {
    float v[40];
    _Pragma(\"unroll\") for (int i = 0; i < 40; i++) v[i] = x[i * n + threadIdx.x];
    while (n--) _Pragma(\"unroll\") for (int i = 0; i < 40; i++) v[i] += v[(i + 7) % 40] * v[(i + 3) % 40];
    _Pragma(\"unroll\") for (int i = 0; i < 40; i++) x[i * 99 + threadIdx.x] = v[i];
}
";
/// A kernel with a generic access on line 2.
const GENERIC: &str = "__global__ void {name}(float* p) {
    asm(\"ld.f32 %0, [%1];\" : \"=f\"(p[1]) : \"l\"(p));
}
";

fn named(source: &str, name: &str) -> String {
    source.replace("{name}", name)
}

impl Project {
    /// Runs the other build: a line for the shell, in the project's root.
    #[track_caller]
    fn shell(&self, line: &str) -> String {
        let mut shell = Command::new("sh");
        output_of(shell.current_dir(&self.root).env("HIP_PLATFORM", "amd").args(["-ec", line]))
    }

    /// A build of one file, in this process.
    fn gate(&self, file: &str) -> Build {
        let mut build = self.builder();
        build.file(file);
        build
    }

    #[track_caller]
    fn report_on(&self, file: &str) -> Report {
        self.gate(file).try_run().unwrap()
    }

    #[track_caller]
    fn refusal_of(&self, file: &str) -> String {
        self.gate(file).try_run().map(drop).unwrap_err().to_string()
    }

    /// The report of `check {arguments}`, which must end with `status`.
    #[track_caller]
    fn checked(&self, arguments: &str, status: i32) -> Report {
        let run = self.cli(&format!("check {arguments} --format json"), status);
        serde_json::from_str(&run.stdout).unwrap()
    }
}

/// "module target kernel" for each kernel.
fn listing(report: &Report) -> Vec<String> {
    let kernels = report.kernels();
    kernels
        .map(|(module, image, it)| format!("{} {} {}", module.name, image.target, it.short_name()))
        .collect()
}

/// The figures that the machine code decides.
fn sizes(kernel: &Kernel) -> [Option<u32>; 5] {
    let Kernel { registers, spill_bytes, spill_load_bytes, stack_bytes, shared_bytes, .. } =
        *kernel;
    [registers, spill_bytes, spill_load_bytes, stack_bytes, shared_bytes]
}

/// The number before `unit` in the first line of `log` that has it.
fn logged(log: &str, unit: &str) -> u32 {
    let (before, _) = log.split_once(unit).expect(unit);
    before.split_whitespace().next_back().unwrap().parse().unwrap()
}
