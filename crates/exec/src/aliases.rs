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
        let real = folder.canonicalize().ok();
        if let Some(real) = real.as_deref().and_then(Path::to_str).filter(|it| it.starts_with('/'))
        {
            self.0.push((format!("{real}/"), format!("/<{name}>/")));
        }
    }

    /// The alias of an absolute path in any spelling.
    pub fn of(&self, file: &str) -> Option<String> {
        let real = Some(Path::new(file)).filter(|it| it.is_absolute())?.canonicalize().ok()?;
        let real = real.to_str()?;
        self.0.iter().find_map(|(folder, alias)| Some(alias.clone() + real.strip_prefix(folder)?))
    }

    pub fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (folder, alias)| text.replace(folder, alias))
    }

    pub fn reveal(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (folder, alias)| text.replace(alias, folder))
    }

    /// The real folders that are elsewhere in `now`. `OUT_DIR` is left out: a compiler names its own
    /// intermediate files there, to no effect.
    pub fn moved<'a>(&'a self, now: &'a Self) -> impl Iterator<Item = &'a str> {
        let moved = self.0.iter().filter(|pair| !now.0.contains(pair));
        moved.filter(|(_, alias)| !alias.contains(Self::OUT_DIR)).map(|(folder, _)| folder.as_str())
    }
}
