//! How sources are compiled: a backend's table, and the same keys in a `[[source]]` entry.

use std::fmt::Display;
use std::path::PathBuf;

use kernelsmith_model::json::{self, JsonText};
use kernelsmith_model::{
    Backend, BoundsChecks, Compression, MetalVersion, OpenClVersion, SortedMap, WorkgroupZeroing,
};

use super::table::{Table, table};
use crate::document::Node;
use crate::written::{Written, texts};

table! {
    /// Whether a backend is used, and with which compiler. These are not part of a cache key.
    pub(crate) struct BackendKeys for Backend {
        enabled: Option<bool>,
        feature: Option<Written<String>>,
        optional: Option<bool>,
        compiler: Option<Written<PathBuf>>,
        targets: Option<Vec<Written<String>>>,
        targets_by_compiler: SortedMap<String, Written<String>> => [Cuda, Hip],
        require_targets: Option<bool>,
        measure: Option<Vec<Written<String>>> => [Cuda, OpenCl, Sycl, Vulkan, Wgsl],
    }
}

table! {
    /// The settings that affect a module's bytes, besides its source and its target.
    #[derive(Hash)]
    pub struct CompileOptions for Backend as JSON {
        flags: Vec<String>,
        include: Vec<PathBuf>,
        defines: SortedMap<String, String>,
        bindings: Option<bool> => [Cuda, Hip, OpenCl, Vulkan, Wgsl],
        instantiate: SortedMap<String, String> => [Cuda, Hip],
        ptx: Option<bool> => [Cuda],
        compression: Option<Compression> => [Cuda],
        version: Option<OpenClVersion> => [OpenCl],
        rdc: Option<bool> => [Cuda, Hip],
        static_runtime: Option<bool> => [Cuda],
        libraries: Vec<String> => [Cuda, Hip],
        library_dirs: Vec<PathBuf> => [Cuda, Hip],
        whole_archive: Option<bool> => [Cuda, Hip],
        incremental: Option<bool> => [Cuda],
        optimize: Option<bool> => [Vulkan],
        entry_point: Option<String> => [Vulkan],
        /// By name or by id, the values of specialisation constants that figures assume.
        specialize: SortedMap<String, String> => [Vulkan],
        validator_flags: Vec<String> => [Vulkan, Wgsl],
        validate: Option<bool> => [OpenCl, Sycl, Vulkan, Wgsl],
        bounds_checks: Option<BoundsChecks> => [Wgsl],
        flip_y: Option<bool> => [Wgsl],
        zero_workgroup_memory: Option<WorkgroupZeroing> => [Wgsl],
        language_version: Option<MetalVersion> => [Metal],
        library: Option<String> => [Metal],
        source_fallback: Option<bool> => [Metal],
    }
}

impl CompileOptions {
    pub fn has_bindings(&self) -> bool {
        self.bindings == Some(true)
    }

    /// Each setting that is made, with its value, as an export records it.
    pub fn as_json(&self) -> SortedMap<String, JsonText> {
        let mut all = SortedMap::new();
        for (key, value) in self.values() {
            if !value.is_unset() {
                all.insert(key.to_owned(), JsonText(json::to_string(value)));
            }
        }
        all
    }
}

/// The settings of one backend: its table in `kernelsmith.toml`, such as `[cuda]`.
///
/// ```no_run
/// use kernelsmith::{Backend, Build, Options};
///
/// let cuda = Options::new().targets(["sm_80", "sm_90"]).flag("-std=c++17").define("TILE", 32);
/// Build::new().dir("kernels").options(Backend::Cuda, cuda).run();
/// ```
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(crate) choices: BackendKeys,
    #[doc(hidden)]
    pub compile: CompileOptions,
}

impl Options {
    /// Options that set nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// With `false`, the backend's sources are left out and its compiler is not looked for.
    pub fn enabled(mut self, enabled: bool) -> Self {
        self.choices.enabled = Some(enabled);
        self
    }

    /// Enables the backend only when the crate that is being built has this Cargo feature on.
    pub fn feature(mut self, feature: impl Into<String>) -> Self {
        self.choices.feature = Some(Written::in_builder(feature.into()));
        self
    }

