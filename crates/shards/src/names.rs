//! Renames the compiler-generated symbols, which differ from shard to shard.

use std::collections::HashMap;

use kernelsmith_model::Digest;
use kernelsmith_nvidia::ptx::parts::Part;

use crate::unshardable::Unshardable;

/// The namespaces that nvcc invents, each with the module id at the end of its name.
const SCOPES: [&str; 2] = ["_INTERNAL", "_GLOBAL__N_"];

fn mangled(scope: &str, module_id: &str) -> String {
    format!("{}{scope}{module_id}", scope.len() + module_id.len())
}

/// `text` with its symbols as they would be in any shard of the file.
pub fn without_module_id(text: &str, module_id: &str) -> String {
    let [internal, anonymous] = SCOPES;
    text.replace(&mangled(internal, module_id), &mangled(internal, ""))
        .replace(&mangled(anonymous, module_id), &mangled(anonymous, ""))
}

/// Gives the symbols of anonymous namespaces and `static` functions the whole file's module id. An id
/// holds the name of the first definition, which a shard may lack.
pub fn with_module_id(ptx: &str, own: &str, whole: &str) -> Result<String, Unshardable> {
    let mut ptx = ptx.to_owned();
    let mut left = ptx.matches(own).count();
    for scope in SCOPES {
        left = left.saturating_sub(ptx.matches(&mangled(scope, own)).count());
        ptx = ptx.replace(&mangled(scope, own), &mangled(scope, whole));
    }
    if left == 0 { Ok(ptx) } else { Err("a symbol holds the module's id in an unknown way".into()) }
}

/// Names each string by its content, where the compiler numbered it: `$str$1`, `__unnamed_1`.
/// `None` if there are no such strings.
pub fn with_strings_by_content(ptx: &str, parts: &[Part]) -> Result<Option<String>, Unshardable> {
    let mut new_names = HashMap::new();
    // How many strings so far have each content.
    let mut counts = HashMap::new();
    for part in parts {
        if !is_generated(&part.name) {
            continue;
        }
        let content = ptx[part.range.clone()].replacen(&part.name, "", 1);
        if !content.starts_with(".global .align 1 .b8") {
            return Err(format!("`{}` has a generated name, and is not a string", part.name).into());
        }
        let digest = Digest::of_bytes(content.as_bytes());
        let count = counts.entry(digest).or_insert(0);
        new_names.insert(part.name.as_str(), format!("$str${digest:.16}_{count}"));
        *count += 1;
    }
    if new_names.is_empty() {
        return Ok(None);
    }
    Ok(Some(renamed(ptx, &new_names)))
}

/// Whether the compiler gives this name to a string.
pub fn is_generated(name: &str) -> bool {
    name == "$str" || name.starts_with("$str$") || name.starts_with("__unnamed_")
}

fn renamed(ptx: &str, names: &HashMap<&str, String>) -> String {
    let bytes = ptx.as_bytes();
    let length = ptx.len();
    let mut renamed = String::with_capacity(length);
    let mut copied = 0;
    let mut at = 0;
    while at < length {
        let start = at;
        while at < length
            && matches!(bytes[at], b'a'..=b'z' | b'0'..=b'9' | b'_' | b'A'..=b'Z' | b'$' | b'%' | 128..)
        {
            at += 1;
        }
        if matches!(bytes[start], b'$' | b'_')
            && let Some(name) = names.get(&ptx[start..at])
        {
            renamed.push_str(&ptx[copied..start]);
            renamed.push_str(name);
            copied = at;
        }
        at += 1;
    }
    renamed + &ptx[copied..]
}
