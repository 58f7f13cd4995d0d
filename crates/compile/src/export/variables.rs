//! The variables that an export was made with.
//!
//! A manifest is committed and published, so it has a digest of each value and never the value.

use std::path::Path;

use kernelsmith_backend::Backends;
use kernelsmith_backend::c::flags;
use kernelsmith_context::{Context, Role, Variable, Workspace};
use kernelsmith_model::{Backend, Digest, SortedSet};

use super::manifest::ExportedModule;

/// The variables of all backends that list folders. Every other one that a manifest records holds
/// flags. This gives the role of a variable whose backend's Cargo feature is off.
pub const INCLUDE_PATHS: &[&str] = &["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "INCLUDE"];

/// The variables that give the backend's compiler more flags or include folders. `None` if the
/// backend's Cargo feature is off.
fn of_driver(backends: Backends, backend: Backend) -> Option<Vec<Variable>> {
    let mut variables = Vec::new();
    for variable in backends.driver(backend).ok()?.variables {
        if matches!(variable.role, Role::Flags | Role::Tuning | Role::IncludePath) {
            variables.push(variable.clone());
        }
    }
    Some(variables)
}

/// As [`of_driver`], for all backends whose features are on.
pub(super) fn of_drivers(backends: Backends) -> Vec<Variable> {
    let mut all = Vec::new();
    for &backend in Backend::ALL {
        all.append(&mut of_driver(backends, backend).unwrap_or_default());
    }
    all
}

/// The variables that `entries` record for backends whose Cargo features are off.
pub(super) fn without_driver(backends: Backends, entries: &[ExportedModule]) -> Vec<Variable> {
    let mut all = Vec::new();
    for entry in entries {
        if backends.driver(entry.module.backend).is_ok() {
            continue;
        }
        for variable in entry.relevant_variables(backends) {
            if !all.contains(&variable) {
                all.push(variable);
            }
        }
    }
    all
}

/// `None` if the value has nothing that an export depends on.
fn digest(variable: &Variable, value: &str) -> Option<String> {
    let words = match variable.role {
        Role::IncludePath => vec![value.to_owned()],
        _ => flags_that_count(value),
    };
    if words.is_empty() {
        return None;
    }
    Some(Digest::of_bytes(words.join("\n").as_bytes()).to_string())
}

/// An export serves whichever compilers a machine has, so the flags that choose the host compiler
/// and the number of threads do not count. conda sets one in every environment that has nvcc.
/// Architectures are compared as targets.
pub(super) fn flags_that_count(value: &str) -> Vec<String> {
    let mut kept = Vec::new();
    let mut words = flags::without(&flags::split(value), &["-t", "--threads"]).into_iter();
    while let Some(word) = words.next() {
        let name = word.split('=').next().unwrap_or_default().trim_start_matches('-');
        match name {
            "ccbin" | "compiler-bindir" | "arch" | "gpu-architecture" | "code" | "gpu-code"
            | "gencode" | "generate-code" => {
                if !word.contains('=') {
                    // The next word is the flag's value.
                    words.next();
                }
            }
            "allow-unsupported-compiler" => {}
            _ => kept.push(word),
        }
    }
    kept
}

/// The portable folders of a list such as `CPATH`.
pub(super) fn folders_in(list: &str, workspace: &Workspace) -> Vec<String> {
    let mut folders = Vec::new();
    for folder in std::env::split_paths(list) {
        folders.push(workspace.portable(&folder));
    }
    folders
}

impl ExportedModule {
    /// The variables of the module's backend or, if its feature is off, those that are recorded.
    fn relevant_variables(&self, backends: Backends) -> Vec<Variable> {
        if let Some(variables) = of_driver(backends, self.module.backend) {
            return variables;
        }
        let mut variables = Vec::new();
        for name in self.variables.keys() {
            let lists_folders = INCLUDE_PATHS.contains(&name.as_str());
            let role = if lists_folders { Role::IncludePath } else { Role::Flags };
            variables.push(Variable { name: name.clone().into(), role });
        }
        variables
    }

    /// Records the variables of this build that have had an effect on the module.
    pub(super) fn record_variables(&mut self, backends: Backends, context: &Context) {
        for variable in &self.relevant_variables(backends) {
            if let Some(value) = context.env.text(variable) {
                self.record_variable(variable, &value, &context.workspace);
            }
        }
    }

    /// Brings an entry of version 1 or 2, which has the value of every variable, to version 3.
    pub(super) fn replace_values_by_digests(&mut self, backends: Backends, workspace: &Workspace) {
        let variables = self.relevant_variables(backends);
        let values = std::mem::take(&mut self.variables);
        for variable in &variables {
            if let Some(value) = values.get(&*variable.name) {
                self.record_variable(variable, value, workspace);
            }
        }
    }

    /// Records the digest of `value`, if that has had an effect on the module.
    fn record_variable(&mut self, variable: &Variable, value: &str, workspace: &Workspace) {
        if variable.role == Role::IncludePath {
            let folders = folders_in(value, workspace);
            if !folders.iter().any(|folder| self.has_header_in(folder)) {
                for folder in &folders {
                    self.forget_folder(folder);
                }
                return;
            }
        }
        if let Some(digest) = digest(variable, value) {
            self.variables.insert(variable.to_string(), digest);
        }
    }

    /// Whether `folder` has one of the user's headers, or a file that was looked for.
    fn has_header_in(&self, folder: &str) -> bool {
        let headers = self.headers();
        if headers.iter().any(|header| Path::new(header).starts_with(folder)) {
            return true;
        }
        let mut names = SortedSet::new();
        for wanted in self.headers_and(&self.probed) {
            names.insert(Path::new(wanted).file_name());
        }
        self.passed_over.iter().any(|file| {
            let file = Path::new(file);
            file.starts_with(folder) && names.contains(&file.file_name())
        })
    }

    /// Forgets a folder of this machine that only a variable has put on the search path.
    fn forget_folder(&mut self, folder: &str) {
        if Path::new(folder).is_absolute() && !self.has_setting_with(folder) {
            self.folders.remove(folder);
            self.listings.remove(folder);
            self.passed_over.retain(|file| !Path::new(file).starts_with(folder));
        }
    }

    fn has_setting_with(&self, text: &str) -> bool {
        for settings in self.settings.values() {
            for value in settings.values() {
                if value.0.contains(text) {
                    return true;
                }
            }
        }
        false
    }

    /// How the variables differ from those that had an effect on the module.
    pub(super) fn other_variables(&self, backends: Backends, context: &Context) -> Vec<String> {
        let mut differences = Vec::new();
        for variable in &self.relevant_variables(backends) {
            let now = context.env.text(variable).and_then(|value| digest(variable, &value));
            let how = match (now.as_ref(), self.variables.get(&*variable.name)) {
                (now, then) if now == then => continue,
                // Whether it has an effect now depends on the headers in its folders.
                (_, None) if variable.role == Role::IncludePath => continue,
                (_, None) => "is set, and was not",
                (None, _) => "is not set, and was",
                _ => "has another value",
            };
            differences.push(format!("{variable} {how}"));
        }
        differences
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_choice_of_the_host_compiler_and_of_threads_is_not_part_of_an_export() {
        for (value, kept) in [
            ("-ccbin=/env/bin/c++", ""),
            ("-O3 --compiler-bindir /env/bin -t 4 -DA=1", "-O3 -DA=1"),
            ("-gencode arch=compute_86,code=sm_86 -arch=sm_89", ""),
            ("-allow-unsupported-compiler -Xcompiler -fPIC", "-Xcompiler -fPIC"),
        ] {
            assert_eq!(flags_that_count(value).join(" "), kept);
        }
    }
}
