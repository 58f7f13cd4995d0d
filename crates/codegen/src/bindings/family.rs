//! Families: kernels that differ in the types in their names, as a trait with an impl for each.

use kernelsmith_config::Family;
use kernelsmith_config::plan::names::identifier;
use kernelsmith_model::{Argument, Interface, Scalar, Type, short_name};

use super::BoundKernel;
use super::names::{self, Names, quoted};
use super::pool::Scope;
use crate::writer::Writer;

/// How kernels' names spell types, without `_`, spaces and case. A scalar's own name counts too.
const SPELLINGS: &[(Scalar, &str)] = &[
    (Scalar::F32, "float fp32 float32"),
    (Scalar::F64, "double fp64 float64"),
    (Scalar::F16, "half fp16 float16"),
    (Scalar::Bf16, "bfloat16 nvbfloat16 hipbfloat16"),
    (Scalar::F8E4M3, "e4m3 fp8e4m3 nvfp8e4m3 hipfp8e4m3"),
    (Scalar::F8E5M2, "e5m2 fp8e5m2 nvfp8e5m2 hipfp8e5m2"),
    (Scalar::I8, "int8 int8t s8 signedchar"),
    (Scalar::I16, "int16 int16t s16 short"),
    (Scalar::I32, "int32 int32t s32 int"),
    (Scalar::I64, "int64 int64t s64 long longlong"),
    (Scalar::U8, "uint8 uint8t uchar unsignedchar"),
    (Scalar::U16, "uint16 uint16t ushort unsignedshort"),
    (Scalar::U32, "uint32 uint32t uint unsignedint"),
    (Scalar::U64, "uint64 uint64t ulong unsignedlong unsignedlonglong"),
];

/// A family's kernels in one module.
pub(super) struct Members<'a> {
    pub(super) family: &'a Family,
    /// Each kernel's name, and its type for each of the family's parameters. Never empty.
    kernels: Vec<(String, Vec<Type>)>,
    /// How the element of each argument differs between them.
    columns: Vec<Column>,
}

enum Column {
    Same,
    /// It is the family's parameter at this place.
    Parameter(usize),
    /// It differs in another way, as an accumulator may, and is an associated type of this name.
    Associated(String),
}

impl<'a> Members<'a> {
    /// `None` if the module has no member. The error says why its members cannot share a signature.
    pub(super) fn find(family: &'a Family, interface: &Interface) -> Result<Option<Self>, String> {
        let members = interface.kernels.iter().filter_map(|(name, arguments)| {
            Some((name, types_in(short_name(name), &family.literals, interface)?, arguments))
        });
        let members: Vec<_> = members.collect();
        let Some(&(first, _, example)) = members.first() else { return Ok(None) };
        for (at, (name, types, arguments)) in members.iter().enumerate() {
            if let Some((other, ..)) = members[..at].iter().find(|(_, others, _)| others == types) {
                return Err(format!("`{other}` and `{name}` are for the same types"));
            }
            let shape =
                |it: &Argument| (it.ty.with_element(Type::Void), *it.ty.element() == Type::Void);
            if !example.iter().map(shape).eq(arguments.iter().map(shape)) {
                let [one, other] = [example, arguments].map(|it| Interface::signature(it));
                return Err(format!("`{first}` takes `{one}`, and `{name}` takes `{other}`"));
            }
        }
        let mut taken = Names::without(&["Arguments"]);
        let column = |(at, name): (usize, String)| {
            let all = |test: &dyn Fn(&Type, &[Type]) -> bool| {
                members.iter().all(|(_, types, arguments)| test(arguments[at].ty.element(), types))
            };
            match (0..family.parameters.len())
                .find(|&place| all(&|element, types| *element == types[place]))
            {
                // An argument that is the same for several types does not follow them.
                _ if members.len() > 1
                    && all(&|element, _| element == example[at].ty.element()) =>
                {
                    Column::Same
                }
                Some(place) => Column::Parameter(place),
                None if members.len() == 1 => Column::Same,
                None => {
                    Column::Associated(taken.unique(&names::camel(name.trim_start_matches("r#"))))
                }
            }
        };
        let columns =
            names::of_arguments(example, &[]).into_iter().enumerate().map(column).collect();
        let kernels = members.into_iter().map(|(name, types, _)| (name.clone(), types)).collect();
        Ok(Some(Self { family, kernels, columns }))
    }

