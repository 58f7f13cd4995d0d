//! Recompiles a kernel with other launch bounds and register caps, and compares the results.

use std::fmt;

use anyhow::{Result, bail};
use kernelsmith::report::Kernel;
use kernelsmith::{Backend, Report};
use kernelsmith_model::protocol::Trial;

use crate::format::table::{Cell, Table};
use crate::format::text;
use crate::terminal::{BAD, GOOD};

const THREADS: [u32; 5] = [1024, 512, 256, 128, 64];

/// Launch bounds or a register cap to try in place of the kernel's own.
#[derive(Clone, Copy)]
pub(super) enum Experiment {
    CudaBounds {
        threads: u32,
        blocks: u32,
    },
    CudaCap {
        registers: u32,
    },
    HipBounds {
        threads: u32,
    },
    /// AMD's registers are capped by asking for this many wavefronts per SIMD.
    HipCap {
        threads: u32,
        waves: u32,
    },
}

impl Experiment {
    pub(super) fn all(backend: Backend) -> Vec<Self> {
        let mut all = Vec::new();
        if backend == Backend::Hip {
            all.extend(THREADS.map(|threads| Self::HipBounds { threads }));
            all.extend([4, 2].map(|waves| Self::HipCap { threads: 256, waves }));
        } else {
            all.extend(THREADS.map(|threads| Self::CudaBounds { threads, blocks: 1 }));
            for (threads, blocks) in [(256, 2), (256, 3), (128, 5)] {
                all.push(Self::CudaBounds { threads, blocks });
            }
            all.extend([32, 64, 96, 128, 255].map(|registers| Self::CudaCap { registers }));
        }
        all
    }

    /// A kernel's bounds may be in a header or come from a macro, where editing the source would
    /// miss them. So the bounds macros are defined as empty, and `__global__` is redefined to add
    /// the new bounds.
    pub(super) fn trial(&self) -> Trial {
        let header = match self {
            Self::HipBounds { .. } | Self::HipCap { .. } => "#include <hip/hip_runtime.h>\n",
            Self::CudaBounds { .. } | Self::CudaCap { .. } => "",
        };
        let prelude = format!(
            "{header}\
             #undef __launch_bounds__\n#define __launch_bounds__(...)\n\
             #undef __maxnreg__\n#define __maxnreg__(...)\n\
             #undef __global__\n#define __global__ {}\n",
            self.attributes()
        );
        Trial { name: self.to_string(), prelude: Some(prelude), ..Trial::default() }
    }

    /// What `__global__` stands for in the trial.
    fn attributes(self) -> String {
        const CUDA: &str = "__location__(global) __annotate__";
        const HIP: &str = "global, amdgpu_flat_work_group_size";
        match self {
            Self::CudaBounds { threads, blocks } => {
                format!("{CUDA}(launch_bounds({threads}, {blocks}))")
            }
            Self::CudaCap { registers } => format!("{CUDA}(maxnreg({registers}))"),
            Self::HipBounds { threads } => format!("__attribute__(({HIP}(1, {threads})))"),
            Self::HipCap { threads, waves } => {
                format!("__attribute__(({HIP}(1, {threads}), amdgpu_waves_per_eu({waves})))")
            }
        }
    }

    fn threads(self) -> Option<u32> {
        match self {
            Self::CudaCap { .. } => None,
            Self::CudaBounds { threads, .. }
            | Self::HipBounds { threads }
            | Self::HipCap { threads, .. } => Some(threads),
        }
    }
}

/// Displays the attribute as a user would write it in the source.
impl fmt::Display for Experiment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CudaBounds { threads, blocks: least }
            | Self::HipCap { threads, waves: least } => {
                write!(f, "__launch_bounds__({threads}, {least})")
            }
            Self::HipBounds { threads } => write!(f, "__launch_bounds__({threads})"),
            Self::CudaCap { registers } => write!(f, "__maxnreg__({registers})"),
        }
    }
}

/// The table of all experiments, and the recommended fix.
pub(super) fn results(
    experiments: &[Experiment],
    answer: &Report,
    built: &Kernel,
) -> Result<String> {
    let mut results = Vec::new();
    for &experiment in experiments {
        let name = experiment.to_string();
        let found = answer
            .kernels()
            .find(|(module, _, kernel)| module.name == name && kernel.name == built.name);
        results.push((experiment, found.map(|(.., kernel)| kernel)));
    }
    if results.iter().all(|(_, kernel)| kernel.is_none()) {
        let why = answer.errors.first().map_or("", |error| &error.rendered);
        bail!("the kernel compiles under none of the other bounds\n{why}");
    }
    let mut table =
        Table::new(&["compiled with"]).numbers(&["registers", "spill", "stack", "occupancy"]);
    table.push(row("what it has now", Some(built)));
    for (experiment, kernel) in &results {
        table.push(row(&experiment.to_string(), *kernel));
    }
    let legend =
        "Spill and stack are bytes per thread; occupancy is @ a block size (* the best case).";
    let shown = format!("{}\n{legend}", text::table(&table));
    if built.spill_bytes == Some(0) {
        return Ok(shown);
    }
    Ok(format!("{shown}\n\n{}", advice(&results, built)))
}

fn row(name: &str, kernel: Option<&Kernel>) -> Vec<Cell> {
    let Some(kernel) = kernel else { return vec![Cell::new(format_args!("{name} fails"))] };
    let style = if kernel.spill_bytes == Some(0) { GOOD } else { BAD };
    vec![
        Cell::new(name),
        Cell::figure(kernel.registers),
        Cell::figure(kernel.spill_bytes).styled(style),
        Cell::figure(kernel.stack_bytes),
        Cell::occupancy(kernel.occupancy),
    ]
}

/// Prefers a fix that leaves the launches as they are, then occupancy, then larger blocks. A
/// register cap comes last, since it silently limits the block size.
fn advice(results: &[(Experiment, Option<&Kernel>)], built: &Kernel) -> String {
    let bound = built.launch_bounds.map_or(THREADS[0], |bounds| bounds.max_threads);
    let mut best = None;
    for &(experiment, kernel) in results {
        let Some(kernel) = kernel else { continue };
        let percent = kernel.occupancy.map(|occupancy| occupancy.percent);
        if kernel.spill_bytes != Some(0) || percent == Some(0) {
            continue;
        }
        let threads = experiment.threads();
        let merit = (threads.is_some(), threads >= Some(bound), percent, threads);
        if best.is_none_or(|(best_merit, _, _)| merit > best_merit) {
            best = Some((merit, experiment, kernel));
        }
    }
    let Some((_, experiment, kernel)) = best else {
        let mut kernels = results.iter().filter_map(|(_, kernel)| *kernel);
        if kernels.any(|kernel| kernel.spill_bytes.is_none()) {
            return "The compiler does not say whether these end the spill.".to_owned();
        }
        return "None of these ends the spill.".to_owned();
    };
    let registers = match kernel.registers {
        Some(count) => format!(", with {count} registers"),
        None => String::new(),
    };
    let launches = match experiment.threads() {
        Some(threads) if threads < bound => {
            format!(" Its blocks can then have at most {threads} threads.")
        }
        _ => String::new(),
    };
    format!(
        "{GOOD}Fix{GOOD:#}: declared with `{experiment}`, it does not spill{registers}.{launches}"
    )
}
