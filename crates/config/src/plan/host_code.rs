//! What a linked source takes from the crate that it becomes part of.

use kernelsmith_context::{Context, Platform, Role, Variable, variables};

use crate::config::Config;

#[derive(Clone, Debug, Default, Hash)]
pub struct HostCode {
    /// `None` outside Cargo, where the compiler's default stands.
    pub optimisation: Option<Optimisation>,
    /// Differs between any two builds that can be linked into one program.
    pub scope: String,
    /// Set if the source has no device code, and goes to the host's compiler: `host = true`.
    pub language: Option<HostLanguage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum HostLanguage {
    C,
    Cpp,
}

impl HostLanguage {
    pub(super) fn of(path: &str) -> Option<Self> {
        let (_, extension) = path.rsplit_once('.')?;
        match extension.to_ascii_lowercase().as_str() {
            "c" if extension == "c" => Some(Self::C),
            "c" | "cc" | "cpp" | "cxx" | "c++" => Some(Self::Cpp),
            _ => None,
        }
    }

    /// The variables that may name the compiler, of which the first that is set counts.
    pub fn compiler_variables(self, platform: &Platform) -> [Variable; 4] {
        Variable::of_cc(if self == Self::C { "CC" } else { "CXX" }, Role::Setting, platform)
    }

    /// The variables that give the compiler more flags.
    pub fn flag_variables(self, platform: &Platform) -> [Variable; 4] {
        Variable::of_cc(if self == Self::C { "CFLAGS" } else { "CXXFLAGS" }, Role::Flags, platform)
    }
}

/// The `opt-level` of a Cargo profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Optimisation {
    Off,
    Basic,
    Usual,
    Full,
    Size,
}

impl HostCode {
    pub(super) fn of(context: &Context, config: &Config, language: Option<HostLanguage>) -> Self {
        let text = |variable: &Variable| context.env.text(variable).unwrap_or_default();
        let optimisation = match text(&variables::OPT_LEVEL).as_str() {
            // Exported objects serve every profile.
            _ if config.export.write => Some(Optimisation::Full),
            "0" => Some(Optimisation::Off),
            "1" => Some(Optimisation::Basic),
            "2" => Some(Optimisation::Usual),
            "3" => Some(Optimisation::Full),
            "s" | "z" => Some(Optimisation::Size),
            _ => None,
        };
        let package = text(&variables::PACKAGE_NAME);
        let version = text(&variables::PACKAGE_VERSION);
        let scope = format!("{package} {} {}", series(&version), config.name);
        Self { optimisation, scope, language }
    }
}

impl Optimisation {
    /// For GCC and clang.
    pub fn flag(self) -> &'static str {
        match self {
            Self::Off => "-O0",
            Self::Basic => "-O1",
            Self::Usual => "-O2",
            Self::Full => "-O3",
            Self::Size => "-Os",
        }
    }

    pub fn msvc_flag(self) -> &'static str {
        match self {
            Self::Off => "/Od",
            Self::Basic | Self::Size => "/O1",
            Self::Usual | Self::Full => "/O2",
        }
    }
}

/// The part of a version that its compatible versions share, of which Cargo links only one.
fn series(version: &str) -> &str {
    let after_zeros = version.trim_start_matches("0.");
    let rest = after_zeros.find('.').map_or("", |dot| &after_zeros[dot..]);
    &version[..version.len() - rest.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compatible_versions_are_one_series() {
        assert_eq!(
            ["1.2.3", "10.0.1", "0.11.1", "0.0.4"].map(series),
            ["1", "10", "0.11", "0.0.4"]
        );
    }
}
