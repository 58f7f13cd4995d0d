//! Dumps the PTX and the SASS of a module, whole and by function.

use kernelsmith_exec::{Command, Stage, Worker};
use kernelsmith_model::{Blob, Result};
use kernelsmith_nvidia::ptx;

use crate::toolkit::Toolkit;

pub(crate) fn ptx(ptx: &Blob, worker: &Worker<'_>) -> Result<()> {
    worker.log.dump(|| {
        let text = String::from_utf8_lossy(ptx);
        Ok(stage("ptx", &text, &ptx::functions(&text).unwrap_or_default()))
    })
}

/// Minimal toolkits have no nvdisasm. The dump then lacks the SASS, and the log says why.
pub(crate) fn machine_code(toolkit: &Toolkit, cubin: &Blob, worker: &Worker<'_>) -> Result<()> {
    let nvdisasm = toolkit.nvdisasm();
    worker.log.dump(|| {
        if nvdisasm.is_none() {
            worker.log.remark("there is no SASS in this dump: the toolkit has no nvdisasm");
        }
        Ok(Stage::whole("cubin", cubin.clone()))
    })?;
    let Some(nvdisasm) = nvdisasm else { return Ok(()) };
    worker.log.dump(|| {
        let file = worker.scratch.write("module.cubin", cubin)?;
        let listing = file.with_extension("sass");
        let command = Command::new(nvdisasm).args(["--print-code", "--print-line-info-inline"]);
        worker.run(&command.arg(file).stdout_to(&listing))?;
        let sass = worker.text_product(&listing)?;
        Ok(stage("sass", &sass, &sass_functions(&sass)))
    })
}

fn stage(extension: &str, text: &str, functions: &[(&str, &str)]) -> Stage {
    let mut stage = Stage::whole(extension, text.to_owned());
    for &(symbol, text) in functions {
        stage.functions.push((symbol.to_owned(), text.to_owned().into()));
    }
    stage
}

/// Each function runs from its `.type` to the next, or to the end of its section. A callee is
/// copied into the section of each kernel that calls it, as `$kernel$callee`.
fn sass_functions(sass: &str) -> Vec<(&str, &str)> {
    let mut functions = Vec::new();
    // The symbol and the start of the function that the line is in.
    let mut open = None;
    let mut at = 0;
    for line in sass.split_inclusive('\n') {
        let declared =
            line.trim().strip_prefix(".type").and_then(|rest| rest.strip_suffix(",@function"));
        if (declared.is_some() || line.starts_with("//--"))
            && let Some((symbol, start)) = open.take()
        {
            functions.push((symbol, &sass[start..at]));
        }
        if let Some(name) = declared {
            let name = name.trim();
            open = Some((name.rsplit_once('$').map_or(name, |(_, callee)| callee), at));
        }
        at += line.len();
    }
    if let Some((symbol, start)) = open {
        functions.push((symbol, &sass[start..]));
    }
    // A function that another object defines is only declared.
    functions.retain(|(_, text)| text.contains("/*"));
    functions
}
