//! `const` and `override` declarations, and the workgroup sizes that overrides set.

use std::collections::HashSet;
use std::fmt::Write;

use kernelsmith_model::{Constant, Interface, Overridable, Scalar, SortedMap, Type};
use naga::{ArraySize, Expression, Handle, Literal, Module, TypeInner};

use super::WgslReader;
use super::types::scalar;

/// A longer constant is a table for the shader, which would only bloat the generated code.
const MAX_SCALARS: u64 = 4096;

impl WgslReader<'_> {
    pub(super) fn add_constants(self, interface: &mut Interface) {
        let named = self.module.constants.iter().filter_map(|(_, constant)| {
            Some((constant.name.clone()?, evaluate(self.module, constant.ty, constant.init)?))
        });
        interface.constants.extend(named);
    }

    pub(super) fn add_overrides(self, interface: &mut Interface, values: &SortedMap<String, f64>) {
        let described = self.module.overrides.iter().filter_map(|(_, it)| {
            let name = it.name.clone()?;
            let ty = scalar(self.module.types[it.ty].inner.scalar()?)?;
            let default = || match self.module.global_expressions[it.init?] {
                // naga takes an `f16` override as a number, and not as bits.
                Expression::Literal(Literal::F16(value)) => Some(value.to_f64().to_string()),
                _ => evaluate(self.module, it.ty, it.init?)?.values.pop(),
            };
            let value = values.get(&name).map(|value| override_value(ty, *value)).or_else(default);
            let is_computed = value.is_none() && it.init.is_some();
            let scalar = if ty == Scalar::F16 { Scalar::F32 } else { ty };
            Some((
                name,
                Overridable {
                    id: it.id.map(u32::from),
                    scalar,
                    value,
                    is_computed,
                    is_pinned: false,
                },
            ))
        });
        interface.overrides.extend(described);
    }

    /// See [`EntryPoint::workgroup_size`](kernelsmith_model::EntryPoint::workgroup_size).
    pub(super) fn workgroup_size(
        self,
        interface: &mut Interface,
        entry: &naga::EntryPoint,
        settled: Option<[u32; 3]>,
    ) -> Vec<String> {
        let axis = |at: usize| {
            let Some(size) = entry.workgroup_size_overrides.and_then(|all| all[at]) else {
                return (entry.workgroup_size[at] > 0)
                    .then(|| entry.workgroup_size[at].to_string());
            };
            if let Expression::Override(handle) = self.module.global_expressions[size]
                && let Some(name) = &self.module.overrides[handle].name
                && interface.overrides.get(name).is_some_and(|it| !it.is_computed)
            {
                return Some(name.clone());
            }
            self.pin(interface, size);
            Some(settled?[at].to_string())
        };
        (0..3).map(axis).collect::<Option<_>>().unwrap_or_default()
    }

    /// Pins the overrides that `expression` is computed from.
    fn pin(self, interface: &mut Interface, expression: Handle<Expression>) {
        let mut pending = vec![expression];
        let mut seen = HashSet::new();
        while let Some(handle) = pending.pop() {
            match self.module.global_expressions[handle] {
                _ if !seen.insert(handle) => {}
                Expression::Literal(_) | Expression::Constant(_) | Expression::ZeroValue(_) => {}
                Expression::Override(handle) => {
                    let naga::Override { name, init, .. } = &self.module.overrides[handle];
                    let described =
                        name.as_ref().and_then(|name| interface.overrides.get_mut(name));
                    pending.extend(
                        init.filter(|_| described.as_ref().is_none_or(|it| it.is_computed)),
                    );
                    if let Some(described) = described {
                        described.is_pinned = true;
                    }
                }
                Expression::Unary { expr, .. } | Expression::As { expr, .. } => pending.push(expr),
                Expression::Binary { left, right, .. } => pending.extend([left, right]),
                Expression::Select { condition, accept, reject } => {
                    pending.extend([condition, accept, reject]);
                }
                Expression::Math { arg, arg1, arg2, arg3, .. } => {
                    pending.extend([Some(arg), arg1, arg2, arg3].into_iter().flatten());
                }
                _ => interface.overrides.values_mut().for_each(|it| it.is_pinned = true),
            }
        }
    }
}