    /// With `true`, a missing compiler is one warning, and the backend is left out.
    pub fn optional(mut self, optional: bool) -> Self {
        self.choices.optional = Some(optional);
        self
    }

    /// The compiler to use, by path or by a name on `PATH`.
    pub fn compiler(mut self, compiler: impl Into<PathBuf>) -> Self {
        self.choices.compiler = Some(Written::in_builder(compiler.into()));
        self
    }

    /// The architectures to build for: `Target`s, their names, or `"native"`.
    pub fn targets(mut self, targets: impl IntoIterator<Item = impl Display>) -> Self {
        self.choices.targets = Some(texts(targets));
        self
    }

    /// CUDA and HIP: also builds for `target` if the compiler has one of these `versions`, such as
    /// `">=12.8"`.
    pub fn target_by_compiler(mut self, target: impl Display, versions: impl Into<String>) -> Self {
        let versions = Written::in_builder(versions.into());
        self.choices.targets_by_compiler.insert(target.to_string(), versions);
        self
    }

    /// With `true`, having neither a target set nor a GPU is an error, and not a warning.
    pub fn require_targets(mut self, require: bool) -> Self {
        self.choices.require_targets = Some(require);
        self
    }

    /// Also compiles the images for these GPUs, which need not be present, for their figures alone:
    /// `sm_120` for PTX, `navi21` for Vulkan and WGSL, `dg2` for OpenCL and SYCL. See `docs/measuring.md`.
    pub fn measure(mut self, devices: impl IntoIterator<Item = impl Display>) -> Self {
        self.choices.measure = Some(texts(devices));
        self
    }

