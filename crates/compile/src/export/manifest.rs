//! `manifest.json`: what was exported, and from what. Its format is kept: see `docs/shipping.md`.

use std::ops::Range;
use std::path::Path;

use kernelsmith_config::plan::{Kind, PlannedModule, Unit};
use kernelsmith_context::Context;
use kernelsmith_model::json::{self, JsonError, JsonText};
use kernelsmith_model::text::without_bom;
use kernelsmith_model::{
    Backend, Compiler, CudaFeatures, Digest, Interface, Kernel, Module, SortedMap, SortedSet,
    Target, impl_json,
};

pub(super) const NAME: &str = "manifest.json";
/// Version 2 added dependencies, linked sources and images within files, in fields with defaults.
/// Version 3 has the digests of variables, where the earlier ones have their values.
pub(super) const VERSION: u32 = 3;

#[derive(Debug)]
pub struct Manifest {
    pub(super) version: u32,
    /// The toolchains' headers that were read, by the last two parts of their paths. A file of such
    /// a name among the sources would now be included in their place.
    pub(super) system_headers: SortedSet<String>,
    /// By backend, then by name, then by host.
    pub(super) modules: Vec<ExportedModule>,
    pub(super) linkages: Vec<ExportedLinkage>,
}

impl_json!(Manifest { version, system_headers, modules, linkages: optional });

/// What one backend's linked sources need beside their own objects, for one host.
#[derive(Debug)]
pub(super) struct ExportedLinkage {
    pub(super) compiler: Compiler,
    pub(super) host: String,
    /// The names of the modules that were linked together.
    pub(super) modules: SortedSet<String>,
    /// The digest of each object of the device link, by its name beside the manifest.
    pub(super) objects: SortedMap<String, String>,
    pub(super) libraries: Vec<String>,
}

impl_json!(ExportedLinkage { compiler, host, modules, objects, libraries });

#[derive(Debug)]
pub(super) struct ExportedModule {
    pub(super) compiler: Compiler,
    pub(super) targets: Vec<Target>,
    /// For a linked source, the Rust target that its host code is for.
    pub(super) host: Option<String>,
    /// The commit and the folders of each dependency, by its name.
    pub(super) dependencies: SortedMap<String, String>,
    /// Per source file, each setting that was made.
    pub(super) settings: Settings,
    /// The digest of each variable that gave the compiler flags or headers.
    pub(super) variables: SortedMap<String, String>,
    /// The digest of each file that was read.
    pub(super) files: SortedMap<String, String>,
    /// The files that could have been read in place of `files`, and were not.
    pub(super) passed_over: SortedSet<String>,
    /// The folders that were searched for headers.
    pub(super) folders: SortedSet<String>,
    /// Names that `__has_include` asked about.
    pub(super) probed: SortedSet<String>,
    /// Where the names that were looked for are not all known: every file in the user's folders.
    pub(super) listings: SortedMap<String, SortedSet<String>>,
    /// The digest of each image, whose `file` is its name beside the manifest.
    pub(super) images: Vec<String>,
    /// By an image's number, its bytes within its file, if it is only a part of that.
    pub(super) ranges: SortedMap<usize, Range<usize>>,
    /// The entry was made in version 1, so an image with no undefined symbols may still have some.
    pub(super) symbols_unknown: bool,
    /// The entry was made before version 3, which left out the macros of a target such as `sm_90a`.
    pub(super) lacks_feature_macros: bool,
    pub(super) module: Module,
}

impl_json!(ExportedModule {
    compiler,
    targets,
    host: optional,
    dependencies: optional,
    settings,
    variables,
    files,
    passed_over,
    folders,
    probed,
    listings: optional,
    images,
    ranges: optional,
    symbols_unknown: optional,
    lacks_feature_macros: optional,
    module,
});

pub(super) type Settings = SortedMap<String, SortedMap<String, JsonText>>;

impl ExportedModule {
    /// Whether it is an embedded CUDA source for a target with a suffix, such as `sm_90a`.
    pub(super) fn is_embedded_with_features(&self) -> bool {
        let has_features = |target: &Target| matches!(target, Target::Cuda(cuda) if cuda.features != CudaFeatures::Portable);
        self.host.is_none() && self.targets.iter().any(has_features)
    }

    /// The files that were read, without the sources themselves.
    pub(super) fn headers(&self) -> Vec<&str> {
        let mut headers = Vec::new();
        for file in self.files.keys() {
            if !self.settings.contains_key(file) {
                headers.push(file.as_str());
            }
        }
        headers
    }

    /// The [headers](Self::headers), followed by `names`.
    pub(super) fn headers_and<'a>(&'a self, names: &'a SortedSet<String>) -> Vec<&'a str> {
        let mut all = self.headers();
        for name in names {
            all.push(name);
        }
        all
    }
}

impl Manifest {
    pub(super) fn new() -> Self {
        Self {
            version: VERSION,
            system_headers: SortedSet::new(),
            modules: Vec::new(),
            linkages: Vec::new(),
        }
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        /// Under another version the rest may mean something else, so that is read by itself.
        struct Header {
            version: u32,
        }
        impl_json!(Header { version });

        let text = without_bom(text);
        let damaged = |cause: JsonError| format!("is damaged: {cause}");
        let Header { version } = json::parse(text).map_err(damaged)?;
        if !(1..=VERSION).contains(&version) {
            return Err(format!(
                "has format {version}, and this kernelsmith reads formats 1 to {VERSION}"
            ));
        }
        let manifest: Self = json::parse(text).map_err(damaged)?;
        manifest.check_files()?;
        Ok(manifest)
    }

