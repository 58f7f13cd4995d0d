//! Asks a compiler what its debug information lacks: alignments, the bodies of templates that are only
//! pointed to, the sign of nvcc's enums, and whether the host passes a record as plain bytes.
//!
//! A question is C++ that follows the module's own. It makes a struct whose members hold the answer,
//! so the answer comes back in the debug information of the next run.

use std::collections::{HashSet, VecDeque};
use std::fmt::Write;

use kernelsmith_inspect::demangle::demangle;
use kernelsmith_model::{Error, ErrorCode, Result, SortedSet};

use crate::{Body, Declarations, Id, Node, Role, builtin};

/// How the name of an answer's struct starts.
pub(crate) const ANSWER: &str = "kernelsmith_answer";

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

/// Who is asked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    /// nvcc, with what its preprocessor makes of `__device__`.
    Cuda {
        device: &'static str,
    },
    Hip,
    OpenCl,
    Host,
}

pub struct Questions {
    language: Language,
    asked: Vec<Question>,
    /// The spellings that did not compile, as for a type inside a function.
    refused: SortedSet<String>,
    /// The numbers of the questions on which the compiler itself failed. No spelling would help.
    fatal: SortedSet<usize>,
}

#[derive(PartialEq, Eq)]
struct Question {
    spelling: String,
    is_enum: bool,
}

/// A record or an enum that a signature or a variable needs, and how C++ names it.
pub(crate) struct Spelt {
    pub id: Id,
    pub spelling: String,
}

impl Questions {
    pub fn new(language: Language) -> Self {
        Self { language, asked: Vec::new(), refused: SortedSet::new(), fatal: SortedSet::new() }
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
                    let first = self.first_fatal(&mut describe);
                    if !self.fatal.insert(first) {
                        return Err(error);
                    }
                }
            }
        }
    }

    /// Finds by bisection the question that fails with a message that does not point at it. nvcc has
    /// an internal error on some structs, which does no harm as long as nothing needs their layout.
    fn first_fatal(&self, describe: &mut impl FnMut(&str) -> Result<Declarations>) -> usize {
        let numbers: Vec<usize> = (0..self.asked.len() - 1).collect();
        numbers.partition_point(|last| describe(&self.text(last + 1)).is_ok())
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
        let printed = error.diagnostics().iter().filter_map(|it| it.output.as_deref());
        let printed: String = printed.collect();
        let mut found_any = false;
        for (number, question) in self.asked.iter().enumerate() {
            if printed.contains(&file_of(number)) {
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
        let typedefs = declarations.typedefs();
        let mut pending = VecDeque::new();
        for id in declarations.signature_types() {
            pending.push_back(Reached { id, value: None });
        }
        for (symbol, &id) in &declarations.variables {
            pending.push_back(Reached { id, value: global_name(&demangle(symbol)) });
        }
        let mut seen = HashSet::new();
        let mut spelt = Vec::new();
        while let Some(reached) = pending.pop_front() {
            let element = declarations.element(reached.id);
            let (name, keyword) = match declarations.node(element.id) {
                Node::Record(record) if record.is_union => (&record.name, "union"),
                Node::Record(record) => (&record.name, "struct"),
                Node::Enum { name, .. } => (name, "enum"),
                _ => continue,
            };
            if !seen.insert(element.id) {
                continue;
            }
            let candidates = Candidates {
                name: name.as_deref(),
                keyword,
                typedef: typedefs.get(&element.id).copied(),
                value: reached.value.map(|value| value + &"[0]".repeat(element.indices)),
            };
            let mut spellings = candidates.spellings(self.language).into_iter();
            let spelling = spellings.find(|spelling| !self.refused.contains(spelling));
            for field in declarations.named_fields(element.id) {
                let value = spelling.as_ref().map(|it| format!("(({it}*)0)->{}", field.name));
                pending.push_back(Reached { id: field.of, value });
            }
            spelt.extend(spelling.map(|spelling| Spelt { id: element.id, spelling }));
        }
        spelt
    }

    /// The first `count` questions, or nothing if none of them is open.
    fn text(&self, count: usize) -> String {
        let mut text = String::new();
        for (number, Question { spelling, is_enum }) in self.asked[..count].iter().enumerate() {
            if self.refused.contains(spelling) || self.fatal.contains(&number) {
                continue;
            }
            writeln!(text, "#line 1 \"{}\"", file_of(number)).ok();
            if self.language == Language::OpenCl {
                writeln!(
                    text,
                    "void kernelsmith_ask_{number}(void) {{ struct {ANSWER} {{ {spelling}* kernelsmith_type; \
                     char kernelsmith_align[__alignof__({spelling})]; }} kernelsmith_it; }}"
                )
            } else {
                let kind = if *is_enum { "enum" } else { "record" };
                writeln!(text, "template struct kernelsmith_{kind}<{number}, {spelling} >;")
            }
            .ok();
        }
        if text.is_empty() { text } else { self.templates() + &text }
    }

    /// What the questions, and the spellings in them, are made with.
    pub fn templates(&self) -> String {
        let host_members = if self.language == Language::Host { HOST_MEMBERS } else { "" };
        let templates = if self.language == Language::OpenCl { "" } else { TEMPLATES };
        let templates =
            templates.replace("ON_SIDE", self.attribute()).replace("HOST_MEMBERS", host_members);
        format!("\n#line 1 \"kernelsmith_templates\"\n{templates}")
    }

    /// What a function needs to be compiled for the side that is asked.
    pub fn attribute(&self) -> &'static str {
        match self.language {
            Language::Cuda { device } => device,
            Language::Hip => "__attribute__((device))",
            Language::OpenCl | Language::Host => "",
        }
    }
}

