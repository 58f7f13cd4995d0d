//! Reads the debug metadata of LLVM IR that clang has not yet optimised.

use std::collections::HashMap;

use kernelsmith_inspect::INSTANCE_MARKER;
use kernelsmith_model::{Location, Scalar, Type};

use crate::questions::ANSWER;
use crate::{
    Body, Declarations, Encoding, Function, Id, Member, Node, Record, Role, VARIADIC, VOID,
    base_type,
};

/// Which of a module's functions to read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// Kernels, and variables.
    Device,
    /// The functions with C linkage that other objects can call.
    Host,
}

/// `is_toolkit` tells the files whose variables are not the user's.
pub fn read(ir: &str, side: Side, is_toolkit: &dyn Fn(&str) -> bool) -> Declarations {
    let numbered = ir.lines().filter_map(|line| {
        let (id, rest) = line.strip_prefix('!')?.split_once(" = ")?;
        Some((id.parse().ok()?, rest.trim_start_matches("distinct ")))
    });
    let metadata = Metadata { lines: numbered.collect() };
    let mut found = Declarations::default();
    for line in ir.lines() {
        if line.starts_with("define ") {
            found.functions.extend(metadata.function(line, side));
        } else if line.starts_with('@') && side == Side::Device {
            let mut symbols = line.split('@').skip(1).map(symbol_at);
            let symbol = symbols.next().unwrap_or_default();
            if let Some(name) = symbol.strip_prefix(INSTANCE_MARKER) {
                found.instances.extend(symbols.next().map(|it| (name.to_owned(), it.to_owned())));
            } else if let Some(ty) = metadata.variable(line, is_toolkit) {
                found.variables.insert(symbol.to_owned(), ty);
            }
        }
    }

    let mut pending = found.signature_types();
    pending.extend(found.variables.values());
    let answer = format!("name: \"{ANSWER}");
    for (id, line) in &metadata.lines {
        if line.starts_with("!DICompositeType") && line.contains(&answer) {
            pending.push(*id);
        }
    }
    // An array of several dimensions is one entry here, and a node for each dimension.
    let mut spare = (0..VOID).rev();
    while let Some(id) = pending.pop() {
        let Some(entry) = metadata.entry(id).filter(|_| !found.nodes.contains_key(&id)) else {
            continue;
        };
        let mut add = |node| {
            let id = spare.next().unwrap_or(VOID);
            found.nodes.insert(id, node);
            id
        };
        let node = metadata.node(&entry, &mut add);
        pending.extend(entry.id("baseType"));
        if let Node::Record(Record { body: Some(body), .. }) = &node {
            pending.extend(body.members.iter().map(|member| member.of));
        }
        found.nodes.insert(id, node);
    }
    found
}

/// The symbol at the start of `text`, which follows an `@`.
fn symbol_at(text: &str) -> &str {
    match text.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => text.split([' ', '(', ',', ')']).next(),
    }
    .unwrap_or_default()
}

struct Metadata<'a> {
    lines: HashMap<Id, &'a str>,
}

/// One `!DIKind(key: value, …)`.
struct Entry<'a> {
    kind: &'a str,
    fields: Vec<(&'a str, &'a str)>,
}

impl<'a> Entry<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (kind, fields) =
            line.strip_prefix('!')?.trim_end().strip_suffix(')')?.split_once('(')?;
        // LLVM escapes a quote in a string as `\22`.
        let mut is_quoted = false;
        let fields = fields.split(|character| {
            is_quoted ^= character == '"';
            character == ',' && !is_quoted
        });
        Some(Self {
            kind,
            fields: fields.filter_map(|it| it.trim_start().split_once(": ")).collect(),
        })
    }

    fn get(&self, key: &str) -> Option<&'a str> {
        self.fields.iter().find(|(name, _)| *name == key).map(|(_, value)| *value)
    }

    fn text(&self, key: &str) -> Option<String> {
        let text = self.get(key)?.trim_matches('"');
        let mut pieces = text.split('\\');
        let mut bytes = Vec::from(pieces.next()?);
        while let Some(piece) = pieces.next() {
            match piece.get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok()) {
                Some(byte) => bytes.extend([byte].into_iter().chain(piece[2..].bytes())),
                None => bytes.extend(b"\\".iter().chain(pieces.next()?.as_bytes())),
            }
        }
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn id(&self, key: &str) -> Option<Id> {
        reference(self.get(key)?)
    }

    fn number(&self, key: &str) -> Option<u64> {
        self.get(key)?.parse().ok()
    }

    fn bytes(&self, key: &str) -> Option<u64> {
        self.number(key).map(|bits| bits / 8)
    }

    fn has_flag(&self, flag: &str) -> bool {
        self.get("flags").is_some_and(|flags| flags.split(" | ").any(|it| it == flag))
    }
}

