//! Tables of settings, merged in layers: the policy file, the builder, then the environment.

use kernelsmith_model::SortedMap;

/// A setting that a later layer can replace or add to.
pub(crate) trait Layer {
    fn overlay(&mut self, later: &Self);
    fn is_set(&self) -> bool;
}

/// The later value replaces the earlier.
impl<T: Clone> Layer for Option<T> {
    fn overlay(&mut self, later: &Self) {
        if later.is_some() {
            self.clone_from(later);
        }
    }

    fn is_set(&self) -> bool {
        self.is_some()
    }
}

/// The later values follow the earlier.
impl<T: Clone> Layer for Vec<T> {
    fn overlay(&mut self, later: &Self) {
        self.extend_from_slice(later);
    }

    fn is_set(&self) -> bool {
        !self.is_empty()
    }
}

/// The later value of each key replaces the earlier.
impl<K: Clone + Ord, V: Clone> Layer for SortedMap<K, V> {
    fn overlay(&mut self, later: &Self) {
        self.extend(later.clone());
    }

    fn is_set(&self) -> bool {
        !self.is_empty()
    }
}

/// A struct whose fields are the keys of a table in the policy file.
pub trait Table: Default {
    /// What a key can be restricted to: a backend, or a rule.
    type Scope: PartialEq + 'static;

    /// Each key, with the scopes that it applies to. An empty list means every scope.
    const KEYS: &[(&str, &[Self::Scope])];

    fn read_key(&mut self, key: &str, node: crate::file::Node<'_>);
    fn overlay(&mut self, later: &Self);
    fn keys_set(&self) -> Vec<&'static str>;

    fn keys_for(scope: &Self::Scope) -> Vec<&'static str> {
        let keys = Self::KEYS.iter().filter(|(_, only)| only.is_empty() || only.contains(scope));
        keys.map(|(key, _)| *key).collect()
    }

    /// The keys that are set, and do not apply to `scope`.
    fn keys_foreign_to(&self, scope: &Self::Scope) -> Vec<&'static str> {
        let known = Self::keys_for(scope);
        self.keys_set().into_iter().filter(|key| !known.contains(key)).collect()
    }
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

        impl $crate::Table for $name {
            type Scope = $scope;

            const KEYS: &[(&str, &[$scope])] =
                &[$((stringify!($field), &[$($(<$scope>::$only),*)?])),*];

            fn read_key(&mut self, key: &str, node: $crate::file::Node<'_>) {
                match key {
                    $(stringify!($field) => self.$field = node.read().unwrap_or_default(),)*
                    _ => {}
                }
            }

            fn overlay(&mut self, later: &Self) {
                $($crate::layer::Layer::overlay(&mut self.$field, &later.$field);)*
            }

            fn keys_set(&self) -> Vec<&'static str> {
                let keys = [$((stringify!($field), $crate::layer::Layer::is_set(&self.$field))),*];
                keys.into_iter().filter(|(_, is_set)| *is_set).map(|(key, _)| key).collect()
            }
        }
    };
}
pub(crate) use table;
