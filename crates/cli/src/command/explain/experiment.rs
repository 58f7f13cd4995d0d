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
        if backend == Backend::Hip {
            let caps = [4, 2].map(|waves| Self::HipCap { threads: 256, waves });
            return THREADS
                .map(|threads| Self::HipBounds { threads })
                .into_iter()
                .chain(caps)
                .collect();
        }
        let alone = THREADS.map(|threads| (threads, 1));
        let bounds = alone.into_iter().chain([(256, 2), (256, 3), (128, 5)]);
        let caps = [32, 64, 96, 128, 255].map(|registers| Self::CudaCap { registers });
        bounds.map(|(threads, blocks)| Self::CudaBounds { threads, blocks }).chain(caps).collect()
    }

    /// A kernel's bounds may be in a header or come from a macro, where editing the source would
    /// miss them. So the bounds macros are defined as empty, and `__global__` is redefined to add
    /// the new bounds.
    pub(super) fn trial(&self) -> Trial {
        let hip = |more: String, threads| {
            let attributes = format!("global, amdgpu_flat_work_group_size(1, {threads}){more}");
            ("#include <hip/hip_runtime.h>\n", format!("__attribute__(({attributes}))"))
        };
        let cuda =
            |attribute: String| ("", format!("__location__(global) __annotate__({attribute})"));
        let (header, global) = match *self {
            Self::CudaBounds { threads, blocks } => {
                cuda(format!("launch_bounds({threads}, {blocks})"))
            }
            Self::CudaCap { registers } => cuda(format!("maxnreg({registers})")),
            Self::HipBounds { threads } => hip(String::new(), threads),
            Self::HipCap { threads, waves } => {
                hip(format!(", amdgpu_waves_per_eu({waves})"), threads)
            }
        };
        let macros = [
            ("__launch_bounds__", "(...)"),
            ("__maxnreg__", "(...)"),
            ("__global__", &*format!(" {global}")),
        ]
        .map(|(name, rest)| format!("#undef {name}\n#define {name}{rest}\n"));
        let mut trial = Trial::default();
        (trial.name, trial.prelude) =
            (self.to_string(), Some(header.to_owned() + &macros.concat()));
        trial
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
    let result_of = |experiment: &Experiment| {
        let name = experiment.to_string();
        let mut kernels = answer.kernels().filter(|(module, ..)| module.name == name);
        kernels.find_map(|(.., kernel)| (kernel.name == built.name).then_some(kernel))
    };
    let results: Vec<_> = experiments.iter().map(|it| (*it, result_of(it))).collect();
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
    let advice = (built.spill_bytes != Some(0)).then(|| format!("\n\n{}", advice(&results, built)));
    Ok(format!("{}\n{legend}{}", text::table(&table), advice.unwrap_or_default()))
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
    let fixes = results.iter().filter_map(|(experiment, kernel)| {
        let kernel = kernel.filter(|kernel| kernel.spill_bytes == Some(0))?;
        Some((experiment, kernel, kernel.occupancy.map(|it| it.percent)))
    });
    let best = fixes.filter(|(.., percent)| *percent != Some(0)).rev().max_by_key(
        |(experiment, _, percent)| {
            let threads = experiment.threads();
            (threads.is_some(), threads >= Some(bound), *percent, threads)
        },
    );
    let Some((experiment, kernel, _)) = best else {
        let mut kernels = results.iter().filter_map(|(_, kernel)| *kernel);
        if kernels.any(|kernel| kernel.spill_bytes.is_none()) {
            return "The compiler does not say whether these end the spill.".to_owned();
        }
        return "None of these ends the spill.".to_owned();
    };
    let registers = kernel.registers.map(|it| format!(", with {it} registers")).unwrap_or_default();
    let launches = experiment
        .threads()
        .filter(|threads| *threads < bound)
        .map(|threads| format!(" Its blocks can then have at most {threads} threads."));
    format!(
        "{GOOD}Fix{GOOD:#}: declared with `{experiment}`, it does not spill{registers}.{}",
        launches.unwrap_or_default()
    )
}
