//! Which values a host function takes and returns just as a Rust `extern "C"` function does.
//!
//! Only what is known to is let through. A small record goes in registers that its members choose,
//! eight bytes at a time on x86-64, and its Rust type may have other members: bytes for padding, or
//! an integer for a 16-bit float.

use std::fmt::Write;

use kernelsmith_model::{Definition, Interface, Layout, Scalar, Type, align_up};

use crate::questions::Spelt;
use crate::{Body, Declarations, Id, Node, Questions, Role};

/// The largest record that goes in general registers.
const TWO_REGISTERS: u64 = 16;
/// The largest record that goes in vector registers: four on Arm, or one of AVX-512.
const VECTOR_REGISTERS: u64 = 64;
/// Nested unions can have exponentially many members in a few bytes.
const MOST_PARTS: usize = 1024;

const MARKER: &str = "kernelsmith_register_";
/// On x86-64, the registers of the first integer arguments.
const REGISTERS: [&str; 3] = ["rdi", "rsi", "rdx"];
const OTHER_PLATFORM: &str = "other";

/// A number, a pointer or a bit-field, at any depth in a record.
struct Leaf {
    start: u64,
    end: u64,
    is_float: bool,
}

/// What a small record is made of.
#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent findings")]
struct Contents {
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
    /// For each eight bytes, the leaves that lie in it.
    fn words(&self, size: u64) -> Vec<Word> {
        let mut words = Vec::new();
        for start in (0..size).step_by(8) {
            let mut word = Word { has_integer: false, has_gap: false };
            for byte in start..size.min(start + 8) {
                let mut here = self.leaves.iter().filter(|it| (it.start..it.end).contains(&byte));
                word.has_gap |= here.clone().next().is_none();
                word.has_integer |= here.any(|leaf| !leaf.is_float);
            }
            words.push(word);
        }
        words
    }

    /// How many general registers Rust takes for a small record, on x86-64.
    fn registers(&self, body: &Body) -> usize {
        if self.has_unaligned_number {
            return 0;
        }
        self.words(body.size).iter().filter(|word| word.has_integer).count()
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
    fn may_skip_a_register(&self, body: &Body) -> bool {
        body.align == Some(16) && self.leaves.iter().any(|leaf| !leaf.is_float)
    }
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

impl Declarations {
    /// `ty` is the model's type for `id`, and `interface` has its definition.
    pub(crate) fn travels_as_in_rust(&self, id: Id, ty: &Type, interface: &Interface) -> bool {
        let node = self.node(self.unaliased(id));
        let Some(body) = self.body(id) else {
            // Older compilers split a 128-bit integer between a register and the stack.
            return matches!(node, Node::Void) || number(node).is_some_and(|it| it.size() <= 8);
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
    fn contents(&self, id: Id) -> Option<Contents> {
        let mut contents = Contents::default();
        self.add_part(
            &mut contents,
            id,
            Place { offset: 0, is_later_element: false, is_in_union: false, depth: 0 },
        )?;
        (!contents.leaves.is_empty()).then_some(contents)
    }

    /// Returns the part's size.
    fn add_part(&self, contents: &mut Contents, id: Id, place: Place) -> Option<u64> {
        contents.parts += 1;
        if contents.parts > MOST_PARTS || place.depth > Type::MAX_DEPTH {
            return None;
        }
        let inner = |offset: u64| {
            Some(Place {
                offset: place.offset.checked_add(offset)?,
                depth: place.depth + 1,
                ..place
            })
        };
        let node = self.node(self.unaliased(id));
        if let Node::Array { of, length: length @ 1.. } = node {
            let mut size = 0_u64;
            for index in 0..*length {
                let is_later_element = place.is_later_element || index > 0;
                let place = Place { is_later_element, ..inner(size)? };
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
        let is_in_union = place.is_in_union || matches!(node, Node::Record(it) if it.is_union);
        let first_leaf = contents.leaves.len();
        for member in &body.members {
            let place = Place { is_in_union, ..inner(member.bit_offset / 8)? };
            match (&member.role, member.bits) {
                (Role::Hidden, _) => return None,
                (_, None) => drop(self.add_part(contents, member.of, place)?),
                (_, Some(bits)) => {
                    let bytes = bits.checked_add(member.bit_offset % 8)?.div_ceil(8);
                    let end = place.offset.checked_add(bytes)?;
                    contents.has_bit_fields = true;
                    contents.leaves.push(Leaf { start: place.offset, end, is_float: false });
                }
            }
        }
        if place.is_in_union {
            let own = &contents.leaves[first_leaf..];
            let is_covered = |byte| own.iter().any(|leaf| (leaf.start..leaf.end).contains(&byte));
            let end = place.offset.checked_add(body.size.min(VECTOR_REGISTERS))?;
            contents.has_gap_in_union |= !(place.offset..end).all(is_covered);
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

/// Asks the host's compiler in which register the argument after a record arrives.
pub struct RegisterChecks {
    /// To be compiled to assembly after the module, with optimisation.
    pub text: String,
    records: Vec<RegisterCheck>,
}

struct RegisterCheck {
    id: Id,
    /// The register that Rust has next, on x86-64.
    expected: &'static str,
    holds_elsewhere: bool,
}

impl RegisterChecks {
    /// `None` if no small record is passed by value.
    pub fn of(declarations: &Declarations, questions: &Questions) -> Option<Self> {
        let passed = declarations.signature_types();
        let passed: Vec<Id> = passed.into_iter().map(|id| declarations.unaliased(id)).collect();
        let mut text = format!(
            "{}#if defined(__x86_64__) && !defined(_WIN32)\n#define KERNELSMITH_REGISTER \"%0\"\n\
             #else\n#define KERNELSMITH_REGISTER \"{OTHER_PLATFORM}\"\n#endif\n",
            questions.templates()
        );
        let mut records = Vec::new();
        for Spelt { id, spelling } in questions.spelt_types(declarations) {
            let Some(body) = declarations.body(id) else { continue };
            if !passed.contains(&id) || !body.is_trivial_for_calls || body.size > TWO_REGISTERS {
                continue;
            }
            let Some(contents) = declarations.contents(id) else { continue };
            let number = records.len();
            writeln!(
                text,
                "template <class kernelsmith_T> struct kernelsmith_pass_{number} {{ \
                 static void kernelsmith_run(kernelsmith_T, void* kernelsmith_next) {{ \
                 __asm__ volatile(\"/* {MARKER}{number}_ \" KERNELSMITH_REGISTER \" */\" :: \"r\"(kernelsmith_next)); }} }};\n\
                 template struct kernelsmith_pass_{number}<{spelling} >;"
            )
            .ok();
            let expected = REGISTERS[contents.registers(body)];
            let holds_elsewhere = !contents.may_skip_a_register(body);
            records.push(RegisterCheck { id, expected, holds_elsewhere });
        }
        (!records.is_empty()).then_some(Self { text, records })
    }

    /// Marks the records that `assembly`, which was made of the text, passes as expected.
    pub fn judge(&self, assembly: &str, declarations: &mut Declarations) {
        let comments: Vec<_> = assembly.lines().filter(|line| line.contains(MARKER)).collect();
        for (number, check) in self.records.iter().enumerate() {
            let marker = format!("{MARKER}{number}_ ");
            let Some(comment) = comments.iter().find(|it| it.contains(&marker)) else { continue };
            if let Some(body) = declarations.body_mut(check.id) {
                body.has_expected_registers = comment.contains(check.expected)
                    || check.holds_elsewhere && comment.contains(OTHER_PLATFORM);
            }
        }
    }
}
