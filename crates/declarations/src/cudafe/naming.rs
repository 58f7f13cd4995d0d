//! Joins nvcc's two accounts of a module's types. The debug information has their layouts, but calls
//! `a::Row<b::Item>` just `Row<Item>`. The C has their full names, as mangled tags.

use std::collections::{HashMap, HashSet};

use kernelsmith_inspect::Malformed;
use kernelsmith_model::SortedMap;

use super::{Declared, DeviceCode, names};
use crate::questions::ANSWER;
use crate::{Declarations, Function, Id, Node, Questions, Record, Role, VOID, dwarf};

/// How the tag of a base starts, where a class reuses that base's tail padding.
const SUBOBJECT: &str = "__SO__";

impl DeviceCode {
    /// Asks about the types that this code is already known to need, which spares a run.
    pub fn ask_first(&self, questions: &mut Questions) {
        let mut pending: Vec<&Declared> = self.kernels.values().flatten().collect();
        pending.extend(self.variables.values());
        let mut seen = HashSet::new();
        while let Some(declared) = pending.pop() {
            let Some(tag) = &declared.tag else { continue };
            if !seen.insert(tag) {
                continue;
            }
            pending.extend(self.records.get(tag).into_iter().flatten());
            let name = if tag.starts_with(SUBOBJECT) { None } else { names::of_type(tag) };
            match name {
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
        let mut roots = Vec::new();

        let mut listed_types = Vec::new();
        for (symbol, parameters) in &described.kernels {
            let Some(function) = debug.functions.get(symbol) else { continue };
            let Some(types) = described.listed_types(parameters, function, &debug) else {
                continue;
            };
            for (id, declared) in types.iter().zip(parameters) {
                roots.extend(id.map(|id| (id, declared)));
            }
            listed_types.push((symbol, types));
        }
        let mut variable_types = HashMap::new();
        for (symbol, declared) in &described.variables {
            if let Some(&id) = debug.variables.get(symbol) {
                roots.push((id, declared));
                variable_types.insert(names::stable(symbol), id);
            }
        }
        roots.extend(described.paired_answers(&debug));
        let records = described.name_records(&mut debug, roots);
        restore_names(&mut debug);
        let mut parameter_types = HashMap::new();
        for (symbol, types) in listed_types {
            let by_tag = |declared: &Declared| records.get(declared.tag.as_deref()?).copied();
            let types = types.into_iter().zip(&described.kernels[symbol]);
            let types = types.map(|(id, declared)| id.or_else(|| by_tag(declared)).unwrap_or(VOID));
            parameter_types.insert(names::stable(symbol), types.collect::<Vec<Id>>());
        }

        let mut found = Declarations { nodes: debug.nodes, ..self.untyped() };
        for (symbol, function) in &mut found.functions {
            let types = parameter_types.get(&names::stable(symbol)).into_iter().flatten();
            for ((_, id), ty) in function.parameters.iter_mut().zip(types) {
                *id = *ty;
            }
        }
        for symbol in self.variables.keys() {
            let ty = variable_types.get(&names::stable(symbol)).copied();
            found.variables.insert(symbol.clone(), ty.unwrap_or(VOID));
        }
        Ok(found)
    }

    /// The type of each of the `parameters` that `function` is sure to list. It lacks some records
    /// that are aligned to more than 16 bytes, and then none of its records can be told apart.
    fn listed_types(
        &self,
        parameters: &[Declared],
        function: &Function,
        debug: &Declarations,
    ) -> Option<Vec<Option<Id>>> {
        let listed = function.parameters.iter().map(|(_, id)| *id);
        if listed.len() == parameters.len() {
            return Some(listed.map(Some).collect());
        }
        let mut others = listed.filter(|id| debug.body(*id).is_none());
        let mut types = Vec::new();
        for Declared { tag, has_pointer, .. } in parameters {
            let is_record = !has_pointer && tag.as_ref().is_some_and(|it| !self.enums.contains(it));
            types.push(if is_record { None } else { Some(others.next()?) });
        }
        others.next().is_none().then_some(types)
    }

    /// What each answer in `debug` is about, with its declaration here. Both have its number.
    fn paired_answers(&self, debug: &Declarations) -> Vec<(Id, &Declared)> {
        let number_after = |name: &str, prefix: &str| -> Option<usize> {
            let rest = name.strip_prefix(prefix)?;
            rest[..rest.find(|it: char| !it.is_ascii_digit())?].parse().ok()
        };
        let mangled = format!("_Z{}{ANSWER}ILi", ANSWER.len());
        let mut tags = HashMap::new();
        for tag in self.records.keys() {
            tags.extend(number_after(tag, &mangled).map(|number| (number, tag)));
        }
        let plain = format!("{ANSWER}<");
        let mut pairs = Vec::new();
        for (id, node) in &debug.nodes {
            if let Node::Record(Record { name: Some(name), .. }) = node
                && let Some(tag) = number_after(name, &plain).and_then(|it| tags.get(&it))
            {
                pairs.extend(self.paired_members(debug, *id, tag));
            }
        }
        pairs
    }

    /// Walks both accounts from each root, a type in `debug` with its declaration here. Returns
    /// the record of each tag.
    fn name_records<'a>(
        &'a self,
        debug: &mut Declarations,
        roots: Vec<(Id, &'a Declared)>,
    ) -> HashMap<&'a str, Id> {
        let mut tags: SortedMap<Id, &str> = SortedMap::new();
        let mut pending = roots;
        while let Some((id, declared)) = pending.pop() {
            let id = debug.element(id).id;
            if let Some(tag) = &declared.tag
                && !tags.contains_key(&id)
            {
                tags.insert(id, tag);
                pending.extend(self.paired_members(debug, id, tag));
            }
        }
        // nvcc describes a record twice if it meets it again through a pointer.
        let mut first_with_tag = HashMap::new();
        for (id, tag) in &tags {
            if debug.body(*id).is_some() {
                first_with_tag.entry(*tag).or_insert(*id);
            }
        }
        for (id, node) in &mut debug.nodes {
            let Node::Record(record) = node else { continue };
            let tag = tags.get(id);
            match tag.and_then(|tag| first_with_tag.get(tag)) {
                Some(first) if first != id => *node = Node::Alias { name: None, of: *first },
                _ => record.name = tag.and_then(|tag| names::of_type(tag)),
            }
        }
        first_with_tag
    }

    /// The type of each member of the record `id`, with that member's declaration in `tag`.
    fn paired_members(&self, debug: &Declarations, id: Id, tag: &str) -> Vec<(Id, &Declared)> {
        let mut pairs = Vec::new();
        let mut pending = vec![(id, tag)];
        let mut seen = HashSet::new();
        while let Some((id, tag)) = pending.pop() {
            let (Some(body), Some(declared)) = (debug.body(id), self.records.get(tag)) else {
                continue;
            };
            if !seen.insert(id) {
                continue;
            }
            for member in &body.members {
                let inner_name = match debug.node(member.of) {
                    Node::Record(record) => record.name.as_deref(),
                    _ => None,
                };
                match (&member.role, inner_name) {
                    (_, Some(base)) if base.starts_with(SUBOBJECT) => {
                        pending.push((member.of, base));
                    }
                    (Role::Field(name), _) => {
                        let same = declared.iter().find(|it| it.name == *name);
                        pairs.extend(same.map(|same| (member.of, same)));
                    }
                    _ => pending.push((member.of, tag)),
                }
            }
        }
        pairs
    }
}

/// Undoes what lowering to C did to the names of members, enums and typedefs.
fn restore_names(debug: &mut Declarations) {
    for node in debug.nodes.values_mut() {
        match node {
            Node::Record(record) => {
                for member in record.body.iter_mut().flat_map(|body| &mut body.members) {
                    if let Role::Field(name) = &member.role {
                        member.role = names::role_of(name);
                    }
                }
            }
            Node::Enum { name, values, .. } => {
                // CUDA 12 puts it inside its class, though its own name has that already.
                let tag = name.as_deref().and_then(|name| name.rsplit("::").next());
                *name = tag.and_then(names::of_type);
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
