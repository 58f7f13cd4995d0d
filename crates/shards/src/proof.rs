//! Shows, in every build, that the shards mean what the whole file means.
//!
//! The front end is checked by its output: each shard must have lowered everything in it as the whole
//! file did. The optimiser and ptxas are not run on the whole file, so each way in which they look
//! across kernels has a check of its own here.

use kernelsmith_model::SortedSet;

use crate::meaning::{Kind, Meaning};
use crate::names;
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
    for (index, (name, entity)) in whole.entities.as_slice().iter().enumerate() {
        check_optimiser(name, entity.kind, users[index])?;
    }
    check_dynamic_shared_memory(shards)
}

/// The `stub` of a linked source registers variables by their symbols, for host code to read and write.
/// The optimiser of a shard may not have seen that code, so each must be shown to have survived.
pub fn check_stub(stub: &str, module_id: &str, shards: &[Evidence]) -> Result<(), Unshardable> {
    for registration in stub.split("__shadow_var(").skip(1) {
        let symbol = registration.split(',').next().unwrap_or_default();
        let symbol = names::without_module_id(symbol.trim(), module_id);
        if !shards.iter().any(|shard| shard.symbols.contains(&symbol)) {
            return Err(format!("`{symbol}` is registered for the host, and is in no shard").into());
        }
    }
    Ok(())
}

/// How many shards have one entity.
#[derive(Clone, Copy, Default)]
struct Users {
    before_optimiser: usize,
    after_optimiser: usize,
}

/// The users of each entity of the whole file, if all of them have it as the whole file does.
fn users_of_each_entity(whole: &Meaning, shards: &[Evidence]) -> Result<Vec<Users>, Unshardable> {
    let entities = whole.entities.as_slice();
    let mut users = vec![Users::default(); entities.len()];
    for shard in shards {
        for (name, entity) in &shard.meaning.entities {
            if entity.kind == Kind::HollowKernel {
                continue;
            }
            let index = match entities.binary_search_by(|(other, _)| other.cmp(name)) {
                Ok(index) if entities[index].1 == *entity => index,
                _ => return Err(format!("`{name}` means something else in a shard").into()),
            };
            users[index].before_optimiser += 1;
            users[index].after_optimiser += usize::from(shard.symbols.contains(name));
        }
    }
    Ok(users)
}

/// The optimiser of each shard has taken the uses in that shard for all the uses.
fn check_optimiser(name: &str, kind: Kind, users: Users) -> Result<(), Unshardable> {
    let Users { before_optimiser: users, after_optimiser: kept } = users;
    let problem = match kind {
        _ if users == 0 && kind.has_symbol() => "is in no shard",
        _ if users < 2 => return Ok(()),
        Kind::LocalStatic => "is a `static` variable of several shards",
        Kind::Variable if kept < users => "is a variable that a shard has optimised away",
        // Inlining decides which operations are fused, and so how they round.
        Kind::Function if kept > 0 && kept < users => "is inlined in only some shards",
        _ => return Ok(()),
    };
    Err(format!("`{name}` {problem}").into())
}

/// ptxas aligns each array from the one that is declared before it. A whole compile declares them in
/// the order in which its optimiser meets them, which no shard tells.
fn check_dynamic_shared_memory(shards: &[Evidence]) -> Result<(), Unshardable> {
    let mut first = None;
    for shard in shards {
        for alignment in &shard.dynamic_alignments {
            if *first.get_or_insert(alignment) != alignment {
                return Err("its arrays of dynamic shared memory have several alignments".into());
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_variable_that_the_stub_registers_must_be_in_a_shard() {
        let stub = "__cudaRegisterVariable(__T0, __shadow_var(a,::a), 0, 4UL, 0, 0); \
            __cudaRegisterManagedVariable(__T0, __shadow_var(_ZN12_INTERNAL_id1bE,::b), 0, 4UL, 0, 0);";
        let shards = ["a", "_ZN9_INTERNAL1bE"].map(|symbol| Evidence {
            meaning: Meaning::default(),
            symbols: SortedSet::from_iter([symbol.to_owned()]),
            dynamic_alignments: Vec::new(),
        });
        assert!(check_stub(stub, "_id", &shards).is_ok());
        let Unshardable(reason) = check_stub(stub, "_id", &shards[..1]).unwrap_err();
        assert!(reason.starts_with("`_ZN9_INTERNAL1bE` is registered"), "{reason}");
    }
}
