//! Reads the CUDA and HIP entries of a `compile_commands.json` that another build has written.

mod invocation;
mod names;
mod targets;
mod words;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use kernelsmith::report::ErrorCode;
use kernelsmith::{Backend, Target};
use kernelsmith_config::plan::{CompileCommand, Language};
use kernelsmith_context::files;
use kernelsmith_model::limits;
use kernelsmith_model::text::without_bom;
use serde::Deserialize;

use self::invocation::Invocation;
use self::targets::NvccTargets;

/// An entry as the file has it.
#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

pub(crate) struct Database {
    pub(crate) commands: Vec<CompileCommand>,
    /// The program that each backend's commands run.
    pub(crate) compilers: BTreeMap<Backend, PathBuf>,
}

impl Database {
    /// Modules are named after their sources' paths from `root`. Those of `chosen` that are a
    /// backend's replace the targets of its entries.
    pub(crate) fn read(path: &Path, root: &Path, chosen: &[Target]) -> Result<Self> {
        let text = files::read_utf8(path, limits::SOURCE_BYTES, ErrorCode::BadSource)?;
        let entries: Vec<Entry> = serde_json::from_str(without_bom(&text))
            .with_context(|| format!("{} is no compilation database", path.display()))?;
        let mut sources = Vec::new();
        let mut invocations = Vec::new();
        let mut seen = HashSet::new();
        for entry in entries {
            let folder = root.join(path).with_file_name("").join(&entry.directory);
            let file = real(&folder.join(&entry.file));
            let context =
                || format!("cannot read the entry of {} for {}", path.display(), file.display());
            if let Some(invocation) = entry.invocation(&folder, &file).with_context(context)?
                && seen.insert(invocation.effect())
            {
                invocations.push(invocation);
            }
            sources.push(file);
        }
        ensure!(!invocations.is_empty(), "{} has no entry for CUDA or HIP", path.display());

        let names = names::of_modules(&invocations, &sources, root);
        let mut database = Self { commands: Vec::new(), compilers: BTreeMap::new() };
        let mut of_nvcc = NvccTargets::default();
        for (invocation, name) in invocations.into_iter().zip(names) {
            let targets = database.targets_of(&invocation, chosen, &mut of_nvcc);
            let Invocation { file, backend, flags, .. } = invocation;
            database.commands.push(CompileCommand { file, name, backend, flags, targets });
        }
        Ok(database)
    }

    /// The names of the targets, or why the entry cannot be compiled here as its own build does it.
    fn targets_of(
        &mut self,
        invocation: &Invocation,
        chosen: &[Target],
        of_nvcc: &mut NvccTargets,
    ) -> Result<Vec<String>, String> {
        let Invocation { backend, compiler, .. } = invocation;
        if *backend == Backend::Cuda && !invocation::is_nvcc(compiler) {
            return Err(format!("its compiler is {}, and CUDA needs nvcc", compiler.display()));
        }
        let first = self.compilers.entry(*backend).or_insert_with(|| compiler.clone());
        if !is_same_program(first, compiler) {
            let [own, first] = [compiler, &*first].map(|path| path.display());
            return Err(format!(
                "its compiler is {own}, and that of the entries before it {first}"
            ));
        }
        let chosen = chosen.iter().filter(|target| (Language::of(*backend).accepts)(target));
        let chosen: Vec<_> = chosen.map(Target::to_string).collect();
        match backend {
            _ if !chosen.is_empty() => Ok(chosen),
            Backend::Cuda => of_nvcc.ask(invocation),
            _ => Ok(targets::of_clang(&invocation.target_flags)),
        }
    }
}

impl Entry {
    /// `None` unless the entry compiles CUDA or HIP. `folder` and `file` are its own, made absolute.
    fn invocation(&self, folder: &Path, file: &Path) -> Result<Option<Invocation>> {
        let words = match (&self.arguments, &self.command) {
            (Some(arguments), _) => arguments.clone(),
            (None, command) => words::split(command.as_ref().context("it has no `command`")?)?,
        };
        Invocation::read(&words, folder, file)
    }
}

/// Entries that run in different folders may reach one compiler by different paths.
pub(crate) fn is_same_program(a: &Path, b: &Path) -> bool {
    // A bare name is looked for on `PATH`, and a link's name may choose what its program does.
    let place = |program: &Path| program.parent().map(real);
    a.file_name() == b.file_name() && place(a) == place(b)
}

/// `path` with its links followed, if it exists.
fn real(path: &Path) -> PathBuf {
    // On Windows that gives a form of path which compilers refuse.
    let real = if cfg!(windows) { std::path::absolute(path) } else { path.canonicalize() };
    real.unwrap_or_else(|_| path.to_owned())
}
