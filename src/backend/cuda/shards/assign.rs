//! Assigns the roots to shards, by the hashes of their names.
//!
//! A set that is too heavy is halved by the next bit of the hash. So a new kernel joins one shard
//! and may split it, and all other shards stay cache hits.

use std::ops::Range;

use super::Unshardable;
use super::reach::{Reach, Root};
use crate::exec::Digest;

/// Each class is a range of root weights and the weight limit of its shards. Classes keep an edit
/// to a light root from waiting for a heavy one. Every shard parses all the headers again, so it
/// should have a few times that much work to do. The figures are tuned on candle-kernels.
const CLASSES: [(Range<u64>, u64); 3] =
    [(0..2_000, 64_000), (2_000..7_000, 160_000), (7_000..u64::MAX, 26_000)];
/// A file up to this weight compiles in a few seconds, and is not sharded.
const SMALL: u64 = 200_000;
/// The most weight of common code that is worth compiling again in every shard.
const REPEATED: u64 = 6_000;

/// For each shard, which of the text's `count` items are functions that it keeps. There are no
/// shards if the file has too few kernels to gain from them.
pub(super) fn shards(reach: &Reach, count: usize) -> Result<Vec<Vec<bool>>, Unshardable> {
    if reach.common.weight > REPEATED {
        return Err("its kernels are named outside of functions".into());
    }
    let assign = |(weights, most): &(Range<u64>, u64)| {
        halve(reach.roots.iter().filter(|root| weights.contains(&root.weight)).collect(), *most, 0)
    };
    let sets: Vec<_> = CLASSES.iter().flat_map(assign).collect();
    if sets.len() < 2 || weight(&reach.roots) <= SMALL {
        return Ok(Vec::new());
    }
    let keep = |(number, roots): (usize, Vec<&Root>)| {
        let rest = if number == 0 { reach.rest.as_slice() } else { &[] };
        let mut kept = vec![false; count];
        for &item in
            roots.iter().flat_map(|root| &root.items).chain(&reach.common.items).chain(rest)
        {
            kept[item] = true;
        }
        kept
    };
    Ok(sets.into_iter().enumerate().map(keep).collect())
}

fn weight<'a>(roots: impl IntoIterator<Item = &'a Root>) -> u64 {
    roots.into_iter().map(|root| root.weight).sum()
}

fn halve(roots: Vec<&Root>, most: u64, depth: u8) -> Vec<Vec<&Root>> {
    if roots.is_empty() {
        return Vec::new();
    }
    // The first split gains the most for one more parse, so it happens at half the weight.
    let limit = if depth == 0 { most / 2 } else { most };
    if roots.len() == 1 || weight(roots.iter().copied()) <= limit || depth == 64 {
        return vec![roots];
    }
    let is_left = |root: &&Root| {
        let hash = Digest::of_bytes(format!("{depth} {}", root.name).as_bytes());
        format!("{hash:.1}").as_str() < "8"
    };
    let (left, right) = roots.into_iter().partition(is_left);
    [halve(left, most, depth + 1), halve(right, most, depth + 1)].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assigned(count: usize) -> Vec<Vec<bool>> {
        let root = |at| Root { name: format!("k{at}"), items: vec![at], weight: 3000 };
        let common = Root { name: String::new(), items: Vec::new(), weight: 0 };
        shards(&Reach { common, roots: (0..count).map(root).collect(), rest: Vec::new() }, 200)
            .unwrap()
    }

    #[test]
    fn a_new_kernel_disturbs_one_shard_at_most() {
        for count in 80..160 {
            let after = assigned(count + 1);
            assert!(assigned(count).iter().filter(|shard| !after.contains(shard)).count() <= 1);
            assert_eq!(after.concat().iter().filter(|kept| **kept).count(), count + 1);
        }
    }
}
