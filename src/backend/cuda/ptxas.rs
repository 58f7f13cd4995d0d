//! From PTX to machine code, and the figures that only the assembler knows.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::arguments::ArgumentsKey;
use super::front_end::CompiledPtx;
use super::measure::{Measured, measure};
use super::tool_run::{Caller, ToolRun, Tuning};
use super::{Arguments, Toolkit};
use crate::error::Result;
use crate::exec::{Blob, Digest, Worker};
use crate::inspect::{cubin, imports, ptx};
use crate::model::ErrorCode;

/// More threads gain little, and a one-digit count can be overwritten in the cubin in place.
const MAX_THREADS: usize = 9;

#[derive(Serialize, Deserialize)]
pub(super) struct Assembled {
    pub(super) cubin: Blob,
    pub(super) log: String,
}

#[derive(Hash)]
struct PtxasKey<'a> {
    ptx: Digest,
    arguments: ArgumentsKey<'a>,
}

pub(super) fn run(
    toolkit: &Toolkit,
    arguments: &Arguments<'_>,
    front: &CompiledPtx,
    worker: &Worker<'_>,
) -> Result<(Blob, Measured)> {
    let key = PtxasKey { ptx: Digest::of_bytes(&front.ptx), arguments: arguments.key() };
    let measure = |Assembled { cubin, log }: &Assembled| measure(&front.facts, cubin, log);
    // Unreadable output may come from a transient fault, so it is not cached.
    let mut measured = None;
    let is_sound = |assembled: &Assembled| {
        measured.insert(measure(assembled)).as_ref().is_ok_and(|it| it.unread.is_empty())
    };
    let assembled = worker.steps().run_and_keep_if(
        key,
        || assemble(toolkit, arguments, &front.ptx, &front.facts, worker),
        is_sound,
    )?;
    let measured = measured.unwrap_or_else(|| measure(&assembled));
    Ok((assembled.cubin, measured.map_err(|why| worker.bad_output(why))?))
}

pub(super) fn assemble(
    toolkit: &Toolkit,
    arguments: &Arguments<'_>,
    ptx: &[u8],
    facts: &ptx::Module,
    worker: &Worker<'_>,
) -> Result<Assembled> {
    let has_own_split = arguments.flags.all.iter().any(|flag| flag.contains("split-compile"));
    let sets_threads = toolkit.can_split && !has_own_split;
    let ptxas = tool_run(arguments, "-Xptxas=-v", worker.scratch.write("module.ptx", ptx)?);
    let run = |threads: usize| {
        let split = |count| sets_threads.then(|| format!("-Xptxas=--split-compile={count}"));
        let [direct, launched] = [threads, threads.min(2)].map(|it| Vec::from_iter(split(it)));
        let tuning = Tuning { direct, launched, ..Tuning::default() };
        Ok((ptxas.run(toolkit, arguments, tuning, worker)?, worker.product(&ptxas.outputs[0])?))
    };
    // Threads order the symbol table in another way than one thread does, and in the same way
    // however many they are. So the source alone decides for them, and idle slots only add more.
    let is_threaded = sets_threads
        && facts.kernels.len() > 1
        && !arguments.flags.is_relocatable()
        && is_self_contained(facts);
    let lent = worker.scheduling().borrow_slots(if is_threaded { MAX_THREADS - 1 } else { 0 });
    let threads = if is_threaded { (lent.len() + 1).max(2) } else { 1 };
    let (mut result, mut record) = worker.log.capture(|| run(threads));
    // An option that we do not know of may have made the code relocatable. And an error is shown as
    // one thread gives it.
    let needs_one_thread = |result: &Result<(_, Vec<u8>)>| match result {
        Ok((_, cubin)) => imports::is_relocatable(cubin),
        Err(error) => error.code() == ErrorCode::CompileFailed,
    };
    if is_threaded && needs_one_thread(&result) {
        (result, record) = worker.log.capture(|| run(1));
    }
    drop(lent);
    worker.log.append(record);

    let (output, mut cubin) = result?;
    if sets_threads {
        reset_thread_count(&mut cubin);
    }
    // A truncated log is dropped: a kernel might seem clean because its callee's spills were cut.
    let log = if output.is_complete { output.text } else { String::new() };
    Ok(Assembled { cubin: cubin.into(), log })
}

/// Assembles `ptx` with `flag`, to a cubin beside it.
pub(super) fn tool_run(arguments: &Arguments<'_>, flag: &str, ptx: PathBuf) -> ToolRun {
    let cubin = ptx.with_extension("cubin");
    ToolRun {
        stage: "ptxas",
        command: arguments.phase("-cubin").arg(flag).arg(&ptx).arg("-o").arg(&cubin),
        caller: Caller::Nvcc { tool: "ptxas" },
        source: None,
        inputs: vec![ptx],
        outputs: vec![cubin],
        keeps_meaning: false,
    }
}

/// Whether the module has no pointer to code, and uses no function from outside such as `printf`. With
/// either, a threaded ptxas writes other code, and may accept a kernel that one thread refuses.
fn is_self_contained(facts: &ptx::Module) -> bool {
    !facts.has_code_pointers && facts.imports.is_empty()
}

/// ptxas records its options in the cubin. The number of threads changes nothing else, so it is reset
/// to 1, and the bytes are reproducible however many cores were idle.
fn reset_thread_count(cubin: &mut [u8]) {
    const OPTION: &[u8] = b"-split-compile ";
    let Some(note) = cubin::tool_note(cubin) else { return };
    let mut with_count = cubin[note.clone()].windows(OPTION.len() + 1);
    if let Some(at) = with_count.position(|bytes| bytes.starts_with(OPTION)) {
        cubin[note.start + at + OPTION.len()] = b'1';
    }
}
