//! `spirv-requirements`: a module that asks more of a device than the policy allows.

use kernelsmith_config::Lint;
use kernelsmith_model::{Image, Level, Module, suggestion};

use crate::breach::Breach;
use crate::definition::{Check, Definition};

/// The rule finds nothing until the policy lists what is allowed.
pub(super) const RULE: Definition =
    Definition { level: Level::Warn, limit: 0, check: Check::Image(check) };

fn check(module: &Module, image: &Image, lint: &Lint) -> Vec<Breach> {
    let Some(spirv) = &image.spirv else { return Vec::new() };
    let mut breaches = Vec::new();
    let mut add = |what: String, help: String| {
        let message = format!("`{}` needs {what} on {}", module.name, image.target);
        breaches.push(Breach { message, help: Some(help), location: None });
    };
    if let Some(highest) = lint.version
        && spirv.version > highest
    {
        let help =
            format!("the policy allows {highest}; build for an older version, or raise `version`");
        add(format!("SPIR-V {}", spirv.version), help);
    }
    let mut check_list = |noun: &str, key: &str, needed: &[String], allowed: &[String]| {
        for name in needed {
            if !has(allowed, name) {
                add(format!("the {noun} {name}"), advice(name, key, needed, allowed, image));
            }
        }
    };
    if let Some(allowed) = &lint.capabilities {
        check_list("capability", "capabilities", &spirv.capabilities, allowed);
    }
    if let Some(allowed) = &lint.extensions {
        check_list("extension", "extensions", &spirv.extensions, allowed);
    }
    breaches
}

/// For `name`, which is `needed` and is not among those that the policy's `key` has `allowed`.
fn advice(name: &str, key: &str, needed: &[String], allowed: &[String], image: &Image) -> String {
    let mut unneeded = Vec::new();
    for listed in allowed {
        if !has(needed, listed) {
            unneeded.push(listed.as_str());
        }
    }
    if let Some(near) = suggestion(name, unneeded) {
        return format!(
            "`{key}` has `{near}`, which is another name; add \"{name}\" if your devices have it"
        );
    }
    format!("{}if all your devices have it, add \"{name}\" to `{key}`", cause(name, image))
}

fn has(list: &[String], name: &str) -> bool {
    list.iter().any(|listed| listed.eq_ignore_ascii_case(name))
}

/// `Float64` is the one capability that a kernel often needs by accident.
fn cause(name: &str, image: &Image) -> String {
    let stray = image.kernels.iter().find(|kernel| kernel.double_operations > Some(0));
    match stray {
        Some(kernel) if name == "Float64" => format!(
            "`{}` computes in double precision, perhaps because a constant lacks its `f` suffix; or, ",
            kernel.short_name()
        ),
        _ => String::new(),
    }
}
