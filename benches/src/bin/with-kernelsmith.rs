//! A build script that uses kernelsmith, with every rule on.

use kernelsmith::{Backend, Build, Level, Options, Rule};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut build = Build::new();
    build.dir("src").options(Backend::Cuda, Options::new().flags(kernelsmith_benches::FLAGS));
    for rule in Rule::ALL {
        build.lint(*rule, Level::Warn);
    }
    let jobs = build.try_run()?.jobs;
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or_default();
    println!("{} compiled, {} cached, peak {}", jobs.compiled, jobs.cached, peak.trim());
    Ok(())
}
