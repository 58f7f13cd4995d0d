//! The values that a kernel may have stored, by object and offset.

use kernelsmith_inspect::origins::{Origins, bits};
use kernelsmith_model::SortedMap;

use super::pointer::{Pointer, STACK, VARIABLES, VTABLES};

/// The widest access that a vector instruction makes.
const MAX_ACCESS_BYTES: i64 = 128;

/// The bytes that an access covers, from its address on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Extent {
    offset: i64,
    size: i64,
}

impl Extent {
    /// `None` stands for the whole object.
    pub(super) fn new(offset: i64, size: i64) -> Option<Self> {
        let is_small = i32::try_from(offset).is_ok() && (1..=MAX_ACCESS_BYTES).contains(&size);
        is_small.then_some(Self { offset, size })
    }

    fn behind(self, address: Pointer) -> Option<Self> {
        Self::new(self.offset.checked_add(address.offset?)?, self.size)
    }
}

/// The contents of one object, or of one `.param` variable.
#[derive(Clone, Default)]
pub(super) struct Fields {
    by_extent: SortedMap<Extent, Pointer>,
    /// What was stored at an unknown offset.
    anywhere: Pointer,
    /// The union of all that was stored.
    all: Pointer,
}

impl Fields {
    pub(super) fn load(&self, extent: Option<Extent>) -> Pointer {
        let Some(Extent { offset, size }) = extent else { return blurred(self.all) };
        let mut loaded = blurred(self.anywhere);
        let lowest = Extent { offset: offset - MAX_ACCESS_BYTES, size: 0 };
        for (field, value) in self.by_extent.iter_from(&lowest) {
            if field.offset >= offset + size {
                break;
            }
            if field.offset + field.size > offset {
                loaded = loaded | *value;
            }
        }
        loaded
    }

    /// Returns whether that added anything.
    pub(super) fn store(&mut self, extent: Option<Extent>, value: Pointer) -> bool {
        self.all = self.all | value;
        match extent {
            Some(extent) => grow(self.by_extent.entry(extent).or_default(), value),
            None => grow(&mut self.anywhere, value),
        }
    }

    /// Stores every field of `other`, and returns whether that added anything.
    pub(super) fn absorb(&mut self, other: &Self) -> bool {
        let mut grew = self.store(None, other.anywhere);
        for (extent, value) in &other.by_extent {
            grew |= self.store(Some(*extent), *value);
        }
        grew
    }
}

/// `value`, as it is read where its offset is not known.
fn blurred(value: Pointer) -> Pointer {
    Pointer { is_blurred: value != Pointer::default(), ..value }
}

/// All that is reached through addresses.
pub(super) struct Memory {
    /// By bit of [`Objects`](super::pointer::Objects).
    pub(super) objects: Vec<Fields>,
    /// What was stored outside the kernel's own objects, and so may come back from any load there.
    escaped: Pointer,
}

impl Memory {
    pub(super) fn new() -> Self {
        Self { objects: vec![Fields::default(); 64], escaped: Pointer::default() }
    }

    pub(super) fn load(&self, address: Pointer, extent: Option<Extent>) -> Pointer {
        let extent = extent.and_then(|extent| extent.behind(address));
        let mut value = Pointer::from(address.parameters);
        for object in bits(address.objects) {
            value = value | self.objects[object].load(extent);
        }
        if is_outside(address) {
            value = value | self.escaped | address.origins.loaded().into();
        }
        if address.objects & VTABLES != 0 {
            value = value | Origins::INDEX.into();
        }
        value.via_stack |= address.via_stack || address.objects & STACK != 0;
        value
    }

    /// Returns whether that added anything.
    pub(super) fn store(
        &mut self,
        address: Pointer,
        extent: Option<Extent>,
        value: Pointer,
    ) -> bool {
        let extent = extent.and_then(|extent| extent.behind(address));
        let escaping = Pointer { objects: value.objects, ..value.origins.distance().into() };
        let mut grew = is_outside(address) && grow(&mut self.escaped, escaping);
        for object in bits(address.objects) {
            grew |= self.objects[object].store(extent, value);
        }
        grew
    }
}

/// Whether the address may be in memory that others write too.
const fn is_outside(address: Pointer) -> bool {
    address.origins.may_be_foreign() || address.objects & VARIABLES != 0
}

/// Adds `value` to `known`, and returns whether that changed it.
pub(super) fn grow(known: &mut Pointer, value: Pointer) -> bool {
    let before = *known;
    *known = before | value;
    *known != before
}
