//! The user's own types for vectors and matrices, such as glam's.
//!
//! A field that takes one gets a struct with no fields as its type, named as in WGSL. That is then
//! replaced like any other struct under `[types]`.

use kernelsmith_config::BindingsConfig;
use kernelsmith_model::{
    Definition, Error, ErrorCode, Field, Interface, Layout, Record, Result, SortedSet, Type,
    vectors,
};

use crate::bindings::bound::BoundModule;
use crate::reflection::is_shader;

/// What a type is taken to need if its size allows it, since libraries use SIMD registers for those.
const SIMD_ALIGN: u64 = 16;

/// The key and the path of each of the user's types for a vector or a matrix.
pub(super) fn own_types(config: &BindingsConfig) -> Vec<(&str, &str)> {
    let mut types = Vec::new();
    for (key, path) in &config.named_types {
        if vectors::size(key).is_some() {
            types.push((key.as_str(), path.value.as_str()));
        }
    }
    types
}

pub(in crate::bindings) fn use_own_vectors(
    modules: &mut [BoundModule<'_>],
    config: &BindingsConfig,
) -> Result<()> {
    let Some(&(key, _)) = own_types(config).first() else { return Ok(()) };
    for module in modules {
        if !is_shader(module.product.unit.backend) {
            continue;
        }
        if !config.bytemuck {
            let title = format!("`{key}` under [types] needs `bytemuck = true`");
            return Err(Error::new(ErrorCode::InvalidConfig, title)
                .help("a shader's vectors are copied as bytes, so your type must be `Pod`"));
        }
        replace_fields(module.interface.to_mut(), config);
    }
    Ok(())
}

fn replace_fields(interface: &mut Interface, config: &BindingsConfig) {
    let original = Interface { types: interface.types.clone(), ..Interface::default() };
    let unaligned = unaligned_structs(interface);
    for (name, definition) in &original.types {
        let Definition::Block(mut record) = definition.clone() else { continue };
        for field in &mut record.fields {
            if let Some(key) = field.vector.clone()
                && config.named_types.contains_key(&key)
                && !original.types.contains_key(&key)
                && let Some(size) = vectors::size(&key)
                && (!size.is_multiple_of(SIMD_ALIGN)
                    || !unaligned.contains(name) && field.offset.is_multiple_of(SIMD_ALIGN))
                && let Some(Layout { align, .. }) = original.layout(&field.ty)
                && replace(field, &key, size, &original)
            {
                let stand_in = Record { size, align, fields: Vec::new() };
                interface.types.insert(key, Definition::Struct(stand_in));
            }
        }
        interface.types.insert(name.clone(), Definition::Block(record));
    }
}

/// The structs that do not always lie at a multiple of [`SIMD_ALIGN`], as in a packed vertex.
fn unaligned_structs(interface: &Interface) -> SortedSet<String> {
    let mut unaligned = SortedSet::new();
    for ty in interface.blocks.values() {
        if !has_aligned_strides(ty) {
            unaligned.extend(ty.held().map(str::to_owned));
        }
    }
    for name in interface.inside_out().into_iter().rev() {
        let definition = &interface.types[name];
        if !definition.layout().size.is_multiple_of(SIMD_ALIGN) {
            unaligned.insert(name.to_owned());
        }
        for Field { ty, offset, .. } in definition.fields() {
            if unaligned.contains(name)
                || !offset.is_multiple_of(SIMD_ALIGN)
                || !has_aligned_strides(ty)
            {
                unaligned.extend(ty.held().map(str::to_owned));
            }
        }
    }
    unaligned
}

fn has_aligned_strides(ty: &Type) -> bool {
    match ty {
        Type::Array(of, _) => has_aligned_strides(of),
        Type::Padded(of, stride) => stride.is_multiple_of(SIMD_ALIGN) && has_aligned_strides(of),
        _ => true,
    }
}

/// Gives the vector or the matrix in `field` the type `key`, unless it has another `size` there than
/// in WGSL, as a `mat2` has in `std140`.
fn replace(field: &mut Field, key: &str, size: u64, table: &Interface) -> bool {
    let levels = if key.starts_with("mat") { 2 } else { 1 };
    let mut ty = &mut field.ty;
    while array_levels(ty) > levels || matches!(ty, Type::Padded(..)) {
        if let Type::Padded(_, stride) = ty
            && size.is_multiple_of(SIMD_ALIGN)
            && !stride.is_multiple_of(SIMD_ALIGN)
        {
            return false;
        }
        let (Type::Array(inner, _) | Type::Padded(inner, _)) = ty else { return false };
        ty = inner;
    }
    let fits = table.layout(ty).is_some_and(|layout| layout.size == size);
    if fits {
        *ty = Type::Named(key.to_owned());
    }
    fits
}

fn array_levels(ty: &Type) -> usize {
    match ty {
        Type::Array(of, _) => 1 + array_levels(of),
        Type::Padded(of, _) => array_levels(of),
        _ => 0,
    }
}
