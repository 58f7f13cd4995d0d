//! Decides which of today's kernels is which kernel of a baseline.

use std::collections::HashMap;

use kernelsmith_model::{SortedMap, base_name, short_name, sorted};

/// For each demangled name in `now`, the index in `before` of the same kernel. Both lists are of
/// one module.
///
/// A kernel stays the same when its parameters change, or when it gains template arguments. Equal
/// names are matched first. Among the remaining overloads and template instances, two kernels match
/// if each is the other's one closest candidate.
pub fn match_kernels(before: &[&str], now: &[&str]) -> Vec<Option<usize>> {
    let mut unmatched: HashMap<_, _> = before.iter().copied().zip(0..).collect();
    let mut matches: Vec<_> = now.iter().map(|name| unmatched.get(name).copied()).collect();
    for name in now {
        unmatched.remove(name);
    }
    // The first pass leaves few of a template's hundreds of instances for the second to compare.
    for family_of in [short_name, base_name] {
        let mut families = SortedMap::<_, (Vec<_>, Vec<_>)>::new();
        for (name, &at) in &unmatched {
            families.entry(family_of(name)).or_default().0.push((at, Signature::of(name)));
        }
        for (at, name) in now.iter().enumerate().filter(|(at, _)| matches[*at].is_none()) {
            if let Some((_, new)) = families.get_mut(family_of(name)) {
                new.push((at, Signature::of(name)));
            }
        }
        for (then, at) in families.values().flat_map(|(old, new)| closest_pairs(old, new)) {
            matches[at] = Some(then);
            unmatched.remove(before[then]);
        }
    }
    matches
}

fn closest_pairs(
    old: &[(usize, Signature<'_>)],
    new: &[(usize, Signature<'_>)],
) -> Vec<(usize, usize)> {
    let all = old.iter().flat_map(|(then, was)| {
        new.iter().filter_map(move |(at, is)| Some((was.distance_to(is)?, *then, *at)))
    });
    let mut candidates: Vec<_> = all.collect();
    sorted::sort(&mut candidates);
    let mut pairs = Vec::new();
    let mut settled = Vec::<(usize, usize)>::new();
    let shares = |a: &(usize, usize), b: &(usize, usize)| a.0 == b.0 || a.1 == b.1;
    for equally_close in candidates.chunk_by(|a, b| a.0 == b.0) {
        let open = equally_close.iter().map(|&(_, then, at)| (then, at));
        let open: Vec<_> = open.filter(|it| !settled.iter().any(|to| shares(it, to))).collect();
        // A tie is no evidence, so the kernels in it stay unmatched.
        pairs.extend(open.iter().filter(|it| open.iter().filter(|to| shares(it, to)).count() == 1));
        settled.extend(open);
    }
    pairs
}

struct Signature<'a> {
    template: Vec<&'a str>,
    parameters: Vec<&'a str>,
}

impl<'a> Signature<'a> {
    fn of(name: &'a str) -> Self {
        let base = base_name(name);
        let short = short_name(name);
        Self { template: items(&short[base.len()..]), parameters: items(&name[short.len()..]) }
    }

    /// Less is closer, and `None` is another instance of the template.
    fn distance_to(&self, now: &Self) -> Option<impl Ord + Copy + use<>> {
        is_subsequence(&self.template, &now.template).then(|| {
            (
                now.template.len() - self.template.len(),
                !now.template.starts_with(&self.template),
                !is_subsequence(&self.parameters, &now.parameters),
                strsim::generic_levenshtein(&self.parameters, &now.parameters),
                !now.parameters.starts_with(&self.parameters),
            )
        })
    }
}

fn is_subsequence(part: &[&str], whole: &[&str]) -> bool {
    let mut whole = whole.iter();
    part.iter().all(|item| whole.any(|other| other == item))
}

/// The items of `<a, b<c, d>>` or `(a, b)`.
fn items(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let items = list.get(1..list.len().saturating_sub(1)).unwrap_or_default().split(|c| {
        depth += i32::from("<([".contains(c)) - i32::from(">)]".contains(c));
        c == ',' && depth == 0
    });
    items.map(str::trim).filter(|item| !item.is_empty()).collect()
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
