//! Access to the bytes of shaders' structs: by copying, which needs no `unsafe`, and through bytemuck.

use kernelsmith_config::BindingsConfig;
use kernelsmith_model::{Definition, Interface, Scalar, SortedSet, Type};

use super::vectors;
use crate::bindings::pool::{Pool, Scope, float_name};
use crate::bindings::representation::{Attribute, Representation, Slot};
use crate::bindings::types::write_marker;
use crate::writer::Writer;

/// One shader's interface, with the Rust names of its types.
pub(super) struct ScopedInterface<'a> {
    pub(super) interface: &'a Interface,
    pub(super) scope: Scope<'a>,
}

pub(super) fn write(
    code: &mut Writer,
    pool: &Pool,
    shaders: &[ScopedInterface<'_>],
    config: &BindingsConfig,
) {
    // The types that have no padding, and that any bytes are a value of.
    let mut plain = write_floats(code, shaders, config);
    for ty in &pool.types() {
        let Definition::Block(record) = ty.definition else { continue };
        let name = format!("types::{}", ty.rust_name);
        let scope = ty.scope.outside();
        let representation = scope.representation(ty.source_name);
        write_impl(code, &name, representation);
        write_methods(code, &name, record.size, &representation.slots, &scope);
        plain.push(name);
    }
    if !config.bytemuck {
        return;
    }
    let mut paths = SortedSet::new();
    for (_, path) in vectors::own_types(config) {
        // An array is `Bytes` already.
        if !path.starts_with('[') && paths.insert(path) {
            write_pod_impl(code, path);
        }
    }
    for shader in shaders {
        add_padded_types(shader, config, &mut plain);
    }
    for name in &SortedSet::from_iter(plain) {
        write_marker(code, "::bytemuck::Zeroable", name);
        write_marker(code, "::bytemuck::Pod", name);
    }
}

fn write_pod_impl(code: &mut Writer, path: &str) {
    code.open(format_args!("impl Bytes for {path}"));
    code.block(
        "fn write_to(&self, bytes: &mut [u8])",
        "bytes[..Self::SIZE].copy_from_slice(::bytemuck::bytes_of(self));",
    );
    code.block(
        "fn read_from(bytes: &[u8]) -> Self",
        "::bytemuck::pod_read_unaligned(&bytes[..Self::SIZE])",
    );
    code.close();
}

/// Only the instances of `Padded` that a shader has are known to have no padding besides their own.
fn add_padded_types(
    shader: &ScopedInterface<'_>,
    config: &BindingsConfig,
    names: &mut Vec<String>,
) {
    for mut ty in types_in(shader.interface) {
        let mapped = match ty.element() {
            Type::Scalar(scalar) => config.types.get(scalar).map(String::as_str),
            Type::Named(name) => shader.scope.user_type(name),
            _ => None,
        };
        while let Type::Array(inner, _) | Type::Padded(inner, _) = ty {
            if matches!(ty, Type::Padded(..)) {
                names.push(shader.scope.rust_with(ty, mapped));
            }
            ty = inner;
        }
    }
}

/// The types of all fields, blocks and constants.
fn types_in(interface: &Interface) -> Vec<&Type> {
    let mut types = Vec::new();
    for definition in interface.types.values() {
        for field in definition.fields() {
            types.push(&field.ty);
        }
    }
    for ty in interface.blocks.values() {
        types.push(ty);
    }
    for constant in interface.constants.values() {
        types.push(&constant.ty);
    }
    types
}

fn scalars_in(shaders: &[ScopedInterface<'_>]) -> SortedSet<Scalar> {
    let mut scalars = SortedSet::new();
    for ScopedInterface { interface, .. } in shaders {
        for ty in types_in(interface) {
            if let Type::Scalar(scalar) = ty.element() {
                scalars.insert(*scalar);
            }
        }
        for overridable in interface.overrides.values() {
            scalars.insert(overridable.scalar);
        }
    }
    scalars
}

/// Makes the floats that Rust lacks `Bytes`, if a shader has them. Returns those that are our own types.
fn write_floats(
    code: &mut Writer,
    shaders: &[ScopedInterface<'_>],
    config: &BindingsConfig,
) -> Vec<String> {
    let mut own = SortedSet::new();
    let mut mapped = SortedSet::new();
    for &scalar in &scalars_in(shaders) {
        let Some(name) = float_name(scalar) else { continue };
        match config.types.get(&scalar) {
            // Rust's own numbers are `Bytes` already.
            Some(path) if path.starts_with("::core::primitive::") => {}
            Some(path) => {
                mapped.insert(path.clone());
            }
            None => {
                let name = format!("types::{name}");
                write_float_methods(code, &name, scalar);
                own.insert(name);
            }
        }
    }
    for name in &own {
        code.line(format_args!("numbers!({name});"));
    }
    for path in &mapped {
        code.line(format_args!("numbers!({path});"));
    }
    if config.bytemuck {
        // A struct is `Pod` only if the user's type in it is.
        for path in &mapped {
            code.line(format_args!("const _: fn(&{path}) -> &[u8] = ::bytemuck::bytes_of;"));
        }
    }
    own.into_vec()
}

fn write_float_methods(code: &mut Writer, name: &str, scalar: Scalar) {
    let size = scalar.size();
    let bits = 8 * size;
    code.open(format_args!("impl {name}"));
    code.item("The bits, in little-endian order.").attribute("must_use").line(format_args!(
        "pub const fn to_le_bytes(self) -> [u8; {size}] {{ self.0.to_le_bytes() }}"
    ));
    code.item("The number with these bits.").attribute("must_use").line(format_args!(
        "pub const fn from_le_bytes(bytes: [u8; {size}]) -> Self {{ Self(u{bits}::from_le_bytes(bytes)) }}"
    ));
    code.close();
}

fn write_impl(code: &mut Writer, name: &str, representation: &Representation) {
    code.open(format_args!("impl Bytes for {name}"));
    code.open("fn write_to(&self, bytes: &mut [u8])");
    for Slot { name, offset, .. } in &representation.slots {
        let value = match representation.attribute {
            // A field of a packed struct cannot be borrowed, so it is copied.
            Attribute::Packed(_) => format!("{{ self.{name} }}"),
            _ => format!("self.{name}"),
        };
        code.line(format_args!("Bytes::write_to(&{value}, &mut bytes[{offset}..]);"));
    }
    code.close();

    code.open("fn read_from(bytes: &[u8]) -> Self");
    code.open("Self");
    for slot in &representation.slots {
        let Slot { name, offset, layout, .. } = slot;
        if slot.is_padding() && layout.size > 0 {
            code.line(format_args!("{name}: [0; {}],", layout.size));
        } else {
            code.line(format_args!("{name}: Bytes::read_from(&bytes[{offset}..]),"));
        }
    }
    code.close();
    code.close();
    code.close();
}

fn write_methods(code: &mut Writer, name: &str, size: u64, slots: &[Slot], scope: &Scope<'_>) {
    code.open(format_args!("impl {name}"));
    code.item("The bytes, as the shader reads them.").attribute("must_use").block(
        format_args!("pub fn to_bytes(&self) -> [u8; {size}]"),
        format_args!("let mut bytes = [0; {size}];\nself.write_to(&mut bytes);\nbytes"),
    );
    code.item("The value at the start of `bytes`.\n\n# Panics\n\nIf `bytes` is too short.")
        .attribute("must_use")
        .block("pub fn from_bytes(bytes: &[u8]) -> Self", "Self::read_from(bytes)");
    let last_field = slots.iter().rfind(|slot| !slot.is_padding());
    if let Some(Slot { name, ty: Type::Array(element, 0), offset, .. }) = last_field {
        write_array_methods(code, name, *offset, &scope.rust(element));
    }
    code.close();
}

/// The methods of a struct whose last `field` is an array of no fixed length.
fn write_array_methods(code: &mut Writer, field: &str, offset: u64, element: &str) {
    let start = if offset == 0 { String::new() } else { format!("{offset} + ") };
    code.item(format_args!("The size of a buffer in which `{field}` has `count` elements."))
        .attribute("must_use")
        .block(
            "pub const fn size_with(count: usize) -> usize",
            format_args!("{start}count * <{element}>::SIZE"),
        );
    code.item(format_args!("The contents of a buffer in which `{field}` has these elements."))
        .attribute("must_use")
        .block(
            format_args!("pub fn to_bytes_with(&self, elements: &[{element}]) -> Vec<u8>"),
            format_args!("with_elements(self, {offset}, elements)"),
        );
    code.item(format_args!("The elements of `{field}` in the contents of a buffer."))
        .attribute("must_use")
        .block(
            format_args!("pub fn elements(bytes: &[u8]) -> Vec<{element}>"),
            format_args!("from_bytes(bytes.get({offset}..).unwrap_or_default())"),
        );
}
