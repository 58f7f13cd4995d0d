//! Which values a host function takes and returns just as a Rust `extern "C"` function does.
//!
//! Only what is known to is let through. A small record goes in registers that its members choose,
//! eight bytes at a time on x86-64, and its Rust type may have other members: bytes for padding, or
//! an integer for a 16-bit float.

use kernelsmith_model::{Definition, Interface, Layout, Scalar, Type, align_up};

use crate::graph::{Body, Declarations, Id, Node, Role};

/// The largest record that goes in general registers.
pub(crate) const TWO_REGISTERS: u64 = 16;
/// The largest record that goes in vector registers: four on Arm, or one of AVX-512.
const VECTOR_REGISTERS: u64 = 64;
/// Nested unions can have exponentially many members in a few bytes.
const MOST_PARTS: usize = 1024;

/// A number, a pointer or a bit-field, at any depth in a record.
struct Leaf {
    start: u64,
    end: u64,
    is_float: bool,
}

impl Leaf {
    fn covers(&self, byte: u64) -> bool {
        self.start <= byte && byte < self.end
    }
}

/// What a small record is made of.
#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent findings")]
pub(crate) struct Contents {
    leaves: Vec<Leaf>,
    parts: usize,
    has_bit_fields: bool,
    /// A number is out of its alignment, which puts the record in memory for every compiler.
    has_unaligned_number: bool,
    /// Something else is, on which compilers differ.
    has_unaligned_part: bool,
    /// A union holds a record with padding. clang may pass only that record's `float`, and lose what
    /// another member has beside it.
    has_gap_in_union: bool,
}

impl Contents {
    /// What lies in each eight bytes of a record of this `size`.
    fn words(&self, size: u64) -> Vec<Word> {
        let mut words = Vec::new();
        for index in 0..size.div_ceil(8) {
            let mut word = Word { has_integer: false, has_gap: false };
            for byte in 8 * index..size.min(8 * index + 8) {
                word.has_gap |= !is_covered(byte, &self.leaves);
                word.has_integer |=
                    self.leaves.iter().any(|leaf| leaf.covers(byte) && !leaf.is_float);
            }
            words.push(word);
        }
        words
    }

    /// How many general registers Rust takes for a small record, on x86-64.
    pub(crate) fn registers(&self, body: &Body) -> usize {
        if self.has_unaligned_number {
            return 0;
        }
        let mut count = 0;
        for word in &self.words(body.size) {
            count += usize::from(word.has_integer);
        }
        count
    }

    /// A bit-field with no name may lie beside a `float`, or over it in a union. GCC takes that for an
    /// integer.
    fn has_float_word(&self, body: &Body) -> bool {
        self.words(body.size).iter().any(|word| !word.has_integer)
    }

    /// A field for padding there would be an integer to Rust.
    fn has_open_word(&self, body: &Body) -> bool {
        self.words(body.size).iter().any(|word| word.has_gap && !word.has_integer)
    }

    /// Arm starts such a record in an even register if a member, and not the whole, is so aligned.
    pub(crate) fn may_skip_a_register(&self, body: &Body) -> bool {
        body.align == Some(16) && self.leaves.iter().any(|leaf| !leaf.is_float)
    }
}

fn is_covered(byte: u64, leaves: &[Leaf]) -> bool {
    leaves.iter().any(|leaf| leaf.covers(byte))
}

struct Word {
    has_integer: bool,
    has_gap: bool,
}

/// Where a part lies in the record that is passed.
#[derive(Clone, Copy)]
struct Place {
    offset: u64,
    /// Compilers classify an array by its first element alone.
    is_later_element: bool,
    is_in_union: bool,
    depth: usize,
}

impl Place {
    /// The place of a member or an element, `offset` bytes into this part.
    fn inner(self, offset: u64) -> Option<Self> {
        Some(Self { offset: self.offset.checked_add(offset)?, depth: self.depth + 1, ..self })
    }
}

