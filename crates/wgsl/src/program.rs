//! WGSL to naga's validated IR.

use std::borrow::Cow;

use kernelsmith_exec::{Stage, Worker};
use kernelsmith_model::{Blob, Error, Result, SortedMap};
use naga::back::PipelineConstants;
use naga::back::pipeline_constants::{self, PipelineConstantError};
use naga::valid::{Capabilities, ModuleInfo};
use naga::{Function, ImageClass, Module, TypeInner};

use crate::source::WgslSource;

/// How naga's message starts for a name that the text does not declare.
const UNDECLARED: &str = "no definition in scope for identifier";

/// A module that is valid.
pub(crate) struct Program<'a> {
    pub source: WgslSource<'a>,
    pub module: Cow<'a, Module>,
    pub info: Cow<'a, ModuleInfo>,
}

/// What comes of setting a program's overrides.
pub(crate) enum Settled<'a> {
    All(Box<Program<'a>>),
    /// The shader is valid, but its overrides need the values that a pipeline gives them.
    Open(Error),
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
            Err(why) => return Err(source.syntax_error(&why)),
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
        for (_, ty) in self.module.types.iter() {
            if matches!(ty.inner, TypeInner::Image { class: ImageClass::External, .. }) {
                return true;
            }
        }
        false
    }

    /// By name, the value of each `override` that has a define.
    pub(crate) fn override_values(&self) -> Result<SortedMap<String, f64>> {
        let mut values = SortedMap::new();
        for (_, constant) in self.module.overrides.iter() {
            let Some(name) = &constant.name else { continue };
            let Some(value) = self.source.job.unit.options.defines.get(name) else { continue };
            let Some(number) = number(value) else {
                return Err(self
                    .source
                    .error(&format!("the override `{name}` cannot be `{value}`")));
            };
            values.insert(name.clone(), number);
        }
        Ok(values)
    }

    /// Sets each `override` to the define of the same name, or else to its default. naga cannot
    /// translate a program with an unset override. It is an error if a define does not suit.
    pub(crate) fn settle(&self) -> Result<Settled<'_>> {
        let Self { source, module, info } = self;
        let values = self.pipeline_constants()?;
        let process =
            || pipeline_constants::process_overrides(module, info, None, &values).map_err(Box::new);
        match source.guard(process)? {
            Ok((module, info)) => {
                Ok(Settled::All(Box::new(Program { source: *source, module, info })))
            }
            // A default may be a mere placeholder, as a workgroup size of 0 is.
            Err(why)
                if values.is_empty() || matches!(*why, PipelineConstantError::MissingValue(_)) =>
            {
                let help = "give it a default or a value in `defines`";
                Ok(Settled::Open(source.failure(&why).help(help)))
            }
            Err(why) => Err(source.failure(&why)),
        }
    }

    /// naga knows an override by its `@id` if it has one, and else by its name.
    fn pipeline_constants(&self) -> Result<PipelineConstants> {
        let by_name = self.override_values()?;
        let mut values = PipelineConstants::default();
        for (_, constant) in self.module.overrides.iter() {
            let Some(name) = &constant.name else { continue };
            let Some(&value) = by_name.get(name) else { continue };
            let key = match constant.id {
                Some(id) => id.to_string(),
                None => name.clone(),
            };
            values.insert(key, value);
        }
        Ok(values)
    }
}

impl<'a> Settled<'a> {
    pub(crate) fn program(self) -> Result<Program<'a>> {
        match self {
            Self::All(program) => Ok(*program),
            Self::Open(why) => Err(why),
        }
    }
}

/// A define as the value of an override.
fn number(value: &str) -> Option<f64> {
    match value {
        "false" => Some(0.0),
        "true" => Some(1.0),
        _ => value.parse().ok(),
    }
}

fn stage(module: &Module) -> Stage {
    let mut stage = Stage::whole("ir", format!("{module:#?}\n"));
    for (_, function) in module.functions.iter() {
        stage.functions.push(listing(function));
    }
    for entry in &module.entry_points {
        stage.functions.push(listing(&entry.function));
    }
    stage
}

/// The function's name and its IR.
fn listing(function: &Function) -> (String, Blob) {
    (function.name.clone().unwrap_or_default(), format!("{function:#?}\n").into())
}
