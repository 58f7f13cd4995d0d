//! From source to PTX. The preprocessor always runs, and the compiler only if the code has changed.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Arguments, Toolkit, messages, signature};
use crate::error::Result;
use crate::exec::{Blob, Digest, Stage, Worker};
use crate::files;
use crate::inspect::preprocessed::{self, LineMap};
use crate::inspect::ptx;

/// PTX as it ships, and what was read from it while it still had its lines.
pub(super) struct Front {
    pub(super) ptx: Blob,
    pub(super) facts: ptx::Module,
    /// The files that the preprocessor read.
    pub(super) read: Vec<PathBuf>,
}

/// What is cached of the compiler's run. Its locations are those of the text that `lines` maps.
#[derive(Serialize, Deserialize)]
struct Translated {
    ptx: Blob,
    facts: ptx::Module,
    lines: LineMap,
}

pub(super) fn run(
    toolkit: &Toolkit,
    arguments: &Arguments<'_>,
    worker: &Worker<'_>,
) -> Result<Front> {
    let workspace = &worker.context().workspace;
    // The extension tells nvcc that the file has been preprocessed.
    let file = worker.scratch()?.join("module.cup");
    worker.run(&arguments.on_source("-E").arg("-o").arg(&file)).map_err(messages::with_advice)?;
    let bytes = worker.product(&file)?;
    worker.dump(|| Ok(Stage::whole("ii", bytes.clone())))?;

    let (exact, is_utf8) = (Digest::of_bytes(&bytes), str::from_utf8(&bytes).is_ok());
    let text = files::text(bytes);
    let source = preprocessed::read(&text, |file| (workspace.tidy(file), !toolkit.owns(file)));
    // Bytes that are not UTF-8 have all become one character in `text`, and so in its essence.
    let essence = source.essence.filter(|_| is_utf8 && !arguments.keeps_lines);
    let code = essence.map_or(exact, |essence| Digest::of_bytes(&essence));
    let checkout = arguments.keeps_lines.then_some(&workspace.root);

    let key = (code, checkout, arguments.key(), &arguments.unit.name, &arguments.unit.source);
    let Translated { ptx, mut facts, lines } = worker
        .step(key, || translate(toolkit, arguments, &file, &text, source.lines.clone(), worker))?;
    if lines != source.lines {
        let carry = |file: &str, line| lines.carry(&source.lines, &workspace.tidy(file), line);
        for location in facts.kernels.iter_mut().flat_map(|kernel| kernel.locations_mut()) {
            location.line = carry(&location.file, location.line);
        }
        worker.amend_output(|output| messages::renumbered(output, carry));
    }
    // A `#line` directive can name a file that is not there.
    let read = source
        .files
        .into_iter()
        .map(PathBuf::from)
        .filter(|file| workspace.root.join(file).is_file());
    Ok(Front { ptx, facts, read: read.collect() })
}

fn translate(
    toolkit: &Toolkit,
    arguments: &Arguments<'_>,
    file: &Path,
    text: &str,
    lines: LineMap,
    worker: &Worker<'_>,
) -> Result<Translated> {
    let product = file.with_extension("ptx");
    let command = arguments
        .phase("-ptx")
        .args((!arguments.keeps_lines).then_some("-lineinfo"))
        .args(stable_symbols(toolkit, arguments))
        // nvcc would have ptxas parse the PTX just to check it, which we do anyway by assembling it.
        .args(["-Xptxas", "--version"])
        .arg(file)
        .arg("-o")
        .arg(&product);
    worker.run(&command).map_err(messages::with_advice)?;
    let with_lines = files::text(worker.product(&product)?);

    let mut facts =
        ptx::read(&with_lines, &|file| toolkit.owns(file)).map_err(|why| worker.bad_output(why))?;
    signature::name_parameters(&mut facts.kernels, text);
    for location in facts.kernels.iter_mut().flat_map(|kernel| kernel.locations_mut()) {
        location.file = worker.context().workspace.tidy(&location.file);
    }
    let ptx = if arguments.keeps_lines { with_lines } else { ptx::without_lines(&with_lines) };
    Ok(Translated { ptx: ptx.into(), facts, lines })
}

/// The symbols of anonymous namespaces and `static` functions hold a hash of the file's full path,
/// and of the process's id. These flags put the module's name in place of both.
pub(super) fn stable_symbols(toolkit: &Toolkit, arguments: &Arguments<'_>) -> Vec<String> {
    let unit = arguments.unit;
    let name = format!("{}.cu", crate::plan::names::words(&unit.name));
    let seed = Digest::of_bytes(unit.name.as_bytes()).to_string();
    let seed = (toolkit.release >= (12, 9)).then(|| format!("-frandom-seed=0x{}", &seed[..15]));
    let names = format!("--orig_src_file_name,{name},--orig_src_path_name,{name}");
    ["-Xcicc".to_owned(), names].into_iter().chain(seed).collect()
}
