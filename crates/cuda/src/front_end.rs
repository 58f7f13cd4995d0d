//! From source to PTX. The preprocessor always runs, and the compiler only if the code has changed.

use std::path::Path;
use std::vec;

use kernelsmith_backend::Reads;
use kernelsmith_backend::moved_lines::{self, Located, MovedLines};
use kernelsmith_exec::{Stage, Worker};
use kernelsmith_host::Preprocessor;
use kernelsmith_model::{Blob, Digest, Interface, Location, Result, impl_binary, text};
use kernelsmith_nvidia::ptx;

use crate::cicc::{self, Cicc};
use crate::declarations::Describer;
use crate::located::LocatedPtx;
use crate::nvcc::{FlagsKey, Nvcc};
use crate::object_cicc::ObjectCicc;
use crate::shards::{self, PreprocessedFile, Route, Sharded};

/// The two commands of the front end.
pub(crate) struct FrontEnd<'a> {
    pub preprocessor: Preprocessor,
    pub cicc: Cicc,
    route: Route<'a>,
}

/// The PTX to ship, and the facts that were read from it before its line information was stripped.
pub(crate) struct CompiledPtx {
    pub ptx: Blob,
    /// The code that launches the kernels from the host. Only a linked source has it.
    pub stub: Blob,
    /// The one in the symbols of a linked source.
    module_id: String,
    pub facts: ptx::Module,
    /// Empty if the PTX to ship has kept its lines.
    pub located: Vec<LocatedPtx>,
    /// Yet to be checked against the cubin.
    pub interface: Option<Interface>,
    /// The PTX was merged from shards.
    pub is_merged: bool,
}

impl_binary!(CompiledPtx { ptx, stub, module_id, facts, located, interface, is_merged });

#[derive(Hash)]
struct TranslationKey<'a> {
    /// The preprocessed text, without its line numbers unless they matter.
    code: Digest,
    /// Line information names it.
    checkout: Option<&'a Path>,
    flags: FlagsKey<'a>,
    module: &'a str,
    has_bindings: bool,
    route: Digest,
    in_shards: bool,
}

impl Located for CompiledPtx {
    fn locations_mut(&mut self) -> vec::IntoIter<&mut Location> {
        let mut locations = Vec::new();
        for kernel in &mut self.facts.kernels {
            for location in kernel.locations_mut() {
                locations.push(location);
            }
        }
        locations.into_iter()
    }

    fn follow(&mut self, moved: MovedLines<'_>) {
        for location in self.locations_mut() {
            moved.update(location);
        }
        for ptx in &mut self.located {
            ptx.note_move(moved);
        }
    }
}

impl<'a> FrontEnd<'a> {
    /// For a module with no host code.
    pub(crate) fn device_only(nvcc: &Nvcc<'_>, worker: &Worker<'_>) -> Result<Self> {
        // The extension tells nvcc that the file has been preprocessed.
        let preprocessed = worker.scratch.path("module.cup")?;
        // A finding may turn out to need the device code, and a second run would cost far more.
        let cicc = Cicc::through_nvcc(nvcc, &preprocessed).with_device_code();
        let command =
            nvcc.on_source("-E").args(nvcc.feature_macros(worker)?).arg("-o").arg(&preprocessed);
        let preprocessor = Preprocessor::through_nvcc(command, preprocessed);
        Ok(Self { preprocessor, cicc, route: Route::Embedded })
    }

    /// For a linked source.
    pub(crate) fn for_object(preprocessor: Preprocessor, cicc: ObjectCicc<'a>) -> Self {
        Self { preprocessor, cicc: cicc.as_planned(), route: Route::Linked(Box::new(cicc)) }
    }

    /// Also returns what the preprocessor read.
    pub(crate) fn run(
        &self,
        nvcc: &Nvcc<'_>,
        in_shards: bool,
        worker: &Worker<'_>,
    ) -> Result<(CompiledPtx, Reads)> {
        let source = nvcc.toolkit.preprocess(&self.preprocessor, worker)?;
        worker.log.dump(|| Ok(Stage::whole("ii", source.bytes.clone())))?;

        // Lossy decoding turns all invalid UTF-8 into one character, so the bare code would miss edits to it.
        let is_utf8 = str::from_utf8(&source.bytes).is_ok();
        let bare_code = if is_utf8 && !nvcc.keeps_lines { source.outline.bare_code } else { None };
        let lines_matter = bare_code.is_none();
        let key = TranslationKey {
            code: Digest::of_bytes(bare_code.as_deref().unwrap_or(&source.bytes)),
            checkout: nvcc.keeps_lines.then_some(&worker.context().workspace.root),
            flags: nvcc.key(),
            module: &nvcc.unit.name,
            has_bindings: nvcc.unit.options.has_bindings(),
            route: self.route.key(),
            in_shards,
        };
        drop(bare_code);

        let text = text::lossy(source.bytes);
        let file = PreprocessedFile { text: &text, is_utf8, lines_matter };
        let compile = || self.compile(nvcc, &file, in_shards, worker);
        let step = || moved_lines::step(worker, key, &source.outline.lines, compile, |_| true);
        let (compiled, record) = worker.log.capture(step);
        // With the host's module id in the key, the shards would have to wait for the host's front end.
        if let Ok(cached) = &compiled
            && self.route.module_id(worker)?.is_some_and(|id| id != cached.module_id)
        {
            return Ok((compile()?, source.reads));
        }
        worker.log.append(record);
        Ok((compiled?, source.reads))
    }

    fn compile(
        &self,
        nvcc: &Nvcc<'_>,
        file: &PreprocessedFile<'_>,
        in_shards: bool,
        worker: &Worker<'_>,
    ) -> Result<CompiledPtx> {
        let sharded =
            if in_shards { shards::compile(nvcc, &self.route, file, worker)? } else { None };
        let (mut compiled, device_code) = match sharded {
            Some(Sharded { module, stub, module_id, device_code }) => {
                let compiled = CompiledPtx {
                    ptx: module.ptx,
                    stub,
                    module_id,
                    facts: module.facts,
                    located: module.located,
                    interface: None,
                    is_merged: true,
                };
                (compiled, device_code)
            }
            None => self.compile_whole(nvcc, worker)?,
        };
        let describer = Describer { nvcc, text: file.text, worker };
        compiled.interface = describer.describe(&device_code, &mut compiled.facts.kernels)?;
        Ok(compiled)
    }

    /// Also returns the device code.
    fn compile_whole(&self, nvcc: &Nvcc<'_>, worker: &Worker<'_>) -> Result<(CompiledPtx, String)> {
        // cicc reads it from the file that the host's front end writes.
        self.route.module_id(worker)?;
        let mut translation = self.cicc.run(nvcc, worker)?;
        let mut ptx = translation.take_ptx(nvcc, worker)?;
        let mut facts = cicc::read_facts(&ptx, nvcc, worker)?;
        let mut located = Vec::new();
        if !nvcc.keeps_lines {
            let without_lines = ptx::without_lines(&ptx);
            located.push(LocatedPtx::new(ptx, &mut facts));
            ptx = without_lines;
        }
        let compiled = CompiledPtx {
            ptx: ptx.into(),
            stub: translation.stub,
            module_id: translation.module_id,
            facts,
            located,
            interface: None,
            is_merged: false,
        };
        Ok((compiled, translation.device_code))
    }
}
