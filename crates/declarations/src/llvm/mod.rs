//! Reads the debug metadata of LLVM IR that clang has not yet optimised.

mod entry;

use std::collections::HashMap;

use kernelsmith_inspect::INSTANCE_MARKER;
use kernelsmith_model::{Location, Scalar, SortedMap, Type};

use self::entry::{Entry, reference};
use crate::answers::ANSWER;
use crate::graph::{
    Body, Declarations, Encoding, Function, Id, Member, Node, NodeBuilder, Parameter, Record, Role,
    VARIADIC, VOID, base_type, is_users_c_symbol,
};

/// The most namespaces and records that are followed around a name.
const MOST_SCOPES: usize = 64;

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
    let metadata = Metadata::read(ir);
    let mut found = Declarations::default();
    let mut functions = Vec::new();
    let mut variables = Vec::new();
    for line in ir.lines() {
        if line.starts_with("define ") {
            if let Some(function) = metadata.function(line, side) {
                functions.push(function);
            }
        } else if side == Side::Device
            && let Some(definition) = line.strip_prefix('@')
        {
            let mut pieces = definition.split('@');
            let symbol = symbol_at(pieces.next().unwrap_or_default());
            if let Some(name) = symbol.strip_prefix(INSTANCE_MARKER) {
                if let Some(initializer) = pieces.next() {
                    found.instances.insert(name.to_owned(), symbol_at(initializer).to_owned());
                }
            } else if let Some(ty) = metadata.variable(line, is_toolkit) {
                variables.push((symbol.to_owned(), ty));
            }
        }
    }
    found.functions = SortedMap::from_iter(functions);
    found.variables = SortedMap::from_iter(variables);

    let mut roots = found.signature_types();
    for &id in found.variables.values() {
        roots.push(id);
    }
    let answer = format!("name: \"{ANSWER}");
    for (id, line) in &metadata.lines {
        if line.starts_with("!DICompositeType") && line.contains(answer.as_str()) {
            roots.push(*id);
        }
    }
    found.nodes = metadata.nodes_reached_from(roots);
    found
}

/// The symbol at the start of `text`, which follows an `@`.
fn symbol_at(text: &str) -> &str {
    match text.strip_prefix('"') {
        Some(quoted) => &quoted[..quoted.find('"').unwrap_or(quoted.len())],
        None => &text[..text.find([' ', '(', ',', ')']).unwrap_or(text.len())],
    }
}

/// The text of each numbered node.
struct Metadata<'a> {
    lines: HashMap<Id, &'a str>,
}

/// The metadata that a function or a variable has as its `!dbg`.
fn attached(line: &str) -> Option<Id> {
    let (_, rest) = line.split_once("!dbg ")?;
    reference(&rest[..rest.find([' ', ',']).unwrap_or(rest.len())])
}

impl<'a> Metadata<'a> {
    fn read(ir: &'a str) -> Self {
        let mut lines = HashMap::new();
        for line in ir.lines() {
            if let Some(line) = line.strip_prefix('!')
                && let Some((id, node)) = line.split_once(" = ")
                && let Ok(id) = id.parse()
            {
                lines.insert(id, node.trim_start_matches("distinct "));
            }
        }
        Self { lines }
    }

