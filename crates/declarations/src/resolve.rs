//! From a compiler's graph of types to the model's: without typedefs, and with bases flattened.

use std::collections::{HashMap, HashSet};

use kernelsmith_inspect::Malformed;
use kernelsmith_inspect::demangle::demangle;
use kernelsmith_model::{
    Argument, Definition, DeviceVariable, Enumeration, Field, HostFunction, Interface, Kernel,
    Layout, PointerKind, Record, Scalar, SortedMap, Type, limits, sorted,
};

use crate::builtin::Vector;
use crate::graph::{self, Body, Declarations, Function, Id, Member, Node, Role};

impl Declarations {
    /// The signatures of `kernels`, and the variables. [`verify`](crate::verify()) must follow.
    pub fn device_interface(&self, kernels: &[Kernel]) -> Result<Interface, Malformed> {
        let mut resolver = Resolver::new(self);
        let mut signatures = Vec::new();
        for kernel in kernels {
            let name = kernel.name.clone();
            let Some(function) = self.function_of(kernel) else {
                return Err(Malformed(format!("`{name}` has no signature")));
            };
            match resolver.arguments(function) {
                Ok(arguments) => signatures.push((name, arguments)),
                Err(NoLayout(why)) => resolver.left_out.push((name, why)),
            }
        }
        resolver.interface.kernels = SortedMap::from_iter(signatures);

        let mut variables = Vec::new();
        for (symbol, &id) in &self.variables {
            let name = demangle(symbol);
            let is_const = self.is_const(id);
            match resolver.value(id, &name) {
                Ok((ty, _)) => {
                    variables.push((name, DeviceVariable { symbol: symbol.clone(), ty, is_const }));
                }
                Err(NoLayout(why)) => resolver.left_out.push((name, why)),
            }
        }
        resolver.interface.variables = SortedMap::from_iter(variables);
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
            match resolver.host_function(name, function) {
                Ok(function) => {
                    resolver.interface.functions.insert(name.clone(), function);
                }
                Err(NoLayout(why)) => resolver.left_out.push((name.clone(), why)),
            }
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
    taken: HashSet<String>,
    /// The entries of [`Interface::left_out`].
    left_out: Vec<(String, String)>,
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
            taken: HashSet::new(),
            left_out: Vec::new(),
            pointees: Vec::new(),
            refused: HashMap::new(),
            depth: 0,
        }
    }

    fn finish(mut self) -> Interface {
        while let Some((id, name)) = self.pointees.pop() {
            // A pointee with no layout stays a name, as one that is only declared does.
            if let Err(NoLayout(why)) = self.value(id, &name)
                && self.graph.body(id).is_some()
            {
                self.left_out.push((name, why));
            }
        }
        self.interface.left_out = SortedMap::from_iter(self.left_out);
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
        for (index, parameter) in function.parameters.iter().enumerate() {
            self.check_passing(parameter.of, &arguments[index].ty)?;
        }
        self.check_passing(function.returns, &returns)?;
        Ok(HostFunction { arguments, returns })
    }

    fn check_passing(&self, id: Id, ty: &Type) -> Result<(), NoLayout> {
        if self.graph.is_passed_as_in_rust(id, ty, &self.interface) {
            return Ok(());
        }
        Err(NoLayout(format!("Rust may not pass `{ty}` by value as C++ does; use a pointer")))
    }

    fn arguments(&mut self, function: &Function) -> Result<Vec<Argument>, NoLayout> {
        let mut arguments = Vec::new();
        for parameter in &function.parameters {
            let name = parameter.name.as_deref().unwrap_or(Argument::UNNAMED);
            let (ty, _) = self.value(parameter.of, name)?;
            arguments.push(Argument { name: name.to_owned(), ty });
        }
        Ok(arguments)
    }

    /// The type `id` as a value. `hint` is its name if it has none.
    fn value(&mut self, id: Id, hint: &str) -> Result<(Type, Layout), NoLayout> {
        self.descend()?;
        let value = self.value_of(id, hint);
        self.depth -= 1;
        value
    }

    fn descend(&mut self) -> Result<(), NoLayout> {
        if self.depth == Type::MAX_DEPTH {
            return Err(NoLayout("its types are nested too deeply".into()));
        }
        self.depth += 1;
        Ok(())
    }

    fn value_of(&mut self, id: Id, hint: &str) -> Result<(Type, Layout), NoLayout> {
        Ok(match self.graph.node(id) {
            Node::Void => {
                return Err(NoLayout(
                    "it has a type that Rust lacks, or that the compiler does not describe".into(),
                ));
            }
            Node::Scalar(scalar) => scalar_value(*scalar),
            &Node::Bytes { size, align } => {
                (Type::Array(Box::new(Type::Scalar(Scalar::U8)), size), Layout { size, align })
            }
            &Node::Pointer(to) | &Node::Reference(to) => {
                let kind =
                    if self.graph.is_const(to) { PointerKind::Const } else { PointerKind::Mut };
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
                (Type::Scalar(of), _) => self.define_vector(Vector::native(of, length, size)),
                _ => return Err(NoLayout("it takes a vector of what is no number".into())),
            },
            Node::Enum { name, integer, values } => {
                let enumeration = enumeration(*integer, values);
                if values.is_empty() || name.is_none() && !self.typedefs.contains_key(&id) {
                    return Ok(scalar_value(enumeration.integer));
                }
                let name = self.name_of(id, name.as_deref(), hint);
                self.define(name, Definition::Enum(enumeration))
            }
            Node::Record(record) => self.record(id, record, hint)?,
        })
    }

    fn pointee(&mut self, id: Id, hint: &str) -> Result<Type, NoLayout> {
        let unaliased = self.graph.unaliased(id);
        match self.graph.node(unaliased) {
            Node::Void => Ok(Type::Void),
            &Node::Array { of, length } => {
                self.descend()?;
                let element = self.pointee(of, hint);
                self.depth -= 1;
                Ok(Type::Array(Box::new(element?), length))
            }
            Node::Record(record) if !record.is_builtin() => {
                let is_new = !self.names.contains_key(&unaliased);
                let name = self.name_of(unaliased, record.name.as_deref(), hint);
                if record.body.as_ref().is_some_and(|body| body.align.is_none()) {
                    let why =
                        "the compiler does not confirm its layout, so pointers to it are untyped";
                    self.left_out.push((name, why.to_owned()));
                    return Ok(Type::Void);
                }
                if is_new || self.refused.contains_key(&unaliased) {
                    self.pointees.push((unaliased, name.clone()));
                }
                Ok(Type::Named(name))
            }
            _ => Ok(self.value(id, hint)?.0),
        }
    }

    fn record(
        &mut self,
        id: Id,
        record: &graph::Record,
        hint: &str,
    ) -> Result<(Type, Layout), NoLayout> {
        if let Some(scalar) = record.as_scalar() {
            return Ok(scalar_value(scalar));
        }
        if let Some(vector) = record.as_vector() {
            return Ok(self.define_vector(vector));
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
                push_moved(&mut fields, inlined, offset, "");
            } else {
                let bits = member.bits.map(|count| (member.bit_offset % 8, count));
                fields.push(Field { name, ty, offset, bits, vector: None });
            }
            check_field_count(&fields, owner)?;
        }
        rename_hidden(&mut fields);
        sort_by_offset(&mut fields);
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
            _ if matches!(member.role, Role::Base) => true,
            Definition::Struct(record) => {
                let is_empty = record.fields.is_empty() && record.size == 1;
                is_empty || matches!(member.role, Role::Anonymous) && !in_union
            }
            _ => false,
        };
        if is_inlined { Some(definition.fields()) } else { None }
    }

    /// Under `[[no_unique_address]]`, C++ lays a field over the padding of the one before. Rust
    /// cannot, so a struct `a` that is overlapped gives way to its own fields `a_x` and `a_y`.
    fn dissolve_overlapped(
        &self,
        fields: &mut Vec<Field>,
        size: u64,
        owner: &str,
    ) -> Result<(), NoLayout> {
        let mut at = 0;
        while let Some(field) = fields.get(at) {
            let next = fields.get(at + 1);
            let limit = next.map_or(size, |next| next.offset);
            if field.bits.is_some() || field.offset.saturating_add(self.size_of(field)) <= limit {
                at += 1;
            } else if self.is_empty(field) {
                fields.remove(at);
            } else if next.is_some_and(|next| self.is_empty(next) || self.size_of(next) == 0) {
                fields.remove(at + 1);
            } else if let Some(Definition::Struct(record)) = self.definition_of(field) {
                let outer = fields.remove(at);
                push_moved(fields, &record.fields, outer.offset, &format!("{}_", outer.name));
                sort_by_offset(fields);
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

    fn size_of(&self, field: &Field) -> u64 {
        self.interface.layout(&field.ty).map_or(0, |layout| layout.size)
    }

    fn definition_of(&self, field: &Field) -> Option<&Definition> {
        let Type::Named(name) = &field.ty else { return None };
        self.interface.types.get(name)
    }

    /// Whether `field` is a record with no fields.
    fn is_empty(&self, field: &Field) -> bool {
        let record = self.definition_of(field).and_then(Definition::record);
        record.is_some_and(|record| record.fields.is_empty())
    }

    fn define(&mut self, name: String, definition: Definition) -> (Type, Layout) {
        let layout = definition.layout();
        self.interface.types.insert(name.clone(), definition);
        (Type::Named(name), layout)
    }

    /// A module can have two kinds of vector of one name, as HIP's `float3` and clang's own.
    fn define_vector(&mut self, Vector { name, definition }: Vector) -> (Type, Layout) {
        let types = &self.interface.types;
        let name =
            free_name(&name, &|name| types.get(name).is_none_or(|known| *known == definition));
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
        if !matches!(self.graph.node(id), Node::Record(graph::Record { body: None, .. })) {
            name = free_name(&name, &|name| !self.taken.contains(name));
            self.taken.insert(name.clone());
        }
        self.names.insert(id, name.clone());
        name
    }
}

fn scalar_value(scalar: Scalar) -> (Type, Layout) {
    (Type::Scalar(scalar), Layout::of(scalar))
}

/// Adds the fields of an `inner` record, which lies at `offset`, with `prefix` before their names.
fn push_moved(fields: &mut Vec<Field>, inner: &[Field], offset: u64, prefix: &str) {
    for field in inner {
        let name = format!("{prefix}{}", field.name);
        fields.push(Field { name, offset: offset.saturating_add(field.offset), ..field.clone() });
    }
}

fn sort_by_offset(fields: &mut [Field]) {
    sorted::sort_by_key(fields, |field| field.offset);
}

fn check_field_count(fields: &[Field], owner: &str) -> Result<(), NoLayout> {
    if fields.len() > limits::FIELDS {
        return Err(NoLayout(format!("`{owner}` has over {} fields", limits::FIELDS)));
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

/// The first of `name`, `name#2`, `name#3` and so on that is free.
fn free_name(name: &str, is_free: &dyn Fn(&str) -> bool) -> String {
    let mut candidate = name.to_owned();
    let mut number = 1_u64;
    while !is_free(&candidate) {
        number += 1;
        candidate = format!("{name}#{number}");
    }
    candidate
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
    let are_all_up_to = |most: i64| values.iter().all(|(_, value)| (0..=most).contains(value));
    let integer = match integer {
        Scalar::U32 if are_all_up_to(i32::MAX.into()) => Scalar::I32,
        Scalar::U64 if are_all_up_to(i64::MAX) => Scalar::I64,
        Scalar::Bool => Scalar::U8,
        Scalar::Char => Scalar::I8,
        other => other,
    };
    // A reader may have a value's bits, without its sign.
    let unused_bits = 64_u64.saturating_sub(8 * integer.size());
    let mut values = values.to_vec();
    for (_, value) in &mut values {
        let shifted = *value << unused_bits;
        *value = if integer.is_signed() {
            shifted >> unused_bits
        } else {
            (shifted.cast_unsigned() >> unused_bits).cast_signed()
        };
    }
    Enumeration { integer, values }
}

/// Where a later field hides one of a base, the hidden one becomes `base_NAME`.
fn rename_hidden(fields: &mut [Field]) {
    let mut seen = HashSet::new();
    for field in fields.iter_mut().rev() {
        while !seen.insert(field.name.clone()) {
            field.name.insert_str(0, "base_");
        }
    }
}
