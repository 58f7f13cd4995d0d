//! The graph of types that each reader makes.

use std::collections::HashMap;

use kernelsmith_model::{Location, Scalar, SortedMap, Type, limits, sorted};

/// A type's key in [`Declarations::nodes`]. Each reader numbers types in its own way.
pub(crate) type Id = usize;

pub(crate) const VOID: Id = Id::MAX;

#[derive(Default)]
pub struct Declarations {
    pub(crate) nodes: HashMap<Id, Node>,
    /// By symbol.
    pub(crate) functions: SortedMap<String, Function>,
    /// The type of each of the user's device variables, by symbol.
    pub(crate) variables: SortedMap<String, Id>,
    /// The symbol of each kernel that `instantiate` asked for, by its short name.
    pub(crate) instances: SortedMap<String, String>,
}

pub(crate) const VARIADIC: &str = "it is variadic";

pub(crate) struct Function {
    pub parameters: Vec<Parameter>,
    pub returns: Id,
    /// Why Rust cannot call it, whatever its types are.
    pub obstacle: Option<&'static str>,
    pub location: Option<Location>,
}

pub(crate) struct Parameter {
    pub name: Option<String>,
    pub of: Id,
}

pub(crate) enum Node {
    Void,
    Scalar(Scalar),
    /// A number that Rust lacks, such as a `long double`, or a pointer to a member.
    Bytes {
        size: u64,
        align: u64,
    },
    Pointer(Id),
    Reference(Id),
    Const(Id),
    /// A typedef, or with no name a qualifier that Rust has no use for.
    Alias {
        name: Option<String>,
        of: Id,
    },
    Array {
        of: Id,
        length: u64,
    },
    /// OpenCL's `float4`, or a `vector_size` type.
    Vector {
        of: Id,
        length: u64,
        size: u64,
    },
    Record(Record),
    Enum {
        name: Option<String>,
        integer: Scalar,
        values: Vec<(String, i64)>,
    },
}

pub(crate) struct Record {
    /// With its namespaces and template arguments.
    pub name: Option<String>,
    pub is_union: bool,
    /// `None` if the record is only declared.
    pub body: Option<Body>,
}

#[derive(Default)]
pub(crate) struct Body {
    pub members: Vec<Member>,
    pub size: u64,
    /// `None` until the compiler has answered. It cannot be asked about a type that has no spelling.
    pub align: Option<u64>,
    /// The host's compiler has said that it copies and destroys the record as plain bytes.
    pub is_trivial_for_calls: bool,
    /// The host's compiler has passed the record in the registers that Rust would choose.
    pub has_expected_registers: bool,
    /// The device's code puts a member elsewhere than the debug information says.
    pub is_disputed: bool,
}

pub(crate) struct Member {
    pub role: Role,
    pub of: Id,
    pub bit_offset: u64,
    /// The width of a bit-field.
    pub bits: Option<u64>,
}

pub(crate) enum Role {
    Field(String),
    /// An anonymous struct or union, or a bit-field with no name.
    Anonymous,
    Base,
    /// Padding, a vtable pointer or a virtual base.
    Hidden,
}

pub(crate) struct Element {
    pub id: Id,
    /// How many times `[0]` must follow a value, to reach the element.
    pub indices: usize,
}

impl Declarations {
    pub(crate) fn node(&self, id: Id) -> &Node {
        self.nodes.get(&id).unwrap_or(&Node::Void)
    }

    /// The type below the qualifiers and typedefs of `id`.
    pub(crate) fn unaliased(&self, mut id: Id) -> Id {
        for _ in 0..Type::MAX_DEPTH {
            match self.node(id) {
                Node::Const(of) | Node::Alias { of, .. } => id = *of,
                _ => break,
            }
        }
        id
    }

    /// The type below all pointers, references and arrays too.
    pub(crate) fn element(&self, mut id: Id) -> Element {
        let mut indices = 0;
        for _ in 0..Type::MAX_DEPTH {
            id = self.unaliased(id);
            match self.node(id) {
                Node::Pointer(of) | Node::Array { of, .. } => {
                    id = *of;
                    indices += 1;
                }
                Node::Reference(of) => id = *of,
                _ => break,
            }
        }
        Element { id, indices }
    }

    pub(crate) fn body(&self, id: Id) -> Option<&Body> {
        match self.node(self.unaliased(id)) {
            Node::Record(record) => record.body.as_ref(),
            _ => None,
        }
    }

    pub(crate) fn body_mut(&mut self, id: Id) -> Option<&mut Body> {
        match self.nodes.get_mut(&self.unaliased(id))? {
            Node::Record(record) => record.body.as_mut(),
            _ => None,
        }
    }

