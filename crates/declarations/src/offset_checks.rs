//! Has nvcc confirm a layout with the code that it generates.
//!
//! Its debug information and `offsetof` say what the front end decided, which is the host's layout.
//! The device's code is made from structs that were lowered to C, and some of those differ. So each
//! record gets a function that compares addresses, and the optimiser leaves one of two comments.

use std::fmt::Write;

use crate::graph::{Body, Declarations, Id, NamedField, Node};
use crate::questions::Questions;
use crate::spelling::Spelt;

const AGREES: &str = "kernelsmith_agrees_";
const DIFFERS: &str = "kernelsmith_differs_";

/// The optimiser must see through a zeroed copy of the record, to check a bit-field.
const LARGEST_COPY: u64 = 4096;

pub struct OffsetChecks {
    /// To be compiled after the module, with optimisation.
    pub text: String,
    records: Vec<Id>,
}

impl OffsetChecks {
    /// `None` if there is no record to check.
    pub fn of(declarations: &Declarations, questions: &Questions) -> Option<Self> {
        let mut checks = Self { text: questions.templates(), records: Vec::new() };
        for spelt in questions.spelt_types(declarations) {
            if let Some(body) = declarations.body(spelt.id)
                && body.align.is_some()
            {
                checks.add(declarations, &spelt, body, questions.attribute());
            }
        }
        if checks.records.is_empty() { None } else { Some(checks) }
    }

    fn add(&mut self, declarations: &Declarations, record: &Spelt, body: &Body, device: &str) {
        let number = self.records.len();
        let mut condition = format!("(char*)(p + 1) - (char*)p == {}", body.size);
        let fields = declarations.named_fields(record.id);
        for (at, field) in fields.iter().enumerate() {
            let node = declarations.node(declarations.unaliased(field.of));
            let is_namesake = |other: &NamedField<'_>| other.name == field.name;
            let is_ambiguous =
                fields[..at].iter().any(is_namesake) || fields[at + 1..].iter().any(is_namesake);
            // Under `no_unique_address`, an empty member has no place in the lowered struct.
            let is_empty = declarations.body(field.of).is_some()
                && declarations.named_fields(declarations.unaliased(field.of)).is_empty();
            if is_ambiguous || is_empty || matches!(node, Node::Reference(_)) {
                continue;
            }
            let function = Overloads { name: format!("kernelsmith_field_{number}_{at}"), device };
            if field.bits.is_none() {
                function.by_address(&mut self.text, field);
            }
            // The debug information does not mark a bit-field that is as wide as its type.
            let width = field.bits.or_else(|| integer_bits(node));
            if let Some(width @ 1..=64) = width
                && body.size <= LARGEST_COPY
            {
                function.by_bits(&mut self.text, field, width);
            }
            function.for_private(&mut self.text);
            write!(condition, " && {}(p, 0)", function.name).ok();
        }
        writeln!(
            self.text,
            "template <class T> struct kernelsmith_check_{number} {{ {device} static void run(T* p) {{ \
             if ({condition}) asm volatile(\"// {AGREES}{number}_\"); \
             else asm volatile(\"// {DIFFERS}{number}_\"); }} }};\n\
             template struct kernelsmith_check_{number}<{} >;",
            record.spelling
        )
        .ok();
        self.records.push(record.id);
    }

    /// Marks the records that `ptx`, which was made of the text, does not confirm.
    pub fn judge(&self, ptx: &str, declarations: &mut Declarations) {
        let mut comments = String::new();
        for line in ptx.lines() {
            if line.contains("// kernelsmith_") {
                comments.push_str(line);
            }
        }
        for (number, id) in self.records.iter().enumerate() {
            let has = |verdict| comments.contains(format!("{verdict}{number}_").as_str());
            if let Some(body) = declarations.body_mut(*id) {
                body.is_disputed = has(DIFFERS) || !has(AGREES);
            }
        }
    }
}

fn integer_bits(node: &Node) -> Option<u64> {
    match node {
        Node::Scalar(integer) | Node::Enum { integer, .. } => Some(8 * integer.size()),
        _ => None,
    }
}

/// The functions that check one field. A call takes the first of them that is well-formed.
struct Overloads<'a> {
    name: String,
    device: &'a str,
}

impl Overloads<'_> {
    fn by_address(&self, text: &mut String, field: &NamedField<'_>) {
        let Self { name, device } = self;
        let first_byte = format!("&reinterpret_cast<const volatile char&>(p->{})", field.name);
        writeln!(
            text,
            "template <class T> {device} auto {name}(T* p, int) -> decltype((void){first_byte}, true) \
             {{ return {first_byte} - (char*)p == {}; }}",
            field.bit_offset / 8
        )
        .ok();
    }

    /// Sets only the bits that the field is said to have. Then all of its own must be set.
    fn by_bits(&self, text: &mut String, field: &NamedField<'_>, width: u64) {
        let Self { name, device } = self;
        let ones = u64::MAX >> (64 - width);
        let shifted = u128::from(ones) << (field.bit_offset % 8);
        let mut stores = String::new();
        let first_byte = field.bit_offset / 8;
        let bytes = shifted.to_le_bytes();
        for (index, &byte) in bytes.iter().enumerate() {
            if byte != 0 {
                write!(stores, "bytes[{}] = {byte}; ", first_byte + index as u64).ok();
            }
        }
        let value = format!("(unsigned long long)p->{}", field.name);
        writeln!(
            text,
            "template <class T> {device} auto {name}(T* p, long) -> decltype((void){value}, true) \
             {{ alignas(T) unsigned char bytes[sizeof(T)] = {{}}; {stores}p = (T*)bytes; \
             return ({value} & {ones}ull) == {ones}ull; }}"
        )
        .ok();
    }

    /// A private field is vouched for by its neighbours and by the size of the whole.
    fn for_private(&self, text: &mut String) {
        let Self { name, device } = self;
        writeln!(
            text,
            "struct {name}_any {{ {device} {name}_any(int) {{}} }};\n\
             template <class T> {device} bool {name}(T*, {name}_any) {{ return true; }}"
        )
        .ok();
    }
}