    /// Each file must be beside the manifest, and each image must have a digest.
    fn check_files(&self) -> Result<(), String> {
        let is_beside = |file: &str| Path::new(file).file_name().is_some_and(|name| name == file);
        for linkage in &self.linkages {
            if !linkage.objects.keys().all(|object| is_beside(object)) {
                return Err("is damaged: an object is outside its folder".to_owned());
            }
        }
        for ExportedModule { module, images: digests, .. } in &self.modules {
            if module.images.len() != digests.len()
                || !module.images.iter().all(|image| is_beside(&image.file))
            {
                return Err(format!(
                    "is damaged: the images of `{}` are not as listed",
                    module.name
                ));
            }
        }
        Ok(())
    }

    pub(super) fn has(&self, backend: Backend) -> bool {
        self.modules.iter().any(|entry| entry.module.backend == backend)
    }

    /// The version of the compiler that made the backend's modules.
    pub(super) fn compiler_version(&self, backend: Backend) -> &str {
        let entry = self.modules.iter().find(|entry| entry.module.backend == backend);
        entry.map_or("", |entry| &entry.compiler.version)
    }

    /// The files beside the manifest that it lists.
    pub(super) fn files(&self) -> SortedSet<String> {
        let mut files = Vec::new();
        for entry in &self.modules {
            for image in &entry.module.images {
                files.push(image.file.clone());
            }
        }
        for linkage in &self.linkages {
            for object in linkage.objects.keys() {
                files.push(object.clone());
            }
        }
        SortedSet::from_iter(files)
    }

    /// The entry of `unit` that can serve this build.
    pub(super) fn entry_for(&self, unit: &Unit, context: &Context) -> Option<&ExportedModule> {
        let host = host_of(unit, context);
        self.entries(unit).iter().find(|entry| entry.host == host)
    }

    /// The entry of `unit` for any host.
    fn entry(&self, unit: &Unit) -> Option<&ExportedModule> {
        self.entries(unit).first()
    }

    /// The entries of `unit`, one for each host.
    fn entries(&self, unit: &Unit) -> &[ExportedModule] {
        let order = |entry: &ExportedModule| {
            (entry.module.backend, &entry.module.name).cmp(&(unit.backend, &unit.name))
        };
        let start = self.modules.partition_point(|entry| order(entry).is_lt());
        let end = self.modules.partition_point(|entry| order(entry).is_le());
        self.modules.get(start..end).unwrap_or_default()
    }

    /// The targets that `unit` was exported for.
    pub fn targets_of(&self, unit: &Unit) -> &[Target] {
        self.entry(unit).map_or(&[], |entry| &entry.targets)
    }

    /// The interface that `unit` had when it was exported.
    pub fn interface_of(&self, unit: &Unit) -> Option<&Interface> {
        self.entry(unit)?.module.interface.as_ref()
    }

    /// The kernels that `unit` had when it was exported, whether or not it still has.
    pub fn kernels_of(&self, unit: &Unit) -> impl Iterator<Item = &Kernel> {
        let mut kernels = Vec::new();
        if let Some(entry) = self.entry(unit) {
            for image in &entry.module.images {
                for kernel in &image.kernels {
                    kernels.push(kernel);
                }
            }
        }
        kernels.into_iter()
    }
}

/// The Rust target that the unit's host code is for, if it has any.
pub(super) fn host_of(unit: &Unit, context: &Context) -> Option<String> {
    (unit.kind == Kind::Linked).then(|| context.platform.target.to_string())
}

/// A digest that stays the same when git checks the file out with other line endings.
pub(super) fn digest_of_text(bytes: &[u8]) -> String {
    Digest::of_bytes(&without_carriage_returns(bytes)).to_string()
}

pub(super) fn without_carriage_returns(bytes: &[u8]) -> Vec<u8> {
    if !bytes.contains(&b'\r') {
        return bytes.to_vec();
    }
    let mut kept = Vec::with_capacity(bytes.len());
    let mut previous = 0;
    for &byte in bytes {
        if previous == b'\r' && byte == b'\n' {
            kept.pop();
        }
        kept.push(byte);
        previous = byte;
    }
    kept
}

/// What is not set is left out, so that a key which a later release adds changes nothing.
pub(super) fn settings_of(context: &Context, module: &PlannedModule<'_>) -> Settings {
    let mut settings = Settings::new();
    for part in &module.parts {
        let mut options = part.options.clone();
        for folder in &mut options.include {
            *folder = context.workspace.portable(&*folder).into();
        }
        let mut values = options.as_json();
        if let Some(language) = part.host.language {
            values.insert("host".to_owned(), JsonText(json::to_string(&true)));
            for variable in language.flag_variables(&context.platform) {
                if let Some(flags) = context.env.text(&variable) {
                    let digest = digest_of_text(flags.as_bytes());
                    values.insert(variable.to_string(), JsonText(json::to_string(&digest)));
                }
            }
        }
        settings.insert(part.origin.clone(), values);
    }
    settings
}
