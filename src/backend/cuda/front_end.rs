//! From source to PTX. The preprocessor always runs, and the compiler only if the code has changed.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::arguments::ArgumentsKey;
use super::located::LocatedPtx;
use super::preprocess::{PreprocessedSource, Preprocessor};
use super::tool_run::{Caller, ToolRun};
use super::{Arguments, Toolkit, declarations, shards};
use crate::backend::Reads;
use crate::backend::shared::moved_lines::{self, Located, MovedLines};
use crate::error::{Error, Result};
use crate::exec::{Blob, Digest, Stage, Worker};
use crate::files;
use crate::inspect::ptx;
use crate::model::{Interface, Kernel, Location};

/// The two commands of the front end, and the files that they write.
pub(super) struct Phases {
    pub(super) preprocessor: Preprocessor,
    pub(super) translate: ToolRun,
    /// The code that launches the kernels from the host, which only a linked source needs.
    pub(super) stub: Option<PathBuf>,
    /// The translation's cache key, apart from the preprocessed text and the unit's flags.
    pub(super) key: Digest,
}

/// The PTX to ship, and the facts that were read from it before its line information was stripped.
pub(super) struct CompiledPtx {
    pub(super) ptx: Blob,
    pub(super) facts: ptx::Module,
    /// Empty if the PTX to ship has kept its lines.
    pub(super) located: Vec<LocatedPtx>,
    /// Yet to be checked against the cubin.
    pub(super) interface: Option<Interface>,
    pub(super) reads: Reads,
    /// The PTX was merged from shards.
    pub(super) is_merged: bool,
}

/// The cached result of the translation to PTX.
#[derive(Serialize, Deserialize)]
struct Translated {
    ptx: Blob,
    stub: Option<Blob>,
    facts: ptx::Module,
    located: Vec<LocatedPtx>,
    interface: Option<Interface>,
    is_merged: bool,
}

#[derive(Hash)]
struct TranslationKey<'a> {
    /// The preprocessed text, without its line numbers unless they matter.
    code: Digest,
    /// Line information names it.
    checkout: Option<&'a Path>,
    arguments: ArgumentsKey<'a>,
    module: &'a str,
    has_bindings: bool,
    phases: Digest,
    in_shards: bool,
}

impl Located for Translated {
    fn locations_mut(&mut self) -> impl Iterator<Item = &mut Location> {
        self.facts.kernels.iter_mut().flat_map(Kernel::locations_mut)
    }

    fn follow(&mut self, moved: MovedLines<'_>) {
        moved.update(self.locations_mut());
        self.located.iter_mut().for_each(|ptx| ptx.note_move(moved));
    }
}

impl Phases {
    /// For a module with no host code.
    pub(super) fn device_only(arguments: &Arguments<'_>, worker: &Worker<'_>) -> Result<Self> {
        // The extension tells nvcc that the file has been preprocessed.
        let preprocessed = worker.scratch.path("module.cup")?;
        // A finding may turn out to need the declarations, and a second run would cost far more.
        let translate = declarations::with_host_files(translation(arguments, &preprocessed));
        let nvcc = arguments.on_source("-E").arg("-o").arg(&preprocessed);
        let preprocessor = Preprocessor::through_nvcc(nvcc, preprocessed);
        Ok(Self { preprocessor, translate, stub: None, key: Digest::default() })
    }
}

/// Compiles a preprocessed text to PTX beside it.
pub(super) fn translation(arguments: &Arguments<'_>, preprocessed: &Path) -> ToolRun {
    let (name, ptx) = (arguments.stable_name(), preprocessed.with_extension("ptx"));
    let command = arguments
        .phase("-ptx")
        .args((!arguments.keeps_lines).then_some("-lineinfo"))
        .args(arguments.seed())
        .args(["-Xcicc", &format!("--orig_src_file_name,{name},--orig_src_path_name,{name}")])
        // nvcc would have ptxas parse the PTX just to check it. Assembling it does that anyway.
        .args(["-Xptxas", "--version"])
        .args([preprocessed, "-o".as_ref(), &ptx]);
    let (source, inputs) = (Some(preprocessed.to_owned()), Vec::new());
    ToolRun {
        stage: "cicc",
        command,
        caller: Caller::Nvcc { tool: "cicc" },
        source,
        inputs,
        outputs: vec![ptx],
        keeps_meaning: false,
    }
}

