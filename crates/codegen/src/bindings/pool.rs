//! The types of all modules as one set, in which a struct from a shared header stands once.
//!
//! Two types are the same if they have the same name and definition, and so has all that they
//! reach through their fields.

use std::collections::HashMap;
use std::fmt::Write;

use kernelsmith_model::{Definition, Interface, PointerKind, Scalar, SortedMap, Type};

use super::names::{self, Names};
use super::representation::{Representation, Representations};

/// The names that `types` has already, or that its code needs as they are.
const RESERVED: &[&str] = &["F16", "Bf16", "F8E4M3", "F8E5M2", "Unaligned", "Padded"];
/// The names that a module has already.
const IN_MODULES: &[&str] = &["Kernels", "arguments", "families", "variables", "kernelsmith_items"];

pub(super) struct Pool {
    modules: Vec<ModuleTypes>,
    /// Each type's name in Rust, the first module that has it, and its name there.
    shared: Vec<(String, usize, String)>,
}

struct ModuleTypes {
    /// The module's types, and nothing else of its interface.
    table: Interface,
    /// Each type's place in `shared`, by its C++ name.
    places: SortedMap<String, usize>,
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
    pub(super) fn of(interfaces: &[&Interface]) -> Self {
        let tables: Vec<_> = interfaces.iter().map(|it| completed(it, interfaces)).collect();
        let scalars = Scalar::ALL.iter().map(|scalar| scalar.as_str());
        let mut rust_names =
            Names::without(&scalars.chain(RESERVED.iter().copied()).collect::<Vec<_>>());
        let mut known = HashMap::new();
        let mut shared = Vec::new();
        let mut all_places = Vec::new();
        for (module, table) in tables.iter().enumerate() {
            let place = |name: &String| {
                let ty = Type::Named(name.clone());
                let reached = table.definitions_for([&ty]).into_iter();
                let reached: Vec<_> =
                    reached.map(|(name, it)| (name.to_owned(), it.clone())).collect();
                let place = *known.entry((name.clone(), reached)).or_insert_with(|| {
                    shared.push((rust_names.unique(&names::of_type(name)), module, name.clone()));
                    shared.len() - 1
                });
                (name.clone(), place)
            };
            all_places.push(table.types.keys().map(place).collect());
        }
        let mut modules = Vec::new();
        for (table, places) in tables.into_iter().zip(all_places) {
            let representations = Representation::of_all(&table);
            modules.push(ModuleTypes { table, places, representations });
        }
        Self { modules, shared }
    }

    /// For the code of the module at this place in the list of interfaces.
    pub(super) fn scope(&self, module: usize) -> Scope<'_> {
        Scope { pool: self, module: &self.modules[module], prefix: "types::" }
    }

    /// Each type's Rust name, C++ name and definition, with a scope for the code in `types`.
    pub(super) fn definitions(&self) -> impl Iterator<Item = (&str, &str, &Definition, Scope<'_>)> {
        self.shared.iter().map(|(rust_name, module, name)| {
            let scope = Scope { prefix: "", ..self.scope(*module) };
            (&**rust_name, &**name, &scope.module.table.types[name], scope)
        })
    }
}

