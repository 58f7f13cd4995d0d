//! The types of all modules as one set, in which a struct from a shared header stands once.
//!
//! Two types are the same if they have the same name and definition, and so has all that they
//! reach through their fields.

use std::collections::HashMap;

use kernelsmith_model::{Definition, Interface, PointerKind, Scalar, SortedMap, Type};

use super::mapped::{self, UserTypes};
use super::names::{self, Names};
use super::representation::{Representation, Representations};
use crate::constants;

/// The names that `types` has already, or that its code needs as they are.
const RESERVED: &[&str] = &["F16", "Bf16", "F8E4M3", "F8E5M2", "Unaligned", "Padded"];
/// The names that a module has already.
const IN_MODULES: &[&str] = &["Kernels", "arguments", "families", "variables", "kernelsmith_items"];

pub(super) struct Pool {
    modules: Vec<ModuleTypes>,
    shared: Vec<SharedType>,
    /// The setting `[types]`, without the numbers.
    mapped: UserTypes,
}

struct SharedType {
    rust_name: String,
    /// The index of the first module that has the type.
    module: usize,
    /// The type's name in that module's source.
    source_name: String,
}

/// Equal for the types of two modules if they are the same.
#[derive(PartialEq, Eq, Hash)]
struct TypeKey {
    name: String,
    /// The type's own definition, and those that it reaches.
    definitions: Vec<(String, Definition)>,
}

/// One type of the module `types`.
pub(super) struct PooledType<'a> {
    pub(super) rust_name: &'a str,
    pub(super) source_name: &'a str,
    pub(super) definition: &'a Definition,
    /// The index of the first module that has the type.
    pub(super) module: usize,
    /// For the code in `types`.
    pub(super) scope: Scope<'a>,
}

struct ModuleTypes {
    /// The module's types, and nothing else of its interface.
    table: Interface,
    /// Each type's index in `shared`, by its name in the source.
    indices: SortedMap<String, usize>,
    representations: Representations,
}

/// The Rust types for one module's C++ types.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pool: &'a Pool,
    module: &'a ModuleTypes,
    /// The path of `types`, with its `::`.
    prefix: &'static str,
}

impl Pool {
    pub(super) fn of(interfaces: &[&Interface], mapped: &UserTypes) -> Self {
        let mut rust_names = Names::without(RESERVED);
        for scalar in Scalar::ALL {
            rust_names.reserve(scalar.as_str());
        }
        let mut known = HashMap::new();
        let mut shared = Vec::new();
        let mut modules = Vec::new();
        for (module, interface) in interfaces.iter().enumerate() {
            let table = completed(interface, interfaces);
            let mut indices = SortedMap::new();
            for name in table.types.keys() {
                let index = *known.entry(TypeKey::of(name, &table)).or_insert(shared.len());
                if index == shared.len() {
                    let rust_name = rust_names.unique(&names::of_type(name));
                    shared.push(SharedType { rust_name, module, source_name: name.clone() });
                }
                indices.insert(name.clone(), index);
            }
            let representations = Representation::of_all(&table);
            modules.push(ModuleTypes { table, indices, representations });
        }
        Self { modules, shared, mapped: mapped.clone() }
    }

    /// For the code of the module at this index in the list of interfaces.
    pub(super) fn scope(&self, module: usize) -> Scope<'_> {
        Scope { pool: self, module: &self.modules[module], prefix: "types::" }
    }

    pub(super) fn types(&self) -> Vec<PooledType<'_>> {
        let mut types = Vec::new();
        for SharedType { rust_name, module, source_name } in &self.shared {
            let scope = Scope { prefix: "", ..self.scope(*module) };
            let definition = &scope.table().types[source_name];
            types.push(PooledType { rust_name, source_name, definition, module: *module, scope });
        }
        types
    }
}

impl TypeKey {
    fn of(name: &str, table: &Interface) -> Self {
        let ty = Type::Named(name.to_owned());
        let mut definitions = Vec::new();
        for (&name, &definition) in &table.definitions_for(vec![&ty]) {
            definitions.push((name.to_owned(), definition.clone()));
        }
        Self { name: name.to_owned(), definitions }
    }
}

/// The types of `interface`, with other modules' definitions of the pointees that it only declares.
fn completed(interface: &Interface, all: &[&Interface]) -> Interface {
    let mut table = Interface { types: interface.types.clone(), ..Interface::default() };
    for ty in interface.used_types() {
        import_definition(&mut table, ty.element(), interface, all);
    }
    for definition in interface.types.values() {
        for field in definition.fields() {
            import_definition(&mut table, field.ty.element(), interface, all);
        }
    }
    table
}

/// Adds the definition of `ty` to the `table` of `interface`, if the other modules agree on one.
fn import_definition(table: &mut Interface, ty: &Type, interface: &Interface, all: &[&Interface]) {
    let Type::Named(name) = ty else { return };
    // Another module's layout is no cure for one that this module's compiler does not confirm.
    if table.types.contains_key(name) || interface.left_out.contains_key(name) {
        return;
    }
    let mut defining = Vec::new();
    let mut related = Vec::new();
    for &other in all {
        if other.types.contains_key(name) {
            defining.push(other);
            if share_a_holder(interface, other, ty) {
                related.push(other);
            }
        }
    }
    let sources = if related.is_empty() { defining } else { related };
    let Some((first, others)) = sources.split_first() else { return };
    let definitions = first.definitions_for(vec![ty]);
    for other in others {
        if other.definitions_for(vec![ty]) != definitions {
            return;
        }
    }
    for (&name, &definition) in &definitions {
        if table.types.get(name).is_some_and(|own| own != definition) {
            return;
        }
    }
    for (&name, &definition) in &definitions {
        table.types.insert(name.to_owned(), definition.clone());
    }
}

