//! Dumps clang's intermediate forms of a module.

use super::Invocation;
use crate::error::Result;
use crate::exec::Stage;
use crate::files;

pub(crate) fn preprocessed(invocation: &Invocation<'_>) -> Result<()> {
    invocation.dump(|| Ok(Stage::whole("ii", invocation.also(&["-E"], "module.ii")?)))
}

/// Dumps LLVM's IR as it is after optimisation.
pub(crate) fn llvm_ir(invocation: &Invocation<'_>) -> Result<()> {
    invocation
        .worker
        .log
        .dump(|| Ok(of_llvm_ir(files::text(invocation.also(&["-S", "-emit-llvm"], "module.ll")?))))
}

pub(crate) fn of_llvm_ir(text: String) -> Stage {
    Stage::of_functions(
        "ll",
        text,
        |line| defined_symbol(line).map(String::from),
        |line| line == "}",
    )
}

/// The function whose definition starts on a line of LLVM's IR.
pub(crate) fn defined_symbol(line: &str) -> Option<&str> {
    let (_, rest) = line.strip_prefix("define ")?.split_once('@')?;
    Some(rest.split_once('(')?.0.trim_matches('"'))
}

pub(crate) fn of_assembly(text: String) -> Stage {
    let symbol = |line: &str| Some(line.split_once("; -- Begin function ")?.1.to_owned());
    Stage::of_functions("s", text, symbol, |line| line.ends_with("; -- End function"))
}
