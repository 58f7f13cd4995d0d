//! The names of all builds of the script, which share one policy file.
//!
//! A build cannot see the builds that run after it. So the names come from the `builds` setting, or
//! else from the script's text. They only decide whether a warning is given.

use kernelsmith_context::Context;
use kernelsmith_model::{ErrorCode, SortedSet};

use crate::{DEFAULT_NAME, Written, cargo_manifest, file, is_identifier};

/// `own` is the name of this build, and `declared` the `builds` setting.
pub fn names(context: &Context, own: &str, declared: &[Written<String>]) -> SortedSet<String> {
    let mut names: SortedSet<_> = declared.iter().map(|name| name.value.clone()).collect();
    match declared.first() {
        None => names.extend(script(context).iter().flat_map(|text| in_script(text))),
        Some(first) if !names.contains(own) => {
            first.origin.warn(context, format_args!("`builds` lacks this build, `{own}`"));
        }
        Some(_) => {}
    }
    names.insert(own.to_owned());
    names
}

/// The argument of each `.dir("…")` in the crate's build script.
pub(crate) fn source_folders(context: &Context) -> Vec<String> {
    let code = without_comments(&script(context).unwrap_or_default());
    let arguments = code.split(".dir(").skip(1).map(str::trim_start);
    let literals = arguments.filter_map(|rest| rest.strip_prefix('"')?.split('"').next());
    literals.map(|folder| context.workspace.tidy(folder)).collect()
}

fn without_comments(text: &str) -> String {
    text.lines().filter_map(|line| line.split("//").next()).collect()
}

fn script(context: &Context) -> Option<String> {
    let root = &context.workspace.root;
    let chosen = cargo_manifest::read(root, |manifest| {
        Some(cargo_manifest::at(manifest, "package.build")?.as_str()?.to_owned())
    });
    let path = root.join(chosen.flatten().as_deref().unwrap_or("build.rs"));
    file::read_text(&path, ErrorCode::Io).ok()
}

/// The argument of each `.name("…")`. If a name is computed, as in a loop, any string may be one.
fn in_script(text: &str) -> Vec<String> {
    let code = without_comments(text);
    let arguments = code.split(".name(").skip(1).map(str::trim_start);
    let arguments: Vec<_> = arguments.filter(|rest| !rest.starts_with(')')).collect();
    let literals = arguments.iter().map(|rest| rest.strip_prefix('"')?.split('"').next());
    let mut names: Vec<_> =
        literals.collect::<Option<_>>().unwrap_or_else(|| code.split('"').collect());
    if code.matches("run()").count() > arguments.len() {
        names.push(DEFAULT_NAME);
    }
    let valid = names.into_iter().filter(|name| is_identifier(&name.replace('-', "_")));
    valid.map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_names_its_builds_directly_in_a_loop_or_not_at_all() {
        for (script, names) in [
            (r#"Build::new().dir("gpu").run();"#, &["kernels"][..]),
            (r#"Build::new().name("moe").dir("gpu").run(); // b.name("old").run()"#, &["moe"]),
            ("a.name(\n\"moe\"\n).try_run(); b.run(); entry.name();", &["moe", "kernels"]),
            (
                r#"for it in ["a-1", "b"] { Build::new().name(it).dir("x/y").run(); }"#,
                &["a-1", "b"],
            ),
            ("helper::build_all();", &[]),
        ] {
            assert_eq!(in_script(script), names, "{script}");
        }
    }
}
