//! The parts of sharding that run no compiler, for the fuzzer.

use kernelsmith_nvidia::ptx;
use kernelsmith_shards::assign::{self, Selection};
use kernelsmith_shards::graph::Graph;
use kernelsmith_shards::meaning::Meaning;
use kernelsmith_shards::reach::Reach;
use kernelsmith_shards::rewrite::Rewriter;
use kernelsmith_shards::slices::Slice;
use kernelsmith_shards::tokens::Tokens;
use kernelsmith_shards::unshardable::Unshardable;
use kernelsmith_shards::work::Work;
use kernelsmith_shards::{items, lowered, names, screen};

use super::merge::{self, ShardPtx};

/// Splits a preprocessed text into shards, and asserts that each function is in at least one.
pub fn split(text: &str) {
    screen::weight(text, &|file| file.starts_with('/'));
    let checked = || -> Result<(), Unshardable> {
        let tokens = Tokens::read(text, &|file| file.starts_with('/'))?;
        let items = items::find(&tokens)?;
        let rewriter = Rewriter::new(&tokens, &items, &|file| (file.to_owned(), true));
        let slice = Some(Slice { index: 0, count: 2 });
        let all = Selection { kept: vec![true; items.len()], slice, weight: 0 };
        drop((rewriter.key(&all), rewriter.text(&all, "")));
        let graph = Graph::new(&tokens, &items);
        let shards = assign::shards(&Reach::new(&graph)?, &Work::estimate(&graph), items.len());
        for (at, item) in items.iter().enumerate() {
            if let items::ItemRole::Function(function) = &item.role {
                let copies = shards.iter().filter(|shard| shard.kept[at]).count();
                assert!(
                    copies > 0
                        || shards.is_empty()
                        || function.form == items::FunctionForm::Template
                );
            }
        }
        Ok(())
    };
    checked().ok();
}

/// Merges a module with itself, which must add nothing.
pub fn merge(text: &str) {
    drop(names::with_module_id(text, "_id", "_another_id"));
    let Ok(facts) = ptx::read(text, &|_| false) else { return };
    let merged = |copies| {
        let pieces =
            (0..copies).map(|_| ShardPtx::new(text, facts.clone())).collect::<Result<_, _>>();
        pieces.and_then(|pieces| merge::merge(pieces, &[])).ok().map(|merged| merged.ptx)
    };
    assert!(merged(1) == merged(2));
}

/// Digests the front end's C, whose meaning must survive the cache.
pub fn lowered(text: &str) {
    let meaning = lowered::read(text, "_id");
    assert_eq!(Meaning::from_lines(&meaning.to_lines()), meaning);
}