/// The types of `interface`, with other modules' definitions of the pointees that it only declares.
fn completed(interface: &Interface, all: &[&Interface]) -> Interface {
    let mut table = Interface { types: interface.types.clone(), ..Interface::default() };
    let fields = interface.types.values().flat_map(Definition::fields).map(|field| &field.ty);
    let others = || all.iter().filter(|other| !other.types.is_empty());
    for ty in interface.used_types().chain(fields).map(Type::element) {
        let Type::Named(name) = ty else { continue };
        // Another module's layout is no cure for one that this module's compiler does not confirm.
        if table.types.contains_key(name) || interface.left_out.contains_key(name) {
            continue;
        }
        // A module that has the same struct around the pointer has read the same header.
        let points_to_it = |it: &Definition| it.fields().iter().any(|it| it.ty.element() == ty);
        let holders = || interface.types.iter().filter(|(_, it)| points_to_it(it));
        let is_related =
            |other: &&&Interface| holders().any(|(name, it)| other.types.get(name) == Some(it));
        let defining = || others().filter(|it| it.types.contains_key(name));
        let has_relatives = defining().any(|it| is_related(&it));
        let mut found = defining()
            .filter(|it| !has_relatives || is_related(it))
            .map(|it| it.definitions_for([ty]));
        let Some(first) = found.next().filter(|first| found.all(|other| other == *first)) else {
            continue;
        };
        if first.iter().all(|(name, it)| table.types.get(*name).is_none_or(|own| own == *it)) {
            table.types.extend(first.into_iter().map(|(name, it)| (name.to_owned(), it.clone())));
        }
    }
    table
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
    pub(super) fn exported(
        &self,
        inner_items: &[String],
    ) -> impl Iterator<Item = (String, &'a str)> {
        let Self { pool, module, .. } = *self;
        let inner_items = inner_items.iter().map(String::as_str);
        let mut taken =
            Names::without(&inner_items.chain(IN_MODULES.iter().copied()).collect::<Vec<_>>());
        let mut counts = HashMap::<_, usize>::new();
        module.places.keys().for_each(|name| *counts.entry(names::of_type(name)).or_default() += 1);
        module.places.iter().map(move |(name, place)| {
            let short = names::of_type(name);
            let wanted =
                if counts[&short] > 1 { names::of_type(&name.replace("::", "_")) } else { short };
            (taken.unique(&wanted), &*pool.shared[*place].0)
        })
    }

    /// Whether `ty` is `void`, or is made of a type that has no definition.
    pub(super) fn is_opaque(&self, ty: &Type) -> bool {
        self.table().layout(ty).is_none()
    }

    pub(super) fn rust(&self, ty: &Type) -> String {
        self.rust_with(ty, None)
    }

    /// `ty` in Rust, with `element` in place of its [`Type::element`] if that is given.
    pub(super) fn rust_with(&self, ty: &Type, element: Option<&str>) -> String {
        let mut text = String::new();
        self.write(&mut text, ty, element);
        text
    }

    fn write(&self, text: &mut String, ty: &Type, element: Option<&str>) {
        match (ty, element) {
            (Type::Pointer(PointerKind::Local, to), _) => {
                text.push_str("launch::Local<");
                self.write_pointee(text, to, element, "u8");
                text.push('>');
            }
            (Type::Pointer(kind, to), _) => {
                text.push_str(if *kind == PointerKind::Const { "*const " } else { "*mut " });
                self.write_pointee(text, to, element, "::core::ffi::c_void");
            }
            (Type::Array(of, length), _) => {
                text.push('[');
                self.write(text, of, element);
                write!(text, "; {length}]").ok();
            }
            (Type::Padded(of, stride), _) => {
                text.extend([self.prefix, "Padded<"]);
                self.write(text, of, element);
                let size = self.table().layout(of).map_or(0, |layout| layout.size);
                write!(text, ", {}>", stride.saturating_sub(size)).ok();
            }
            (_, Some(element)) => text.push_str(element),
            (Type::Scalar(Scalar::Char), _) => text.push_str("::core::ffi::c_char"),
            (Type::Scalar(scalar), _) => match float_name(*scalar) {
                Some(name) => text.extend([self.prefix, name]),
                None => text.push_str(scalar.as_str()),
            },
            (Type::Named(name), _) if self.module.places.contains_key(name) => {
                text.extend([self.prefix, &self.pool.shared[self.module.places[name]].0]);
            }
            _ => text.push_str("()"),
        }
    }

    fn write_pointee(&self, text: &mut String, to: &Type, element: Option<&str>, opaque: &str) {
        if element.is_none() && self.is_opaque(to) {
            text.push_str(opaque);
        } else {
            self.write(text, to, element);
        }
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
