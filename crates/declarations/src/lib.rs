//! A module's functions and variables with their C++ types, as a compiler describes them.
//!
//! Every size and offset is read from debug information: by [`llvm`] for clang, and by [`dwarf`] for
//! a host object and for nvcc, whose names come from [`cudafe`]. The compiler is then asked for what
//! that lacks, with [`Questions`]. The model's types are made from this graph, and checked against
//! the binary.

mod builtin;
pub mod cudafe;
pub mod dwarf;
pub mod llvm;
mod offset_checks;
mod passing;
mod questions;
mod resolve;
#[cfg(test)]
mod tests;
mod verify;

use std::collections::HashMap;

use kernelsmith_model::{SortedMap, sorted};

pub use self::offset_checks::OffsetChecks;
pub use self::passing::RegisterChecks;
pub use self::questions::{Language, Questions};
pub use self::verify::{LocalSymbols, verify};
use kernelsmith_inspect::demangle::demangle;
use kernelsmith_model::{Error, ErrorCode, Kernel, Location, Scalar, Type};

/// A type's key in [`Declarations::nodes`]. Each reader numbers types in its own way.
type Id = usize;

const VOID: Id = Id::MAX;

#[derive(Debug, Default)]
pub struct Declarations {
    nodes: HashMap<Id, Node>,
    /// By symbol.
    functions: SortedMap<String, Function>,
    /// The type of each of the user's device variables, by symbol.
    variables: SortedMap<String, Id>,
    /// The symbol of each kernel that `instantiate` asked for, by its short name.
    instances: SortedMap<String, String>,
}

const VARIADIC: &str = "it is variadic";

#[derive(Clone, Debug)]
struct Function {
    parameters: Vec<(Option<String>, Id)>,
    returns: Id,
    /// Why Rust cannot call it, whatever its types are.
    obstacle: Option<&'static str>,
    location: Option<Location>,
}

#[derive(Clone, Debug)]
enum Node {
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

#[derive(Clone, Debug, Default)]
struct Record {
    /// With its namespaces and template arguments.
    name: Option<String>,
    is_union: bool,
    /// `None` if the record is only declared.
    body: Option<Body>,
}

#[derive(Clone, Debug, Default)]
struct Body {
    members: Vec<Member>,
    size: u64,
    /// `None` until the compiler has answered. It cannot be asked about a type that has no spelling.
    align: Option<u64>,
    /// The host's compiler has said that it copies and destroys the record as plain bytes.
    is_trivial_for_calls: bool,
    /// The host's compiler has passed the record in the registers that Rust would choose.
    has_expected_registers: bool,
    /// The device's code puts a member elsewhere than the debug information says.
    is_disputed: bool,
}

#[derive(Clone, Debug)]
struct Member {
    role: Role,
    of: Id,
    bit_offset: u64,
    /// The width of a bit-field.
    bits: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Role {
    Field(String),
    /// An anonymous struct or union, or a bit-field with no name.
    Anonymous,
    Base,
    /// Padding, a vtable pointer or a virtual base.
    Hidden,
}

struct Element {
    id: Id,
    /// How many times `[0]` must follow a value, to reach the element.
    indices: usize,
}

impl Declarations {
    fn node(&self, id: Id) -> &Node {
        self.nodes.get(&id).unwrap_or(&Node::Void)
    }

    /// The type below the qualifiers and typedefs of `id`.
    fn unaliased(&self, mut id: Id) -> Id {
        for _ in 0..Type::MAX_DEPTH {
            match self.node(id) {
                Node::Const(of) | Node::Alias { of, .. } => id = *of,
                _ => break,
            }
        }
        id
    }

    /// The type below all pointers, references and arrays too.
    fn element(&self, mut id: Id) -> Element {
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

    fn body(&self, id: Id) -> Option<&Body> {
        match self.node(self.unaliased(id)) {
            Node::Record(record) => record.body.as_ref(),
            _ => None,
        }
    }

    fn body_mut(&mut self, id: Id) -> Option<&mut Body> {
        match self.nodes.get_mut(&self.unaliased(id))? {
            Node::Record(record) => record.body.as_mut(),
            _ => None,
        }
    }

    /// The types of the functions' parameters and results.
    fn signature_types(&self) -> Vec<Id> {
        let mut types = Vec::new();
        for function in self.functions.values() {
            types.extend(function.parameters.iter().map(|(_, id)| *id));
            types.push(function.returns);
        }
        types
    }

    /// The first typedef of each type that has one.
    fn typedefs(&self) -> HashMap<Id, &str> {
        let mut ids: Vec<Id> = self.nodes.keys().copied().collect();
        sorted::sort(&mut ids);
        let mut typedefs = HashMap::new();
        for id in ids {
            if let Node::Alias { name: Some(name), of } = self.node(id) {
                typedefs.entry(*of).or_insert(name.as_str());
            }
        }
        typedefs
    }

    /// The symbol of a kernel with internal linkage may differ between two runs of a compiler.
    fn function_of(&self, kernel: &Kernel) -> Option<&Function> {
        let written = kernel.instance_of.as_ref().unwrap_or(&kernel.name);
        let by_name = || self.functions.iter().find(|(symbol, _)| demangle(symbol) == *written);
        self.functions.get(&kernel.symbol).or_else(|| Some(by_name()?.1))
    }

    /// The kernels of a device's declarations, with their names alone.
    pub fn kernels(&self) -> Vec<Kernel> {
        self.functions.keys().map(|symbol| Kernel::named(demangle(symbol), symbol)).collect()
    }

    /// Gives `kernel` the names of its parameters, and its location if it has none.
    pub fn describe(&self, kernel: &mut Kernel) {
        let Some(function) = self.function_of(kernel) else { return };
        let known = kernel.parameters.as_mut().filter(|it| it.len() == function.parameters.len());
        for (parameter, (name, _)) in known.into_iter().flatten().zip(&function.parameters) {
            parameter.name.clone_from(name);
        }
        kernel.location = kernel.location.take().or_else(|| function.location.clone());
    }

    /// Renames the kernels that `instantiate` asked for by these `names`, in the source `origin`.
    pub fn name_instances<'a>(
        &self,
        origin: &str,
        names: impl Iterator<Item = &'a String>,
        kernels: &mut [Kernel],
    ) -> Result<(), Error> {
        for name in names {
            let refuse = |why: String| {
                Err(Error::new(
                    ErrorCode::InvalidConfig,
                    format!("{origin}: `instantiate.{name}` {why}"),
                ))
            };
            let symbol = self.instances.get(name);
            if kernels.iter().any(|it| it.name == *name && Some(&it.symbol) != symbol) {
                return refuse("has the name of another kernel".into());
            }
            match kernels.iter_mut().find(|kernel| Some(&kernel.symbol) == symbol) {
                Some(Kernel { instance_of: Some(_), name: other, .. }) => {
                    return refuse(format!("is the same kernel as `{other}`"));
                }
                Some(kernel) => {
                    kernel.instance_of = Some(std::mem::replace(&mut kernel.name, name.clone()));
                }
                None => return refuse("is no kernel".into()),
            }
        }
        Ok(())
    }
}

/// A scalar by its DWARF encoding, which LLVM's metadata has too.
fn base_type(name: &str, encoding: Encoding, size: u64) -> Node {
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
enum Encoding {
    Boolean,
    Signed,
    Unsigned,
    Float,
    Complex,
}
