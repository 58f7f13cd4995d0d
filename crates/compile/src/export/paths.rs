//! A manifest stores a path that a variable gave by that variable's name, as in `${CPATH:0}/a.h`.

use std::path::{Path, PathBuf};

use kernelsmith_context::variables::HOME;
use kernelsmith_context::{Context, Role, Variable, Workspace};
use kernelsmith_model::json;

use super::variables::flags_that_count;

/// The start of a string in the manifest's JSON, as it is on this machine and as it is stored.
struct Spelling {
    local: String,
    stored: String,
}

/// `json` without this machine's paths that came from `variables`.
pub(super) fn abbreviate(mut json: String, variables: &[Variable], context: &Context) -> String {
    for Spelling { local, stored } in &spellings(variables, context) {
        json = json.replace(local, stored);
    }
    json
}

/// The reverse of [`abbreviate`], for those of `variables` that are set. Returns whether `json`
/// has changed.
pub(super) fn expand(json: &mut String, variables: &[Variable], context: &Context) -> bool {
    if !json.contains("\"${") {
        return false;
    }
    let mut has_changed = false;
    for Spelling { local, stored } in &spellings(variables, context) {
        let expanded = json.replace(stored, local);
        has_changed |= expanded != *json;
        *json = expanded;
    }
    has_changed
}

fn spellings(variables: &[Variable], context: &Context) -> Vec<Spelling> {
    let mut spellings = Vec::new();
    for variable in variables {
        for (number, path) in paths_in(variable, context).iter().enumerate() {
            let Some(path) = as_in_json(path, &context.workspace) else { continue };
            // What is below the path, and the path itself.
            for end in ['/', '"'] {
                spellings.push(Spelling {
                    local: format!("\"{path}{end}"),
                    stored: format!("\"${{{variable}:{number}}}{end}"),
                });
            }
        }
    }
    // The locations in a toolkit's headers. These are only shown, and never opened.
    if let Some(home) = context.env.path(&HOME)
        && let Some(home) = as_in_json(&home, &context.workspace)
    {
        let local = format!("\"file\": \"{home}/");
        spellings.push(Spelling { local, stored: "\"file\": \"${HOME}/".to_owned() });
    }
    spellings
}

/// `path` as JSON has it, without the quotes. `None` if it is the same on every machine.
fn as_in_json(path: &Path, workspace: &Workspace) -> Option<String> {
    let portable = workspace.portable(path);
    if !Path::new(&portable).is_absolute() {
        return None;
    }
    let quoted = json::to_string(&portable);
    Some(quoted[1..quoted.len() - 1].to_owned())
}

/// The files and folders that `variable` may name.
fn paths_in(variable: &Variable, context: &Context) -> Vec<PathBuf> {
    if variable.role == Role::IncludePath {
        return context.env.paths(variable);
    }
    let value = context.env.text(variable).unwrap_or_default();
    let mut paths = Vec::new();
    for flag in &flags_that_count(&value) {
        for piece in flag.split(['=', ',', '@']) {
            let path = Path::new(piece.trim_start_matches("-I").trim_start_matches("-isystem"));
            // The headers beside a forced include are found too.
            let folder = if path.is_file() { path.parent().unwrap_or(path) } else { path };
            paths.push(folder.to_owned());
        }
    }
    paths
}
