//! Asks a compiler what its debug information lacks: alignments, the bodies of templates that are only
//! pointed to, the sign of nvcc's enums, and whether the host passes a record as plain bytes.
//!
//! A question is C++ that follows the module's own. It makes a struct whose members hold the answer,
//! so the answer comes back in the debug information of the next run.

use std::collections::HashSet;
use std::fmt::Write;

use kernelsmith_model::{Error, ErrorCode, Result, SortedSet};

use crate::answers::ANSWER;
use crate::builtin;
use crate::graph::{Declarations, Node};
use crate::spelling::{self, Language, Spelt, global_name};

/// An answer may bring new types to ask about, and a template can point to new ones without end.
const MOST_RUNS: usize = 16;

/// The names all have a prefix, since the user's macros still hold. Access to a private type is not
/// checked in an explicit instantiation.
const TEMPLATES: &str = "
template <class kernelsmith_T> kernelsmith_T kernelsmith_value(const kernelsmith_T&);
template <int, class kernelsmith_T, class = void> struct kernelsmith_answer { ON_SIDE void kernelsmith_use() {} };
template <int kernelsmith_N, class kernelsmith_T>
struct kernelsmith_answer<kernelsmith_N, kernelsmith_T, decltype(void(sizeof(kernelsmith_T)))> {
    kernelsmith_T* kernelsmith_type;
    char kernelsmith_align[alignof(kernelsmith_T)];
    HOST_MEMBERS
    ON_SIDE void kernelsmith_use() { ++kernelsmith_type; }
};
template <int kernelsmith_N, class kernelsmith_T> struct kernelsmith_record {
    ON_SIDE static void kernelsmith_ask(kernelsmith_answer<kernelsmith_N, kernelsmith_T>* kernelsmith_it) { kernelsmith_it->kernelsmith_use(); }
};
template <class kernelsmith_T> struct kernelsmith_answer_enum {
    kernelsmith_T kernelsmith_type;
    __underlying_type(kernelsmith_T) kernelsmith_integer;
};
template <int, class kernelsmith_T> struct kernelsmith_enum {
    ON_SIDE static void kernelsmith_ask(kernelsmith_answer_enum<kernelsmith_T>) {}
};
";

const HOST_MEMBERS: &str = "char kernelsmith_trivial[1 + (__has_trivial_copy(kernelsmith_T) \
    && __has_trivial_destructor(kernelsmith_T) && __is_trivially_constructible(kernelsmith_T, kernelsmith_T&&))];";

pub struct Questions {
    pub(crate) language: Language,
    asked: Vec<Question>,
    /// The spellings that did not compile, as for a type inside a function.
    refused: HashSet<String>,
    /// The numbers of the questions on which the compiler itself failed. No spelling would help.
    fatal: SortedSet<usize>,
}

/// Compiles some questions after the module, and reads the debug information.
type Describe<'a> = dyn FnMut(&str) -> Result<Declarations> + 'a;

#[derive(PartialEq, Eq)]
struct Question {
    spelling: String,
    is_enum: bool,
}

impl Questions {
    pub fn new(language: Language) -> Self {
        Self { language, asked: Vec::new(), refused: HashSet::new(), fatal: SortedSet::new() }
    }

    pub(crate) fn ask_record(&mut self, name: &str) {
        if builtin::scalar_struct(name, None).is_none()
            && let Some(spelling) = global_name(name)
        {
            self.ask(Question { spelling, is_enum: false });
        }
    }

    pub(crate) fn ask_enum(&mut self, name: &str) {
        if let Some(spelling) = global_name(name) {
            self.ask(Question { spelling, is_enum: true });
        }
    }

    /// Whether the question is new.
    fn ask(&mut self, question: Question) -> bool {
        let is_new = !self.asked.contains(&question);
        if is_new {
            self.asked.push(question);
        }
        is_new
    }

    /// Calls `describe` with the questions so far, until its answers raise no new one. It is to
    /// compile them after the module, and to read the debug information.
    pub fn settle(
        &mut self,
        mut describe: impl FnMut(&str) -> Result<Declarations>,
    ) -> Result<Declarations> {
        self.settle_with(&mut describe)
    }

    fn settle_with(&mut self, describe: &mut Describe<'_>) -> Result<Declarations> {
        let mut latest = None;
        let mut runs = 0;
        loop {
            runs += 1;
            match describe(&self.text(self.asked.len())) {
                Ok(mut declarations) => {
                    declarations.take_answers();
                    if !self.ask_about(&declarations) || runs >= MOST_RUNS {
                        self.mark_fatal(&mut declarations);
                        return Ok(declarations);
                    }
                    latest = Some(declarations);
                }
                Err(error) if self.refuse_those_in(&error) => {
                    if let Some(declarations) = &latest
                        && runs < MOST_RUNS
                    {
                        self.ask_about(declarations);
                    }
                }
                Err(error) => {
                    let is_refusal = error.code() == ErrorCode::CompileFailed;
                    if !is_refusal || self.asked.is_empty() || describe("").is_err() {
                        return Err(error.note("this run asks for types, for `bindings`"));
                    }
                    let first = self.first_fatal(describe);
                    if !self.fatal.insert(first) {
                        return Err(error);
                    }
                }
            }
        }
    }

