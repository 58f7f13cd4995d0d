//! The parts of the baseline that one set of figures is compared with.

use std::collections::HashMap;

use kernelsmith_model::{Compiler, Kernel, Reading};

use super::matching::match_kernels;
use super::sections::{Baseline, ByTool, Figures, PREBUILT, Section, SectionKey, tool_of};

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
    pub tool_now: Option<String>,
    /// For each of today's names, the index of its kernel in the section.
    matches: HashMap<&'a str, usize>,
    /// The recorded kernels that no kernel of today matches.
    pub gone: Vec<RecordedKernel<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct RecordedKernel<'a> {
    pub name: &'a str,
    pub figures: &'a Figures,
}

impl<'a> Records<'a> {
    pub(crate) fn of(baseline: &'a Baseline, reading: Reading<'a>, compilers: &[Compiler]) -> Self {
        let tool_now = tool_of(reading, compilers);
        let tool_now = tool_now.as_deref();
        if let Some((key, by_tool)) = baseline.sections.get_key_value(&SectionKey::of(reading))
            && let Some(own) = Record::new(key, by_tool, reading, tool_now)
        {
            return Self { own: Some(own), elsewhere: Vec::new() };
        }
        let mut elsewhere = Vec::new();
        for (key, by_tool) in baseline.sections_of(reading.module.backend, &reading.module.name) {
            if let Some(record) = Record::new(key, by_tool, reading, tool_now) {
                elsewhere.push(record);
            }
        }
        Self { own: None, elsewhere }
    }
}

impl<'a> Record<'a> {
    /// Takes the section that the current tool recorded, or else the last section of another tool.
    fn new(
        key: &'a SectionKey,
        by_tool: &'a ByTool,
        reading: Reading<'a>,
        tool_now: Option<&str>,
    ) -> Option<Self> {
        let same_tool = by_tool.get_key_value(tool_now.unwrap_or(PREBUILT));
        let (tool, section) = same_tool.or_else(|| by_tool.iter().last())?;
        let tool_now = if same_tool.is_some() { None } else { tool_now.map(str::to_owned) };

        let mut before = Vec::new();
        for name in section.kernels.keys() {
            before.push(name.as_str());
        }
        let mut now = Vec::new();
        for kernel in reading.kernels() {
            now.push(kernel.name.as_str());
        }
        let mut matches = HashMap::with_capacity(now.len());
        let mut is_matched = vec![false; before.len()];
        for (at, recorded) in match_kernels(&before, &now).iter().enumerate() {
            if let Some(recorded) = *recorded {
                matches.insert(now[at], recorded);
                is_matched[recorded] = true;
            }
        }
        let mut gone = Vec::new();
        for (at, (name, figures)) in section.kernels.as_slice().iter().enumerate() {
            if !is_matched[at] {
                gone.push(RecordedKernel { name, figures });
            }
        }
        Some(Self { key, section, tool, tool_now, matches, gone })
    }

    pub(crate) fn kernel(&self, kernel: &Kernel) -> Option<RecordedKernel<'a>> {
        let (name, figures) = &self.section.kernels.as_slice()[*self.matches.get(&*kernel.name)?];
        Some(RecordedKernel { name, figures })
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
        let mut findings = Vec::new();
        for known in &self.section.known {
            findings.push(known.replace(&self.key.target, &target));
        }
        findings
    }
}
