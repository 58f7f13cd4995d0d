//! The variables that an export was made with.
//!
//! A manifest is committed and published, so it has a digest of each value and never the value. A
//! path that a variable gave is stored by that variable's name.

use std::path::{Path, PathBuf};

use kernelsmith_backend::Backends;
use kernelsmith_backend::c::flags;
use kernelsmith_context::{Context, Role, Variable, Workspace, variables};
use kernelsmith_model::{Backend, Digest, SortedMap, SortedSet};

use super::manifest::ExportedModule;

/// The variables that give the backend's compiler more flags or include folders.
fn of_backend(backends: Backends, backend: Backend) -> impl Iterator<Item = &'static Variable> {
    let all = backends.driver(backend).map_or(&[][..], |driver| driver.variables);
    all.iter().filter(|it| matches!(it.role, Role::Flags | Role::Tuning | Role::IncludePath))
}

/// The value of each of the backend's variables that is set, by its name.
pub(super) fn current(
    backends: Backends,
    context: &Context,
    backend: Backend,
) -> SortedMap<String, String> {
    let with_value = |variable| Some((Variable::to_string(variable), context.env.text(variable)?));
    of_backend(backends, backend).filter_map(with_value).collect()
}

/// `None` if the value has nothing that an export depends on.
fn digest(variable: &Variable, value: &str) -> Option<String> {
    let words = match variable.role {
        Role::IncludePath => vec![value.to_owned()],
        _ => without_machine_flags(&flags::split(value)),
    };
    (!words.is_empty()).then(|| Digest::of_bytes(words.join("\n").as_bytes()).to_string())
}

/// An export serves whichever compilers a machine has, so the flags that choose the host compiler
/// and the number of threads do not count. conda sets one in every environment that has nvcc.
fn without_machine_flags(words: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut words = flags::without(words, &["-t", "--threads"]).into_iter();
    while let Some(word) = words.next() {
        let name = word.split('=').next().unwrap_or_default().trim_start_matches('-');
        match name {
            "ccbin" | "compiler-bindir" if !word.contains('=') => drop(words.next()),
            "ccbin" | "compiler-bindir" | "allow-unsupported-compiler" => {}
            _ => kept.push(word),
        }
    }
    kept
}

/// The portable folders of a list such as `CPATH`.
pub(super) fn folders_in(list: &str, workspace: &Workspace) -> Vec<String> {
    std::env::split_paths(list).map(|folder| workspace.portable(folder)).collect()
}

impl ExportedModule {
    /// Records those of `values` that have had an effect on the module.
    pub(super) fn record_variables(
        &mut self,
        backends: Backends,
        values: &SortedMap<String, String>,
        workspace: &Workspace,
    ) {
        for variable in of_backend(backends, self.module.backend) {
            let Some(value) = values.get(&*variable.name) else { continue };
            if variable.role == Role::IncludePath {
                let folders = folders_in(value, workspace);
                if !folders.iter().any(|folder| self.has_header_in(folder)) {
                    for folder in &folders {
                        self.forget_folder(folder);
                    }
                    continue;
                }
            }
            if let Some(digest) = digest(variable, value) {
                self.variables.insert(variable.to_string(), digest);
            }
        }
    }

    /// Whether `folder` has one of the user's headers, or a file that was looked for.
    fn has_header_in(&self, folder: &str) -> bool {
        let names = self.headers().chain(&self.probed);
        let names: SortedSet<_> = names.map(|file| Path::new(file).file_name()).collect();
        let mut found = self.headers().chain(&self.passed_over).map(Path::new);
        found.any(|file| file.starts_with(folder) && names.contains(&file.file_name()))
    }

    /// Forgets a folder of this machine that only a variable has put on the search path.
    fn forget_folder(&mut self, folder: &str) {
        let mut settings = self.settings.values().flat_map(SortedMap::values);
        if Path::new(folder).is_absolute() && !settings.any(|it| it.0.contains(folder)) {
            self.folders.remove(folder);
            self.listings.remove(folder);
            self.passed_over.retain(|file| !Path::new(file).starts_with(folder));
        }
    }