    /// Finds by bisection the question that fails with a message that does not point at it. nvcc has
    /// an internal error on some structs, which does no harm as long as nothing needs their layout.
    fn first_fatal(&self, describe: &mut Describe<'_>) -> usize {
        // The first `passing` questions compile, and the first `failing` do not.
        let mut passing = 0;
        let mut failing = self.asked.len();
        while passing + 1 < failing {
            let count = passing.midpoint(failing);
            if describe(&self.text(count)).is_ok() {
                passing = count;
            } else {
                failing = count;
            }
        }
        passing
    }

    /// Gives each record that the compiler failed on a body with no alignment, so that it is not
    /// taken for one that is only declared.
    fn mark_fatal(&self, declarations: &mut Declarations) {
        for Spelt { id, spelling } in self.spelt_types(declarations) {
            if self.fatal.iter().any(|number| self.asked[*number].spelling == spelling)
                && let Some(Node::Record(record)) = declarations.nodes.get_mut(&id)
            {
                record.body.get_or_insert_default();
            }
        }
    }

    /// Whether the compiler's messages point at any question that was still open.
    fn refuse_those_in(&mut self, error: &Error) -> bool {
        if error.code() != ErrorCode::CompileFailed {
            return false;
        }
        let mut printed = String::new();
        for diagnostic in error.diagnostics() {
            printed.push_str(diagnostic.output.as_deref().unwrap_or_default());
        }
        let mut found_any = false;
        for (number, question) in self.asked.iter().enumerate() {
            if printed.contains(file_of(number).as_str()) {
                found_any |= self.refused.insert(question.spelling.clone());
            }
        }
        found_any
    }

    /// Whether there is anything new to ask.
    fn ask_about(&mut self, declarations: &Declarations) -> bool {
        let is_cuda = matches!(self.language, Language::Cuda { .. });
        let mut has_new = false;
        for Spelt { id, spelling } in self.spelt_types(declarations) {
            let node = declarations.node(id);
            let is_open = match node {
                Node::Record(record) if record.as_scalar().is_some() => false,
                Node::Record(record) => match &record.body {
                    Some(body) => body.align.is_none(),
                    // Of the complete types, the others leave out only unused instances of templates.
                    None => is_cuda || spelling.contains('<'),
                },
                _ => is_cuda,
            };
            // The host's compiler is also asked how it passes a vendor's number.
            let is_passed = self.language == Language::Host
                && declarations.body(id).is_some_and(|body| body.align.is_none());
            if is_open || is_passed {
                let is_enum = matches!(node, Node::Enum { .. });
                has_new |= self.ask(Question { spelling, is_enum });
            }
        }
        has_new
    }

    /// The records and enums that the functions and variables reach, as far as they can be named.
    pub(crate) fn spelt_types(&self, declarations: &Declarations) -> Vec<Spelt> {
        spelling::spelt_types(declarations, self.language, &self.refused)
    }

    /// The first `count` questions, or nothing if none of them is open.
    fn text(&self, count: usize) -> String {
        let mut text = String::new();
        for (number, Question { spelling, is_enum }) in self.asked[..count].iter().enumerate() {
            if self.refused.contains(spelling) || self.fatal.contains(&number) {
                continue;
            }
            writeln!(text, "#line 1 \"{}\"", file_of(number)).ok();
            if self.language.is_c() {
                // C copies every struct as plain bytes.
                let is_host = self.language == Language::HostC;
                let trivial = if is_host { " char kernelsmith_trivial[2];" } else { "" };
                writeln!(
                    text,
                    "void kernelsmith_ask_{number}(void) {{ struct {ANSWER} {{ {spelling}* kernelsmith_type; \
                     char kernelsmith_align[__alignof__({spelling})];{trivial} }} kernelsmith_it; }}"
                )
                .ok();
            } else {
                let kind = if *is_enum { "enum" } else { "record" };
                writeln!(text, "template struct kernelsmith_{kind}<{number}, {spelling} >;").ok();
            }
        }
        if text.is_empty() { text } else { self.templates() + &text }
    }

    /// What the questions, and the spellings in them, are made with.
    pub fn templates(&self) -> String {
        let host_members = if self.language == Language::Host { HOST_MEMBERS } else { "" };
        let templates = if self.language.is_c() { "" } else { TEMPLATES };
        let templates =
            templates.replace("ON_SIDE", self.attribute()).replace("HOST_MEMBERS", host_members);
        format!("\n#line 1 \"kernelsmith_templates\"\n{templates}")
    }

    /// What a function needs to be compiled for the side that is asked.
    pub fn attribute(&self) -> &'static str {
        match self.language {
            Language::Cuda { device } => device,
            Language::Hip => "__attribute__((device))",
            Language::OpenCl | Language::Host | Language::HostC => "",
        }
    }
}

/// Each question seems to be a file of its own, so that the compiler's messages tell which it refuses.
fn file_of(number: usize) -> String {
    format!("kernelsmith_question_{number}_")
}
