//! The groups and the compute pipelines of all modules, with equal ones as one type. So a bind group
//! serves every shader that declares it alike, and a variant can be chosen at run time.

use std::collections::HashMap;
use std::fmt::Write;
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
    for GroupField { name, binding, ty, filled_to, .. } in &group.fields {
        let field = taken.unique(&names::bare_snake(name));
        let length =
            filled_to.map(|most| format!(" It takes 1 to {most} elements.")).unwrap_or_default();
        code.member(
            format_args!("{}, at binding {binding}.{length}", quoted(name)),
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
    code.line("self.with_entries(device, |entries| super::BindGroup::new(device, Self::INDEX, &[Self::LAYOUT], &entries))");
    code.close();
    code.close();

    write_offsets(code, name, group, &field_names);
}

/// `at`, if the group has dynamic offsets.
fn write_offsets(code: &mut Writer, name: &str, group: &Group, field_names: &[String]) {
    let mut dynamic = Vec::new();
    for (field, field_name) in group.fields.iter().zip(field_names) {
        if field.has_dynamic_offset {
            dynamic.push(field_name.as_str());
        }
    }
    if dynamic.is_empty() {
        return;
    }
    code.open(format_args!("impl super::BindGroup<{name}<'static>>"));
    code.item("The same bind group, with these dynamic offsets in bytes in place of 0.")
        .attribute("must_use")
        .block(
            format_args!("pub fn at(&self, {}: u32) -> Self", dynamic.join(": u32, ")),
            format_args!("self.with_offsets(&[{}])", dynamic.join(", ")),
        );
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
    for (GroupField { binding, resource, window, .. }, field) in
        group.fields.iter().zip(field_names)
    {
        let value = match window {
            Some(size) => format!("super::windowed(&self.{field}, {size})"),
            None if resource == "Buffer" => format!("self.{field}.clone()"),
            None => format!("self.{field}"),
        };
        code.line(format_args!(
            "    ::wgpu::BindGroupEntry {{ binding: {binding}, \
             resource: ::wgpu::BindingResource::{resource}({value}) }},"
        ));
    }
    code.line("]");
    code.close();
    if group.fields.iter().any(|field| field.filled_to.is_some()) {
        write_filling(code, name, group, field_names);
    }
    code.close();
}

/// `with_entries`, for a group that has slices.
fn write_filling(code: &mut Writer, name: &str, group: &Group, field_names: &[String]) {
    code.open(
        "fn with_entries<R>(&self, device: &::wgpu::Device, \
         then: impl FnOnce(super::Vec<::wgpu::BindGroupEntry<'_>>) -> R) -> R",
    );
    code.line(format_args!("then({name} {{"));
    for (GroupField { resource, filled_to, .. }, field) in group.fields.iter().zip(field_names) {
        let value = match filled_to {
            Some(count) => format!("&super::filled(device, self.{field}, {count})"),
            None if resource == "Buffer" => format!("self.{field}.clone()"),
            None => format!("self.{field}"),
        };
        code.line(format_args!("    {field}: {value},"));
    }
    code.line("}.entries())");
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

    let mut preparation = "pass.set_pipeline(&self.raw);\n".to_owned();
    for (index, _) in groups {
        writeln!(preparation, "group_{index}.set(pass);").ok();
    }
    if let Some(PushConstants { offset, size, .. }) = push_constants {
        writeln!(preparation, "super::push(pass, {offset}, {size}, push_constants);").ok();
    }

    code.open(format_args!("impl {name}"));
    code.item("Runs at least one thread for each of `elements`, in whole workgroups.").block(
        format_args!("pub fn dispatch({parameters}, elements: impl super::Extent)"),
        format_args!(
            "{preparation}let [x, y, z] = super::workgroups(self.workgroup_size, elements);\n\
             pass.dispatch_workgroups(x, y, z);"
        ),
    );
    code.item("Runs the workgroups that three `u32`s at `offset` in `counts` ask for. No group may have that buffer as writable.")
        .block(
            format_args!("pub fn dispatch_indirect({parameters}, counts: &::wgpu::Buffer, offset: u64)"),
            format_args!("{preparation}pass.dispatch_workgroups_indirect(counts, offset);"),
        );
    code.close();
}
