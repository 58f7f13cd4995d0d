//! Dumps clang's intermediate forms of a module.

use kernelsmith_exec::Stage;
use kernelsmith_model::{Result, text};

use crate::invocation::Invocation;

pub fn preprocessed(invocation: &Invocation<'_>) -> Result<()> {
    invocation.dump(|| Ok(Stage::whole("ii", invocation.also(&["-E"], "module.ii")?)))
}

/// Dumps LLVM's IR as it is after optimisation.
pub fn llvm_ir(invocation: &Invocation<'_>) -> Result<()> {
    invocation.worker.log.dump(|| {
        let ir = invocation.also(&["-S", "-emit-llvm"], "module.ll")?;
        Ok(of_llvm_ir(text::lossy(ir)))
    })
}

pub fn of_llvm_ir(text: String) -> Stage {
    Stage::of_functions(
        "ll",
        text,
        |line| defined_symbol(line).map(String::from),
        |line| line == "}",
    )
}

/// The function whose definition starts on a line of LLVM's IR.
pub fn defined_symbol(line: &str) -> Option<&str> {
    let (_, rest) = line.strip_prefix("define ")?.split_once('@')?;
    Some(rest.split_once('(')?.0.trim_matches('"'))
}

pub fn of_assembly(text: String) -> Stage {
    let symbol = |line: &str| Some(line.split_once("; -- Begin function ")?.1.to_owned());
    Stage::of_functions("s", text, symbol, |line| line.ends_with("; -- End function"))
}
