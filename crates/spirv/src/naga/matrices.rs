//! The uses of matrices that naga gets wrong, mostly without a word.
//!
//! naga has only matrices that are stored by columns. It transposes a `RowMajor` one, which is HLSL's
//! default, where a pointer to it is loaded, and nowhere else.

use spirv::{Decoration, Op};

use super::layout::{check_stride, innermost, is_array};
use super::{Member, Verdict};
use crate::instruction::Instruction;
use crate::module::Module;
use crate::signature::is_transposed;
use crate::table::IdTable;
use crate::values::Values;
use crate::words::Id;

struct Uses<'a> {
    module: &'a Module<'a>,
    values: &'a Values<'a>,
    /// The row-major member that each pointer leads into.
    row_major: IdTable<'a, Member>,
}

pub(super) fn check(module: &Module<'_>, values: &Values<'_>) -> Verdict {
    let mut uses = Uses { module, values, row_major: IdTable::new(module) };
    for instruction in &module.instructions {
        uses.check(instruction)?;
    }
    Ok(())
}

impl Uses<'_> {
    fn check(&mut self, instruction: &Instruction<'_>) -> Verdict {
        let module = self.module;
        let first = instruction.operand(0);
        match instruction.op {
            Some(Op::AccessChain | Op::InBoundsAccessChain) => self.follow(instruction),
            Some(Op::Load) if is_array(&module.get(instruction.ty)) => {
                self.refuse_pointer(first, "is copied as an array")
            }
            Some(Op::Store) => self.refuse_pointer(first, "is written"),
            Some(Op::CopyMemory) => {
                self.refuse_pointer(first, "is written")?;
                self.refuse_pointer(instruction.operand(1), "is copied")
            }
            Some(Op::CompositeExtract) => self.check_path(first, instruction.operands_from(1)),
            Some(Op::CompositeInsert) => {
                self.check_path(instruction.operand(1), instruction.operands_from(2))
            }
            Some(Op::CompositeConstruct) => {
                let ty = module.get(instruction.ty);
                if ty.is(Op::TypeStruct) {
                    for index in 0..ty.member_count() {
                        self.check_in_value(Member { parent: ty.id, index })?;
                    }
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn follow(&mut self, chain: &Instruction<'_>) -> Verdict {
        let module = self.module;
        let base = module.get(chain.operand(0));
        let mut row_major = self.row_major.get(base.id).copied();
        let mut ty = module.get(module.pointee(&base));
        for &index in chain.operands_from(1) {
            let constant = self.values.count(index);
            if ty.is(Op::TypeStruct) {
                let member = Member { parent: ty.id, index: constant.unwrap_or(0) };
                row_major = self.enter(member)?;
                ty = module.get(member.ty(module));
                continue;
            }
            if let Some(member) = row_major
                && ty.is(Op::TypeMatrix)
                && constant.is_none()
            {
                return Err(self.refusal(member, "is indexed by a variable"));
            }
            ty = module.element(&ty);
            if let Some(member) = row_major
                && is_array(&ty)
            {
                return Err(self.refusal(member, "is in an array of arrays"));
            }
        }
        if let Some(member) = row_major {
            self.row_major.set(chain.id, member);
        }
        Ok(())
    }

    /// Checks a member that is used at all, and returns it if it is a row-major matrix or an array of such.
    fn enter(&self, member: Member) -> Verdict<Option<Member>> {
        let module = self.module;
        let matrix = innermost(module, module.get(member.ty(module)));
        if !matrix.is(Op::TypeMatrix) {
            return Ok(None);
        }
        let is_row_major = member.decoration(module, Decoration::RowMajor).is_some();
        if is_row_major && matrix.operand(1) != module.element(&matrix).operand(1) {
            return Err(self.refusal(member, "is not square"));
        }
        check_stride(module, &matrix, member)?;
        Ok(is_row_major.then_some(member))
    }

    /// `indices` lead to a part of the value `composite`.
    fn check_path(&self, composite: Id, indices: &[u32]) -> Verdict {
        let module = self.module;
        let mut ty = module.get(module.get(composite).ty);
        for &index in indices {
            if ty.is(Op::TypeStruct) {
                let member = Member { parent: ty.id, index };
                self.check_in_value(member)?;
                ty = module.get(member.ty(module));
            } else {
                ty = module.element(&ty);
            }
        }
        Ok(())
    }

    fn check_in_value(&self, member: Member) -> Verdict {
        match self.enter(member)? {
            Some(member) => Err(self.refusal(member, "is copied with its struct")),
            None => Ok(()),
        }
    }

    fn refuse_pointer(&self, pointer: Id, how: &str) -> Verdict {
        match self.row_major.get(pointer) {
            Some(&member) => Err(self.refusal(member, how)),
            None => Ok(()),
        }
    }

    fn refusal(&self, member: Member, how: &str) -> String {
        let module = self.module;
        let (order, other) = if is_transposed(module) {
            ("column_major", "row_major")
        } else {
            ("row_major", "column_major")
        };
        format!(
            "the matrix {} is `{order}` and {how}, which naga gets wrong; declare it `{other}`",
            member.mention(module)
        )
    }
}
