//! `[lints]` and `[[override]]`, as they are written.

use kernelsmith_model::{Backend, DeviceLimit, Level, Profile, Rule, SortedMap, SpirvVersion};
use toml::de::DeValue;

use super::table::{Table, table};
use crate::document::{Node, Read};
use crate::written::{Origin, Written};

table! {
    /// The setting of one rule: its level, its limit and its other options.
    ///
    /// ```no_run
    /// use kernelsmith::{Build, Level, Lint, Rule};
    ///
    /// Build::new()
    ///     .dir("kernels")
    ///     .lint(Rule::RegisterSpill, Level::Deny)
    ///     .lint(Rule::Registers, Lint::new(Level::Warn).limit(128))
    ///     .run();
    /// ```
    pub struct Lint for Rule {
        level: Option<Level>,
        limit: Option<u32> => [
            RegisterSpill, GlobalAddressSpace, StackFrame, Registers, SharedMemory, Occupancy,
            ParameterSize, DoublePrecision, Regression, LocalMemoryInLoop, BinarySize,
            UncoalescedAccess, BankConflict
        ],
        block_size: Option<u32> => [Occupancy],
        scalar: Option<bool> => [RegisterSpill],
        version: Option<SpirvVersion> => [SpirvRequirements],
        capabilities: Option<Vec<String>> => [SpirvRequirements],
        extensions: Option<Vec<String>> => [SpirvRequirements],
        block: Option<[u32; 3]> => [UncoalescedAccess, BankConflict],
        depth: Option<u32> => [LocalMemoryInLoop, UncoalescedAccess, BankConflict],
        require: Option<Vec<String>> => [Instructions],
        forbid: Option<Vec<String>> => [Instructions],
        profile: Option<Profile> => [DeviceLimits],
        limits: SortedMap<DeviceLimit, u32> => [DeviceLimits],
        features: Option<Vec<String>> => [DeviceLimits],
        total: Option<u32> => [BinarySize],
    }
}

impl Lint {
    /// The rule at `level`, with its default limit.
    pub fn new(level: Level) -> Self {
        Self { level: Some(level), ..Self::default() }
    }

    /// The highest value that passes (for `occupancy`, the lowest), in the rule's own unit.
    pub fn limit(mut self, limit: u32) -> Self {
        self.limit = Some(limit);
        self
    }

    /// For `occupancy`: the threads per block with which the kernels are launched.
    pub fn block_size(mut self, threads: u32) -> Self {
        self.block_size = Some(threads);
        self
    }

    /// For `uncoalesced-access` and `bank-conflict`: the shape of the blocks that the kernels are
    /// launched with, where a kernel does not fix it.
    pub fn block(mut self, shape: [u32; 3]) -> Self {
        self.block = Some(shape);
        self
    }

    /// For `register-spill`: with `true`, AMD's scalar spills count too.
    pub fn scalar(mut self, count: bool) -> Self {
        self.scalar = Some(count);
        self
    }

    /// For `spirv-requirements`: the highest version of SPIR-V that is allowed.
    pub fn version(mut self, major: u8, minor: u8) -> Self {
        self.version = Some(SpirvVersion { major, minor });
        self
    }

