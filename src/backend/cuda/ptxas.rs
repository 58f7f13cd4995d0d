//! From PTX to machine code, and the figures that only the assembler knows.

use serde::{Deserialize, Serialize};

use super::front_end::Front;
use super::measure::{Measured, measure};
use super::{Arguments, Toolkit};
use crate::error::Result;
use crate::exec::{Blob, Digest, Worker};

/// More gain little, and a count of one digit can be taken out of the cubin again.
const MOST_THREADS: usize = 9;

#[derive(Serialize, Deserialize)]
struct Assembled {
    cubin: Blob,
    log: String,
}

pub(super) fn run(
    toolkit: &Toolkit,
    arguments: &Arguments<'_>,
    front: &Front,
    worker: &Worker<'_>,
) -> Result<(Blob, Measured)> {
    let Assembled { cubin, log } =
        worker.step((Digest::of_bytes(&front.ptx), arguments.key()), || {
            let file = worker.write("module.ptx", &front.ptx)?;
            let product = file.with_extension("cubin");
            let mut command = arguments.phase("-cubin").args(["-Xptxas", "-v"]);
            let may_split = toolkit.release >= (12, 4)
                && !arguments.unit.options.flags.iter().any(|flag| flag.contains("split-compile"));
            let helpers = worker.borrow_slots(if may_split { MOST_THREADS - 1 } else { 0 });
            let threads = helpers.len() + 1;
            if may_split {
                command = command.args(["-Xptxas", &format!("--split-compile={threads}")]);
            }
            let output = worker.run(&command.arg(&file).arg("-o").arg(&product))?;
            drop(helpers);
            let mut cubin = worker.product(&product)?;
            forget_thread_count(&mut cubin, threads);
            // With a piece missing, a kernel might seem clean because its callee's spills were cut out.
            Ok(Assembled {
                cubin: cubin.into(),
                log: if output.is_complete { output.text } else { String::new() },
            })
        })?;
    let measured = measure(&front.facts, &cubin, &log).map_err(|why| worker.bad_output(why))?;
    Ok((cubin, measured))
}

/// ptxas notes its options in the cubin. The count of threads changes nothing else, so it is set to
/// 1, and the bytes are the same however many cores were idle.
fn forget_thread_count(cubin: &mut [u8], threads: usize) {
    let Some(note) = crate::inspect::cubin::tool_note(cubin) else { return };
    let option = format!("-split-compile {threads}");
    if let Some(at) =
        cubin[note.clone()].windows(option.len()).position(|bytes| bytes == option.as_bytes())
    {
        cubin[note.start + at + option.len() - 1] = b'1';
    }
}
