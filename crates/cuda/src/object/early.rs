//! Compiles the host code while ptxas runs.
//!
//! nvcc's host code includes the fatbin as assembly, so it has to come last. Here it includes an empty
//! fatbin, and the real one is put into the object's section afterwards.

use kernelsmith_exec::Record;
use kernelsmith_host::HostFamily;
use kernelsmith_inspect::sections;
use kernelsmith_model::{Blob, Result};

use super::host_code::{Assembled, EMBEDDED_FATBIN, HostCode};
use super::plan::UNEXPECTED;
use super::{reuse, write};
use crate::front_end::CompiledPtx;
use crate::planned::{PlannedCommand, Tool};

const SECTION: &str = ".nv_fatbin";

/// The host compiler's run with an empty fatbin.
pub(super) struct EarlyObject {
    /// The one that it included.
    pub(super) stub: Blob,
    fatbinary: PlannedCommand,
    compiler: PlannedCommand,
    placeholder: Fatbin,
    assembled: Result<Assembled>,
    /// It is logged only if the object is used.
    record: Record,
}

struct Fatbin {
    bytes: Vec<u8>,
    /// The C that embeds it, without the lines of its bytes and its size.
    wrapper: String,
}

impl EarlyObject {
    /// `None` if the host code must wait for the fatbin.
    pub(super) fn compile(device: &CompiledPtx, host_code: HostCode<'_>) -> Option<Self> {
        let HostCode { plan, nvcc, worker } = host_code;
        let [fatbinary, compiler] = plan.stages.completion.as_slice() else { return None };
        // Debug information has the fatbin's size, and relocatable code has another section.
        let is_plain = !nvcc.is_debug && !nvcc.flags.is_relocatable();
        let is_elf = nvcc.toolkit.host_family != HostFamily::Other;
        if !is_plain || !is_elf || compiler.tool != Tool::HostCompiler {
            return None;
        }

        write(&host_code.stub().ok()?, &device.stub).ok()?;
        let mut empty = fatbinary.clone();
        empty.arguments.retain(|word| !word.starts_with("--image"));
        let placeholder = worker.log.capture(|| Fatbin::make(&empty, host_code)).0.ok()?;
        // Without shards, an edit waits for cicc and ptxas anyway, so the search would not pay.
        let compile = || {
            if device.is_merged {
                reuse::or_compile(compiler, host_code)
            } else {
                host_code.compile(compiler)
            }
        };
        let (assembled, record) = worker.log.capture(|| worker.steps().uncounted(compile));
        Some(Self {
            stub: device.stub.clone(),
            fatbinary: fatbinary.clone(),
            compiler: compiler.clone(),
            placeholder,
            assembled,
            record,
        })
    }

    /// Does what [`HostCode::complete`] does, once the device code is in place.
    pub(super) fn finish(self, host_code: HostCode<'_>) -> Result<Assembled> {
        let HostCode { plan, worker, .. } = host_code;
        let fatbin = Fatbin::make(&self.fatbinary, host_code)?;
        if self.assembled.is_ok() {
            let object = worker.product(&plan.object)?;
            let Some(object) = fatbin.in_place_of(&self.placeholder, &object) else {
                return host_code.compile(&self.compiler);
            };
            write(&plan.object, &object)?;
        }
        worker.log.append(self.record);
        self.assembled
    }
}

impl Fatbin {
    fn make(fatbinary: &PlannedCommand, host_code: HostCode<'_>) -> Result<Self> {
        let worker = host_code.worker;
        let output = |option| fatbinary.file(option).ok_or_else(|| worker.bad_output(UNEXPECTED));
        worker.run(&host_code.plan.command(fatbinary))?;
        let mut wrapper = String::new();
        for line in worker.text_product(&output(EMBEDDED_FATBIN)?)?.lines() {
            if !line.starts_with("\".quad ") && !line.contains(" fatbinData[") {
                wrapper.push_str(line);
                wrapper.push('\n');
            }
        }
        let mut bytes = worker.product(&output("--create")?)?;
        // The C has whole words.
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        Ok(Self { bytes, wrapper })
    }

    /// `None` if the compiler would have made more of the difference than other bytes in one section.
    fn in_place_of(&self, placeholder: &Self, object: &[u8]) -> Option<Vec<u8>> {
        if self.wrapper != placeholder.wrapper {
            return None;
        }
        sections::filled(object, SECTION, &placeholder.bytes, &self.bytes)
    }
}