pub(super) fn run(
    toolkit: &Toolkit,
    arguments: &Arguments<'_>,
    phases: &Phases,
    in_shards: bool,
    worker: &Worker<'_>,
) -> Result<CompiledPtx> {
    let workspace = &worker.context().workspace;
    let PreprocessedSource { bytes, outline: source, reads } =
        phases.preprocessor.run(toolkit, worker)?;
    worker.log.dump(|| Ok(Stage::whole("ii", bytes.clone())))?;

    let (exact, is_utf8) = (Digest::of_bytes(&bytes), str::from_utf8(&bytes).is_ok());
    let text = files::text(bytes);
    // Lossy decoding turned all invalid UTF-8 into one character, so the essence would miss edits
    // to it.
    let essence = source.essence.filter(|_| is_utf8 && !arguments.keeps_lines);
    let whole = shards::PreprocessedFile { text: &text, is_utf8, lines_matter: essence.is_none() };
    let code = essence.map_or(exact, |essence| Digest::of_bytes(&essence));
    let key = TranslationKey {
        code,
        checkout: arguments.keeps_lines.then_some(&workspace.root),
        arguments: arguments.key(),
        module: &arguments.unit.name,
        has_bindings: arguments.unit.options.has_bindings(),
        phases: phases.key,
        in_shards,
    };
    let compile = || {
        let merged = in_shards.then(|| shards::translate(toolkit, arguments, &whole, worker));
        let mut made = match merged.transpose()?.flatten() {
            Some(shards::Merged { ptx, facts, located }) => {
                Translated { ptx, stub: None, facts, located, interface: None, is_merged: true }
            }
            None => translate(toolkit, arguments, phases, worker)?,
        };
        let front_end = declarations::FrontEnd { toolkit, arguments, text: &text, worker };
        let mut beside = phases.translate.outputs[0].clone();
        if made.is_merged {
            beside.set_file_name(declarations::STEM);
        }
        made.interface = front_end.describe(&beside, &mut made.facts.kernels)?;
        Ok(made)
    };
    let Translated { ptx, stub, facts, located, interface, is_merged } =
        moved_lines::step(worker, key, &source.lines, compile, |_| true)?;
    if let Some((file, bytes)) = phases.stub.as_ref().zip(stub) {
        std::fs::write(file, &*bytes).map_err(Error::io("write", file))?;
    }
    Ok(CompiledPtx { ptx, facts, located, interface, reads, is_merged })
}

fn translate(
    toolkit: &Toolkit,
    arguments: &Arguments<'_>,
    phases: &Phases,
    worker: &Worker<'_>,
) -> Result<Translated> {
    let (with_lines, _) = phases.translate.translate(toolkit, arguments, worker)?;
    let stub = phases.stub.as_ref().map(|file| worker.product(file).map(Blob::from)).transpose()?;

    let mut facts = facts(toolkit, &with_lines, worker)?;
    let (ptx, located) = if arguments.keeps_lines {
        (with_lines, Vec::new())
    } else {
        (ptx::without_lines(&with_lines), vec![LocatedPtx::new(with_lines, &mut facts)])
    };
    Ok(Translated { ptx: ptx.into(), stub, facts, located, interface: None, is_merged: false })
}

/// Reads the facts from PTX that still has its line information.
pub(super) fn facts(toolkit: &Toolkit, ptx: &str, worker: &Worker<'_>) -> Result<ptx::Module> {
    let mut facts = ptx::read(ptx, &|file| toolkit.installation.owns(file))
        .map_err(|why| worker.bad_output(why))?;
    for location in facts.kernels.iter_mut().flat_map(Kernel::locations_mut) {
        location.file = worker.context().workspace.tidy(&location.file);
    }
    Ok(facts)
}
