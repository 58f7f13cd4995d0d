//! WGSL to naga's validated IR, and naga's errors to ours.

use std::borrow::Cow;
use std::{iter, thread};

use naga::back::PipelineConstants;
use naga::back::pipeline_constants::{self, PipelineConstantError};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Module, Span};

use crate::backend::Job;
use crate::diagnostic::Excerpt;
use crate::error::{Error, Result};
use crate::exec::{Stage, Worker};
use crate::model::{ErrorCode, Location};

/// WGSL promises that no access goes out of bounds, but naga adds the checks only on request.
pub(super) const BOUNDS_CHECKS: BoundsCheckPolicies = BoundsCheckPolicies {
    index: BoundsCheckPolicy::Restrict,
    buffer: BoundsCheckPolicy::Restrict,
    image_load: BoundsCheckPolicy::Restrict,
    binding_array: BoundsCheckPolicy::Unchecked,
};

/// naga recurses over expressions, in frames that are large at opt-level 0. Only the pages that
/// are touched take memory.
const STACK_BYTES: usize = 256 << 20;

/// A module that is valid.
pub(super) struct Program<'a> {
    pub(super) source: WgslSource<'a>,
    pub(super) module: Cow<'a, Module>,
    pub(super) info: Cow<'a, ModuleInfo>,
}

/// An `override` has neither a define nor a default.
pub(super) struct UnsetOverride(Box<PipelineConstantError>);

#[derive(Clone, Copy)]
pub(super) struct WgslSource<'a> {
    pub(super) job: &'a Job<'a>,
    pub(super) text: &'a str,
}

impl<'a> Program<'a> {
    /// The IR is dumped before it is validated.
    pub(super) fn parse(job: &'a Job<'a>, text: &'a str, worker: &Worker<'_>) -> Result<Self> {
        if let Some(flag) = job.unit.options.flags.first() {
            let title =
                format!("{} is given the flag `{flag}`, and naga takes none", job.unit.origin);
            return Err(Error::new(ErrorCode::InvalidConfig, title));
        }
        let source = WgslSource { job, text };
        let module = source.guard(|| naga::front::wgsl::parse_str(text))?.map_err(|why| {
            why.notes().fold(source.error(why.message(), why.labels()), Error::help)
        })?;
        worker.log.dump(|| source.guard(|| stage(&module)))?;
        // wgpu checks at run time whether the device has a feature.
        let info = source.validate(&module, Capabilities::all())?;
        Ok(Self { source, module: Cow::Owned(module), info: Cow::Owned(info) })
    }

    /// The program with each `override` set to the define of the same name, or else to its default.
    /// naga cannot translate a program with an unset override.
    pub(super) fn with_overrides_set(&self) -> Result<Program<'_>> {
        self.try_overrides()?.map_err(|UnsetOverride(why)| self.source.failure(&why).help(
            "give it a default or a value in `defines`, or embed only the WGSL, with `targets = [\"source\"]`",
        ))
    }

    /// Like [`Self::with_overrides_set`], for a caller that can do without the values.
    pub(super) fn try_overrides(&self) -> Result<Result<Program<'_>, UnsetOverride>> {
        let Self { source, module, info } = self;
        let mut values = PipelineConstants::default();
        for (_, constant) in module.overrides.iter() {
            let Some(name) = &constant.name else { continue };
            let Some(value) = source.job.unit.options.defines.get(name) else { continue };
            let number =
                value.parse::<bool>().map(f64::from).or_else(|_| value.parse()).map_err(|_| {
                    source.error(&format!("the override `{name}` cannot be `{value}`"), None)
                })?;
            values.insert(constant.id.map_or_else(|| name.clone(), |id| id.to_string()), number);
        }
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
    /// Runs a part of naga on a deep stack, and turns a panic into an error.
    pub(super) fn guard<T: Send>(self, work: impl FnOnce() -> T + Send) -> Result<T> {
        thread::scope(|scope| {
            let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
            let ended = thread.map_err(|why| self.failure(&why))?.join();
            ended.map_err(|_| self.error("naga crashed", None))
        })
    }

    pub(super) fn validate(self, module: &Module, features: Capabilities) -> Result<ModuleInfo> {
        let mut validator = Validator::new(ValidationFlags::all(), features);
        self.guard(|| {
            validator.validate(module).map_err(|why| {
                // The innermost span comes last.
                self.error(&causes(why.as_inner()), why.spans().last().map(|(span, _)| (*span, "")))
            })
        })?
    }

    pub(super) fn failure(self, why: &dyn std::error::Error) -> Error {
        self.error(&causes(why), None)
    }

    /// An error at the first of `labels`.
    pub(super) fn error<'l>(
        self,
        message: &str,
        labels: impl IntoIterator<Item = (Span, &'l str)>,
    ) -> Error {
        let mut error = Error::new(ErrorCode::CompileFailed, format!("{}: {message}", self.job));
        let spans = labels.into_iter().filter_map(|(span, label)| Some((span.to_range()?, label)));
        for (at, (span, label)) in spans.enumerate() {
            let (line, excerpt) = Excerpt::of_span(self.text, span);
            if at == 0 {
                error = error.at(Location::new(&self.job.unit.source, line), Some(excerpt));
            }
            if !message.contains(label) {
                error = error.note(format!("line {line}: {label}"));
            }
        }
        error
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
