//! From a compiler's graph of types to the model's: without typedefs, and with bases flattened.

use std::collections::HashMap;

use kernelsmith_inspect::Malformed;
use kernelsmith_inspect::demangle::demangle;
use kernelsmith_model::{
    Argument, Definition, DeviceVariable, Enumeration, Field, HostFunction, Interface, Kernel,
    Layout, PointerKind, Record, Scalar, SortedMap, SortedSet, Type, sorted,
};

use crate::{Body, Declarations, Function, Id, Member, Node, Role, builtin};

impl Declarations {
    /// The signatures of `kernels`, and the variables. [`verify`](crate::verify) must follow.
    pub fn device_interface(&self, kernels: &[Kernel]) -> Result<Interface, Malformed> {
        let mut resolver = Resolver::new(self);
        for kernel in kernels {
            let unknown = || Malformed(format!("`{}` has no signature", kernel.name));
            let arguments = resolver.arguments(self.function_of(kernel).ok_or_else(unknown)?);
            resolver.add(&kernel.name, arguments, |it| &mut it.kernels);
        }
        for (symbol, &id) in &self.variables {
            let name = demangle(symbol);
            let is_const = resolver.is_const(id);
            let variable = resolver.value(id, &name).map(|(ty, _)| DeviceVariable {
                symbol: symbol.clone(),
                ty,
                is_const,
            });
            resolver.add(&name, variable, |it| &mut it.variables);
        }
        Ok(resolver.finish())
    }

    pub fn refuse_functions(&mut self, why: &'static str) {
        for function in self.functions.values_mut() {
            function.obstacle = Some(why);
        }
    }

    /// The signatures of all functions, of which the reader has kept those with C linkage.
    pub fn host_interface(&self) -> Interface {
        let mut resolver = Resolver::new(self);
        for (name, function) in &self.functions {
            let function = resolver.host_function(name, function);
            resolver.add(name, function, |it| &mut it.functions);
        }
        resolver.finish()
    }
}

/// Why a type has no layout.
struct NoLayout(String);

struct Resolver<'a> {
    graph: &'a Declarations,
    interface: Interface,
    /// The first typedef of each record or enum that has no name of its own.
    typedefs: HashMap<Id, &'a str>,
    names: HashMap<Id, String>,
    taken: SortedSet<String>,
    /// Records behind pointers are laid out last, since they may hold the record that points to them.
    pointees: Vec<(Id, String)>,
    /// Why each record that has no layout has none.
    refused: HashMap<Id, String>,
    depth: usize,
}

impl<'a> Resolver<'a> {
    fn new(graph: &'a Declarations) -> Self {
        Self {
            graph,
            interface: Interface::default(),
            typedefs: graph.typedefs(),
            names: HashMap::new(),
            taken: SortedSet::new(),
            pointees: Vec::new(),
            refused: HashMap::new(),
            depth: 0,
        }
    }

    fn add<T>(
        &mut self,
        name: &str,
        resolved: Result<T, NoLayout>,
        table: fn(&mut Interface) -> &mut SortedMap<String, T>,
    ) {
        match resolved {
            Ok(it) => drop(table(&mut self.interface).insert(name.to_owned(), it)),
            Err(NoLayout(why)) => drop(self.interface.left_out.insert(name.to_owned(), why)),
        }
    }

    fn finish(mut self) -> Interface {
        while let Some((id, name)) = self.pointees.pop() {
            // A pointee with no layout stays a name, as one that is only declared does.
            if let Err(NoLayout(why)) = self.value(id, &name)
                && self.graph.body(id).is_some()
            {
                self.interface.left_out.insert(name, why);
            }
        }
        self.interface.remove_unused_types();
        self.interface
    }

