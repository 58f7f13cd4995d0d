//! `[[source]]` entries: settings for some files.

use std::fmt::Display;

use kernelsmith_model::{Backend, SortedMap};

use super::options::{BackendKeys, CompileOptions, Options};
use super::table::{Table, table};
use crate::document::{MacroValue, Node, Read};
use crate::written::{Origin, Written, texts};

table! {
    /// The keys that only a `[[source]]` entry has.
    pub(crate) struct SourceKeys for Backend {
        files: Vec<Written<String>>,
        backend: Option<Vec<Backend>>,
        link: Option<bool>,
        host: Option<bool>,
        variants: Option<Written<Variants>>,
        os: Option<Vec<Written<String>>>,
        min_target: Option<Written<String>>,
        max_target: Option<Written<String>>,
        compiler_version: Option<Written<String>>,
        cfg: Option<Written<String>>,
    }
}

/// The sets of defines with which one source is built, each into a module of its own: every
/// combination of a named variant with a value on each axis.
#[derive(Clone, Debug, Default)]
pub struct Variants {
    /// `None` if there is only a matrix.
    pub named: Option<Vec<NamedVariant>>,
    pub axes: Vec<Axis>,
}

#[derive(Clone, Debug)]
pub struct NamedVariant {
    pub name: String,
    pub defines: SortedMap<String, String>,
}

/// A macro of the matrix, with its values.
#[derive(Clone, Debug)]
pub struct Axis {
    pub name: String,
    pub values: Vec<String>,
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
    #[expect(clippy::needless_pass_by_value, reason = "a builder takes its arguments by value")]
    pub fn options(mut self, options: Options) -> Self {
        self.options.overlay(&options);
        self
    }

    /// With `true`, the files have host code, and go into a static library that is linked.
    pub fn link(mut self, link: bool) -> Self {
        self.keys.link = Some(link);
        self
    }

    /// With `true`, the entry is for C and C++ files, which the host's compiler builds into the same
    /// library as the [linked](Self::link) sources.
    pub fn host(mut self, host: bool) -> Self {
        self.keys.host = Some(host);
        self
    }

    /// Builds a module for each of `values` of the macro `name`, and for each combination with
    /// the other axes and the [`variant`](Self::variant)s.
    pub fn matrix(mut self, name: &str, values: impl IntoIterator<Item = impl Display>) -> Self {
        let values = values.into_iter().map(|value| value.to_string()).collect();
        self.variants().axes.push(Axis { name: name.to_owned(), values });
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
        let variant = NamedVariant { name: name.to_owned(), defines: defines.collect() };
        self.variants().named.get_or_insert_default().push(variant);
        self
    }

    fn variants(&mut self) -> &mut Variants {
        &mut self.keys.variants.get_or_insert_default().value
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

    /// Builds the files only if their backend's compiler has one of these versions: `">=12.8, <14"`.
    pub fn compiler_version(mut self, versions: impl Into<String>) -> Self {
        self.keys.compiler_version = Some(Written::in_builder(versions.into()));
        self
    }

    /// Sets `cfg(name)` for the crate when any of the files is built.
    pub fn cfg(mut self, name: impl Into<String>) -> Self {
        self.keys.cfg = Some(Written::in_builder(name.into()));
        self
    }
}

impl Read for Source {
    fn read(node: Node<'_>) -> Option<Self> {
        let mut keys = SourceKeys::KEYS.to_vec();
        keys.extend_from_slice(CompileOptions::KEYS);
        keys.extend_from_slice(BackendKeys::PER_SOURCE);
        let mut source =
            Self { keys: SourceKeys::default(), options: Options::new(), origin: node.origin() };
        let mut has_files = false;
        node.visit_fields("key", &keys, &mut |key, value| {
            has_files |= key == "files";
            source.keys.read_key(key, value);
            source.options.read_key(key, value);
        })?;
        if !has_files {
            node.note("this entry has no `files`", Some("add `files = [\"kernels/k.cu\"]`"));
        }
        Some(source)
    }
}

/// A list of named variants, or a table of axes.
impl Read for Variants {
    fn read(node: Node<'_>) -> Option<Self> {
        if node.value().is_array() {
            let mut named = Vec::new();
            for element in &node.elements() {
                if let Some(variant) = NamedVariant::read(*element) {
                    named.push(variant);
                }
            }
            return Some(Self { named: Some(named), axes: Vec::new() });
        }
        let mut axes = Vec::new();
        for entry in &node.entries()? {
            let elements = entry.node.elements();
            let mut values = Vec::new();
            for element in &elements {
                if let Some(MacroValue(value)) = element.read() {
                    values.push(value);
                }
            }
            if values.len() == elements.len() {
                axes.push(Axis { name: entry.key.to_owned(), values });
            }
        }
        Some(Self { named: None, axes })
    }
}

impl Read for NamedVariant {
    fn read(node: Node<'_>) -> Option<Self> {
        let mut has_name = false;
        let mut name = None;
        let mut defines = None;
        node.visit_fields("key", &["name", "defines"], &mut |key, value| {
            if key == "name" {
                has_name = true;
                name = String::read(value);
            } else {
                defines = value.read();
            }
        })?;
        if !has_name {
            node.note("this variant has no `name`", None);
        }
        Some(Self { name: name?, defines: defines.unwrap_or_default() })
    }
}
