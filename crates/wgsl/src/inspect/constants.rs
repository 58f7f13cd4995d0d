//! `const` and `override` declarations, and the workgroup sizes that overrides set.

use std::fmt::Write;

use kernelsmith_model::{Constant, Interface, Overridable, Scalar, SortedMap, Type};
use naga::{ArraySize, Expression, Handle, Literal, Module, TypeInner};

use super::WgslReader;
use super::types::scalar;

/// A longer constant is a table for the shader, which would only bloat the generated code.
const MAX_SCALARS: u64 = 4096;

impl WgslReader<'_> {
    pub(super) fn add_constants(self, interface: &mut Interface) {
        for (_, constant) in self.module.constants.iter() {
            if let Some(name) = &constant.name
                && let Some(value) = evaluate(self.module, constant.ty, constant.init)
            {
                interface.constants.insert(name.clone(), value);
            }
        }
    }

    pub(super) fn add_overrides(self, interface: &mut Interface, values: &SortedMap<String, f64>) {
        for (_, declared) in self.module.overrides.iter() {
            let Some(name) = &declared.name else { continue };
            let Some(ty) = self.module.types[declared.ty].inner.scalar().and_then(scalar) else {
                continue;
            };
            let value = match values.get(name) {
                Some(&value) => Some(override_value(ty, value)),
                None => self.default_value(declared),
            };
            let described = Overridable {
                id: declared.id.map(u32::from),
                scalar: if ty == Scalar::F16 { Scalar::F32 } else { ty },
                is_computed: value.is_none() && declared.init.is_some(),
                value,
                is_pinned: false,
            };
            interface.overrides.insert(name.clone(), described);
        }
    }

    /// `None` if there is none, or if it depends on other overrides.
    fn default_value(self, declared: &naga::Override) -> Option<String> {
        let init = declared.init?;
        match self.module.global_expressions[init] {
            // naga takes an `f16` override as a number, and not as bits.
            Expression::Literal(Literal::F16(value)) => Some(value.to_f64().to_string()),
            _ => evaluate(self.module, declared.ty, init)?.values.pop(),
        }
    }

    /// See [`EntryPoint::workgroup_size`](kernelsmith_model::EntryPoint::workgroup_size).
    pub(super) fn workgroup_size(
        self,
        interface: &mut Interface,
        entry: &naga::EntryPoint,
        settled: Option<[u32; 3]>,
    ) -> Vec<String> {
        let mut described = Vec::new();
        for at in 0..3 {
            let axis = match entry.workgroup_size_overrides.unwrap_or_default()[at] {
                Some(size) => {
                    self.overridable_axis(interface, size, settled.map(|sizes| sizes[at]))
                }
                None if entry.workgroup_size[at] > 0 => Some(entry.workgroup_size[at].to_string()),
                None => None,
            };
            let Some(axis) = axis else { return Vec::new() };
            described.push(axis);
        }
        described
    }

    /// The name of the override that is `size`, or else its `settled` value. The overrides that it
    /// is computed from are then pinned.
    fn overridable_axis(
        self,
        interface: &mut Interface,
        size: Handle<Expression>,
        settled: Option<u32>,
    ) -> Option<String> {
        if let Expression::Override(handle) = self.module.global_expressions[size]
            && let Some(name) = &self.module.overrides[handle].name
            && let Some(described) = interface.overrides.get(name)
            && !described.is_computed
        {
            return Some(name.clone());
        }
        self.pin(interface, size);
        Some(settled?.to_string())
    }

    /// Pins the overrides that `expression` is computed from.
    fn pin(self, interface: &mut Interface, expression: Handle<Expression>) {
        let mut pending = vec![expression];
        let mut seen = vec![false; self.module.global_expressions.len()];
        while let Some(handle) = pending.pop() {
            if seen[handle.index()] {
                continue;
            }
            seen[handle.index()] = true;
            match self.module.global_expressions[handle] {
                Expression::Literal(_) | Expression::Constant(_) | Expression::ZeroValue(_) => {}
                Expression::Override(handle) => {
                    let declared = &self.module.overrides[handle];
                    let mut has_own_value = false;
                    if let Some(name) = &declared.name
                        && let Some(described) = interface.overrides.get_mut(name)
                    {
                        described.is_pinned = true;
                        has_own_value = !described.is_computed;
                    }
                    if !has_own_value && let Some(init) = declared.init {
                        pending.push(init);
                    }
                }
                Expression::Unary { expr, .. } | Expression::As { expr, .. } => pending.push(expr),
                Expression::Binary { left, right, .. } => pending.extend_from_slice(&[left, right]),
                Expression::Select { condition, accept, reject } => {
                    pending.extend_from_slice(&[condition, accept, reject]);
                }
                Expression::Math { arg, arg1, arg2, arg3, .. } => {
                    pending.push(arg);
                    for optional in &[arg1, arg2, arg3] {
                        pending.extend_from_slice(optional.as_slice());
                    }
                }
                _ => {
                    for described in interface.overrides.values_mut() {
                        described.is_pinned = true;
                    }
                }
            }
        }
    }
}

