//! Joins nvcc's two accounts of a module's types. The debug information has their layouts, but calls
//! `a::Row<b::Item>` just `Row<Item>`. The C has their full names, as mangled tags.

use std::collections::{HashMap, HashSet};

use kernelsmith_inspect::Malformed;
use kernelsmith_model::{SortedMap, sorted};

use super::device_code::{Declared, DeviceCode};
use super::names;
use crate::answers::ANSWER;
use crate::dwarf;
use crate::graph::{Declarations, Function, Id, Node, Record, Role, VOID};
use crate::questions::Questions;

/// How the tag of a base starts, where a class reuses that base's tail padding.
const SUBOBJECT: &str = "__SO__";

/// A type in the debug information, and a declaration in the C that has that type.
struct Pair<'a> {
    id: Id,
    declared: &'a Declared,
}

/// A kernel's parameters, and the type of each that the debug information lists.
struct ListedKernel<'a> {
    symbol: &'a str,
    parameters: &'a [Declared],
    types: Vec<Option<Id>>,
}

impl ListedKernel<'_> {
    /// The type of every parameter. One that is not listed is found by its tag, among `records`.
    fn all_types(&self, records: &SortedMap<&str, Id>) -> Vec<Id> {
        let mut types = Vec::new();
        for (index, declared) in self.parameters.iter().enumerate() {
            let by_tag = || records.get(declared.tag.as_deref()?).copied();
            types.push(self.types[index].or_else(by_tag).unwrap_or(VOID));
        }
        types
    }
}

impl DeviceCode {
    /// Asks about the types that this code is already known to need, which spares a run.
    pub fn ask_first(&self, questions: &mut Questions) {
        let mut pending: Vec<&Declared> = Vec::new();
        for parameters in self.kernels.values() {
            pending.extend(parameters.as_slice());
        }
        for variable in self.variables.values() {
            pending.push(variable);
        }
        let mut seen = HashSet::new();
        while let Some(declared) = pending.pop() {
            let Some(tag) = &declared.tag else { continue };
            if !seen.insert(tag.clone()) {
                continue;
            }
            if let Some(members) = self.records.get(tag) {
                pending.extend(members.as_slice());
            }
            if tag.starts_with(SUBOBJECT) {
                continue;
            }
            match names::of_type(tag) {
                Some(name) if self.enums.contains(tag) => questions.ask_enum(&name),
                Some(name) => questions.ask_record(&name),
                None => {}
            }
        }
    }

    /// The kernels and variables of this code, with their types. `described` and `ptx` are from one
    /// run with debug information.
    pub fn typed(&self, described: &Self, ptx: &str) -> Result<Declarations, Malformed> {
        let mut debug = dwarf::read_ptx(ptx)?;
        let kernels = described.listed_kernels(&debug);

        let mut roots = Vec::new();
        for kernel in &kernels {
            for (index, declared) in kernel.parameters.iter().enumerate() {
                if let Some(id) = kernel.types[index] {
                    roots.push(Pair { id, declared });
                }
            }
        }
        let mut variable_types = Vec::new();
        for (symbol, declared) in &described.variables {
            if let Some(&id) = debug.variables.get(symbol) {
                roots.push(Pair { id, declared });
                variable_types.push((names::stable(symbol), id));
            }
        }
        described.pair_answers(&debug, &mut roots);

        let tags = described.tags_of_types(&debug, roots);
        let records = name_records(&mut debug, &tags);
        restore_names(&mut debug);

        let mut parameter_types = Vec::new();
        for kernel in &kernels {
            parameter_types.push((names::stable(kernel.symbol), kernel.all_types(&records)));
        }
        let typed = self.with_types(
            &SortedMap::from_iter(parameter_types),
            &SortedMap::from_iter(variable_types),
        );
        Ok(Declarations { nodes: debug.nodes, ..typed })
    }

    /// The kernels and variables with these types, which are listed by [`names::stable`].
    fn with_types(
        &self,
        parameter_types: &SortedMap<String, Vec<Id>>,
        variable_types: &SortedMap<String, Id>,
    ) -> Declarations {
        let mut found = self.untyped();
        for (symbol, function) in &mut found.functions {
            let Some(types) = parameter_types.get(&names::stable(symbol)) else { continue };
            for (index, &id) in types.iter().enumerate() {
                if let Some(parameter) = function.parameters.get_mut(index) {
                    parameter.of = id;
                }
            }
        }
        for symbol in self.variables.keys() {
            let id = variable_types.get(&names::stable(symbol)).copied();
            found.variables.insert(symbol.clone(), id.unwrap_or(VOID));
        }
        found
    }

