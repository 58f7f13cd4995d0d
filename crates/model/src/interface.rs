//! What the host can call and name in a module, with the types.

use std::fmt;

use crate::{
    Binding, Constant, Definition, EntryPoint, Layout, Overridable, SortedMap, SortedSet, Type,
    align_up, impl_stored, stored_as_text,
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

/// Something that two interfaces declare in different ways.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// The name of the kernel, variable, function or type.
    pub name: String,
    /// The signature, or the first field or enumerator that differs, in the one interface.
    pub before: String,
    /// The same in the other interface.
    pub after: String,
}

impl Interface {
    /// What both interfaces have, with other types. An argument's name is no part of its type.
    pub fn differences(&self, after: &Self) -> Vec<Difference> {
        let kernels = compare(&self.kernels, &after.kernels, |a, b| {
            (!have_same_types(a, b)).then(|| [a, b].map(|it| Self::signature(it)))
        });
        let variables = compare(&self.variables, &after.variables, |a, b| {
            (a.ty != b.ty).then(|| [a, b].map(|it| it.ty.to_string()))
        });
        let functions = compare(&self.functions, &after.functions, |a, b| {
            let text = |it: &HostFunction| match &it.returns {
                Type::Void => Self::signature(&it.arguments),
                result => format!("{} -> {result}", Self::signature(&it.arguments)),
            };
            let is_same = a.returns == b.returns && have_same_types(&a.arguments, &b.arguments);
            (!is_same).then(|| [a, b].map(text))
        });
        let blocks = compare(&self.blocks, &after.blocks, |a, b| {
            (a != b).then(|| [a, b].map(Type::to_string))
        });
        let resources = compare(&self.resources, &after.resources, |a, b| {
            Some([a, b].map(describe)).filter(|[a, b]| a != b)
        });
        let mut types = compare(&self.types, &after.types, first_difference);
        // A struct's size changes that of the structs around it, so the causes come first.
        let order: SortedMap<_, _> = self.inside_out().into_iter().zip(0_usize..).collect();
        crate::sorted::sort_by_key(&mut types, |it| order.get(it.name.as_str()).copied());
        [types, kernels, variables, functions, blocks, resources].concat()
    }

    /// `(n: i32, x: *const f32)`.
    pub fn signature(arguments: &[Argument]) -> String {
        format!("({})", arguments.iter().map(Argument::to_string).collect::<Vec<_>>().join(", "))
    }