/// A type, and an expression that has it.
struct Reached {
    id: Id,
    value: Option<String>,
}

/// The ways to name one type.
struct Candidates<'a> {
    name: Option<&'a str>,
    keyword: &'static str,
    typedef: Option<&'a str>,
    value: Option<String>,
}

impl Candidates<'_> {
    /// The likeliest to compile comes first. A function of the same name hides a struct, unless
    /// `struct` stands before it.
    fn spellings(self, language: Language) -> Vec<String> {
        let Self { name, keyword, typedef, value } = self;
        let mut all = Vec::new();
        if language == Language::OpenCl {
            all.extend(name.map(|name| format!("{keyword} {name}")));
            all.extend(typedef.map(str::to_owned));
            all.extend(value.map(|value| format!("__typeof__({value})")));
            return all;
        }
        if let Some(name) = name.and_then(global_name) {
            all.push(name.clone());
            all.push(format!("{keyword} {name}"));
        }
        all.extend(typedef.and_then(global_name));
        all.extend(value.map(|value| format!("decltype(kernelsmith_value({value}))")));
        all
    }
}

/// Each question seems to be a file of its own, so that the compiler's messages tell which it refuses.
fn file_of(number: usize) -> String {
    format!("kernelsmith_question_{number}_")
}

/// A compiler's name for something, as C++ at the end of the module. A lambda has none.
fn global_name(name: &str) -> Option<String> {
    let name = name.replace("(anonymous namespace)::", "").replace("{anonymous}::", "");
    let is_spelt = !name.contains(['{', '\n', ';']) && !name.starts_with("_Z");
    is_spelt.then(|| format!("::{name}"))
}

/// A field that `record.name` reaches, also through bases and anonymous members.
pub(crate) struct NamedField<'a> {
    pub name: &'a str,
    pub of: Id,
    pub(crate) bit_offset: u64,
    pub bits: Option<u64>,
}

impl Declarations {
    pub(crate) fn named_fields(&self, record: Id) -> Vec<NamedField<'_>> {
        let mut fields = Vec::new();
        let mut pending = vec![(record, 0_u64)];
        // A class can have one base twice, and so its derived classes exponentially often.
        for _ in 0..kernelsmith_model::limits::FIELDS {
            let Some((id, start)) = pending.pop() else { break };
            for member in self.body(id).iter().flat_map(|body| &body.members) {
                let bit_offset = start.saturating_add(member.bit_offset);
                match &member.role {
                    Role::Field(name) => {
                        fields.push(NamedField {
                            name,
                            of: member.of,
                            bit_offset,
                            bits: member.bits,
                        });
                    }
                    Role::Base | Role::Anonymous => pending.push((member.of, bit_offset)),
                    Role::Hidden => {}
                }
            }
        }
        fields
    }

    /// Moves each answer to the type that it is about.
    pub(crate) fn take_answers(&mut self) {
        let mut answers = Vec::new();
        for node in self.nodes.values() {
            if let Node::Record(record) = node {
                answers.extend(record.body.as_ref().and_then(|body| self.answer(body)));
            }
        }
        for answer in answers {
            match self.nodes.get_mut(&answer.about) {
                Some(Node::Enum { integer, .. }) => *integer = answer.integer.unwrap_or(*integer),
                Some(Node::Record(crate::Record { body: Some(body), .. })) => {
                    // In C, a typedef can be aligned to more than its struct's size allows.
                    let most = 1_u64.checked_shl(body.size.trailing_zeros()).unwrap_or(u64::MAX);
                    let align = answer.align.filter(|align| align.is_power_of_two());
                    body.align = align.map(|align| align.min(most));
                    body.is_trivial_for_calls = answer.is_trivial_for_calls;
                }
                _ => {}
            }
        }
    }

    fn answer(&self, body: &Body) -> Option<Answer> {
        let type_of = |wanted: &str| {
            let is_wanted = |role: &Role| matches!(role, Role::Field(name) if name == wanted);
            body.members.iter().find(|member| is_wanted(&member.role)).map(|member| member.of)
        };
        let node_of = |member| type_of(member).map(|id| self.node(self.unaliased(id)));
        let length_of = |member| match node_of(member)? {
            Node::Array { length, .. } => Some(*length),
            _ => None,
        };
        let about = self.element(type_of("kernelsmith_type")?).id;
        let integer = match node_of("kernelsmith_integer") {
            Some(Node::Scalar(integer)) => Some(*integer),
            _ => None,
        };
        Some(Answer {
            about,
            align: length_of("kernelsmith_align"),
            is_trivial_for_calls: length_of("kernelsmith_trivial") == Some(2),
            integer,
        })
    }
}

struct Answer {
    about: Id,
    align: Option<u64>,
    is_trivial_for_calls: bool,
    integer: Option<kernelsmith_model::Scalar>,
}
