//! Collects errors, so that the user gets all of them at once.

use kernelsmith_model::{Error, Result};

#[derive(Default)]
pub(crate) struct Mistakes(Vec<Error>);

impl Mistakes {
    pub(crate) fn add(&mut self, error: Error) {
        self.0.push(error);
    }

    pub(crate) fn add_all(&mut self, mut errors: Vec<Error>) {
        self.0.append(&mut errors);
    }

    /// The value of `result`. Its error is added.
    pub(crate) fn value_of<T>(&mut self, result: Result<T>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                self.add(error);
                None
            }
        }
    }

    /// Adds the error of `result`, if it has one.
    pub(crate) fn check(&mut self, result: Result<()>) {
        self.value_of(result);
    }

    /// All the errors as one, if there are any.
    pub(crate) fn finish(self) -> Result<()> {
        Error::all(self.0)
    }
}