/// Whether both modules have the same struct around a pointer to `pointee`, and so have read the
/// same header.
fn share_a_holder(one: &Interface, other: &Interface, pointee: &Type) -> bool {
    for (name, definition) in &one.types {
        let points_to_it = definition.fields().iter().any(|field| field.ty.element() == pointee);
        if points_to_it && other.types.get(name) == Some(definition) {
            return true;
        }
    }
    false
}

impl<'a> Scope<'a> {
    pub(super) fn table(&self) -> &'a Interface {
        &self.module.table
    }

    /// For a record that the module defines.
    pub(super) fn representation(&self, name: &str) -> &'a Representation {
        &self.module.representations[name]
    }

    /// The same scope, for code that is not in `types`.
    pub(super) const fn outside(self) -> Self {
        Self { prefix: "types::", ..self }
    }

    /// The name of each type in the module, with its name in `types`. `inner_items` are the modules
    /// and enums that stand in the module for other sources.
    pub(super) fn exported(&self, inner_items: &[String]) -> Vec<(String, &'a str)> {
        let mut taken = Names::without(IN_MODULES);
        for item in inner_items {
            taken.reserve(item);
        }
        let mut short_names = Vec::new();
        for name in self.module.indices.keys() {
            short_names.push(names::of_type(name));
        }
        let counts = constants::count(&short_names);
        let mut exported = Vec::new();
        for (name, &index) in &self.module.indices {
            let mut wanted = names::of_type(name);
            // Types that differ only in their namespaces keep those.
            if counts[wanted.as_str()] > 1 {
                wanted = names::of_type(&name.replace("::", "_"));
            }
            exported.push((taken.unique(&wanted), self.pool.shared[index].rust_name.as_str()));
        }
        exported
    }

    /// Whether `ty` is `void`, or is made of a type that has no definition.
    pub(super) fn is_opaque(&self, ty: &Type) -> bool {
        let is_handle = matches!(ty, Type::Named(name) if self.user_type(name).is_some());
        !is_handle && self.table().layout(ty).is_none()
    }

    /// The path of the user's own type for what the source calls `name`.
    pub(super) fn user_type(&self, name: &str) -> Option<&'a str> {
        // A shader's struct is written to buffers field by field.
        if matches!(self.table().types.get(name), Some(Definition::Block(_))) {
            return None;
        }
        let mapped = &self.pool.mapped;
        Some(&mapped.get(mapped::key_for(name, mapped)?)?.value)
    }

    pub(super) fn rust(&self, ty: &Type) -> String {
        self.rust_with(ty, None)
    }

    /// `ty` in Rust, with `element` in place of its [`Type::element`] if that is given.
    pub(super) fn rust_with(&self, ty: &Type, element: Option<&str>) -> String {
        let prefix = self.prefix;
        match (ty, element) {
            (Type::Pointer(PointerKind::Local, to), _) => {
                format!("launch::Local<{}>", self.pointee(to, element, "u8"))
            }
            (Type::Pointer(kind, to), _) => {
                let mutability = if *kind == PointerKind::Const { "const" } else { "mut" };
                format!("*{mutability} {}", self.pointee(to, element, "::core::ffi::c_void"))
            }
            (Type::Array(of, length), _) => format!("[{}; {length}]", self.rust_with(of, element)),
            (Type::Padded(of, stride), _) => {
                let padding = stride.saturating_sub(self.size_of(of));
                format!("{prefix}Padded<{}, {padding}>", self.rust_with(of, element))
            }
            (_, Some(element)) => element.to_owned(),
            (Type::Scalar(Scalar::Char), _) => "::core::ffi::c_char".to_owned(),
            (Type::Scalar(scalar), _) => match float_name(*scalar) {
                Some(name) => format!("{prefix}{name}"),
                None => scalar.as_str().to_owned(),
            },
            (Type::Named(name), _) => match self.module.indices.get(name) {
                Some(&index) => format!("{prefix}{}", self.pool.shared[index].rust_name),
                None => self.user_type(name).unwrap_or("()").to_owned(),
            },
            _ => "()".to_owned(),
        }
    }

    /// As [`rust_with`](Self::rust_with), with `opaque` for a type that Rust cannot name.
    fn pointee(&self, to: &Type, element: Option<&str>, opaque: &str) -> String {
        if element.is_none() && self.is_opaque(to) {
            opaque.to_owned()
        } else {
            self.rust_with(to, element)
        }
    }

    /// 0 if the type is opaque.
    pub(super) fn size_of(&self, ty: &Type) -> u64 {
        self.table().layout(ty).map_or(0, |layout| layout.size)
    }
}

/// The name in `types` of a number that Rust lacks.
pub(super) fn float_name(scalar: Scalar) -> Option<&'static str> {
    match scalar {
        Scalar::F16 => Some("F16"),
        Scalar::Bf16 => Some("Bf16"),
        Scalar::F8E4M3 => Some("F8E4M3"),
        Scalar::F8E5M2 => Some("F8E5M2"),
        _ => None,
    }
}
