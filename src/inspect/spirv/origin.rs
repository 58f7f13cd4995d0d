//! Where a pointer came from, and what that means for a generic access through it.

use spirv::StorageClass;

use crate::model::Excuse;

/// What a value may point to. It only grows as more paths are seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Origin {
    /// A set of the constants below.
    spaces: u8,
    /// The first kernel argument that the value, or the memory that it points to, came from.
    pub(super) argument: Option<u32>,
}

/// Global memory that may be an argument's.
const GLOBAL: u8 = 1;
/// A global variable of the module.
const STATIC: u8 = 1 << 1;
/// Local or private memory.
const SCRATCH: u8 = 1 << 2;
/// Anything: a number, or a pointer that was read from memory.
const OPAQUE: u8 = 1 << 3;

/// Why an access cannot be resolved to one address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    NoArgument,
    Inferred,
    /// The pointer is global on some paths, and local or private on others.
    Mixed,
    /// The pointer was made from an integer or read from memory.
    Opaque,
}

impl Verdict {
    pub(super) const fn excuse(self) -> Option<Excuse> {
        match self {
            Self::NoArgument => Some(Excuse::NoArgument),
            Self::Inferred => Some(Excuse::Inferred),
            Self::Mixed | Self::Opaque => None,
        }
    }
}

impl Origin {
    /// Null, undefined or not yet seen.
    pub(super) const NOTHING: Self = Self { spaces: 0, argument: None };
    pub(super) const UNKNOWN: Self = Self { spaces: OPAQUE, argument: None };

    pub(super) fn of_variable(class: Option<StorageClass>) -> Self {
        Self { spaces: STATIC, argument: None }.typed(class)
    }

    pub(super) fn of_argument(index: u32, class: Option<StorageClass>) -> Self {
        // Local memory is sized by an argument, and holds nothing of the caller's.
        let argument = (class != Some(StorageClass::Workgroup)).then_some(index);
        Self { spaces: OPAQUE, argument }.typed(class)
    }

    pub(super) fn join(self, other: Self) -> Self {
        let argument = self.argument.into_iter().chain(other.argument).min();
        Self { spaces: self.spaces | other.spaces, argument }
    }

    /// The same address, as a pointer of this class: a named one settles the space.
    pub(super) fn typed(self, class: Option<StorageClass>) -> Self {
        let spaces = match class {
            None | Some(StorageClass::Generic) => self.spaces,
            Some(StorageClass::Workgroup | StorageClass::Function) => SCRATCH,
            Some(_) if self.spaces & !STATIC == 0 => self.spaces,
            Some(_) => GLOBAL,
        };
        Self { spaces, ..self }
    }

    /// A value that was read through this pointer.
    pub(super) const fn loaded(self) -> Self {
        Self { spaces: OPAQUE, ..self }
    }

    /// What storing this value tells of the variable that it goes into.
    pub(super) const fn stored(self) -> Self {
        Self { spaces: 0, ..self }
    }

    /// A pointer made from this integer. Drivers do not follow an address through arithmetic.
    pub(super) const fn made_pointer(self) -> Self {
        if self.spaces & GLOBAL == 0 { self } else { self.loaded() }
    }

    /// The sum of two integers, or a mask applied to one. An address outweighs an offset.
    pub(super) fn offset(self, other: Self) -> Self {
        let is_address = |origin: Self| origin.spaces & !OPAQUE != 0;
        match (is_address(self), is_address(other)) {
            (true, false) => self,
            (false, true) => other,
            _ => self.join(other),
        }
    }

    pub(super) const fn verdict(self) -> Verdict {
        match (self.spaces & OPAQUE, self.spaces & GLOBAL, self.spaces & SCRATCH) {
            (0, 0, _) => Verdict::NoArgument,
            (0, _, 0) => Verdict::Inferred,
            (0, _, _) => Verdict::Mixed,
            _ => Verdict::Opaque,
        }
    }
}
