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
pub(crate) struct Merged {
    pub ptx: Blob,
    pub facts: Module,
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
        let mut symbols = Vec::new();
        let mut dynamic_alignments = Vec::new();
        for part in &self.parts {
            symbols.push(names::without_module_id(&part.name, module_id));
            let declaration = &self.ptx[part.range.clone()];
            if let Some(rest) = declaration.strip_prefix(b".extern .shared ") {
                let rest = String::from_utf8_lossy(rest);
                let alignment =
                    rest.strip_prefix(".align ").and_then(|rest| rest.split(' ').next());
                dynamic_alignments.push(alignment.unwrap_or_default().to_owned());
            }
        }
        Evidence { meaning, symbols: SortedSet::from_iter(symbols), dynamic_alignments }
    }
}

/// `variables` are the whole file's, in its order.
pub(super) fn merge(pieces: Vec<ShardPtx>, variables: &[String]) -> Result<Merged, Unshardable> {
    let mut texts = Vec::new();
    for piece in &pieces {
        texts.push(text::lossy(piece.ptx.to_vec()));
    }
    let mut shards = Vec::new();
    for (index, piece) in pieces.iter().enumerate() {
        shards.push((texts[index].as_str(), piece.parts.as_slice()));
    }
    let ptx = layout::module(&shards, variables)?;

    let mut facts = Vec::new();
    let mut located = Vec::new();
    for piece in pieces {
        facts.push(piece.facts);
        located.push(piece.located);
    }
    let facts = merge_facts(facts).ok_or("it has no kernels")?;
    Ok(Merged { ptx: ptx.into(), facts, located })
}

/// Adds the facts of the later modules to those of the first. Each table is sorted only once.
fn merge_facts(modules: Vec<Module>) -> Option<Module> {
    let mut modules = modules.into_iter();
    let mut facts = modules.next()?;
    let mut callees = Vec::new();
    let mut incomplete = Vec::new();
    let mut looping = Vec::new();
    let mut imports = Vec::new();
    let mut allocating = Vec::new();
    for mut other in modules {
        facts.kernels.append(&mut other.kernels);
        for entry in other.callees {
            callees.push(entry);
        }
        incomplete.append(&mut other.incomplete.into_vec());
        looping.append(&mut other.looping.into_vec());
        imports.append(&mut other.imports.into_vec());
        allocating.append(&mut other.allocating.into_vec());
    }
    facts.callees.extend(callees);
    facts.incomplete.extend(incomplete);
    facts.looping.extend(looping);
    facts.imports.extend(imports);
    facts.allocating.extend(allocating);
    sorted::sort_by(&mut facts.kernels, |a, b| a.symbol.cmp(&b.symbol));
    facts.kernels.dedup_by(|a, b| a.symbol == b.symbol);
    Some(facts)
}
