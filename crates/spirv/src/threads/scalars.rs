//! Where the scalars of a type lie in a thread's own memory.

use spirv::{Decoration, Op};

use super::Lowerer;
use crate::values::Layout;
use crate::words::Id;

/// A value with more scalars than this, or nested deeper, is followed as one.
const MAX_SCALARS: usize = 32;
const MAX_DEPTH: u32 = 8;

#[derive(Clone, Copy)]
pub(super) struct Scalar {
    pub offset: u32,
    pub bytes: u32,
}

/// A member or an element of a composite.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub ty: Id,
    pub offset: u32,
}

impl Lowerer<'_> {
    /// There is at least one.
    pub(super) fn scalars(&self, ty: Id) -> Vec<Scalar> {
        let mut scalars = Vec::new();
        if self.add_scalars(Part { ty, offset: 0 }, MAX_DEPTH, &mut scalars).is_none()
            || scalars.is_empty()
        {
            return vec![Scalar { offset: 0, bytes: self.size(ty) }];
        }
        scalars
    }

    fn add_scalars(
        &self,
        Part { ty, offset }: Part,
        depth: u32,
        scalars: &mut Vec<Scalar>,
    ) -> Option<()> {
        let definition = self.module.get(ty);
        let count = match definition.op? {
            Op::TypeVector | Op::TypeMatrix => definition.operand(1),
            Op::TypeArray => self.values.count(definition.operand(1))?,
            Op::TypeStruct => definition.member_count(),
            _ => 0,
        };
        if count == 0 {
            scalars.push(Scalar { offset, bytes: self.size(ty) });
        }
        for index in 0..count {
            let part = self.part(ty, index)?;
            self.add_scalars(
                Part { offset: offset.checked_add(part.offset)?, ..part },
                depth.checked_sub(1)?,
                scalars,
            )?;
        }
        (scalars.len() <= MAX_SCALARS).then_some(())
    }

    /// A type with no size, such as an image, takes the room of a pointer.
    fn layout(&self, ty: Id) -> Layout {
        self.values.layout(ty).unwrap_or(self.values.pointer())
    }

    pub(super) fn size(&self, ty: Id) -> u32 {
        self.layout(ty).size
    }

    pub(super) fn stride(&self, ty: Id) -> u32 {
        self.layout(ty).stride().unwrap_or(u32::MAX)
    }

    pub(super) fn part(&self, composite: Id, index: u32) -> Option<Part> {
        let definition = self.module.get(composite);
        if !definition.is(Op::TypeStruct) {
            let ty = definition.operand(0);
            return Some(Part { ty, offset: index.checked_mul(self.stride(ty))? });
        }
        let ty = *definition.operands.get(index as usize)?;
        if let Some(offset) = self.module.member_decoration(composite, index, Decoration::Offset) {
            return Some(Part { ty, offset });
        }
        let is_packed = self.module.decoration(composite, Decoration::CPacked).is_some();
        let mut whole = Layout::EMPTY;
        for &member in &definition.operands[..=index as usize] {
            let layout = self.layout(member);
            whole =
                whole.then(Layout { align: if is_packed { 1 } else { layout.align }, ..layout })?;
        }
        Some(Part { ty, offset: whole.size - self.size(ty) })
    }

    /// Which scalars of a composite make up its part at these `indices`. `None` if they are not told apart.
    pub(super) fn scalars_at(
        &self,
        composite: Id,
        indices: &[u32],
    ) -> Option<std::ops::Range<usize>> {
        let mut found = Part { ty: composite, offset: 0 };
        for &index in indices {
            let part = self.part(found.ty, index)?;
            found = Part { offset: found.offset.checked_add(part.offset)?, ..part };
        }
        let all = self.scalars(composite);
        let own = self.scalars(found.ty);
        let start = all
            .iter()
            .position(|scalar| scalar.offset == found.offset && scalar.bytes == own[0].bytes)?;
        (start + own.len() <= all.len()).then_some(start..start + own.len())
    }

    /// The width of an integer or a boolean, or of the components of a vector of them.
    pub(super) fn bits(&self, ty: Id) -> u32 {
        let mut definition = self.module.get(ty);
        if definition.is(Op::TypeVector) {
            definition = self.module.get(definition.operand(0));
        }
        match definition.op {
            Some(Op::TypeBool) => 1,
            Some(Op::TypeInt) => definition.operand(0).clamp(1, 64),
            _ => 64,
        }
    }
}
