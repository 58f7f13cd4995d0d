//! The words of a finding, and the phrases that several rules use.

use kernelsmith_model::{
    AccessPattern, Figure, Kernel, Location, Reading, Related, ShapeSource, SortedSet, Target,
};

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

/// What one source line of a kernel does wrong.
pub(crate) struct LineBreach {
    pub breach: Breach,
    pub related: Option<Related>,
    /// What the rule's limit is compared with, if it has one.
    pub waste: Option<u32>,
    /// The loops around it, if the rule counts them.
    pub depth: Option<u32>,
    /// Authors also write this on purpose, so it is only a finding if the policy sets the rule.
    pub may_be_meant: bool,
}

impl LineBreach {
    pub(crate) fn new(kernel: &Kernel, line: Option<&Location>, does: &str, help: &str) -> Self {
        let breach = Breach::about(kernel, does, help).at(line);
        Self { breach, related: None, waste: None, depth: None, may_be_meant: false }
    }

    /// "`k` {costs} on `sm_90`", with the stride and the block in the help.
    pub(crate) fn of_pattern(
        reading: Reading<'_>,
        kernel: &Kernel,
        pattern: &AccessPattern,
        costs: &str,
        fix: &str,
    ) -> Self {
        let nesting = match pattern.depth {
            0 => String::new(),
            1 => " (in a loop)".to_owned(),
            depth => format!(" (in a loop {depth} deep)"),
        };
        let apart = match pattern.stride {
            Some(bytes) => format!("up to {bytes} bytes"),
            None => "a run-time stride".to_owned(),
        };
        let [x, y, z] = pattern.block;
        let block = match pattern.block_source {
            ShapeSource::Assumed => {
                format!("a block of [{x}, {y}, {z}] is assumed; the rule's `block` sets another")
            }
            ShapeSource::Kernel | ShapeSource::Policy => format!("the block is [{x}, {y}, {z}]"),
        };
        let does = format!("{costs} on {reading}{nesting}");
        let help = format!("neighbouring threads are {apart} apart; {fix}; {block}");
        let breach = Self::new(kernel, pattern.location.as_ref(), &does, &help);
        Self { waste: Some(pattern.waste()), depth: Some(pattern.depth), ..breach }
    }

    /// Adds a second line, if that is known and is another.
    pub(crate) fn related_to(mut self, line: Option<&Location>, label: &str) -> Self {
        if let Some(location) = line
            && line != self.breach.location.as_ref()
        {
            self.related = Some(Related { location: location.clone(), label: label.to_owned() });
        }
        self
    }
}

/// " at k.cu:7", or nothing.
pub(crate) fn at(line: Option<&Location>) -> String {
    line.map(|line| format!(" at {line}")).unwrap_or_default()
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
