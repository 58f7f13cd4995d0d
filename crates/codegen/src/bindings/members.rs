//! Finds the members of a family: the kernels that differ in the types and operations in their names.

use kernelsmith_config::plan::names::identifier;
use kernelsmith_config::{Family, Hole};
use kernelsmith_model::{Argument, Interface, Scalar, Type, short_name};

use super::names::{self, Names};

/// How kernels' names spell types, without `_`, spaces and case. A scalar's own name counts too.
const SPELLINGS: &[(Scalar, &[&str])] = &[
    (Scalar::F32, &["float", "fp32", "float32"]),
    (Scalar::F64, &["double", "fp64", "float64"]),
    (Scalar::F16, &["half", "fp16", "float16"]),
    (Scalar::Bf16, &["bfloat16", "nvbfloat16", "hipbfloat16"]),
    (Scalar::F8E4M3, &["e4m3", "fp8e4m3", "nvfp8e4m3", "hipfp8e4m3"]),
    (Scalar::F8E5M2, &["e5m2", "fp8e5m2", "nvfp8e5m2", "hipfp8e5m2"]),
    (Scalar::I8, &["int8", "int8t", "s8", "signedchar"]),
    (Scalar::I16, &["int16", "int16t", "s16", "short"]),
    (Scalar::I32, &["int32", "int32t", "s32", "int"]),
    (Scalar::I64, &["int64", "int64t", "s64", "long", "longlong"]),
    (Scalar::U8, &["uint8", "uint8t", "uchar", "unsignedchar"]),
    (Scalar::U16, &["uint16", "uint16t", "ushort", "unsignedshort"]),
    (Scalar::U32, &["uint32", "uint32t", "uint", "unsignedint"]),
    (Scalar::U64, &["uint64", "uint64t", "ulong", "unsignedlong", "unsignedlonglong"]),
];

/// A family's kernels in one module.
pub(super) struct Members<'a> {
    pub(super) family: &'a Family,
    /// Never empty.
    pub(super) kernels: Vec<Member>,
    /// For each argument, how its element differs between the kernels.
    pub(super) columns: Vec<Column>,
}

#[derive(Default)]
pub(super) struct Member {
    pub(super) name: String,
    /// The kernel's type for each of the family's parameters.
    pub(super) types: Vec<Type>,
    /// The kernel's word for each of the family's operations.
    pub(super) operations: Vec<String>,
}

pub(super) enum Column {
    Same,
    /// It is the family's parameter at this index.
    Parameter(usize),
    /// It differs in another way, as an accumulator may, and is an associated type of this name.
    Associated(String),
}

impl<'a> Members<'a> {
    /// `None` if the module has no member. The error says why its members cannot share a signature.
    pub(super) fn find(family: &'a Family, interface: &Interface) -> Result<Option<Self>, String> {
        let mut kernels: Vec<Member> = Vec::new();
        let mut signatures: Vec<&[Argument]> = Vec::new();
        for (name, arguments) in &interface.kernels {
            let Some(member) =
                matching(short_name(name), &family.literals, &family.holes, interface)
            else {
                continue;
            };
            let is_alike = |other: &&Member| {
                other.types == member.types && other.operations == member.operations
            };
            if let Some(other) = kernels.iter().find(is_alike) {
                return Err(format!("`{}` and `{name}` are for the same types", other.name));
            }
            if let Some(first) = signatures.first()
                && !differ_only_in_elements(first, arguments)
            {
                let advice = match family.operations.first() {
                    Some(operation) => {
                        format!("; list the operations, as in `{{{operation}:add|mul}}`")
                    }
                    None => String::new(),
                };
                return Err(format!(
                    "`{}` takes `{}`, and `{name}` takes `{}`{advice}",
                    kernels[0].name,
                    Interface::signature(first),
                    Interface::signature(arguments)
                ));
            }
            kernels.push(Member { name: name.clone(), ..member });
            signatures.push(arguments);
        }
        if kernels.is_empty() {
            return Ok(None);
        }
        let columns = columns(&kernels, &signatures);
        Ok(Some(Self { family, kernels, columns }))
    }

    /// The trait's name, with these arguments for all of the family's parameters but the first.
    pub(super) fn trait_with(&self, others: &[String]) -> String {
        let name = identifier(names::camel(&self.family.name));
        if others.is_empty() { name } else { format!("{name}<{}>", others.join(", ")) }
    }

    /// Whether the types alone choose a kernel, so that a trait can.
    pub(super) fn has_trait(&self) -> bool {
        self.family.operations.is_empty()
    }

    /// The generic element of each argument that has one, where the first parameter is called `first`.
    pub(super) fn elements(&self, first: &str) -> Vec<Option<String>> {
        self.elements_with(first, &format!("{first}::"))
    }

