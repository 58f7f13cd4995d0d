//! `manifest.json`: what was exported, and from what. Its format is kept: see `docs/shipping.md`.

use std::cmp::Ordering;
use std::ops::Range;
use std::path::Path;

use kernelsmith_backend::Backends;
use kernelsmith_config::plan::{Kind, PlannedModule, Unit};
use kernelsmith_config::{Config, file};
use kernelsmith_context::Context;
use kernelsmith_model::json::{self, JsonError, JsonText};
use kernelsmith_model::text::without_bom;
use kernelsmith_model::{
    Backend, Compiler, Digest, Error, ErrorCode, Interface, Kernel, Module, Result, SortedMap,
    SortedSet, Target, impl_json,
};

use super::variables;

pub(super) const NAME: &str = "manifest.json";
/// Version 2 added dependencies, linked sources and images within files, in fields with defaults.
/// Version 3 has the digests of variables, where the earlier ones have their values.
const VERSION: u32 = 3;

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
    module,
});

pub(super) type Settings = SortedMap<String, SortedMap<String, JsonText>>;

impl Manifest {
    pub(super) fn new() -> Self {
        let (system_headers, modules, linkages) = Default::default();
        Self { version: VERSION, system_headers, modules, linkages }
    }

    /// The manifest in `folder`, if there is one.
    pub fn load(backends: Backends, context: &Context, folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(NAME);
        context.watch(&path);
        if path.symlink_metadata().is_err() {
            return Ok(None);
        }
        let json = file::read_text(&path, ErrorCode::BadExport)?;
        let mut manifest = Self::parse(&variables::with_local_paths(backends, json, context))
            .map_err(|why| {
                Error::new(ErrorCode::BadExport, format!("{} {why}", path.display())).help(
                    "if it is an export's, delete it and export again with KERNELSMITH_EXPORT=1; \
                 if it is not, set `export` to another folder",
                )
            })?;
        if manifest.version < 3 {
            for entry in &mut manifest.modules {
                let values = std::mem::take(&mut entry.variables);
                entry.record_variables(backends, &values, &context.workspace);
            }
        }
        Ok(Some(manifest))
    }

    /// The text of the manifest's file.
    pub(super) fn into_json(mut self, backends: Backends, context: &Context) -> String {
        self.version = VERSION;
        let recorded = self.modules.iter().flat_map(|entry| entry.variables.keys());
        let recorded = recorded.map(String::as_str).collect();
        variables::with_stored_paths(backends, json::to_pretty_string(&self), &recorded, context)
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
        let is_beside = |file: &str| Path::new(file).file_name().is_some_and(|name| name == file);
        let is_sound = |entry: &ExportedModule| {
            let images = &entry.module.images;
            images.len() == entry.images.len() && images.iter().all(|image| is_beside(&image.file))
        };
        if !manifest.linkages.iter().flat_map(|it| it.objects.keys()).all(|it| is_beside(it)) {
            return Err("is damaged: an object is outside its folder".to_owned());
        }
        match manifest.modules.iter().find(|entry| !is_sound(entry)) {
            Some(entry) => {
                Err(format!("is damaged: the images of `{}` are not as listed", entry.module.name))
            }
            None => Ok(manifest),
        }
    }

    pub(super) fn has(&self, backend: Backend) -> bool {
        self.modules.iter().any(|entry| entry.module.backend == backend)
    }

    /// The files beside the manifest that it lists.
    pub(super) fn files(&self) -> SortedSet<String> {
        let images = self.modules.iter().flat_map(|entry| &entry.module.images);
        let objects = self.linkages.iter().flat_map(|linkage| linkage.objects.keys());
        images.map(|image| &image.file).chain(objects).cloned().collect()
    }

    /// The entry of `unit` that can serve this build.
    pub(super) fn entry_for(&self, unit: &Unit, context: &Context) -> Option<&ExportedModule> {
        let host = host_of(unit, context);
        self.entries(unit).find(|entry| entry.host == host)
    }

    /// The entry of `unit` for any host.
    pub(super) fn entry(&self, unit: &Unit) -> Option<&ExportedModule> {
        self.entries(unit).next()
    }

    fn entries(&self, unit: &Unit) -> impl Iterator<Item = &ExportedModule> {
        let order = |it: &ExportedModule| {
            (it.module.backend, &it.module.name).cmp(&(unit.backend, &unit.name))
        };
        let [start, end] = [Ordering::is_lt, Ordering::is_le]
            .map(|is_before| self.modules.partition_point(|entry| is_before(order(entry))));
        self.modules.get(start..end).into_iter().flatten()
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
        self.entry(unit)
            .into_iter()
            .flat_map(|entry| &entry.module.images)
            .flat_map(|image| &image.kernels)
    }
}

pub(super) fn host_of(unit: &Unit, context: &Context) -> Option<String> {
    (unit.kind == Kind::Linked).then(|| context.platform.target.to_string())
}

/// A commit's id stands for its headers, so an export is checked without fetching them.
pub(super) fn dependencies_of(config: &Config, backend: Backend) -> SortedMap<String, String> {
    let own = config.dependencies.iter().filter(|commit| commit.is_for(backend));
    own.map(|it| (it.name.clone(), format!("{} of {}", it.include.join(", "), it.rev))).collect()
}

/// A digest that stays the same when git checks the file out with other line endings.
pub(super) fn digest_of_text(bytes: &[u8]) -> String {
    Digest::of_bytes(&without_carriage_returns(bytes)).to_string()
}

pub(super) fn without_carriage_returns(bytes: &[u8]) -> Vec<u8> {
    if !bytes.contains(&b'\r') {
        return bytes.to_vec();
    }
    let is_kept = |(at, byte): &(usize, &u8)| **byte != b'\r' || bytes.get(at + 1) != Some(&b'\n');
    bytes.iter().enumerate().filter(is_kept).map(|(_, byte)| *byte).collect()
}

/// What is not set is left out, so that a key which a later release adds changes nothing.
pub(super) fn settings_of(context: &Context, module: &PlannedModule<'_>) -> Settings {
    let of_part = |part: &&Unit| {
        let mut options = part.options.clone();
        for folder in &mut options.include {
            *folder = context.workspace.portable(&folder).into();
        }
        (part.origin.clone(), options.as_json())
    };
    module.parts.iter().map(of_part).collect()
}
