//! The names of the modules of a compilation database.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::invocation::Invocation;

/// For each of `invocations`, its file's path without the extension: from `root`, or if it is elsewhere
/// from the folder that holds all such `sources`. A file that is compiled in several ways also gets what
/// tells its objects apart, which is the name of a target in CMake and Meson.
pub(super) fn of_modules(
    invocations: &[Invocation],
    sources: &[PathBuf],
    root: &Path,
) -> Vec<String> {
    let outside = common_folder(sources.iter().filter(|file| !file.starts_with(root)));
    let name_of = |invocation: &Invocation| {
        let file = invocation.file.with_extension("");
        let relative = file.strip_prefix(root).or_else(|_| file.strip_prefix(outside));
        relative.unwrap_or(&file).to_string_lossy().replace('\\', "/")
    };
    let mut names: Vec<_> = invocations.iter().map(name_of).collect();
    let mut by_name = HashMap::<String, Vec<usize>>::new();
    for (at, name) in names.iter().enumerate() {
        by_name.entry(name.clone()).or_default().push(at);
    }
    for namesakes in by_name.values().filter(|namesakes| namesakes.len() > 1) {
        let outputs: Vec<_> = namesakes.iter().map(|&at| &*invocations[at].output).collect();
        for (&at, label) in namesakes.iter().zip(labels(&outputs)) {
            names[at] = format!("{}/{label}", names[at]);
        }
    }
    names
}

fn common_folder<'a>(files: impl Iterator<Item = &'a PathBuf>) -> &'a Path {
    let common = files.filter_map(|file| file.parent()).reduce(|common, folder| {
        common.ancestors().find(|ancestor| folder.starts_with(ancestor)).unwrap_or(Path::new(""))
    });
    common.unwrap_or(Path::new(""))
}

/// The first part in which all `outputs` differ, or else their numbers.
fn labels(outputs: &[&str]) -> Vec<String> {
    for depth in 0.. {
        let parts = outputs.iter().map(|output| output.split(['/', '\\']).nth(depth));
        let Some(parts) = parts.collect::<Option<Vec<_>>>() else { break };
        let labels: Vec<_> = parts.into_iter().map(without_suffix).collect();
        if (1..labels.len()).all(|at| !labels[..at].contains(&labels[at])) {
            return labels.into_iter().map(str::to_owned).collect();
        }
    }
    (1..=outputs.len()).map(|number| number.to_string()).collect()
}

fn without_suffix(part: &str) -> &str {
    [".dir", ".p", ".o", ".obj"].iter().find_map(|suffix| part.strip_suffix(suffix)).unwrap_or(part)
}

#[cfg(test)]
mod tests {
    use super::labels;

    #[test]
    fn objects_are_told_apart_by_their_targets_or_else_numbered() {
        assert_eq!(labels(&["CMakeFiles/a.dir/k.cu.o", "CMakeFiles/b.dir/k.cu.o"]), ["a", "b"]);
        assert_eq!(labels(&["liba.a.p/k.cu.o", "liba.so.p/k.cu.o"]), ["liba.a", "liba.so"]);
        assert_eq!(labels(&["k.o", "k.o"]), ["1", "2"]);
    }
}
