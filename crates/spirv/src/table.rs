//! A map from a module's ids to values.

use crate::module::Module;
use crate::words::Id;

/// It is indexed by the position of each id's definition, so sparse ids cost no memory.
pub(crate) struct IdTable<'a, T> {
    module: &'a Module<'a>,
    values: Vec<Option<T>>,
}

impl<'a, T> IdTable<'a, T> {
    pub(crate) const fn new(module: &'a Module<'a>) -> Self {
        Self { module, values: Vec::new() }
    }

    pub(crate) fn get(&self, id: Id) -> Option<&T> {
        let at = self.module.position(id)?;
        if at < self.values.len() { self.values[at].as_ref() } else { None }
    }

    /// Does nothing for an id that the module does not define.
    pub(crate) fn set(&mut self, id: Id, value: T) {
        let Some(at) = self.module.position(id) else { return };
        while self.values.len() <= at {
            self.values.push(None);
        }
        self.values[at] = Some(value);
    }
}
