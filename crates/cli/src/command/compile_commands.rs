//! `compile-commands`: writes the compilation database that clangd reads.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use clap::Args;
use kernelsmith_model::protocol::Task;
use kernelsmith_model::text::without_bom;
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::Status;
use crate::project::{CargoOptions, Project};
use crate::terminal::{self, counted};

/// Tells our entries from the others, as their `output`. clangd refuses a key that it does not know.
const MARK: &str = "kernelsmith";

#[derive(Args)]
pub(crate) struct CompileCommands {
    /// The file to write [default: `compile_commands.json` beside Cargo.toml]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    cargo: CargoOptions,
}

impl CompileCommands {
    pub(super) fn run(self) -> Result<Status> {
        let project = Project::package(&self.cargo)?;
        let folder = project.file("commands");
        let built = project.build(Some(Task::CompileCommands { folder: folder.clone() }));
        let mut entries = Vec::new();
        for database in fs::read_dir(&folder).into_iter().flatten() {
            entries.extend(read(&database?.path())?);
        }
        match built {
            Err(error) if entries.is_empty() => return Err(error),
            // An error in a kernel is what the user wants clangd for.
            Err(error) => terminal::warning(format_args!("the build fails:\n{error:#}")),
            Ok(_) => ensure!(!entries.is_empty(), "the build compiles no source that clangd knows"),
        }
        let count = entries.len();

        for entry in &mut entries {
            entry["output"] = MARK.into();
        }

        // The other entries are another tool's or another crate's. clangd takes a file's first.
        let output = self.output.unwrap_or_else(|| project.root().join("compile_commands.json"));
        let mut others = if output.exists() { read(&output)? } else { Vec::new() };
        others.retain(|entry| {
            entry["output"] != MARK || entry["directory"] != entries[0]["directory"]
        });
        entries.append(&mut others);
        entries.sort_by_key(file_of);
        replace(&output, &(serde_json::to_string_pretty(&entries)? + "\n"))
            .with_context(|| format!("cannot write {}", output.display()))?;
        terminal::status("Wrote", format!("{} to {}", counted(count, "command"), output.display()));
        Ok(Status::Passed)
    }
}

fn read(database: &Path) -> Result<Vec<Value>> {
    let entries =
        fs::read_to_string(database).and_then(|text| Ok(serde_json::from_str(without_bom(&text))?));
    entries.with_context(|| format!("cannot read {} as a compilation database", database.display()))
}

/// Writes all of `text` or nothing, since the file has entries that we could not write again.
fn replace(database: &Path, text: &str) -> io::Result<()> {
    let Ok(real) = database.canonicalize() else { return fs::write(database, text) };
    let new = NamedTempFile::new_in(real.parent().unwrap_or(&real))?;
    fs::write(&new, text)?;
    fs::set_permissions(&new, real.metadata()?.permissions())?;
    new.persist(real).map(drop).map_err(|cause| cause.error)
}

fn file_of(entry: &Value) -> PathBuf {
    ["directory", "file"].iter().filter_map(|key| entry[key].as_str()).collect()
}
