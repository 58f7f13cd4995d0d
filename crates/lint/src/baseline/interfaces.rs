//! The signatures in a baseline. Each `[[interface]]` has the keys that one has in the report.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use kernelsmith_config::file::Node;
use kernelsmith_model::{Backend, Interface};
use serde_json::{Map, Value};
use toml::de::DeValue;

use super::Baseline;
use super::file::Quoted;
use crate::LintInput;

impl Baseline {
    pub fn interface_of(&self, backend: Backend, module: &str) -> Option<&Interface> {
        self.interfaces.get(&(backend, module.to_owned()))
    }

    pub fn into_interfaces(self) -> BTreeMap<(Backend, String), Interface> {
        self.interfaces
    }

    pub fn remove_interface(&mut self, backend: Backend, module: &str) {
        self.interfaces.remove(&(backend, module.to_owned()));
    }

    /// Follows the sections: a kernel that only another target's section has keeps its signature.
    pub(super) fn bless_interfaces(&mut self, input: LintInput<'_>) {
        for module in input.modules {
            let Some(mut interface) = module.interface.clone() else { continue };
            let key = (module.backend, module.name.clone());
            let before = self.interfaces.remove(&key);
            if let Some(Interface { mut kernels, types, .. }) = before {
                let recorded: BTreeSet<_> = self.kernels_of(module.backend, &module.name).collect();
                kernels.retain(|name, _| recorded.contains(name));
                interface.absorb(&Interface { kernels, types, ..Interface::default() });
                interface.remove_unused_types();
            }
            self.interfaces.insert(key, interface);
        }
    }

    pub(super) fn read_interface(&mut self, node: Node<'_>) -> Option<()> {
        const KEYS: &[&str] = &[
            "backend",
            "name",
            "kernels",
            "variables",
            "functions",
            "entry_points",
            "resources",
            "blocks",
            "constants",
            "overrides",
            "types",
            "left_out",
        ];
        let mut backend = None;
        let mut name = None;
        let mut parts = Map::new();
        node.fields("key", KEYS, |key, value| match key {
            "backend" => backend = value.read(),
            "name" => name = value.read(),
            _ => drop(parts.insert(key.to_owned(), as_json(value.value()))),
        })?;
        let Some(key) = backend.zip(name) else {
            return node.mistake("an interface needs `backend` and `name`", None);
        };
        match serde_json::from_value(parts.into()).map(|it| self.interfaces.insert(key, it)) {
            Ok(None) => Some(()),
            Ok(Some(_)) => node.mistake("this module has two interfaces", None),
            Err(why) => node.mistake(&format!("this interface is damaged: {why}"), None),
        }
    }

    /// With a line for each kernel, variable, function and type.
    pub(super) fn write_interfaces(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for ((backend, name), interface) in &self.interfaces {
            writeln!(f, "\n[[interface]]\nbackend = \"{backend}\"\nname = {}", Quoted(name))?;
            let parts = serde_json::to_value(interface).map_err(|_| fmt::Error)?;
            for (part, entries) in parts.as_object().into_iter().flatten() {
                writeln!(f, "\n[interface.{part}]")?;
                for (name, value) in entries.as_object().into_iter().flatten() {
                    writeln!(f, "{} = {}", Quoted(name), Inline(value))?;
                }
            }
        }
        Ok(())
    }
}

/// What an interface never has, such as a date, becomes `null` and is refused as that.
fn as_json(value: &DeValue<'_>) -> Value {
    match value {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Boolean(flag) => (*flag).into(),
        DeValue::Integer(it) => i64::from_str_radix(it.as_str(), it.radix()).ok().into(),
        DeValue::Array(all) => all.iter().map(|it| as_json(it.get_ref())).collect(),
        DeValue::Table(all) => {
            all.iter().map(|(key, it)| (key.get_ref().as_ref(), as_json(it.get_ref()))).collect()
        }
        _ => Value::Null,
    }
}

/// A value as TOML, on one line.
struct Inline<'a>(&'a Value);

impl fmt::Display for Inline<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Value::String(text) => Quoted(text).fmt(f),
            Value::Array(all) => write!(
                f,
                "[{}]",
                all.iter().map(|it| Inline(it).to_string()).collect::<Vec<_>>().join(", ")
            ),
            Value::Object(all) => {
                // TOML has no null, and a missing key reads back as `None`.
                let set = all.iter().filter(|(_, it)| !it.is_null());
                let entries: Vec<_> =
                    set.map(|(key, it)| format!("{key} = {}", Inline(it))).collect();
                write!(f, "{{ {} }}", entries.join(", "))
            }
            other => other.fmt(f),
        }
    }
}
