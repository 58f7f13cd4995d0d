//! `[[source]]` entries: settings for some files.

use std::fmt::Display;

use kernelsmith_model::{Backend, SortedMap};

use crate::layer::table;
use crate::written::texts;
use crate::{Options, Origin, Written};

table! {
    /// The keys that only a `[[source]]` entry has.
    pub(crate) struct SourceKeys for Backend {
        files: Vec<Written<String>>,
        backend: Option<Vec<Backend>>,
        link: Option<bool>,
        variants: Option<Written<Variants>>,
        os: Option<Vec<Written<String>>>,
        min_target: Option<Written<String>>,
        max_target: Option<Written<String>>,
        cfg: Option<Written<String>>,
    }
}

/// The sets of defines with which one source is built, each into a module of its own: every
/// combination of a named variant with a value on each axis.
#[derive(Clone, Debug, Default)]
pub struct Variants {
    /// Each variant's name and defines. `None` if there is only a matrix.
    pub named: Option<Vec<(String, SortedMap<String, String>)>>,
    /// Each macro of the matrix, with its values.
    pub axes: Vec<(String, Vec<String>)>,
}

/// Settings for some of a build's files: a `[[source]]` entry in `kernelsmith.toml`.
///
/// ```no_run
/// use kernelsmith::{Build, Options, Source};
///
/// let gemm = Source::files(["kernels/gemm.cu"])
///     .matrix("T", ["float", "half"])
///     .matrix("TILE", [16, 32])
///     .options(Options::new().flag("--use_fast_math"));
/// Build::new().dir("kernels").source(gemm).run();
/// ```
#[derive(Clone, Debug)]
pub struct Source {
    pub(crate) keys: SourceKeys,
    #[doc(hidden)]
    pub options: Options,
    #[doc(hidden)]
    pub origin: Origin,
}

impl Source {
    /// An entry for the files that these globs match. They are relative to Cargo.toml.
    pub fn files(globs: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let files = texts(globs.into_iter().map(Into::into));
        let keys = SourceKeys { files, ..SourceKeys::default() };
        Self { keys, options: Options::new(), origin: Origin::Builder }
    }

    /// Builds the files with this backend, whatever their extension. Call it again for another.
    pub fn backend(mut self, backend: Backend) -> Self {
        self.keys.backend.get_or_insert_default().push(backend);
        self
    }

    /// Flags, defines, include folders and targets for these files, over those of their backend.
    pub fn options(mut self, options: Options) -> Self {
        self.options.overlay(&{ options });
        self
    }

    /// With `true`, the files have host code, and go into a static library that is linked.
    pub fn link(mut self, link: bool) -> Self {
        self.keys.link = Some(link);
        self
    }

    /// Builds a module for each of `values` of the macro `name`, and for each combination with
    /// the other axes and the [`variant`](Self::variant)s.
    pub fn matrix(mut self, name: &str, values: impl IntoIterator<Item = impl Display>) -> Self {
        let values = values.into_iter().map(|value| value.to_string()).collect();
        self.keys.variants.get_or_insert_default().value.axes.push((name.to_owned(), values));
        self
    }

    /// Builds a module called `name` with these defines, or one for each point of the
    /// [`matrix`](Self::matrix).
    pub fn variant<'a>(
        mut self,
        name: &str,
        defines: impl IntoIterator<Item = (&'a str, impl Display)>,
    ) -> Self {
        let defines = defines.into_iter().map(|(name, value)| (name.to_owned(), value.to_string()));
        let variants = &mut self.keys.variants.get_or_insert_default().value;
        variants.named.get_or_insert_default().push((name.to_owned(), defines.collect()));
        self
    }

    /// Builds the files only when the crate has this Cargo feature on.
    pub fn feature(mut self, feature: impl Into<String>) -> Self {
        self.options = self.options.feature(feature);
        self
    }

    /// Builds the files only for these systems, named as in `cfg(target_os)`.
    pub fn os(mut self, systems: impl IntoIterator<Item = impl Display>) -> Self {
        self.keys.os = Some(texts(systems));
        self
    }

    /// Builds the files only for this target and later ones of its family.
    pub fn min_target(mut self, target: impl Display) -> Self {
        self.keys.min_target = Some(Written::in_builder(target.to_string()));
        self
    }

    /// Builds the files only for this target and earlier ones of its family.
    pub fn max_target(mut self, target: impl Display) -> Self {
        self.keys.max_target = Some(Written::in_builder(target.to_string()));
        self
    }

    /// Sets `cfg(name)` for the crate when any of the files is built.
    pub fn cfg(mut self, name: impl Into<String>) -> Self {
        self.keys.cfg = Some(Written::in_builder(name.into()));
        self
    }
}
