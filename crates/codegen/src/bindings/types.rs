//! The module `types`: structs, unions and enums, each with its layout asserted.

use kernelsmith_config::BindingsConfig;
use kernelsmith_model::{Definition, Enumeration, Layout, PointerKind, Scalar, SortedMap, Type};

use super::names::{self, Names, quoted};
use super::pool::{Pool, Scope, float_name};
use super::representation::{Attribute, Contents, Representation, Slot};
use crate::writer::Writer;

/// `mapped` has the user's own types for numbers.
pub(super) fn write(
    code: &mut Writer,
    pool: &Pool,
    mapped: &SortedMap<Scalar, String>,
    with_cudarc: bool,
) {
    code.line(include_str!("../templates/unaligned.rs"));
    let mut own = Vec::new();
    for scalar in BindingsConfig::MAPPABLE {
        let name = float_name(scalar).unwrap_or_default();
        if let Some(path) = mapped.get(&scalar) {
            code.item(format_args!("The type for `{scalar}`."))
                .statement(format_args!("pub type {name} = {path}"));
        } else {
            code.item(format_args!("The bits of one `{scalar}`."))
                .attribute("derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)")
                .attribute("repr(transparent)")
                .statement(format_args!("pub struct {name}(pub u{})", 8 * scalar.size()));
            own.push(name);
        }
        assert_layout(code, name, Layout::of(scalar), &[]);
    }
    for (name, cpp_name, definition, scope) in pool.definitions() {
        let source = if matches!(definition, Definition::Block(_)) { "a shader" } else { "C++" };
        let doc = format!("{} in {source}.", quoted(cpp_name));
        match definition {
            Definition::Enum(it) => write_enum(code, &doc, name, it),
            Definition::Struct(_) | Definition::Union(_) | Definition::Block(_) => {
                write_record(code, &doc, name, definition, scope.representation(cpp_name), &scope);
            }
        }
        own.push(name);
    }
    for name in own.into_iter().filter(|_| with_cudarc) {
        for marker in ["DeviceRepr", "ValidAsZeroBits"] {
            code.line(format_args!(
                "#[allow(unsafe_code)]\nunsafe impl ::cudarc::driver::{marker} for {name} {{}}"
            ));
        }
    }
}

/// An integer with constants, and no Rust enum: a device may write any value.
fn write_enum(
    code: &mut Writer,
    doc: &str,
    name: &str,
    Enumeration { integer, values }: &Enumeration,
) {
    code.item(doc)
        .attribute("derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)")
        .attribute("repr(transparent)")
        .statement(format_args!("pub struct {name}(pub {integer})"));
    let mut taken = Names::default();
    code.block(format_args!("impl {name}"), |code| {
        for (enumerator, value) in values {
            let value = if integer.is_signed() {
                value.to_string()
            } else {
                value.cast_unsigned().to_string()
            };
            let constant = taken.unique(&names::as_written(enumerator));
            code.item(format_args!("The value {value}.")).constant(
                constant,
                "Self",
                format_args!("Self({value})"),
            );
        }
    });
}

fn write_record(
    code: &mut Writer,
    doc: &str,
    name: &str,
    definition: &Definition,
    Representation { attribute, slots, is_comparable, .. }: &Representation,
    scope: &Scope<'_>,
) {
    let is_union = matches!(definition, Definition::Union(_));
    let repr = match attribute {
        Attribute::Nothing => "repr(C)".to_owned(),
        Attribute::Align(align) => format!("repr(C, align({align}))"),
        Attribute::Packed(align) => format!("repr(C, packed({align}))"),
    };
    let (keyword, derived) = match is_union {
        true => ("union", "Clone, Copy"),
        false if *is_comparable => ("struct", "Clone, Copy, Debug, PartialEq"),
        false => ("struct", "Clone, Copy, Debug"),
    };
    let item = code.item(doc).attribute(format_args!("derive({derived})")).attribute(repr);
    item.block(format_args!("pub {keyword} {name}"), |code| {
        for slot @ Slot { name, ty, contents, .. } in slots {
            let ty = scope.rust(ty);
            let ty =
                if *contents == Contents::UnalignedField { format!("Unaligned<{ty}>") } else { ty };
            code.member(doc_of(slot), format_args!("pub {name}: {ty}"));
        }
    });

    let largest = slots.iter().rev().max_by_key(|slot| slot.layout.size);
    let set =
        slots.iter().filter(|slot| !is_union || largest.is_some_and(|it| it.name == slot.name));
    code.block(format_args!("impl ::core::default::Default for {name}"), |code| {
        code.block("fn default() -> Self", |code| {
            code.block("Self", |code| {
                set.for_each(|slot| code.line(format_args!("{}: {},", slot.name, zero_of(slot))));
            });
        });
    });
    if is_union {
        code.block(format_args!("impl ::core::fmt::Debug for {name}"), |code| {
            code.block(
                "fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result",
                |code| {
                    code.line(format_args!("f.debug_struct({name:?}).finish_non_exhaustive()"));
                },
            );
        });
    }
    assert_layout(code, name, definition.layout(), slots);
}

fn doc_of(Slot { offset, contents, .. }: &Slot) -> String {
    match contents {
        Contents::Field | Contents::UnalignedField => format!("At offset {offset}."),
        Contents::Padding => "Padding, or what only the compiler uses.".to_owned(),
        Contents::Bits(fields) => {
            let lines = fields.iter().filter_map(|field| {
                let (first, count) = field.bits?;
                let first =
                    field.offset.saturating_sub(*offset).saturating_mul(8).saturating_add(first);
                Some(format!("\n- {}: {count} bits from bit {first}", quoted(&field.name)))
            });
            format!(
                "Bit-fields, counted from the lowest bit of the first byte:{}",
                lines.collect::<String>()
            )
        }
    }
}

fn zero_of(slot: &Slot) -> String {
    fn zero(ty: &Type) -> String {
        match ty {
            Type::Pointer(PointerKind::Const, _) => "::core::ptr::null()".to_owned(),
            Type::Pointer(..) => "::core::ptr::null_mut()".to_owned(),
            Type::Array(_, 0) => "[]".to_owned(),
            Type::Array(of, length) => format!("[{}; {length}]", zero(of)),
            Type::Padded(of, _) => format!("Padded::new({})", zero(of)),
            _ => "::core::default::Default::default()".to_owned(),
        }
    }
    let zero = zero(&slot.ty);
    if slot.contents == Contents::UnalignedField { format!("Unaligned({zero})") } else { zero }
}

fn assert_layout(code: &mut Writer, name: &str, Layout { size, align }: Layout, slots: &[Slot]) {
    let whole = [(format!("size_of::<{name}>()"), size), (format!("align_of::<{name}>()"), align)];
    let offsets =
        slots.iter().map(|slot| (format!("offset_of!({name}, {})", slot.name), slot.offset));
    code.line("const _: () = {");
    for (what, value) in whole.into_iter().chain(offsets) {
        code.line(format_args!("    ::core::assert!(::core::mem::{what} == {value});"));
    }
    code.line("};");
}
