//! Dumps SPIR-V, as binary and as text.

use std::path::Path;

use kernelsmith_exec::{Command, Stage, Worker};
use kernelsmith_model::text::find;
use kernelsmith_model::{Result, SortedMap};

/// Dumps `bytes` as `<extension>`, and their disassembly as `<extension>asm`.
pub fn dump(
    bytes: &[u8],
    extension: &str,
    disassembler: Option<&Path>,
    worker: &Worker<'_>,
) -> Result<()> {
    worker.log.dump(|| {
        if disassembler.is_none() {
            worker.log.remark("there is no SPIR-V text in this dump: spirv-dis is not on PATH");
        }
        Ok(Stage::whole(extension, bytes.to_vec()))
    })?;
    let Some(disassembler) = disassembler else { return Ok(()) };
    worker.log.dump(|| {
        let file = worker.scratch.write(&format!("listed.{extension}"), bytes)?;
        let listing = file.with_extension("spvasm");
        let output =
            worker.try_run(&Command::new(disassembler).arg(file).arg("-o").arg(&listing))?;
        // If the module is too broken to disassemble, dump the disassembler's error instead.
        let text = if output.succeeded() { worker.text_product(&listing)? } else { output.text };
        Ok(text_stage(&format!("{extension}asm"), text))
    })
}

fn text_stage(extension: &str, text: String) -> Stage {
    // An entry point's function may have no name but the one in `OpEntryPoint Kernel %7 "name"`.
    let declared = text.lines().filter_map(|line| line.trim_start().strip_prefix("OpEntryPoint "));
    let entries = declared.filter_map(|rest| {
        Some((rest.split(' ').nth(1)?.to_owned(), rest.split('"').nth(1)?.to_owned()))
    });
    let entries: SortedMap<_, _> = entries.collect();
    let symbol = |line: &str| {
        let (id, _) = line.trim_start().split_once(" = OpFunction ")?;
        Some(entries.get(id).map_or_else(|| id.trim_start_matches('%').to_owned(), String::clone))
    };
    let mut stage =
        Stage::of_functions(extension, text, symbol, |line| line.trim_start() == "OpFunctionEnd");
    // A function with no block is only declared, and icpx gives a kernel and its body one name.
    let mut defined = SortedMap::<_, Vec<u8>>::new();
    for (symbol, text) in stage.functions.drain(..) {
        if find(&text, b"OpLabel").is_some() {
            defined.entry(symbol).or_default().extend_from_slice(&text);
        }
    }
    stage.functions.extend(defined.into_iter().map(|(symbol, text)| (symbol, text.into())));
    stage
}