    /// Adds what only `other` has. What either has left out stays out.
    #[doc(hidden)]
    pub fn absorb(&mut self, other: &Self) {
        fn add<T: Clone>(to: &mut SortedMap<String, T>, from: &SortedMap<String, T>) {
            for (name, value) in from {
                if !to.contains_key(name) {
                    to.insert(name.clone(), value.clone());
                }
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
    pub fn used_types(&self) -> impl Iterator<Item = &Type> {
        let of_functions = self.functions.values().map(|it| &it.arguments);
        let arguments = self.kernels.values().chain(of_functions).flatten().map(|it| &it.ty);
        let results = self.functions.values().map(|it| &it.returns);
        let vertices = self.entry_points.values().flat_map(|it| &it.vertex_buffers);
        let of_shaders = self.blocks.values().chain(vertices.map(|it| &it.ty));
        arguments.chain(results).chain(self.variables.values().map(|it| &it.ty)).chain(of_shaders)
    }

    /// The definitions that `types` need, through fields and pointers.
    #[doc(hidden)]
    pub fn definitions_for<'a>(
        &'a self,
        types: impl IntoIterator<Item = &'a Type>,
    ) -> SortedMap<&'a str, &'a Definition> {
        let mut found = SortedMap::new();
        let mut pending = Vec::from_iter(types);
        while let Some(ty) = pending.pop() {
            if let Type::Named(name) = ty.element()
                && let Some(definition) = self.types.get(name)
                && found.insert(name.as_str(), definition).is_none()
            {
                pending.extend(definition.fields().iter().map(|field| &field.ty));
            }
        }
        found
    }

    #[doc(hidden)]
    pub fn remove_unused_types(&mut self) {
        let used = self.definitions_for(self.used_types()).into_iter();
        self.types = used.map(|(name, it)| (name.to_owned(), it.clone())).collect();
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
        let mut end = 0;
        let place = |argument: &Argument| {
            let layout = self.layout(&argument.ty)?;
            let offset = align_up(end, layout.align);
            end = offset.saturating_add(layout.size);
            Some((offset, layout))
        };
        arguments.iter().map(place).collect()
    }

    /// The names of the definitions, each after those that it holds. One that holds itself, or a type
    /// with no definition, is left out. Only a damaged file has such.
    #[doc(hidden)]
    pub fn inside_out(&self) -> Vec<&str> {
        let mut order = Vec::new();
        let mut done = SortedSet::new();
        let mut waiting = Vec::from_iter(&self.types);
        for _ in 0..Type::MAX_DEPTH {
            let is_ready = |(_, definition): &mut (&String, &Definition)| {
                let mut held = definition.fields().iter().filter_map(|field| field.ty.held());
                held.all(|name| done.contains(name))
            };
            let ready: Vec<_> =
                waiting.extract_if(.., is_ready).map(|(name, _)| name.as_str()).collect();
            done.extend(ready.iter().copied());
            order.extend(ready);
        }
        order
    }
}

fn have_same_types(a: &[Argument], b: &[Argument]) -> bool {
    a.iter().map(|it| &it.ty).eq(b.iter().map(|it| &it.ty))
}

/// What a layout says of a descriptor: `read sampled-image 2d float at set 0, binding 1`.
fn describe(
    Binding { set, binding, kind, access, count, texture, sampler, .. }: &Binding,
) -> String {
    let mut words = vec![access.to_string(), kind.to_string()];
    if let Some(texture) = texture {
        words.extend([texture.dimension.to_string(), texture.sample_type.to_string()]);
        words.extend(texture.multisampled.then(|| "multisampled".to_owned()));
        words.extend(texture.format.clone());
    }
    words.extend(sampler.map(|it| it.to_string()));
    words.extend(match count {
        Some(1) => None,
        Some(count) => Some(format!("[{count}]")),
        None => Some("[]".to_owned()),
    });
    format!("{} at set {set}, binding {binding}", words.join(" "))
}

fn compare<T>(
    before: &SortedMap<String, T>,
    after: &SortedMap<String, T>,
    differ: impl Fn(&T, &T) -> Option<[String; 2]>,
) -> Vec<Difference> {
    let difference = |(name, value): (&String, &T)| {
        let [before, after] = differ(value, after.get(name)?)?;
        Some(Difference { name: name.clone(), before, after })
    };
    before.iter().filter_map(difference).collect()
}

fn first_difference(a: &Definition, b: &Definition) -> Option<[String; 2]> {
    let parts = |definition: &Definition| {
        let Layout { size, align } = definition.layout();
        let (members, whole) = match definition {
            Definition::Enum(it) => (
                it.values.iter().map(|(name, value)| format!("{name} = {value}")).collect(),
                format!("an enum of {}", it.integer),
            ),
            Definition::Struct(it) | Definition::Union(it) | Definition::Block(it) => (
                it.fields.iter().map(ToString::to_string).collect::<Vec<_>>(),
                format!("{size} bytes aligned to {align}"),
            ),
        };
        (members, whole)
    };
    let ((a_members, a_whole), (b_members, b_whole)) = (a != b).then(|| (parts(a), parts(b)))?;
    let count = a_members.len().max(b_members.len());
    Some(match (0..count).find(|&at| a_members.get(at) != b_members.get(at)) {
        Some(at) => [a_members, b_members].map(|it| it.get(at).map_or("nothing", |it| it).into()),
        None => [a_whole, b_whole],
    })
}