fn reference(text: &str) -> Option<Id> {
    text.trim().strip_prefix('!')?.parse().ok()
}

/// The metadata that a function or a variable has as its `!dbg`.
fn attached(line: &str) -> Option<Id> {
    reference(line.split_once("!dbg ")?.1.split([' ', ',']).next()?)
}

impl<'a> Metadata<'a> {
    fn entry(&self, id: Id) -> Option<Entry<'a>> {
        Entry::parse(self.lines.get(&id)?)
    }

    /// The elements of a `!{…}`, with `VOID` for `null`.
    fn list(&self, id: Option<Id>) -> Vec<Id> {
        let line = id.and_then(|id| self.lines.get(&id)).copied().unwrap_or_default();
        let elements = line.trim_start_matches("!{").trim_end().trim_end_matches('}').split(',');
        elements.filter(|it| !it.is_empty()).map(|it| reference(it).unwrap_or(VOID)).collect()
    }

    fn entries(&self, id: Option<Id>) -> impl Iterator<Item = Entry<'a>> {
        self.list(id).into_iter().filter_map(|id| self.entry(id))
    }

    fn file(&self, entry: &Entry<'_>) -> Option<String> {
        let file = self.entry(entry.id("file")?)?.text("filename")?;
        // A source that is included before our questions has `./` in front.
        Some(file.strip_prefix("./").unwrap_or(&file).to_owned())
    }

    fn function(&self, line: &str, side: Side) -> Option<(String, Function)> {
        let (head, rest) = line.split_once('@')?;
        let has = |words: &[&str]| head.split(' ').any(|word| words.contains(&word));
        let symbol = symbol_at(rest);
        let entry = self.entry(attached(line)?)?;
        let is_wanted = match side {
            Side::Device => has(&["amdgpu_kernel", "spir_kernel"]),
            Side::Host => {
                !has(&["internal", "private", "linkonce_odr", "weak", "available_externally"])
                    && entry.get("linkageName").is_none()
                    && crate::dwarf::is_users_c_symbol(symbol)
            }
        };
        let types = self.list(self.entry(entry.id("type").filter(|_| is_wanted)?)?.id("types"));
        let (&returns, types) = types.split_first()?;
        let mut parameters: Vec<_> = types.iter().map(|id| (None, *id)).collect();
        let obstacle = if parameters.pop_if(|(_, id)| *id == VOID).is_some() {
            Some(VARIADIC)
        } else if head.split(' ').any(|word| word.ends_with("cc")) {
            Some("it has another calling convention than C's")
        } else {
            None
        };
        for local in self.entries(entry.id("retainedNodes")) {
            let at = local.get("arg").and_then(|it| it.parse::<usize>().ok()?.checked_sub(1));
            if let Some((name, _)) = at.and_then(|at| parameters.get_mut(at)) {
                *name = local.text("name");
            }
        }
        let line = entry.get("line").and_then(|line| line.parse().ok());
        let location = self.file(&entry).zip(line).map(|(file, line)| Location::new(file, line));
        Some((symbol.to_owned(), Function { parameters, returns, obstacle, location }))
    }

    fn variable(&self, line: &str, is_toolkit: &dyn Fn(&str) -> bool) -> Option<Id> {
        let variable = self.entry(self.entry(attached(line)?)?.id("var")?)?;
        let is_local = self.entry(variable.id("scope")?)?.kind == "DISubprogram";
        variable
            .id("type")
            .filter(|_| !is_local && self.file(&variable).is_some_and(|it| !is_toolkit(&it)))
    }

    /// The name with those of the namespaces and records around it.
    fn qualified(&self, entry: &Entry<'a>) -> Option<String> {
        let scope = |inner: &Entry<'a>| self.entry(inner.id("scope")?);
        let scopes = std::iter::successors(scope(entry), scope).take(64);
        let outer = scopes.filter_map(|scope| scope.text("name"));
        Some(outer.fold(entry.text("name")?, |name, outer| format!("{outer}::{name}")))
    }

    fn node(&self, entry: &Entry<'a>, add: &mut dyn FnMut(Node) -> Id) -> Node {
        let of = entry.id("baseType").unwrap_or(VOID);
        let size = entry.bytes("size").unwrap_or(0);
        let elements = || self.entries(entry.id("elements"));
        match entry.get("tag").unwrap_or(entry.kind).trim_start_matches("DW_TAG_") {
            "DIBasicType" => {
                base_type(&entry.text("name").unwrap_or_default(), encoding(entry), size)
            }
            "pointer_type" => Node::Pointer(of),
            "reference_type" | "rvalue_reference_type" => Node::Reference(of),
            "unspecified_type" => Node::Pointer(VOID),
            "ptr_to_member_type" => Node::Bytes { size, align: 8 },
            "const_type" => Node::Const(of),
            "typedef" | "volatile_type" | "restrict_type" | "atomic_type" => {
                Node::Alias { name: self.qualified(entry), of }
            }
            "array_type" => {
                let mut lengths: Vec<_> =
                    elements().map(|it| it.number("count").unwrap_or(0)).collect();
                let length = if lengths.is_empty() { 0 } else { lengths.remove(0) };
                let of =
                    lengths.into_iter().rfold(of, |of, length| add(Node::Array { of, length }));
                if entry.has_flag("DIFlagVector") {
                    Node::Vector { of, length, size }
                } else {
                    Node::Array { of, length }
                }
            }
            "enumeration_type" => {
                let value = |it: Entry<'_>| {
                    let value: i128 = it.get("value")?.parse().ok()?;
                    #[expect(clippy::cast_possible_truncation, reason = "the model wraps it too")]
                    Some((it.text("name")?, value as i64))
                };
                let Some(integer) = self.enum_integer(entry, size) else { return Node::Void };
                Node::Enum {
                    name: self.qualified(entry),
                    integer,
                    values: elements().filter_map(value).collect(),
                }
            }
            tag @ ("structure_type" | "class_type" | "union_type") => {
                let body = (!entry.has_flag("DIFlagFwdDecl")).then(|| Body {
                    members: elements().filter_map(|it| member(&it)).collect(),
                    size,
                    ..Body::default()
                });
                Node::Record(Record {
                    name: self.qualified(entry),
                    is_union: tag == "union_type",
                    body,
                })
            }
            _ => Node::Void,
        }
    }

    /// The integer that holds an enum.
    fn enum_integer(&self, entry: &Entry<'a>, size: u64) -> Option<Scalar> {
        let base = |inner: &Entry<'a>| self.entry(inner.id("baseType")?);
        let innermost = std::iter::successors(base(entry), base).take(Type::MAX_DEPTH).last();
        let is_signed = innermost.is_none_or(|it| encoding(&it) == Encoding::Signed);
        Scalar::integer(size, is_signed)
    }
}

fn encoding(entry: &Entry<'_>) -> Encoding {
    match entry.get("encoding").unwrap_or_default().trim_start_matches("DW_ATE_") {
        "boolean" => Encoding::Boolean,
        "signed" | "signed_char" => Encoding::Signed,
        "float" => Encoding::Float,
        "complex_float" => Encoding::Complex,
        _ => Encoding::Unsigned,
    }
}

fn member(entry: &Entry<'_>) -> Option<Member> {
    let role = match entry.get("tag")? {
        "DW_TAG_inheritance" if !entry.has_flag("DIFlagVirtual") => Role::Base,
        "DW_TAG_member" if entry.has_flag("DIFlagArtificial") => Role::Hidden,
        "DW_TAG_member" if !entry.has_flag("DIFlagStaticMember") => {
            entry.text("name").map_or(Role::Anonymous, Role::Field)
        }
        _ => return None,
    };
    Some(Member {
        role,
        of: entry.id("baseType")?,
        bit_offset: entry.number("offset").unwrap_or(0),
        bits: entry.has_flag("DIFlagBitField").then(|| entry.number("size").unwrap_or(0)),
    })
}
