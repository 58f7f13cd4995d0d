//! Assigns the roots to shards, by the hashes of their names.
//!
//! A set that is too heavy is halved by the next bit of the hash. So a new kernel joins one shard
//! and may split it, and all other shards stay cache hits. A root that is too heavy is sliced.

use std::ops::Range;

use kernelsmith_model::Digest;

use crate::reach::{Reach, Root};
use crate::slices::Slice;
use crate::work::Work;

/// Each class is a range of root weights and the weight limit of its shards. Classes keep an edit
/// to a light root from waiting for a heavy one. Every shard parses all the headers again, so it
/// should have a few times that much work to do. The figures are tuned on candle-kernels.
const CLASSES: [(Range<u64>, u64); 3] =
    [(0..2_000, 64_000), (2_000..7_000, 160_000), (7_000..u64::MAX, 16_000)];
/// A file up to this weight compiles in a few seconds, and is not sharded.
pub const SMALL: u64 = 160_000;
/// The most weight of common kernels that is worth compiling again in every shard.
const REPEATED: u64 = 6_000;
/// The least weight of a slice, which also instantiates all the host code of its root again.
const SLICE: u64 = 150_000;
const MOST_SLICES: u64 = 8;
const MOST_SHARDS: u64 = 20;
/// On average, a shard has at least this many times the work of parsing the file, and so has each slice.
const SHARD_PARSES: u64 = 2;
const SLICE_PARSES: u64 = 8;

/// What one shard compiles.
#[derive(Debug, PartialEq)]
pub struct Selection {
    /// For each item, whether it is a function that the shard has.
    pub kept: Vec<bool>,
    pub slice: Option<Slice>,
    pub weight: u64,
}

/// The shards of a text of `items` items. There are none if it would not gain from them.
pub fn shards(reach: &Reach<'_>, work: &Work<'_>, items: usize) -> Vec<Selection> {
    let all = reach.joined();
    let most_shards = affordable(work, &all);
    if most_shards < 2 {
        return Vec::new();
    }
    let is_divisible = work.weight(&reach.common.kernels) <= REPEATED;
    let roots = if is_divisible { reach.roots.as_slice() } else { std::slice::from_ref(&all) };
    let mut weighed = Vec::new();
    for root in roots {
        weighed.push(Weighed { root, weight: work.weight(&root.kernels) });
    }

    let mut shards = Vec::new();
    for set in &sets_within(most_shards, &weighed, work) {
        let mut kept = vec![false; items];
        keep(&reach.common.items, &mut kept);
        let mut weight = 0_u64;
        for weighed in &set.roots {
            keep(&weighed.root.items, &mut kept);
            weight = weight.saturating_add(weighed.weight / set.slices);
        }
        if shards.is_empty() {
            keep(&reach.rest, &mut kept);
        }
        if set.slices == 1 {
            shards.push(Selection { kept, slice: None, weight });
        } else {
            for index in 0..set.slices {
                let slice = Some(Slice { index, count: set.slices });
                shards.push(Selection { kept: kept.clone(), slice, weight });
            }
        }
    }
    if shards.len() < 2 { Vec::new() } else { shards }
}

fn keep(items: &[usize], kept: &mut [bool]) {
    for &item in items {
        kept[item] = true;
    }
}

/// Roots that share a text.
struct Set<'a> {
    roots: Vec<Weighed<'a>>,
    slices: u64,
}

/// Doubles the limits of the classes until there are few enough shards.
fn sets_within<'a>(most_shards: u64, roots: &[Weighed<'a>], work: &Work<'_>) -> Vec<Set<'a>> {
    for doublings in 0..u64::BITS {
        let scale = 1 << doublings;
        let mut sets = Vec::new();
        for (weights, most) in &CLASSES {
            let mut class = roots.to_vec();
            class.retain(|root| weights.contains(&root.weight));
            halve(class, most.saturating_mul(scale), 0, &mut sets);
        }
        let mut shards = 0;
        for set in &mut sets {
            set.slices = slices(&set.roots, work, scale);
            shards += set.slices;
        }
        if shards <= most_shards {
            return sets;
        }
    }
    Vec::new()
}

/// For how many shards the kernels of `all` have enough work.
pub fn affordable(work: &Work<'_>, all: &Root<'_>) -> u64 {
    match work.weight(&all.kernels) {
        ..=SMALL => 1,
        weight => (weight / (SHARD_PARSES * work.parse).max(1)).min(MOST_SHARDS),
    }
}

#[derive(Clone, Copy)]
struct Weighed<'a> {
    root: &'a Root<'a>,
    weight: u64,
}

