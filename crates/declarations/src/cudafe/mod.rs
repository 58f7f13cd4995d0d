//! Reads the C that nvcc's front end writes for the device, as a `.gpu` file.
//!
//! It lists the kernels and variables, and has the full names of types, which the debug information
//! lacks. No size or offset is read from it.

mod names;
mod naming;
mod syntax;

use std::collections::HashMap;

use kernelsmith_inspect::INSTANCE_MARKER;
use kernelsmith_inspect::preprocessed::{marker, unescape};
use kernelsmith_model::text::occurrences;
use kernelsmith_model::{Kernel, SortedMap, SortedSet};

use self::syntax::{Declarator, tokens};
use crate::{Declarations, Function, VOID};

/// The first line of what [`abridge`] makes. Caches keep that text, so a change needs a new number.
pub const ABRIDGED: &str = "# kernels' headers 3\n";
/// Starts a line of an abridged text that names a variable.
const VARIABLE: &str = "# variable ";
/// Starts the line of an abridged text that counts the statements of the whole.
const STATEMENTS: &str = "# statements ";

/// The declarations of a `.gpu` file.
#[derive(Default)]
pub struct DeviceCode {
    /// The parameters of each kernel, by symbol.
    kernels: SortedMap<String, Vec<Declared>>,
    /// The user's variables, by symbol.
    variables: SortedMap<String, Declared>,
    /// The symbol of each kernel that `instantiate` asked for, by its short name.
    instances: SortedMap<String, String>,
    /// The members of each struct and union, with those of its anonymous members, by tag.
    records: HashMap<String, Vec<Declared>>,
    enums: SortedSet<String>,
    typedefs: HashMap<String, Declared>,
    /// The text that defines each type, kernel and variable, to compare with that of another run.
    definitions: HashMap<String, String>,
}

/// A parameter, a member, a variable or a typedef.
struct Declared {
    name: String,
    /// The struct, union or enum that its type is made of, through pointers, arrays and typedefs.
    tag: Option<String>,
    has_pointer: bool,
}

/// Only the headers of the kernels' definitions, from which [`read`] gets their symbols and the names
/// of their parameters, and no types; the [`variables`]; and the number of [`statements`]. The whole
/// text of a CUTLASS source is 100 MB.
pub fn abridge(text: &str) -> String {
    if text.starts_with(ABRIDGED) {
        return text.to_owned();
    }
    let header_at = |at: usize| {
        let line = &text[text[..at].rfind('\n').map_or(0, |newline| newline + 1)..];
        let end = at + text[at..].find(['{', ';'])?;
        (may_declare(line) && text[end..].starts_with('{')).then(|| [&text[at..=end], "\n"])
    };
    let headers = occurrences(text.as_bytes(), b"__global__ ").filter_map(header_at);
    let variable_at = |at: usize| {
        let rest = Some(&text[at..]).filter(|_| !text[..at].ends_with("__global__ "))?;
        let words = rest[..rest.find([';', '=', '[', '\n'])?].split([' ', '*', '(', ')']);
        let name = words.take_while(|it| *it != "__attribute__").filter(|it| !it.is_empty()).last();
        Some([VARIABLE, name?, "\n"])
    };
    let variables = occurrences(text.as_bytes(), b"__var_used__ ").filter_map(variable_at);
    let size = format!("{STATEMENTS}{}\n", text.matches(';').count());
    [ABRIDGED, &size].into_iter().chain(headers.flatten()).chain(variables.flatten()).collect()
}

/// The symbols of the variables in an abridged text, in the order that PTX has them.
pub fn variables(abridged: &str) -> impl Iterator<Item = &str> {
    let mut seen = std::collections::HashSet::new();
    abridged.lines().filter_map(|it| it.strip_prefix(VARIABLE)).filter(move |it| seen.insert(*it))
}

/// How many statements and declarations the device code had, before it was abridged.
pub fn statements(abridged: &str) -> Option<u64> {
    abridged.lines().find_map(|line| line.strip_prefix(STATEMENTS))?.parse().ok()
}

/// Most lines are statements. What is declared has an attribute or a storage class in front.
fn may_declare(line: &str) -> bool {
    line.starts_with(['_', 's', 'e', ' '])
}

/// `is_toolkit` tells the files whose variables are not the user's.
pub fn read(text: &str, is_toolkit: &dyn Fn(&str) -> bool) -> DeviceCode {
    let mut code = DeviceCode::default();
    let mut lines = Lines { rest: text.lines(), file: "" }.peekable();

    let mut types = Vec::new();
    let is_of_types = |(_, line): &(&str, &str)| {
        !["__global__", "__device__", "__constant__", "__shared__"]
            .iter()
            .any(|it| line.contains(it))
    };
    while let Some((_, line)) = lines.next_if(is_of_types) {
        types.extend(tokens(line));
    }
    for statement in syntax::split(&types, ";") {
        code.add_type(statement);
    }

    while let Some((file, line)) = lines.next() {
        if !may_declare(line) {
            continue;
        }
        let mut following = lines.by_ref().map(|(_, line)| line);
        if let Some(at) = line.find("__global__ ").filter(|_| !line.ends_with(");")) {
            code.add_kernel(&line[at..], &mut following);
        } else if let Some((_, name)) =
            line.split_once(INSTANCE_MARKER).filter(|_| line.ends_with('{'))
        {
            let result = following.find(|line| line.starts_with("return")).map(tokens);
            let symbol = result.and_then(|tokens| tokens.filter(|it| it.len() > 1).last());
            let name = tokens(name).next().zip(symbol);
            code.instances.extend(name.map(|(name, symbol)| (name.into(), symbol.into())));
        } else if line.contains("__var_used__") && !is_toolkit(&unescape(file)) {
            code.add_variable(line);
        }
    }
    code
}

