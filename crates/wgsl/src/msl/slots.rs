//! Metal has no groups. It has one table of buffers, one of textures and one of samplers, and each
//! is filled here in the order of group and binding, alike for all entry points of a module.

use kernelsmith_model::{MetalSizes, Shader, SortedMap};
use naga::back::msl::{BindSamplerTarget, BindTarget, EntryPointResources};
use naga::valid::FunctionInfo;
use naga::{
    AddressSpace, GlobalVariable, ImageClass, Module, ResourceBinding, StorageAccess, TypeInner,
};

use crate::inspect::used_variables;

/// Metal takes lengths of threadgroup memory in multiples of this.
const THREADGROUP_UNIT: u32 = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Table {
    Buffers,
    Textures,
    Samplers,
}

impl Table {
    /// A binding array is an argument buffer.
    fn of(module: &Module, variable: &GlobalVariable) -> Self {
        match module.types[variable.ty].inner {
            TypeInner::Image { .. } => Self::Textures,
            TypeInner::Sampler { .. } => Self::Samplers,
            _ => Self::Buffers,
        }
    }

    /// The slot after the `taken` ones.
    fn next(self, taken: &mut u8) -> Result<u8, String> {
        let (size, what) = match self {
            Self::Buffers => (31, "buffers"),
            Self::Textures => (128, "textures"),
            Self::Samplers => (16, "samplers"),
        };
        if *taken == size {
            return Err(format!("it has more than the {size} {what} that Metal can bind"));
        }
        let slot = *taken;
        *taken += 1;
        Ok(slot)
    }
}

pub(super) struct Slots<'a> {
    module: &'a Module,
    bound: SortedMap<(ResourceBinding, Table), u8>,
    immediates: Option<u8>,
    /// The buffer that has the lengths of the runtime-sized arrays.
    sizes: Option<u8>,
}

impl<'a> Slots<'a> {
    pub(super) fn assign(module: &'a Module) -> Result<Self, String> {
        let mut slots = Self { module, bound: SortedMap::new(), immediates: None, sizes: None };
        let mut has_immediates = false;
        let mut needs_sizes = false;
        for (_, variable) in module.global_variables.iter() {
            if let Some(binding) = variable.binding {
                slots.bound.insert((binding, Table::of(module, variable)), 0);
            }
            has_immediates |= variable.space == AddressSpace::Immediate;
            needs_sizes |= needs_size(module, variable);
        }

        let mut taken = [0; 3];
        let mut next = |table: Table| table.next(&mut taken[table as usize]);
        for (&(_, table), slot) in &mut slots.bound {
            *slot = next(table)?;
        }
        if has_immediates {
            slots.immediates = Some(next(Table::Buffers)?);
        }
        if needs_sizes {
            slots.sizes = Some(next(Table::Buffers)?);
        }
        Ok(slots)
    }

    pub(super) fn resources(&self, entry: &FunctionInfo) -> EntryPointResources {
        let mut resources = EntryPointResources {
            immediates_buffer: self.immediates,
            sizes_buffer: self.sizes,
            ..EntryPointResources::default()
        };
        for (_, variable) in used_variables(self.module, entry) {
            let Some(binding) = variable.binding else { continue };
            let table = Table::of(self.module, variable);
            let slot = self.bound[&(binding, table)];
            let mutable = is_writable(self.module, variable);
            let mut target = BindTarget { mutable, ..BindTarget::default() };
            match table {
                Table::Buffers => target.buffer = Some(slot),
                Table::Textures => target.texture = Some(slot),
                Table::Samplers => target.sampler = Some(BindSamplerTarget::Resource(slot)),
            }
            resources.resources.insert(binding, target);
        }
        resources
    }

    /// Each `var<workgroup>` that is used is an argument with no index, so Metal counts them in order.
    pub(super) fn threadgroup_bytes(&self, entry: &FunctionInfo) -> Vec<u32> {
        let mut lengths = Vec::new();
        for (_, variable) in used_variables(self.module, entry) {
            if variable.space == AddressSpace::WorkGroup {
                let bytes = self.module.types[variable.ty].inner.size(self.module.to_ctx());
                lengths.push(bytes.next_multiple_of(THREADGROUP_UNIT));
            }
        }
        lengths
    }

    /// Notes in `shader` the slots that `resources` gave to `entry`.
    pub(super) fn describe(
        &self,
        shader: &mut Shader,
        resources: &EntryPointResources,
        entry: &FunctionInfo,
    ) {
        for binding in &mut shader.bindings {
            let key = ResourceBinding { group: binding.set, binding: binding.binding };
            binding.metal_slot = resources.resources.get(&key).and_then(slot_of).map(u32::from);
        }
        if let Some(block) = &mut shader.push_constants {
            block.metal_slot = self.immediates.map(u32::from);
        }
        shader.metal_sizes = self.sizes_buffer(entry);
    }

    /// `None` if `entry` uses no runtime-sized array.
    fn sizes_buffer(&self, entry: &FunctionInfo) -> Option<MetalSizes> {
        let slot = self.sizes?;
        let mut is_read = false;
        let mut of = Vec::new();
        for (handle, variable) in self.module.global_variables.iter() {
            if !needs_size(self.module, variable) {
                continue;
            }
            is_read |= !entry[handle].is_empty();
            if let Some(ResourceBinding { group, binding }) = variable.binding {
                of.push((group, binding));
            }
        }
        is_read.then_some(MetalSizes { slot: slot.into(), of })
    }
}

fn slot_of(target: &BindTarget) -> Option<u8> {
    match target.sampler {
        Some(BindSamplerTarget::Resource(slot)) => Some(slot),
        _ => target.buffer.or(target.texture),
    }
}

fn needs_size(module: &Module, variable: &GlobalVariable) -> bool {
    module.types[variable.ty].inner.needs_host_buffer_byte_size(&module.types)
}

fn is_writable(module: &Module, variable: &GlobalVariable) -> bool {
    match (variable.space, &module.types[variable.ty].inner) {
        (AddressSpace::Storage { access }, _)
        | (_, &TypeInner::Image { class: ImageClass::Storage { access, .. }, .. }) => {
            access.contains(StorageAccess::STORE)
        }
        _ => false,
    }
}
