//! WGSL to naga's validated IR, and naga's errors to ours.

use std::borrow::Cow;
use std::{iter, thread};

use kernelsmith_backend::Job;
use kernelsmith_exec::{Stage, Worker};
use kernelsmith_model::diagnostic::Excerpt;
use kernelsmith_model::{BoundsChecks, Error, ErrorCode, Location, Result, SortedMap};
use naga::back::pipeline_constants::{self, PipelineConstantError};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{ImageClass, Module, Span, TypeInner};

/// naga recurses over expressions, in frames that are large at opt-level 0. Only the pages that
/// are touched take memory.
const STACK_BYTES: usize = 256 << 20;

/// How naga's message starts for a name that the text does not declare.
const UNDECLARED: &str = "no definition in scope for identifier";

/// A module that is valid.
pub(crate) struct Program<'a> {
    pub source: WgslSource<'a>,
    pub module: Cow<'a, Module>,
    pub info: Cow<'a, ModuleInfo>,
}

/// An `override` has neither a define nor a default.
pub(crate) struct UnsetOverride(Box<PipelineConstantError>);

#[derive(Clone, Copy)]
pub(crate) struct WgslSource<'a> {
    pub job: &'a Job<'a>,
    pub text: &'a str,
    /// The text's name in messages.
    pub file: &'a str,
}

impl<'a> Program<'a> {
    /// The IR is dumped before it is validated. `None` for a library that needs other files' names.
    pub(crate) fn parse(
        source: WgslSource<'a>,
        is_library: bool,
        worker: &Worker<'_>,
    ) -> Result<Option<Self>> {
        let module = match source.guard(|| naga::front::wgsl::parse_str(source.text))? {
            Ok(module) => module,
            Err(why) if is_library && why.message().starts_with(UNDECLARED) => return Ok(None),
            Err(why) => {
                return Err(why
                    .notes()
                    .fold(source.error(why.message(), why.labels()), Error::help));
            }
        };
        worker.log.dump(|| source.guard(|| stage(&module)))?;
        // wgpu checks at run time whether the device has a feature.
        Self::validated(source, module, Capabilities::all()).map(Some)
    }

    pub(crate) fn validated(
        source: WgslSource<'a>,
        module: Module,
        features: Capabilities,
    ) -> Result<Self> {
        let info = source.validate(&module, features)?;
        Ok(Self { source, module: Cow::Owned(module), info: Cow::Owned(info) })
    }

    pub(crate) fn has_external_textures(&self) -> bool {
        let mut types = self.module.types.iter();
        types
            .any(|(_, ty)| matches!(ty.inner, TypeInner::Image { class: ImageClass::External, .. }))
    }

    /// By name, the value of each `override` that has a define.
    pub(crate) fn override_values(&self) -> Result<SortedMap<String, f64>> {
        let defined = self.module.overrides.iter().filter_map(|(_, constant)| {
            self.source.job.unit.options.defines.get_key_value(constant.name.as_ref()?)
        });
        let numbers = defined.map(|(name, value)| {
            let number = value.parse::<bool>().map(f64::from).or_else(|_| value.parse());
            let refusal =
                |_| self.source.error(&format!("the override `{name}` cannot be `{value}`"), None);
            Ok((name.clone(), number.map_err(refusal)?))
        });
        numbers.collect()
    }

