//! What the front end made of a file or of a shard, as a digest for each thing that it declares.

use std::fmt::Write;

use kernelsmith_model::SortedMap;

/// Caches keep a meaning as lines after this one, so a change to them or to the digests needs a new number.
pub const FORMAT: &str = "# meaning 2\n";
const ENTITY: &str = "# entity ";
const NAMED_IN_ASSEMBLY: &str = "# named in assembly ";

#[derive(Debug, Default, PartialEq)]
pub struct Meaning {
    /// By their symbols, without the module id.
    pub(crate) entities: SortedMap<String, Entity>,
    /// A symbol that inline assembly names in its text, where the optimiser does not see the use.
    pub(crate) named_in_assembly: Option<String>,
}

/// A type, a function or a variable.
#[derive(Debug, PartialEq)]
pub(crate) struct Entity {
    pub(crate) kind: Kind,
    pub(crate) digest: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Type,
    /// A function that is defined elsewhere, such as `printf`.
    Prototype,
    Kernel,
    /// A kernel whose body is in another [slice](crate::slices).
    HollowKernel,
    Function,
    NoinlineFunction,
    Constant,
    Shared,
    /// A mutable `static` variable of a function, which the host cannot reach.
    LocalStatic,
    /// Any other variable in global or constant memory.
    Variable,
}

impl Kind {
    const ALL: [Self; 10] = [
        Self::Type,
        Self::Prototype,
        Self::Kernel,
        Self::HollowKernel,
        Self::Function,
        Self::NoinlineFunction,
        Self::Constant,
        Self::Shared,
        Self::LocalStatic,
        Self::Variable,
    ];

    /// Whether the module defines a symbol for it.
    pub(crate) fn has_symbol(self) -> bool {
        !matches!(self, Self::Type | Self::Prototype)
    }
}

impl Meaning {
    pub fn from_lines(lines: &str) -> Self {
        let mut meaning = Self::default();
        for line in lines.lines() {
            if let Some(symbol) = line.strip_prefix(NAMED_IN_ASSEMBLY) {
                meaning.named_in_assembly = Some(symbol.to_owned());
            } else if let Some((name, entity)) = read_entity(line) {
                meaning.entities.insert(name.to_owned(), entity);
            }
        }
        meaning
    }

    pub fn to_lines(&self) -> String {
        let mut lines = String::new();
        for (name, Entity { kind, digest }) in &self.entities {
            writeln!(lines, "{ENTITY}{} {digest} {name}", *kind as usize).ok();
        }
        if let Some(symbol) = &self.named_in_assembly {
            writeln!(lines, "{NAMED_IN_ASSEMBLY}{symbol}").ok();
        }
        lines
    }
}

fn read_entity(line: &str) -> Option<(&str, Entity)> {
    let (kind, rest) = line.strip_prefix(ENTITY)?.split_once(' ')?;
    let (digest, name) = rest.split_once(' ')?;
    let kind = *Kind::ALL.get(kind.parse::<usize>().ok()?)?;
    Some((name, Entity { kind, digest: digest.to_owned() }))
}
