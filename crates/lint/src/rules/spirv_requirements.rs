//! `spirv-requirements`: a module that asks more of a device than the policy allows.

use kernelsmith_config::Lint;
use kernelsmith_model::{Image, Level, Module, suggestion};

use super::{Breach, Check, Definition};

/// The rule finds nothing until the policy lists what is allowed.
pub(super) const RULE: Definition =
    Definition { level: Level::Warn, limit: 0, check: Check::Image(check) };

fn check(module: &Module, image: &Image, lint: &Lint) -> Vec<Breach> {
    let Some(spirv) = &image.spirv else { return Vec::new() };
    let breach = |what: String, help: String| Breach {
        message: format!("`{}` needs {what} on {}", module.name, image.target),
        help: Some(help),
        location: None,
    };
    let too_new = lint.version.filter(|&highest| spirv.version > highest).map(|highest| {
        breach(
            format!("SPIR-V {}", spirv.version),
            format!("the policy allows {highest}; build for an older version, or raise `version`"),
        )
    });
    let lists = [
        ("capability", "capabilities", &spirv.capabilities, &lint.capabilities),
        ("extension", "extensions", &spirv.extensions, &lint.extensions),
    ];
    let unlisted = lists.into_iter().flat_map(|(noun, key, needed, allowed)| {
        let is_unlisted = move |name: &&String| allowed.as_ref().is_some_and(|list| !has(list, name));
        needed.iter().filter(is_unlisted).map(move |name| {
            let idle = allowed.iter().flatten().filter(|listed| !has(needed, listed));
            let help = match suggestion(name, idle.map(String::as_str)) {
                Some(near) => format!("`{key}` has `{near}`, which is another name; add \"{name}\" if your devices have it"),
                None => format!("{}if all your devices have it, add \"{name}\" to `{key}`", cause(name, image)),
            };
            breach(format!("the {noun} {name}"), help)
        })
    });
    too_new.into_iter().chain(unlisted).collect()
}

fn has(list: &[String], name: &str) -> bool {
    list.iter().any(|listed| listed.eq_ignore_ascii_case(name))
}

/// `Float64` is the one capability that a kernel often needs by accident.
fn cause(name: &str, image: &Image) -> String {
    let stray = image.kernels.iter().find(|kernel| kernel.double_operations > Some(0));
    match stray.filter(|_| name == "Float64") {
        Some(kernel) => format!(
            "`{}` computes in double precision, perhaps because a constant lacks its `f` suffix; or, ",
            kernel.short_name()
        ),
        None => String::new(),
    }
}
