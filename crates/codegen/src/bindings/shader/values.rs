//! A shader's named constants, and the struct of its overrides or specialisation constants.

use std::fmt::Display;
use std::str::FromStr;

use kernelsmith_model::{Backend, Constant, EntryPoint, Interface, Overridable, Scalar, Type};

use super::ALLOWED_LINTS;
use crate::bindings::names::{self, Names, quoted};
use crate::bindings::pool::Scope;
use crate::expr::ToExpr;
use crate::writer::Writer;

/// Each specialisation constant has this many bytes of the data, whatever its size.
const SLOT_BYTES: usize = 8;

/// Writes the module `constants`, if there are any.
pub(super) fn write_constants(code: &mut Writer, interface: &Interface, scope: &Scope<'_>) {
    if interface.constants.is_empty() {
        return;
    }
    code.item("The shader's `const` declarations.").attribute(ALLOWED_LINTS).block(
        "pub mod constants",
        |code| {
            code.undocumented().statement("use super::types");
            let mut taken = Names::default();
            for (name, Constant { ty, values }) in &interface.constants {
                if let Some(value) = nested(ty, &mut values.iter(), scope) {
                    code.item(format_args!("{}.", quoted(name)))
                        .attribute("allow(clippy::large_const_arrays)")
                        .constant(taken.unique(&names::as_written(name)), scope.rust(ty), value);
                }
            }
        },
    );
}

fn nested<'a>(
    ty: &Type,
    values: &mut impl Iterator<Item = &'a String>,
    scope: &Scope<'_>,
) -> Option<String> {
    match ty {
        Type::Scalar(scalar) => literal(*scalar, values.next()?, scope),
        Type::Array(of, length @ 1..) => {
            let parts: Option<Vec<_>> = (0..*length).map(|_| nested(of, values, scope)).collect();
            Some(format!("[{}]", parts?.join(", ")))
        }
        _ => None,
    }
}

/// `text` may come from a baseline or an export, so it is parsed and printed anew.
fn literal(scalar: Scalar, text: &str, scope: &Scope<'_>) -> Option<String> {
    fn reprinted<T: FromStr + Display>(text: &str) -> Option<String> {
        text.parse::<T>().ok().map(|value| value.to_string())
    }
    match scalar {
        Scalar::Bool => reprinted::<bool>(text),
        Scalar::F32 | Scalar::F64 => Some(match text.parse::<f64>().ok()? {
            value if value.is_nan() => format!("{scalar}::NAN"),
            f64::INFINITY => format!("{scalar}::INFINITY"),
            f64::NEG_INFINITY => format!("{scalar}::NEG_INFINITY"),
            value => format!("{value:?}"),
        }),
        Scalar::F16 => {
            let bits = u16::from_str_radix(text.trim_start_matches("0x"), 16).ok()?;
            let ty = scope.rust(&Type::Scalar(scalar));
            Some(format!("{ty}::from_le_bytes({:?})", bits.to_le_bytes()))
        }
        _ => reprinted::<i128>(text),
    }
}

/// The struct with a field for each override.
pub(super) struct Overrides<'a> {
    pub(super) name: String,
    interface: &'a Interface,
    backend: Backend,
    /// Each field's name, with the override's name and description.
    fields: Vec<(String, &'a str, &'a Overridable)>,
}

impl<'a> Overrides<'a> {
    /// `None` if the module has none.
    pub(super) fn of(
        interface: &'a Interface,
        backend: Backend,
        taken: &mut Names,
    ) -> Option<Self> {
        let mut in_struct = Names::default();
        let fields = interface
            .overrides
            .iter()
            .map(|(name, it)| (in_struct.unique(&names::bare_snake(name)), &**name, it));
        let fields: Vec<_> = fields.collect();
        (!fields.is_empty()).then(|| Self {
            name: taken.unique("Overrides"),
            interface,
            backend,
            fields,
        })
    }

    /// Whether no override needs a value from the host.
    pub(super) fn has_default(&self) -> bool {
        self.fields.iter().all(|(.., it)| it.value.is_some() || it.is_computed)
    }

    /// Each axis of the workgroup size of `entry`, as an expression over the struct in `variable`.
    pub(super) fn workgroup_size(&self, entry: &EntryPoint, variable: &str) -> Option<String> {
        let axis = |size: &String| match self.fields.iter().find(|(_, name, _)| name == size) {
            Some((field, _, it)) if it.scalar.is_signed() => {
                Some(format!("{variable}.{field}.unsigned_abs()"))
            }
            Some((field, ..)) => Some(format!("{variable}.{field}")),
            None => Some(size.parse::<u32>().ok()?.to_string()),
        };
        let sizes: Vec<_> = entry.workgroup_size.iter().map(axis).collect::<Option<_>>()?;
        (sizes.len() == 3).then(|| format!("[{}]", sizes.join(", ")))
    }

    pub(super) fn sets_workgroup_size(&self, entry: &EntryPoint) -> bool {
        entry.workgroup_size.iter().any(|axis| self.interface.overrides.contains_key(axis))
    }

