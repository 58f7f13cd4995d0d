//! Lowers the instructions that access memory.

use kernelsmith_model::{AccessKind, MemorySpace};
use kernelsmith_threads::code::{Access, Op, Operand, Statement};

use super::{Lowerer, WARP_SIZE};
use crate::ptx::opcode::{Opcode, Space};
use crate::ptx::program::Instruction;

/// The bytes of one row of the matrices that `ldmatrix` loads, and the rows of each.
const ROW_BYTES: u32 = 16;
const ROWS: u32 = 8;

const fn may_be_private(space: Space) -> bool {
    matches!(space, Space::Generic | Space::Local | Space::Parameter)
}

/// The number of elements that an instruction moves, and the bytes of each.
fn layout(opcode: Opcode<'_>) -> (u32, u32) {
    let (elements, bytes) = opcode.layout();
    (elements.try_into().unwrap_or(0), bytes.try_into().unwrap_or(0))
}

impl Lowerer<'_> {
    pub(super) fn load(&mut self, instruction: &Instruction<'_>) {
        let address = self.operand(instruction, 1, 64);
        self.note_plain_access(instruction.opcode, address);
        let (elements, bytes) = layout(instruction.opcode);
        let results = instruction.values(0);
        if let (&[result], &[base]) = (results, instruction.values(1))
            && base < self.program.kernel.parameters.len()
        {
            return self.assign(result, Op::Lookup, 8 * bytes, &[address]);
        }
        if !may_be_private(instruction.opcode.space()) {
            return self.assign_all(results, Op::Mix, 8 * bytes, &[address]);
        }
        if results.len() != elements as usize {
            return self.assign_all(results, Op::Load { bytes: elements * bytes }, 64, &[address]);
        }
        let mut offset = 0;
        for &result in results {
            let element = self.code.offset(address, offset);
            self.assign(result, Op::Load { bytes }, 8 * bytes, &[element]);
            offset += i64::from(bytes);
        }
    }

    pub(super) fn store(&mut self, instruction: &Instruction<'_>) {
        let is_private = may_be_private(instruction.opcode.space());
        if !is_private && !self.notes_accesses {
            return;
        }
        let address = self.operand(instruction, 0, 64);
        self.note_plain_access(instruction.opcode, address);
        if !is_private {
            return;
        }
        let (elements, bytes) = layout(instruction.opcode);
        let written = instruction.values(1);
        if written.len() != elements as usize {
            let value = self.operand(instruction, 1, 8 * bytes);
            return self.code.push(Statement::Store { address, bytes: elements * bytes, value });
        }
        let mut offset = 0;
        for &value in written {
            let value = self.value(value);
            let address = self.code.offset(address, offset);
            self.code.push(Statement::Store { address, bytes, value });
            offset += i64::from(bytes);
        }
    }

    /// For the instructions other than `ld` and `st`.
    pub(super) fn note_accesses(&mut self, name: &str, instruction: &Instruction<'_>) {
        if !self.notes_accesses {
            return;
        }
        let opcode = instruction.opcode;
        let Some(position) = instruction.address_position() else { return };
        let address = self.operand(instruction, position, 64);
        let shared = |kind, bytes, threads| Access {
            space: Some(MemorySpace::Shared),
            kind,
            bytes,
            threads,
        };
        match name {
            "ldmatrix" | "stmatrix" => {
                let kind = if position == 0 { AccessKind::Store } else { AccessKind::Load };
                let matrices = if opcode.has("x4") { 4 } else { 1 + u32::from(opcode.has("x2")) };
                let access = shared(kind, ROW_BYTES, ROWS * matrices);
                self.code.push(Statement::Access { access, address });
            }
            "cp" if opcode.has("ca") || opcode.has("cg") => {
                let bytes = self.known_operand(instruction, 2).and_then(|it| it.try_into().ok());
                let access = shared(AccessKind::Store, bytes.unwrap_or(0), WARP_SIZE);
                self.code.push(Statement::Access { access, address });
                let access =
                    Access { space: Some(MemorySpace::Global), kind: AccessKind::Load, ..access };
                let address = self.operand(instruction, 1, 64);
                self.code.push(Statement::Access { access, address });
            }
            _ => self.note_plain_access(opcode, address),
        }
    }

    fn note_plain_access(&mut self, opcode: Opcode<'_>, address: Operand) {
        if !self.notes_accesses {
            return;
        }
        let Some(kind) = opcode.access() else { return };
        let space = match opcode.space() {
            Space::Global => Some(MemorySpace::Global),
            Space::Shared => Some(MemorySpace::Shared),
            Space::Generic => None,
            Space::Local | Space::Constant | Space::Parameter => return,
        };
        // The warp gives `wmma` one address, and the hardware shares out the matrix.
        let (elements, bytes) = if opcode.name() == "wmma" { (0, 0) } else { layout(opcode) };
        let access = Access { space, kind, bytes: elements * bytes, threads: WARP_SIZE };
        self.code.push(Statement::Access { access, address });
    }
}
