//! Digests the C that nvcc's front end writes for the device, one declaration at a time.
//!
//! That C is what the front end made of the source: overloads are resolved, templates instantiated
//! and constants folded. A function with the same digest in two runs has the same meaning in both.
//! Only what the front end numbers by position is left out: lines, temporaries and the module id.

use std::collections::HashMap;
use std::mem;

use kernelsmith_declarations::cudafe;
use kernelsmith_inspect::c_text::quoted_end;
use kernelsmith_model::{Digest, SortedMap, SortedSet};

use crate::declarator::Declarator;
use crate::meaning::{Entity, FORMAT, Kind, Meaning};
use crate::names;
use crate::slices::HOLLOW;
use crate::tokens::word_end;

/// Stands before some functions, and means nothing on the device.
const PADDING: &str = "__asm__(\".align";

/// What the cache keeps of the device code: the kernels' headers, and its meaning.
pub fn abridge(device_code: &str, module_id: &str) -> String {
    cudafe::abridge(device_code) + FORMAT + &read(device_code, module_id).to_lines()
}

/// Reads the device code, or what [`abridge`] has left of it.
pub fn meaning_of(device_code: &str, module_id: &str) -> Meaning {
    if let Some(abridged) = device_code.strip_prefix(cudafe::ABRIDGED)
        && let Some((_, lines)) = abridged.split_once(FORMAT)
    {
        return Meaning::from_lines(lines);
    }
    read(device_code, module_id)
}

pub fn read(text: &str, module_id: &str) -> Meaning {
    let text = names::without_module_id(text, module_id);
    let mut reader = Reader::default();
    for line in text.lines() {
        reader.read_line(line);
    }
    reader.finish()
}

/// A declaration at file scope.
struct Declaration<'a> {
    name: String,
    kind: Kind,
    digest: Digest,
    /// The [numbered](is_numbered) names that it uses.
    numbered: Vec<&'a str>,
}

#[derive(Default)]
struct Reader<'a> {
    declarations: Vec<Declaration<'a>>,
    /// The templates of all inline assembly.
    assembly: SortedSet<&'a str>,
    /// The `#pragma pack` that is in force.
    packing: &'a str,
    current: Spelling<'a>,
}

/// The declaration that is being read, in a form that does not depend on its place in the file.
#[derive(Default)]
struct Spelling<'a> {
    text: String,
    /// Where its body or its initial value starts.
    head_end: Option<usize>,
    /// A numbered name is spelt as its index in this list.
    numbered: Vec<&'a str>,
    indices: HashMap<&'a str, usize>,
    /// For each open brace, whether it is spelt.
    braces: Vec<bool>,
    /// The last mark or the first byte of the last word.
    previous: u8,
    is_function: bool,
    /// The next string is the template of an `asm` statement.
    expects_assembly: bool,
}

impl<'a> Reader<'a> {
    fn read_line(&mut self, line: &'a str) {
        if !line.starts_with('#') {
            self.read_code(line);
        } else if line.starts_with("#pragma pack") {
            self.packing = if line.ends_with("()") { "" } else { line };
        } else if line.starts_with("#pragma") {
            self.current.push(line);
        }
    }

