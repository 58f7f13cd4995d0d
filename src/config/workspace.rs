//! Where the crate is, and how paths are spelt so that they mean the same in every checkout.
//!
//! A *portable* path is relative to the crate's root, or starts with `$OUT_DIR`, or is absolute.

use std::path::{Component, Path, PathBuf};

const OUT_DIR: &str = "$OUT_DIR";

#[derive(Clone, Debug)]
pub(crate) struct Workspace {
    /// The folder of Cargo.toml. Compilers run there.
    pub(crate) root: PathBuf,
    pub(crate) out_dir: PathBuf,
    /// `root` with its links followed, as compilers see their working directory.
    real_root: PathBuf,
}

impl Workspace {
    pub(crate) fn new(root: PathBuf, out_dir: PathBuf) -> Self {
        let real_root = root.canonicalize().unwrap_or_else(|_| root.clone());
        Self { root, out_dir, real_root }
    }

    pub(crate) fn portable(&self, path: impl AsRef<Path>) -> String {
        let path = path.as_ref();
        let path = match path.strip_prefix(&self.out_dir) {
            Ok(below) => &Path::new(OUT_DIR).join(below),
            Err(_) => path
                .strip_prefix(&self.root)
                .or_else(|_| path.strip_prefix(&self.real_root))
                .unwrap_or(path),
        };
        spell(path.components().filter(|part| *part != Component::CurDir))
    }

    /// As [`portable`](Self::portable), and without `a/..`, so that a header has one name in
    /// messages however it was included. Not for opening files: `a` may be a link.
    pub(crate) fn tidy(&self, path: impl AsRef<Path>) -> String {
        let portable = self.portable(path);
        let mut parts = Vec::new();
        for part in Path::new(&portable).components() {
            match (part, parts.last()) {
                (Component::ParentDir, Some(Component::Normal(_))) => drop(parts.pop()),
                _ => parts.push(part),
            }
        }
        spell(parts)
    }

    /// The absolute path that `portable` stands for.
    pub(crate) fn resolve(&self, portable: &str) -> PathBuf {
        self.root.join(self.argument(portable))
    }

    /// `portable` as a compiler is given it: relative where it can be, so that `__FILE__` and
    /// messages are the same in every checkout.
    pub(crate) fn argument(&self, portable: &str) -> PathBuf {
        match Path::new(portable).strip_prefix(OUT_DIR) {
            Ok(below) => self.out_dir.join(below),
            Err(_) if portable.starts_with(['-', '@']) => Path::new(".").join(portable),
            Err(_) => portable.into(),
        }
    }

    pub(crate) fn is_generated(portable: &str) -> bool {
        portable.starts_with(OUT_DIR)
    }

    /// `text` with `OUT_DIR` by its name, so that it can be replayed under another.
    pub(crate) fn portable_text(&self, text: &str) -> String {
        text.replace(&*self.out_dir.to_string_lossy(), OUT_DIR)
    }

    /// The reverse of [`portable_text`](Self::portable_text).
    pub(crate) fn local_text(&self, text: &str) -> String {
        text.replace(OUT_DIR, &self.out_dir.to_string_lossy())
    }

    /// Whether Cargo can be told to watch all of `folder`. One that holds the crate or the build's
    /// own output changes with every build.
    pub(crate) fn is_watchable(&self, folder: &Path) -> bool {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = real(folder);
        !self.real_root.starts_with(&folder) && !real(&self.out_dir).starts_with(&folder)
    }

    /// Whether Cargo fetched the crate: from a registry, from git or into a vendor folder.
    pub(crate) fn is_dependency(&self) -> bool {
        self.root.join(".cargo-checksum.json").exists()
            || self.root.ancestors().any(|folder| folder.join(".cargo-ok").exists())
    }

    /// Whether the crate went through `cargo package`, and so has left its workspace.
    pub(crate) fn is_packaged(&self) -> bool {
        ["Cargo.toml.orig", ".cargo-checksum.json"].iter().any(|mark| self.root.join(mark).exists())
    }
}

fn spell<'a>(parts: impl IntoIterator<Item = Component<'a>>) -> String {
    let path: PathBuf = parts.into_iter().collect();
    match path.to_string_lossy() {
        text if text.is_empty() => ".".to_owned(),
        text if cfg!(windows) => text.replace('\\', "/"),
        text => text.into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_in_the_crate_and_in_out_dir_lose_their_place_and_get_it_back() {
        let workspace = Workspace::new("/app".into(), "/app/target/out".into());
        for (path, portable) in [
            ("/app/kernels/./k.cu", "kernels/k.cu"),
            ("/app/target/out/gen.cu", "$OUT_DIR/gen.cu"),
            ("/app/../common/h.cuh", "../common/h.cuh"),
            ("/usr/include/math.h", "/usr/include/math.h"),
        ] {
            assert_eq!(workspace.portable(path), portable);
            assert_eq!(workspace.resolve(portable), Path::new(path));
        }
        assert_eq!(workspace.tidy("kernels/a/../../../h.cuh"), "../h.cuh");
    }
}
