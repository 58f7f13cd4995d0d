//! Tells Slang's shaders from the modules that they import, which have the same extension.

use std::path::{Path, PathBuf};

use kernelsmith_context::{Context, files};
use kernelsmith_model::{Backend, SortedSet, limits, text};

use super::unit::Unit;
use crate::shader_tokens;

/// Removes the Slang files with no entry point. They are compiled as parts of their importers.
pub(super) fn remove_libraries(context: &Context, units: &mut Vec<Unit>) {
    let mut first_library = None;
    units.retain(|unit| {
        let is_library = is_slang(unit) && !may_have_entry_point(context, unit);
        if is_library && first_library.is_none() {
            first_library = Some(unit.origin.clone());
        }
        !is_library
    });
    if let Some(library) = first_library
        && !units.iter().any(is_slang)
    {
        context.notice(format!(
            "{library} is not built, since it has no entry point and there is no Slang shader to \
             import it; mark one with `[shader(\"compute\")]` or the like, or `exclude` the file"
        ));
    }
}

fn is_slang(unit: &Unit) -> bool {
    unit.backend == Backend::Vulkan && unit.source.to_ascii_lowercase().ends_with(".slang")
}

/// Looks in the source and in what it includes. Whatever cannot be read is left to the compiler.
fn may_have_entry_point(context: &Context, unit: &Unit) -> bool {
    let entry_point = unit.options.entry_point.as_deref().unwrap_or("main");
    let mut pending = vec![context.workspace.resolve(&unit.source)];
    let mut seen = SortedSet::new();
    while let Some(file) = pending.pop() {
        let Ok(bytes) = files::read(&file, limits::SOURCE_BYTES) else { return true };
        let is_source = seen.is_empty();
        if !seen.insert(file.canonicalize().unwrap_or_default()) {
            continue;
        }
        // An entry point that is added to an included file changes the plan.
        if !is_source {
            context.watch(&file);
        }
        // slangc also reads UTF-16.
        if bytes.contains(&0) {
            return true;
        }
        let text = text::lossy(bytes);
        let tokens = tokens(&text);
        if is_source && tokens.first() == Some(&"implementing") {
            return false;
        }
        for pair in tokens.windows(2) {
            if pair[1] == "(" && [entry_point, "shader", "numthreads"].contains(&pair[0]) {
                return true;
            }
        }
        for names in references(&tokens, &["include", "__include"]) {
            let Some(included) = find(&names, &file, unit, context) else { return true };
            pending.push(included);
        }
    }
    false
}

fn find(names: &[String], includer: &Path, unit: &Unit, context: &Context) -> Option<PathBuf> {
    for folder in &search_path(includer, unit, &context.workspace.root) {
        for name in names {
            let file = folder.join(name);
            if file.is_file() {
                return Some(file);
            }
        }
    }
    None
}

/// The folders in which slangc looks for what `importer` names.
pub fn search_path(importer: &Path, unit: &Unit, root: &Path) -> Vec<PathBuf> {
    let mut folders = vec![root.join(importer.parent().unwrap_or(root))];
    for folder in &unit.options.include {
        folders.push(root.join(folder));
    }
    folders
}

/// The file names that the `import`s of `text` may stand for.
pub fn imported_files(text: &str) -> Vec<String> {
    references(&tokens(text), &["import", "__import"]).concat()
}

/// For each file that follows one of `keywords`, the names that it may have.
fn references(mut tokens: &[&str], keywords: &[&str]) -> Vec<Vec<String>> {
    let mut references = Vec::new();
    while let Some(&keyword) = tokens.split_off_first() {
        if !keywords.contains(&keyword) {
            continue;
        }
        let mut name = String::new();
        for &token in tokens {
            if token.starts_with('"') {
                token.trim_matches('"').clone_into(&mut name);
                break;
            }
            match token {
                ";" => break,
                "." => name.push('/'),
                word if name.is_empty() || name.ends_with('/') => name.push_str(word),
                _ => break,
            }
        }
        if keyword != "include" && Path::new(&name).extension().is_none() {
            name.push_str(".slang");
        }
        let dashed = name.replace('_', "-");
        references.push(vec![name, dashed]);
    }
    references
}

/// The words, marks and strings of `text`, without its comments.
fn tokens(text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    for token in &shader_tokens::of(text::without_bom(text)) {
        tokens.push(token.text);
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_import_stands_for_a_file_with_underscores_or_with_dashes() {
        let text = "\u{feff}import a.b_c;\r\n// import no;\n/* import no; */ import \"d/e.slang\";";
        assert_eq!(imported_files(text), ["a/b_c.slang", "a/b-c.slang", "d/e.slang", "d/e.slang"]);
    }
}
