//! Finds the declarations in a `.gpu` file.

use std::collections::HashMap;

use kernelsmith_inspect::INSTANCE_MARKER;
use kernelsmith_inspect::preprocessed::{marker, unescape};
use kernelsmith_model::{Kernel, SortedMap, SortedSet};

use super::abridged::may_declare;
use super::device_code::{Declared, DeviceCode};
use super::names;
use super::syntax::{self, Declarator};

/// The types come first, and end at the first line that has one of these.
const MEMORY_SPACES: [&str; 4] = ["__global__", "__device__", "__constant__", "__shared__"];

/// How the symbols of static locals, their guards, and vtables start.
const HIDDEN_VARIABLES: [&str; 3] = ["_ZZ", "_ZGV", "_ZT"];

/// `is_toolkit` tells the files whose variables are not the user's.
pub fn read(text: &str, is_toolkit: &dyn Fn(&str) -> bool) -> DeviceCode {
    let mut reader = Reader::default();
    let mut lines = Lines { rest: text.lines(), file: "" };

    let mut types = Vec::new();
    let mut next = lines.next();
    while let Some(line) = next
        && !MEMORY_SPACES.iter().any(|&space| line.contains(space))
    {
        syntax::push_tokens(line, &mut types);
        next = lines.next();
    }
    for statement in syntax::split(&types, ";") {
        reader.add_type(statement);
    }

    while let Some(line) = next {
        if may_declare(line) {
            reader.add_declaration(line, &mut lines, is_toolkit);
        }
        next = lines.next();
    }
    reader.finish()
}

/// The kernels with their names alone, sorted by symbol.
pub fn kernels(text: &str) -> Vec<Kernel> {
    read(text, &|_| true).untyped().kernels()
}

/// The tables of a [`DeviceCode`] in the order of the text. They are sorted once, at the end.
#[derive(Default)]
struct Reader {
    kernels: Vec<(String, Vec<Declared>)>,
    variables: Vec<(String, Declared)>,
    instances: Vec<(String, String)>,
    records: Vec<(String, Vec<Declared>)>,
    enums: Vec<String>,
    definitions: Vec<(String, String)>,
    typedefs: HashMap<String, Declared>,
}

impl Reader {
    fn finish(self) -> DeviceCode {
        DeviceCode {
            kernels: SortedMap::from_iter(self.kernels),
            variables: SortedMap::from_iter(self.variables),
            instances: SortedMap::from_iter(self.instances),
            records: SortedMap::from_iter(self.records),
            enums: SortedSet::from_iter(self.enums),
            definitions: SortedMap::from_iter(self.definitions),
        }
    }

    fn declared(&self, declaration: &[&str]) -> Declared {
        let Declarator { name, tag, words } = Declarator::read(declaration);
        let typedef = words.iter().find_map(|word| self.typedefs.get(*word));
        Declared {
            name: name.to_owned(),
            tag: tag.map(str::to_owned).or_else(|| typedef?.tag.clone()),
            has_pointer: declaration.contains(&"*")
                || typedef.is_some_and(|typedef| typedef.has_pointer),
        }
    }

    fn add_type(&mut self, statement: &[&str]) {
        let declared = self.declared(statement);
        if statement.contains(&"typedef") {
            self.define(format!("typedef {}", declared.name), statement);
            self.typedefs.insert(declared.name.clone(), declared);
            return;
        }
        let Some(tag) = declared.tag else { return };
        let Some(body) = syntax::inside(statement, "{") else { return };
        if names::of_type(&tag).is_some() {
            self.define(format!("tag {tag}"), statement);
        }
        if syntax::before(statement, &["{"]).contains(&"enum") {
            self.enums.push(tag);
            return;
        }
        let mut members = Vec::new();
        // The members of an anonymous union stand between braces of their own.
        for member in body.split(|token| matches!(*token, ";" | "{" | "}")) {
            members.push(self.declared(member));
        }
        self.records.push((tag, members));
    }

    /// Reads the kernel, instance or variable that `line` starts, if it starts one.
    fn add_declaration<'a>(
        &mut self,
        line: &'a str,
        following: &mut Lines<'a>,
        is_toolkit: &dyn Fn(&str) -> bool,
    ) {
        if let Some(at) = line.find("__global__ ")
            && !line.ends_with(");")
        {
            self.add_kernel(&line[at..], following);
        } else if line.ends_with('{')
            && let Some((_, after_marker)) = line.split_once(INSTANCE_MARKER)
        {
            self.add_instance(after_marker, following);
        } else if line.contains("__var_used__") && !is_toolkit(&unescape(following.file)) {
            self.add_variable(line);
        }
    }

    /// A definition has a line for each parameter, and ends in the `{` of its body.
    fn add_kernel<'a>(&mut self, first: &'a str, following: &mut Lines<'a>) {
        let mut header = Vec::new();
        let mut next = Some(first);
        while let Some(line) = next {
            syntax::push_tokens(line, &mut header);
            if line.contains(['{', ';']) {
                break;
            }
            next = following.next();
        }
        let header = syntax::without_attributes(&header);
        let Some(list) = syntax::inside(&header, "(") else { return };
        let symbol = Declarator::read(&header).name;
        let mut parameters = Vec::new();
        if !matches!(list, ["void"]) {
            for parameter in syntax::split(list, ",") {
                parameters.push(self.declared(parameter));
            }
        }
        self.define(names::stable(symbol), list);
        self.kernels.push((symbol.to_owned(), parameters));
    }

    /// The function that marks an instance returns the address of its kernel.
    fn add_instance(&mut self, after_marker: &str, following: &mut Lines<'_>) {
        while let Some(line) = following.next() {
            if !line.starts_with("return") {
                continue;
            }
            if let Some(&name) = syntax::tokens(after_marker).first()
                && let Some(&symbol) = syntax::tokens(line).iter().rfind(|token| token.len() > 1)
            {
                self.instances.push((name.to_owned(), symbol.to_owned()));
            }
            return;
        }
    }

    fn add_variable(&mut self, line: &str) {
        // An initializer can be megabytes long.
        let declaration = syntax::tokens(&line[..line.find(['=', ';']).unwrap_or(line.len())]);
        let has = |word| declaration.contains(&word);
        let is_defined_here = !has("extern") && !has("__shared__") && !has("__global__");
        let declared = self.declared(&declaration);
        let is_hidden = HIDDEN_VARIABLES.iter().any(|&prefix| declared.name.starts_with(prefix));
        if is_defined_here && !is_hidden && !names::is_invented(&declared.name) {
            self.define(names::stable(&declared.name), &declaration);
            self.variables.push((declared.name.clone(), declared));
        }
    }

    /// Leaves out the names that the front end makes up, and how it passes a parameter.
    fn define(&mut self, name: String, declaration: &[&str]) {
        let mut kept = Vec::new();
        for &token in declaration {
            let is_local = token.contains("_INTERNAL_") || token.contains("_GLOBAL__N_");
            if !token.starts_with("__") && !is_local && !matches!(token, "(" | ")" | "const") {
                kept.push(token);
            }
        }
        self.definitions.push((name, kept.join(" ")));
    }
}

/// The lines of code, without the line markers.
struct Lines<'a> {
    rest: std::str::Lines<'a>,
    /// The file that the latest line came from.
    file: &'a str,
}

impl<'a> Lines<'a> {
    fn next(&mut self) -> Option<&'a str> {
        loop {
            let line = self.rest.next()?;
            if !line.starts_with('#') {
                return Some(line.trim_ascii_end());
            }
            if let Some(marker) = marker(line) {
                self.file = marker.file;
            }
        }
    }
}
