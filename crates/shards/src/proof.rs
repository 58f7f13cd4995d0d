//! Shows, in every build, that the shards mean what the whole file means.
//!
//! The front end is checked by its output: each shard must have lowered everything in it as the whole
//! file did. The optimiser and ptxas are not run on the whole file, so each way in which they look
//! across kernels has a check of its own here.

use kernelsmith_model::{SortedMap, SortedSet};

use crate::meaning::{Kind, Meaning};
use crate::unshardable::Unshardable;

/// One shard, before and after the optimiser.
pub struct Evidence {
    pub meaning: Meaning,
    /// The symbols that its PTX defines, without the module id.
    pub symbols: SortedSet<String>,
    /// The alignment of each array of dynamic shared memory in its PTX.
    pub dynamic_alignments: Vec<String>,
}

pub fn check(whole: &Meaning, shards: &[Evidence]) -> Result<(), Unshardable> {
    // The optimiser removes or renames what seems unused, and that depends on the other kernels.
    if let Some(symbol) = &whole.named_in_assembly {
        return Err(format!("its inline assembly names `{symbol}`").into());
    }
    let users = users_of_each_entity(whole, shards)?;
    for (name, entity) in &whole.entities {
        let users = users.get(name.as_str()).map_or(&[][..], Vec::as_slice);
        check_optimiser(name, entity.kind, users)?;
    }
    check_dynamic_shared_memory(shards)
}

/// The shards that have each entity, if all of them have it as the whole file does.
fn users_of_each_entity<'a>(
    whole: &Meaning,
    shards: &'a [Evidence],
) -> Result<SortedMap<&'a str, Vec<&'a Evidence>>, Unshardable> {
    let mut users = SortedMap::<_, Vec<_>>::new();
    for shard in shards {
        for (name, entity) in &shard.meaning.entities {
            if entity.kind == Kind::HollowKernel {
                continue;
            }
            if whole.entities.get(name) != Some(entity) {
                return Err(format!("`{name}` means something else in a shard").into());
            }
            users.entry(name.as_str()).or_default().push(shard);
        }
    }
    Ok(users)
}

/// The optimiser of each shard has taken the uses in that shard for all the uses.
fn check_optimiser(name: &str, kind: Kind, users: &[&Evidence]) -> Result<(), Unshardable> {
    let kept = users.iter().filter(|shard| shard.symbols.contains(name)).count();
    let problem = match kind {
        _ if users.is_empty() && kind.has_symbol() => "is in no shard",
        _ if users.len() < 2 => return Ok(()),
        Kind::LocalStatic => "is a `static` variable of several shards",
        Kind::Variable if kept < users.len() => "is a variable that a shard has optimised away",
        // Inlining decides which operations are fused, and so how they round.
        Kind::Function if kept > 0 && kept < users.len() => "is inlined in only some shards",
        _ => return Ok(()),
    };
    Err(format!("`{name}` {problem}").into())
}

/// ptxas aligns each array from the one that is declared before it. A whole compile declares them in
/// the order in which its optimiser meets them, which no shard tells.
fn check_dynamic_shared_memory(shards: &[Evidence]) -> Result<(), Unshardable> {
    let alignments: SortedSet<_> = shards.iter().flat_map(|it| &it.dynamic_alignments).collect();
    if alignments.len() > 1 {
        return Err("its arrays of dynamic shared memory have several alignments".into());
    }
    Ok(())
}