    /// Megabytes pass through here at opt-level 0, so text is copied in runs and not by the token.
    fn read_code(&mut self, line: &'a str) {
        let bytes = line.as_bytes();
        let length = bytes.len();
        let mut copied = 0;
        let mut at = 0;
        while at < length {
            let start = at;
            let byte = bytes[start];
            at += 1;
            match byte {
                0..=b' ' => continue,
                b'"' | b'\'' => {
                    at = quoted_end(bytes, start).unwrap_or(length);
                    if mem::take(&mut self.current.expects_assembly) {
                        self.assembly.insert(&line[start..at]);
                    }
                }
                b'_' if at < length && bytes[at] == b'_' => {
                    at = word_end(bytes, at);
                    let word = &line[start..at];
                    if is_numbered(word) {
                        self.current.push(&line[copied..start]);
                        self.current.push_numbered(word);
                        copied = at;
                    } else if word.starts_with("__asm") {
                        self.current.expects_assembly = true;
                    }
                }
                b'a'..=b'z' | b'_' | b'A'..=b'Z' | b'0'..=b'9' | b'$' | 128.. => {
                    at = word_end(bytes, at);
                }
                b'{' | b'}' => {
                    self.current.push(&line[copied..start]);
                    copied = at;
                    if byte == b'{' {
                        self.current.open_brace();
                    } else if self.current.close_brace() {
                        self.end_declaration();
                    }
                }
                b'=' | b';' if self.current.braces.is_empty() => {
                    self.current.push(&line[copied..start]);
                    copied = at;
                    if byte == b'=' {
                        self.current.end_head();
                    } else {
                        self.end_declaration();
                    }
                }
                _ => {}
            }
            self.current.previous = byte;
        }
        self.current.push(&line[copied..]);
    }

    fn end_declaration(&mut self) {
        let spelling = mem::take(&mut self.current);
        let head = &spelling.text[..spelling.head_end.unwrap_or(spelling.text.len())];
        let has_body = spelling.head_end.is_some();
        if head.is_empty() || head.starts_with(PADDING) || (!has_body && is_tag(head)) {
            return;
        }
        let declarator = Declarator::of(head);
        let kind = kind_of(&spelling, head, &declarator);
        let name = if let Some(digits) = declarator.name.strip_prefix('$')
            && let Ok(index) = digits.parse::<usize>()
        {
            spelling.numbered.get(index).copied().unwrap_or_default().to_owned()
        } else if kind == Kind::Type && has_body {
            // A tag may also be the name of a typedef, a function or a variable.
            format!("struct {}", declarator.name)
        } else {
            declarator.name.to_owned()
        };
        let packing = if kind == Kind::Type { self.packing } else { "" };
        let digest = Digest::of_bytes([packing, &spelling.text].concat().as_bytes());
        self.declarations.push(Declaration { name, kind, digest, numbered: spelling.numbered });
    }

    fn finish(mut self) -> Meaning {
        // What is left of a truncated text must not go unseen.
        self.end_declaration();
        let namesakes = Namesakes::of(&self.declarations);
        let mut entities = Vec::new();
        for declarations in &namesakes.groups {
            let name = &declarations[0].name;
            if !is_numbered(name) && !declarations.iter().all(|it| namesakes.is_empty_pack(it)) {
                entities.push((name.clone(), namesakes.entity(declarations)));
            }
        }
        let entities = SortedMap::from_iter(entities);
        let is_symbol = |word: &&str| {
            names::is_generated(word)
                || entities.get(*word).is_some_and(|entity| entity.kind.has_symbol())
        };
        let mut named_in_assembly = None;
        for template in &self.assembly {
            if let Some(&word) = operands(template).iter().find(|word| is_symbol(word)) {
                named_in_assembly = Some(word.to_owned());
            }
        }
        Meaning { entities, named_in_assembly }
    }
}

impl<'a> Spelling<'a> {
    fn push(&mut self, text: &str) {
        let text = text.trim_ascii();
        if !text.is_empty() {
            self.text.push_str(text);
            self.text.push(' ');
        }
    }

    fn push_numbered(&mut self, word: &'a str) {
        let index = *self.indices.entry(word).or_insert(self.numbered.len());
        if index == self.numbered.len() {
            self.numbered.push(word);
        }
        self.push(&format!("${index}"));
    }

    fn end_head(&mut self) {
        self.head_end.get_or_insert(self.text.len());
    }

    /// A block that is a statement by itself is not spelt, since a slice wraps a kernel's body in one.
    fn open_brace(&mut self) {
        if self.head_end.is_none() {
            self.is_function = self.previous == b')';
            self.end_head();
        }
        let is_statement = self.is_function && matches!(self.previous, b'{' | b'}' | b';' | b':');
        if !is_statement {
            self.push("{");
        }
        self.braces.push(!is_statement);
    }

