//! The groups and the compute pipelines of all modules, with equal ones as one type. So a bind group
//! serves every shader that declares it alike, and a variant can be chosen at run time.

use std::collections::HashMap;
use std::hash::Hash;

use kernelsmith_model::sorted;

use super::entries::GroupField;
use crate::bindings::names::{self, Names, quoted};
use crate::writer::Writer;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Group {
    pub(super) index: u32,
    pub(super) fields: Vec<GroupField>,
}

/// What a dispatch takes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Dispatch {
    /// The number of each group, and its name in the pool.
    pub(super) groups: Vec<(u32, String)>,
    /// The type of the push constants, with the offset and the size of their range.
    pub(super) push_constants: Option<(String, u32, u32)>,
}

/// Distinct values, each named after its first use.
pub(super) struct Interned<T> {
    names: HashMap<T, String>,
    taken: Names,
}

impl<T> Default for Interned<T> {
    fn default() -> Self {
        Self { names: HashMap::new(), taken: Names::default() }
    }
}

impl<T: Eq + Hash> Interned<T> {
    pub(super) fn name(&mut self, value: T, wanted: &str) -> String {
        self.names.entry(value).or_insert_with(|| self.taken.unique(wanted)).clone()
    }

    fn sorted(&self) -> Vec<(&T, &String)> {
        let mut all = Vec::from_iter(&self.names);
        sorted::sort_by_key(&mut all, |(_, name)| *name);
        all
    }
}

pub(super) fn write_groups(code: &mut Writer, groups: &Interned<Group>) {
    code.item("The resources of each bind group. Each module also has those that it uses.").block(
        "pub mod groups",
        |code| {
            groups.sorted().into_iter().for_each(|(group, name)| write_group(code, name, group));
        },
    );
}

fn write_group(code: &mut Writer, name: &str, Group { index, fields }: &Group) {
    let mut taken = Names::default();
    let named = fields.iter().map(|it| (taken.unique(&names::bare_snake(&it.name)), it));
    let fields: Vec<_> = named.collect();
    code.item(format_args!("The resources of group {index}."))
        .attribute("derive(Clone, Debug)")
        .block(format_args!("pub struct {name}<'a>"), |code| {
            for (field, GroupField { name, binding, ty, .. }) in &fields {
                code.member(
                    format_args!("{}, at binding {binding}.", quoted(name)),
                    format_args!("pub {field}: {ty}"),
                );
            }
        });
    code.block(format_args!("impl super::Group for {name}<'_>"), |code| {
        code.line(format_args!("const INDEX: u32 = {index};"));
        code.line("const LAYOUT: &'static [::wgpu::BindGroupLayoutEntry] = &[");
        for (_, field) in &fields {
            code.line(format_args!("    {},", field.entry));
        }
        code.line("];");
        code.block("fn entries(&self) -> super::Vec<::wgpu::BindGroupEntry<'_>>", |code| {
            code.line("super::alloc::vec![");
            for (field, GroupField { binding, resource, .. }) in &fields {
                let clone = if resource == "Buffer" { ".clone()" } else { "" };
                code.line(format_args!(
                    "    ::wgpu::BindGroupEntry {{ binding: {binding}, \
                     resource: ::wgpu::BindingResource::{resource}(self.{field}{clone}) }},"
                ));
            }
            code.line("]");
        });
    });
    code.block(format_args!("impl {name}<'_>"), |code| {
        code.item("Creates the bind group.").attribute("must_use").block(
            format_args!(
                "pub fn bind(&self, device: &::wgpu::Device) -> super::BindGroup<{name}<'static>>"
            ),
            |code| {
                code.line("use super::Group as _;");
                code.line(
                    "super::BindGroup::new(device, Self::INDEX, &[Self::LAYOUT], &self.entries())",
                );
            },
        );
    });
}

pub(super) fn write_pipelines(code: &mut Writer, pipelines: &Interned<Dispatch>) {
    code.item("The compute pipelines, by what they take. Each module also has its own.").block(
        "pub mod pipelines",
        |code| {
            code.undocumented().statement("use super::types");
            pipelines.sorted().into_iter().for_each(|(it, name)| write_pipeline(code, name, it));
        },
    );
}

fn write_pipeline(code: &mut Writer, name: &str, Dispatch { groups, push_constants }: &Dispatch) {
    code.item("A compute pipeline.").attribute("derive(Clone, Debug)").block(
        format_args!("pub struct {name}"),
        |code| {
            code.member("The pipeline itself.", "pub raw: ::wgpu::ComputePipeline");
            code.member(
                "The threads of a workgroup, on each axis.",
                "pub workgroup_size: [u32; 3]",
            );
        },
    );
    let parameters = groups
        .iter()
        .map(|(index, group)| {
            format!("group_{index}: &super::BindGroup<super::groups::{group}<'static>>, ")
        })
        .chain(push_constants.iter().map(|(ty, ..)| format!("push_constants: &{ty}, ")));
    let signature = format!(
        "pub fn dispatch(&self, pass: &mut ::wgpu::ComputePass<'_>, {}elements: impl super::Extent)",
        parameters.collect::<String>()
    );
    code.block(format_args!("impl {name}"), |code| {
        code.item("Runs at least one thread for each of `elements`, in whole workgroups.").block(
            signature,
            |code| {
                code.line("pass.set_pipeline(&self.raw);");
                for (index, _) in groups {
                    code.line(format_args!("group_{index}.set(pass);"));
                }
                if let Some((_, offset, size)) = push_constants {
                    code.line(format_args!("super::push(pass, {offset}, {size}, push_constants);"));
                }
                code.line("let [x, y, z] = super::workgroups(self.workgroup_size, elements);");
                code.line("pass.dispatch_workgroups(x, y, z);");
            },
        );
    });
}
