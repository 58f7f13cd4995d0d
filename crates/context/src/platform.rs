//! The host and target platforms, as plain values, so that any platform can be tested anywhere.

use std::env::consts::{ARCH, OS};
use std::fmt;

use crate::env::Env;
use crate::variables::{self, Role, Variable};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Platform {
    pub host: Triple,
    pub target: Triple,
}

impl Platform {
    /// Cargo's `HOST` and `TARGET`. Outside Cargo, both are this machine.
    pub fn of(env: &Env) -> Self {
        let host = env.text(&variables::HOST).map_or_else(Triple::this_machine, Triple);
        let target = env.text(&variables::TARGET).map_or_else(|| host.clone(), Triple);
        Self { host, target }
    }

    pub fn is_cross(&self) -> bool {
        self.host != self.target
    }
}

/// A Rust target triple, such as `x86_64-unknown-linux-gnu`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Triple(pub String);

impl Triple {
    /// The names that [`Triple::os`] gives, spelt as in `cfg(target_os)`.
    pub const SYSTEMS: &[&str] =
        &["android", "ios", "tvos", "macos", "windows", "linux", "freebsd"];

    fn this_machine() -> Self {
        Self(match OS {
            "windows" => format!("{ARCH}-pc-windows-msvc"),
            "macos" => format!("{ARCH}-apple-darwin"),
            "linux" => format!("{ARCH}-unknown-linux-gnu"),
            _ => format!("{ARCH}-unknown-{OS}"),
        })
    }

    pub fn arch(&self) -> &str {
        self.0.split('-').next().unwrap_or_default()
    }

    pub fn os(&self) -> &'static str {
        let triple = self.0.replace("darwin", "macos");
        for system in Self::SYSTEMS {
            if triple.contains(*system) {
                return system;
            }
        }
        "unknown"
    }

    pub fn is_windows(&self) -> bool {
        self.os() == "windows"
    }

    pub fn is_msvc(&self) -> bool {
        self.0.ends_with("-msvc")
    }
}

impl fmt::Display for Triple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Variable {
    /// The variable that names a target's C++ compiler, such as `CXX_aarch64_unknown_linux_gnu`.
    pub fn cxx_for(target: &Triple) -> Self {
        Self::setting(format!("CXX_{}", target.0.replace('-', "_")))
    }

    /// The spellings of one of the `cc` crate's variables, such as `AR`, the most specific first.
    pub fn of_cc(name: &str, role: Role, platform: &Platform) -> [Self; 4] {
        let triple = &platform.target.0;
        let side = if platform.is_cross() { "TARGET" } else { "HOST" };
        let variable = |name: String| Self { name: name.into(), role };
        [
            variable(format!("{name}_{triple}")),
            variable(format!("{name}_{}", triple.replace(['-', '.'], "_"))),
            variable(format!("{side}_{name}")),
            variable(name.to_owned()),
        ]
    }
}
