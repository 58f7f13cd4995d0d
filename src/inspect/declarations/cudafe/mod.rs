//! Reads the C that nvcc's front end writes for the device, as a `.gpu` file.
//!
//! It has every kernel's signature and the structs in it, after macros and templates, and costs next
//! to nothing. Its format is not documented, so what is read here is checked against the cubin.

mod lowered;
mod names;
mod parser;

use self::parser::{Declared, Parser, Scope, tokens};
use super::layout::BitFields;
use super::{Declarations, Function, INSTANCE_MARKER, Node, VOID, builtin};
use crate::inspect::preprocessed::{marker, unescape};
use crate::inspect::search::occurrences;
use crate::model::Kernel;

/// The first line of what [`abridge`] makes. Caches keep that text, so a change needs a new number.
pub(crate) const ABRIDGED: &str = "# kernels' headers 3\n";
/// Starts a line of an abridged text that names a variable.
const VARIABLE: &str = "# variable ";
/// Starts the line of an abridged text that counts the statements of the whole.
const STATEMENTS: &str = "# statements ";

/// The declarations of a `.gpu` file.
pub(crate) struct DeviceCode {
    /// Without its types, which are in `scope` until nothing more is to be changed about them.
    found: Declarations,
    scope: Scope,
    /// Whether any file but the toolkit's defines an enum.
    has_own_enums: bool,
}

/// Only the headers of the kernels' definitions, from which [`read`] gets their symbols and the names
/// of their parameters, and no types; the [`variables`]; and the number of [`statements`]. The whole
/// text of a CUTLASS source is 100 MB.
pub(crate) fn abridge(text: &str) -> String {
    if text.starts_with(ABRIDGED) {
        return text.to_owned();
    }
    let header_at = |at: usize| {
        let line = &text[text[..at].rfind('\n').map_or(0, |newline| newline + 1)..];
        let end = at + text[at..].find(['{', ';'])?;
        (may_declare(line) && text[end..].starts_with('{')).then(|| [&text[at..=end], "\n"])
    };
    let headers = occurrences(text, "__global__ ", 'g').filter_map(header_at);
    let variable_at = |at: usize| {
        let rest = Some(&text[at..]).filter(|_| !text[..at].ends_with("__global__ "))?;
        let words = rest[..rest.find([';', '=', '[', '\n'])?].split([' ', '*', '(', ')']);
        let name = words.take_while(|it| *it != "__attribute__").filter(|it| !it.is_empty()).last();
        Some([VARIABLE, name?, "\n"])
    };
    let variables = occurrences(text, "__var_used__ ", 'v').filter_map(variable_at);
    let size = format!("{STATEMENTS}{}\n", text.matches(';').count());
    [ABRIDGED, &size].into_iter().chain(headers.flatten()).chain(variables.flatten()).collect()
}

/// The symbols of the variables in an abridged text, in the order that PTX has them.
pub(crate) fn variables(abridged: &str) -> impl Iterator<Item = &str> {
    let mut seen = std::collections::HashSet::new();
    abridged.lines().filter_map(|it| it.strip_prefix(VARIABLE)).filter(move |it| seen.insert(*it))
}

/// How many statements and declarations the device code had, before it was abridged.
pub(crate) fn statements(abridged: &str) -> Option<u64> {
    abridged.lines().find_map(|line| line.strip_prefix(STATEMENTS))?.parse().ok()
}

/// Most lines are statements. What is declared has an attribute or a storage class in front.
fn may_declare(line: &str) -> bool {
    line.starts_with(['_', 's', 'e', ' '])
}

/// `is_toolkit` tells the files whose variables are not the user's. With `is_msvc`, the host's
/// compiler is Microsoft's, whose layout the device follows.
pub(crate) fn read(text: &str, is_msvc: bool, is_toolkit: &dyn Fn(&str) -> bool) -> DeviceCode {
    let bit_fields = if is_msvc { BitFields::Microsoft } else { BitFields::Itanium };
    let mut code = DeviceCode {
        found: Declarations { bit_fields, ..Declarations::default() },
        scope: Scope::new(if is_msvc { 4 } else { 8 }),
        has_own_enums: false,
    };
    if text.starts_with(ABRIDGED) {
        code.scope.unknown_type = Some(code.scope.add(Node::Bytes { size: 1, align: 1 }));
    }
    let mut lines = Lines { rest: text.lines(), file: "" }.peekable();

    let runtime = builtin::cuda_runtime(code.scope.long_size);
    let mut types: Vec<_> = tokens(&runtime).collect();
    let is_of_types = |(_, line): &(&str, &str)| {
        !["__global__", "__device__", "__constant__", "__shared__"]
            .iter()
            .any(|it| line.contains(it))
    };
    while let Some((file, line)) = lines.next_if(is_of_types) {
        code.has_own_enums |= line.starts_with("enum ") && !is_toolkit(&unescape(file));
        types.extend(tokens(line));
    }
    Parser::new(&types, &mut code.scope).types();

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
            code.found.instances.extend(name.map(|(name, symbol)| (name.into(), symbol.into())));
        } else if line.contains("__var_used__") && !is_toolkit(&unescape(file)) {
            code.add_variable(line);
        }
    }
    code
}

/// The kernels with their names alone, sorted by symbol.
pub(crate) fn kernels(text: &str, is_msvc: bool) -> Vec<Kernel> {
    read(text, is_msvc, &|_| true).finish().kernels()
}

impl DeviceCode {
    pub(crate) fn finish(self) -> Declarations {
        Declarations { nodes: self.scope.nodes, ..self.found }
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
        if let Some(Declared { name: Some(symbol), parameters, .. }) =
            Parser::new(&header, &mut self.scope).declaration()
        {
            let function =
                Function { parameters, returns: VOID, is_variadic: false, location: None };
            self.found.functions.insert(symbol.to_owned(), function);
        }
    }

    fn add_variable(&mut self, line: &str) {
        let tokens: Vec<_> = tokens(line).take_while(|token| *token != "=").collect();
        let is_static_local =
            |symbol: &str| symbol.starts_with("_ZZ") || symbol.starts_with("_ZGV");
        if let Some(Declared { name: Some(symbol), ty, .. }) =
            Parser::new(&tokens, &mut self.scope).declaration()
            && ty != VOID
            && !is_static_local(symbol)
            && !names::is_invented(symbol)
        {
            self.found.variables.insert(symbol.to_owned(), ty);
        }
    }
}

/// The lines of code, each with the file that it came from. Of the directives, only `#pragma pack` stays.
struct Lines<'a> {
    rest: std::str::Lines<'a>,
    file: &'a str,
}

impl<'a> Iterator for Lines<'a> {
    type Item = (&'a str, &'a str);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let line = self.rest.next()?;
            if !line.starts_with('#') || line.starts_with("#pragma pack") {
                return Some((self.file, line.trim_ascii_end()));
            }
            self.file = marker(line).map_or(self.file, |marker| marker.file);
        }
    }
}
