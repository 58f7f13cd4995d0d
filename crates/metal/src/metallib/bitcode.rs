//! The parts of an LLVM module that describe a Metal function: its metadata and its variables.

use kernelsmith_model::{Layout, align_up, text};

use super::bitstream::{self, Bits, Record};

const MODULE: u64 = 8;
const CONSTANTS: u64 = 11;
const METADATA: u64 = 15;
const TYPES: u64 = 17;

#[derive(Default)]
pub(super) struct Module {
    pub(super) variables: Vec<Variable>,
    /// The nodes that each name lists.
    named: Vec<(String, Vec<u64>)>,
    metadata: Vec<Metadata>,
    types: Vec<Type>,
    /// Variables, functions and constants, which share their numbers. Integers have their value.
    values: Vec<Option<u64>>,
    /// Whether a global's record starts with the place of its name.
    has_string_table: bool,
    next_name: String,
}

pub(super) struct Variable {
    pub(super) address_space: u64,
    pub(super) layout: Option<Layout>,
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

fn text_of(characters: &[u64]) -> String {
    let mut bytes = Vec::with_capacity(characters.len());
    for character in characters {
        bytes.push(character.to_le_bytes()[0]);
    }
    text::lossy(bytes)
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

    /// The elements of the first node that the metadata `name` lists.
    pub(super) fn first_named(&self, name: &str) -> Option<Vec<&Metadata>> {
        let (_, nodes) = self.named.iter().rfind(|(other, _)| other == name)?;
        Some(self.elements(nth(&self.metadata, *nodes.first()?).unwrap_or(&Metadata::Other)))
    }

    pub(super) fn elements(&self, node: &Metadata) -> Vec<&Metadata> {
        let Metadata::Node(numbers) = node else { return Vec::new() };
        let mut elements = Vec::new();
        for number in numbers {
            elements.push(nth(&self.metadata, number.wrapping_sub(1)).unwrap_or(&Metadata::Other));
        }
        elements
    }

    fn add_variable(&mut self, fields: &[u64]) -> Option<()> {
        let &[ty, flags, _, _, align, ..] = fields.get(2 * usize::from(self.has_string_table)..)?
        else {
            return None;
        };
        // Older modules give the type of the variable's address.
        let (ty, address_space) =
            if flags & 2 == 0 { nth(&self.types, ty)?.pointee? } else { (ty, flags >> 2) };
        let mut layout = nth(&self.types, ty)?.layout;
        // The alignment is given as its logarithm plus one, or 0 for the type's own.
        if let Some(layout) = &mut layout
            && (1..=64).contains(&align)
        {
            layout.align = 1 << (align - 1);
        }
        self.variables.push(Variable { address_space, layout });
        self.values.push(None);
        Some(())
    }

    fn ty(&self, code: u64, fields: &[u64]) -> Type {
        let pointee = match (code, fields) {
            (8, &[to, space]) => Some((to, space)),
            _ => None,
        };
        Type { layout: self.layout_of_record(code, fields), pointee }
    }

    fn layout_of_record(&self, code: u64, fields: &[u64]) -> Option<Layout> {
        match (code, fields) {
            // half and bfloat
            (10 | 23, _) => self_aligned(2),
            // float
            (3, _) => self_aligned(4),
            // double, and pointers with and without a type
            (4 | 8 | 25, _) => self_aligned(8),
            // integer
            (7, &[bits]) => self_aligned(bits.div_ceil(8)),
            // array
            (11, &[length, of]) => Some(self.layout(of)?.repeated(length)),
            // vector
            (12, &[length, of, ..]) => self_aligned(self.layout(of)?.repeated(length).size),
            // struct, without and with a name
            (18 | 20, [is_packed, members @ ..]) => self.layout_of_struct(members, *is_packed != 0),
            _ => None,
        }
    }

    fn layout_of_struct(&self, members: &[u64], is_packed: bool) -> Option<Layout> {
        let mut whole = Layout { size: 0, align: 1 };
        for &ty in members {
            let mut member = self.layout(ty)?;
            if is_packed {
                member.align = 1;
            }
            whole = appended(whole, member)?;
        }
        Some(Layout { size: align_up(whole.size, whole.align), ..whole })
    }

    /// The layout of the type with this number.
    fn layout(&self, ty: u64) -> Option<Layout> {
        nth(&self.types, ty)?.layout
    }

    fn add_metadata(&mut self, Record { code, operands, blob, .. }: Record<'_>) -> Option<()> {
        match (code, &operands[..]) {
            (1, characters) => self.metadata.push(Metadata::Text(text_of(characters))),
            (2, &[_, value]) => {
                let number = nth(&self.values, value).copied().flatten();
                self.metadata.push(number.map_or(Metadata::Other, Metadata::Number));
            }
            (3 | 5, _) => self.metadata.push(Metadata::Node(operands)),
            (4, characters) => self.next_name = text_of(characters),
            (10, _) => self.named.push((std::mem::take(&mut self.next_name), operands)),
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

/// A number or a vector of so many `bytes`, which is padded to a power of two and aligned to that.
fn self_aligned(bytes: u64) -> Option<Layout> {
    let size = bytes.checked_next_power_of_two()?;
    Some(Layout { size, align: size })
}

/// The layout of `whole` with `part` after it, and no padding after that.
pub(super) fn appended(whole: Layout, part: Layout) -> Option<Layout> {
    let size = align_up(whole.size, part.align).checked_add(part.size)?;
    Some(Layout { size, align: part.align.max(whole.align) })
}