/// `value` as a literal of an override's type, converted as WebGPU does it.
fn override_value(scalar: Scalar, value: f64) -> String {
    match scalar {
        Scalar::Bool => (value != 0.0 && !value.is_nan()).to_string(),
        Scalar::F16 | Scalar::F32 | Scalar::F64 => format!("{value:?}"),
        _ => (value.trunc() + 0.0).to_string(),
    }
}

/// `None` for a struct, a long array, or what depends on an override.
fn evaluate(module: &Module, ty: Handle<naga::Type>, init: Handle<Expression>) -> Option<Constant> {
    let (ty, count) = shape(module, ty, 0)?;
    let mut values = Vec::new();
    let mut pending = vec![init];
    while let Some(handle) = pending.pop() {
        match module.global_expressions[handle] {
            Expression::Literal(value) => values.push(literal(value)?),
            Expression::Constant(other) => pending.push(module.constants[other].init),
            Expression::Splat { size, value } => pending.extend(vec![value; size as usize]),
            Expression::Compose { ref components, .. } => pending.extend(components.iter().rev()),
            Expression::ZeroValue(of) => {
                let zero = if *ty.element() == Type::Scalar(Scalar::Bool) { "false" } else { "0" };
                values.extend((0..shape(module, of, 0)?.1).map(|_| zero.to_owned()));
            }
            _ => return None,
        }
    }
    (values.len() as u64 == count).then_some(Constant { ty, values })
}

/// A type as arrays with no padding, and the number of scalars in it.
fn shape(module: &Module, ty: Handle<naga::Type>, depth: usize) -> Option<(Type, u64)> {
    let one = |of| Some((Type::Scalar(scalar(of)?), 1));
    let many =
        |(of, count): (Type, u64), length: u64| (Type::Array(Box::new(of), length), count * length);
    let shape = match module.types[ty].inner {
        TypeInner::Scalar(of) => one(of)?,
        TypeInner::Vector { size, scalar } => many(one(scalar)?, size as u64),
        TypeInner::Matrix { columns, rows, scalar } => {
            many(many(one(scalar)?, rows as u64), columns as u64)
        }
        TypeInner::Array { base, size: ArraySize::Constant(length), .. }
            if depth < Type::MAX_DEPTH / 2 =>
        {
            many(shape(module, base, depth + 1)?, length.get().into())
        }
        _ => return None,
    };
    (shape.1 <= MAX_SCALARS).then_some(shape)
}

fn literal(value: Literal) -> Option<String> {
    Some(match value {
        Literal::Bool(it) => it.to_string(),
        Literal::F16(it) => format!("{:#x}", it.to_bits()),
        Literal::F32(it) => format!("{it:?}"),
        Literal::F64(it) => format!("{it:?}"),
        Literal::I16(it) => it.to_string(),
        Literal::U16(it) => it.to_string(),
        Literal::I32(it) => it.to_string(),
        Literal::U32(it) => it.to_string(),
        Literal::I64(it) => it.to_string(),
        Literal::U64(it) => it.to_string(),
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
        self.names.iter().fold(String::new(), |mut text, name| {
            write!(text, "\nvar<private> {}{name}{} = {name};", Self::PREFIX, self.annotation).ok();
            text
        })
    }

    /// What to try if naga refuses the declarations, as it does for `0xffffffff` as an `i32`.
    pub(crate) fn retries(&self) -> Vec<Self> {
        match self.names.split_at(self.names.len() / 2) {
            ([], names) if self.annotation.is_empty() => vec![Self { names, annotation: ": u32" }],
            ([], _) => Vec::new(),
            (first, second) => vec![Self::new(first), Self::new(second)],
        }
    }

    pub(crate) fn constants(module: &Module) -> impl Iterator<Item = (String, Constant)> {
        module.global_variables.iter().filter_map(|(_, variable)| {
            let name = variable.name.as_ref()?.strip_prefix(Self::PREFIX)?;
            Some((name.to_owned(), evaluate(module, variable.ty, variable.init?)?))
        })
    }
}
