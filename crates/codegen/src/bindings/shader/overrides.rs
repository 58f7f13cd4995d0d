//! The struct of a shader's overrides or specialisation constants.

use kernelsmith_model::{Backend, EntryPoint, Interface, Overridable, Scalar, Type};

use super::values::{ALLOWED_LINTS, literal};
use crate::bindings::names::{self, Names, quoted};
use crate::bindings::pool::Scope;
use crate::expr::{Expr, List, ToExpr};
use crate::writer::Writer;

/// Each specialisation constant has this many bytes of the data, whatever its size.
const SLOT_BYTES: usize = 8;

/// The struct with a field for each override.
pub(super) struct Overrides<'a> {
    pub(super) name: String,
    interface: &'a Interface,
    backend: Backend,
    fields: Vec<Field<'a>>,
}

struct Field<'a> {
    name: String,
    /// The override's name in the shader.
    source_name: &'a str,
    declared: &'a Overridable,
}

impl<'a> Overrides<'a> {
    /// `None` if the module has none.
    pub(super) fn of(
        interface: &'a Interface,
        backend: Backend,
        taken: &mut Names,
    ) -> Option<Self> {
        if interface.overrides.is_empty() {
            return None;
        }
        let mut field_names = Names::default();
        let mut fields = Vec::new();
        for (source_name, declared) in &interface.overrides {
            let name = field_names.unique(&names::bare_snake(source_name));
            fields.push(Field { name, source_name, declared });
        }
        Some(Self { name: taken.unique("Overrides"), interface, backend, fields })
    }

    /// Whether no override needs a value from the host.
    pub(super) fn has_default(&self) -> bool {
        self.fields.iter().all(|field| field.declared.value.is_some() || field.declared.is_computed)
    }

    /// The workgroup size of `entry`, as an array expression over the struct in `variable`.
    pub(super) fn workgroup_size(&self, entry: &EntryPoint, variable: &str) -> Option<String> {
        if entry.workgroup_size.len() != 3 {
            return None;
        }
        let mut axes = List::default();
        for size in &entry.workgroup_size {
            match self.fields.iter().find(|field| field.source_name == size) {
                Some(field) if field.declared.scalar.is_signed() => {
                    axes.push(format_args!("{variable}.{}.unsigned_abs()", field.name));
                }
                Some(field) => axes.push(format_args!("{variable}.{}", field.name)),
                None => axes.push(size.parse::<u32>().ok()?),
            }
        }
        Some(format!("[{axes}]"))
    }

    /// Each field that a workgroup size is computed from, with the value that the size assumes.
    pub(super) fn pinned(&self, scope: &Scope<'_>) -> Vec<(&str, String)> {
        let mut pinned = Vec::new();
        for field in &self.fields {
            if field.declared.is_pinned
                && let Some(value) = field.default(scope)
            {
                pinned.push((field.name.as_str(), value));
            }
        }
        pinned
    }

    pub(super) fn write(&self, code: &mut Writer, scope: &Scope<'_>) {
        code.item("The constants that are set when a pipeline is made.")
            .attribute("derive(Clone, Copy, Debug, PartialEq)")
            .open(format_args!("pub struct {}", self.name));
        for field in &self.fields {
            field.declare(code, scope);
        }
        code.close();
        if self.has_default() {
            self.write_default(code, scope);
        }

        code.open(format_args!("impl {}", self.name));
        if self.backend == Backend::Wgsl {
            self.write_pipeline_constants(code);
        } else {
            self.write_specialization_map(code);
            self.write_specialization_data(code);
        }
        self.write_workgroup_sizes(code);
        code.close();
    }

    fn write_default(&self, code: &mut Writer, scope: &Scope<'_>) {
        let mut values = List::default();
        for field in &self.fields {
            if let Some(value) = field.default(scope) {
                values.push(format_args!("{}: {value}", field.name));
            }
        }
        code.item("The values of this variant, which its figures assume.")
            .attribute(ALLOWED_LINTS)
            .open(format_args!("impl Default for {}", self.name));
        code.block("fn default() -> Self", format_args!("Self {{ {values} }}"));
        code.close();
    }

