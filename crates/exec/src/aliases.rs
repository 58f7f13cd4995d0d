//! Names for the folders that are in another place on every machine, such as a toolkit's headers.

use std::path::Path;

use kernelsmith_model::impl_binary;

/// Pairs of a real folder and its alias, each with a `/` at its end. An alias looks like an absolute
/// path, `/<cuda-include>/`, so that a compiler leaves it as it is. The first that fits is taken.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Aliases(Vec<(String, String)>);

impl_binary!(Aliases(_));

impl Aliases {
    /// The name of the alias for Cargo's `OUT_DIR`.
    pub const OUT_DIR: &str = "OUT_DIR";

    /// Windows' paths are spelt in too many ways to be found in a text, so they get no alias.
    pub fn add(&mut self, name: &str, folder: &Path) {
        if let Ok(real) = folder.canonicalize()
            && let Some(real) = real.to_str()
            && real.starts_with('/')
        {
            self.0.push((format!("{real}/"), format!("/<{name}>/")));
        }
    }

    /// The alias of an absolute path in any spelling.
    pub fn of(&self, file: &str) -> Option<String> {
        let file = Path::new(file);
        if !file.is_absolute() {
            return None;
        }
        let real = file.canonicalize().ok()?;
        let real = real.to_str()?;
        for (folder, alias) in &self.0 {
            if let Some(below) = real.strip_prefix(folder.as_str()) {
                return Some(format!("{alias}{below}"));
            }
        }
        None
    }

    /// `text` with aliases in place of the real folders.
    pub fn hide(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (folder, alias) in &self.0 {
            text = text.replace(folder.as_str(), alias);
        }
        text
    }

    /// The reverse of [`hide`](Self::hide).
    pub fn reveal(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (folder, alias) in &self.0 {
            text = text.replace(alias.as_str(), folder);
        }
        text
    }

    /// The real folders that are elsewhere in `now`. `OUT_DIR` is left out: a compiler names its own
    /// intermediate files there, to no effect.
    pub(crate) fn moved(&self, now: &Self) -> Vec<&str> {
        let mut moved = Vec::new();
        for pair @ (folder, alias) in &self.0 {
            if !now.0.contains(pair) && !alias.contains(Self::OUT_DIR) {
                moved.push(folder.as_str());
            }
        }
        moved
    }
}
