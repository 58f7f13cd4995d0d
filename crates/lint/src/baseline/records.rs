//! The parts of the baseline that one set of figures is compared with.

use std::collections::HashMap;

use kernelsmith_model::{Kernel, Reading, SortedMap, SortedSet};

use super::{Figures, PREBUILT, Section, SectionKey, match_kernels, tool_of};
use crate::LintInput;

#[derive(Default)]
pub(crate) struct Records<'a> {
    /// The record of the same module, target and device.
    pub own: Option<Record<'a>>,
    /// If there is no such record, the records of the module's other targets and devices.
    pub elsewhere: Vec<Record<'a>>,
}

/// One section of the baseline, matched with today's kernels.
pub(crate) struct Record<'a> {
    key: &'a SectionKey,
    section: &'a Section,
    pub tool: &'a str,
    /// The current tool, if it differs from `tool`.
    pub(crate) tool_now: Option<String>,
    /// The recorded kernel for each of today's names.
    kernels: HashMap<&'a str, RecordedKernel<'a>>,
    /// The recorded kernels that no kernel of today matches.
    pub gone: Vec<RecordedKernel<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct RecordedKernel<'a> {
    pub name: &'a str,
    pub figures: &'a Figures,
}

impl<'a> Records<'a> {
    pub(crate) fn of(input: LintInput<'a>, reading: Reading<'a>) -> Self {
        let Some(baseline) = input.baseline else { return Self::default() };
        let tool_now = tool_of(reading, input.compilers);
        let record = |(key, by_tool)| Record::new(key, by_tool, reading, tool_now.as_deref());
        let own = baseline.sections.get_key_value(&SectionKey::of(reading)).and_then(record);
        if own.is_some() {
            return Self { own, elsewhere: Vec::new() };
        }
        let others = baseline.sections_of(reading.module.backend, &reading.module.name);
        Self { own, elsewhere: others.filter_map(record).collect() }
    }
}

impl<'a> Record<'a> {
    /// Takes the section that the current tool recorded, or else the last section of another tool.
    fn new(
        key: &'a SectionKey,
        by_tool: &'a SortedMap<String, Section>,
        reading: Reading<'a>,
        tool_now: Option<&str>,
    ) -> Option<Self> {
        let same = by_tool.get_key_value(tool_now.unwrap_or(PREBUILT));
        let (tool, section) = same.or_else(|| by_tool.iter().last())?;
        let recorded =
            section.kernels.iter().map(|(name, figures)| RecordedKernel { name, figures });
        let recorded: Vec<_> = recorded.collect();
        let before: Vec<_> = recorded.iter().map(|kernel| kernel.name).collect();
        let now: Vec<_> = reading.kernels().iter().map(|kernel| &*kernel.name).collect();
        let matches = match_kernels(&before, &now);
        let claimed: SortedSet<_> = matches.iter().flatten().collect();
        let gone = recorded.iter().enumerate().filter(|(at, _)| !claimed.contains(at));
        let kernels =
            now.iter().zip(&matches).filter_map(|(name, at)| Some((*name, recorded[(*at)?])));
        Some(Self {
            key,
            section,
            tool,
            tool_now: tool_now.filter(|_| same.is_none()).map(str::to_owned),
            kernels: kernels.collect(),
            gone: gone.map(|(_, kernel)| *kernel).collect(),
        })
    }

    pub(crate) fn kernel(&self, kernel: &Kernel) -> Option<RecordedKernel<'a>> {
        self.kernels.get(&*kernel.name).copied()
    }

    pub(crate) const fn embedded_bytes(&self) -> Option<u64> {
        self.section.bytes
    }

    /// The device or the target that the section is for.
    pub(crate) fn place(&self) -> &'a str {
        self.key.device.as_ref().unwrap_or(&self.key.target)
    }

    /// The findings that have no figure, as they would read for the target of `reading`.
    pub(crate) fn known_findings(&self, reading: Reading<'_>) -> Vec<String> {
        let target = reading.image.target.to_string();
        self.section.known.iter().map(|known| known.replace(&self.key.target, &target)).collect()
    }
}
