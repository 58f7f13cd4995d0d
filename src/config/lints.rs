//! `[lints]` and `[[override]]`, as they are written.

use std::collections::BTreeMap;

use super::layer::table;
use super::{Origin, Table, Written};
use crate::model::{Backend, Level, Rule, SpirvVersion};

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
            ParameterSize, DoublePrecision, Regression
        ],
        block_size: Option<u32> => [Occupancy],
        scalar: Option<bool> => [RegisterSpill],
        version: Option<SpirvVersion> => [SpirvRequirements],
        capabilities: Option<Vec<String>> => [SpirvRequirements],
        extensions: Option<Vec<String>> => [SpirvRequirements],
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

    /// Merges a rule's settings key by key: the last setting that gives a key wins. Nobody writes a
    /// limit for a rule that they mean to leave off, so a limit alone skips an earlier `allow`.
    pub(crate) fn merged<'a>(layers: impl IntoIterator<Item = &'a Self>) -> Self {
        let (mut merged, mut last_on) = (Self::default(), None);
        for layer in layers {
            merged.overlay(layer);
            last_on = layer.level.filter(|level| *level > Level::Allow).or(last_on);
            if layer.level.is_none() && layer.limit.is_some() {
                merged.level = last_on;
            }
        }
        merged
    }
}

impl Written<Lint> {
    /// Merges this setting of `rule` into the earlier one in `lints`.
    pub(crate) fn refine(&self, rule: Rule, lints: &mut Lints) {
        let earlier = lints.get(&rule).map(|earlier| &earlier.value);
        lints.insert(rule, self.with(Lint::merged(earlier.into_iter().chain([&self.value]))));
    }
}

impl From<Level> for Lint {
    fn from(level: Level) -> Self {
        Self::new(level)
    }
}

pub(crate) type Lints = BTreeMap<Rule, Written<Lint>>;

table! {
    /// The keys of an `[[override]]`.
    pub(crate) struct OverrideKeys for Rule {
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
    pub(crate) origin: Origin,
    /// The override is inherited through `extends`, so it may be meant for another crate.
    pub(crate) shared: bool,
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

    /// Selects by a glob on the [name of the build](crate::Build::name).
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