    /// For `spirv-requirements`: all the capabilities that are allowed, such as `"Int64"`.
    pub fn capabilities(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.capabilities = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// For `spirv-requirements`: all the extensions that are allowed.
    pub fn extensions(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.extensions = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// For `local-memory-in-loop`, `uncoalesced-access` and `bank-conflict`: only accesses inside at
    /// least this many loops count.
    pub fn depth(mut self, loops: u32) -> Self {
        self.depth = Some(loops);
        self
    }

    /// For `instructions`: patterns that each must match an opcode, such as `"LDG.E.128*"`.
    pub fn require(mut self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.require = Some(patterns.into_iter().map(Into::into).collect());
        self
    }

    /// For `instructions`: patterns that must match no opcode.
    pub fn forbid(mut self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.forbid = Some(patterns.into_iter().map(Into::into).collect());
        self
    }

    /// For `device-limits`: the devices that shaders must run on.
    pub fn profile(mut self, profile: Profile) -> Self {
        self.profile = Some(profile);
        self
    }

    /// For `device-limits`: the most that your devices allow, in place of the profile's value.
    pub fn device_limit(mut self, limit: DeviceLimit, most: u32) -> Self {
        self.limits.insert(limit, most);
        self
    }

    /// For `device-limits`: all the optional features that your devices have, such as `"shader-f16"`.
    pub fn features(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.features = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// For `binary-size`: the most bytes that all modules of the build may embed together.
    pub fn total(mut self, bytes: u32) -> Self {
        self.total = Some(bytes);
        self
    }

    /// Whether the setting says what to hold kernels to. Nobody writes that for a rule that they
    /// mean to leave off, so it turns the rule on.
    #[doc(hidden)]
    pub fn sets_a_bound(&self) -> bool {
        let has_list = self.require.is_some() || self.forbid.is_some() || self.features.is_some();
        let has_number = self.limit.is_some() || self.total.is_some() || !self.limits.is_empty();
        has_list || has_number || self.profile.is_some()
    }

    /// Merges a rule's settings key by key: the last setting that gives a key wins. A
    /// [bound](Self::sets_a_bound) with no level skips an earlier `allow`.
    #[doc(hidden)]
    pub fn merged<'a>(layers: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut merged = Self::default();
        let mut last_enabled_level = None;
        for layer in layers {
            merged.overlay(layer);
            if layer.level > Some(Level::Allow) {
                last_enabled_level = layer.level;
            }
            if layer.level.is_none() && layer.sets_a_bound() {
                merged.level = last_enabled_level;
            }
        }
        merged
    }
}

impl Written<Lint> {
    /// Merges this setting of `rule` into the earlier one in `lints`.
    pub fn refine(&self, rule: Rule, lints: &mut Lints) {
        let unset = Lint::default();
        let earlier = lints.get(&rule).map_or(&unset, |earlier| &earlier.value);
        lints.insert(rule, self.with(Lint::merged([earlier, &self.value])));
    }
}

impl From<Level> for Lint {
    fn from(level: Level) -> Self {
        Self::new(level)
    }
}

/// The shape of a block. A size that is left out is 1.
impl Read for [u32; 3] {
    fn read(node: Node<'_>) -> Option<Self> {
        match Vec::<u32>::read(node)?[..] {
            [x] => Some([x, 1, 1]),
            [x, y] => Some([x, y, 1]),
            [x, y, z] => Some([x, y, z]),
            _ => node.expected("the block's size along x, y and z, such as `[32, 8, 1]`"),
        }
    }
}

pub(crate) type Lints = SortedMap<Rule, Written<Lint>>;

impl Read for Lints {
    fn read(node: Node<'_>) -> Option<Self> {
        let mut names = Vec::new();
        for rule in Rule::ALL {
            names.push(rule.as_str());
        }
        let mut lints = Self::new();
        node.visit_fields("rule", &names, &mut |name, setting| {
            let Ok(rule) = name.parse::<Rule>() else { return };
            let lint = read_lint(rule, setting).unwrap_or_default();
            lints.insert(rule, Written { value: lint, origin: setting.origin() });
        })?;
        Some(lints)
    }
}

fn read_lint(rule: Rule, node: Node<'_>) -> Option<Lint> {
    match node.value() {
        DeValue::Table(_) => Lint::read_table(node, &Lint::keys_for(&rule)),
        DeValue::String(_) => Some(Lint::new(Level::read(node)?)),
        _ => node.expected("a level, or a table such as `{ level = \"deny\", limit = 8 }`"),
    }
}

table! {
    /// The keys of an `[[override]]`.
    pub(crate) struct OverrideKeys for () {
        kernel: Vec<Written<String>>,
        source: Vec<Written<String>>,
        backend: Vec<Written<String>>,
        target: Vec<Written<String>>,
        build: Vec<Written<String>>,
        reason: Option<String>,
        lints: Lints,
    }
}

/// Changes or suppresses rules for some kernels: an `[[override]]` in `kernelsmith.toml`.
///
/// A kernel is selected when it matches each kind of selector that is given.
///
/// ```no_run
/// use kernelsmith::{Build, Level, Lint, Override, Rule};
///
/// let budget = Override::new("8 bytes, outside the inner loop")
///     .kernel("mul_mat_q3_*")
///     .lint(Rule::RegisterSpill, Lint::new(Level::Deny).limit(8));
/// Build::new().dir("kernels").add_override(budget).run();
/// ```
#[derive(Clone, Debug)]
pub struct Override {
    pub(crate) keys: OverrideKeys,
    #[doc(hidden)]
    pub origin: Origin,
    /// The override is inherited through `extends`, so it may be meant for another crate.
    #[doc(hidden)]
    pub shared: bool,
}

impl Override {
    /// An override that selects every kernel. `reason` appears in the report.
    pub fn new(reason: impl Into<String>) -> Self {
        let keys = OverrideKeys { reason: Some(reason.into()), ..OverrideKeys::default() };
        Self { keys, origin: Origin::Builder, shared: false }
    }

    /// Selects kernels by a glob on the symbol, or on the demangled name with or without its
    /// parameters and template arguments.
    pub fn kernel(mut self, glob: impl Into<String>) -> Self {
        self.keys.kernel.push(Written::in_builder(glob.into()));
        self
    }

    /// Selects by a glob on the source file's path, on the module's name, or on the path of the
    /// header that a finding lies in. A folder selects all the files below it.
    pub fn source(mut self, glob: impl Into<String>) -> Self {
        self.keys.source.push(Written::in_builder(glob.into()));
        self
    }

    /// Selects by backend.
    pub fn backend(mut self, backend: Backend) -> Self {
        self.keys.backend.push(Written::in_builder(backend.to_string()));
        self
    }

    /// Selects by a glob on the target.
    pub fn target(mut self, glob: impl Into<String>) -> Self {
        self.keys.target.push(Written::in_builder(glob.into()));
        self
    }

    /// Selects by a glob on the name of the build, which `Build::name` sets.
    pub fn build(mut self, glob: impl Into<String>) -> Self {
        self.keys.build.push(Written::in_builder(glob.into()));
        self
    }

    /// Sets `rule` for the selected kernels.
    pub fn lint(mut self, rule: Rule, lint: impl Into<Lint>) -> Self {
        Written::in_builder(lint.into()).refine(rule, &mut self.keys.lints);
        self
    }
}

impl Read for Override {
    fn read(node: Node<'_>) -> Option<Self> {
        for entry in &node.entries()? {
            if entry.node.elements().is_empty() {
                let help = "remove the override, or this key";
                entry.mistake("an empty list would select everything", Some(help));
            }
        }
        let keys = OverrideKeys::read_table(node, OverrideKeys::KEYS)?;
        Some(Self { keys, origin: node.origin(), shared: false })
    }
}
