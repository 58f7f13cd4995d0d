//! The words of a finding, and the phrases that several rules use.

use kernelsmith_model::{Figure, Kernel, Location, Reading, SortedSet, Target};

/// The text and the location of a finding.
pub(crate) struct Breach {
    pub message: String,
    pub help: Option<String>,
    pub location: Option<Location>,
}

impl Breach {
    /// "`k` {does}", at the kernel.
    pub(crate) fn about(kernel: &Kernel, does: &str, help: &str) -> Self {
        let message = format!("`{}` {does}", kernel.short_name());
        Self { message, help: Some(help.to_owned()), location: kernel.location.clone() }
    }

    /// Moves the breach to `site`, if that is known.
    pub(crate) fn at(mut self, site: Option<&Location>) -> Self {
        if let Some(site) = site {
            self.location = Some(site.clone());
        }
        self
    }
}

/// A figure that is beyond its limit.
pub(crate) struct Excess<'a> {
    pub kernel: &'a Kernel,
    pub reading: Reading<'a>,
    pub target: &'a Target,
    pub figure: Figure,
    pub value: u32,
    pub limit: u32,
}

impl Excess<'_> {
    /// "`k` {does} on `sm_90`", at the kernel, with the limit unless it is zero.
    pub(crate) fn breach(&self, does: &str, help: &str) -> Breach {
        let does = match self.limit {
            0 => format!("{does} on {}", self.reading),
            limit => format!("{does} on {}, and the limit is {limit}", self.reading),
        };
        if self.kernel.from_toolkit
            && let Some(header) = &self.kernel.location
        {
            let name = header.file.rsplit(['/', '\\']).next().unwrap_or_default();
            let help = format!(
                "this kernel is the toolkit's, and cannot be edited; call another algorithm, or \
                 suppress the finding with an [[override]] that has `source = \"**/{name}\"`"
            );
            return Breach::about(self.kernel, &does, &help);
        }
        Breach::about(self.kernel, &does, help)
    }
}

/// "1 load" or "2 loads".
pub(crate) fn counted(count: u32, noun: &str) -> String {
    let ending = if noun.ends_with('s') { "es" } else { "s" };
    format!("{count} {noun}{}", if count == 1 { "" } else { ending })
}

/// "; also at k.cu:7, k.cu:9" for the `places` other than `first`.
pub(crate) fn other_places(places: Vec<&Location>, first: Option<&Location>) -> String {
    const SHOWN: usize = 4;
    let mut others = SortedSet::from_iter(places);
    others.retain(|&place| Some(place) != first);
    let mut shown = Vec::new();
    for place in &others.as_slice()[..others.len().min(SHOWN)] {
        shown.push(place.to_string());
    }
    match others.len() {
        0 => String::new(),
        1..=SHOWN => format!("; also at {}", shown.join(", ")),
        all => format!("; also at {} and {} more", shown.join(", "), all - SHOWN),
    }
}