/// `value` as a literal of an override's type, converted as WebGPU does it.
fn override_value(scalar: Scalar, value: f64) -> String {
    match scalar {
        Scalar::Bool => (value != 0.0 && !value.is_nan()).to_string(),
        Scalar::F16 | Scalar::F32 | Scalar::F64 => format!("{value:?}"),
        // Adding 0 turns -0 into 0.
        _ => (value.trunc() + 0.0).to_string(),
    }
}

/// `None` for a struct, a long array, or what depends on an override.
fn evaluate(module: &Module, ty: Handle<naga::Type>, init: Handle<Expression>) -> Option<Constant> {
    let Shape { ty, scalars } = shape(module, ty, 0)?;
    let mut values = Vec::new();
    let mut pending = vec![init];
    while let Some(handle) = pending.pop() {
        match module.global_expressions[handle] {
            Expression::Literal(value) => values.push(literal(value)?),
            Expression::Constant(other) => pending.push(module.constants[other].init),
            Expression::Splat { size, value } => {
                for _ in 0..size as usize {
                    pending.push(value);
                }
            }
            Expression::Compose { ref components, .. } => {
                for &component in components.iter().rev() {
                    pending.push(component);
                }
            }
            Expression::ZeroValue(of) => {
                let zero = if *ty.element() == Type::Scalar(Scalar::Bool) { "false" } else { "0" };
                for _ in 0..shape(module, of, 0)?.scalars {
                    values.push(zero.to_owned());
                }
            }
            _ => return None,
        }
    }
    (values.len() as u64 == scalars).then_some(Constant { ty, values })
}

/// A type as arrays with no padding.
struct Shape {
    ty: Type,
    /// How many scalars it has.
    scalars: u64,
}

impl Shape {
    fn of_scalar(of: naga::Scalar) -> Option<Self> {
        Some(Self { ty: Type::Scalar(scalar(of)?), scalars: 1 })
    }

    fn repeated(self, length: u64) -> Self {
        Self { ty: Type::Array(Box::new(self.ty), length), scalars: self.scalars * length }
    }
}

fn shape(module: &Module, ty: Handle<naga::Type>, depth: usize) -> Option<Shape> {
    let shape = match module.types[ty].inner {
        TypeInner::Scalar(scalar) => Shape::of_scalar(scalar)?,
        TypeInner::Vector { size, scalar } => Shape::of_scalar(scalar)?.repeated(size as u64),
        TypeInner::Matrix { columns, rows, scalar } => {
            Shape::of_scalar(scalar)?.repeated(rows as u64).repeated(columns as u64)
        }
        TypeInner::Array { base, size: ArraySize::Constant(length), .. }
            if depth < Type::MAX_DEPTH / 2 =>
        {
            shape(module, base, depth + 1)?.repeated(length.get().into())
        }
        _ => return None,
    };
    (shape.scalars <= MAX_SCALARS).then_some(shape)
}

fn literal(literal: Literal) -> Option<String> {
    Some(match literal {
        Literal::Bool(value) => value.to_string(),
        Literal::F16(value) => format!("{:#x}", value.to_bits()),
        Literal::F32(value) => format!("{value:?}"),
        Literal::F64(value) => format!("{value:?}"),
        Literal::I16(value) => value.to_string(),
        Literal::U16(value) => value.to_string(),
        Literal::I32(value) => value.to_string(),
        Literal::U32(value) => value.to_string(),
        Literal::I64(value) => value.to_string(),
        Literal::U64(value) => value.to_string(),
        Literal::AbstractInt(_) | Literal::AbstractFloat(_) => return None,
    })
}

/// naga drops a `const` of an abstract type, such as `const TILE = 16`. These declarations, put after
/// the source, make it give each its concrete type and keep the value.
pub(crate) struct AbstractProbe<'a> {
    names: &'a [&'a str],
    /// Empty for WGSL's own choice, `i32` or `f32`.
    annotation: &'static str,
}

impl<'a> AbstractProbe<'a> {
    const PREFIX: &'static str = "kernelsmith_probe_";

    pub(crate) const fn new(names: &'a [&'a str]) -> Self {
        Self { names, annotation: "" }
    }

    pub(crate) fn declarations(&self) -> String {
        let mut text = String::new();
        for name in self.names {
            write!(text, "\nvar<private> {}{name}{} = {name};", Self::PREFIX, self.annotation).ok();
        }
        text
    }

    /// What to try if naga refuses the declarations, as it does for `0xffffffff` as an `i32`.
    pub(crate) fn retries(&self) -> Vec<Self> {
        match self.names.split_at(self.names.len() / 2) {
            ([], names) if self.annotation.is_empty() => vec![Self { names, annotation: ": u32" }],
            ([], _) => Vec::new(),
            (first, second) => vec![Self::new(first), Self::new(second)],
        }
    }

    /// `module` is the source with the declarations.
    pub(crate) fn add_constants(module: &Module, interface: &mut Interface) {
        for (_, variable) in module.global_variables.iter() {
            if let Some(name) = &variable.name
                && let Some(name) = name.strip_prefix(Self::PREFIX)
                && let Some(init) = variable.init
                && let Some(value) = evaluate(module, variable.ty, init)
            {
                interface.constants.insert(name.to_owned(), value);
            }
        }
    }
}
