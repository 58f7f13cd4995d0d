//! The declarations of a `.gpu` file.

use kernelsmith_model::{SortedMap, SortedSet};

use super::names;
use crate::graph::{Declarations, Function, Parameter, VOID};

pub struct DeviceCode {
    /// The parameters of each kernel, by symbol.
    pub(super) kernels: SortedMap<String, Vec<Declared>>,
    /// The user's variables, by symbol.
    pub(super) variables: SortedMap<String, Declared>,
    /// The symbol of each kernel that `instantiate` asked for, by its short name.
    pub(super) instances: SortedMap<String, String>,
    /// The members of each struct and union, with those of its anonymous members, by tag.
    pub(super) records: SortedMap<String, Vec<Declared>>,
    pub(super) enums: SortedSet<String>,
    /// The text that defines each type, kernel and variable, to compare with that of another run.
    pub(super) definitions: SortedMap<String, String>,
}

/// A parameter, a member, a variable or a typedef.
pub(super) struct Declared {
    pub(super) name: String,
    /// The struct, union or enum that its type is made of, through pointers, arrays and typedefs.
    pub(super) tag: Option<String>,
    pub(super) has_pointer: bool,
}

impl DeviceCode {
    /// The kernels with the names of their parameters, and the instances.
    pub fn untyped(&self) -> Declarations {
        let mut found =
            Declarations { instances: self.instances.clone(), ..Declarations::default() };
        for (symbol, declarations) in &self.kernels {
            let mut parameters = Vec::new();
            for declared in declarations {
                parameters.push(Parameter { name: names::of_parameter(&declared.name), of: VOID });
            }
            let function = Function { parameters, returns: VOID, obstacle: None, location: None };
            found.functions.insert(symbol.clone(), function);
        }
        found
    }

    /// Whether `other` has all kernels and variables of this code, and defines nothing in another way.
    pub fn agrees_with(&self, other: &Self) -> bool {
        for (name, ours) in &self.definitions {
            if other.definitions.get(name).is_some_and(|theirs| theirs != ours) {
                return false;
            }
        }
        let is_in_other = |symbol: &String| other.definitions.contains_key(&names::stable(symbol));
        self.kernels.keys().all(is_in_other) && self.variables.keys().all(is_in_other)
    }
}
