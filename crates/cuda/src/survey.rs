//! What a source declares on architectures that are not built, as under `#if __CUDA_ARCH__`.
//!
//! The preprocessor is asked about each architecture, and the front end only about those for which
//! the user's own code comes out differently.

use std::collections::HashMap;

use kernelsmith_backend::{Compiled, Job, Reads, Surveyor};
use kernelsmith_context::files;
use kernelsmith_exec::Worker;
use kernelsmith_inspect::preprocessed;
use kernelsmith_model::{
    CudaFeatures, CudaTarget, Digest, ErrorCode, Result, Target, limits, text,
};

use crate::embedded;
use crate::front_end::FrontEnd;
use crate::nvcc::Nvcc;
use crate::targets::{architectures, cuda_targets, knows};
use crate::toolkit::Toolkit;

/// How the macros start that tell architectures apart.
const ARCHITECTURE: &[&str] = &["__CUDA_ARCH"];
/// Those that tell `sm_90a` from `sm_90`.
const FEATURES: &[&str] =
    &["__CUDA_ARCH_FEAT", "__CUDA_ARCH_SPECIFIC", "__CUDA_ARCH_FAMILY", "__CUDA_ARCH_HAS"];

impl Surveyor for Toolkit {
    fn all_targets(&self) -> Vec<Target> {
        let mut targets = Vec::new();
        for features in [CudaFeatures::Portable, CudaFeatures::Architecture] {
            for &capability in &self.capabilities {
                let target = CudaTarget { features, ..CudaTarget::sm(capability) };
                if knows(self, target) {
                    targets.push(Target::Cuda(target));
                }
            }
        }
        targets
    }

    fn survey(&self, job: &Job<'_>, built: &[Target], worker: &Worker<'_>) -> Result<Compiled> {
        let mut compilers = Vec::new();
        for target in cuda_targets(&job.targets) {
            if knows(self, target) {
                compilers.push(Nvcc::new(self, job.unit, target.machine_code(), worker.context())?);
            }
        }
        let mut forms = Forms::new();
        let mut others = compilers.iter();
        // One architecture shows whether the others need to be asked.
        while forms.compilers.is_empty()
            && let Some(first) = others.next()
        {
            forms.ask(&[first], worker)?;
        }
        if mentions(&forms.reads, ARCHITECTURE, self, worker) {
            let has_features = mentions(&forms.reads, FEATURES, self, worker);
            let may_differ =
                |nvcc: &&Nvcc<'_>| has_features || !is_variant_of_another(nvcc, &compilers);
            forms.ask(&others.filter(may_differ).collect::<Vec<_>>(), worker)?;
        } else if !built.is_empty() {
            forms.compilers.clear();
        }
        let built = architectures(&cuda_targets(built));
        forms.compilers.retain(|nvcc| !built.contains(&nvcc.architecture));

        let mut compiled = Compiled { reads: forms.reads, ..Compiled::default() };
        let outline =
            |worker: &Worker<'_>, nvcc: &&Nvcc<'_>| if_supported(embedded::outline(nvcc, worker));
        for outline in worker.each(&forms.compilers, |_| 0, outline) {
            if let Some(interface) = outline?.and_then(|outline| outline.interface) {
                compiled.interface.get_or_insert_default().absorb(&interface);
            }
        }
        Ok(compiled)
    }
}

/// The forms that the user's code takes once it is preprocessed.
struct Forms<'a> {
    digests: Vec<Digest>,
    /// The first that gave each form.
    compilers: Vec<&'a Nvcc<'a>>,
    reads: Reads,
}

impl<'a> Forms<'a> {
    fn new() -> Self {
        Self { digests: Vec::new(), compilers: Vec::new(), reads: Reads::of_files(Vec::new()) }
    }

    /// Adds the new forms that `compilers` give.
    fn ask(&mut self, compilers: &[&'a Nvcc<'a>], worker: &Worker<'_>) -> Result<()> {
        let answers =
            worker.each(compilers, |_| 0, |worker, nvcc| if_supported(own_code(nvcc, worker)));
        for (&nvcc, answer) in compilers.iter().zip(answers) {
            let Some((digest, reads)) = answer? else { continue };
            self.reads.add(reads);
            if !self.digests.contains(&digest) {
                self.digests.push(digest);
                self.compilers.push(nvcc);
            }
        }
        Ok(())
    }
}

/// Whether `nvcc` is for `sm_90a`, say, and one of `all` for `sm_90`.
fn is_variant_of_another(nvcc: &Nvcc<'_>, all: &[Nvcc<'_>]) -> bool {
    let plain = CudaTarget::sm(nvcc.architecture.capability);
    nvcc.architecture != plain && all.iter().any(|other| other.architecture == plain)
}

/// A source need not compile for an architecture that nobody has asked for.
fn if_supported<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error)
            if matches!(error.code(), ErrorCode::CompileFailed | ErrorCode::InvalidConfig) =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// The digest of the preprocessed source without the toolkit's headers, and what was read for it.
fn own_code(nvcc: &Nvcc<'_>, worker: &Worker<'_>) -> Result<(Digest, Reads)> {
    let preprocessor = FrontEnd::device_only(nvcc, worker)?.preprocessor;
    let source = nvcc.toolkit.preprocess(&preprocessor, worker)?;
    let all = text::lossy(source.bytes);
    let mut own = String::new();
    let mut is_toolkit_file = HashMap::new();
    let mut in_toolkit = false;
    for line in all.lines() {
        if let Some(marker) = preprocessed::marker(line) {
            let ask = || nvcc.toolkit.installation.owns(&preprocessed::unescape(marker.file));
            in_toolkit = *is_toolkit_file.entry(marker.file).or_insert_with(ask);
        } else if !in_toolkit {
            own.push_str(line);
        }
    }
    Ok((Digest::of_bytes(own.as_bytes()), source.reads))
}

/// Whether one of the user's files among `reads` has one of `macros`.
fn mentions(reads: &Reads, macros: &[&str], toolkit: &Toolkit, worker: &Worker<'_>) -> bool {
    let root = &worker.context().workspace.root;
    reads.files.iter().any(|file| {
        if toolkit.installation.owns(&file.to_string_lossy()) {
            return false;
        }
        let bytes = files::read(&root.join(file), limits::SOURCE_BYTES).unwrap_or_default();
        macros.iter().any(|name| text::find(&bytes, name.as_bytes()).is_some())
    })
}