    /// As [`elements`](Self::elements), with `prefix` before each associated type.
    pub(super) fn elements_with(&self, first: &str, prefix: &str) -> Vec<Option<String>> {
        let mut elements = Vec::new();
        for column in &self.columns {
            elements.push(match column {
                Column::Same => None,
                Column::Parameter(0) => Some(first.to_owned()),
                Column::Parameter(index) => Some(self.family.parameters[*index].clone()),
                Column::Associated(name) => Some(format!("{prefix}{name}")),
            });
        }
        elements
    }
}

/// Whether both have the same pointers and arrays, and `void` in the same places.
fn differ_only_in_elements(one: &[Argument], other: &[Argument]) -> bool {
    if one.len() != other.len() {
        return false;
    }
    for (index, Argument { ty, .. }) in one.iter().enumerate() {
        let other = &other[index].ty;
        if ty.with_element(Type::Void) != other.with_element(Type::Void)
            || (*ty.element() == Type::Void) != (*other.element() == Type::Void)
        {
            return false;
        }
    }
    true
}

/// `signatures` has the arguments of each of `members`.
fn columns(members: &[Member], signatures: &[&[Argument]]) -> Vec<Column> {
    let mut taken = Names::without(&["Arguments"]);
    let mut columns = Vec::new();
    for (index, name) in names::of_arguments(signatures[0], &[]).iter().enumerate() {
        let mut elements = Vec::new();
        for signature in signatures {
            elements.push(signature[index].ty.element());
        }
        let is_constant = elements.iter().all(|element| *element == elements[0]);
        // An argument that is the same for several types does not follow them.
        let column = if is_constant && members.iter().any(|member| member.types != members[0].types)
        {
            Column::Same
        } else if let Some(parameter) = followed_parameter(members, &elements) {
            Column::Parameter(parameter)
        } else if is_constant {
            Column::Same
        } else {
            Column::Associated(taken.unique(&names::camel(name.trim_start_matches("r#"))))
        };
        columns.push(column);
    }
    columns
}

/// The first of the family's parameters for which each member has its own of `elements`.
fn followed_parameter(members: &[Member], elements: &[&Type]) -> Option<usize> {
    'parameters: for parameter in 0..members[0].types.len() {
        for (index, member) in members.iter().enumerate() {
            if member.types[parameter] != *elements[index] {
                continue 'parameters;
            }
        }
        return Some(parameter);
    }
    None
}

/// What stands in the `holes` between the `literals` in `name`. The result has no name.
fn matching(
    name: &str,
    literals: &[String],
    holes: &[Hole],
    interface: &Interface,
) -> Option<Member> {
    /// No type's or operation's name in a kernel's is longer, and the search takes this to a power.
    const LONGEST: usize = 48;
    let rest = name.strip_prefix(literals[0].as_str())?;
    let Some((hole, later_holes)) = holes.split_first() else {
        return rest.is_empty().then(Member::default);
    };
    for length in 1..=rest.len().min(LONGEST) {
        let Some((word, after)) = rest.split_at_checked(length) else { continue };
        if !after.starts_with(literals[1].as_str()) {
            continue;
        }
        let later = || matching(after, &literals[1..], later_holes, interface);
        match hole {
            Hole::Type => {
                if let Some(ty) = type_called(word, interface)
                    && let Some(mut member) = later()
                {
                    member.types.insert(0, ty);
                    return Some(member);
                }
            }
            Hole::Operation(listed) => {
                if (listed.is_empty() || listed.iter().any(|operation| operation == word))
                    && let Some(mut member) = later()
                {
                    member.operations.insert(0, word.to_owned());
                    return Some(member);
                }
            }
        }
    }
    None
}

fn type_called(word: &str, interface: &Interface) -> Option<Type> {
    if let Some(scalar) = scalar_called(word) {
        return Some(Type::Scalar(scalar));
    }
    for name in interface.types.keys() {
        if name == word || names::of_type(name) == word {
            return Some(Type::Named(name.clone()));
        }
    }
    None
}

fn scalar_called(word: &str) -> Option<Scalar> {
    // A `_` at either end separates words, but for the two that start `__half`.
    if word.trim_matches('_') != word.strip_prefix("__").unwrap_or(word) {
        return None;
    }
    let folded = word.replace(['_', ' '], "").to_ascii_lowercase();
    if let Some(scalar) = Scalar::named(&folded) {
        return Some(scalar);
    }
    for (scalar, spellings) in SPELLINGS {
        if spellings.contains(&folded.as_str()) {
            return Some(*scalar);
        }
    }
    None
}
