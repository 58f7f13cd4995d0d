//! How code that follows a module can name the module's types.

use std::collections::HashSet;

use kernelsmith_inspect::demangle::demangle;

use crate::graph::{Declarations, Id, Node};

/// Who is asked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    /// nvcc, with what its preprocessor makes of `__device__`.
    Cuda {
        device: &'static str,
    },
    Hip,
    OpenCl,
    /// The host's compiler, for C++.
    Host,
    /// The host's compiler, for C.
    HostC,
}

impl Language {
    pub(crate) fn is_c(self) -> bool {
        matches!(self, Self::OpenCl | Self::HostC)
    }
}

/// A record or an enum that a signature or a variable needs, and how C++ names it.
pub(crate) struct Spelt {
    pub id: Id,
    pub spelling: String,
}

/// A type, and an expression that has it.
struct Reached {
    id: Id,
    value: Option<String>,
}

/// The records and enums that the functions and variables reach, breadth first, as far as they
/// have a spelling that is not `refused`.
pub(crate) fn spelt_types(
    declarations: &Declarations,
    language: Language,
    refused: &HashSet<String>,
) -> Vec<Spelt> {
    let typedefs = declarations.typedefs();
    let mut queue = Vec::new();
    for id in declarations.signature_types() {
        queue.push(Reached { id, value: None });
    }
    for (symbol, &id) in &declarations.variables {
        queue.push(Reached { id, value: global_name(&demangle(symbol)) });
    }
    let mut seen = HashSet::new();
    let mut spelt = Vec::new();
    let mut next = 0;
    while let Some(reached) = queue.get_mut(next) {
        next += 1;
        let element = declarations.element(reached.id);
        let (name, keyword) = match declarations.node(element.id) {
            Node::Record(record) if record.is_union => (&record.name, "union"),
            Node::Record(record) => (&record.name, "struct"),
            Node::Enum { name, .. } => (name, "enum"),
            _ => continue,
        };
        if !seen.insert(element.id) {
            continue;
        }
        let candidates = Candidates {
            name: name.as_deref(),
            keyword,
            typedef: typedefs.get(&element.id).copied(),
            value: reached.value.take().map(|value| value + &"[0]".repeat(element.indices)),
        };
        let spellings = if language.is_c() { candidates.in_c() } else { candidates.in_cpp() };
        let spelling = spellings.iter().find(|spelling| !refused.contains(*spelling));
        for field in declarations.named_fields(element.id) {
            let value = spelling.map(|record| format!("(({record}*)0)->{}", field.name));
            queue.push(Reached { id: field.of, value });
        }
        if let Some(spelling) = spelling {
            spelt.push(Spelt { id: element.id, spelling: spelling.clone() });
        }
    }
    spelt
}

/// The ways to name one type. Its spellings are listed with the likeliest to compile first.
struct Candidates<'a> {
    name: Option<&'a str>,
    keyword: &'static str,
    typedef: Option<&'a str>,
    value: Option<String>,
}

impl Candidates<'_> {
    fn in_c(&self) -> Vec<String> {
        let mut spellings = Vec::new();
        if let Some(name) = self.name {
            spellings.push(format!("{} {name}", self.keyword));
        }
        if let Some(typedef) = self.typedef {
            spellings.push(typedef.to_owned());
        }
        if let Some(value) = &self.value {
            spellings.push(format!("__typeof__({value})"));
        }
        spellings
    }

    fn in_cpp(&self) -> Vec<String> {
        let mut spellings = Vec::new();
        if let Some(name) = self.name.and_then(global_name) {
            spellings.push(name.clone());
            // A function of the same name hides a struct, unless `struct` stands before it.
            spellings.push(format!("{} {name}", self.keyword));
        }
        if let Some(typedef) = self.typedef.and_then(global_name) {
            spellings.push(typedef);
        }
        if let Some(value) = &self.value {
            spellings.push(format!("decltype(kernelsmith_value({value}))"));
        }
        spellings
    }
}

/// A compiler's name for something, as C++ at the end of the module. A lambda has none.
pub(crate) fn global_name(name: &str) -> Option<String> {
    let name = name.replace("(anonymous namespace)::", "").replace("{anonymous}::", "");
    if name.contains(['{', '\n', ';']) || name.starts_with("_Z") {
        return None;
    }
    Some(format!("::{name}"))
}