    /// A method for each entry point whose workgroup size is set by an override.
    fn write_workgroup_sizes(&self, code: &mut Writer) {
        let mut taken = Names::default();
        for (name, entry) in &self.interface.entry_points {
            if !entry.workgroup_size.iter().any(|axis| self.interface.overrides.contains_key(axis))
            {
                continue;
            }
            let Some(size) = self.workgroup_size(entry, "self") else { continue };
            let method = taken.unique(&format!("{}_workgroup_size", names::bare_snake(name)));
            code.item(format_args!("The workgroup size of {} with these values.", quoted(name)))
                .attribute("must_use")
                .line(format_args!("pub const fn {method}(&self) -> [u32; 3] {{ {size} }}"));
        }
    }

    fn write_pipeline_constants(&self, code: &mut Writer) {
        let allowed = "allow(clippy::cast_lossless, clippy::cast_precision_loss, \
                       clippy::unnecessary_cast, trivial_numeric_casts)";
        code.item("The values, for a pipeline that is made from `WGSL_TEXT`.")
            .attribute("must_use")
            .attribute(allowed)
            .open("pub fn constants(&self) -> shader::PipelineConstants");
        code.line("let values = [");
        for field in &self.fields {
            let place = format!("self.{}", field.name);
            if field.declared.is_computed {
                code.line(format_args!(
                    "    {place}.map(|value| {}),",
                    field.pipeline_constant("value")
                ));
            } else {
                code.line(format_args!("    Some({}),", field.pipeline_constant(&place)));
            }
        }
        code.line("];\nvalues.iter().flatten().copied().collect()");
        code.close();
    }

    fn write_specialization_map(&self, code: &mut Writer) {
        let mut entries = Vec::new();
        for (index, Field { declared, .. }) in self.fields.iter().enumerate() {
            let id = declared.id.unwrap_or_default();
            let offset = index * SLOT_BYTES;
            let size = if declared.scalar == Scalar::Bool { 4 } else { declared.scalar.size() };
            entries.push(Expr::code(format_args!(
                "shader::MapEntry {{ id: {id}, offset: {offset}, size: {size} }}"
            )));
        }
        code.item("Where each constant is in [`data`](Self::data).").constant(
            "MAP",
            "&'static [shader::MapEntry]",
            &Expr::tall_slice(&entries),
        );
    }

    fn write_specialization_data(&self, code: &mut Writer) {
        let size = SLOT_BYTES * self.fields.len();
        code.item("The data of a `VkSpecializationInfo`.")
            .attribute("must_use")
            .open(format_args!("pub fn data(&self) -> [u8; {size}]"));
        code.line(format_args!("let mut data = [0; {size}];"));
        for (index, Field { name, declared, .. }) in self.fields.iter().enumerate() {
            // A narrow integer fills its slot with its sign, as it would a word of SPIR-V.
            let value = match declared.scalar {
                Scalar::Bool => format!("u32::from(self.{name})"),
                Scalar::I8 | Scalar::I16 => format!("i32::from(self.{name})"),
                _ => format!("self.{name}"),
            };
            let offset = index * SLOT_BYTES;
            code.line(format_args!("shader::Bytes::write_to(&{value}, &mut data[{offset}..]);"));
        }
        code.line("data");
        code.close();
    }
}

impl Field<'_> {
    fn declare(&self, code: &mut Writer, scope: &Scope<'_>) {
        let name = &self.name;
        let doc = quoted(self.source_name);
        let ty = scope.rust(&Type::Scalar(self.declared.scalar));
        if self.declared.is_computed {
            code.member(
                format_args!("{doc}. With `None`, the shader computes it."),
                format_args!("pub {name}: Option<{ty}>"),
            );
        } else {
            code.member(format_args!("{doc}."), format_args!("pub {name}: {ty}"));
        }
    }

    fn default(&self, scope: &Scope<'_>) -> Option<String> {
        if self.declared.is_computed {
            return Some("None".to_owned());
        }
        literal(self.declared.scalar, self.declared.value.as_ref()?, scope)
    }

    /// The key and the number that wgpu takes for this override, with `value` as its expression.
    fn pipeline_constant(&self, value: &str) -> String {
        let key = match self.declared.id {
            Some(id) => id.to_string().to_expr(),
            None => self.source_name.to_expr(),
        };
        match self.declared.scalar {
            Scalar::Bool => format!("({key}, f64::from({value}))"),
            _ => format!("({key}, {value} as f64)"),
        }
    }
}
