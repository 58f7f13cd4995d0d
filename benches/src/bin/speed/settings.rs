//! What a setting adds to a build of candle-kernels.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Result;
use crate::arena::{Arena, OURS, Timed};
use crate::table::{Comparison, in_rounds, print_middle};

const MANIFEST: &str = r#"[package]
name = "user"
edition = "2024"
[workspace]
[dependencies]
cudarc = { version = "0.19", default-features = false, features = ["std", "driver", "nvrtc", "dynamic-loading", "cuda-12080"] }
"#;

/// Two copies of the crate, with a setting and without it. They are timed in turn.
struct Pair<'a> {
    arena: &'a Arena,
    roots: [PathBuf; 2],
}

impl<'a> Pair<'a> {
    fn new(arena: &'a Arena, name: &str, policies: [&str; 2]) -> Result<Self> {
        let copy = |side: usize| -> Result<_> {
            let root = arena.candle(&format!("{name}-{side}"))?;
            fs::write(root.join("kernelsmith.toml"), policies[side])?;
            fs::write(root.join("Cargo.toml"), MANIFEST)?;
            Ok(root)
        };
        Ok(Self { arena, roots: [copy(0)?, copy(1)?] })
    }

    fn round(
        &self,
        case: &'static str,
        time: impl Fn(&Path) -> Result<Timed>,
    ) -> Result<Comparison> {
        Ok(Comparison::new(case, &time(&self.roots[0])?, "without", &time(&self.roots[1])?))
    }

    fn cold(&self, case: &'static str) -> Result {
        let cold = |root: &Path| {
            self.arena.clear_cache();
            self.arena.script(OURS, root)
        };
        in_rounds(|| Ok(vec![self.round(case, cold)?]))
    }

    /// The first round fills the caches, and is not counted.
    fn warm(
        &self,
        case: &'static str,
        count: usize,
        time: impl Fn(&Path) -> Result<Timed>,
    ) -> Result {
        self.round(case, &time)?;
        print_middle((0..count).map(|_| self.round(case, &time)).collect::<Result<_>>()?);
        Ok(())
    }
}

pub fn bindings(arena: &Arena) -> Result {
    // Both sides have cudarc's `load` functions.
    let pair = Pair::new(arena, "bindings", ["cudarc = true\nbindings = true", "cudarc = true"])?;
    pair.cold("with `bindings`, cold")?;
    let for_one_target = "cudarc = true\nbindings = true\ncuda.targets = ['sm_90']";
    let listed = Pair::new(arena, "listed", [for_one_target, "cudarc = true"])?;
    listed.cold("the same with one target in the settings")?;
    // Incremental compilation is off, so all of the generated code is checked each time.
    pair.warm("with `bindings`, `cargo check`", 3, |root| {
        arena.script(OURS, root)?;
        fs::write(
            root.join("src/lib.rs"),
            "include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));",
        )?;
        let mut cargo = Command::new("cargo");
        cargo.arg("check").current_dir(root).env("CARGO_INCREMENTAL", "0");
        Timed::wall(cargo.env("OUT_DIR", arena.out_dir()))
    })
}

/// The other two rules about threads are on by default.
pub fn threads(arena: &Arena) -> Result {
    let all =
        "lints = { index-overflow = 'warn', uncoalesced-access = 'warn', bank-conflict = 'warn' }";
    Pair::new(arena, "threads", [all, ""])?.cold("with all rules about threads, cold")
}