    /// Adds one argument to the compiler's command line.
    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        self.compile.flags.push(flag.into());
        self
    }

    /// Adds arguments to the compiler's command line.
    pub fn flags(mut self, flags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        for flag in flags {
            self.compile.flags.push(flag.into());
        }
        self
    }

    /// Adds a folder to search for headers.
    pub fn include(mut self, folder: impl Into<PathBuf>) -> Self {
        self.compile.include.push(folder.into());
        self
    }

    /// Defines a macro.
    pub fn define(mut self, name: impl Into<String>, value: impl Display) -> Self {
        self.compile.defines.insert(name.into(), value.to_string());
        self
    }

    /// Turns `Build::bindings` on or off for this backend or these files.
    pub fn bindings(mut self, generate: bool) -> Self {
        self.compile.bindings = Some(generate);
        self
    }

    /// CUDA and HIP: compiles the kernel template's `instance`, such as `scale<float, 256>`, and
    /// calls it `name` in the generated code, the report and the policy.
    pub fn instantiate(mut self, name: impl Into<String>, instance: impl Into<String>) -> Self {
        self.compile.instantiate.insert(name.into(), instance.into());
        self
    }

    /// CUDA: with `false`, no PTX for later GPUs is added to the machine code.
    pub fn ptx(mut self, embed: bool) -> Self {
        self.compile.ptx = Some(embed);
        self
    }

    /// CUDA: how fatbins and objects are compressed. By default, nvcc compresses only the PTX.
    pub fn compression(mut self, compression: Compression) -> Self {
        self.compile.compression = Some(compression);
        self
    }

    /// OpenCL: the version of the language. The default is 2.0.
    pub fn version(mut self, version: OpenClVersion) -> Self {
        self.compile.version = Some(version);
        self
    }

    /// CUDA and HIP: with `true`, the device code of linked sources may call across files.
    pub fn rdc(mut self, relocatable: bool) -> Self {
        self.compile.rdc = Some(relocatable);
        self
    }

    /// CUDA: with `false`, linked sources use the shared runtime library, and not the static one.
    pub fn static_runtime(mut self, is_static: bool) -> Self {
        self.compile.static_runtime = Some(is_static);
        self
    }

    /// CUDA and HIP: links linked sources with these libraries, such as `cublas` or `static=gain`.
    pub fn libraries(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        for name in names {
            self.compile.libraries.push(name.into());
        }
        self
    }

    /// CUDA and HIP: adds a folder to search for [`libraries`](Self::libraries).
    pub fn library_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.compile.library_dirs.push(folder.into());
        self
    }

    /// CUDA and HIP: with `true`, the linker keeps the linked sources that nothing refers to.
    pub fn whole_archive(mut self, whole: bool) -> Self {
        self.compile.whole_archive = Some(whole);
        self
    }

    /// CUDA: with `false`, a large file is compiled whole, and not in shards that are cached one by one.
    pub fn incremental(mut self, incremental: bool) -> Self {
        self.compile.incremental = Some(incremental);
        self
    }

    /// Vulkan: with `true`, the module goes through `spirv-opt -O`.
    pub fn optimize(mut self, optimize: bool) -> Self {
        self.compile.optimize = Some(optimize);
        self
    }

    /// Vulkan: the function that an HLSL shader starts in, which is `main` by default, or the only
    /// entry point to take from a Slang file.
    pub fn entry_point(mut self, name: impl Into<String>) -> Self {
        self.compile.entry_point = Some(name.into());
        self
    }

    /// Vulkan: the value that figures, rules and the generated bindings assume for the
    /// specialisation constant with this name or id. The embedded module keeps its default.
    pub fn specialize(mut self, constant: impl Display, value: impl Display) -> Self {
        self.compile.specialize.insert(constant.to_string(), value.to_string());
        self
    }

    /// Vulkan and WGSL: adds an argument for `spirv-val`, such as `--scalar-block-layout`.
    pub fn validator_flag(mut self, flag: impl Into<String>) -> Self {
        self.compile.validator_flags.push(flag.into());
        self
    }

    /// With `false`, SPIR-V is embedded without going through `spirv-val`.
    pub fn validate(mut self, validate: bool) -> Self {
        self.compile.validate = Some(validate);
        self
    }

    /// WGSL: what the SPIR-V and MSL do with an index that is out of bounds. The default is to clamp it.
    pub fn bounds_checks(mut self, checks: BoundsChecks) -> Self {
        self.compile.bounds_checks = Some(checks);
        self
    }

    /// WGSL: with `false`, the SPIR-V of a vertex shader does not negate the position's Y.
    pub fn flip_y(mut self, flip: bool) -> Self {
        self.compile.flip_y = Some(flip);
        self
    }

    /// WGSL: who zeroes workgroup memory. The default is the shader itself.
    pub fn zero_workgroup_memory(mut self, zeroing: WorkgroupZeroing) -> Self {
        self.compile.zero_workgroup_memory = Some(zeroing);
        self
    }

    /// Metal: the version of the language. Without it, the deployment target decides.
    pub fn language_version(mut self, version: MetalVersion) -> Self {
        self.compile.language_version = Some(version);
        self
    }

    /// Metal: links the files into one module of this name.
    pub fn library(mut self, name: impl Into<String>) -> Self {
        self.compile.library = Some(name.into());
        self
    }

    /// Metal: with `true`, the source is embedded where Apple's compiler is missing.
    pub fn source_fallback(mut self, fall_back: bool) -> Self {
        self.compile.source_fallback = Some(fall_back);
        self
    }

    #[doc(hidden)]
    pub fn overlay(&mut self, later: &Self) {
        self.choices.overlay(&later.choices);
        self.compile.overlay(&later.compile);
    }

    /// Reads the table of `backend`.
    pub(crate) fn read(node: Node<'_>, backend: Backend) -> Self {
        let mut keys = BackendKeys::keys_for(&backend);
        keys.extend_from_slice(&CompileOptions::keys_for(&backend));
        let mut options = Self::new();
        node.visit_fields("key", &keys, &mut |key, value| options.read_key(key, value));
        options
    }

    pub(super) fn read_key(&mut self, key: &str, node: Node<'_>) {
        self.choices.read_key(key, node);
        self.compile.read_key(key, node);
    }
}

impl BackendKeys {
    /// The keys that a `[[source]]` entry may have. The others apply to a whole backend.
    pub(crate) const PER_SOURCE: &[&str] = &["enabled", "feature", "targets"];
}