    /// The program with each `override` set to the define of the same name, or else to its default.
    /// naga cannot translate a program with an unset override.
    pub(crate) fn with_overrides_set(&self) -> Result<Program<'_>> {
        self.try_overrides()?.map_err(|UnsetOverride(why)| self.source.failure(&why).help(
            "give it a default or a value in `defines`, or embed only the WGSL, with `targets = [\"source\"]`",
        ))
    }

    /// Like [`Self::with_overrides_set`], for a caller that can do without the values.
    pub(crate) fn try_overrides(&self) -> Result<Result<Program<'_>, UnsetOverride>> {
        let Self { source, module, info } = self;
        let by_name = self.override_values()?;
        let values = module.overrides.iter().filter_map(|(_, constant)| {
            let (name, value) = by_name.get_key_value(constant.name.as_ref()?)?;
            Some((constant.id.map_or_else(|| name.clone(), |id| id.to_string()), *value))
        });
        let values = values.collect();
        let set =
            || pipeline_constants::process_overrides(module, info, None, &values).map_err(Box::new);
        match source.guard(set)? {
            Ok((module, info)) => Ok(Ok(Program { source: *source, module, info })),
            Err(why) if matches!(*why, PipelineConstantError::MissingValue(_)) => {
                Ok(Err(UnsetOverride(why)))
            }
            Err(why) => Err(source.failure(&why)),
        }
    }
}

impl WgslSource<'_> {
    /// WGSL promises that no access goes out of bounds, but naga adds the checks only on request.
    pub(crate) fn bounds_checks(self) -> BoundsCheckPolicies {
        let policy = match self.job.unit.options.bounds_checks {
            None | Some(BoundsChecks::Clamp) => BoundsCheckPolicy::Restrict,
            Some(BoundsChecks::Zero) => BoundsCheckPolicy::ReadZeroSkipWrite,
            Some(BoundsChecks::None) => BoundsCheckPolicy::Unchecked,
        };
        BoundsCheckPolicies {
            index: policy,
            buffer: policy,
            image_load: policy,
            binding_array: BoundsCheckPolicy::Unchecked,
        }
    }

    /// Runs a part of naga on a deep stack, and turns a panic into an error.
    pub(crate) fn guard<T: Send>(self, work: impl FnOnce() -> T + Send) -> Result<T> {
        thread::scope(|scope| {
            let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
            let ended = thread.map_err(|why| self.failure(&why))?.join();
            ended.map_err(|_| self.error("naga crashed", None))
        })
    }

    pub(crate) fn validate(self, module: &Module, features: Capabilities) -> Result<ModuleInfo> {
        let mut validator = Validator::new(ValidationFlags::all(), features);
        self.guard(|| {
            validator.validate(module).map_err(|why| {
                // The innermost span comes last.
                self.error(&causes(why.as_inner()), why.spans().last().map(|(span, _)| (*span, "")))
            })
        })?
    }

    pub(crate) fn failure(self, why: &dyn std::error::Error) -> Error {
        self.error(&causes(why), None)
    }

    /// An error at the first of `labels`. Its title names no target or variant, so that it is shown
    /// once however many of those have it.
    pub(crate) fn error<'l>(
        self,
        message: &str,
        labels: impl IntoIterator<Item = (Span, &'l str)>,
    ) -> Error {
        let spans = labels.into_iter().filter_map(|(span, label)| Some((span.to_range()?, label)));
        let mut spans =
            spans.map(|(span, label)| (Excerpt::of_span(self.text, span), label)).peekable();
        let Some(((line, excerpt), _)) = spans.peek().cloned() else {
            return Error::new(ErrorCode::CompileFailed, format!("{}: {message}", self.job));
        };
        let error = Error::new(ErrorCode::CompileFailed, message)
            .at(Location::new(self.file, line), Some(excerpt));
        let labels = spans.filter(|(_, label)| !message.contains(label));
        let error = labels.fold(error, |error, ((line, _), label)| {
            error.note(format!("{}:{line}: {label}", self.file))
        });
        error.note(format!("while compiling {}", self.job))
    }
}

fn causes(error: &dyn std::error::Error) -> String {
    let chain = iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn stage(module: &Module) -> Stage {
    let helpers = module.functions.iter().map(|(_, function)| function);
    let all = helpers.chain(module.entry_points.iter().map(|entry| &entry.function));
    let functions =
        all.map(|it| (it.name.clone().unwrap_or_default(), format!("{it:#?}\n").into()));
    Stage { functions: functions.collect(), ..Stage::whole("ir", format!("{module:#?}\n")) }
}