    /// Returns whether the brace ends a function.
    fn close_brace(&mut self) -> bool {
        if self.braces.pop() == Some(true) {
            self.push("}");
        }
        self.is_function && self.braces.is_empty()
    }
}

/// Whether the front end made up this name, with a count or a position in it: `__T12` for a temporary
/// or a label, `__C3` for a type, `__cuda_local_var_41_7_non_const_x` for a local variable, and
/// `__2_41_7_x` for a member of a lambda's pack of parameters.
fn is_numbered(word: &str) -> bool {
    let is_number = |part: &str| part.parse::<u32>().is_ok();
    match word.as_bytes() {
        [b'_', b'_', b'T' | b'C', b'0'..=b'9', ..] => true,
        [b'_', b'_', b'0'..=b'9', ..] => {
            word[2..].split('_').take_while(|part| is_number(part)).count() == 3
        }
        _ => word.starts_with("__cuda_local_var_"),
    }
}

/// Whether the head of a declaration is no more than `struct S `.
fn is_tag(head: &str) -> bool {
    let Some(("struct" | "union" | "enum", rest)) = head.split_once(' ') else { return false };
    matches!(rest.split_once(' '), Some((_, "")))
}

/// The declarations of a file, grouped by name.
struct Namesakes<'a> {
    groups: Vec<Vec<&'a Declaration<'a>>>,
    /// The index of each name's group.
    indices: HashMap<&'a str, usize>,
}

impl<'a> Namesakes<'a> {
    fn of(declarations: &'a [Declaration<'a>]) -> Self {
        let mut groups = Vec::new();
        let mut indices = HashMap::new();
        for declaration in declarations {
            let index = *indices.entry(declaration.name.as_str()).or_insert(groups.len());
            if index == groups.len() {
                groups.push(Vec::new());
            }
            groups[index].push(declaration);
        }
        Self { groups, indices }
    }

    /// For each instance of a function whose pack of parameters is empty, the front end declares a
    /// variable with the pack's name. Its type is never declared, and it does not reach the PTX.
    fn is_empty_pack(&self, declaration: &Declaration<'_>) -> bool {
        let is_placeholder = |ty: &str| ty.starts_with("__T") && !self.indices.contains_key(ty);
        declaration.kind == Kind::Variable
            && matches!(declaration.numbered[..], [ty] if is_placeholder(ty))
    }

    /// All the `declarations` of one name, together with the numbered types and variables that they
    /// use.
    fn entity(&self, declarations: &[&'a Declaration<'a>]) -> Entity {
        let mut digests = Vec::new();
        let mut seen = SortedSet::new();
        let mut pending = declarations.to_vec();
        while let Some(declaration) = pending.pop() {
            digests.push(declaration.digest);
            for &name in &declaration.numbered {
                if let Some(&group) = self.indices.get(name)
                    && seen.insert(group)
                {
                    pending.extend_from_slice(&self.groups[group]);
                }
            }
        }
        // A definition comes after its prototype.
        let kind = declarations.last().map_or(Kind::Prototype, |last| last.kind);
        Entity { kind, digest: format!("{:.32}", Digest::of(&digests)) }
    }
}

fn kind_of(spelling: &Spelling<'_>, head: &str, declarator: &Declarator<'_>) -> Kind {
    if ["typedef ", "struct ", "union ", "enum "].iter().any(|word| head.starts_with(word)) {
        Kind::Type
    } else if spelling.is_function {
        if head.contains("__global__") {
            // A hollow kernel has one statement, so there is no need to search a long one.
            let body = &spelling.text[head.len()..];
            let is_hollow = body.len() < 100 && body.contains(HOLLOW);
            if is_hollow { Kind::HollowKernel } else { Kind::Kernel }
        } else if head.contains("__noinline__") {
            Kind::NoinlineFunction
        } else {
            Kind::Function
        }
    } else if declarator.has_parameters {
        Kind::Prototype
    } else if head.contains("__shared__") {
        Kind::Shared
    } else if declarator.is_const {
        Kind::Constant
    } else if declarator.name.starts_with("_ZZ") || declarator.name.starts_with("_ZGV") {
        Kind::LocalStatic
    } else {
        Kind::Variable
    }
}