/// The kernels with their names alone, sorted by symbol.
pub fn kernels(text: &str) -> Vec<Kernel> {
    read(text, &|_| true).untyped().kernels()
}

impl DeviceCode {
    /// The kernels with the names of their parameters, and the instances.
    pub fn untyped(&self) -> Declarations {
        let mut found =
            Declarations { instances: self.instances.clone(), ..Declarations::default() };
        for (symbol, parameters) in &self.kernels {
            let parameters =
                parameters.iter().map(|it| (names::of_parameter(&it.name), VOID)).collect();
            let function = Function { parameters, returns: VOID, obstacle: None, location: None };
            found.functions.insert(symbol.clone(), function);
        }
        found
    }

    /// Whether `other` has all kernels and variables of this code, and defines nothing in another way.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let mut symbols = self.kernels.keys().chain(self.variables.keys());
        let has_all = symbols.all(|symbol| other.definitions.contains_key(&names::stable(symbol)));
        let is_same =
            |(name, text)| other.definitions.get(name).is_none_or(|theirs| theirs == text);
        has_all && self.definitions.iter().all(is_same)
    }

    fn declared(&self, declaration: &[&str]) -> Declared {
        let Declarator { name, tag, words } = Declarator::read(declaration);
        let typedef = words.iter().find_map(|word| self.typedefs.get(*word));
        Declared {
            name: name.to_owned(),
            tag: tag.map(str::to_owned).or_else(|| typedef?.tag.clone()),
            has_pointer: declaration.contains(&"*") || typedef.is_some_and(|it| it.has_pointer),
        }
    }

    fn add_type(&mut self, statement: &[&str]) {
        let declared = self.declared(statement);
        if statement.contains(&"typedef") {
            self.define(format!("typedef {}", declared.name), statement);
            self.typedefs.insert(declared.name.clone(), declared);
            return;
        }
        let (Some(tag), Some(body)) = (declared.tag, syntax::inside(statement, "{")) else {
            return;
        };
        if names::of_type(&tag).is_some() {
            self.define(format!("tag {tag}"), statement);
        }
        if statement.iter().take_while(|token| **token != "{").any(|token| *token == "enum") {
            self.enums.insert(tag);
            return;
        }
        let mut members = Vec::new();
        // The members of an anonymous union stand between braces of their own.
        for member in body.split(|token| matches!(*token, ";" | "{" | "}")) {
            members.push(self.declared(member));
        }
        self.records.insert(tag, members);
    }

    /// A definition has a line for each parameter, and ends in the `{` of its body.
    fn add_kernel<'a>(&mut self, first: &'a str, following: &mut impl Iterator<Item = &'a str>) {
        let mut header = Vec::new();
        for line in [first].into_iter().chain(following) {
            header.extend(tokens(line));
            if line.contains(['{', ';']) {
                break;
            }
        }
        let header = syntax::without_attributes(&header);
        let Some(list) = syntax::inside(&header, "(") else { return };
        let symbol = Declarator::read(&header).name;
        let parameters = match list {
            ["void"] => Vec::new(),
            _ => syntax::split(list, ",").into_iter().map(|it| self.declared(it)).collect(),
        };
        self.define(names::stable(symbol), list);
        self.kernels.insert(symbol.to_owned(), parameters);
    }

    fn add_variable(&mut self, line: &str) {
        let declaration: Vec<_> = tokens(line).take_while(|it| !matches!(*it, "=" | ";")).collect();
        let has = |word| declaration.contains(&word);
        let is_defined_here = !has("extern") && !has("__shared__") && !has("__global__");
        let declared = self.declared(&declaration);
        // Static locals, their guards, and vtables.
        let is_hidden = ["_ZZ", "_ZGV", "_ZT"].iter().any(|it| declared.name.starts_with(it));
        if is_defined_here && !is_hidden && !names::is_invented(&declared.name) {
            self.define(names::stable(&declared.name), &declaration);
            self.variables.insert(declared.name.clone(), declared);
        }
    }

    /// Leaves out the names that the front end makes up, and how it passes a parameter.
    fn define(&mut self, name: String, declaration: &[&str]) {
        let is_stable = |token: &&str| {
            let is_local = token.contains("_INTERNAL_") || token.contains("_GLOBAL__N_");
            !token.starts_with("__") && !is_local && !matches!(*token, "(" | ")" | "const")
        };
        let kept: Vec<_> = declaration.iter().copied().filter(is_stable).collect();
        self.definitions.insert(name, kept.join(" "));
    }
}

/// The lines of code, each with the file that it came from.
struct Lines<'a> {
    rest: std::str::Lines<'a>,
    file: &'a str,
}

impl<'a> Iterator for Lines<'a> {
    type Item = (&'a str, &'a str);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let line = self.rest.next()?;
            if !line.starts_with('#') {
                return Some((self.file, line.trim_ascii_end()));
            }
            self.file = marker(line).map_or(self.file, |marker| marker.file);
        }
    }
}
