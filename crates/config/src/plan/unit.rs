//! One module to build.

use std::path::{Path, PathBuf};

use kernelsmith_model::{Backend, Format, Scrutiny, SortedMap, Target};

use super::host_code::HostCode;
use super::source_map::SourceMap;
use crate::checked::TargetRange;
use crate::settings::{CompileOptions, Table};
use crate::targets::TargetList;
use crate::versions::Versions;

/// One module to build.
#[derive(Clone, Debug)]
pub struct Unit {
    /// `blas/saxpy`, or `blas/gemm/float_16` for a variant.
    pub name: String,
    pub backend: Backend,
    /// The portable path of the file to compile.
    pub source: String,
    /// The source's name in messages. This is `source`, except for in-memory and transformed text.
    pub origin: String,
    /// Where the lines of a generated `source` came from.
    pub source_map: SourceMap,
    pub size: u64,
    pub kind: Kind,
    /// The backend's, then each matching entry's, then the variant's defines.
    pub options: CompileOptions,
    pub variant: Option<Variant>,
    /// The unit's own targets, in place of the backend's.
    pub targets: Option<TargetList>,
    pub ranges: Vec<TargetRange>,
    /// The versions of the backend's compiler that each `[[source]]` entry asks for.
    pub compiler_versions: Vec<Versions>,
    /// The cfgs to set when the unit is built.
    pub cfgs: Vec<String>,
    pub scrutiny: Scrutiny,
    /// Those of the include folders that are a dependency's. They are added once it is fetched.
    pub pinned: Vec<PinnedFolder>,
    /// Those of `pinned` with headers that the toolkit has too, as it has CUB's.
    pub replacing_toolkit: Vec<PathBuf>,
    /// Empty unless the unit is linked.
    pub host: HostCode,
    /// Another build ships the code. It is measured and linted, and neither embedded nor linked.
    pub is_foreign: bool,
    /// The portable path of the PTX that a precompiled cubin was made from, if that is a source too.
    pub ptx_beside: Option<String>,
}

impl Unit {
    /// A unit with no settings. `source` is a portable path.
    pub(super) fn new(name: String, backend: Backend, source: &str, kind: Kind) -> Self {
        Self {
            name,
            backend,
            source: source.to_owned(),
            origin: source.to_owned(),
            source_map: SourceMap::default(),
            size: 0,
            kind,
            options: CompileOptions::default(),
            variant: None,
            targets: None,
            ranges: Vec::new(),
            compiler_versions: Vec::new(),
            cfgs: Vec::new(),
            scrutiny: Scrutiny::default(),
            pinned: Vec::new(),
            replacing_toolkit: Vec::new(),
            host: HostCode::default(),
            is_foreign: false,
            ptx_beside: None,
        }
    }

    /// The name of the library that the unit is a part of.
    pub fn library(&self) -> Option<&str> {
        let name = self.options.library.as_ref()?;
        // An entry's keys reach all its files, whatever their backends.
        let applies =
            self.kind == Kind::Embedded && CompileOptions::takes(&self.backend, "library");
        if applies { Some(name) } else { None }
    }

    /// Whether the absolute `path` is in a dependency.
    pub fn is_pinned(&self, path: &Path) -> bool {
        self.pinned.iter().any(|folder| path.starts_with(&folder.path))
    }

    /// Whether an include folder goes to the compiler with `-isystem`, which hides its warnings. Such a
    /// folder is searched after the toolkit's own, so one that replaces those cannot.
    pub fn is_system_folder(&self, folder: &Path) -> bool {
        self.is_pinned(folder) && !self.replacing_toolkit.iter().any(|other| other == folder)
    }

    /// Whether the setting `rdc` is on, and applies.
    pub fn wants_rdc(&self) -> bool {
        self.kind == Kind::Linked && self.options.rdc == Some(true)
    }

    /// Whether the unit is C or C++ for the host's compiler.
    pub fn is_for_host(&self) -> bool {
        self.host.language.is_some()
    }

    /// Whether this `version` of the backend's compiler is to build the unit.
    pub fn suits_compiler(&self, version: &str) -> bool {
        self.compiler_versions.iter().all(|versions| versions.contains(version))
    }

    /// The backend and the name of the module, which no other module shares.
    pub fn id(&self) -> (Backend, String) {
        (self.backend, self.name.clone())
    }

    /// Whether `target` is within the range of every `[[source]]` entry of the unit.
    pub fn is_for(&self, target: &Target) -> bool {
        self.ranges.iter().all(|range| range.contains(target))
    }
}

/// An include folder of a dependency.
#[derive(Clone, Debug)]
pub struct PinnedFolder {
    /// The dependency's name and the folder within it: `cutlass/include`.
    pub name: String,
    /// Absolute, with symlinks resolved.
    pub path: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Compiled, and embedded in the generated code.
    Embedded,
    /// Compiled with its host code, and linked.
    Linked,
    /// Compiled by someone else, and embedded.
    Prebuilt(Format),
}

impl Kind {
    pub(super) fn is_prebuilt(self) -> bool {
        matches!(self, Self::Prebuilt(_))
    }
}

/// Which of its source's variants a unit is.
#[derive(Clone, Debug)]
pub struct Variant {
    /// The name that the source's module would have without variants.
    pub of: String,
    /// Each axis with this variant's value on it. A list is the axis `Variant`.
    pub coordinates: Vec<(String, String)>,
    pub defines: SortedMap<String, String>,
}