    fn host_function(&mut self, name: &str, function: &Function) -> Result<HostFunction, NoLayout> {
        if let Some(obstacle) = function.obstacle {
            return Err(NoLayout(obstacle.into()));
        }
        let arguments = self.arguments(function)?;
        let returns = match self.graph.node(self.graph.unaliased(function.returns)) {
            Node::Void => Type::Void,
            _ => self.value(function.returns, name)?.0,
        };
        let ids = function.parameters.iter().map(|(_, id)| *id).chain([function.returns]);
        let types = arguments.iter().map(|it| &it.ty).chain([&returns]);
        for (id, ty) in ids.zip(types) {
            if !self.graph.travels_as_in_rust(id, ty, &self.interface) {
                return Err(NoLayout(format!(
                    "Rust may not pass `{ty}` by value as C++ does; use a pointer"
                )));
            }
        }
        Ok(HostFunction { arguments, returns })
    }

    fn arguments(&mut self, function: &Function) -> Result<Vec<Argument>, NoLayout> {
        let argument = |(name, id): &(Option<String>, Id)| {
            let name = name.as_deref().unwrap_or(Argument::UNNAMED);
            Ok(Argument { name: name.to_owned(), ty: self.value(*id, name)?.0 })
        };
        function.parameters.iter().map(argument).collect()
    }

    /// The type `id` as a value. `hint` is its name if it has none.
    fn value(&mut self, id: Id, hint: &str) -> Result<(Type, Layout), NoLayout> {
        self.nested(|this| this.value_of(id, hint))
    }

    fn nested<T>(
        &mut self,
        step: impl FnOnce(&mut Self) -> Result<T, NoLayout>,
    ) -> Result<T, NoLayout> {
        if self.depth == Type::MAX_DEPTH {
            return Err(NoLayout("its types are nested too deeply".into()));
        }
        self.depth += 1;
        let result = step(self);
        self.depth -= 1;
        result
    }

    fn value_of(&mut self, id: Id, hint: &str) -> Result<(Type, Layout), NoLayout> {
        let scalar = |scalar| (Type::Scalar(scalar), Layout::of(scalar));
        Ok(match self.graph.node(id) {
            Node::Void => {
                return Err(NoLayout(
                    "it has a type that Rust lacks, or that the compiler does not describe".into(),
                ));
            }
            Node::Scalar(it) => scalar(*it),
            &Node::Bytes { size, align } => {
                (Type::Array(Box::new(Type::Scalar(Scalar::U8)), size), Layout { size, align })
            }
            &Node::Pointer(to) | &Node::Reference(to) => {
                let kind = if self.is_const(to) { PointerKind::Const } else { PointerKind::Mut };
                (Type::Pointer(kind, Box::new(self.pointee(to, hint)?)), Layout::POINTER)
            }
            Node::Const(of) => self.value(*of, hint)?,
            Node::Alias { name, of } => {
                let (ty, layout) = self.value(*of, hint)?;
                (pointer_sized(name.as_deref(), ty), layout)
            }
            &Node::Array { of, length } => {
                let (ty, layout) = self.value(of, hint)?;
                (Type::Array(Box::new(ty), length), layout.repeated(length))
            }
            &Node::Vector { of, length, size } => match self.value(of, hint)? {
                (Type::Scalar(of), _) => {
                    let (name, definition) = builtin::native_vector(of, length, size);
                    self.define_vector(&name, definition)
                }
                _ => return Err(NoLayout("it takes a vector of what is no number".into())),
            },
            Node::Enum { name, integer, values } => {
                let enumeration = enumeration(*integer, values);
                if values.is_empty() || name.is_none() && !self.typedefs.contains_key(&id) {
                    return Ok(scalar(enumeration.integer));
                }
                let name = self.name_of(id, name.as_deref(), hint);
                self.define(name, Definition::Enum(enumeration))
            }
            Node::Record(record) => self.record(id, record, hint)?,
        })
    }

