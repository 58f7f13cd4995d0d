//! The signatures in a baseline. Each `[[interface]]` has the keys that one has in the report.

use std::borrow::Cow;
use std::fmt;

use kernelsmith_config::file::Node;
use kernelsmith_model::json::{self, JsonText, JsonValueKind, Members, RawJson, RawJsonValue};
use kernelsmith_model::sorted::sort_by;
use kernelsmith_model::{Backend, Interface, SortedMap, SortedSet};
use toml::de::DeValue;

use super::Baseline;
use super::file::Quoted;
use crate::LintInput;

impl Baseline {
    pub fn interface_of(&self, backend: Backend, module: &str) -> Option<&Interface> {
        self.interfaces.get(&(backend, module.to_owned()))
    }

    pub fn into_interfaces(self) -> SortedMap<(Backend, String), Interface> {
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
                let recorded: SortedSet<_> =
                    self.kernels_of(module.backend, &module.name).collect();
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
        let mut parts = SortedMap::new();
        node.fields("key", KEYS, |key, value| match key {
            "backend" => backend = value.read(),
            "name" => name = value.read(),
            _ => drop(parts.insert(key.to_owned(), as_json(value.value()))),
        })?;
        let Some(key) = backend.zip(name) else {
            return node.mistake("an interface needs `backend` and `name`", None);
        };
        match json::parse(&json::to_string(&parts)).map(|it| self.interfaces.insert(key, it)) {
            Ok(None) => Some(()),
            Ok(Some(_)) => node.mistake("this module has two interfaces", None),
            Err(why) => {
                node.mistake(&format!("this interface is damaged: {}", why.problem()), None)
            }
        }
    }

    /// With a line for each kernel, variable, function and type.
    pub(super) fn write_interfaces(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for ((backend, name), interface) in &self.interfaces {
            writeln!(f, "\n[[interface]]\nbackend = \"{backend}\"\nname = {}", Quoted(name))?;
            let text = json::to_string(interface);
            let parts = RawJson::parse(&text).map_err(|_| fmt::Error)?;
            for (part, entries) in sorted_members(parts.value())? {
                writeln!(f, "\n[interface.{part}]")?;
                for (name, value) in sorted_members(entries)? {
                    writeln!(f, "{} = {}", Quoted(&name), as_toml(value)?)?;
                }
            }
        }
        Ok(())
    }
}

/// What an interface never has, such as a date, becomes `null` and is refused as that.
fn as_json(value: &DeValue<'_>) -> JsonText {
    JsonText(match value {
        DeValue::String(text) => json::to_string(&text.as_ref()),
        DeValue::Boolean(flag) => json::to_string(flag),
        DeValue::Integer(it) => json::to_string(&i64::from_str_radix(it.as_str(), it.radix()).ok()),
        DeValue::Array(all) => {
            json::to_string(&all.iter().map(|it| as_json(it.get_ref())).collect::<Vec<_>>())
        }
        DeValue::Table(all) => {
            let mut members = SortedMap::new();
            for (key, member) in all {
                members.insert(key.get_ref().to_string(), as_json(member.get_ref()));
            }
            json::to_string(&members)
        }
        _ => "null".to_owned(),
    })
}

fn sorted_members<'text, 'raw>(
    object: RawJsonValue<'text, 'raw>,
) -> Result<Vec<(Cow<'text, str>, RawJsonValue<'text, 'raw>)>, fmt::Error> {
    let mut members = Members::of(object).map_err(|_| fmt::Error)?.all;
    sort_by(&mut members, |a, b| a.0.cmp(&b.0));
    Ok(members)
}

/// A value as TOML, on one line.
fn as_toml(value: RawJsonValue<'_, '_>) -> Result<String, fmt::Error> {
    let mut parts = Vec::new();
    match value.kind() {
        JsonValueKind::String => {
            Ok(Quoted(&value.to_unquoted_string_str().map_err(|_| fmt::Error)?).to_string())
        }
        JsonValueKind::Array => {
            for element in value.to_array().map_err(|_| fmt::Error)? {
                parts.push(as_toml(element)?);
            }
            Ok(format!("[{}]", parts.join(", ")))
        }
        JsonValueKind::Object => {
            for (key, member) in sorted_members(value)? {
                // TOML has no null, and a missing key reads back as `None`.
                if !member.kind().is_null() {
                    parts.push(format!("{key} = {}", as_toml(member)?));
                }
            }
            Ok(format!("{{ {} }}", parts.join(", ")))
        }
        _ => Ok(value.as_raw_str().to_owned()),
    }
}
