//! What the host can call and name in a module, with the types.

use std::{fmt, mem, vec};

use crate::{
    Binding, Constant, Definition, EntryPoint, Field, Layout, Overridable, SortedMap, SortedSet,
    Type, align_up, impl_stored, stored_as_text,
};

/// The signatures of a module, and the types in them. It is the same for all targets, but has the
/// kernels that any target has. A module has one if it is built with `bindings`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Interface {
    /// Each kernel's arguments, by [`Kernel::name`](crate::Kernel::name).
    pub kernels: SortedMap<String, Vec<Argument>>,
    /// The `__device__` and `__constant__` variables, by demangled name.
    pub variables: SortedMap<String, DeviceVariable>,
    /// The `extern "C"` host functions of a linked source.
    pub functions: SortedMap<String, HostFunction>,
    /// The entry points of a shader module.
    pub entry_points: SortedMap<String, EntryPoint>,
    /// A shader module's descriptors, used or not, by the name of each one's first variable.
    pub resources: SortedMap<String, Binding>,
    /// The type of each uniform, storage and push constant variable, and of each buffer reference.
    pub blocks: SortedMap<String, Type>,
    /// The `const` declarations of a WGSL module.
    pub constants: SortedMap<String, Constant>,
    /// A shader module's overrides or specialisation constants.
    pub overrides: SortedMap<String, Overridable>,
    /// The structs, unions and enums that all of these use, by C++ name.
    pub types: SortedMap<String, Definition>,
    /// What has no Rust type, and why.
    pub left_out: SortedMap<String, String>,
}

impl_stored!(Interface {
    kernels: optional,
    variables: optional,
    functions: optional,
    entry_points: optional,
    resources: optional,
    blocks: optional,
    constants: optional,
    overrides: optional,
    types: optional,
    left_out: optional,
});

/// One argument of a kernel or a host function. It is shown and stored as `x: *const f32`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Argument {
    /// The name in the source, or `_` if it has none.
    pub name: String,
    /// The argument's type.
    pub ty: Type,
}

impl Argument {
    #[doc(hidden)]
    pub const UNNAMED: &str = "_";

    fn parse(text: &str) -> Result<Self, String> {
        let (name, ty) = text.split_once(':').ok_or_else(|| format!("`{text}` has no type"))?;
        Ok(Self { name: name.to_owned(), ty: Type::parse(ty.trim_ascii_start())? })
    }
}

impl fmt::Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.ty)
    }
}

stored_as_text!(Argument, Argument::parse);

/// A `__device__` or `__constant__` variable.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DeviceVariable {
    /// The name by which the driver looks the variable up.
    pub symbol: String,
    /// The variable's type.
    pub ty: Type,
    /// Whether it is `const`, so that kernels may have its value compiled in.
    pub is_const: bool,
}

impl_stored!(DeviceVariable { symbol, ty as "type", is_const });

/// An `extern "C"` host function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostFunction {
    /// The arguments, in order.
    pub arguments: Vec<Argument>,
    /// The type of the result.
    pub returns: Type,
}

impl_stored!(HostFunction { arguments, returns });

impl Interface {
    /// `(n: i32, x: *const f32)`.
    pub fn signature(arguments: &[Argument]) -> String {
        format!("({})", arguments.iter().map(Argument::to_string).collect::<Vec<_>>().join(", "))
    }

    /// Adds what only `other` has. What either has left out stays out.
    #[doc(hidden)]
    pub fn absorb(&mut self, other: &Self) {
        fn add<T: Clone>(to: &mut SortedMap<String, T>, from: &SortedMap<String, T>) {
            let mut missing = Vec::new();
            for (name, value) in from {
                if !to.contains_key(name) {
                    missing.push((name.clone(), value.clone()));
                }
            }
            if !missing.is_empty() {
                to.extend(missing);
            }
        }
        add(&mut self.kernels, &other.kernels);
        add(&mut self.variables, &other.variables);
        add(&mut self.functions, &other.functions);
        add(&mut self.entry_points, &other.entry_points);
        add(&mut self.resources, &other.resources);
        add(&mut self.blocks, &other.blocks);
        add(&mut self.constants, &other.constants);
        add(&mut self.overrides, &other.overrides);
        add(&mut self.types, &other.types);
        add(&mut self.left_out, &other.left_out);
        for name in self.left_out.keys() {
            self.kernels.remove(name);
            self.variables.remove(name);
            self.functions.remove(name);
        }
    }

