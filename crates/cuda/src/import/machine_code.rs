//! What only the disassembler can tell of a precompiled cubin.
//!
//! nvdisasm would take hours on a large library, so it only runs for a rule that the policy sets.

use std::path::Path;

use kernelsmith_config::plan::Unit;
use kernelsmith_exec::{Command, Worker};
use kernelsmith_inspect::machine::Program;
use kernelsmith_model::{ErrorCode, Figure, Image, Kernel, Result, Scrutiny, SpillDetail, Unread};
use kernelsmith_nvidia::cubin;
use kernelsmith_nvidia::sass::{self, SpillSites, Spills};

use super::toolkit_paths::is_toolkit;
use crate::measure::index_of;

const ABSENT: &str = "it takes nvdisasm; install the CUDA toolkit, or `cuda-nvdisasm` from conda";
const FAILED: &str = "nvdisasm cannot read its machine code";

/// A figure that is read from the machine code.
struct Question {
    figure: Figure,
    is_asked: fn(&Scrutiny) -> bool,
    answer: fn(&mut Kernel, &Program<'_>),
}

const QUESTIONS: &[Question] = &[
    Question {
        figure: Figure::LoopAccesses,
        is_asked: |scrutiny| scrutiny.spills == SpillDetail::Lines,
        answer: |kernel, program| {
            if let Some(sites) = program.loop_accesses(&kernel.symbol) {
                kernel.set_loop_sites(sites);
            }
        },
    },
    Question {
        figure: Figure::EarlyAccesses,
        is_asked: |scrutiny| scrutiny.waits,
        answer: |kernel, program| {
            if let Some(sites) = program.early_accesses(&kernel.symbol) {
                kernel.set_early_sites(sites);
            }
        },
    },
    Question {
        figure: Figure::Instructions,
        is_asked: |scrutiny| scrutiny.instructions,
        answer: |kernel, program| kernel.opcodes = program.opcodes(&kernel.symbol),
    },
];

impl Question {
    fn is_open(&self, kernel: &Kernel, unit: &Unit) -> bool {
        // A kernel that calls into another file has no figures before it is linked.
        (self.is_asked)(&unit.scrutiny)
            && kernel.figure(self.figure).is_none()
            && kernel.registers.is_some()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Disassembly<'a> {
    pub nvdisasm: Option<&'a Path>,
    pub cubin: &'a [u8],
    pub unit: &'a Unit,
    pub worker: &'a Worker<'a>,
}

impl Disassembly<'_> {
    pub(super) fn is_wanted(unit: &Unit) -> bool {
        QUESTIONS.iter().any(|question| (question.is_asked)(&unit.scrutiny))
    }

    pub(super) fn has_failed(image: &Image) -> bool {
        image.unread.iter().any(|unread| unread.reason == FAILED)
    }

    /// Adds the figures that are asked for to the cubin's `image`, or says why they are unread.
    pub(super) fn add_to(self, image: &mut Image) -> Result<()> {
        let Self { unit, .. } = self;
        let is_open = |kernel: &Kernel| QUESTIONS.iter().any(|it| it.is_open(kernel, unit));
        if !image.kernels.iter().any(is_open) {
            return Ok(());
        }
        let mut indices = Vec::new();
        let mut spills = Spills::new();
        for (symbol, section) in cubin::code_sections(self.cubin).unwrap_or_default() {
            // A function that is no kernel may be called by any of them.
            let kernel = index_of(&image.kernels, symbol).map(|at| &image.kernels[at]);
            if kernel.is_none_or(is_open) {
                indices.push(section.index.to_string());
                let is_listed = image.unread.iter().all(|it| it.figure != Figure::SpillBytes);
                let sites = if is_listed {
                    SpillSites::Listed(section.spills)
                } else {
                    SpillSites::Unlisted
                };
                spills.insert(symbol.to_owned(), sites);
            }
        }

        let listing = self.listing(&indices.join(","))?;
        let program = sass::read(&listing, &spills, &is_toolkit);
        for question in QUESTIONS {
            for kernel in &mut image.kernels {
                if question.is_open(kernel, unit) {
                    (question.answer)(kernel, &program);
                }
            }
            if image.kernels.iter().any(|kernel| question.is_open(kernel, unit)) {
                let lacks_tool = self.nvdisasm.is_none();
                let unread = Unread::new(question.figure, if lacks_tool { ABSENT } else { FAILED });
                image.unread.push(Unread { lacks_tool, ..unread });
            }
        }
        Ok(())
    }

    /// The code of the functions with these `indices`. Empty if nvdisasm is missing or fails, as a new
    /// one does on code for an old GPU.
    fn listing(self, indices: &str) -> Result<String> {
        let Some(nvdisasm) = self.nvdisasm else { return Ok(String::new()) };
        let file = self.worker.scratch.write("precompiled.cubin", self.cubin)?;
        let listing = file.with_extension("sass");
        let command = Command::new(nvdisasm)
            .args(["--print-code", "--print-line-info-inline", "--cuda-function-index", indices])
            .arg(file);
        if !self.worker.try_run(&command.stdout_to(&listing).quiet())?.succeeded() {
            return Ok(String::new());
        }
        match self.worker.text_product(&listing) {
            Err(error) if error.code() == ErrorCode::BadOutput => Ok(String::new()),
            result => result,
        }
    }
}
