//! Writes one module from the parts of several. A symbol that several shards define is kept once, if
//! their definitions agree.
//!
//! ptxas lays out memory in the order of the declarations, and its code follows from that. So the
//! variables are declared where a whole compile has them.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use kernelsmith_model::sorted;
use kernelsmith_nvidia::ptx::parts::{self, DEMOTED, Part, PartKind};

use crate::unshardable::Unshardable;

const BANNER: &str = "// Merged from shards by kernelsmith.\n";

type Shard<'a> = (&'a str, &'a [Part]);
type Key<'a> = (PartKind, &'a str);

/// `variables` are the whole file's, in its order.
pub fn module(shards: &[Shard<'_>], variables: &[String]) -> Result<String, Unshardable> {
    let Distinct { mut order, codes } = distinct_parts(shards)?;
    // Each shard declares a function before it calls it, so their concatenation does too.
    let ranks: HashMap<&str, usize> = variables.iter().map(String::as_str).zip(0..).collect();
    sorted::sort_by_key(&mut order, |&(kind, name)| match kind {
        PartKind::Variable => (kind, ranks.get(name).copied().unwrap_or(usize::MAX)),
        _ => (kind, 0),
    });

    let mut merged = BANNER.to_owned();
    if let Some((text, [first, ..])) = shards.first() {
        let opening_comment = &text[..first.range.start];
        merged.push_str(opening_comment);
    }
    // A variable comes after those whose address it holds.
    let mut pending: Vec<_> = order.into_iter().rev().map(Task::Visit).collect();
    let mut visited = HashSet::new();
    while let Some(task) = pending.pop() {
        match task {
            Task::Write(code) => merged.extend([code, "\n"]),
            Task::Visit(key) => {
                let Some(code) = codes.get(&key) else { continue };
                if !visited.insert(key) {
                    continue;
                }
                pending.push(Task::Write(code));
                if let (PartKind::Variable, _) = key {
                    for name in parts::named_by(code).into_iter().rev() {
                        pending.push(Task::Visit((PartKind::Variable, name)));
                    }
                }
            }
        }
    }
    Ok(merged)
}

enum Task<'a> {
    Visit(Key<'a>),
    Write(&'a str),
}

/// One copy of each part of all the shards.
struct Distinct<'a> {
    /// As they were first seen.
    order: Vec<Key<'a>>,
    codes: HashMap<Key<'a>, Cow<'a, str>>,
}

fn distinct_parts<'a>(shards: &[Shard<'a>]) -> Result<Distinct<'a>, Unshardable> {
    let hoisted = shared_by_functions(shards);
    let mut distinct = Distinct { order: Vec::new(), codes: HashMap::new() };
    for &(text, parts) in shards {
        let demoted = parts.iter().flat_map(|part| &part.demoted);
        for part in parts.iter().chain(demoted.filter(|it| hoisted.contains(&*it.name))) {
            let key = (part.kind, &*part.name);
            let code = without(text, part, &hoisted);
            match distinct.codes.entry(key) {
                Entry::Occupied(first) if parts::are_alike(&code, first.get()) => {}
                Entry::Occupied(_) => {
                    return Err(format!("shards disagree on `{}`", part.name).into());
                }
                Entry::Vacant(place) => {
                    place.insert(code);
                    distinct.order.push(key);
                }
            }
        }
    }
    Ok(distinct)
}

/// The demoted variables that a whole compile would not demote, since several functions use them.
fn shared_by_functions<'a>(shards: &[Shard<'a>]) -> HashSet<&'a str> {
    let parts = || shards.iter().flat_map(|(_, parts)| *parts);
    // A variable at the top level is its own owner.
    let mut owners: HashMap<&str, &str> = parts().map(|it| (&*it.name, &*it.name)).collect();
    let mut shared = HashSet::new();
    for function in parts() {
        for variable in &function.demoted {
            if *owners.entry(&variable.name).or_insert(&function.name) != function.name {
                shared.insert(variable.name.as_str());
            }
        }
    }
    shared
}

/// The text of `part`, but for the declarations of `hoisted` variables.
fn without<'a>(text: &'a str, part: &Part, hoisted: &HashSet<&str>) -> Cow<'a, str> {
    let mut code = Cow::Borrowed("");
    let mut start = part.range.start;
    for Part { range, .. } in part.demoted.iter().filter(|it| hoisted.contains(&*it.name)) {
        code += &text[start..range.start - DEMOTED.len()];
        start = range.end;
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
