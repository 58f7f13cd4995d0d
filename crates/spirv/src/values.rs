//! The values of constants and the sizes of types, with specialisation constants at their defaults.

use kernelsmith_model::Scalar;
use spirv::{AddressingModel, Decoration, FPEncoding, MemoryModel, Op};

use crate::constants::Constants;
use crate::instruction::Instruction;
use crate::module::Module;
use crate::table::IdTable;
use crate::words::Id;

#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub size: u32,
    pub align: u32,
}

impl Layout {
    pub(crate) const EMPTY: Self = Self { size: 0, align: 1 };

    const fn scalar(size: u32) -> Self {
        Self { size, align: if size == 0 { 1 } else { size } }
    }

    /// This layout followed by `next`, aligned.
    pub(crate) fn then(self, next: Self) -> Option<Self> {
        let size = self.size.checked_next_multiple_of(next.align)?.checked_add(next.size)?;
        Some(Self { size, align: self.align.max(next.align) })
    }

    pub(crate) fn stride(self) -> Option<u32> {
        self.size.checked_next_multiple_of(self.align)
    }

    /// With no more alignment than an offset or a stride of `bytes` shows, as in scalar layout.
    const fn at(self, bytes: u32) -> Self {
        Self { align: 1 << (self.align | bytes).trailing_zeros(), ..self }
    }
}

/// The tables are filled in the order of definition, so nothing here recurses.
pub(crate) struct Values<'a> {
    module: &'a Module<'a>,
    /// OpenCL's layout rules hold, and not those of std430.
    opencl: bool,
    pointer_bytes: u32,
    constants: Constants<'a>,
    layouts: IdTable<'a, Layout>,
}

impl<'a> Values<'a> {
    pub(crate) fn of(module: &'a Module<'a>, models: &Instruction<'_>) -> Self {
        let narrow = models.operand(0) == AddressingModel::Physical32 as u32;
        let mut values = Self {
            module,
            opencl: models.operand(1) == MemoryModel::OpenCL as u32,
            pointer_bytes: if narrow { 4 } else { 8 },
            constants: Constants::of(module),
            layouts: IdTable::new(module),
        };
        for global in module.globals() {
            let may_be_type = global.id != 0 && global.ty == 0;
            if may_be_type && let Some(layout) = values.measure(global) {
                values.layouts.set(global.id, layout);
            }
        }
        values
    }

    /// A scalar constant, zero-extended.
    pub(crate) fn bits(&self, id: Id) -> Option<u64> {
        Some(self.constants.scalar(id)?.bits)
    }

    /// A scalar constant, sign-extended.
    pub(crate) fn signed(&self, id: Id) -> Option<i64> {
        Some(self.constants.scalar(id)?.signed())
    }

    /// A scalar constant that is a length or a size.
    pub(crate) fn count(&self, id: Id) -> Option<u32> {
        self.bits(id)?.try_into().ok()
    }

    pub(crate) fn layout(&self, ty: Id) -> Option<Layout> {
        if let Some(&known) = self.layouts.get(ty) {
            return Some(known);
        }
        // Pointers are not in the table, since a struct may hold one whose type is defined after it.
        self.module.storage_class(ty)?;
        Some(self.pointer())
    }

    /// The size of a type, padded to its alignment.
    pub(crate) fn stride(&self, ty: Id) -> Option<u32> {
        self.layout(ty)?.stride()
    }

    pub(crate) const fn pointer(&self) -> Layout {
        Layout::scalar(self.pointer_bytes)
    }

    fn measure(&self, ty: &Instruction<'_>) -> Option<Layout> {
        match ty.op? {
            Op::TypeBool => Some(Layout::scalar(if self.opencl { 1 } else { 4 })),
            Op::TypeInt | Op::TypeFloat => Some(Layout::scalar(ty.operand(0).div_ceil(8))),
            Op::TypeVector => self.measure_vector(ty),
            Op::TypeMatrix => self.measure_elements(ty, ty.operand(1)),
            Op::TypeArray => self.measure_elements(ty, self.count(ty.operand(1))?),
            // A buffer must have room for one element.
            Op::TypeRuntimeArray => self.measure_elements(ty, 1),
            Op::TypeStruct => self.measure_struct(ty),
            _ => None,
        }
    }