    fn pointee(&mut self, id: Id, hint: &str) -> Result<Type, NoLayout> {
        let id_itself = self.graph.unaliased(id);
        match self.graph.node(id_itself) {
            Node::Void => Ok(Type::Void),
            &Node::Array { of, length } => {
                Ok(Type::Array(Box::new(self.nested(|this| this.pointee(of, hint))?), length))
            }
            Node::Record(record) if !is_builtin(record) => {
                let is_new = !self.names.contains_key(&id_itself);
                let name = self.name_of(id_itself, record.name.as_deref(), hint);
                if record.body.as_ref().is_some_and(|body| body.align.is_none()) {
                    let why =
                        "the compiler does not confirm its layout, so pointers to it are untyped";
                    self.interface.left_out.insert(name, why.to_owned());
                    return Ok(Type::Void);
                }
                if is_new || self.refused.contains_key(&id_itself) {
                    self.pointees.push((id_itself, name.clone()));
                }
                Ok(Type::Named(name))
            }
            _ => Ok(self.value(id, hint)?.0),
        }
    }

    fn record(
        &mut self,
        id: Id,
        record: &crate::Record,
        hint: &str,
    ) -> Result<(Type, Layout), NoLayout> {
        if let Some(scalar) = record.as_scalar() {
            return Ok((Type::Scalar(scalar), Layout::of(scalar)));
        }
        if let Some((name, definition)) = record.as_vector() {
            return Ok(self.define_vector(&name, definition));
        }
        let name = self.name_of(id, record.name.as_deref(), hint);
        if let Some(known) = self.interface.types.get(&name) {
            return Ok((Type::Named(name), known.layout()));
        }
        if let Some(why) = self.refused.get(&id) {
            return Err(NoLayout(why.clone()));
        }
        let Some(body) = &record.body else {
            return Err(NoLayout(format!("the compiler gives no definition of `{name}`")));
        };
        match self.lay_out(body, record.is_union, &name) {
            Ok(laid_out) if record.is_union => Ok(self.define(name, Definition::Union(laid_out))),
            Ok(laid_out) => Ok(self.define(name, Definition::Struct(laid_out))),
            Err(NoLayout(why)) => {
                self.refused.insert(id, why.clone());
                Err(NoLayout(why))
            }
        }
    }

    fn lay_out(&mut self, body: &Body, is_union: bool, owner: &str) -> Result<Record, NoLayout> {
        if body.is_disputed {
            return Err(NoLayout(format!(
                "nvcc lays `{owner}` out differently for the host and the device, as it can with a \
                 packed base or `no_unique_address`; make the base a field, or drop the attribute"
            )));
        }
        let mut anonymous_count = 0;
        let mut fields = Vec::new();
        let mut widest_align = 1;
        for member in &body.members {
            let name = match &member.role {
                Role::Field(name) => name.clone(),
                Role::Base => String::new(),
                Role::Anonymous if member.bits.is_none() => {
                    anonymous_count += 1;
                    format!("anonymous_{}", anonymous_count - 1)
                }
                Role::Anonymous | Role::Hidden => continue,
            };
            let (ty, layout) = self.value(member.of, &format!("{owner}.{name}"))?;
            widest_align = widest_align.max(layout.align);
            let offset = member.bit_offset / 8;
            if let Some(inlined) = self.inlined_fields(member, &ty, is_union) {
                fields.extend(inlined.iter().map(|it| moved(it, offset, "")));
            } else {
                let bits = member.bits.map(|count| (member.bit_offset % 8, count));
                fields.push(Field { name, ty, offset, bits });
            }
            check_field_count(&fields, owner)?;
        }
        rename_hidden(&mut fields);
        sorted::sort_by_key(&mut fields, |field| field.offset);
        if !is_union {
            self.dissolve_overlapped(&mut fields, body.size, owner)?;
        }
        let align = body.align.unwrap_or_else(|| fitting_align(widest_align, body.size));
        Ok(Record { size: body.size, align, fields })
    }

