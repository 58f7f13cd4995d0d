//! Whether a kernel does anything, which its first instructions tell.

use kernelsmith_model::Body;

use super::lex::{Statement, Statements};
use super::opcode::{Opcode, Space};
use super::outline::{Call, Function, Outline};

/// How deep the calls may be that lead to a trap.
const MAX_CALLS: u32 = 4;

/// `None` for debug code, which jumps even where the source does not.
pub(super) fn of(outline: &Outline<'_>, kernel: &Function<'_>) -> Option<Body> {
    (!outline.is_debug).then(|| opening(outline, kernel, MAX_CALLS))
}

/// Follows `function` for as long as it only prepares and prints a message. A guard needs a
/// predicate to be set first, so every instruction up to there is always run.
fn opening(outline: &Outline<'_>, function: &Function<'_>, calls_left: u32) -> Body {
    let mut so_far = Body::Empty;
    for statement in Statements::new(function.body) {
        match statement {
            Statement::Bare("ret" | "exit") => break,
            Statement::Bare("trap") => return Body::Traps,
            Statement::Instruction { opcode, operands } if Opcode(opcode).name() == "call" => {
                match Call::parse(operands).map_or("", |call| call.callee) {
                    "vprintf" => so_far = Body::Works,
                    "__assertfail" => return Body::Traps,
                    callee if always_traps(outline, callee, calls_left) => return Body::Traps,
                    _ => return Body::Works,
                }
            }
            Statement::Instruction { opcode, .. } if has_no_effect(Opcode(opcode)) => {}
            Statement::Instruction { .. } | Statement::Bare(_) => return Body::Works,
            _ => {}
        }
    }
    so_far
}

fn always_traps(outline: &Outline<'_>, symbol: &str, calls_left: u32) -> bool {
    if calls_left == 0 {
        return false;
    }
    for function in &outline.functions {
        if function.header.symbol == symbol {
            return opening(outline, function, calls_left - 1) == Body::Traps;
        }
    }
    false
}

fn has_no_effect(opcode: Opcode<'_>) -> bool {
    match opcode.name() {
        "mov" | "cvt" | "cvta" | "add" | "ld" => !opcode.has("pred") && !opcode.has("volatile"),
        "st" => matches!(opcode.space(), Space::Local | Space::Parameter),
        _ => false,
    }
}