    /// Adds the definition of `ty`, a struct of `other`, and returns its type here. That has a number
    /// after its name if another struct has the name.
    #[doc(hidden)]
    pub fn import(&mut self, ty: &Type, other: &Self) -> Type {
        let Some(definition) = ty.held().and_then(|name| other.types.get(name)) else {
            return ty.clone();
        };
        let mut name = ty.to_string();
        for number in 2_usize.. {
            if self.types.get(&name).is_none_or(|own| own == definition) {
                break;
            }
            name = format!("{ty}_{number}");
        }
        let inner = definition.fields().iter().map(|field| &field.ty);
        for (name, definition) in other.definitions_for(inner) {
            self.types.entry(name.to_owned()).or_insert_with(|| definition.clone());
        }
        self.types.insert(name.clone(), definition.clone());
        Type::Named(name)
    }

    /// The type of every argument, result, variable, block and vertex.
    #[doc(hidden)]
    pub fn used_types(&self) -> vec::IntoIter<&Type> {
        let mut types = Vec::new();
        for arguments in self.kernels.values() {
            for argument in arguments {
                types.push(&argument.ty);
            }
        }
        for function in self.functions.values() {
            for argument in &function.arguments {
                types.push(&argument.ty);
            }
        }
        for function in self.functions.values() {
            types.push(&function.returns);
        }
        for variable in self.variables.values() {
            types.push(&variable.ty);
        }
        for block in self.blocks.values() {
            types.push(block);
        }
        for entry_point in self.entry_points.values() {
            for buffer in &entry_point.vertex_buffers {
                types.push(&buffer.ty);
            }
        }
        types.into_iter()
    }

    /// The definitions that `types` need, through fields and pointers.
    #[doc(hidden)]
    pub fn definitions_for<'a>(
        &'a self,
        types: impl IntoIterator<Item = &'a Type>,
    ) -> SortedMap<&'a str, &'a Definition> {
        self.reachable_definitions(Vec::from_iter(types))
    }

    fn reachable_definitions<'a>(
        &'a self,
        mut pending: Vec<&'a Type>,
    ) -> SortedMap<&'a str, &'a Definition> {
        let mut found = SortedMap::new();
        while let Some(ty) = pending.pop() {
            if let Type::Named(name) = ty.element()
                && let Some(definition) = self.types.get(name)
                && found.insert(name.as_str(), definition).is_none()
            {
                for field in definition.fields() {
                    pending.push(&field.ty);
                }
            }
        }
        found
    }

    #[doc(hidden)]
    pub fn remove_unused_types(&mut self) {
        let mut used = SortedMap::new();
        for (name, definition) in self.definitions_for(self.used_types()) {
            used.insert(name.to_owned(), definition.clone());
        }
        self.types = used;
    }

    /// `None` for a type that has no definition.
    #[doc(hidden)]
    pub fn layout(&self, ty: &Type) -> Option<Layout> {
        match ty {
            Type::Void => None,
            Type::Scalar(scalar) => Some(Layout::of(*scalar)),
            Type::Pointer(..) => Some(Layout::POINTER),
            Type::Array(of, length) => Some(self.layout(of)?.repeated(*length)),
            Type::Padded(of, stride) => Some(Layout { size: *stride, ..self.layout(of)? }),
            Type::Named(name) => self.types.get(name).map(Definition::layout),
        }
    }

    /// The offset and the layout of each argument in a kernel's block of arguments.
    #[doc(hidden)]
    pub fn place(&self, arguments: &[Argument]) -> Option<Vec<(u64, Layout)>> {
        let mut places = Vec::new();
        let mut end = 0;
        for argument in arguments {
            let layout = self.layout(&argument.ty)?;
            let offset = align_up(end, layout.align);
            end = offset.saturating_add(layout.size);
            places.push((offset, layout));
        }
        Some(places)
    }

    /// The names of the definitions, each after those that it holds. One that holds itself, or a type
    /// with no definition, is left out. Only a damaged file has such.
    #[doc(hidden)]
    pub fn inside_out(&self) -> Vec<&str> {
        let mut order = Vec::new();
        let mut done = SortedSet::new();
        let mut waiting: Vec<_> = self.types.as_slice().iter().collect();
        for _ in 0..Type::MAX_DEPTH {
            let first_of_round = order.len();
            for entry @ (name, definition) in mem::take(&mut waiting) {
                let is_done =
                    |field: &Field| field.ty.held().is_none_or(|held| done.contains(held));
                if definition.fields().iter().all(is_done) {
                    order.push(name.as_str());
                } else {
                    waiting.push(entry);
                }
            }
            if order.len() == first_of_round {
                break;
            }
            done.extend(order[first_of_round..].iter().copied());
        }
        order
    }
}
