//! Sorts a module's descriptors into the sets that its pipelines are laid out with.

use crate::{Binding, EntryPoint, Interface, SortedSet, sorted};

/// Each stage in the order of its bit in `VkShaderStageFlags`.
const STAGES: [&str; 14] = [
    "vertex",
    "tessellation-control",
    "tessellation-evaluation",
    "geometry",
    "fragment",
    "compute",
    "task",
    "mesh",
    "ray-generation",
    "any-hit",
    "closest-hit",
    "miss",
    "intersection",
    "callable",
];

/// A set of stages, as `VkShaderStageFlags`.
#[derive(Clone, Copy)]
pub struct Stages(pub u32);

impl Stages {
    pub fn of<'a>(entries: impl IntoIterator<Item = &'a EntryPoint>) -> Self {
        let mut flags = 0;
        for entry in entries {
            flags |= Self::flag_of(entry);
        }
        Self(flags)
    }

    fn flag_of(entry: &EntryPoint) -> u32 {
        STAGES.iter().position(|name| *name == entry.stage).map_or(0, |bit| 1 << bit)
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        (0..).zip(STAGES).filter(move |(at, _)| self.0 >> at & 1 == 1).map(|(_, name)| name)
    }
}

pub struct Set {
    pub index: u32,
    /// The entry point whose own set this is. `None` if it serves the whole module.
    pub owner: Option<String>,
    /// By binding.
    pub descriptors: Vec<Descriptor>,
}

pub struct Descriptor {
    pub name: String,
    pub binding: Binding,
    pub stages: Stages,
}

pub fn is_library(interface: &Interface) -> bool {
    interface.entry_points.is_empty()
}

/// One set for each number, so that a bind group serves all entry points. Where they put different
/// variables in one binding, each has a set of its own.
pub fn of(interface: &Interface) -> Vec<Set> {
    if is_library(interface) {
        return Vec::new();
    }
    let mut sets = Vec::new();
    let entries = interface.entry_points.values().collect::<Vec<_>>();
    for index in interface.resources.values().map(|binding| binding.set).collect::<SortedSet<_>>() {
        let shared = descriptors(interface, index, &entries);
        if shared.windows(2).all(|pair| pair[0].binding.binding != pair[1].binding.binding) {
            sets.push(Set { index, owner: None, descriptors: shared });
            continue;
        }
        for (name, entry) in &interface.entry_points {
            let mut own = descriptors(interface, index, &[entry]);
            own.retain(|descriptor| entry.resources.contains(&descriptor.name));
            if !own.is_empty() {
                sets.push(Set { index, owner: Some(name.clone()), descriptors: own });
            }
        }
    }
    sets
}

fn descriptors(interface: &Interface, set: u32, entries: &[&EntryPoint]) -> Vec<Descriptor> {
    // With this, a variant that does not use a binding has the layout of one that does. Devices allow
    // vertex shaders the least.
    let mut when_unused = 0;
    for entry in entries {
        if entry.stage != "vertex" {
            when_unused |= Stages::flag_of(entry);
        }
    }
    let mut all = Vec::new();
    for (name, binding) in &interface.resources {
        if binding.set != set {
            continue;
        }
        let mut users = 0;
        for entry in entries {
            if entry.resources.contains(name) {
                users |= Stages::flag_of(entry);
            }
        }
        let stages = Stages(if users == 0 { when_unused } else { users });
        all.push(Descriptor { name: name.clone(), binding: binding.clone(), stages });
    }
    sorted::sort_by_key(&mut all, |descriptor| descriptor.binding.binding);
    all
}

impl Set {
    pub fn is_used_by(&self, name: &str, entry: &EntryPoint) -> bool {
        match &self.owner {
            Some(owner) => owner == name,
            None => {
                self.descriptors.iter().any(|descriptor| entry.resources.contains(&descriptor.name))
            }
        }
    }
}
