//! Access to the bytes of shaders' structs: by copying, which needs no `unsafe`, and through bytemuck.

use kernelsmith_config::BindingsConfig;
use kernelsmith_model::{Definition, Interface, Scalar, SortedSet, Type};

use crate::bindings::pool::{Pool, Scope, float_name};
use crate::bindings::representation::{Attribute, Contents, Representation, Slot};
use crate::writer::Writer;

pub(super) fn write(
    code: &mut Writer,
    pool: &Pool,
    shaders: &[(&Interface, Scope<'_>)],
    config: &BindingsConfig,
) {
    let mut plain = write_floats(code, shaders, config);
    for (name, source_name, definition, scope) in pool.definitions() {
        if let Definition::Block(record) = definition {
            let name = format!("types::{name}");
            let scope = scope.outside();
            let representation = scope.representation(source_name);
            write_impl(code, &name, representation);
            write_methods(code, &name, record.size, &representation.slots, &scope);
            plain.insert(name);
        }
    }
    if !config.bytemuck {
        return;
    }
    // Only these instances of `Padded` are known to have no padding besides their own.
    for (interface, scope) in shaders {
        for mut ty in types_in(interface) {
            while let Type::Array(inner, _) | Type::Padded(inner, _) = ty {
                if matches!(ty, Type::Padded(..)) {
                    let mapped = scalar_of(ty).and_then(|it| config.types.get(&it));
                    plain.insert(scope.rust_with(ty, mapped.map(String::as_str)));
                }
                ty = inner;
            }
        }
    }
    for name in plain {
        for marker in ["Zeroable", "Pod"] {
            code.line(format_args!(
                "#[allow(unsafe_code)]\nunsafe impl ::bytemuck::{marker} for {name} {{}}"
            ));
        }
    }
}

fn types_in(interface: &Interface) -> impl Iterator<Item = &Type> {
    let fields = interface.types.values().flat_map(Definition::fields).map(|field| &field.ty);
    fields.chain(interface.blocks.values()).chain(interface.constants.values().map(|it| &it.ty))
}

fn scalar_of(ty: &Type) -> Option<Scalar> {
    match ty.element() {
        Type::Scalar(scalar) => Some(*scalar),
        _ => None,
    }
}

/// Makes the floats that Rust lacks `Bytes`, if a shader has them. Returns those that are our own types.
fn write_floats(
    code: &mut Writer,
    shaders: &[(&Interface, Scope<'_>)],
    config: &BindingsConfig,
) -> SortedSet<String> {
    let scalars = shaders.iter().flat_map(|(interface, _)| {
        types_in(interface)
            .filter_map(scalar_of)
            .chain(interface.overrides.values().map(|it| it.scalar))
    });
    let mut own = SortedSet::new();
    let mut mapped = SortedSet::new();
    for scalar in scalars.collect::<SortedSet<_>>() {
        let Some(name) = float_name(scalar) else { continue };
        if let Some(path) = config.types.get(&scalar) {
            mapped.extend(Some(path).filter(|path| !path.starts_with("::core::primitive::")));
            continue;
        }
        let size = scalar.size();
        let bits = 8 * scalar.size();
        code.block(format_args!("impl types::{name}"), |code| {
            code.item("The bits, in little-endian order.").attribute("must_use").line(format_args!(
                "pub const fn to_le_bytes(self) -> [u8; {size}] {{ self.0.to_le_bytes() }}"
            ));
            code.item("The number with these bits.").attribute("must_use").line(format_args!(
                "pub const fn from_le_bytes(bytes: [u8; {size}]) -> Self {{ Self(u{bits}::from_le_bytes(bytes)) }}"
            ));
        });
        own.insert(format!("types::{name}"));
    }
    for name in own.iter().chain(mapped.iter().copied()) {
        code.line(format_args!("numbers!({name});"));
    }
    // A struct is `Pod` only if the user's type in it is.
    for path in mapped.iter().filter(|_| config.bytemuck) {
        code.line(format_args!("const _: fn(&{path}) -> &[u8] = ::bytemuck::bytes_of;"));
    }
    own
}

fn write_impl(
    code: &mut Writer,
    name: &str,
    Representation { attribute, slots, .. }: &Representation,
) {
    code.line("");
    code.block(format_args!("impl Bytes for {name}"), |code| {
        code.block("fn write_to(&self, bytes: &mut [u8])", |code| {
            // A field of a packed struct cannot be borrowed.
            let (open, close) =
                if matches!(attribute, Attribute::Packed(_)) { ("{ ", " }") } else { ("", "") };
            for Slot { name, offset, .. } in slots {
                code.line(format_args!(
                    "Bytes::write_to(&{open}self.{name}{close}, &mut bytes[{offset}..]);"
                ));
            }
        });
        code.block("fn read_from(bytes: &[u8]) -> Self", |code| {
            code.block("Self", |code| {
                for Slot { name, offset, layout, contents, .. } in slots {
                    if *contents == Contents::Padding && layout.size > 0 {
                        code.line(format_args!("{name}: [0; {}],", layout.size));
                    } else {
                        code.line(format_args!("{name}: Bytes::read_from(&bytes[{offset}..]),"));
                    }
                }
            });
        });
    });
}

fn write_methods(code: &mut Writer, name: &str, size: u64, slots: &[Slot], scope: &Scope<'_>) {
    let method = |code: &mut Writer, doc: &str, signature: String, body: String| {
        code.item(doc)
            .attribute("must_use")
            .block(format_args!("pub {signature}"), |code| code.line(body));
    };
    code.block(format_args!("impl {name}"), |code| {
        method(
            code,
            "The bytes, as the shader reads them.",
            format!("fn to_bytes(&self) -> [u8; {size}]"),
            format!("let mut bytes = [0; {size}];\nself.write_to(&mut bytes);\nbytes"),
        );
        method(
            code,
            "The value at the start of `bytes`.\n\n# Panics\n\nIf `bytes` is too short.",
            "fn from_bytes(bytes: &[u8]) -> Self".to_owned(),
            "Self::read_from(bytes)".to_owned(),
        );
        let last = slots.iter().rfind(|slot| slot.contents != Contents::Padding);
        let Some(Slot { name, ty: Type::Array(element, 0), offset, .. }) = last else { return };
        let element = scope.rust(element);
        let start = if *offset == 0 { String::new() } else { format!("{offset} + ") };
        method(
            code,
            &format!("The size of a buffer in which `{name}` has `count` elements."),
            "const fn size_with(count: usize) -> usize".to_owned(),
            format!("{start}count * <{element}>::SIZE"),
        );
        method(
            code,
            &format!("The contents of a buffer in which `{name}` has these elements."),
            format!("fn to_bytes_with(&self, elements: &[{element}]) -> Vec<u8>"),
            format!("with_elements(self, {offset}, elements)"),
        );
        method(
            code,
            &format!("The elements of `{name}` in the contents of a buffer."),
            format!("fn elements(bytes: &[u8]) -> Vec<{element}>"),
            format!("from_bytes(bytes.get({offset}..).unwrap_or_default())"),
        );
    });
}
