//! The signatures in a baseline. Each `[[interface]]` has the keys that one has in the report.

use std::borrow::Cow;
use std::fmt;

use kernelsmith_config::file::Node;
use kernelsmith_model::json::{self, JsonText, JsonValueKind, Members, RawJson, RawJsonValue};
use kernelsmith_model::sorted::sort_by;
use kernelsmith_model::{Backend, Interface, Module, SortedMap, SortedSet};
use toml::de::DeValue;

use super::quoted::Quoted;
use super::sections::Baseline;

impl Baseline {
    pub fn interface_of(&self, backend: Backend, module: &str) -> Option<&Interface> {
        self.interfaces.get(&(backend, module.to_owned()))
    }

    pub fn into_interfaces(self) -> SortedMap<(Backend, String), Interface> {
        self.interfaces
    }

    /// Follows the sections: a kernel that only another target's section has keeps its signature.
    pub(crate) fn bless_interface(&mut self, module: &Module) {
        let Some(mut interface) = module.interface.clone() else { return };
        let key = (module.backend, module.name.clone());
        if let Some(Interface { mut kernels, types, .. }) = self.interfaces.remove(&key) {
            let recorded: SortedSet<_> = self.kernels_of(module.backend, &module.name).collect();
            kernels.retain(|name, _| recorded.contains(name));
            interface.absorb(&Interface { kernels, types, ..Interface::default() });
            interface.remove_unused_types();
        }
        self.interfaces.insert(key, interface);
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
            _ => {
                parts.insert(key.to_owned(), as_json(value.value()));
            }
        })?;
        let (Some(backend), Some(name)) = (backend, name) else {
            return node.mistake("an interface needs `backend` and `name`", None);
        };
        let interface = match json::parse(&json::to_string(&parts)) {
            Ok(interface) => interface,
            Err(why) => {
                return node
                    .mistake(&format!("this interface is damaged: {}", why.problem()), None);
            }
        };
        if self.interfaces.insert((backend, name), interface).is_some() {
            return node.mistake("this module has two interfaces", None);
        }
        Some(())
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
        DeValue::Integer(integer) => {
            json::to_string(&i64::from_str_radix(integer.as_str(), integer.radix()).ok())
        }
        DeValue::Array(array) => {
            let mut elements = Vec::new();
            for element in array {
                elements.push(as_json(element.get_ref()));
            }
            json::to_string(&elements)
        }
        DeValue::Table(table) => {
            let mut members = Vec::new();
            for (key, member) in table {
                members.push((key.get_ref().to_string(), as_json(member.get_ref())));
            }
            json::to_string(&SortedMap::from_iter(members))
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
