//! Accesses through generic pointers, each traced back to where its pointer came from.
//!
//! A function is traced once for each combination of origins that it is called with, as a driver
//! that inlines it would see it.

mod frame;
mod origin;
mod trace;

use kernelsmith_inspect::Malformed;
use kernelsmith_inspect::origins::Origins;
use kernelsmith_model::{AccessKind, Excuse, GenericAccess, Location, sorted};
use spirv::StorageClass;

use self::trace::AccessVerdict;
use crate::module::Module;
use crate::table::IdTable;
use crate::words::Id;

/// What all entry points of a module share.
pub(crate) struct Tracer<'a> {
    module: &'a Module<'a>,
    globals: IdTable<'a, Origins>,
    cure: &'static str,
}

/// What the accesses that are reported together have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Site {
    location: Option<Location>,
    argument: Option<u32>,
    kind: AccessKind,
    verdict: AccessVerdict,
}

impl<'a> Tracer<'a> {
    /// `None` if the module has no generic pointers.
    pub(crate) fn new(module: &'a Module<'a>, cure: &'static str) -> Option<Self> {
        if !module.has_generic_pointers() {
            return None;
        }
        let mut globals = IdTable::new(module);
        for global in module.globals() {
            if global.ty != 0 {
                let known = |id| globals.get(id).copied().unwrap_or(Origins::UNKNOWN);
                let origins = origin::derive(module, global, &known);
                globals.set(global.id, origins);
            }
        }
        Some(Self { module, globals, cure })
    }

    /// The generic accesses that an entry point reaches.
    pub(crate) fn sites(&self, entry: Id) -> Result<Vec<GenericAccess>, Malformed> {
        let module = self.module;
        let parameters = module.parameters(entry);
        // A struct by value arrives as a pointer to the kernel's own copy.
        let is_struct =
            |at: usize| module.storage_class(parameters[at].ty) == Some(StorageClass::Function);
        let mut sites = Vec::new();
        for access in trace::accesses(module, &self.globals, entry)? {
            let argument = match access.verdict {
                Ok(Excuse::NoArgument) => None,
                _ => access.origins.argument(is_struct),
            };
            let location = module.location(access.at);
            sites.push(Site { location, argument, kind: access.kind, verdict: access.verdict });
        }

        sorted::sort(&mut sites);
        let mut counted = Vec::new();
        for equal in sites.chunk_by(Site::eq) {
            let site = &equal[0];
            counted.push(GenericAccess {
                kind: site.kind,
                count: u32::try_from(equal.len()).unwrap_or(u32::MAX),
                location: site.location.clone(),
                argument: site.argument,
                excuse: site.verdict.ok(),
                cure: site.verdict.err().map(|cause| cause.cure(self.cure)),
            });
        }
        Ok(counted)
    }
}