    /// The types of the functions' parameters and results.
    pub(crate) fn signature_types(&self) -> Vec<Id> {
        let mut types = Vec::new();
        for function in self.functions.values() {
            for parameter in &function.parameters {
                types.push(parameter.of);
            }
            types.push(function.returns);
        }
        types
    }

    /// Whether the type, or the element of an array, is `const`.
    pub(crate) fn is_const(&self, mut id: Id) -> bool {
        for _ in 0..Type::MAX_DEPTH {
            match self.node(id) {
                Node::Const(_) => return true,
                Node::Alias { of, .. } | Node::Array { of, .. } => id = *of,
                _ => break,
            }
        }
        false
    }

    /// The first typedef of each type that has one.
    pub(crate) fn typedefs(&self) -> HashMap<Id, &str> {
        let mut ids = Vec::new();
        for (id, node) in &self.nodes {
            if matches!(node, Node::Alias { name: Some(_), .. }) {
                ids.push(*id);
            }
        }
        sorted::sort(&mut ids);
        let mut typedefs = HashMap::new();
        for id in ids {
            if let Node::Alias { name: Some(name), of } = self.node(id)
                && !typedefs.contains_key(of)
            {
                typedefs.insert(*of, name.as_str());
            }
        }
        typedefs
    }

    /// The fields that `record.name` reaches, also through bases and anonymous members.
    pub(crate) fn named_fields(&self, record: Id) -> Vec<NamedField<'_>> {
        let mut fields = Vec::new();
        let mut pending = vec![(record, 0_u64)];
        // A class can have one base twice, and so its derived classes exponentially often.
        for _ in 0..limits::FIELDS {
            let Some((id, start)) = pending.pop() else { break };
            let Some(body) = self.body(id) else { continue };
            for &Member { ref role, of, bit_offset, bits } in &body.members {
                let bit_offset = start.saturating_add(bit_offset);
                match role {
                    Role::Field(name) => fields.push(NamedField { name, of, bit_offset, bits }),
                    Role::Base | Role::Anonymous => pending.push((of, bit_offset)),
                    Role::Hidden => {}
                }
            }
        }
        fields
    }
}

pub(crate) struct NamedField<'a> {
    pub name: &'a str,
    pub of: Id,
    pub bit_offset: u64,
    pub bits: Option<u64>,
}

/// The nodes that a reader has made so far.
#[derive(Default)]
pub(crate) struct NodeBuilder {
    pub(crate) nodes: HashMap<Id, Node>,
    /// How many ids below [`VOID`] are taken by nodes that the compiler did not number.
    unnumbered: usize,
}

impl NodeBuilder {
    /// An array of several dimensions is one entry of the debug information, and a node for each
    /// dimension. Adds those with the `inner_lengths`, and returns the outermost array's element.
    pub(crate) fn add_inner_arrays(&mut self, mut element: Id, inner_lengths: &[u64]) -> Id {
        for &length in inner_lengths.iter().rev() {
            self.unnumbered += 1;
            let id = VOID - self.unnumbered;
            self.nodes.insert(id, Node::Array { of: element, length });
            element = id;
        }
        element
    }
}

/// Whether `symbol` has C linkage, and is not one that a compiler adds.
pub(crate) fn is_users_c_symbol(symbol: &str) -> bool {
    let is_reserved = symbol.starts_with("_Z")
        || symbol.starts_with("__")
        || symbol.starts_with("kernelsmith_ask_");
    !is_reserved && !symbol.starts_with('?') && symbol != "main"
}

/// A scalar by its DWARF encoding, which LLVM's metadata has too.
pub(crate) fn base_type(name: &str, encoding: Encoding, size: u64) -> Node {
    let scalar = match (encoding, size) {
        (Encoding::Boolean, 1) => Some(Scalar::Bool),
        (Encoding::Signed | Encoding::Unsigned, 1) if name == "char" => Some(Scalar::Char),
        (Encoding::Signed, _) => Scalar::integer(size, true),
        (Encoding::Unsigned, _) => Scalar::integer(size, false),
        (Encoding::Float, 2) if name.contains("bf16") => Some(Scalar::Bf16),
        (Encoding::Float, 2) => Some(Scalar::F16),
        (Encoding::Float, 4) => Some(Scalar::F32),
        (Encoding::Float, 8) => Some(Scalar::F64),
        _ => None,
    };
    let align = if encoding == Encoding::Complex { size / 2 } else { size };
    scalar.map_or(Node::Bytes { size, align }, Node::Scalar)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    Boolean,
    Signed,
    Unsigned,
    Float,
    Complex,
}