    /// The fields that stand for `member` among those of its record, unless it stands for itself.
    fn inlined_fields(&self, member: &Member, ty: &Type, in_union: bool) -> Option<&[Field]> {
        let Type::Named(name) = ty else { return None };
        let definition = self.interface.types.get(name)?;
        let is_inlined = match definition {
            _ if member.role == Role::Base => true,
            Definition::Struct(record) => {
                let is_empty = record.fields.is_empty() && record.size == 1;
                is_empty || member.role == Role::Anonymous && !in_union
            }
            _ => false,
        };
        is_inlined.then(|| definition.fields())
    }

    /// Under `[[no_unique_address]]`, C++ lays a field over the padding of the one before. Rust
    /// cannot, so a struct `a` that is overlapped gives way to its own fields `a_x` and `a_y`.
    fn dissolve_overlapped(
        &self,
        fields: &mut Vec<Field>,
        size: u64,
        owner: &str,
    ) -> Result<(), NoLayout> {
        let size_of = |field: &Field| self.interface.layout(&field.ty).map_or(0, |it| it.size);
        let definition_of = |field: &Field| match &field.ty {
            Type::Named(name) => self.interface.types.get(name),
            _ => None,
        };
        let is_empty = |field: &Field| {
            definition_of(field).and_then(Definition::record).is_some_and(|it| it.fields.is_empty())
        };
        let mut at = 0;
        while let Some(field) = fields.get(at) {
            let next = fields.get(at + 1);
            let limit = next.map_or(size, |next| next.offset);
            if field.bits.is_some() || field.offset.saturating_add(size_of(field)) <= limit {
                at += 1;
            } else if is_empty(field) {
                fields.remove(at);
            } else if next.is_some_and(|next| is_empty(next) || size_of(next) == 0) {
                fields.remove(at + 1);
            } else if let Some(Definition::Struct(record)) = definition_of(field) {
                let outer = fields.remove(at);
                let prefix = format!("{}_", outer.name);
                fields.extend(record.fields.iter().map(|it| moved(it, outer.offset, &prefix)));
                sorted::sort_by_key(fields, |field| field.offset);
                check_field_count(fields, owner)?;
            } else {
                return Err(NoLayout(format!(
                    "`{owner}` has a field in the padding of `{}`; remove its `no_unique_address`",
                    field.name
                )));
            }
        }
        Ok(())
    }

    fn define(&mut self, name: String, definition: Definition) -> (Type, Layout) {
        let layout = definition.layout();
        self.interface.types.insert(name.clone(), definition);
        (Type::Named(name), layout)
    }

    /// A module can have two kinds of vector of one name, as HIP's `float3` and clang's own.
    fn define_vector(&mut self, name: &str, definition: Definition) -> (Type, Layout) {
        let is_free =
            |name: &String| self.interface.types.get(name).is_none_or(|it| *it == definition);
        let name = numbered(name).find(is_free).unwrap_or_default();
        self.define(name, definition)
    }

    /// A name that no other definition and no scalar has.
    fn name_of(&mut self, id: Id, own: Option<&str>, hint: &str) -> String {
        if let Some(name) = self.names.get(&id) {
            return name.clone();
        }
        let wanted = own.or_else(|| self.typedefs.get(&id).copied()).unwrap_or(hint);
        let mut name = wanted.replace("(anonymous namespace)::", "");
        if Type::is_reserved(&name) {
            name.insert_str(0, "::");
        }
        if !matches!(self.graph.node(id), Node::Record(crate::Record { body: None, .. })) {
            name = numbered(&name).find(|name| self.taken.insert(name.clone())).unwrap_or_default();
        }
        self.names.insert(id, name.clone());
        name
    }

    fn is_const(&self, mut id: Id) -> bool {
        for _ in 0..Type::MAX_DEPTH {
            match self.graph.node(id) {
                Node::Const(_) => return true,
                Node::Alias { of, .. } | Node::Array { of, .. } => id = *of,
                _ => break,
            }
        }
        false
    }
}