    fn listed_kernels(&self, debug: &Declarations) -> Vec<ListedKernel<'_>> {
        let mut kernels = Vec::new();
        for (symbol, parameters) in &self.kernels {
            if let Some(function) = debug.functions.get(symbol)
                && let Some(types) = self.listed_types(parameters, function, debug)
            {
                kernels.push(ListedKernel { symbol, parameters, types });
            }
        }
        kernels
    }

    /// The type of each of the `parameters` that `function` is sure to list. It lacks some records
    /// that are aligned to more than 16 bytes, and then none of its records can be told apart.
    fn listed_types(
        &self,
        parameters: &[Declared],
        function: &Function,
        debug: &Declarations,
    ) -> Option<Vec<Option<Id>>> {
        let mut types = Vec::new();
        if function.parameters.len() == parameters.len() {
            for parameter in &function.parameters {
                types.push(Some(parameter.of));
            }
            return Some(types);
        }
        let mut listed = function.parameters.iter();
        let mut next_non_record = || listed.find(|parameter| debug.body(parameter.of).is_none());
        for Declared { tag, has_pointer, .. } in parameters {
            let is_record =
                !has_pointer && tag.as_ref().is_some_and(|tag| !self.enums.contains(tag));
            types.push(if is_record { None } else { Some(next_non_record()?.of) });
        }
        if next_non_record().is_some() { None } else { Some(types) }
    }

    /// Pairs the members of each answer in `debug` with their declarations here. The struct of an
    /// answer has the question's number in both its names.
    fn pair_answers<'a>(&'a self, debug: &Declarations, pairs: &mut Vec<Pair<'a>>) {
        let mangled = format!("_Z{}{ANSWER}ILi", ANSWER.len());
        let mut tags = HashMap::new();
        for tag in self.records.keys() {
            if let Some(number) = number_after(tag, &mangled) {
                tags.insert(number, tag.as_str());
            }
        }
        let plain = format!("{ANSWER}<");
        for (id, node) in &debug.nodes {
            if let Node::Record(Record { name: Some(name), .. }) = node
                && let Some(number) = number_after(name, &plain)
                && let Some(tag) = tags.get(&number)
            {
                self.pair_members(debug, *id, tag, pairs);
            }
        }
    }

    /// Walks both accounts from the `roots`, to find the tag of each record and enum in `debug`.
    fn tags_of_types<'a>(
        &'a self,
        debug: &Declarations,
        roots: Vec<Pair<'a>>,
    ) -> HashMap<Id, &'a str> {
        let mut tags = HashMap::new();
        let mut pending = roots;
        while let Some(Pair { id, declared }) = pending.pop() {
            let id = debug.element(id).id;
            if let Some(tag) = &declared.tag
                && !tags.contains_key(&id)
            {
                tags.insert(id, tag.as_str());
                self.pair_members(debug, id, tag, &mut pending);
            }
        }
        tags
    }

    /// Pairs the type of each member of the record `id` with that member's declaration in `tag`.
    fn pair_members<'a>(
        &'a self,
        debug: &Declarations,
        id: Id,
        tag: &str,
        pairs: &mut Vec<Pair<'a>>,
    ) {
        let mut pending = vec![(id, tag)];
        let mut seen = HashSet::new();
        while let Some((id, tag)) = pending.pop() {
            let Some(body) = debug.body(id) else { continue };
            let Some(declarations) = self.records.get(tag) else { continue };
            if !seen.insert(id) {
                continue;
            }
            for member in &body.members {
                if let Node::Record(Record { name: Some(base), .. }) = debug.node(member.of)
                    && base.starts_with(SUBOBJECT)
                {
                    pending.push((member.of, base));
                } else if let Role::Field(name) = &member.role {
                    if let Some(declared) =
                        declarations.iter().find(|declared| declared.name == *name)
                    {
                        pairs.push(Pair { id: member.of, declared });
                    }
                } else {
                    pending.push((member.of, tag));
                }
            }
        }
    }
}

fn number_after(name: &str, prefix: &str) -> Option<usize> {
    let rest = name.strip_prefix(prefix)?;
    let digits = rest.bytes().position(|byte| !byte.is_ascii_digit())?;
    rest[..digits].parse().ok()
}

/// Names each record after its tag, and returns the record of each tag.
///
/// nvcc describes a record twice if it meets it again through a pointer. The later descriptions
/// become aliases of the first.
fn name_records<'a>(
    debug: &mut Declarations,
    tags: &HashMap<Id, &'a str>,
) -> SortedMap<&'a str, Id> {
    let mut defined = Vec::new();
    for (&id, &tag) in tags {
        if debug.body(id).is_some() {
            defined.push((tag, id));
        }
    }
    // Of the entries with one tag, the map keeps the last.
    sorted::sort_by(&mut defined, |(_, one), (_, other)| other.cmp(one));
    let first_with_tag = SortedMap::from_iter(defined);

    for (id, node) in &mut debug.nodes {
        let Node::Record(record) = node else { continue };
        let Some(&tag) = tags.get(id) else {
            record.name = None;
            continue;
        };
        match first_with_tag.get(tag) {
            Some(first) if first != id => *node = Node::Alias { name: None, of: *first },
            _ => record.name = names::of_type(tag),
        }
    }
    first_with_tag
}

/// Undoes what lowering to C did to the names of members, enums and typedefs.
fn restore_names(debug: &mut Declarations) {
    for node in debug.nodes.values_mut() {
        match node {
            Node::Record(Record { body: Some(body), .. }) => {
                for member in &mut body.members {
                    if let Role::Field(name) = &member.role {
                        member.role = names::role_of(name);
                    }
                }
            }
            Node::Enum { name, values, .. } => {
                // CUDA 12 puts it inside its class, though its own name has that already.
                *name = name.as_deref().and_then(|name| names::of_type(names::last_part(name)));
                for (enumerator, _) in values {
                    *enumerator = names::of_enumerator(enumerator);
                }
            }
            Node::Alias { name, .. } => *name = name.as_deref().and_then(names::of_type),
            // The device's code has a `double` where the front end has a `long double`.
            Node::Bytes { .. } => *node = Node::Void,
            _ => {}
        }
    }
}
