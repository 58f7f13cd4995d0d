//! The values of constants and the sizes of types, with specialisation constants at their defaults.

use kernelsmith_model::SortedMap;
use spirv::{AddressingModel, Decoration, FPEncoding, MemoryModel, Op};

use crate::constants::{Constants, Scalar};
use crate::module::Module;
use crate::words::{Id, Instruction};

#[derive(Clone, Copy, Debug)]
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
    layouts: SortedMap<Id, Layout>,
}

impl<'a> Values<'a> {
    pub(crate) fn of(module: &'a Module<'a>, models: &Instruction<'_>) -> Self {
        let narrow = models.operand(0) == AddressingModel::Physical32 as u32;
        let mut values = Self {
            module,
            opencl: models.operand(1) == MemoryModel::OpenCL as u32,
            pointer_bytes: if narrow { 4 } else { 8 },
            constants: Constants::of(module),
            layouts: SortedMap::new(),
        };
        for ty in module.globals().iter().filter(|global| global.id != 0 && global.ty == 0) {
            values.layouts.extend(values.measure(ty).map(|layout| (ty.id, layout)));
        }
        values
    }

    /// A scalar constant, zero-extended.
    pub(crate) fn bits(&self, id: Id) -> Option<u64> {
        self.constants.scalar(id).map(|scalar| scalar.bits)
    }

    /// A scalar constant, sign-extended.
    pub(crate) fn signed(&self, id: Id) -> Option<i64> {
        self.constants.scalar(id).map(Scalar::signed)
    }

    /// A type of scalar. Floats of other encodings than IEEE's, such as bfloat16, have one more operand.
    pub(crate) fn scalar(ty: &Instruction<'_>) -> Option<kernelsmith_model::Scalar> {
        use kernelsmith_model::Scalar;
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

    pub(crate) fn count(&self, id: Id) -> Option<u32> {
        self.bits(id)?.try_into().ok()
    }

    pub(crate) fn layout(&self, ty: Id) -> Option<Layout> {
        match self.layouts.get(&ty) {
            // A struct may hold a pointer whose type is defined after it.
            None => self.module.storage_class(ty).map(|_| self.pointer()),
            known => known.copied(),
        }
    }

    pub(crate) const fn pointer(&self) -> Layout {
        Layout::scalar(self.pointer_bytes)
    }

    fn measure(&self, ty: &Instruction<'_>) -> Option<Layout> {
        let element = || self.layout(ty.operand(0));
        let repeat = |count: u32| {
            let stride = self.module.decoration(ty.id, Decoration::ArrayStride);
            let stride = stride.or(element()?.stride())?;
            Some(Layout { size: stride.checked_mul(count)?, ..element()?.at(stride) })
        };
        match ty.op? {
            Op::TypeBool => Some(Layout::scalar(if self.opencl { 1 } else { 4 })),
            Op::TypeInt | Op::TypeFloat => Some(Layout::scalar(ty.operand(0).div_ceil(8))),
            Op::TypeVector => {
                let padded =
                    Layout::scalar(repeat(ty.operand(1).checked_next_power_of_two()?)?.size);
                Some(if self.opencl {
                    padded
                } else {
                    Layout { size: repeat(ty.operand(1))?.size, ..padded }
                })
            }
            Op::TypeMatrix => repeat(ty.operand(1)),
            Op::TypeArray => repeat(self.count(ty.operand(1))?),
            // A buffer must have room for one element.
            Op::TypeRuntimeArray => repeat(1),
            Op::TypeStruct => self.measure_struct(ty),
            _ => None,
        }
    }

    fn measure_struct(&self, ty: &Instruction<'_>) -> Option<Layout> {
        let packed = self.module.decoration(ty.id, Decoration::CPacked).is_some();
        let explicit = self.module.member_decoration(ty.id, 0, Decoration::Offset).is_some();
        let mut whole = Layout::EMPTY;
        for (member, &member_type) in (0..).zip(ty.operands) {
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
