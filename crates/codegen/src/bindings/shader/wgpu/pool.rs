//! The groups and the compute pipelines of all modules, with equal ones as one type. So a bind group
//! serves every shader that declares it alike, and a variant can be chosen at run time.

use std::collections::HashMap;
use std::hash::Hash;

use kernelsmith_model::sorted;

use super::entries::GroupField;
use crate::bindings::names::{self, Names, quoted};
use crate::expr::List;
use crate::writer::Writer;

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Group {
    pub(super) index: u32,
    pub(super) fields: Vec<GroupField>,
}

/// What a dispatch takes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Dispatch {
    /// The number of each group, and its name in the pool.
    pub(super) groups: Vec<(u32, String)>,
    pub(super) push_constants: Option<PushConstants>,
}

/// The Rust type of a block of push constants, and the range of it that an entry point uses.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct PushConstants {
    pub(super) ty: String,
    pub(super) offset: u32,
    pub(super) size: u32,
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

    fn sorted(&self) -> Vec<(&String, &T)> {
        let mut all = Vec::new();
        for (value, name) in &self.names {
            all.push((name, value));
        }
        sorted::sort_by(&mut all, |a, b| a.0.cmp(b.0));
        all
    }
}

pub(super) fn write_groups(code: &mut Writer, groups: &Interned<Group>) {
    code.item("The resources of each bind group. Each module also has those that it uses.")
        .open("pub mod groups");
    for (name, group) in &groups.sorted() {
        write_group(code, name, group);
    }
    code.close();
}

fn write_group(code: &mut Writer, name: &str, group: &Group) {
    code.item(format_args!("The resources of group {}.", group.index))
        .attribute("derive(Clone, Debug)")
        .open(format_args!("pub struct {name}<'a>"));
    let mut taken = Names::default();
    let mut field_names = Vec::new();
    for GroupField { name, binding, ty, .. } in &group.fields {
        let field = taken.unique(&names::bare_snake(name));
        code.member(
            format_args!("{}, at binding {binding}.", quoted(name)),
            format_args!("pub {field}: {ty}"),
        );
        field_names.push(field);
    }
    code.close();

    write_group_impl(code, name, group, &field_names);

    code.open(format_args!("impl {name}<'_>"));
    code.item("Creates the bind group.").attribute("must_use").open(format_args!(
        "pub fn bind(&self, device: &::wgpu::Device) -> super::BindGroup<{name}<'static>>"
    ));
    code.line("use super::Group as _;");
    code.line("super::BindGroup::new(device, Self::INDEX, &[Self::LAYOUT], &self.entries())");
    code.close();
    code.close();
}

fn write_group_impl(code: &mut Writer, name: &str, group: &Group, field_names: &[String]) {
    code.open(format_args!("impl super::Group for {name}<'_>"));
    code.line(format_args!("const INDEX: u32 = {};", group.index));
    code.line("const LAYOUT: &'static [::wgpu::BindGroupLayoutEntry] = &[");
    for field in &group.fields {
        code.line(format_args!("    {},", field.entry));
    }
    code.line("];");
    code.open("fn entries(&self) -> super::Vec<::wgpu::BindGroupEntry<'_>>");
    code.line("super::alloc::vec![");
    for (index, GroupField { binding, resource, .. }) in group.fields.iter().enumerate() {
        let field = &field_names[index];
        let clone = if resource == "Buffer" { ".clone()" } else { "" };
        code.line(format_args!(
            "    ::wgpu::BindGroupEntry {{ binding: {binding}, \
             resource: ::wgpu::BindingResource::{resource}(self.{field}{clone}) }},"
        ));
    }
    code.line("]");
    code.close();
    code.close();
}

pub(super) fn write_pipelines(code: &mut Writer, pipelines: &Interned<Dispatch>) {
    code.item("The compute pipelines, by what they take. Each module also has its own.")
        .open("pub mod pipelines");
    code.undocumented().statement("use super::types");
    for (name, dispatch) in &pipelines.sorted() {
        write_pipeline(code, name, dispatch);
    }
    code.close();
}

fn write_pipeline(code: &mut Writer, name: &str, Dispatch { groups, push_constants }: &Dispatch) {
    code.item("A compute pipeline.")
        .attribute("derive(Clone, Debug)")
        .open(format_args!("pub struct {name}"));
    code.member("The pipeline itself.", "pub raw: ::wgpu::ComputePipeline");
    code.member("The threads of a workgroup, on each axis.", "pub workgroup_size: [u32; 3]");
    code.close();

    let mut parameters = List::default();
    parameters.push("&self, pass: &mut ::wgpu::ComputePass<'_>");
    for (index, group) in groups {
        parameters.push(format_args!(
            "group_{index}: &super::BindGroup<super::groups::{group}<'static>>"
        ));
    }
    if let Some(PushConstants { ty, .. }) = push_constants {
        parameters.push(format_args!("push_constants: &{ty}"));
    }
    parameters.push("elements: impl super::Extent");

    code.open(format_args!("impl {name}"));
    code.item("Runs at least one thread for each of `elements`, in whole workgroups.")
        .open(format_args!("pub fn dispatch({parameters})"));
    code.line("pass.set_pipeline(&self.raw);");
    for (index, _) in groups {
        code.line(format_args!("group_{index}.set(pass);"));
    }
    if let Some(PushConstants { offset, size, .. }) = push_constants {
        code.line(format_args!("super::push(pass, {offset}, {size}, push_constants);"));
    }
    code.line("let [x, y, z] = super::workgroups(self.workgroup_size, elements);");
    code.line("pass.dispatch_workgroups(x, y, z);");
    code.close();
    code.close();
}
