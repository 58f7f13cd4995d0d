//! What `wgpu = true` adds: typed bind groups, and a module on a device with its pipelines.

mod entries;
mod loaded;
mod pool;
mod stage;

use kernelsmith_model::sets::{Descriptor, ModuleLayout, Set};
use kernelsmith_model::{Backend, BindingKind, EntryPoint, Interface, SortedMap};

use self::entries::GroupField;
pub(super) use self::loaded::obstacle;
use self::pool::{Dispatch, Group, Interned, PushConstants};
use self::stage::Stage;
use super::layout;
use super::overrides::Overrides;
use crate::bindings::bound::BoundModule;
use crate::bindings::names::{self, Names, camel_of_any_case, quoted};
use crate::bindings::pool::Scope;
use crate::constants::screaming;
use crate::writer::Writer;

/// What all modules share.
#[derive(Default)]
pub(super) struct WgpuPool {
    groups: Interned<Group>,
    pipelines: Interned<Dispatch>,
    has_modules: bool,
    has_spirv: bool,
}

/// The wgpu code of one module.
pub(super) struct WgpuModule {
    /// In the order of the module's sets.
    groups: Vec<GroupNames>,
    /// In the order of the layout's entries.
    stages: Vec<Stage>,
}

struct GroupNames {
    /// The name that the group wants in its module.
    wanted: String,
    pooled: String,
}

impl WgpuPool {
    /// The error says what the module has that wgpu lacks. Nothing is added then.
    pub(super) fn add(
        &mut self,
        module: &BoundModule<'_>,
        ModuleLayout { sets, entries }: &ModuleLayout,
        scope: &Scope<'_>,
    ) -> Result<WgpuModule, String> {
        let interface = &*module.interface;
        let mut groups = Vec::new();
        for set in sets {
            groups.push(group(set)?);
        }
        let mut attributes = Vec::new();
        for laid_out in entries {
            let entry = &interface.entry_points[&laid_out.entry_point];
            entries::check_stage(&entry.stage)?;
            attributes.push(stage::attributes_of(entry)?);
        }

        let unit = &module.product.unit;
        let prefix =
            camel_of_any_case(unit.variant.as_ref().map_or(&unit.name, |variant| &variant.of));
        let groups = self.add_groups(groups, sets, &prefix);
        let mut taken = Names::default();
        let mut stages = Vec::new();
        for (laid_out, attributes) in entries.iter().zip(attributes) {
            let entry = &interface.entry_points[&laid_out.entry_point];
            let name = laid_out.name();
            let mut dispatch = Dispatch { groups: Vec::new(), push_constants: None };
            for &set in &laid_out.sets {
                dispatch.groups.push((sets[set].index, groups[set].pooled.clone()));
            }
            let mut immediate_size = 0;
            if let Some((constants, size)) = push_constants(entry, interface, scope) {
                dispatch.push_constants = Some(constants);
                immediate_size = size;
            }
            let mut pipeline = None;
            if entry.stage == "compute" && entry.workgroup_size.len() == 3 {
                let wanted = format!("{prefix}{}", camel_of_any_case(&name));
                pipeline = Some(self.pipelines.name(dispatch.clone(), &wanted));
            }
            let constant = taken.unique(&screaming(&name));
            stages.push(Stage {
                entry_point: laid_out.entry_point.clone(),
                name,
                description: layout::describe(laid_out),
                constant,
                dispatch,
                immediate_size,
                pipeline,
                attributes,
            });
        }
        self.has_modules = true;
        self.has_spirv |= unit.backend == Backend::Vulkan;
        Ok(WgpuModule { groups, stages })
    }

    /// `groups` are those of `sets`. One that is new gets a name that starts with `prefix`.
    fn add_groups(&mut self, groups: Vec<Group>, sets: &[Set], prefix: &str) -> Vec<GroupNames> {
        let mut names = Vec::new();
        for (index, group) in groups.into_iter().enumerate() {
            let wanted = match &sets[index].owner {
                Some(owner) => format!("{}Group{}", camel_of_any_case(owner), group.index),
                None => format!("Group{}", group.index),
            };
            let pooled = self.groups.name(group, &format!("{prefix}{wanted}"));
            names.push(GroupNames { wanted, pooled });
        }
        names
    }

