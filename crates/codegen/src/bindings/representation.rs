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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

#[derive(PartialEq, Eq)]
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
        let held_in = |slot: &Slot| inner.get(slot.ty.held()?);
        let is_aligned = |slot: &Slot| held_in(slot).is_some_and(|it| it.has_align_attribute);
        let is_union = matches!(definition, Definition::Union(_));
        let mut names = Names::default();
        let mut slots = slots_of(record, is_union, table, &mut names);
        let is_misplaced = |slot: &Slot| {
            slot.layout.align > record.align
                || !slot.offset.is_multiple_of(slot.layout.align.max(1))
        };
        let fits_packed = |slot: &Slot| {
            slot.offset.is_multiple_of(slot.layout.align.min(record.align).max(1))
                && !is_aligned(slot)
        };
        let is_packed = slots.iter().any(is_misplaced) && slots.iter().all(fits_packed);
        for slot in &mut slots {
            if is_packed {
                slot.layout.align = slot.layout.align.min(record.align);
            } else if is_misplaced(slot) {
                (slot.layout.align, slot.contents) = (1, Contents::UnalignedField);
            }
        }
        let attribute = match slots.iter().map(|slot| slot.layout.align).max().unwrap_or(1) {
            _ if is_packed => Attribute::Packed(record.align),
            natural if natural < record.align => Attribute::Align(record.align),
            _ => Attribute::Nothing,
        };
        let has_align_attribute = match attribute {
            Attribute::Nothing => {
                slots.iter().any(|slot| slot.contents == Contents::Field && is_aligned(slot))
            }
            Attribute::Align(_) => true,
            Attribute::Packed(_) => false,
        };
        let is_comparable =
            !is_union && slots.iter().filter_map(held_in).all(|held| held.is_comparable);

        // Padding is a field only where `repr(C)` would not leave it by itself. In a shader's struct it
        // always is, so that all of its bytes can be read.
        let is_block = matches!(definition, Definition::Block(_));
        let reached = |end, align| if is_block { end } else { align_up(end, align) };
        let mut padded = Vec::new();
        let mut end = 0;
        let mut padding =
            |from: u64, to: u64| Slot::bytes(names.unique("_padding"), from, to, Contents::Padding);
        for slot in slots {
            if !is_union && reached(end, slot.layout.align) != slot.offset {
                padded.push(padding(end, slot.offset));
            }
            end = end.max(slot.end());
            padded.push(slot);
        }
        if reached(end, record.align) != record.size || padded.is_empty() {
            padded.push(padding(if is_union { 0 } else { end }, record.size));
        }
        Self { attribute, slots: padded, is_comparable, has_align_attribute }
    }
}

impl Slot {
    fn bytes(name: String, from: u64, to: u64, contents: Contents) -> Self {
        let layout = Layout::of(Scalar::U8).repeated(to.saturating_sub(from));
        let ty = Type::Array(Box::new(Type::Scalar(Scalar::U8)), layout.size);
        Self { name, ty, offset: from, layout, contents }
    }

    fn end(&self) -> u64 {
        self.offset.saturating_add(self.layout.size)
    }
}

/// The fields, with each run of bit-fields as one.
fn slots_of(record: &Record, is_union: bool, table: &Interface, names: &mut Names) -> Vec<Slot> {
    let mut slots = Vec::<Slot>::new();
    for field in &record.fields {
        let Some((first, count)) = field.bits else {
            let layout = table.layout(&field.ty).unwrap_or(Layout::POINTER);
            let name = names.unique(&names::as_written(&field.name));
            let ty = field.ty.clone();
            // Fields overlap only in a damaged file, or in one from a release that kept such a field.
            if is_union || slots.last().is_none_or(|last| last.end() <= field.offset) {
                slots.push(Slot {
                    name,
                    ty,
                    offset: field.offset,
                    layout,
                    contents: Contents::Field,
                });
            }
            continue;
        };
        let end = field.offset.saturating_add(first.saturating_add(count).div_ceil(8));
        let run = slots.pop_if(|last| matches!(last.contents, Contents::Bits(_)));
        slots.push(match run {
            Some(Slot { name, offset, layout, contents: Contents::Bits(mut fields), .. }) => {
                fields.push(field.clone());
                Slot::bytes(
                    name,
                    offset,
                    end.max(offset.saturating_add(layout.size)),
                    Contents::Bits(fields),
                )
            }
            _ => Slot::bytes(
                names.unique("_bits"),
                field.offset,
                end,
                Contents::Bits(vec![field.clone()]),
            ),
        });
    }
    slots
}
