//! Dumps SPIR-V, as binary and as text.

use std::path::Path;

use kernelsmith_exec::{Command, Stage, Worker};
use kernelsmith_model::text::find;
use kernelsmith_model::{Blob, Result, SortedMap, sorted};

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
    let entry_points = entry_point_names(&text);
    let symbol = |line: &str| {
        let (id, _) = line.trim_start().split_once(" = OpFunction ")?;
        match entry_points.get(id) {
            Some(name) => Some(name.clone()),
            None => Some(id.trim_start_matches('%').to_owned()),
        }
    };
    let ends_function = |line: &str| line.trim_start() == "OpFunctionEnd";
    let mut stage = Stage::of_functions(extension, text, symbol, ends_function);
    stage.functions = definitions(stage.functions);
    stage
}

/// By id. An entry point's function may have no name but the one in `OpEntryPoint Kernel %7 "name"`.
fn entry_point_names(text: &str) -> SortedMap<String, String> {
    let mut names = Vec::new();
    for line in text.lines() {
        if let Some(operands) = line.trim_start().strip_prefix("OpEntryPoint ")
            && let Some(id) = operands.split(' ').nth(1)
            && let Some(name) = operands.split('"').nth(1)
        {
            names.push((id.to_owned(), name.to_owned()));
        }
    }
    names.into_iter().collect()
}

/// The text of each symbol that is defined, sorted. A function with no block is only declared, and
/// icpx gives a kernel and its body one name.
fn definitions(mut functions: Vec<(String, Blob)>) -> Vec<(String, Blob)> {
    sorted::sort_by(&mut functions, |(a, _), (b, _)| a.cmp(b));
    let mut defined = Vec::new();
    for namesakes in functions.chunk_by(|(a, _), (b, _)| a == b) {
        let mut joined = Vec::new();
        for (_, text) in namesakes {
            if find(text, b"OpLabel").is_some() {
                joined.extend_from_slice(text);
            }
        }
        if !joined.is_empty() {
            let (symbol, _) = &namesakes[0];
            defined.push((symbol.clone(), joined.into()));
        }
    }
    defined
}
