//! What only the disassembler can tell of a precompiled cubin.
//!
//! nvdisasm would take hours on a large library, so it only runs for a rule that the policy sets.

use std::path::Path;

use kernelsmith_config::plan::Unit;
use kernelsmith_exec::Worker;
use kernelsmith_inspect::machine::Program;
use kernelsmith_model::{Figure, Image, Kernel, Result, Scrutiny, SpillDetail, Unread};
use kernelsmith_nvidia::cubin;
use kernelsmith_nvidia::sass::{self, SpillSites, Spills};

use super::toolkit_paths::is_toolkit;
use crate::sass::{disassemble, is_unreadable, sections_for};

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
        let Self { cubin, unit, worker, .. } = self;
        let is_open = |kernel: &Kernel| QUESTIONS.iter().any(|it| it.is_open(kernel, unit));
        if !image.kernels.iter().any(is_open) {
            return Ok(());
        }
        let sections = cubin::code_sections(cubin).unwrap_or_default();
        let needed = sections_for(&sections, &image.kernels, &is_open);
        let are_listed = image.unread.iter().all(|it| it.figure != Figure::SpillBytes);
        let mut spills = Spills::new();
        for &(symbol, section) in &needed {
            let sites = if are_listed {
                SpillSites::Listed(section.spills.clone())
            } else {
                SpillSites::Unlisted
            };
            spills.insert(symbol.to_owned(), sites);
        }

        // A new nvdisasm fails on code for an old GPU.
        let listing =
            match self.nvdisasm.map(|tool| disassemble(tool, cubin, Some(&needed), worker)) {
                Some(Ok(listing)) => listing,
                Some(Err(error)) if !is_unreadable(&error) => return Err(error),
                _ => String::new(),
            };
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
}
