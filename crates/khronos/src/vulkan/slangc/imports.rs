//! What slangc's dependency file leaves out: the other names that an `import` may stand for, and
//! precompiled modules, which it prefers to their sources.

use std::path::{Path, PathBuf};

use kernelsmith_backend::Reads;
use kernelsmith_backend::c::flags;
use kernelsmith_config::plan::{Unit, slang};
use kernelsmith_context::{Workspace, files};
use kernelsmith_model::{Result, SortedSet, limits, text};

const PRECOMPILED: &str = "slang-module";

pub(super) fn add(reads: &mut Reads, unit: &Unit, workspace: &Workspace) -> Result<()> {
    let root = &workspace.root;
    let mut with_precompiled = SortedSet::new();
    for importer in &reads.files {
        let text = text::lossy(files::read(&root.join(importer), limits::SOURCE_BYTES)?);
        let mut folders = slang::search_path(importer, unit, root);
        for folder in flags::include_dirs(&unit.options.flags) {
            folders.push(root.join(folder));
        }
        for name in slang::imported_files(&text) {
            let precompiled = Path::new(&name).with_extension(PRECOMPILED);
            for folder in &folders {
                let file = folder.join(&precompiled);
                if file.is_file() {
                    with_precompiled.insert(file.with_file_name(""));
                }
            }
            reads.missing.push(precompiled.to_string_lossy().into_owned());
            reads.missing.push(name);
        }
    }
    // What a precompiled module imports cannot be read, so all those beside it count.
    for folder in &with_precompiled {
        add_precompiled_in(folder, &mut reads.files);
    }
    Ok(())
}

fn add_precompiled_in(folder: &Path, files: &mut Vec<PathBuf>) {
    let Ok(entries) = folder.read_dir() else { return };
    for entry in entries {
        if let Ok(entry) = entry
            && entry.path().extension().is_some_and(|extension| extension == PRECOMPILED)
        {
            files.push(entry.path());
        }
    }
}
