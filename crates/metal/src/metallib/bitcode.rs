//! The parts of an LLVM module that describe a Metal function: its metadata and its variables.

use std::collections::HashMap;

use kernelsmith_model::{Layout, align_up};

use super::bitstream::{self, Bits, Record};

const MODULE: u64 = 8;
const CONSTANTS: u64 = 11;
const METADATA: u64 = 15;
const TYPES: u64 = 17;

#[derive(Default)]
pub(super) struct Module {
    /// The address space and the layout of each global variable.
    pub(super) variables: Vec<(u64, Option<Layout>)>,
    /// The nodes that each name lists.
    pub(super) named: HashMap<String, Vec<u64>>,
    metadata: Vec<Metadata>,
    types: Vec<Type>,
    /// Variables, functions and constants, which share their numbers. Integers have their value.
    values: Vec<Option<u64>>,
    /// Whether a global's record starts with the place of its name.
    has_string_table: bool,
    next_name: String,
}

pub(super) enum Metadata {
    Text(String),
    Number(u64),
    /// Each element's number plus one, or 0 for none.
    Node(Vec<u64>),
    Other,
}

#[derive(Clone, Copy, Default)]
struct Type {
    layout: Option<Layout>,
    /// For a typed pointer, the type that it points to and its address space.
    pointee: Option<(u64, u64)>,
}

fn text(characters: &[u64]) -> String {
    let bytes: Vec<_> = characters.iter().map(|it| it.to_le_bytes()[0]).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

fn nth<T>(all: &[T], number: u64) -> Option<&T> {
    all.get(usize::try_from(number).ok()?)
}

impl Module {
    pub(super) fn read(bitcode: &[u8]) -> Option<Self> {
        let mut module = Self::default();
        for record in bitstream::records(bitcode, &[MODULE, CONSTANTS, METADATA, TYPES])? {
            match (record.block, record.code, &record.operands[..]) {
                (MODULE, 1, &[version]) => module.has_string_table = version >= 2,
                (MODULE, 7, fields) => module.add_variable(fields)?,
                // A constant's sign is its lowest bit.
                (CONSTANTS, 4, &[number]) => {
                    module.values.push((number % 2 == 0).then_some(number / 2));
                }
                (CONSTANTS, 2, _) => module.values.push(Some(0)),
                // Functions, aliases and other constants.
                (MODULE, 8 | 9 | 14 | 15, _) | (CONSTANTS, 3.., _) => module.values.push(None),
                // The number of types, and the name of the next struct.
                (TYPES, 1 | 19, _) => {}
                (TYPES, code, fields) => module.types.push(module.ty(code, fields)),
                (METADATA, ..) => module.add_metadata(record)?,
                _ => {}
            }
        }
        Some(module)
    }

    /// The elements of the node with this number.
    pub(super) fn node(&self, number: u64) -> Vec<&Metadata> {
        nth(&self.metadata, number).map(|node| self.elements(node)).unwrap_or_default()
    }

    pub(super) fn elements(&self, node: &Metadata) -> Vec<&Metadata> {
        let Metadata::Node(numbers) = node else { return Vec::new() };
        let element = |number: &u64| nth(&self.metadata, number.wrapping_sub(1));
        numbers.iter().map(|number| element(number).unwrap_or(&Metadata::Other)).collect()
    }

    fn add_variable(&mut self, fields: &[u64]) -> Option<()> {
        let &[ty, flags, _, _, align, ..] = fields.get(2 * usize::from(self.has_string_table)..)?
        else {
            return None;
        };
        // Older modules give the type of the variable's address.
        let (ty, space) =
            if flags & 2 == 0 { nth(&self.types, ty)?.pointee? } else { (ty, flags >> 2) };
        let stated = align.checked_sub(1).and_then(|log| 1_u64.checked_shl(log.try_into().ok()?));
        let aligned =
            |natural: Layout| Layout { align: stated.unwrap_or(natural.align), ..natural };
        self.variables.push((space, nth(&self.types, ty)?.layout.map(aligned)));
        self.values.push(None);
        Some(())
    }

    fn ty(&self, code: u64, fields: &[u64]) -> Type {
        let layout = |number: u64| nth(&self.types, number)?.layout;
        let number =
            |bytes: u64| bytes.checked_next_power_of_two().map(|size| Layout { size, align: size });
        let layout = match (code, fields) {
            (10 | 23, _) => number(2),
            (3, _) => number(4),
            (4 | 8 | 25, _) => number(8),
            (7, &[bits]) => number(bits.div_ceil(8)),
            (11, &[length, of]) => layout(of).map(|it| it.repeated(length)),
            (12, &[length, of, ..]) => layout(of).and_then(|it| number(it.repeated(length).size)),
            (18 | 20, &[is_packed, ref members @ ..]) => {
                let member = |&it| {
                    layout(it).map(|it| if is_packed == 0 { it } else { Layout { align: 1, ..it } })
                };
                end_to_end(members.iter().map(member))
                    .map(|it| Layout { size: align_up(it.size, it.align), ..it })
            }
            _ => None,
        };
        let pointee = match (code, fields) {
            (8, &[to, space]) => Some((to, space)),
            _ => None,
        };
        Type { layout, pointee }
    }

    fn add_metadata(&mut self, Record { code, operands, blob, .. }: Record<'_>) -> Option<()> {
        match (code, &operands[..]) {
            (1, characters) => self.metadata.push(Metadata::Text(text(characters))),
            (2, &[_, value]) => {
                let number = nth(&self.values, value).copied().flatten();
                self.metadata.push(number.map_or(Metadata::Other, Metadata::Number));
            }
            (3 | 5, _) => self.metadata.push(Metadata::Node(operands)),
            (4, characters) => self.next_name = text(characters),
            (10, _) => drop(self.named.insert(std::mem::take(&mut self.next_name), operands)),
            // All strings at once: their lengths, and from `offset` on their characters.
            (35, &[count, offset]) => {
                let (bytes, mut characters) = blob.split_at_checked(offset.try_into().ok()?)?;
                let mut lengths = Bits { bytes, at: 0 };
                for _ in 0..count {
                    let string =
                        characters.split_off(..usize::try_from(lengths.variable(6)?).ok()?)?;
                    self.metadata
                        .push(Metadata::Text(String::from_utf8_lossy(string).into_owned()));
                }
            }
            // Kinds, attachments and the index get no number.
            (6 | 36 | 38 | 39, _) => {}
            _ => self.metadata.push(Metadata::Other),
        }
        Some(())
    }
}

/// The layout of `parts` in order, with no padding after the last.
pub(super) fn end_to_end(parts: impl IntoIterator<Item = Option<Layout>>) -> Option<Layout> {
    parts.into_iter().try_fold(Layout { size: 0, align: 1 }, |whole, part| {
        let Layout { size, align } = part?;
        Some(Layout {
            size: align_up(whole.size, align).checked_add(size)?,
            align: align.max(whole.align),
        })
    })
}