/// Adds `roots` to `sets`, halved until each half weighs `most` at most. None is sliced yet.
fn halve<'a>(roots: Vec<Weighed<'a>>, most: u64, depth: u8, sets: &mut Vec<Set<'a>>) {
    if roots.is_empty() {
        return;
    }
    let mut weight = 0_u64;
    for root in &roots {
        weight = weight.saturating_add(root.weight);
    }
    // The first split gains the most for one more parse, so it happens at half the weight.
    let limit = if depth == 0 { most / 2 } else { most };
    if roots.len() == 1 || weight <= limit || depth == 64 {
        sets.push(Set { roots, slices: 1 });
        return;
    }
    let mut left = Vec::new();
    let mut right = Vec::new();
    for &weighed in &roots {
        let hash = Digest::of_bytes(format!("{depth} {}", weighed.root.name).as_bytes());
        if format!("{hash:.1}").as_str() < "8" {
            left.push(weighed);
        } else {
            right.push(weighed);
        }
    }
    halve(left, most, depth + 1, sets);
    halve(right, most, depth + 1, sets);
}

/// Into how many slices a set goes.
fn slices(set: &[Weighed<'_>], work: &Work<'_>, scale: u64) -> u64 {
    let [Weighed { root, weight }] = *set else { return 1 };
    let kernels = work.copies(&root.kernels);
    // Each slice would compile the foreign kernels in full.
    if root.has_state || work.foreign > kernels / 8 {
        return 1;
    }
    // A hash would leave slices empty if each had fewer than two kernels.
    (weight / SLICE.max(SLICE_PARSES * work.parse) / scale).min(kernels / 2).clamp(1, MOST_SLICES)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::with_graph;

    fn assigned(text: &str) -> Vec<Selection> {
        with_graph(text, |graph| {
            shards(&Reach::new(graph).unwrap(), &Work::estimate(graph), 200.max(graph.items.len()))
        })
    }

    /// A function that adds a weight of about 3,000 to each kernel that names it.
    fn ballast() -> String {
        format!("void ballast() {{ {} }}", "for (;;) {} ".repeat(38))
    }

    #[test]
    fn a_new_kernel_disturbs_one_shard_at_most() {
        let with = |count| {
            let kernels = (0..count).map(|at| format!("GLOBAL void k{at}() {{ ballast(); }}"));
            assigned(&(ballast() + &kernels.collect::<String>()))
        };
        for count in 80..160 {
            let before = with(count);
            let after = with(count + 1);
            assert!(before.len() > 1);
            assert!(before.iter().filter(|shard| !after.contains(shard)).count() <= 1);
            let kernels = after.iter().flat_map(|shard| &shard.kept[1..]);
            assert_eq!(kernels.filter(|kept| **kept).count(), count + 1);
        }
    }

    #[test]
    fn however_heavy_a_file_seems_it_has_few_shards() {
        let kernels = (0..2000).map(|at| format!("GLOBAL void k{at}() {{ ballast(); for (;;); }}"));
        let count = assigned(&(ballast() + &kernels.collect::<String>())).len() as u64;
        assert!((MOST_SHARDS / 3..=MOST_SHARDS).contains(&count), "{count}");
    }

    #[test]
    fn the_longer_its_headers_the_fewer_shards_a_file_has() {
        let kernels = (0..300).map(|at| format!("GLOBAL void k{at}() {{ ballast(); }}"));
        let counts = with_graph(&(ballast() + &kernels.collect::<String>()), |graph| {
            let reach = Reach::new(graph).unwrap();
            [0, 200_000, 400_000].map(|parse| {
                let mut work = Work::estimate(graph);
                work.parse = parse;
                shards(&reach, &work, graph.items.len()).len()
            })
        });
        assert!(counts[0] > 2 && counts[1..] == [2, 0], "{counts:?}");
    }

    #[test]
    fn a_short_template_with_many_instances_is_sliced_unless_it_has_state() {
        let with = |statement: &str, launcher: &str| {
            let text = format!(
                "{} template <int N> GLOBAL void k() {{ ballast(); {statement} }}
                 template <int N> void twelve() {{ {} }} {launcher}",
                ballast(),
                "k<N>(); ".repeat(12),
            );
            assigned(&text).iter().map(|shard| shard.slice.unwrap().count).collect::<Vec<_>>()
        };
        let function = format!("void launch() {{ {} }}", "twelve<0>(); ".repeat(16));
        assert_eq!(with("", &function), [4; 4]);
        assert_eq!(with("", "struct A { void f() { twelve<0>(); twelve<1>(); } };"), [4; 4]);
        assert_eq!(with("static int n;", &function), [0_u64; 0]);
        assert_eq!(with("", "void launch() { twelve<0>(); }"), [0_u64; 0]);
    }
}