impl Declarations {
    /// `ty` is the model's type for `id`, and `interface` has its definition.
    pub(crate) fn is_passed_as_in_rust(&self, id: Id, ty: &Type, interface: &Interface) -> bool {
        let node = self.node(self.unaliased(id));
        let Some(body) = self.body(id) else {
            // Older compilers split a 128-bit integer between a register and the stack.
            return matches!(node, Node::Void)
                || number(node).is_some_and(|scalar| scalar.size() <= 8);
        };
        if !body.is_trivial_for_calls {
            return false;
        }
        if body.size > VECTOR_REGISTERS {
            return true;
        }
        let Some(contents) = self.contents(id) else { return false };
        if body.size > TWO_REGISTERS {
            return true;
        }
        if contents.has_unaligned_number {
            return body.has_expected_registers;
        }
        if contents.has_unaligned_part || contents.has_gap_in_union && contents.has_float_word(body)
        {
            return false;
        }
        if contents.has_open_word(body) && (contents.has_bit_fields || has_padding(ty, interface)) {
            return false;
        }
        body.has_expected_registers
    }

    /// `None` if the record has no member, or one that Rust would put in another register.
    pub(crate) fn contents(&self, id: Id) -> Option<Contents> {
        let mut contents = Contents::default();
        let whole = Place { offset: 0, is_later_element: false, is_in_union: false, depth: 0 };
        self.add_part(&mut contents, id, whole)?;
        if contents.leaves.is_empty() { None } else { Some(contents) }
    }

    /// Returns the part's size.
    fn add_part(&self, contents: &mut Contents, id: Id, place: Place) -> Option<u64> {
        contents.parts += 1;
        if contents.parts > MOST_PARTS || place.depth > Type::MAX_DEPTH {
            return None;
        }
        let node = self.node(self.unaliased(id));
        if let Node::Array { of, length: length @ 1.. } = node {
            let mut size = 0_u64;
            for index in 0..*length {
                let is_later_element = place.is_later_element || index > 0;
                let place = Place { is_later_element, ..place.inner(size)? };
                size = size.checked_add(self.add_part(contents, *of, place)?)?;
            }
            return Some(size);
        }
        let Some(body) = self.body(id) else {
            let number = number(node)?;
            if !place.offset.is_multiple_of(number.size()) {
                contents.has_unaligned_part = true;
                contents.has_unaligned_number |= !place.is_later_element;
            }
            let is_float = matches!(number, Scalar::F32 | Scalar::F64);
            let end = place.offset.checked_add(number.size())?;
            contents.leaves.push(Leaf { start: place.offset, end, is_float });
            return Some(number.size());
        };
        contents.has_unaligned_part |= !place.offset.is_multiple_of(body.align.unwrap_or(1));
        let is_in_union =
            place.is_in_union || matches!(node, Node::Record(record) if record.is_union);
        let first_leaf = contents.leaves.len();
        for member in &body.members {
            let place = Place { is_in_union, ..place.inner(member.bit_offset / 8)? };
            if matches!(member.role, Role::Hidden) {
                return None;
            }
            if let Some(bits) = member.bits {
                let bytes = bits.checked_add(member.bit_offset % 8)?.div_ceil(8);
                let end = place.offset.checked_add(bytes)?;
                contents.has_bit_fields = true;
                contents.leaves.push(Leaf { start: place.offset, end, is_float: false });
            } else {
                self.add_part(contents, member.of, place)?;
            }
        }
        if place.is_in_union {
            let end = place.offset.checked_add(body.size.min(VECTOR_REGISTERS))?;
            for byte in place.offset..end {
                contents.has_gap_in_union |= !is_covered(byte, &contents.leaves[first_leaf..]);
            }
        }
        Some(body.size)
    }
}

/// The Rust number that `node` is passed as. A native 16-bit float has none.
fn number(node: &Node) -> Option<Scalar> {
    match node {
        Node::Scalar(Scalar::F16 | Scalar::Bf16) => None,
        Node::Scalar(scalar) | Node::Enum { integer: scalar, .. } => Some(*scalar),
        Node::Pointer(_) | Node::Reference(_) => Some(Scalar::Usize),
        _ => None,
    }
}

/// Whether the Rust type may need a field for padding, which would count as an integer.
fn has_padding(ty: &Type, interface: &Interface) -> bool {
    let definition = ty.held().and_then(|name| interface.types.get(name));
    let Some(record) = definition.and_then(Definition::record) else { return false };
    let mut end = 0;
    for field in &record.fields {
        let layout = interface.layout(&field.ty).unwrap_or(Layout::POINTER);
        let is_late = field.offset > align_up(end, layout.align);
        if is_late || layout.align > record.align || has_padding(&field.ty, interface) {
            return true;
        }
        end = end.max(field.offset.saturating_add(layout.size));
    }
    record.size > align_up(end, record.align)
}
