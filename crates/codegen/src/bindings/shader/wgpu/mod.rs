//! What `wgpu = true` adds: typed bind groups, and a module on a device with its pipelines.

mod entries;
mod loaded;
mod pool;

use kernelsmith_model::sets::{Set, Stages};
use kernelsmith_model::{Backend, EntryPoint, Interface, SortedMap, VertexBuffer};

use self::entries::GroupField;
use self::pool::{Dispatch, Group, Interned};
use super::values::Overrides;
use super::{camel, layout};
use crate::bindings::BoundModule;
use crate::bindings::names::{self, Names, quoted};
use crate::bindings::pool::Scope;
use crate::constants::screaming;
use crate::expr::ToExpr;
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
    /// The name that each group wants in the module, and its name in the pool.
    groups: Vec<(String, String)>,
    /// In the order of the interface's entry points.
    stages: Vec<Stage>,
}

struct Stage {
    /// The name of its constant in `stages`.
    constant: String,
    dispatch: Dispatch,
    /// The size of the whole block of push constants.
    immediate_size: u64,
    /// The name in the pool of a compute pipeline whose workgroup size is known.
    pipeline: Option<String>,
    /// The attributes of each vertex buffer.
    attributes: Vec<Vec<String>>,
}

impl WgpuPool {
    /// The error says what the module has that wgpu lacks.
    pub(super) fn add(
        &mut self,
        BoundModule { product, interface, .. }: &BoundModule<'_>,
        sets: &[Set],
        scope: &Scope<'_>,
    ) -> Result<WgpuModule, String> {
        entries::visibility(Stages::of(interface.entry_points.values()))?;
        let groups: Vec<_> = sets.iter().map(group).collect::<Result<_, _>>()?;
        let attributes = interface.entry_points.values().map(|entry| {
            let of_buffer = |it: &VertexBuffer| {
                it.attributes
                    .iter()
                    .map(|(offset, input)| entries::attribute(*offset, input))
                    .collect()
            };
            entry.vertex_buffers.iter().map(of_buffer).collect()
        });
        let attributes: Vec<_> = attributes.collect::<Result<_, String>>()?;

        let unit = &product.unit;
        let prefix = camel(unit.variant.as_ref().map_or(&unit.name, |variant| &variant.of));
        let groups = sets.iter().zip(groups).map(|(set, group)| {
            let name = format!(
                "{}Group{}",
                set.owner.as_deref().map(camel).unwrap_or_default(),
                set.index
            );
            let pooled = self.groups.name(group, &format!("{prefix}{name}"));
            (name, pooled)
        });
        let groups: Vec<_> = groups.collect();
        let mut taken = Names::default();
        let stages =
            interface.entry_points.iter().zip(attributes).map(|((name, entry), attributes)| {
                let used = sets.iter().zip(&groups).filter(|(set, _)| set.is_used_by(name, entry));
                let (push_constants, immediate_size) =
                    push_constants(entry, interface, scope).unzip();
                let groups = used.map(|(set, (_, pooled))| (set.index, pooled.clone())).collect();
                let dispatch = Dispatch { groups, push_constants };
                let pipeline =
                    (entry.stage == "compute" && entry.workgroup_size.len() == 3).then(|| {
                        self.pipelines.name(dispatch.clone(), &format!("{prefix}{}", camel(name)))
                    });
                let constant = taken.unique(&screaming(name));
                let immediate_size = immediate_size.unwrap_or(0);
                Stage { constant, dispatch, immediate_size, pipeline, attributes }
            });
        let stages = stages.collect();
        self.has_modules = true;
        self.has_spirv |= unit.backend == Backend::Vulkan;
        Ok(WgpuModule { groups, stages })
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
    if let Some([a, b]) =
        descriptors.windows(2).find(|it| it[0].binding.binding == it[1].binding.binding)
    {
        return Err(format!("`{}` and `{}` share a binding", a.name, b.name));
    }
    Ok(Group {
        index: *index,
        fields: descriptors.iter().map(GroupField::of).collect::<Result<_, _>>()?,
    })
}

/// As in [`Dispatch::push_constants`], with the size that the pipeline layout must have for them.
fn push_constants(
    entry: &EntryPoint,
    interface: &Interface,
    scope: &Scope<'_>,
) -> Option<((String, u32, u32), u64)> {
    let (offset, size) = layout::push_range(entry)?;
    let ty = interface.blocks.get(&entry.push_constants.as_ref()?.0)?;
    let whole = scope.table().layout(ty)?.size.max(u64::from(offset) + u64::from(size));
    Some(((scope.rust(ty), offset, size), whole.checked_next_multiple_of(4)?))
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
        for (name, pooled) in &self.groups {
            let resources = taken.unique(name);
            let bound = taken.unique(&format!("Bound{name}"));
            code.undocumented()
                .statement(format_args!("pub use self::shader::groups::{pooled} as {resources}"));
            code.item(format_args!("What [`{resources}::bind`] makes.")).statement(format_args!(
                "pub type {bound} = shader::BindGroup<{resources}<'static>>"
            ));
        }
        let entries = || module.interface.entry_points.iter().zip(&self.stages);
        for ((name, _), stage) in entries() {
            if let Some(pooled) = &stage.pipeline {
                let name = taken.unique(&format!("{}Pipeline", camel(name)));
                code.undocumented()
                    .statement(format_args!("pub use self::shader::pipelines::{pooled} as {name}"));
            }
        }
        code.item("Each entry point's part of a pipeline layout.").block(
            "pub mod stages",
            |code| {
                code.undocumented().statement("use super::shader::{Group as _, Stage, groups}");
                entries().for_each(|((name, _), stage)| stage.write(code, name));
            },
        );
        self.write_push_constants(code, &module.interface);
        loaded::write(code, module, &self.stages, overrides, scope, taken);
    }

    /// A setter for each block of push constants, since a draw is not ours to make.
    fn write_push_constants(&self, code: &mut Writer, interface: &Interface) {
        let blocks =
            interface.entry_points.values().zip(&self.stages).filter_map(|(entry, stage)| {
                Some((&entry.push_constants.as_ref()?.0, stage.dispatch.push_constants.as_ref()?))
            });
        let blocks: SortedMap<_, _> = blocks.collect();
        let mut taken = Names::default();
        for (name, (ty, offset, size)) in &blocks {
            let what = if blocks.len() == 1 {
                "push_constants".to_owned()
            } else {
                names::bare_snake(name)
            };
            let function = taken.unique(&format!("set_{what}"));
            code.item(format_args!("Sets {}. The pipeline must have been set.", quoted(name)))
                .block(
                    format_args!("pub fn {function}(pass: &mut impl shader::Pass, values: &{ty})"),
                    |code| {
                        code.line(format_args!("shader::push(pass, {offset}, {size}, values);"));
                    },
                );
        }
    }
}

impl Stage {
    fn write(&self, code: &mut Writer, name: &str) {
        let groups = self
            .dispatch
            .groups
            .iter()
            .map(|(index, group)| format!("({index}, groups::{group}::LAYOUT)"));
        code.item(format_args!("The entry point {}.", quoted(name))).constant(
            &self.constant,
            "Stage",
            format_args!(
                "Stage {{ name: {}, groups: &[{}], immediate_size: {} }}",
                name.to_expr(),
                groups.collect::<Vec<_>>().join(", "),
                self.immediate_size
            ),
        );
    }
}