    /// The layout of `count` elements of a vector, a matrix or an array.
    fn measure_elements(&self, ty: &Instruction<'_>, count: u32) -> Option<Layout> {
        let element = self.layout(ty.operand(0))?;
        let stride = match self.module.decoration(ty.id, Decoration::ArrayStride) {
            Some(stride) => stride,
            None => element.stride()?,
        };
        Some(Layout { size: stride.checked_mul(count)?, ..element.at(stride) })
    }

    /// A vector of three is aligned as one of four, and in OpenCL it is as large too.
    fn measure_vector(&self, ty: &Instruction<'_>) -> Option<Layout> {
        let length = ty.operand(1);
        let padded_size = self.measure_elements(ty, length.checked_next_power_of_two()?)?.size;
        let padded = Layout::scalar(padded_size);
        if self.opencl {
            return Some(padded);
        }
        Some(Layout { size: self.measure_elements(ty, length)?.size, ..padded })
    }

    fn measure_struct(&self, ty: &Instruction<'_>) -> Option<Layout> {
        let packed = self.module.decoration(ty.id, Decoration::CPacked).is_some();
        let explicit = self.module.member_decoration(ty.id, 0, Decoration::Offset).is_some();
        let mut whole = Layout::EMPTY;
        for member in 0..ty.member_count() {
            let member_type = ty.operand(member as usize);
            let part = self.layout(member_type)?;
            whole = if explicit {
                let end = self.end_of_member(ty.id, member, member_type)?;
                let offset = self.module.member_decoration(ty.id, member, Decoration::Offset)?;
                Layout { size: whole.size.max(end), align: whole.align.max(part.at(offset).align) }
            } else {
                whole.then(Layout { align: if packed { 1 } else { part.align }, ..part })?
            };
        }
        if explicit { Some(whole) } else { Some(Layout { size: whole.stride()?, ..whole }) }
    }

    fn end_of_member(&self, parent: Id, member: u32, ty: Id) -> Option<u32> {
        let decoration = |kind| self.module.member_decoration(parent, member, kind);
        let matrix = self.module.get(ty);
        let size = match decoration(Decoration::MatrixStride) {
            Some(stride) if matrix.is(Op::TypeMatrix) => {
                let by_rows = decoration(Decoration::RowMajor).is_some();
                let counted = if by_rows { self.module.get(matrix.operand(0)) } else { matrix };
                stride.checked_mul(counted.operand(1))?
            }
            _ => self.layout(ty)?.size,
        };
        decoration(Decoration::Offset)?.checked_add(size)
    }
}

/// A type of scalar. Floats of other encodings than IEEE's, such as bfloat16, have one more operand.
pub(crate) fn scalar_type(ty: &Instruction<'_>) -> Option<Scalar> {
    match (ty.op?, ty.operands) {
        (Op::TypeBool, _) => Some(Scalar::Bool),
        (Op::TypeInt, &[width, sign]) => Scalar::integer((width / 8).into(), sign != 0),
        (Op::TypeFloat, [16]) => Some(Scalar::F16),
        (Op::TypeFloat, [32]) => Some(Scalar::F32),
        (Op::TypeFloat, [64]) => Some(Scalar::F64),
        (Op::TypeFloat, &[_, encoding]) => match FPEncoding::from_u32(encoding)? {
            FPEncoding::BFloat16KHR => Some(Scalar::Bf16),
            FPEncoding::Float8E4M3EXT => Some(Scalar::F8E4M3),
            FPEncoding::Float8E5M2EXT => Some(Scalar::F8E5M2),
        },
        _ => None,
    }
}
