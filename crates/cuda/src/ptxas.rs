//! From PTX to machine code, and the figures that only the assembler knows.

use std::path::Path;

use kernelsmith_exec::Worker;
use kernelsmith_model::{Blob, ErrorCode, Result, text};
use kernelsmith_nvidia::{cubin, imports, ptx};

use crate::measure::{Measured, measure};
use crate::nvcc::Nvcc;
use crate::planned::Tool;
use crate::tool_run::{Caller, ToolRun};

/// More threads gain little, and a one-digit count can be overwritten in the cubin in place.
const MAX_THREADS: usize = 9;

pub(crate) struct Assembled {
    pub cubin: Blob,
    /// Empty if it was truncated: a kernel might seem clean because its callee's spills were cut.
    pub log: String,
}

pub(crate) struct MeasuredCubin {
    pub cubin: Blob,
    pub measured: Measured,
}

/// [Assembles](assemble) `ptx` unless that is cached, and measures the result.
pub(crate) fn run(
    nvcc: &Nvcc<'_>,
    ptx: &[u8],
    facts: &ptx::Module,
    worker: &Worker<'_>,
) -> Result<MeasuredCubin> {
    let work = || {
        let Assembled { cubin, log } = assemble(nvcc, ptx, facts, worker)?;
        let measured = measure(facts, &cubin, &log).map_err(|why| worker.bad_output(why))?;
        Ok(MeasuredCubin { cubin, measured })
    };
    // Unreadable output may come from a passing fault, so ptxas's result is measured before it is stored.
    worker.steps().confirming(work, |result| result.measured.unread.is_empty())
}

pub(crate) fn assemble(
    nvcc: &Nvcc<'_>,
    ptx: &[u8],
    facts: &ptx::Module,
    worker: &Worker<'_>,
) -> Result<Assembled> {
    let file = worker.scratch.write("module.ptx", ptx)?;
    let has_own_split = nvcc.flags.all.iter().any(|flag| flag.contains("split-compile"));
    if !nvcc.toolkit.can_split || has_own_split {
        return assemble_with(None, &file, nvcc, worker);
    }
    // Threads order the symbol table in another way than one thread does, and in the same way
    // however many they are. So the source alone decides for them, and idle slots only add more.
    if facts.kernels.len() < 2 || nvcc.flags.is_relocatable() || !is_self_contained(facts) {
        return assemble_with(Some(1), &file, nvcc, worker);
    }
    let lent = worker.scheduling().borrow_slots(MAX_THREADS - 1);
    let threads = (lent.len() + 1).max(2);
    let (result, record) = worker.log.capture(|| assemble_with(Some(threads), &file, nvcc, worker));
    drop(lent);

    // An option that we do not know of may have made the code relocatable. And an error is shown as
    // one thread gives it.
    let needs_one_thread = match &result {
        Ok(assembled) => imports::is_relocatable(&assembled.cubin),
        Err(error) => error.code() == ErrorCode::CompileFailed,
    };
    if needs_one_thread {
        return assemble_with(Some(1), &file, nvcc, worker);
    }
    worker.log.append(record);
    result
}

/// With no count of `threads`, that is left to ptxas and the user's flags.
fn assemble_with(
    threads: Option<usize>,
    ptx: &Path,
    nvcc: &Nvcc<'_>,
    worker: &Worker<'_>,
) -> Result<Assembled> {
    let mut ptxas = tool_run(nvcc, "-Xptxas=-v", ptx);
    if let Some(threads) = threads {
        let flag = |count: usize| format!("-Xptxas=--split-compile={count}");
        ptxas.tuning.direct.push(flag(threads));
        ptxas.tuning.launched.push(flag(threads.min(2)));
    }
    let output = ptxas.run(nvcc, worker)?;
    let mut cubin = worker.product(&ptx.with_extension("cubin"))?;
    if threads.is_some() {
        reset_thread_count(&mut cubin);
    }
    let log = if output.is_complete { output.text } else { String::new() };
    Ok(Assembled { cubin: cubin.into(), log })
}

/// A cubin with line tables, which is only to be read. `None` if ptxas refuses the PTX.
pub(crate) fn assemble_with_lines(
    nvcc: &Nvcc<'_>,
    ptx: &str,
    worker: &Worker<'_>,
) -> Result<Option<Vec<u8>>> {
    let file = worker.scratch.write("located.ptx", ptx.as_bytes())?;
    let mut ptxas = tool_run(nvcc, "-lineinfo", &file);
    ptxas.command = ptxas.command.quiet();
    match ptxas.run(nvcc, worker) {
        Ok(_) => worker.product(&file.with_extension("cubin")).map(Some),
        Err(error) if error.code() == ErrorCode::CompileFailed => Ok(None),
        Err(error) => Err(error),
    }
}

/// Assembles `ptx` with `flag`, to a cubin beside it.
fn tool_run(nvcc: &Nvcc<'_>, flag: &str, ptx: &Path) -> ToolRun<'static> {
    let cubin = ptx.with_extension("cubin");
    let command = nvcc.phase("-cubin").arg(flag).arg(ptx).arg("-o").arg(&cubin).at_stage("ptxas");
    let mut run = ToolRun::new(command, Caller::Nvcc(Tool::Ptxas), vec![cubin]);
    run.inputs.push(ptx.to_owned());
    run.records_folder = nvcc.keeps_lines;
    run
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
    if let Some(at) = text::find(&cubin[note.clone()], OPTION)
        && at + OPTION.len() < note.len()
    {
        cubin[note.start + at + OPTION.len()] = b'1';
    }
}
