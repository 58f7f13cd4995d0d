//! Gives what several modules declare alike one layout, whichever of them use it and how.

use std::collections::HashMap;

use super::{Descriptor, Stages};
use crate::{Binding, BindingAccess, BindingKind, SampleType, SamplerKind};

/// Each of `modules` has its [declared](super::declared) descriptors.
pub fn share(modules: &mut [Vec<Descriptor>]) {
    share_visibility(modules);
    share_sets(modules);
}

/// What makes two descriptors the same to a shader. Each may read another length of a buffer.
type Variable = (String, (u32, u32), BindingKind, BindingAccess);

/// A descriptor is visible to the stages that use it in any module. So a set also fits a pipeline
/// whose other stage declares only a part of it.
fn share_visibility(modules: &mut [Vec<Descriptor>]) {
    let variable = |Descriptor { name, binding, .. }: &Descriptor| -> Variable {
        (name.clone(), binding.slot(), binding.kind, binding.access)
    };
    let mut users: HashMap<Variable, Stages> = HashMap::new();
    for descriptor in modules.iter().flatten() {
        *users.entry(variable(descriptor)).or_default() |=
            descriptor.stages.within(Stages::UNIVERSAL);
    }
    for descriptor in modules.iter_mut().flatten() {
        descriptor.stages |= users[&variable(descriptor)];
    }
}

/// Filtering limits the formats that can be bound, and the other stages need features. So those are
/// shared only where a whole set is alike, and not between two textures that are both called `input`.
fn share_sets(modules: &mut [Vec<Descriptor>]) {
    let is_same_set = |a: &Descriptor, b: &Descriptor| a.binding.set == b.binding.set;
    let mut shared: HashMap<Vec<Binding>, Vec<Descriptor>> = HashMap::new();
    for module in &*modules {
        for set in module.chunk_by(is_same_set) {
            let merged = shared.entry(declarations(set)).or_insert_with(|| set.to_vec());
            for (merged, own) in merged.iter_mut().zip(set) {
                add_uses(merged, own);
            }
        }
    }
    for module in modules {
        for set in module.chunk_by_mut(is_same_set) {
            set.clone_from_slice(&shared[&declarations(set)]);
        }
    }
}

/// The descriptors without what follows from their use.
fn declarations(set: &[Descriptor]) -> Vec<Binding> {
    let mut bindings = Vec::new();
    for descriptor in set {
        let mut unused = descriptor.clone();
        unused.set_filterable(false);
        bindings.push(Binding { name: Some(unused.name), ..unused.binding });
    }
    bindings
}

fn add_uses(merged: &mut Descriptor, other: &Descriptor) {
    merged.stages |= other.stages;
    let Binding { texture, sampler, .. } = &other.binding;
    if texture.as_ref().is_some_and(|texture| texture.sample_type == SampleType::Float) {
        merged.binding.texture.clone_from(texture);
    }
    if *sampler == Some(SamplerKind::NonFiltering) {
        merged.binding.sampler = *sampler;
    }
}
