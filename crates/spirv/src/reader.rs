//! The analyses that all entry points of a module share.

use kernelsmith_inspect::Malformed;
#[cfg(feature = "khronos")]
use kernelsmith_model::GenericAccess;
use spirv::Op;

use crate::conventions::{self, Conventions};
#[cfg(feature = "khronos")]
use crate::generic::Tracer;
use crate::instruction::Instruction;
use crate::module::Module;
use crate::textures::Sampling;
use crate::values::Values;
#[cfg(feature = "khronos")]
use crate::words::Id;
use crate::workgroup::WorkgroupSizes;

pub(crate) struct ModuleReader<'a> {
    pub module: &'a Module<'a>,
    pub conventions: &'a Conventions,
    /// The `OpMemoryModel`.
    pub models: &'a Instruction<'a>,
    pub values: Values<'a>,
    pub sampling: Sampling<'a>,
    pub workgroup_sizes: WorkgroupSizes<'a>,
    #[cfg(feature = "khronos")]
    tracer: Option<Tracer<'a>>,
}

impl<'a> ModuleReader<'a> {
    pub(crate) fn new(
        module: &'a Module<'a>,
        languages: &'a [Conventions],
    ) -> Result<Self, Malformed> {
        let Some(&models) = module.all(Op::MemoryModel).first() else {
            return Err(Malformed::new("the SPIR-V module has no memory model"));
        };
        if cfg!(not(feature = "khronos")) && module.has_generic_pointers() {
            return Err(Malformed::new("generic pointers need kernelsmith's `spirv` feature"));
        }
        let conventions = conventions::of(module, languages);
        Ok(Self {
            module,
            conventions,
            models,
            values: Values::of(module, models),
            sampling: Sampling::of(module),
            workgroup_sizes: WorkgroupSizes::of(module),
            #[cfg(feature = "khronos")]
            tracer: Tracer::new(module, conventions.cure),
        })
    }

    /// The generic accesses that an entry point reaches.
    #[cfg(feature = "khronos")]
    pub(crate) fn generic_sites(&self, function: Id) -> Result<Vec<GenericAccess>, Malformed> {
        match &self.tracer {
            Some(tracer) => tracer.sites(function),
            None => Ok(Vec::new()),
        }
    }
}
