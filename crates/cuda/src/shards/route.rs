//! The runs of cicc that sharding takes, which follow the one that would compile the whole file.

use std::path::Path;

use kernelsmith_declarations::cudafe;
use kernelsmith_exec::Worker;
use kernelsmith_model::{Digest, Result};
use kernelsmith_shards::{lowered, meaning};

use crate::cicc::{Cicc, Summary};
use crate::nvcc::Nvcc;
use crate::object_cicc::ObjectCicc;

/// What a shard must not warn of: declarations that are unused, since another shard may use them, and
/// a slice's `if constexpr` in C++14.
const SUPPRESSED: &str = "177,550,2912";

/// All that the shards are checked by.
const MEANING: Summary =
    Summary { formats: &[cudafe::ABRIDGED, meaning::FORMAT], make: lowered::abridge };

/// How a file gets to cicc.
pub(crate) enum Route<'a> {
    /// Through `nvcc -ptx`.
    Embedded,
    Linked(Box<ObjectCicc<'a>>),
}

impl Route<'_> {
    /// What cicc's flags depend on, apart from the unit's.
    pub(crate) fn key(&self) -> Digest {
        match self {
            Self::Embedded => Digest::default(),
            Self::Linked(cicc) => cicc.flags_key(),
        }
    }

    /// The id that cicc must be given, where it does not make its own.
    pub(crate) fn module_id(&self, worker: &Worker<'_>) -> Result<Option<String>> {
        match self {
            Self::Embedded => Ok(None),
            Self::Linked(cicc) => (cicc.module_id)(worker).map(Some),
        }
    }

    /// Runs the front end alone, on the whole `text`.
    pub(super) fn syntax_check(
        &self,
        text: &str,
        nvcc: &Nvcc<'_>,
        worker: &Worker<'_>,
    ) -> Result<Cicc> {
        let cicc = match self {
            Self::Embedded => {
                let file = worker.scratch.write("whole.cup", text.as_bytes())?;
                through_nvcc(nvcc, &file, "--fdevice-syntax-only")
            }
            Self::Linked(cicc) => cicc.syntax_check(text, worker)?,
        };
        Ok(Cicc { summary: MEANING, ..cicc })
    }

    /// Compiles the `text` of a shard.
    pub(super) fn shard(&self, text: &str, nvcc: &Nvcc<'_>, worker: &Worker<'_>) -> Result<Cicc> {
        let cicc = match self {
            Self::Embedded => {
                let file = worker.scratch.write("module.cup", text.as_bytes())?;
                through_nvcc(nvcc, &file, &format!("--diag-suppress={SUPPRESSED}"))
            }
            Self::Linked(cicc) => cicc.shard(text, SUPPRESSED, worker)?,
        };
        Ok(Cicc { command: cicc.command.quiet(), summary: MEANING, ..cicc })
    }
}

fn through_nvcc(nvcc: &Nvcc<'_>, file: &Path, flag: &str) -> Cicc {
    let cicc = Cicc::through_nvcc(nvcc, file).with_device_code().with_module_id();
    Cicc { command: cicc.command.arg(flag), ..cicc }
}
