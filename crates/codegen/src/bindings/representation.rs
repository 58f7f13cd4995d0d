//! How Rust is made to lay a record out as its compiler did.

use kernelsmith_model::{
    Definition, Field, Interface, Layout, Record, Scalar, SortedMap, Type, align_up,
};

use super::names::{self, Names};

pub(super) struct Representation {
    pub(super) attribute: Attribute,
    pub(super) slots: Vec<Slot>,
    /// Nothing can compare a union, whose active field is unknown, or what holds one.
    pub(super) is_comparable: bool,
    /// The type has `repr(align)`, or holds one that has. No packed type may hold it.
    has_align_attribute: bool,
}

/// The representation of each of a module's records, by its C++ name.
pub(super) type Representations = SortedMap<String, Representation>;

/// What `repr(C)` needs besides. Rust takes only one of these.
#[derive(Clone, Copy)]
pub(super) enum Attribute {
    Nothing,
    Align(u64),
    Packed(u64),
}

/// A field of the Rust type.
pub(super) struct Slot {
    pub(super) name: String,
    pub(super) ty: Type,
    pub(super) offset: u64,
    pub(super) layout: Layout,
    pub(super) contents: Contents,
}

pub(super) enum Contents {
    Field,
    /// A field that lies where its type may not, in a record that `packed` cannot describe.
    UnalignedField,
    /// The bytes of these bit-fields.
    Bits(Vec<Field>),
    Padding,
}

impl Representation {
    pub(super) fn of_all(table: &Interface) -> Representations {
        let mut all = Representations::new();
        for name in table.inside_out() {
            let definition = &table.types[name];
            if let Some(record) = definition.record() {
                let representation = Self::of(definition, record, table, &all);
                all.insert(name.to_owned(), representation);
            }
        }
        all
    }

    /// `inner` has the records that this one holds.
    fn of(
        definition: &Definition,
        record: &Record,
        table: &Interface,
        inner: &Representations,
    ) -> Self {
        let is_union = matches!(definition, Definition::Union(_));
        let mut names = Names::default();
        let mut slots = slots_of(record, is_union, table, &mut names);

        let is_packed = needs_packed(&slots, record, inner);
        let mut natural_align = 1;
        let mut holds_align_attribute = false;
        let mut is_comparable = !is_union;
        for slot in &mut slots {
            if is_packed {
                slot.layout.align = slot.layout.align.min(record.align);
            } else if slot.is_misplaced_in(record) {
                slot.layout.align = 1;
                slot.contents = Contents::UnalignedField;
            }
            natural_align = natural_align.max(slot.layout.align);
            if let Some(held) = slot.held(inner) {
                holds_align_attribute |=
                    held.has_align_attribute && matches!(slot.contents, Contents::Field);
                is_comparable &= held.is_comparable;
            }
        }
        let (attribute, has_align_attribute) = if is_packed {
            (Attribute::Packed(record.align), false)
        } else if natural_align < record.align {
            (Attribute::Align(record.align), true)
        } else {
            (Attribute::Nothing, holds_align_attribute)
        };
        let slots = with_padding(slots, definition, record, &mut names);
        Self { attribute, slots, is_comparable, has_align_attribute }
    }
}

/// Whether a field lies where its type may not, and `repr(packed)` would put every field right.
fn needs_packed(slots: &[Slot], record: &Record, inner: &Representations) -> bool {
    let mut has_misplaced = false;
    for slot in slots {
        let packed_align = slot.layout.align.min(record.align).max(1);
        let has_align_attribute = slot.held(inner).is_some_and(|held| held.has_align_attribute);
        if has_align_attribute || !slot.offset.is_multiple_of(packed_align) {
            return false;
        }
        has_misplaced |= slot.is_misplaced_in(record);
    }
    has_misplaced
}

/// Padding is a field only where `repr(C)` would not leave it by itself. In a shader's struct it
/// always is, so that all of its bytes can be read.
fn with_padding(
    slots: Vec<Slot>,
    definition: &Definition,
    record: &Record,
    names: &mut Names,
) -> Vec<Slot> {
    let is_union = matches!(definition, Definition::Union(_));
    let is_block = matches!(definition, Definition::Block(_));
    let next_offset = |end, align| if is_block { end } else { align_up(end, align) };
    let mut padded = Vec::new();
    let mut end = 0;
    for slot in slots {
        if !is_union && next_offset(end, slot.layout.align) != slot.offset {
            padded.push(Slot::bytes(names.unique("_padding"), end, slot.offset, Contents::Padding));
        }
        end = end.max(slot.end());
        padded.push(slot);
    }
    if next_offset(end, record.align) != record.size || padded.is_empty() {
        let start = if is_union { 0 } else { end };
        padded.push(Slot::bytes(names.unique("_padding"), start, record.size, Contents::Padding));
    }
    padded
}

impl Slot {
    fn bytes(name: String, from: u64, to: u64, contents: Contents) -> Self {
        let layout = Layout::of(Scalar::U8).repeated(to.saturating_sub(from));
        let ty = Type::Array(Box::new(Type::Scalar(Scalar::U8)), layout.size);
        Self { name, ty, offset: from, layout, contents }
    }

    pub(super) const fn is_padding(&self) -> bool {
        matches!(self.contents, Contents::Padding)
    }

    pub(super) const fn is_unaligned(&self) -> bool {
        matches!(self.contents, Contents::UnalignedField)
    }

    fn end(&self) -> u64 {
        self.offset.saturating_add(self.layout.size)
    }

    fn is_misplaced_in(&self, record: &Record) -> bool {
        self.layout.align > record.align || !self.offset.is_multiple_of(self.layout.align.max(1))
    }

    /// The record that this field holds by value, if any.
    fn held<'a>(&self, records: &'a Representations) -> Option<&'a Representation> {
        records.get(self.ty.held()?)
    }
}

/// The fields, with each run of bit-fields as one.
fn slots_of(record: &Record, is_union: bool, table: &Interface, names: &mut Names) -> Vec<Slot> {
    let mut slots = Vec::new();
    for field in &record.fields {
        let offset = field.offset;
        if let Some((first, count)) = field.bits {
            let end = offset.saturating_add(first.saturating_add(count).div_ceil(8));
            add_bit_field(&mut slots, field, end, names);
            continue;
        }
        let name = names.unique(&names::as_written(&field.name));
        // Fields overlap only in a damaged file, or in one from a release that kept such a field.
        let overlaps = !is_union && slots.last().is_some_and(|last| last.end() > offset);
        if !overlaps {
            let layout = table.layout(&field.ty).unwrap_or(Layout::POINTER);
            slots.push(Slot {
                name,
                ty: field.ty.clone(),
                offset,
                layout,
                contents: Contents::Field,
            });
        }
    }
    slots
}

/// Adds a bit-field whose bytes end at `end` to the last slot if that has bit-fields, or else to a new one.
fn add_bit_field(slots: &mut Vec<Slot>, field: &Field, end: u64, names: &mut Names) {
    let run = slots.pop_if(|last| matches!(last.contents, Contents::Bits(_)));
    if let Some(Slot { name, offset, layout, contents: Contents::Bits(mut fields), .. }) = run {
        fields.push(field.clone());
        let end = end.max(offset.saturating_add(layout.size));
        slots.push(Slot::bytes(name, offset, end, Contents::Bits(fields)));
    } else {
        let contents = Contents::Bits(vec![field.clone()]);
        slots.push(Slot::bytes(names.unique("_bits"), field.offset, end, contents));
    }
}
