//! Writes one module from the parts of several. A symbol that several shards define is kept once, if
//! their definitions agree.
//!
//! ptxas lays out memory in the order of the declarations, and its code follows from that. So the
//! variables are declared where a whole compile has them.

use std::borrow::Cow;
use std::collections::HashMap;

use kernelsmith_model::{SortedSet, sorted};
use kernelsmith_nvidia::ptx::parts::{self, DEMOTED, Part, PartKind};

use crate::unshardable::Unshardable;

const BANNER: &str = "// Merged from shards by kernelsmith.\n";

/// The PTX of a shard, and its parts.
type Shard<'a> = (&'a str, &'a [Part]);

/// `variables` are the whole file's, in its order.
pub fn module(shards: &[Shard<'_>], variables: &[String]) -> Result<String, Unshardable> {
    let distinct = Distinct::of(shards)?;
    let mut merged = BANNER.to_owned();
    if let Some((text, [first, ..])) = shards.first() {
        let opening_comment = &text[..first.range.start];
        merged.push_str(opening_comment);
    }
    let mut is_visited = vec![false; distinct.parts.len()];
    for &index in &distinct.order(variables) {
        distinct.write(index, &mut is_visited, &mut merged);
    }
    Ok(merged)
}

/// One copy of each part of all the shards.
#[derive(Default)]
struct Distinct<'a> {
    /// As they were first seen.
    parts: Vec<DistinctPart<'a>>,
    /// The index of each in `parts`.
    indices: HashMap<(PartKind, &'a str), usize>,
}

struct DistinctPart<'a> {
    kind: PartKind,
    code: Cow<'a, str>,
}

enum Task {
    Visit(usize),
    Write(usize),
}

impl<'a> Distinct<'a> {
    fn of(shards: &[Shard<'a>]) -> Result<Self, Unshardable> {
        let hoisted = shared_by_functions(shards);
        let mut distinct = Self::default();
        for &(text, parts) in shards {
            for part in parts {
                distinct.add(part, without(text, part, &hoisted))?;
            }
            for part in parts {
                for variable in &part.demoted {
                    if hoisted.contains(variable.name.as_str()) {
                        distinct.add(variable, without(text, variable, &hoisted))?;
                    }
                }
            }
        }
        Ok(distinct)
    }

    fn add(&mut self, part: &'a Part, code: Cow<'a, str>) -> Result<(), Unshardable> {
        let kind = part.kind;
        let name = part.name.as_str();
        let index = *self.indices.entry((kind, name)).or_insert(self.parts.len());
        if index == self.parts.len() {
            self.parts.push(DistinctPart { kind, code });
        } else if !parts::are_alike(&code, &self.parts[index].code) {
            return Err(format!("shards disagree on `{name}`").into());
        }
        Ok(())
    }

    /// The indices of the parts, by kind, with the variables in the order of `variables`.
    ///
    /// Each shard declares a function before it calls it, so their concatenation does too.
    fn order(&self, variables: &[String]) -> Vec<usize> {
        let mut ranks = vec![usize::MAX; self.parts.len()];
        for (rank, name) in variables.iter().enumerate() {
            if let Some(index) = self.variable(name) {
                ranks[index] = rank;
            }
        }
        let mut order: Vec<usize> = (0..self.parts.len()).collect();
        sorted::sort_by_key(&mut order, |&index| (self.parts[index].kind, ranks[index]));
        order
    }

    fn variable(&self, name: &str) -> Option<usize> {
        self.indices.get(&(PartKind::Variable, name)).copied()
    }

    /// Appends a part that is not there yet. A variable comes after those whose address it holds.
    fn write(&self, index: usize, is_visited: &mut [bool], merged: &mut String) {
        let mut pending = vec![Task::Visit(index)];
        while let Some(task) = pending.pop() {
            match task {
                Task::Write(index) => {
                    merged.push_str(&self.parts[index].code);
                    merged.push('\n');
                }
                Task::Visit(index) if is_visited[index] => {}
                Task::Visit(index) => {
                    is_visited[index] = true;
                    pending.push(Task::Write(index));
                    let part = &self.parts[index];
                    if part.kind != PartKind::Variable {
                        continue;
                    }
                    for name in parts::named_by(&part.code).iter().rev() {
                        if let Some(named) = self.variable(name) {
                            pending.push(Task::Visit(named));
                        }
                    }
                }
            }
        }
    }
}

/// The demoted variables that a whole compile would not demote, since several functions use them.
fn shared_by_functions<'a>(shards: &[Shard<'a>]) -> SortedSet<&'a str> {
    let mut all_parts = Vec::new();
    // By each name, the index in `all_parts` of its owner. A variable at the top level is its own.
    let mut owners = HashMap::new();
    for &(_, parts) in shards {
        for part in parts {
            owners.insert(part.name.as_str(), all_parts.len());
            all_parts.push(part);
        }
    }
    let mut shared = Vec::new();
    for (index, function) in all_parts.iter().enumerate() {
        for variable in &function.demoted {
            let owner = *owners.entry(&variable.name).or_insert(index);
            if all_parts[owner].name != function.name {
                shared.push(variable.name.as_str());
            }
        }
    }
    SortedSet::from_iter(shared)
}

/// The text of `part`, but for the declarations of `hoisted` variables.
fn without<'a>(text: &'a str, part: &Part, hoisted: &SortedSet<&str>) -> Cow<'a, str> {
    let mut code = Cow::Borrowed("");
    let mut start = part.range.start;
    for variable in &part.demoted {
        if hoisted.contains(variable.name.as_str()) {
            code += &text[start..variable.range.start - DEMOTED.len()];
            start = variable.range.end;
        }
    }
    code + &text[start..part.range.end]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_where_a_whole_compile_has_them() {
        let kernel = |name: &str, shared: &[&str]| {
            let shared = shared.iter().map(|it| format!("{DEMOTED}.shared .b8 {it}[4];"));
            format!(".entry {name}()\n{{{}\n\tret;\n}}\n", shared.collect::<String>())
        };
        let [late, pointer] = [".global .u32 late;\n", ".global .u64 pointer = generic(late);\n"];
        let texts = [
            [".version 9.0\n", late, &kernel("a", &["both", "own"])].concat(),
            [".version 9.0\n", late, pointer, &kernel("b", &["both"])].concat(),
        ];
        let parts = texts.each_ref().map(|text| parts::read(text).unwrap());
        let shards = [0, 1].map(|at| (texts[at].as_str(), parts[at].as_slice()));
        let merged = module(&shards, &["both", "pointer", "late"].map(str::to_owned)).unwrap();
        let head = [BANNER, ".version 9.0\n\n.shared .b8 both[4];\n", late, pointer].concat();
        assert_eq!(merged, [head, kernel("a", &["own"]), kernel("b", &[])].concat());
    }
}
