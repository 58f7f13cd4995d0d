//! Has the host's compiler confirm the registers in which it passes a small record.

use std::fmt::Write;

use kernelsmith_model::SortedSet;

use crate::graph::{Declarations, Id};
use crate::passing::TWO_REGISTERS;
use crate::questions::Questions;
use crate::spelling::Spelt;

const MARKER: &str = "kernelsmith_register_";
/// On x86-64, the registers of the first integer arguments.
const REGISTERS: [&str; 3] = ["rdi", "rsi", "rdx"];
const OTHER_PLATFORM: &str = "other";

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
        let mut passed = declarations.signature_types();
        for id in &mut passed {
            *id = declarations.unaliased(*id);
        }
        let passed = SortedSet::from_iter(passed);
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
            let function = format!("kernelsmith_pass_{number}");
            let body_text = format!(
                "{{ __asm__ volatile(\"/* {MARKER}{number}_ \" KERNELSMITH_REGISTER \" */\" :: \"r\"(kernelsmith_next)); }}"
            );
            if questions.language.is_c() {
                writeln!(
                    text,
                    "void {function}({spelling} kernelsmith_it, void* kernelsmith_next) {body_text}"
                )
                .ok();
            } else {
                writeln!(
                    text,
                    "template <class kernelsmith_T> struct {function} {{ \
                     static void kernelsmith_run(kernelsmith_T, void* kernelsmith_next) {body_text} }};\n\
                     template struct {function}<{spelling} >;"
                )
                .ok();
            }
            let expected = REGISTERS[contents.registers(body)];
            let holds_elsewhere = !contents.may_skip_a_register(body);
            records.push(RegisterCheck { id, expected, holds_elsewhere });
        }
        if records.is_empty() { None } else { Some(Self { text, records }) }
    }

    /// Marks the records that `assembly`, which was made of the text, passes as expected.
    pub fn judge(&self, assembly: &str, declarations: &mut Declarations) {
        let mut comments = Vec::new();
        for line in assembly.lines() {
            if line.contains(MARKER) {
                comments.push(line);
            }
        }
        for (number, check) in self.records.iter().enumerate() {
            let marker = format!("{MARKER}{number}_ ");
            let Some(comment) = comments.iter().find(|line| line.contains(marker.as_str())) else {
                continue;
            };
            if let Some(body) = declarations.body_mut(check.id) {
                body.has_expected_registers = comment.contains(check.expected)
                    || check.holds_elsewhere && comment.contains(OTHER_PLATFORM);
            }
        }
    }
}