    /// Each member's place in `kernels`, and its types.
    pub(super) fn among(
        &self,
        kernels: &[BoundKernel<'_>],
    ) -> impl Iterator<Item = (usize, &[Type])> {
        let place = |name: &str| kernels.binary_search_by(|kernel| kernel.name.cmp(name)).ok();
        self.kernels.iter().filter_map(move |(name, types)| Some((place(name)?, &**types)))
    }

    /// The trait's name, with these arguments for all of the family's parameters but the first.
    pub(super) fn trait_with(&self, others: &[String]) -> String {
        let name = identifier(names::camel(&self.family.name));
        if others.is_empty() { name } else { format!("{name}<{}>", others.join(", ")) }
    }

    /// The generic element of each argument that has one, where the first parameter is called `first`.
    pub(super) fn elements(&self, first: &str) -> Vec<Option<String>> {
        let element = |column: &Column| match column {
            Column::Same => None,
            Column::Parameter(0) => Some(first.to_owned()),
            Column::Parameter(place) => Some(self.family.parameters[*place].clone()),
            Column::Associated(name) => Some(format!("{first}::{name}")),
        };
        self.columns.iter().map(element).collect()
    }

    fn associated(&self) -> impl Iterator<Item = (usize, &str)> {
        self.columns.iter().enumerate().filter_map(|(at, column)| match column {
            Column::Associated(name) => Some((at, &**name)),
            _ => None,
        })
    }
}

/// The types that stand between the `literals` in `name`.
fn types_in(name: &str, literals: &[String], interface: &Interface) -> Option<Vec<Type>> {
    /// No type's name in a kernel's is longer, and the search takes this to a power.
    const LONGEST: usize = 48;
    let (literal, later) = literals.split_first()?;
    let rest = name.strip_prefix(&**literal)?;
    if later.is_empty() {
        return rest.is_empty().then(Vec::new);
    }
    (1..=rest.len().min(LONGEST)).find_map(|length| {
        let (word, rest) =
            rest.split_at_checked(length).filter(|(_, rest)| rest.starts_with(&*later[0]))?;
        let ty = type_called(word, interface)?;
        Some([vec![ty], types_in(rest, later, interface)?].concat())
    })
}

fn type_called(word: &str, interface: &Interface) -> Option<Type> {
    let folded = word.replace(['_', ' '], "").to_ascii_lowercase();
    let spelt = || SPELLINGS.iter().find(|(_, all)| all.split(' ').any(|it| it == folded));
    // A `_` at either end separates words, but for the two that start `__half`.
    let is_whole = word.trim_matches('_') == word.strip_prefix("__").unwrap_or(word);
    let scalar = Scalar::named(&folded).or_else(|| Some(spelt()?.0)).filter(|_| is_whole);
    let named =
        || interface.types.keys().find(|name| *name == word || names::of_type(name) == word);
    scalar.map(Type::Scalar).or_else(|| named().cloned().map(Type::Named))
}

/// Writes the module `families`, if there are any. `blocks` name the arguments of `kernels`.
pub(super) fn write_traits(
    code: &mut Writer,
    families: &[Members<'_>],
    kernels: &[BoundKernel<'_>],
    blocks: &[String],
    scope: &Scope<'_>,
) {
    if families.is_empty() {
        return;
    }
    code.item("A trait for each family, which the types of its members implement.").block(
        "pub mod families",
        |code| {
            code.undocumented().statement("use super::{arguments, launch, types}");
            for members in families {
                write_trait(code, members, kernels, scope);
                for (at, types) in members.among(kernels) {
                    write_impl(code, members, types, (at, &kernels[at], &blocks[at]), scope);
                }
            }
        },
    );
}

/// `fn arguments(…) -> Self::Arguments`.
fn constructor(kernel: &BoundKernel<'_>, elements: &[Option<String>], scope: &Scope<'_>) -> String {
    let parameter = |(at, name): (usize, &String)| {
        format!(
            "{name}: {}",
            scope.rust_with(&kernel.arguments[at].ty, elements.get(at).and_then(Option::as_deref))
        )
    };
    let parameters: Vec<_> = kernel.parameters.iter().enumerate().map(parameter).collect();
    format!("fn arguments({}) -> Self::Arguments", parameters.join(", "))
}

fn write_trait(
    code: &mut Writer,
    members: &Members<'_>,
    kernels: &[BoundKernel<'_>],
    scope: &Scope<'_>,
) {
    let Some(example) = members.among(kernels).next().map(|(at, _)| &kernels[at]) else { return };
    let name = &members.family.name;
    let others = &members.family.parameters[1..];
    let types: String = others.iter().flat_map(|it| [" and `{", it, "}`"]).collect();
    code.item(format_args!("The types for which there is a kernel {}.", quoted(&members.family.pattern.value)))
        .attribute(format_args!("diagnostic::on_unimplemented(message = \"the family `{name}` has no kernel for `{{Self}}`{types}\")"))
        .block(format_args!("pub trait {}: ::core::marker::Sized", members.trait_with(others)), |code| {
            code.item("The kernel for these types.").statement("const KERNEL: launch::Function");
            code.undocumented().attribute("doc(hidden)").statement("const PLACE: usize");
            code.item("The kernel's block of arguments.")
                .statement(format_args!("type Arguments: launch::Arguments<{}>", example.arguments.len()));
            for (at, name) in members.associated() {
                code.item(format_args!("The element of `{}`.", example.parameters[at])).statement(format_args!("type {name}"));
            }
            code.item("Makes that block.").statement(constructor(example, &members.elements("Self"), scope));
        });
}

fn write_impl(
    code: &mut Writer,
    members: &Members<'_>,
    types: &[Type],
    (place, kernel, block): (usize, &BoundKernel<'_>, &str),
    scope: &Scope<'_>,
) {
    let types: Vec<_> = types.iter().map(|ty| scope.rust(ty)).collect();
    code.block(format_args!("impl {} for {}", members.trait_with(&types[1..]), types[0]), |code| {
        code.line(format_args!("const KERNEL: launch::Function = super::{};", kernel.constant));
        code.line(format_args!(
            "const PLACE: usize = {place};\ntype Arguments = arguments::{block};"
        ));
        for (at, name) in members.associated() {
            code.line(format_args!(
                "type {name} = {};",
                scope.rust(kernel.arguments[at].ty.element())
            ));
        }
        let body = format!("arguments::{block} {{ {} }}", kernel.parameters.join(", "));
        code.block(constructor(kernel, &[], scope), |code| code.line(body));
    });
}
