//! Follows a kernel into another module.
//!
//! The modules of another build's files are named after those, so two versions of a library seldom
//! agree in them: one has another file name, is stripped, or has moved a kernel to a new source.

use std::collections::HashMap;

use kernelsmith::Backend;

use super::{KernelKey, Side};

/// What must be the same of two kernels.
type Identity<'a> = (&'a str, Backend, &'a str, &'a str);

impl Side {
    /// Gives each kernel that `after` has in another module the key that it has there.
    pub(super) fn move_as(&mut self, after: &Self) {
        // A kernel that several sources have stays with its own.
        self.move_by(after, |module| module.split_once('/').map_or("", |(_, source)| source));
        self.move_by(after, |_| "");
    }

    /// `part` is what must stay of the name of a kernel's module.
    fn move_by(&mut self, after: &Self, part: fn(&str) -> &str) {
        let gone = only_in(self, after, part);
        let new = only_in(after, self, part);
        let mut moves = HashMap::new();
        for (identity, old_keys) in &gone {
            if let ([old], Some([new])) = (&old_keys[..], new.get(identity).map(Vec::as_slice)) {
                moves.insert((*old).clone(), (*new).clone());
            }
        }
        let kernels = std::mem::take(&mut self.kernels).into_iter();
        self.kernels =
            kernels.map(|(key, figures)| (moves.remove(&key).unwrap_or(key), figures)).collect();
    }
}

/// The kernels of `side` that `other` lacks.
fn only_in<'a>(
    side: &'a Side,
    other: &Side,
    part: fn(&str) -> &str,
) -> HashMap<Identity<'a>, Vec<&'a KernelKey>> {
    let mut found = HashMap::<_, Vec<_>>::new();
    for key in side.kernels.keys().filter(|key| !other.kernels.contains_key(key)) {
        let identity = (&*key.kernel, key.backend, &*key.target, part(&key.module));
        found.entry(identity).or_default().push(key);
    }
    found
}