    /// Each field that a workgroup size is computed from, with the value that the size assumes.
    pub(super) fn pinned(&self, scope: &Scope<'_>) -> impl Iterator<Item = (&str, String)> {
        let pinned = self.fields.iter().filter(|(.., it)| it.is_pinned);
        pinned.filter_map(|(field, _, it)| Some((&**field, default_of(it, scope)?)))
    }

    pub(super) fn write(&self, code: &mut Writer, scope: &Scope<'_>) {
        let Self { name, fields, .. } = self;
        code.item("The constants that are set when a pipeline is made.")
            .attribute("derive(Clone, Copy, Debug, PartialEq)")
            .block(format_args!("pub struct {name}"), |code| {
                for (field, own, it) in fields {
                    let ty = scope.rust(&Type::Scalar(it.scalar));
                    let (ty, remark) = if it.is_computed {
                        (format!("Option<{ty}>"), " With `None`, the shader computes it.")
                    } else {
                        (ty, "")
                    };
                    code.member(
                        format_args!("{}.{remark}", quoted(own)),
                        format_args!("pub {field}: {ty}"),
                    );
                }
            });
        if self.has_default() {
            self.write_default(code, scope);
        }
        code.block(format_args!("impl {name}"), |code| {
            match self.backend {
                Backend::Wgsl => self.write_pipeline_constants(code),
                _ => self.write_specialization(code),
            }
            let mut taken = Names::default();
            for (entry_name, entry) in &self.interface.entry_points {
                let size =
                    self.workgroup_size(entry, "self").filter(|_| self.sets_workgroup_size(entry));
                let Some(size) = size else { continue };
                let method = format!("{}_workgroup_size", names::bare_snake(entry_name));
                code.item(format_args!(
                    "The workgroup size of {} with these values.",
                    quoted(entry_name)
                ))
                .attribute("must_use")
                .line(format_args!(
                    "pub const fn {}(&self) -> [u32; 3] {{ {size} }}",
                    taken.unique(&method)
                ));
            }
        });
    }

    fn write_default(&self, code: &mut Writer, scope: &Scope<'_>) {
        let fields = self
            .fields
            .iter()
            .filter_map(|(field, _, it)| Some(format!("{field}: {}", default_of(it, scope)?)));
        code.item("The values of this variant, which its figures assume.")
            .attribute(ALLOWED_LINTS)
            .block(format_args!("impl Default for {}", self.name), |code| {
                let fields = fields.collect::<Vec<_>>().join(", ");
                code.block("fn default() -> Self", |code| {
                    code.line(format_args!("Self {{ {fields} }}"));
                });
            });
    }

    fn write_pipeline_constants(&self, code: &mut Writer) {
        code.item("The values, for a pipeline that is made from `WGSL_TEXT`.")
            .attribute("must_use")
            .attribute("allow(clippy::cast_lossless, clippy::cast_precision_loss, clippy::unnecessary_cast, trivial_numeric_casts)")
            .block("pub fn constants(&self) -> shader::PipelineConstants", |code| {
                code.line("let values = [");
                for (field, name, it) in &self.fields {
                    let key = it.id.map_or_else(|| name.to_expr(), |id| id.to_string().to_expr());
                    let number = |value: &str| match it.scalar {
                        Scalar::Bool => format!("({key}, f64::from({value}))"),
                        _ => format!("({key}, {value} as f64)"),
                    };
                    if it.is_computed {
                        code.line(format_args!("    self.{field}.map(|value| {}),", number("value")));
                    } else {
                        code.line(format_args!("    Some({}),", number(&format!("self.{field}"))));
                    }
                }
                code.line("];\nvalues.iter().flatten().copied().collect()");
            });
    }

    fn write_specialization(&self, code: &mut Writer) {
        let placed = || self.fields.iter().zip((0..).step_by(SLOT_BYTES));
        let entries = placed().map(|((.., it), offset)| {
            let size = if it.scalar == Scalar::Bool { 4 } else { it.scalar.size() };
            format!(
                "    shader::MapEntry {{ id: {}, offset: {offset}, size: {size} }},\n",
                it.id.unwrap_or_default()
            )
        });
        code.item("Where each constant is in [`data`](Self::data).").constant(
            "MAP",
            "&'static [shader::MapEntry]",
            format_args!("&[\n{}]", entries.collect::<String>()),
        );
        let size = SLOT_BYTES * self.fields.len();
        code.item("The data of a `VkSpecializationInfo`.").attribute("must_use").block(
            format_args!("pub fn data(&self) -> [u8; {size}]"),
            |code| {
                code.line(format_args!("let mut data = [0; {size}];"));
                for ((field, _, it), offset) in placed() {
                    // A narrow integer fills its slot with its sign, as it would a word of SPIR-V.
                    let value = match it.scalar {
                        Scalar::Bool => format!("u32::from(self.{field})"),
                        Scalar::I8 | Scalar::I16 => format!("i32::from(self.{field})"),
                        _ => format!("self.{field}"),
                    };
                    code.line(format_args!(
                        "shader::Bytes::write_to(&{value}, &mut data[{offset}..]);"
                    ));
                }
                code.line("data");
            },
        );
    }
}

fn default_of(it: &Overridable, scope: &Scope<'_>) -> Option<String> {
    if it.is_computed {
        Some("None".to_owned())
    } else {
        literal(it.scalar, it.value.as_ref()?, scope)
    }
}