    fn entry(&self, id: Id) -> Option<Entry<'a>> {
        Entry::parse(self.lines.get(&id)?)
    }

    /// The entry that `key` of `entry` refers to.
    fn follow(&self, entry: &Entry<'a>, key: &str) -> Option<Entry<'a>> {
        self.entry(entry.id(key)?)
    }

    /// The elements of the `!{…}` that `key` of `entry` refers to, with `VOID` for `null`.
    fn list(&self, entry: &Entry<'a>, key: &str) -> Vec<Id> {
        let mut ids = Vec::new();
        if let Some(id) = entry.id(key)
            && let Some(line) = self.lines.get(&id)
        {
            for element in line.trim_start_matches("!{").trim_end().trim_end_matches('}').split(',')
            {
                if !element.is_empty() {
                    ids.push(reference(element).unwrap_or(VOID));
                }
            }
        }
        ids
    }

    /// The entries among the elements of [`list`](Self::list).
    fn entries(&self, entry: &Entry<'a>, key: &str) -> Vec<Entry<'a>> {
        let mut entries = Vec::new();
        for id in self.list(entry, key) {
            if let Some(entry) = self.entry(id) {
                entries.push(entry);
            }
        }
        entries
    }

    fn file(&self, entry: &Entry<'a>) -> Option<String> {
        let file = self.follow(entry, "file")?.text("filename")?;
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
                    && is_users_c_symbol(symbol)
            }
        };
        if !is_wanted {
            return None;
        }
        let types = self.list(&self.follow(&entry, "type")?, "types");
        let (&returns, mut types) = types.split_first()?;
        let obstacle = if let [fixed @ .., VOID] = types {
            types = fixed;
            Some(VARIADIC)
        } else if head.split(' ').any(|word| word.ends_with("cc")) {
            Some("it has another calling convention than C's")
        } else {
            None
        };
        let parameters = self.parameters(&entry, types);
        let location = self.location(&entry);
        Some((symbol.to_owned(), Function { parameters, returns, obstacle, location }))
    }

    /// The parameters with these `types`, named after the local variables of `function`.
    fn parameters(&self, function: &Entry<'a>, types: &[Id]) -> Vec<Parameter> {
        let mut parameters = Vec::new();
        for &of in types {
            parameters.push(Parameter { name: None, of });
        }
        for local in &self.entries(function, "retainedNodes") {
            if let Some(number) = local.get("arg")
                && let Ok(number @ 1..) = number.parse::<usize>()
                && let Some(parameter) = parameters.get_mut(number - 1)
            {
                parameter.name = local.text("name");
            }
        }
        parameters
    }

    fn location(&self, entry: &Entry<'a>) -> Option<Location> {
        Some(Location::new(self.file(entry)?, entry.get("line")?.parse().ok()?))
    }

    /// The type of the variable that `line` defines, if it is one of the user's and not local.
    fn variable(&self, line: &str, is_toolkit: &dyn Fn(&str) -> bool) -> Option<Id> {
        let variable = self.follow(&self.entry(attached(line)?)?, "var")?;
        let is_local = self.follow(&variable, "scope")?.kind == "DISubprogram";
        if is_local || is_toolkit(&self.file(&variable)?) {
            return None;
        }
        variable.id("type")
    }

    /// The name with those of the namespaces and records around it.
    fn qualified(&self, entry: &Entry<'a>) -> Option<String> {
        let mut name = entry.text("name")?;
        let mut next = self.follow(entry, "scope");
        for _ in 0..MOST_SCOPES {
            let Some(scope) = next else { break };
            if let Some(outer) = scope.text("name") {
                name = format!("{outer}::{name}");
            }
            next = self.follow(&scope, "scope");
        }
        Some(name)
    }

    fn nodes_reached_from(&self, roots: Vec<Id>) -> HashMap<Id, Node> {
        let mut builder = NodeBuilder::default();
        let mut pending = roots;
        while let Some(id) = pending.pop() {
            if builder.nodes.contains_key(&id) {
                continue;
            }
            let Some(entry) = self.entry(id) else { continue };
            let node = self.node(&entry, &mut builder);
            if let Some(base) = entry.id("baseType") {
                pending.push(base);
            }
            if let Node::Record(Record { body: Some(body), .. }) = &node {
                for member in &body.members {
                    pending.push(member.of);
                }
            }
            builder.nodes.insert(id, node);
        }
        builder.nodes
    }

    fn node(&self, entry: &Entry<'a>, builder: &mut NodeBuilder) -> Node {
        let of = entry.id("baseType").unwrap_or(VOID);
        let size = entry.number("size").unwrap_or(0) / 8;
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
                let mut lengths = Vec::new();
                for range in &self.entries(entry, "elements") {
                    lengths.push(range.number("count").unwrap_or(0));
                }
                let (&length, inner_lengths) = lengths.split_first().unwrap_or((&0, &[]));
                let of = builder.add_inner_arrays(of, inner_lengths);
                if entry.has_flag("DIFlagVector") {
                    Node::Vector { of, length, size }
                } else {
                    Node::Array { of, length }
                }
            }
            "enumeration_type" => self.enumeration(entry, size),
            "structure_type" | "class_type" => self.record(entry, size, false),
            "union_type" => self.record(entry, size, true),
            _ => Node::Void,
        }
    }

    fn record(&self, entry: &Entry<'a>, size: u64, is_union: bool) -> Node {
        let mut record = Record { name: self.qualified(entry), is_union, body: None };
        if !entry.has_flag("DIFlagFwdDecl") {
            let mut members = Vec::new();
            for element in &self.entries(entry, "elements") {
                if let Some(member) = member(element) {
                    members.push(member);
                }
            }
            record.body = Some(Body { members, size, ..Body::default() });
        }
        Node::Record(record)
    }

    fn enumeration(&self, entry: &Entry<'a>, size: u64) -> Node {
        let Some(integer) = Scalar::integer(size, self.is_signed(entry)) else { return Node::Void };
        let mut values = Vec::new();
        for enumerator in &self.entries(entry, "elements") {
            if let Some(name) = enumerator.text("name")
                && let Some(value) = enumerator.get("value")
                && let Ok(value) = value.parse::<i128>()
            {
                #[expect(clippy::cast_possible_truncation, reason = "the model wraps it too")]
                values.push((name, value as i64));
            }
        }
        Node::Enum { name: self.qualified(entry), integer, values }
    }

    /// Whether the integer that holds an enum is signed. It is if the enum names none.
    fn is_signed(&self, enumeration: &Entry<'a>) -> bool {
        let Some(mut base) = self.follow(enumeration, "baseType") else { return true };
        for _ in 1..Type::MAX_DEPTH {
            let Some(inner) = self.follow(&base, "baseType") else { break };
            base = inner;
        }
        encoding(&base) == Encoding::Signed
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
    let is_bit_field = entry.has_flag("DIFlagBitField");
    Some(Member {
        role,
        of: entry.id("baseType")?,
        bit_offset: entry.number("offset").unwrap_or(0),
        bits: if is_bit_field { Some(entry.number("size").unwrap_or(0)) } else { None },
    })
}
