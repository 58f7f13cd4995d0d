//! What the readers of compiler output have in common. Readers run no tools and know no policy.

pub mod c_text;
pub mod call_paths;
pub mod cures;
pub mod demangle;
pub mod doubles;
pub mod graph;
pub mod imports;
pub mod includes;
pub mod line_table;
pub mod lookups;
pub mod machine;
pub mod occupancy;
pub mod origins;
pub mod preprocessed;
pub mod sections;
pub mod worklist;

use std::fmt;

/// How the name of an instance's marker starts. The rest is the instance's short name.
pub const INSTANCE_MARKER: &str = "kernelsmith_instance_";

/// The source line to which an instruction is attributed. Each reader has its own type of line.
#[derive(Clone, Copy, Debug)]
pub struct Attribution<Line> {
    /// The innermost line outside the toolkit's headers.
    pub line: Option<Line>,
    /// The instruction itself was written in a toolkit header.
    pub in_toolkit: bool,
}

/// A parse error: the bytes do not follow their format. The message is in lower case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Malformed(pub String);

impl Malformed {
    pub fn new(what: impl fmt::Display) -> Self {
        Self(what.to_string())
    }
}

impl fmt::Display for Malformed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
