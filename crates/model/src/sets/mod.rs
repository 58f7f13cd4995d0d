//! The descriptor sets that the pipelines of shaders are laid out with.

mod sharing;
mod stages;

pub use self::sharing::share;
pub use self::stages::Stages;
use crate::{
    Backend, Binding, BindingKind, EntryPoint, Interface, SampleType, SamplerKind, SortedMap,
    sorted,
};

/// By a module's backend and name. A library has none.
pub type Layouts = SortedMap<(Backend, String), ModuleLayout>;

#[derive(Default)]
pub struct ModuleLayout {
    pub sets: Vec<Set>,
    /// One for each entry point, and then the minimal ones that differ from those.
    pub entries: Vec<EntryLayout>,
}

pub struct EntryLayout {
    pub entry_point: String,
    /// It has only what the entry point uses, where the usual layout has all of each set.
    pub is_minimal: bool,
    /// Indices of [`ModuleLayout::sets`].
    pub sets: Vec<usize>,
}

pub struct Set {
    pub index: u32,
    /// The entry point whose own set this is. `None` if it serves the whole module.
    pub owner: Option<String>,
    /// By binding.
    pub descriptors: Vec<Descriptor>,
}

#[derive(Clone)]
pub struct Descriptor {
    pub name: String,
    pub binding: Binding,
    pub stages: Stages,
    pub has_dynamic_offset: bool,
    /// The shader gives the array no length. `binding` has the one that the settings give.
    pub is_unsized: bool,
}

impl Descriptor {
    pub fn new(name: String, binding: &Binding, stages: Stages) -> Self {
        let is_unsized = binding.count.is_none();
        Self { name, binding: binding.clone(), stages, has_dynamic_offset: false, is_unsized }
    }

    pub fn is_array(&self) -> bool {
        self.is_unsized || self.binding.count != Some(1)
    }

    /// Returns whether this is a texture or a sampler for which there is a choice.
    pub fn set_filterable(&mut self, is_filterable: bool) -> bool {
        use SampleType::{Float, UnfilterableFloat};
        use SamplerKind::{Filtering, NonFiltering};

        match &mut self.binding {
            Binding { kind: BindingKind::Sampler, sampler, .. }
                if *sampler != Some(SamplerKind::Comparison) =>
            {
                *sampler = Some(if is_filterable { Filtering } else { NonFiltering });
            }
            Binding { kind: BindingKind::SampledImage, texture: Some(texture), .. }
                if matches!(texture.sample_type, Float | UnfilterableFloat)
                    && !texture.multisampled =>
            {
                texture.sample_type = if is_filterable { Float } else { UnfilterableFloat };
            }
            _ => return false,
        }
        true
    }
}

/// A module's descriptors by set and binding, each visible to the stages that use it.
pub fn declared(interface: &Interface) -> Vec<Descriptor> {
    let mut descriptors = Vec::new();
    for (name, binding) in &interface.resources {
        descriptors.push(Descriptor::new(name.clone(), binding, users(name, interface)));
    }
    sorted::sort_by_key(&mut descriptors, |descriptor| descriptor.binding.slot());
    descriptors
}

/// The stages that use the resource `name`.
pub fn users(name: &str, interface: &Interface) -> Stages {
    let mut stages = Stages::default();
    for entry in interface.entry_points.values() {
        if entry.uses(name) {
            stages |= Stages::of(entry);
        }
    }
    stages
}

impl ModuleLayout {
    /// Each number has one set, so that a bind group serves all entry points, unless they put
    /// different variables in one binding. `descriptors` are the [declared] ones, with any changes.
    pub fn of(interface: &Interface, descriptors: &[Descriptor]) -> Self {
        let mut layout = Self::default();
        let mut minimal = Vec::new();
        for name in interface.entry_points.keys() {
            let empty = |is_minimal| EntryLayout {
                entry_point: name.clone(),
                is_minimal,
                sets: Vec::new(),
            };
            layout.entries.push(empty(false));
            minimal.push(empty(true));
        }
        for all in descriptors.chunk_by(|a, b| a.binding.set == b.binding.set) {
            let is_aliased = all.windows(2).any(|pair| is_same_slot(&pair[0], &pair[1]));
            let whole = if is_aliased { None } else { Some(layout.add(None, all.to_vec())) };
            for (at, (name, entry)) in interface.entry_points.as_slice().iter().enumerate() {
                let needed = needed_by(entry, all, interface);
                let own = match whole {
                    _ if needed.is_empty() => continue,
                    Some(whole) if needed.len() == all.len() => whole,
                    _ => layout.add(Some(name.clone()), needed),
                };
                layout.entries[at].sets.push(whole.unwrap_or(own));
                minimal[at].sets.push(own);
            }
        }
        for (at, entry) in minimal.into_iter().enumerate() {
            if entry.sets != layout.entries[at].sets {
                layout.entries.push(entry);
            }
        }
        layout
    }

    /// Returns the new set's place. It has at least one descriptor.
    fn add(&mut self, owner: Option<String>, descriptors: Vec<Descriptor>) -> usize {
        self.sets.push(Set { index: descriptors[0].binding.set, owner, descriptors });
        self.sets.len() - 1
    }

    /// The descriptors of the usual layout of an entry point.
    pub fn descriptors_of(&self, entry_point: &str) -> Option<Vec<Descriptor>> {
        let entry = self.entries.iter().find(|entry| entry.entry_point == entry_point)?;
        let mut descriptors = Vec::new();
        for &set in &entry.sets {
            descriptors.extend_from_slice(&self.sets[set].descriptors);
        }
        Some(descriptors)
    }
}

impl EntryLayout {
    /// What the generated code names it after.
    pub fn name(&self) -> String {
        let suffix = if self.is_minimal { "_minimal" } else { "" };
        format!("{}{suffix}", self.entry_point)
    }
}

fn is_same_slot(a: &Descriptor, b: &Descriptor) -> bool {
    a.binding.slot() == b.binding.slot()
}

/// What `entry` uses of one set. A pipeline takes one bind group for all its stages, so a fragment
/// shader that uses the set also needs what the stages before it use, where that is unambiguous.
fn needed_by(entry: &EntryPoint, set: &[Descriptor], interface: &Interface) -> Vec<Descriptor> {
    let is_used = |descriptor: &&Descriptor| entry.uses(&descriptor.name);
    if !set.iter().any(|descriptor| is_used(&descriptor)) {
        return Vec::new();
    }
    let is_used_before = |descriptor: &&Descriptor| {
        entry.stage == "fragment"
            && interface.entry_points.values().any(|other| {
                matches!(other.stage.as_str(), "vertex" | "task" | "mesh")
                    && other.uses(&descriptor.name)
            })
    };
    let mut needed = Vec::new();
    for slot in set.chunk_by(is_same_slot) {
        let mut chosen: Vec<_> = slot.iter().filter(is_used).collect();
        if chosen.is_empty() && slot.iter().filter(is_used_before).count() == 1 {
            chosen.extend(slot.iter().find(is_used_before));
        }
        needed.extend(chosen.into_iter().cloned());
    }
    needed
}
