//! Finds the few overrides that may select a kernel, so that a policy can have thousands.

use std::collections::HashMap;

use kernelsmith_model::{Kernel, SortedSet, sorted};

use super::CheckedOverride;

/// By how the names start that their `kernel` globs match.
#[derive(Debug, Default)]
pub(super) struct OverrideIndex {
    places: HashMap<String, Vec<usize>>,
    lengths: SortedSet<usize>,
}

impl OverrideIndex {
    pub(super) fn of(overrides: &[CheckedOverride]) -> Self {
        let mut index = Self::default();
        for (place, entry) in overrides.iter().enumerate() {
            for start in entry.kernel.starts_of_names() {
                index.lengths.insert(start.len());
                index.places.entry(start.to_owned()).or_default().push(place);
            }
        }
        index
    }

    /// The places of the overrides, in order.
    pub(super) fn candidates(&self, kernel: Option<&Kernel>) -> Vec<usize> {
        let mut places = Vec::new();
        if self.places.is_empty() {
            return places;
        }
        for name in kernel.map_or([""; 4], Kernel::spellings) {
            for &length in &self.lengths {
                if let Some(found) = name.get(..length).and_then(|start| self.places.get(start)) {
                    places.extend_from_slice(found);
                }
            }
        }
        sorted::sort(&mut places);
        places.dedup();
        places
    }
}
