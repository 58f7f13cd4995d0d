//! The calls that an instruction was inlined through, by the module's debug information.

use kernelsmith_model::Location;
use spirv::NonsemanticShaderDebuginfo100Op as Debug;
use spirv::Op;

use crate::instruction::Instruction;
use crate::module::Module;

/// How many calls are followed.
const MAX_CALLS: usize = 256;

impl Module<'_> {
    /// The innermost line of the instruction at an index whose file's path does not have `folder`.
    pub(crate) fn location_outside(&self, at: usize, folder: &str) -> Option<Location> {
        let is_outside = |location: &Location| !location.file.replace('\\', "/").contains(folder);
        let own = self.location(at)?;
        if is_outside(&own) {
            return Some(own);
        }
        let before = self.instructions[..at].iter().rev();
        let scope =
            before.take_while(|it| !it.is(Op::Label)).find(|it| is(it, Debug::DebugScope))?;
        let mut call = self.get(scope.operand(3));
        for _ in 0..MAX_CALLS {
            // Some versions have a column between the line and the scope.
            let scope_at = if self.get(call.operand(3)).is(Op::ExtInst) { 3 } else { 4 };
            let location = self.line_in(&self.get(call.operand(scope_at)), &call)?;
            if is_outside(&location) {
                return Some(location);
            }
            call = self.get(call.operand(scope_at + 1));
        }
        None
    }

    /// The line of a `DebugInlinedAt`, whose file is that of its scope.
    fn line_in(&self, scope: &Instruction<'_>, call: &Instruction<'_>) -> Option<Location> {
        if !is(call, Debug::DebugInlinedAt) {
            return None;
        }
        let source = self.get(scope.operand(if is(scope, Debug::DebugFunction) { 4 } else { 2 }));
        Some(Location::new(
            self.get(source.operand(2)).string(0),
            self.get(call.operand(2)).operand(0),
        ))
    }
}

fn is(instruction: &Instruction<'_>, op: Debug) -> bool {
    instruction.is(Op::ExtInst) && instruction.operand(1) == op as u32
}
