//! The front end's run on the whole file, as the user wrote it. It parses the text and instantiates its
//! templates, which takes a fraction of compiling it.

use std::sync::OnceLock;

use kernelsmith_declarations::cudafe;
use kernelsmith_exec::{Record, Worker};
use kernelsmith_model::{Blob, CompilerWarning, Kernel, Result};
use kernelsmith_shards::lowered;
use kernelsmith_shards::meaning::Meaning;

use super::route::Route;
use crate::messages;
use crate::nvcc::Nvcc;

pub(super) struct SyntaxCheck {
    pub(super) module_id: String,
    pub(super) device_code: String,
    /// Of a linked source: the code that registers and launches its kernels.
    pub(super) stub: Blob,
    pub(super) meaning: Meaning,
    pub(super) warnings: Vec<CompilerWarning>,
    /// With their names alone, sorted by symbol.
    pub(super) kernels: Vec<Kernel>,
    pub(super) variables: Vec<String>,
    /// In the device code, once its templates are instantiated.
    pub(super) statements: Option<u64>,
    /// It is logged only if the shards are used, since a whole compile repeats its messages.
    pub(super) record: Record,
}

/// The file, whose syntax is checked once, by whoever needs that first.
pub(super) struct WholeFile<'a> {
    nvcc: &'a Nvcc<'a>,
    route: &'a Route<'a>,
    text: &'a str,
    check: OnceLock<Result<SyntaxCheck>>,
}

impl<'a> WholeFile<'a> {
    pub(super) fn new(nvcc: &'a Nvcc<'a>, route: &'a Route<'a>, text: &'a str) -> Self {
        Self { nvcc, route, text, check: OnceLock::new() }
    }

    pub(super) fn check(&self, worker: &Worker<'_>) -> &Result<SyntaxCheck> {
        self.check.get_or_init(|| self.run(worker))
    }

    pub(super) fn has_failed(&self) -> bool {
        self.check.get().is_some_and(Result::is_err)
    }

    pub(super) fn into_check(mut self, worker: &Worker<'_>) -> Result<SyntaxCheck> {
        self.check.take().unwrap_or_else(|| self.run(worker))
    }

    fn run(&self, worker: &Worker<'_>) -> Result<SyntaxCheck> {
        let cicc = self.route.syntax_check(self.text, self.nvcc, worker)?;
        let run = || worker.steps().confirming(|| cicc.run(self.nvcc, worker), |_| true);
        let (translation, record) = worker.log.capture(run);
        let translation = translation?;
        let headers = cudafe::abridge(&translation.device_code);
        Ok(SyntaxCheck {
            meaning: lowered::meaning_of(&translation.device_code, &translation.module_id),
            warnings: messages::warnings(translation.printed()),
            kernels: cudafe::kernels(&headers),
            variables: cudafe::variables(&headers),
            statements: cudafe::statements(&headers),
            module_id: translation.module_id,
            device_code: translation.device_code,
            stub: translation.stub,
            record,
        })
    }
}
