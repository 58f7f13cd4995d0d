//! The user's own types in place of generated ones, and the structs that hold them.

use std::fmt::Write;

use kernelsmith_config::Written;
use kernelsmith_model::{Definition, SortedMap, SortedSet, Type, UnknownName, vectors};

use super::bound::BoundModule;
use super::names;
use super::pool::Scope;
use super::representation::Slot;
use crate::writer::Writer;

/// The path of each of the user's types, by the name that the settings give.
pub(super) type UserTypes = SortedMap<String, Written<String>>;

/// The key for what the source calls `name`: that itself, or its name in the generated code.
pub(super) fn key_for<'a>(name: &str, mapped: &'a UserTypes) -> Option<&'a str> {
    if mapped.is_empty() {
        return None;
    }
    for wanted in [name, &names::of_type(name)] {
        if let Some(key) = mapped.keys().find(|key| *key == wanted) {
            return Some(key);
        }
    }
    None
}

/// A warning for each of `mapped` that stands for no type of `modules`.
pub(super) fn unused(mapped: &UserTypes, modules: &[BoundModule<'_>]) -> Vec<String> {
    let mut known = Vec::new();
    for BoundModule { interface, .. } in modules {
        let mut types: Vec<_> = interface.used_types().collect();
        for definition in interface.types.values() {
            for field in definition.fields() {
                types.push(&field.ty);
            }
        }
        for ty in types {
            if let Type::Named(name) = ty.element()
                && !matches!(interface.types.get(name), Some(Definition::Block(_)))
            {
                known.push(name.as_str());
            }
        }
    }
    let known = SortedSet::from_iter(known);
    let mut warnings = Vec::new();
    for (key, path) in mapped {
        // A table of a library's vectors may list more than the shaders have.
        if vectors::size(key).is_some()
            || known.iter().any(|name| key_for(name, mapped) == Some(key))
        {
            continue;
        }
        let mut warning = format!(
            "{}: `{key}` under [types] has no effect: no kernel or host function uses a struct, union \
             or enum of that name, and a typedef goes by its type's name",
            path.origin
        );
        if let Err(unknown) = UnknownName::find("type", key, known.as_slice())
            && unknown.help().ends_with('?')
        {
            write!(warning, "; {}", unknown.help()).ok();
        }
        warnings.push(warning);
    }
    warnings
}

/// The user's types that a record holds by value, at any depth. Their traits are not known here, so
/// the record has each trait on the condition that they have it.
#[derive(Default)]
pub(super) struct HeldTypes<'a>(SortedSet<&'a str>);

impl<'a> HeldTypes<'a> {
    pub(super) fn of(definition: &'a Definition, scope: &Scope<'a>) -> Self {
        let mut held = SortedSet::new();
        let mut seen = SortedSet::new();
        let mut pending = vec![definition];
        while let Some(definition) = pending.pop() {
            for field in definition.fields() {
                let Some(name) = field.ty.held() else { continue };
                if let Some(path) = scope.user_type(name) {
                    held.insert(path);
                } else if seen.insert(name) {
                    pending.extend(scope.table().types.get(name));
                }
            }
        }
        Self(held)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The head of an impl of `of` for `ty`. Without `for<'a>`, a bound that fails would be an error.
    pub(super) fn impl_head(&self, of: &str, ty: &str) -> String {
        let mut head = format!("impl {of} for {ty}");
        let bounds = match of {
            COPY | CLONE => COPY.to_owned(),
            _ => format!("{COPY} + {of}"),
        };
        let mut separator = " where";
        for path in &self.0 {
            write!(head, "{separator} for<'a> {path}: {bounds}").ok();
            separator = ",";
        }
        head
    }

    /// What `derive` would write for the struct `name`. Braces copy a field, which may be unaligned.
    pub(super) fn write_derives(
        &self,
        code: &mut Writer,
        name: &str,
        slots: &[Slot],
        is_comparable: bool,
    ) {
        code.line(format_args!("{} {{}}", self.impl_head(COPY, name)));
        code.block(self.impl_head(CLONE, name), "fn clone(&self) -> Self { *self }");
        let mut shown = String::new();
        let mut compared = Vec::new();
        for Slot { name: field, .. } in slots {
            write!(shown, ".field({:?}, &{{ self.{field} }})", field.trim_start_matches("r#")).ok();
            compared.push(format!("({{ self.{field} }} == {{ other.{field} }})"));
        }
        code.open(self.impl_head("::core::fmt::Debug", name));
        code.block(
            "fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result",
            format_args!("f.debug_struct({name:?}){shown}.finish()"),
        );
        code.close();
        if is_comparable {
            code.undocumented()
                .attribute("allow(unused_parens, clippy::float_cmp)")
                .open(self.impl_head("::core::cmp::PartialEq", name));
            code.block("fn eq(&self, other: &Self) -> bool", compared.join(" && "));
            code.close();
        }
    }
}

const COPY: &str = "::core::marker::Copy";
const CLONE: &str = "::core::clone::Clone";