/// The words of an assembly template that may be symbols: not registers, opcodes or their suffixes.
fn operands(template: &str) -> Vec<&str> {
    let bytes = template.as_bytes();
    let mut words = Vec::new();
    let mut at = 0;
    while at < bytes.len() {
        let end = word_end(bytes, at);
        if bytes[at] == b'\\' {
            at += 2;
        } else if end == at {
            at += 1;
        } else {
            let has_prefix = matches!(bytes[..at], [.., b'%' | b'.']);
            let has_suffix = bytes.get(end) == Some(&b'.');
            // An escape may have ended inside a character, and then there is no word.
            if !has_prefix
                && !has_suffix
                && let Some(word) = template.get(at..end)
            {
                words.push(word);
            }
            at = end;
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use kernelsmith_testing::vendor;

    use super::*;

    fn meaning(source: &str) -> Meaning {
        let line = "nvcc -ptx -arch=sm_90 -w --fdevice-syntax-only -x cu IN -o /dev/null \
            -Xcicc --gen_c_file_name -Xcicc IN -Xcicc --stub_file_name -Xcicc IN \
            -Xcicc --gen_device_file_name -Xcicc OUT";
        read(&String::from_utf8(vendor::run(line, source).file).unwrap(), "")
    }

    const COMMON: &str = "struct Pair { union { int a; float b; }; int c; };
        __device__ int total; __constant__ const int limit = 3; __shared__ int tile[8];\n";
    const BODY: &str = "{ static int calls; Pair q = *p;
        for (int i = 0; i < q.c; ++i) { if (i == limit) continue; tile[i] = __func__[i] + calls++; }
        total = tile[q.a]; }";

    #[test]
    fn what_stands_before_a_kernel_and_a_block_around_its_body_change_no_digest() {
        let alone = meaning(&format!("{COMMON} extern \"C\" __global__ void k(Pair* p) {BODY}"));
        let among_others = meaning(&format!(
            "struct First {{ union {{ char x; }}; }};\n{COMMON}
             __global__ void other(First* f) {{ for (;;) {{ if (f->x) continue; f->x = __func__[f[1].x]; }} }}
             extern \"C\" __global__ void k(Pair* p) {{ if constexpr (true) {BODY} }}"
        ));
        for (name, entity) in &alone.entities {
            assert_eq!(among_others.entities.get(name), Some(entity), "{name}");
        }
        let kinds = ["k", "struct Pair", "total", "tile", "_ZZ1kE5calls"]
            .map(|name| alone.entities[name].kind);
        assert_eq!(
            kinds,
            [Kind::Kernel, Kind::Type, Kind::Variable, Kind::Shared, Kind::LocalStatic]
        );
    }

    #[test]
    fn a_change_in_an_unnamed_type_or_variable_changes_the_digest_of_its_user() {
        let with = |member: &str, value: &str| {
            let text = format!(
                "union __C7 {{\n{member} a;}};\nstruct S {{\nunion __C7 u;}};\n\
                static __device__ const char __T2[2] = \"{value}\";\n__global__ void k(){{\nf(__T2);\n}}"
            );
            read(&text, "").entities
        };
        assert_ne!(with("int", "a")["struct S"], with("float", "a")["struct S"]);
        assert_ne!(with("int", "a")["k"], with("int", "b")["k"]);
        assert_eq!(with("int", "a")["k"], with("float", "a")["k"]);
    }

    #[test]
    fn assembly_names_a_symbol_only_as_an_operand() {
        let named = |template: &str| {
            let text = format!(
                "static __shared__ int r[2];\n__global__ void add(){{\n__asm(\"{template}\" : \"r\" (x));\n}}"
            );
            read(&text, "").named_in_assembly
        };
        assert_eq!(named("add.f16 %r, %0;"), None);
        assert_eq!(named("ld.shared.u32 %0,\\tr;"), Some("r".to_owned()));
    }
}
