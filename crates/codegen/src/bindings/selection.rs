//! The method of a family that chooses its kernel at run time, and so needs no bound.

use std::fmt::Write;

use super::bound::BoundKernel;
use super::family;
use super::launches::Method;
use super::members::{Column, Members};
use super::names::{self, Names, quoted};
use super::pool::Scope;
use crate::expr::{List, ToExpr};
use crate::variants::tuple;
use crate::writer::Writer;

/// Before the name of an element that follows no parameter, to make it a parameter of the method.
const ELEMENT: &str = "ElementOf";

pub(super) fn write(
    code: &mut Writer,
    members: &Members<'_>,
    name: &str,
    kernels: &[BoundKernel<'_>],
    scope: &Scope<'_>,
) {
    let Some(example) = family::first_member(members, kernels) else { return };
    let family = members.family;
    let mut generics = family.parameters.clone();
    for column in &members.columns {
        if let Column::Associated(name) = column {
            generics.push(format!("{ELEMENT}{name}"));
        }
    }
    let mut taken = Names::without(&["stream", "config"]);
    for parameter in &example.parameters {
        taken.reserve(parameter);
    }
    let mut operations = Vec::new();
    for operation in &family.operations {
        operations.push(taken.unique(&names::bare_snake(operation)));
    }

    let mut choice = String::new();
    for (types, arms) in &arms_by_types(members, kernels, scope) {
        let result = match &arms[..] {
            [(_, place)] if family.operations.is_empty() => format!("Some({place})"),
            _ => {
                let mut text = String::new();
                for (words, place) in arms {
                    write!(text, "{words} => Some({place}), ").ok();
                }
                format!("match {} {{ {text}_ => None }}", tuple(&operations))
            }
        };
        write!(
            choice,
            "if launch::is::<{}, {types}>() {{\n    {result}\n}} else ",
            tuple(&generics)
        )
        .ok();
    }
    let mut type_names = List::default();
    for generic in &generics {
        type_names.push(format_args!("::core::any::type_name::<{generic}>()"));
    }
    let place = taken.unique("place");
    let prelude = format!(
        "let Some({place}) = ({choice}{{\n    None\n}}) else {{\n    \
         return Err(launch::no_member({}, &[{}], &[{type_names}]));\n}};\n",
        family.name.to_expr(),
        operations.join(", "),
    );

    let first = family.parameters.first().map_or("", String::as_str);
    let pattern = quoted(&family.pattern.value);
    let method = Method {
        doc: format!(
            "Launches the kernel {pattern} that is chosen at run time, or fails if there is none."
        ),
        name: if generics.is_empty() {
            name.to_owned()
        } else {
            format!("{name}<{}>", generics.join(", "))
        },
        operations,
        prelude,
        place,
        elements: members.elements_with(first, ELEMENT),
    };
    method.write(code, example, scope);
}

/// The pattern of a member's operations, and the member's index among the module's kernels.
type Arm = (String, usize);

/// The members that each tuple of types has.
fn arms_by_types(
    members: &Members<'_>,
    kernels: &[BoundKernel<'_>],
    scope: &Scope<'_>,
) -> Vec<(String, Vec<Arm>)> {
    let mut groups: Vec<(String, Vec<Arm>)> = Vec::new();
    for member in &members.kernels {
        let Some(place) = family::index_of(&member.name, kernels) else { continue };
        let mut types = Vec::new();
        for ty in &member.types {
            types.push(scope.rust(ty));
        }
        for (index, column) in members.columns.iter().enumerate() {
            if matches!(column, Column::Associated(_)) {
                types.push(scope.rust(kernels[place].arguments[index].ty.element()));
            }
        }
        let mut words = Vec::new();
        for word in &member.operations {
            words.push(word.to_expr().to_string());
        }
        let types = tuple(&types);
        let arm = (tuple(&words), place);
        match groups.iter_mut().find(|(known, _)| *known == types) {
            Some((_, arms)) => arms.push(arm),
            None => groups.push((types, vec![arm])),
        }
    }
    groups
}