    /// Writes wgpu's part of the module `shader`.
    pub(super) fn write(&self, code: &mut Writer) {
        if !self.has_modules {
            return;
        }
        code.line(include_str!("../../../templates/shaders/wgpu.rs"));
        if self.has_spirv {
            code.line(include_str!("../../../templates/shaders/frozen.rs"));
        }
        pool::write_groups(code, &self.groups);
        pool::write_pipelines(code, &self.pipelines);
    }
}

fn group(Set { index, descriptors, .. }: &Set) -> Result<Group, String> {
    for pair in descriptors.windows(2) {
        if pair[0].binding.binding == pair[1].binding.binding {
            return Err(format!("`{}` and `{}` share a binding", pair[0].name, pair[1].name));
        }
    }
    let is_array = |descriptor: &&Descriptor| descriptor.is_array();
    let bars_arrays = |descriptor: &&Descriptor| {
        descriptor.has_dynamic_offset
            || descriptor.binding.kind == BindingKind::UniformBuffer && !descriptor.is_array()
    };
    if let Some(array) = descriptors.iter().find(is_array)
        && let Some(buffer) = descriptors.iter().find(bars_arrays)
    {
        return Err(format!(
            "the array `{}` cannot be in one group with `{}`, which is a uniform buffer or has a dynamic offset",
            array.name, buffer.name
        ));
    }
    let mut fields = Vec::new();
    for descriptor in descriptors {
        fields.push(GroupField::of(descriptor)?);
    }
    Ok(Group { index: *index, fields })
}

/// The push constants of `entry`, with the size that the pipeline layout must have for them.
fn push_constants(
    entry: &EntryPoint,
    interface: &Interface,
    scope: &Scope<'_>,
) -> Option<(PushConstants, u64)> {
    let (block, ..) = entry.push_constants.as_ref()?;
    let (offset, size) = layout::push_range(entry)?;
    let ty = interface.blocks.get(block)?;
    let end = u64::from(offset) + u64::from(size);
    let whole_size = scope.table().layout(ty)?.size.max(end).checked_next_multiple_of(4)?;
    Some((PushConstants { ty: scope.rust(ty), offset, size }, whole_size))
}

impl WgpuModule {
    pub(super) fn write(
        &self,
        code: &mut Writer,
        module: &BoundModule<'_>,
        overrides: Option<&Overrides<'_>>,
        scope: &Scope<'_>,
        taken: &mut Names,
    ) {
        for GroupNames { wanted, pooled } in &self.groups {
            let resources = taken.unique(wanted);
            let bound = taken.unique(&format!("Bound{wanted}"));
            code.undocumented()
                .statement(format_args!("pub use self::shader::groups::{pooled} as {resources}"));
            code.item(format_args!("What [`{resources}::bind`] makes.")).statement(format_args!(
                "pub type {bound} = shader::BindGroup<{resources}<'static>>"
            ));
        }
        for stage in &self.stages {
            if let Some(pooled) = &stage.pipeline {
                let name = taken.unique(&format!("{}Pipeline", camel_of_any_case(&stage.name)));
                code.undocumented()
                    .statement(format_args!("pub use self::shader::pipelines::{pooled} as {name}"));
            }
        }

        code.item("Each entry point's part of a pipeline layout.").open("pub mod stages");
        code.undocumented().statement("use super::shader::{Group as _, Stage, groups}");
        for stage in &self.stages {
            stage.write(code);
        }
        code.close();

        self.write_push_constants(code, &module.interface);
        if obstacle(module.product).is_none() {
            loaded::write(code, module, &self.stages, overrides, scope, taken);
        }
    }

    /// A setter for each block of push constants, since a draw is not ours to make.
    fn write_push_constants(&self, code: &mut Writer, interface: &Interface) {
        let mut blocks = SortedMap::new();
        for stage in &self.stages {
            if let Some((block, ..)) = &interface.entry_points[&stage.entry_point].push_constants
                && let Some(constants) = &stage.dispatch.push_constants
            {
                blocks.insert(block, constants);
            }
        }
        let mut taken = Names::default();
        for (name, PushConstants { ty, offset, size }) in &blocks {
            let function = if blocks.len() == 1 {
                "set_push_constants".to_owned()
            } else {
                taken.unique(&format!("set_{}", names::bare_snake(name)))
            };
            code.item(format_args!("Sets {}. The pipeline must have been set.", quoted(name)))
                .block(
                    format_args!("pub fn {function}(pass: &mut impl shader::Pass, values: &{ty})"),
                    format_args!("shader::push(pass, {offset}, {size}, values);"),
                );
        }
    }
}
