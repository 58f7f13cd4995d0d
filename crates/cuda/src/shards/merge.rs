//! Merges the shards' PTX, and what was read from it, into one module.

use kernelsmith_model::{Blob, SortedSet, impl_binary, sorted, text};
use kernelsmith_nvidia::ptx::parts::{self, Part};
use kernelsmith_nvidia::ptx::{self, Module};
use kernelsmith_shards::meaning::Meaning;
use kernelsmith_shards::proof::Evidence;
use kernelsmith_shards::unshardable::Unshardable;
use kernelsmith_shards::{layout, names, slices};

use crate::located::LocatedPtx;

/// One shard's PTX, ready to be merged.
pub(super) struct ShardPtx {
    ptx: Blob,
    parts: Vec<Part>,
    pub(super) facts: Module,
    pub(super) located: LocatedPtx,
}

impl_binary!(ShardPtx { ptx, parts, facts, located });

/// The PTX of a whole file.
pub struct Merged {
    pub ptx: Blob,
    pub(crate) facts: Module,
    pub located: Vec<LocatedPtx>,
}

impl ShardPtx {
    pub(super) fn new(with_lines: &str, mut facts: Module) -> Result<Self, Unshardable> {
        // An indirect call may reach any function of the module, so one shard's figures would be
        // wrong. And once an address is taken, ptxas's code depends on the order of the kernels.
        if facts.has_code_pointers {
            return Err("its device code uses a pointer to a function or a kernel".into());
        }
        let read = |ptx: &str| parts::read(ptx).map_err(|why| Unshardable::from(why.to_string()));
        let with_lines = slices::without_hollow_kernels(with_lines, &mut facts);
        let mut ptx = ptx::without_lines(&with_lines);
        let mut parts = read(&ptx)?;
        if let Some(renamed) = names::with_strings_by_content(&ptx, &parts)? {
            parts = read(&renamed)?;
            ptx = renamed;
        }
        let located = LocatedPtx::new(with_lines, &mut facts);
        Ok(Self { ptx: ptx.into(), parts, facts, located })
    }

    /// `meaning` is that of the same shard, and `module_id` the one in the symbols of the PTX.
    pub(super) fn evidence(&self, meaning: Meaning, module_id: &str) -> Evidence {
        let mut evidence =
            Evidence { meaning, symbols: SortedSet::new(), dynamic_alignments: Vec::new() };
        for part in &self.parts {
            evidence.symbols.insert(names::without_module_id(&part.name, module_id));
            let declaration = &self.ptx[part.range.clone()];
            if let Some(rest) = declaration.strip_prefix(b".extern .shared ") {
                let rest = String::from_utf8_lossy(rest);
                let alignment = rest.strip_prefix(".align ").and_then(|it| it.split(' ').next());
                evidence.dynamic_alignments.push(alignment.unwrap_or_default().to_owned());
            }
        }
        evidence
    }
}

/// `variables` are the whole file's, in its order.
pub(super) fn merge(pieces: Vec<ShardPtx>, variables: &[String]) -> Result<Merged, Unshardable> {
    let texts: Vec<_> = pieces.iter().map(|piece| text::lossy(piece.ptx.to_vec())).collect();
    let shards = pieces.iter().zip(&texts).map(|(piece, text)| (text.as_str(), &*piece.parts));
    let merged = layout::module(&shards.collect::<Vec<_>>(), variables)?;

    let (all, located): (Vec<_>, _) = pieces.into_iter().map(|it| (it.facts, it.located)).unzip();
    let mut all = all.into_iter();
    let mut facts = all.next().ok_or("it has no kernels")?;
    for other in all {
        facts.kernels.extend(other.kernels);
        facts.callees.extend(other.callees);
        facts.incomplete.extend(other.incomplete);
        facts.looping.extend(other.looping);
        facts.imports.extend(other.imports);
        facts.allocating.extend(other.allocating);
    }
    sorted::sort_by(&mut facts.kernels, |a, b| a.symbol.cmp(&b.symbol));
    facts.kernels.dedup_by(|a, b| a.symbol == b.symbol);
    Ok(Merged { ptx: merged.into(), facts, located })
}
