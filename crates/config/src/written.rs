//! Values that remember where the user wrote them.

use std::fmt;
use std::hash::{Hash, Hasher};

use kernelsmith_context::{Context, Variable};
use kernelsmith_model::diagnostic::Excerpt;
use kernelsmith_model::{Error, ErrorCode, Location, UnknownName};

/// Where a setting was made.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Builder,
    File(Location, Excerpt),
    Variable(Variable),
}

impl Origin {
    /// An error that points at the setting.
    pub fn error(&self, code: ErrorCode, title: impl Into<String>) -> Error {
        self.attach_to(Error::new(code, title))
    }

    pub fn mistake(&self, title: impl Into<String>) -> Error {
        self.error(ErrorCode::InvalidConfig, title)
    }

    /// The mistake of a setting that is none of the names that it may be.
    pub(crate) fn unknown_name(&self, unknown: &UnknownName) -> Error {
        self.mistake(unknown.problem()).help(unknown.help())
    }

    fn attach_to(&self, error: Error) -> Error {
        match self {
            Self::File(location, excerpt) => error.at(location.clone(), Some(excerpt.clone())),
            _ => error.note(format!("set by {self}")),
        }
    }

    /// Warns that the setting has no effect.
    pub(crate) fn warn(&self, context: &Context, text: &str) {
        warn_author(context, format!("{self}: {text}"));
    }

    pub fn location(&self) -> Option<&Location> {
        match self {
            Self::File(location, _) => Some(location),
            _ => None,
        }
    }
}

/// Warns of a mistake in the settings, unless the crate is a published one: its users cannot fix
/// the mistake, and the package may lack some of the author's files.
pub(crate) fn warn_author(context: &Context, text: String) {
    if !context.workspace.is_copy() {
        context.notice(text);
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Builder => f.write_str("build.rs"),
            Self::File(location, _) => location.fmt(f),
            Self::Variable(variable) => variable.fmt(f),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Written<T> {
    pub value: T,
    pub origin: Origin,
}

impl<T> Written<T> {
    pub fn in_builder(value: T) -> Self {
        Self { value, origin: Origin::Builder }
    }

    pub fn with<U>(&self, value: U) -> Written<U> {
        Written { value, origin: self.origin.clone() }
    }
}

/// Moving a line of the policy file must not change a cache key.
impl<T: Hash> Hash for Written<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.value.hash(state);
    }
}

/// Strings given to a builder method.
pub(crate) fn texts(values: impl IntoIterator<Item = impl fmt::Display>) -> Vec<Written<String>> {
    let mut texts = Vec::new();
    for value in values {
        texts.push(Written::in_builder(value.to_string()));
    }
    texts
}
