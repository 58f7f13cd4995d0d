//! What the trace knows about one PTX value: its origins, and the objects that it may point into.

use std::ops::BitOr;

use kernelsmith_inspect::origins::Origins;

/// A set of objects in the kernel's own memory. Objects that share a bit are merely not told apart.
pub(super) type Objects = u64;

pub(super) const HEAP: Objects = 1;
/// The module's variables, which the host and other kernels can fill with anything.
pub(super) const VARIABLES: Objects = 1 << 1;
pub(super) const VTABLES: Objects = 1 << 2;
/// Every `extern __shared__` array starts at the same address.
pub(super) const DYNAMIC_SHARED: Objects = 1 << 3;
const STATIC_SHARED: Objects = 0x00ff_fff0;
pub(super) const SHARED: Objects = DYNAMIC_SHARED | STATIC_SHARED;
pub(super) const STACK: Objects = !0x00ff_ffff;

pub(super) const fn shared_object(number: usize) -> Objects {
    nth(STATIC_SHARED, number)
}

pub(super) const fn stack_object(number: usize) -> Objects {
    nth(STACK, number)
}

const fn nth(among: Objects, number: usize) -> Objects {
    1 << among.trailing_zeros() << (number % among.count_ones() as usize)
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub(super) struct Pointer {
    pub(super) origins: Origins,
    /// These survive operations that lose the origins, so that no store is missed.
    pub(super) objects: Objects,
    /// The offset in each of `objects`, if it is always the same.
    pub(super) offset: Option<i64>,
    /// The kernel arguments whose address the value may be, as a load through it would give them.
    pub(super) parameters: Origins,
    /// The value may have been read back from the stack.
    pub(super) via_stack: bool,
    /// The value may have been read from an argument's memory.
    pub(super) via_buffer: bool,
    /// The value may be an argument's address whose low bits were cleared, to align it.
    pub(super) is_rounded: bool,
    /// The value was read at an unknown offset, so some origins may be those of other fields.
    pub(super) is_blurred: bool,
}

impl Pointer {
    /// The address at which an object starts.
    pub(super) fn to(objects: Objects) -> Self {
        let origins =
            if objects & (SHARED | STACK) == 0 { Origins::STATIC } else { Origins::SCRATCH };
        Self { origins, objects, offset: Some(0), ..Self::default() }
    }

    /// The result of arithmetic that gives these origins, at an unknown offset.
    pub(super) const fn with(self, origins: Origins) -> Self {
        Self { origins, offset: None, ..self }
    }

    /// As [`with`](Self::with), for arithmetic that no address survives.
    pub(super) const fn as_number(self, origins: Origins) -> Self {
        Self { via_buffer: false, is_rounded: false, ..self.with(origins) }
    }

    pub(super) fn moved_by(self, bytes: i64) -> Self {
        let offset = self.offset.and_then(|offset| offset.checked_add(bytes));
        Self { origins: self.origins.plus(Origins::INDEX), offset, ..self }
    }

    /// The same address, where an instruction says that it is in one of the objects of `space`.
    pub(super) fn confined_to(self, space: Objects) -> Self {
        let objects = self.objects & space;
        if self.origins == Origins::NONE {
            Self::default()
        } else if objects != 0 && self.origins.is_own() {
            Self { offset: self.offset, ..Self::to(objects) }
        } else {
            Self { offset: None, ..Self::to(space) }
        }
    }
}

impl From<Origins> for Pointer {
    fn from(origins: Origins) -> Self {
        Self { origins, ..Self::default() }
    }
}

impl BitOr for Pointer {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        let offset = match (self.objects, other.objects) {
            (0, 0) => None,
            (0, _) => other.offset,
            (_, 0) => self.offset,
            _ if self.offset == other.offset => self.offset,
            _ => None,
        };
        Self {
            origins: self.origins | other.origins,
            objects: self.objects | other.objects,
            offset,
            parameters: self.parameters | other.parameters,
            via_stack: self.via_stack | other.via_stack,
            via_buffer: self.via_buffer | other.via_buffer,
            is_rounded: self.is_rounded | other.is_rounded,
            is_blurred: self.is_blurred | other.is_blurred,
        }
    }
}