    /// How the variables differ from those that had an effect on the module.
    pub(super) fn other_variables(&self, backends: Backends, context: &Context) -> Vec<String> {
        let difference = |variable: &Variable| {
            let now = context.env.text(variable).and_then(|value| digest(variable, &value));
            let how = match (now.as_ref(), self.variables.get(&*variable.name)) {
                (now, then) if now == then => return None,
                // Whether it has an effect now depends on the headers in its folders.
                (_, None) if variable.role == Role::IncludePath => return None,
                (_, None) => "is set, and was not",
                (None, _) => "is not set, and was",
                _ => "has another value",
            };
            Some(format!("{variable} {how}"))
        };
        of_backend(backends, self.module.backend).filter_map(difference).collect()
    }
}

/// The start of a string in the manifest's JSON, as it is on this machine and as it is stored.
struct Spelling {
    local: String,
    stored: String,
}

/// `json` without this machine's paths that came from the `recorded` variables.
pub(super) fn with_stored_paths(
    backends: Backends,
    json: String,
    recorded: &SortedSet<&str>,
    context: &Context,
) -> String {
    let spellings = spellings(backends, context, |variable| recorded.contains(&*variable.name));
    spellings.iter().fold(json, |json, it| json.replace(&it.local, &it.stored))
}

/// The reverse of [`with_stored_paths`], for the variables that are set.
pub(super) fn with_local_paths(backends: Backends, json: String, context: &Context) -> String {
    if !json.contains("\"${") {
        return json;
    }
    spellings(backends, context, |_| true)
        .iter()
        .fold(json, |json, it| json.replace(&it.stored, &it.local))
}

fn spellings(
    backends: Backends,
    context: &Context,
    counts: impl Fn(&Variable) -> bool,
) -> Vec<Spelling> {
    let in_json = |path: &Path| {
        let portable = context.workspace.portable(path);
        let quoted = kernelsmith_model::json::to_string(&portable);
        Path::new(&portable).is_absolute().then(|| quoted[1..quoted.len() - 1].to_owned())
    };
    let mut spellings = Vec::new();
    for variable in Backend::ALL
        .iter()
        .copied()
        .flat_map(|backend| of_backend(backends, backend))
        .filter(|it| counts(it))
    {
        for (number, path) in paths_in(variable, context).iter().enumerate() {
            let Some(path) = in_json(path) else { continue };
            spellings.extend(['/', '"'].map(|end| Spelling {
                local: format!("\"{path}{end}"),
                stored: format!("\"${{{variable}:{number}}}{end}"),
            }));
        }
    }
    // The locations in a toolkit's headers. These are only shown, and never opened.
    if let Some(home) = context.env.path(&variables::HOME).as_deref().and_then(in_json) {
        let local = format!("\"file\": \"{home}/");
        spellings.push(Spelling { local, stored: "\"file\": \"${HOME}/".to_owned() });
    }
    spellings
}

/// The files and folders that `variable` may name.
fn paths_in(variable: &Variable, context: &Context) -> Vec<PathBuf> {
    if variable.role == Role::IncludePath {
        return context.env.paths(variable);
    }
    let value = context.env.text(variable).unwrap_or_default();
    let words = without_machine_flags(&flags::split(&value));
    let pieces = words.iter().flat_map(|word| word.split(['=', ',', '@']));
    let mut paths = Vec::new();
    for piece in pieces.map(|it| it.trim_start_matches("-I").trim_start_matches("-isystem")) {
        let path = Path::new(piece);
        // The headers beside a forced include are found too.
        let folder = if path.is_file() { path.parent().unwrap_or(path) } else { path };
        paths.push(folder.to_owned());
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_choice_of_the_host_compiler_and_of_threads_is_not_part_of_an_export() {
        for (value, kept) in [
            ("-ccbin=/env/bin/c++", ""),
            ("-O3 --compiler-bindir /env/bin -t 4 -DA=1", "-O3 -DA=1"),
            ("-allow-unsupported-compiler -Xcompiler -fPIC", "-Xcompiler -fPIC"),
        ] {
            assert_eq!(without_machine_flags(&flags::split(value)).join(" "), kept);
        }
    }
}
