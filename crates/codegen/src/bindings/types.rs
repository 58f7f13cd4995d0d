//! The module `types`: structs, unions and enums, each with its layout asserted.

use std::fmt::Write;

use kernelsmith_config::BindingsConfig;
use kernelsmith_model::{Definition, Enumeration, Field, Layout, PointerKind, Type};

use super::bound::BoundModule;
use super::docs::Notes;
use super::mapped::HeldTypes;
use super::names::{self, Names, quoted};
use super::pool::{Pool, PooledType, float_name};
use super::representation::{Attribute, Contents, Representation, Slot};
use crate::reflection::is_shader;
use crate::writer::Writer;

const INTEGER_DERIVES: &str = "derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)";

pub(super) fn write(
    code: &mut Writer,
    pool: &Pool,
    modules: &[BoundModule<'_>],
    config: &BindingsConfig,
    with_cudarc: bool,
) {
    code.line(include_str!("../templates/unaligned.rs"));
    let mut defined = Vec::new();
    for &scalar in &BindingsConfig::MAPPABLE {
        let name = float_name(scalar).unwrap_or_default();
        if let Some(path) = config.types.get(&scalar) {
            code.item(format_args!("The type for `{scalar}`."))
                .statement(format_args!("pub type {name} = {path}"));
        } else {
            code.item(format_args!("The bits of one `{scalar}`."))
                .attribute(INTEGER_DERIVES)
                .attribute("repr(transparent)")
                .statement(format_args!("pub struct {name}(pub u{})", 8 * scalar.size()));
            defined.push((name, HeldTypes::default()));
        }
        assert_layout(code, name, scalar.size(), Some(scalar.size()), &[]);
    }
    for ty in &pool.types() {
        let is_in_shader = is_shader(modules[ty.module].product.unit.backend);
        let source = if is_in_shader { "a shader" } else { "C++" };
        let notes = Notes::of(ty.source_name, &modules[ty.module].source);
        let doc = notes.doc(&format!("{} in {source}.", quoted(ty.source_name)));
        if let Some(path) = ty.scope.user_type(ty.source_name) {
            let Layout { size, align } = ty.definition.layout();
            code.item(doc).statement(format_args!("pub type {} = {path}", ty.rust_name));
            assert_layout(code, ty.rust_name, size, (!is_in_shader).then_some(align), &[]);
            continue;
        }
        let held = HeldTypes::of(ty.definition, &ty.scope);
        match ty.definition {
            Definition::Enum(enumeration) => write_enum(code, &doc, ty.rust_name, enumeration),
            Definition::Struct(_) | Definition::Union(_) | Definition::Block(_) => {
                write_record(code, &doc, ty, &held, &config.derives_of(ty.rust_name));
            }
        }
        defined.push((ty.rust_name, held));
    }
    if with_cudarc {
        for (name, held) in defined {
            write_unsafe(code, &held.impl_head("::cudarc::driver::DeviceRepr", name));
            write_unsafe(code, &held.impl_head("::cudarc::driver::ValidAsZeroBits", name));
        }
    }
}

/// Implements an unsafe trait that has no items.
pub(super) fn write_marker(code: &mut Writer, marker: &str, ty: &str) {
    write_unsafe(code, &format!("impl {marker} for {ty}"));
}

fn write_unsafe(code: &mut Writer, head: &str) {
    code.undocumented().attribute("allow(unsafe_code)").line(format_args!("unsafe {head} {{}}"));
}

/// An integer with constants, and no Rust enum: a device may write any value.
fn write_enum(code: &mut Writer, doc: &str, name: &str, enumeration: &Enumeration) {
    let Enumeration { integer, values } = enumeration;
    code.item(doc)
        .attribute(INTEGER_DERIVES)
        .attribute("repr(transparent)")
        .statement(format_args!("pub struct {name}(pub {integer})"));
    code.open(format_args!("impl {name}"));
    let mut taken = Names::default();
    for (enumerator, value) in values {
        let value =
            if integer.is_signed() { value.to_string() } else { value.cast_unsigned().to_string() };
        let constant = taken.unique(&names::as_written(enumerator));
        code.item(format_args!("The value {value}.")).constant(
            &constant,
            "Self",
            &format_args!("Self({value})"),
        );
    }
    code.close();
}

fn write_record(
    code: &mut Writer,
    doc: &str,
    ty: &PooledType<'_>,
    held: &HeldTypes<'_>,
    own_derives: &[&str],
) {
    let name = ty.rust_name;
    let Representation { attribute, slots, is_comparable, .. } =
        ty.scope.representation(ty.source_name);
    let is_union = matches!(ty.definition, Definition::Union(_));
    let keyword = if is_union { "union" } else { "struct" };
    let derives = if is_union {
        "derive(Clone, Copy)"
    } else if *is_comparable {
        "derive(Clone, Copy, Debug, PartialEq)"
    } else {
        "derive(Clone, Copy, Debug)"
    };
    let repr = match attribute {
        Attribute::Nothing => "repr(C)".to_owned(),
        Attribute::Align(align) => format!("repr(C, align({align}))"),
        Attribute::Packed(align) => format!("repr(C, packed({align}))"),
    };
    let is_derived = is_union || held.is_empty();
    let mut item = code.item(doc);
    if is_derived {
        item = item.attribute(derives);
    }
    if !is_union && !own_derives.is_empty() {
        item = item.attribute(format!("derive({})", own_derives.join(", ")));
    }
    item.attribute(repr).open(format_args!("pub {keyword} {name}"));
    for slot in slots {
        let mut field_type = ty.scope.rust(&slot.ty);
        if slot.is_unaligned() {
            field_type = format!("Unaligned<{field_type}>");
        }
        code.member(doc_of(slot), format_args!("pub {}: {field_type}", slot.name));
    }
    code.close();

    if !is_derived {
        held.write_derives(code, name, slots, *is_comparable);
    }
    let is_block = matches!(ty.definition, Definition::Block(_));
    // A matrix of the user's may be the identity by default.
    let zero_of_element = if is_block && !held.is_empty() {
        "::bytemuck::Zeroable::zeroed()"
    } else {
        "::core::default::Default::default()"
    };
    let default = held.impl_head("::core::default::Default", name);
    if is_union {
        write_default(code, &default, std::slice::from_ref(largest(slots)), zero_of_element);
        code.open(format_args!("impl ::core::fmt::Debug for {name}"));
        code.block(
            "fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result",
            format_args!("f.debug_struct({name:?}).finish_non_exhaustive()"),
        );
        code.close();
    } else {
        write_default(code, &default, slots, zero_of_element);
    }
    // A shader's struct is only ever copied, so it may have any alignment.
    let Layout { size, align } = ty.definition.layout();
    assert_layout(code, name, size, (!is_block).then_some(align), slots);
}

/// The first of the largest. A record has at least one slot, if only of padding.
fn largest(slots: &[Slot]) -> &Slot {
    let mut largest = &slots[0];
    for slot in slots {
        if slot.layout.size > largest.layout.size {
            largest = slot;
        }
    }
    largest
}

/// Implements `Default`, with zeros in these `slots`.
fn write_default(code: &mut Writer, head: &str, slots: &[Slot], zero_of_element: &str) {
    code.open(head);
    code.open("fn default() -> Self");
    code.open("Self");
    for slot in slots {
        if slot.is_unaligned() {
            code.line(format_args!(
                "{}: Unaligned({}),",
                slot.name,
                zero(&slot.ty, zero_of_element)
            ));
        } else {
            code.line(format_args!("{}: {},", slot.name, zero(&slot.ty, zero_of_element)));
        }
    }
    code.close();
    code.close();
    code.close();
}

fn zero(ty: &Type, of_element: &str) -> String {
    match ty {
        Type::Pointer(PointerKind::Const, _) => "::core::ptr::null()".to_owned(),
        Type::Pointer(..) => "::core::ptr::null_mut()".to_owned(),
        Type::Array(_, 0) => "[]".to_owned(),
        Type::Array(of, length) => format!("[{}; {length}]", zero(of, of_element)),
        Type::Padded(of, _) => format!("Padded::new({})", zero(of, of_element)),
        _ => of_element.to_owned(),
    }
}

fn doc_of(slot: &Slot) -> String {
    match &slot.contents {
        Contents::Field | Contents::UnalignedField => format!("At offset {}.", slot.offset),
        Contents::Padding => "Padding, or what only the compiler uses.".to_owned(),
        Contents::Bits(fields) => doc_of_bit_fields(fields, slot.offset),
    }
}

/// `start` is the offset of the bytes that hold the `fields`.
fn doc_of_bit_fields(fields: &[Field], start: u64) -> String {
    let mut doc = "Bit-fields, counted from the lowest bit of the first byte:".to_owned();
    for field in fields {
        let Some((first, count)) = field.bits else { continue };
        let first = field.offset.saturating_sub(start).saturating_mul(8).saturating_add(first);
        write!(doc, "\n- {}: {count} bits from bit {first}", quoted(&field.name)).ok();
    }
    doc
}

fn assert_layout(code: &mut Writer, name: &str, size: u64, align: Option<u64>, slots: &[Slot]) {
    code.line("const _: () = {");
    code.line(format_args!("    ::core::assert!(::core::mem::size_of::<{name}>() == {size}, \"the source's `{name}` has {size} bytes\");"));
    if let Some(align) = align {
        code.line(format_args!("    ::core::assert!(::core::mem::align_of::<{name}>() == {align}, \"the source's `{name}` is aligned to {align} bytes\");"));
    }
    for Slot { name: field, offset, .. } in slots {
        code.line(format_args!(
            "    ::core::assert!(::core::mem::offset_of!({name}, {field}) == {offset});"
        ));
    }
    code.line("};");
}
