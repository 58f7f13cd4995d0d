//! Reuses the host's object after an edit to device code.
//!
//! The host's source keeps the device functions, inside `#if 0`, so every edit changes it. What the
//! preprocessor leaves of it changes only in its line numbers.

use kernelsmith_inspect::preprocessed;
use kernelsmith_model::{Blob, Digest, Result, text};

use super::host_code::{Assembled, HostCode};
use super::write;
use crate::planned::PlannedCommand;

/// Flags that are known to put no line number into an object, and the starts of more. Sanitisers,
/// coverage and link-time optimisation are among those that do.
const WITHOUT_LINES: &[&str] = &["-c", "-o", "-w", "-x", "-fPIC", "-fpic", "-m64", "-pthread"];
const STARTS_WITHOUT_LINES: &[&str] = &[
    "-D",
    "-U",
    "-I",
    "-isystem",
    "-O",
    "-W",
    "-std=",
    "-march=",
    "-mtune=",
    "-fno-",
    "-fdata-sections",
    "-ffile-prefix-map=",
    "-ffunction-sections",
    "-frandom-seed=",
    "-fvisibility",
];

#[derive(Hash)]
struct HostKey {
    /// Preprocessed, and without its line numbers.
    code: Digest,
    /// Without the plan's folder.
    arguments: Vec<String>,
}

/// Leaves the object that `compiler` makes.
pub(super) fn or_compile(compiler: &PlannedCommand, host_code: HostCode<'_>) -> Result<Assembled> {
    let HostCode { plan, worker, .. } = host_code;
    let (Some(key), _) = worker.log.capture(|| key(compiler, host_code)) else {
        return host_code.compile(compiler);
    };
    let mut assembled = Some(Vec::new());
    let compile = || {
        assembled = host_code.compile(compiler)?;
        let object = worker.product(&plan.object)?;
        // Warnings have lines. So has debug information, which a wrapper of the compiler may ask for.
        let has_lines = !worker.log.printed().trim().is_empty()
            || text::find(&object, b".debug_line").is_some();
        let is_reusable = !has_lines && assembled.as_ref().is_some_and(Vec::is_empty);
        Ok(is_reusable.then(|| Blob::from(object)))
    };
    if let Some(object) = worker.steps().run_and_keep_if(key, compile, Option::is_some)? {
        write(&plan.object, &object)?;
    }
    Ok(assembled)
}

/// `None` if line numbers may matter.
fn key(compiler: &PlannedCommand, host_code: HostCode<'_>) -> Option<HostKey> {
    let HostCode { plan, worker, .. } = host_code;
    if !worker.steps().can_reuse() || compiler.arguments.iter().any(|word| may_keep_lines(word)) {
        return None;
    }
    let file = plan.folder.join("host.ii");
    let mut preprocessor = compiler.clone();
    preprocessor.add_flag("-E");
    preprocessor.set_value("-o", &file.to_string_lossy());
    worker.run(&plan.command(&preprocessor).at_stage("preprocess")).ok()?;
    let code = String::from_utf8(worker.product(&file).ok()?).ok()?;

    let folder = plan.folder.to_string_lossy();
    let without_folder = |text: &str| text.replace(&*folder, "");
    let stub = host_code.stub().ok()?;
    let stub = stub.file_name()?.to_str()?;
    // The stub names itself by the folder of the syntax check that wrote it.
    let name =
        |file: &str| if file.ends_with(stub) { stub.to_owned() } else { without_folder(file) };
    let bare_code = preprocessed::read(&code, |file| (name(file), true)).bare_code?;
    let mut arguments = Vec::new();
    for word in &compiler.arguments {
        arguments.push(without_folder(word));
    }
    Some(HostKey { code: Digest::of_bytes(&bare_code), arguments })
}

fn may_keep_lines(argument: &str) -> bool {
    // `-Wp,` passes any flag on, and `@` names a file of them.
    if argument.starts_with("-Wp,") || argument.starts_with('@') {
        return true;
    }
    let is_known = WITHOUT_LINES.contains(&argument)
        || STARTS_WITHOUT_LINES.iter().any(|start| argument.starts_with(start));
    argument.starts_with('-') && !is_known
}