impl crate::Record {
    pub(crate) fn as_scalar(&self) -> Option<Scalar> {
        builtin::scalar_struct(self.name.as_deref()?, self.body.as_ref().map(|body| body.size))
    }

    fn as_vector(&self) -> Option<(String, Definition)> {
        let body = self.body.as_ref()?;
        let layout = Layout { size: body.size, align: body.align? };
        builtin::vector_struct(self.name.as_deref()?, layout)
    }
}

fn is_builtin(record: &crate::Record) -> bool {
    record.as_scalar().is_some() || record.as_vector().is_some()
}

fn moved(field: &Field, by: u64, prefix: &str) -> Field {
    let name = format!("{prefix}{}", field.name);
    Field { name, offset: by.saturating_add(field.offset), ..field.clone() }
}

fn check_field_count(fields: &[Field], owner: &str) -> Result<(), NoLayout> {
    if fields.len() > kernelsmith_model::limits::FIELDS {
        return Err(NoLayout(format!(
            "`{owner}` has over {} fields",
            kernelsmith_model::limits::FIELDS
        )));
    }
    Ok(())
}

/// An alignment for a record that C++ cannot name, such as an anonymous union. Any that divides its
/// size will do, since the compiler says where it lies in what holds it.
fn fitting_align(widest_member: u64, size: u64) -> u64 {
    let mut align = widest_member.max(1);
    while !size.is_multiple_of(align) {
        align /= 2;
    }
    align
}

/// `name`, `name#2`, `name#3` and so on.
fn numbered(name: &str) -> impl Iterator<Item = String> + use<> {
    let name = name.to_owned();
    std::iter::once(name.clone()).chain((2_u64..).map(move |number| format!("{name}#{number}")))
}

/// `usize` for a `size_t`, which only its typedef tells from a `uint64_t`.
fn pointer_sized(typedef: Option<&str>, ty: Type) -> Type {
    match (typedef.map(|name| name.trim_start_matches("std::")), ty) {
        (Some("size_t" | "uintptr_t"), Type::Scalar(Scalar::U64)) => Type::Scalar(Scalar::Usize),
        (Some("ptrdiff_t" | "intptr_t" | "ssize_t"), Type::Scalar(Scalar::I64)) => {
            Type::Scalar(Scalar::Isize)
        }
        (_, ty) => ty,
    }
}

/// Compilers disagree on the sign of a plain enum, so one of 4 or 8 bytes is signed if its values
/// allow.
fn enumeration(integer: Scalar, values: &[(String, i64)]) -> Enumeration {
    let all_fit = |fits: fn(i64) -> bool| values.iter().all(|(_, value)| fits(*value));
    let integer = match integer {
        Scalar::U32 if all_fit(|it| (0..=i32::MAX.into()).contains(&it)) => Scalar::I32,
        Scalar::U64 if all_fit(|it| it >= 0) => Scalar::I64,
        Scalar::Bool => Scalar::U8,
        Scalar::Char => Scalar::I8,
        other => other,
    };
    // A reader may have a value's bits, without its sign.
    let unused = 64_u64.saturating_sub(8 * integer.size());
    let value = |it: i64| match it << unused {
        high if integer.is_signed() => high >> unused,
        high => (high.cast_unsigned() >> unused).cast_signed(),
    };
    Enumeration {
        integer,
        values: values.iter().map(|(name, it)| (name.clone(), value(*it))).collect(),
    }
}

/// Where a later field hides one of a base, the hidden one becomes `base_NAME`.
fn rename_hidden(fields: &mut [Field]) {
    let mut seen = SortedSet::new();
    for field in fields.iter_mut().rev() {
        while !seen.insert(field.name.clone()) {
            field.name.insert_str(0, "base_");
        }
    }
}
