//! Decides which of today's kernels is which kernel of a baseline.

use std::collections::HashMap;

use kernelsmith_model::{base_name, short_name, sorted};

/// For each demangled name in `now`, the index in `before` of the same kernel. Both lists are of
/// one module.
///
/// A kernel stays the same when its parameters change, or when it gains template arguments. Equal
/// names are matched first. Among the remaining overloads and template instances, two kernels match
/// if each is the other's one closest candidate.
pub fn match_kernels(before: &[&str], now: &[&str]) -> Vec<Option<usize>> {
    let mut index_in_before = HashMap::with_capacity(before.len());
    for (at, &name) in before.iter().enumerate() {
        index_in_before.insert(name, at);
    }
    let mut is_unmatched = vec![false; before.len()];
    for &at in index_in_before.values() {
        is_unmatched[at] = true;
    }
    let mut matches = Vec::new();
    for name in now {
        let same = index_in_before.get(name).copied();
        if let Some(at) = same {
            is_unmatched[at] = false;
        }
        matches.push(same);
    }

    // The first pass leaves few of a template's hundreds of instances for the second to compare.
    for family_of in [short_name, base_name] {
        let mut families = Vec::<Family<'_>>::new();
        let mut index_of_family = HashMap::new();
        for (at, name) in before.iter().enumerate() {
            if is_unmatched[at] {
                let family = *index_of_family.entry(family_of(name)).or_insert(families.len());
                if family == families.len() {
                    families.push(Family { old: Vec::new(), new: Vec::new() });
                }
                families[family].old.push(Signature::of(at, name));
            }
        }
        for (at, name) in now.iter().enumerate() {
            if matches[at].is_none()
                && let Some(&family) = index_of_family.get(family_of(name))
            {
                families[family].new.push(Signature::of(at, name));
            }
        }
        for family in &families {
            for pair in &family.closest_pairs() {
                matches[pair.new] = Some(pair.old);
                is_unmatched[pair.old] = false;
            }
        }
    }
    matches
}

/// The unmatched overloads or instances of one name.
struct Family<'a> {
    old: Vec<Signature<'a>>,
    new: Vec<Signature<'a>>,
}

/// A kernel of the baseline and one of today, by their indices.
#[derive(Clone, Copy)]
struct Pair {
    old: usize,
    new: usize,
    distance: Distance,
}

impl Pair {
    fn shares_a_kernel_with(&self, other: &Self) -> bool {
        self.old == other.old || self.new == other.new
    }
}

impl Family<'_> {
    /// The pairs in which each kernel is the other's one closest candidate.
    fn closest_pairs(&self) -> Vec<Pair> {
        let mut candidates = Vec::new();
        for old in &self.old {
            for new in &self.new {
                if let Some(distance) = old.distance_to(new) {
                    candidates.push(Pair { old: old.index, new: new.index, distance });
                }
            }
        }
        sorted::sort_by_key(&mut candidates, |pair| pair.distance);

        let mut pairs = Vec::new();
        let mut settled = Vec::new();
        for equally_close in candidates.chunk_by(|a, b| a.distance == b.distance) {
            let mut open = Vec::new();
            for pair in equally_close {
                if !settled.iter().any(|closer| pair.shares_a_kernel_with(closer)) {
                    open.push(*pair);
                }
            }
            for pair in &open {
                // A tie is no evidence, so the kernels in it stay unmatched.
                let is_tied = open
                    .iter()
                    .any(|other| !std::ptr::eq(pair, other) && pair.shares_a_kernel_with(other));
                if !is_tied {
                    pairs.push(*pair);
                }
            }
            settled.append(&mut open);
        }
        pairs
    }
}

struct Signature<'a> {
    /// The index of the kernel in its list.
    index: usize,
    template: Vec<&'a str>,
    parameters: Vec<&'a str>,
}

/// How far a signature has moved. Less is closer, and an earlier field weighs more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Distance {
    added_template_arguments: usize,
    template_is_not_a_prefix: bool,
    has_lost_parameters: bool,
    parameter_edits: usize,
    parameters_are_not_a_prefix: bool,
}

impl<'a> Signature<'a> {
    fn of(index: usize, name: &'a str) -> Self {
        let base = base_name(name);
        let short = short_name(name);
        let template = items(&short[base.len()..]);
        let parameters = items(&name[short.len()..]);
        Self { index, template, parameters }
    }

    /// `None` if `now` is another instance of the template.
    fn distance_to(&self, now: &Self) -> Option<Distance> {
        if !is_subsequence(&self.template, &now.template) {
            return None;
        }
        Some(Distance {
            added_template_arguments: now.template.len() - self.template.len(),
            template_is_not_a_prefix: !now.template.starts_with(&self.template),
            has_lost_parameters: !is_subsequence(&self.parameters, &now.parameters),
            parameter_edits: strsim::generic_levenshtein(&self.parameters, &now.parameters),
            parameters_are_not_a_prefix: !now.parameters.starts_with(&self.parameters),
        })
    }
}

fn is_subsequence(part: &[&str], whole: &[&str]) -> bool {
    let mut found = 0;
    for item in whole {
        if part.get(found) == Some(item) {
            found += 1;
        }
    }
    found == part.len()
}

/// The items of `<a, b<c, d>>` or `(a, b)`.
fn items(list: &str) -> Vec<&str> {
    let inner = list.get(1..list.len().saturating_sub(1)).unwrap_or_default();
    let mut items = Vec::new();
    let mut depth = 0;
    let mut start = 0;
    for (at, byte) in inner.as_bytes().iter().enumerate() {
        match byte {
            b'<' | b'(' | b'[' => depth += 1,
            b'>' | b')' | b']' => depth -= 1,
            b',' if depth == 0 => {
                items.push(inner[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
    }
    items.push(inner[start..].trim());
    items.retain(|item| !item.is_empty());
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_is_recognised_after_a_change_of_signature_and_never_mistaken_for_a_sibling() {
        // For each kernel of today, the index of its record, or `-` for none.
        for (before, now, expected) in [
            ("k(float*)", "k(float*, int)", "0"),
            ("k(float*, int)", "k(float*)", "0"),
            ("k", "k(float*)", "0"),
            ("k(float*)", "other(float*)", "-"),
            ("k(float*)", "k(float*); k(float*, int)", "0-"),
            ("k(float*)", "k(half*); k(float*, int)", "-0"),
            ("k(float*)", "k(float*, char); k(float*, int)", "--"),
            ("k(float*); k(half*)", "k(int, half*); k(int, float*)", "10"),
            ("k(P<a, b>); k(P<a, c>)", "k(P<a, c>, b); k(P<a, b>, c)", "10"),
            ("k<8>(int); k<16>(int)", "k<16>(int, int); k<32>(int, int); k<8>(int, int)", "1-0"),
            ("k<64>(int)", "k<128>(int)", "-"),
            ("k<8>(int); k<16>(int)", "k<16, 16>(int); k<8, 16>(int)", "10"),
            ("k<8>(int)", "k<8, true>(int); k<8, false>(int)", "--"),
            ("a::k(int)", "b::k(int, int)", "-"),
        ] {
            let [old, new] = [before, now].map(|list| list.split("; ").collect::<Vec<_>>());
            let shown = |at: Option<usize>| at.map_or("-".to_owned(), |at| at.to_string());
            let matches: String = match_kernels(&old, &new).into_iter().map(shown).collect();
            assert_eq!(matches, expected, "{before} → {now}");
        }
    }
}
