//! From PTX to machine code, and the figures that only the assembler knows.

use std::path::Path;

use kernelsmith_exec::Worker;
use kernelsmith_model::{Blob, ErrorCode, Result, text};
use kernelsmith_nvidia::{cubin, imports, ptx};

use crate::measure::{Measured, measure};
use crate::nvcc::Nvcc;
use crate::planned::Tool;
use crate::tool_run::{Caller, ToolRun};

/// With threads, ptxas holds all the kernels at once. That takes about this much memory for each
/// kernel and for each byte of PTX, which is two to twelve times what one thread takes.
const BYTES_PER_KERNEL: usize = 480_000;
const BYTES_PER_PTX_BYTE: usize = 55;
/// The most memory that threads may cost for kernels that have next to no code.
const MOST_FOR_SMALL_KERNELS: usize = 512 << 20;
/// A one-digit count can be overwritten in the cubin in place.
const MAX_THREADS: usize = 9;
/// The count that asks for a thread for each core.
const ALL_CORES: usize = 0;
/// The functions from outside a module for which threads are known to leave the code as it is.
const SYSTEM_CALLS: &[&str] = &["vprintf", "__assertfail", "malloc", "free"];

/// Which threads ptxas is told to use.
#[derive(Clone, Copy)]
enum Threads {
    /// That is left to ptxas and the user's flags.
    Unsaid,
    One,
    Several {
        count: usize,
        bytes: usize,
    },
}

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
        return assemble_with(Threads::Unsaid, &file, nvcc, worker);
    }
    let for_kernels = facts.kernels.len() * BYTES_PER_KERNEL;
    let for_code = ptx.len() * BYTES_PER_PTX_BYTE;
    let threads_pay =
        facts.kernels.len() > 1 && for_kernels <= MOST_FOR_SMALL_KERNELS.max(for_code);
    // Threads order the symbol table in another way than one thread does, and in the same way
    // however many they are. So the source alone decides for them, and the scheduler only adds more.
    if !threads_pay || nvcc.flags.is_relocatable() || !is_self_contained(facts) {
        return assemble_with(Threads::One, &file, nvcc, worker);
    }
    let granted = worker.scheduling().threads(MAX_THREADS);
    let count = if granted.may_use_all_cores { ALL_CORES } else { granted.count.max(2) };
    let threads = Threads::Several { count, bytes: for_kernels + for_code };
    let (result, record) = worker.log.capture(|| assemble_with(threads, &file, nvcc, worker));
    drop(granted);

    // An option that we do not know of may have made the code relocatable. And an error is shown as
    // one thread gives it.
    let needs_one_thread = match &result {
        Ok(assembled) => imports::is_relocatable(&assembled.cubin),
        Err(error) => error.code() == ErrorCode::CompileFailed,
    };
    if needs_one_thread {
        return assemble_with(Threads::One, &file, nvcc, worker);
    }
    worker.log.append(record);
    result
}

fn assemble_with(
    threads: Threads,
    ptx: &Path,
    nvcc: &Nvcc<'_>,
    worker: &Worker<'_>,
) -> Result<Assembled> {
    let mut ptxas = tool_run(nvcc, "-Xptxas=-v", ptx);
    let flag = |count: usize| vec![format!("-Xptxas=--split-compile={count}")];
    match threads {
        Threads::Unsaid => {}
        Threads::One => {
            ptxas.tuning.direct = flag(1);
            ptxas.tuning.launched = flag(1);
        }
        Threads::Several { count, bytes } => {
            ptxas.tuning.direct = flag(count);
            ptxas.tuning.launched = flag(2);
            ptxas.command.least_bytes = bytes as u64;
        }
    }
    let output = ptxas.run(nvcc, worker)?;
    let mut cubin = worker.product(&ptx.with_extension("cubin"))?;
    if let Threads::Several { .. } = threads {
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

/// With a pointer to code, a threaded ptxas writes other code, and may accept a kernel that one thread
/// refuses. Other calls out of the module have not been tried.
fn is_self_contained(facts: &ptx::Module) -> bool {
    !facts.has_code_pointers
        && facts.imports.iter().all(|name| SYSTEM_CALLS.contains(&name.as_str()))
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
