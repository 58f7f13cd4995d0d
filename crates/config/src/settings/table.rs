//! Tables of settings, merged in layers: the policy file, the builder, then the environment.

use kernelsmith_model::SortedMap;

use crate::document::{Node, Read};

/// The value of one key, which a later layer can replace or add to.
pub(crate) trait Setting {
    /// A value with a mistake leaves the key unset.
    fn read_from(&mut self, node: Node<'_>);
    fn overlay(&mut self, later: &Self);
    fn is_set(&self) -> bool;
}

/// The later value replaces the earlier.
impl<T: Clone + Read> Setting for Option<T> {
    fn read_from(&mut self, node: Node<'_>) {
        *self = T::read(node);
    }

    fn overlay(&mut self, later: &Self) {
        if let Some(value) = later {
            *self = Some(value.clone());
        }
    }

    fn is_set(&self) -> bool {
        self.is_some()
    }
}

/// The later values follow the earlier.
impl<T: Clone + Read> Setting for Vec<T> {
    fn read_from(&mut self, node: Node<'_>) {
        if let Some(values) = Self::read(node) {
            *self = values;
        }
    }

    fn overlay(&mut self, later: &Self) {
        for value in later {
            self.push(value.clone());
        }
    }

    fn is_set(&self) -> bool {
        !self.is_empty()
    }
}

/// The later value of each key replaces the earlier.
impl<K: Clone + Ord, V: Clone> Setting for SortedMap<K, V>
where
    Self: Read,
{
    fn read_from(&mut self, node: Node<'_>) {
        if let Some(entries) = Self::read(node) {
            *self = entries;
        }
    }

    fn overlay(&mut self, later: &Self) {
        for (key, value) in later.as_slice() {
            self.insert(key.clone(), value.clone());
        }
    }

    fn is_set(&self) -> bool {
        !self.is_empty()
    }
}

/// A struct whose fields are the keys of a table in the policy file.
pub trait Table: Default {
    /// What a key can be restricted to: a backend, or a rule.
    type Scope: PartialEq + 'static;

    const KEYS: &[&str];
    /// For each of [`KEYS`](Self::KEYS), the scopes that it applies to. An empty list means every scope.
    const SCOPES: &[&[Self::Scope]];

    /// Does nothing for a key that is not the table's.
    fn read_key(&mut self, key: &str, node: Node<'_>);
    fn overlay(&mut self, later: &Self);
    fn keys_set(&self) -> Vec<&'static str>;

    fn keys_for(scope: &Self::Scope) -> Vec<&'static str> {
        keys_in_scope(Self::KEYS, Self::SCOPES, scope)
    }

    fn takes(scope: &Self::Scope, key: &str) -> bool {
        Self::keys_for(scope).contains(&key)
    }

    /// The keys that are set, and do not apply to `scope`.
    fn keys_foreign_to(&self, scope: &Self::Scope) -> Vec<&'static str> {
        keys_without(&self.keys_set(), &Self::keys_for(scope))
    }

    /// Reads a table that may have `keys`, which are some of this type's.
    fn read_table(node: Node<'_>, keys: &[&'static str]) -> Option<Self> {
        let mut table = Self::default();
        node.visit_fields("key", keys, &mut |key, value| table.read_key(key, value))?;
        Some(table)
    }
}

fn keys_in_scope<S: PartialEq>(
    keys: &[&'static str],
    scopes: &[&[S]],
    scope: &S,
) -> Vec<&'static str> {
    let mut applying = Vec::new();
    for at in 0..keys.len() {
        if scopes[at].is_empty() || scopes[at].contains(scope) {
            applying.push(keys[at]);
        }
    }
    applying
}

pub(crate) fn keys_without(keys: &[&'static str], unwanted: &[&str]) -> Vec<&'static str> {
    let mut kept = Vec::new();
    for key in keys {
        if !unwanted.contains(key) {
            kept.push(*key);
        }
    }
    kept
}

/// Those of `keys` whose place in `is_chosen` is true.
pub(super) fn keys_where(keys: &[&'static str], is_chosen: &[bool]) -> Vec<&'static str> {
    let mut chosen = Vec::new();
    for at in 0..keys.len() {
        if is_chosen[at] {
            chosen.push(keys[at]);
        }
    }
    chosen
}

/// Declares a struct and its [`Table`], so that a new setting is one line and its builder method.
/// A key marked `=> [A, B]` applies to those scopes alone.
/// With `as JSON`, the struct also has `values`, which lists each key with its value.
macro_rules! table {
    (
        $(#[$meta:meta])*
        $vis:vis struct $name:ident for $scope:ty as JSON {
            $($(#[$field_meta:meta])* $field:ident: $type:ty $(=> [$($only:ident),*])?,)*
        }
    ) => {
        table! {
            $(#[$meta])*
            $vis struct $name for $scope {
                $($(#[$field_meta])* $field: $type $(=> [$($only),*])?,)*
            }
        }

        impl $name {
            fn values(&self) -> Vec<(&'static str, &dyn kernelsmith_model::json::ToJson)> {
                vec![$((stringify!($field), &self.$field)),*]
            }
        }
    };
    (
        $(#[$meta:meta])*
        $vis:vis struct $name:ident for $scope:ty {
            $($(#[$field_meta:meta])* $field:ident: $type:ty $(=> [$($only:ident),*])?,)*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default)]
        $vis struct $name {
            $($(#[$field_meta])* pub $field: $type,)*
        }

        impl $crate::settings::table::Table for $name {
            type Scope = $scope;

            const KEYS: &[&str] = &[$(stringify!($field)),*];
            const SCOPES: &[&[$scope]] = &[$(&[$($(<$scope>::$only),*)?]),*];

            fn read_key(&mut self, key: &str, node: $crate::document::Node<'_>) {
                use $crate::settings::table::Setting;
                match key {
                    $(stringify!($field) => self.$field.read_from(node),)*
                    _ => {}
                }
            }

            fn overlay(&mut self, later: &Self) {
                use $crate::settings::table::Setting;
                $(self.$field.overlay(&later.$field);)*
            }

            fn keys_set(&self) -> Vec<&'static str> {
                use $crate::settings::table::{Setting, keys_where};
                keys_where(Self::KEYS, &[$(self.$field.is_set()),*])
            }
        }
    };
}
pub(super) use table;
