//! What code is built for.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use crate::{named_enum, stored_as_text};

/// A GPU, or an environment that takes portable code.
///
/// Targets of one family are ordered by generation. Targets of different families are unordered:
///
/// ```
/// use kernelsmith::Target;
///
/// let target = |text: &str| text.parse::<Target>().unwrap();
/// assert!(target("sm_100") > target("sm_90a"));
/// assert_eq!(target("12.0"), target("sm_120"));
/// assert_eq!(target("gfx90a").partial_cmp(&target("sm_80")), None);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// `sm_90`, `sm_90a` or `compute_80`.
    Cuda(CudaTarget),
    /// `gfx90a` or `gfx90a:xnack-`.
    Amd(AmdTarget),
    /// `spirv64`: SPIR-V for OpenCL and Level Zero.
    Spirv64,
    /// `vulkan1.0` and later, by minor version.
    Vulkan(u8),
    /// `msl`: Metal source, translated from another language.
    Msl,
    /// `macos`, `ios` and the like.
    Apple(ApplePlatform),
    /// `source`: the source itself, for the driver to compile.
    Source,
    /// `all`: an image that holds the code for all targets of its module.
    All,
}

/// An NVIDIA architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CudaTarget {
    /// The compute capability times ten: 90 for 9.0.
    pub capability: u32,
    /// The feature set that the suffix selects: none, `f` or `a`.
    pub features: CudaFeatures,
    /// Whether the target is `compute_80` and not `sm_80`: PTX, with no machine code.
    pub ptx_only: bool,
}

/// Which GPUs can run code for a [`CudaTarget`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CudaFeatures {
    /// No suffix: its PTX runs on every later GPU.
    Portable,
    /// `f`: later GPUs of the same family.
    Family,
    /// `a`: this architecture alone.
    Architecture,
}

/// An AMD processor and its target features.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AmdTarget {
    /// Major version, minor version and stepping: (9, 0, 10) for `gfx90a`.
    version: (u32, u32, u32),
    id: String,
}

named_enum! {
    /// An Apple platform.
    pub enum ApplePlatform as "platform" {
        /// macOS.
        MacOs = "macos",
        /// iOS.
        Ios = "ios",
        /// The iOS simulator.
        IosSimulator = "ios-simulator",
        /// tvOS.
        TvOs = "tvos",
        /// The tvOS simulator.
        TvOsSimulator = "tvos-simulator",
    }
}

impl Target {
    /// Whether code for this target runs on a GPU that `gpu` would be built for.
    #[doc(hidden)]
    pub fn serves(&self, gpu: &Self) -> bool {
        match (self, gpu) {
            (Self::Cuda(code), Self::Cuda(gpu)) => code.runs_on(gpu.capability),
            (Self::Amd(code), Self::Amd(gpu)) => {
                code.id.split(':').all(|part| gpu.id.split(':').any(|other| other == part))
            }
            (Self::Vulkan(code), Self::Vulkan(driver)) => code <= driver,
            _ => self == gpu,
        }
    }

    /// The CUDA target of a compute capability: `sm_80` for 80. Useful in comparisons.
    pub const fn sm(capability: u32) -> Self {
        Self::Cuda(CudaTarget::sm(capability))
    }

    /// `text` is in lower case.
    fn parse(text: &str) -> Option<Self> {
        if let Some(target) = CudaTarget::parse(text) {
            return Some(Self::Cuda(target));
        }
        if let Some(target) = AmdTarget::parse(text) {
            return Some(Self::Amd(target));
        }
        if let Some(minor) = text.strip_prefix("vulkan1.") {
            return Some(Self::Vulkan(digits(minor)?.try_into().ok()?));
        }
        match text {
            "spirv64" => Some(Self::Spirv64),
            "msl" => Some(Self::Msl),
            "source" => Some(Self::Source),
            "all" => Some(Self::All),
            _ => Some(Self::Apple(text.parse().ok()?)),
        }
    }

    /// `all` without duplicates, in the order of first appearance.
    #[doc(hidden)]
    pub fn distinct(all: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut distinct = Vec::new();
        for target in all {
            if !distinct.contains(&target) {
                distinct.push(target);
            }
        }
        distinct
    }
}

impl CudaTarget {
    /// The portable machine-code target of a compute capability: `sm_90` for 90.
    pub const fn sm(capability: u32) -> Self {
        Self { capability, features: CudaFeatures::Portable, ptx_only: false }
    }

    #[doc(hidden)]
    pub const fn machine_code(self) -> Self {
        Self { ptx_only: false, ..self }
    }

    #[doc(hidden)]
    pub const fn ptx(self) -> Self {
        Self { ptx_only: true, ..self }
    }

    /// Whether a GPU of this compute capability can run code for this target.
    #[doc(hidden)]
    pub const fn runs_on(self, gpu: u32) -> bool {
        let is_same_family = gpu / 10 == self.capability / 10;
        gpu >= self.capability
            && match self.features {
                CudaFeatures::Portable => self.ptx_only || is_same_family,
                CudaFeatures::Family => is_same_family,
                CudaFeatures::Architecture => gpu == self.capability,
            }
    }

    /// Reads `sm_90`, `compute_90`, `90` and `9.0`, each also with a suffix.
    fn parse(text: &str) -> Option<Self> {
        let (ptx_only, text) = match text.strip_prefix("compute_") {
            Some(rest) => (true, rest),
            None => (false, text.strip_prefix("sm_").unwrap_or(text)),
        };
        let (features, number) = match (text.strip_suffix('a'), text.strip_suffix('f')) {
            (Some(number), _) => (CudaFeatures::Architecture, number),
            (_, Some(number)) => (CudaFeatures::Family, number),
            _ => (CudaFeatures::Portable, text),
        };
        let capability = match number.split_once('.') {
            Some((major, minor)) if minor.len() == 1 => digits(major)? * 10 + digits(minor)?,
            Some(_) => return None,
            None => digits(number)?,
        };
        (capability >= 20).then_some(Self { capability, features, ptx_only })
    }
}

impl AmdTarget {
    /// The name without features: `gfx90a` for `gfx90a:xnack-`.
    pub fn processor(&self) -> &str {
        self.id.split(':').next().unwrap_or(&self.id)
    }

    /// Major version, minor version and stepping: (9, 0, 10) for `gfx90a`.
    pub const fn version(&self) -> (u32, u32, u32) {
        self.version
    }

    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split(':');
        let number = parts.next()?.strip_prefix("gfx")?;
        let is_feature = |part: &str| {
            let name = part.strip_suffix(['+', '-']).unwrap_or_default();
            !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_lowercase())
        };
        let version = if let Some(family) = number.strip_suffix("-generic") {
            let (major, minor) = family.split_once('-').unwrap_or((family, "0"));
            (digits(major)?, digits(minor)?, 0)
        } else {
            let (major, rest) = number.split_at_checked(number.len().checked_sub(2)?)?;
            let mut rest = rest.chars().map(|digit| digit.to_digit(16));
            (digits(major)?, rest.next()??, rest.next()??)
        };
        parts.all(is_feature).then(|| Self { version, id: text.to_owned() })
    }
}

fn digits(text: &str) -> Option<u32> {
    let plain = text.len() <= 4 && text.bytes().all(|byte| byte.is_ascii_digit());
    if plain { text.parse().ok() } else { None }
}

impl FromStr for Target {
    type Err = BadTarget;

    fn from_str(written: &str) -> Result<Self, BadTarget> {
        Self::parse(&written.trim().to_ascii_lowercase())
            .ok_or_else(|| BadTarget(written.to_owned()))
    }
}

impl FromStr for CudaTarget {
    type Err = BadTarget;

    fn from_str(written: &str) -> Result<Self, BadTarget> {
        match written.parse()? {
            Target::Cuda(target) => Ok(target),
            _ => Err(BadTarget(written.to_owned())),
        }
    }
}

impl PartialOrd for Target {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Cuda(this), Self::Cuda(other)) => Some(this.cmp(other)),
            (Self::Amd(this), Self::Amd(other)) => Some(this.cmp(other)),
            (Self::Vulkan(this), Self::Vulkan(other)) => Some(this.cmp(other)),
            _ => (self == other).then_some(Ordering::Equal),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cuda(target) => target.fmt(f),
            Self::Amd(target) => target.fmt(f),
            Self::Spirv64 => f.pad("spirv64"),
            Self::Vulkan(minor) => f.pad(&format!("vulkan1.{minor}")),
            Self::Msl => f.pad("msl"),
            Self::Apple(platform) => platform.fmt(f),
            Self::Source => f.pad("source"),
            Self::All => f.pad("all"),
        }
    }
}

impl fmt::Display for CudaTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.ptx_only { "compute" } else { "sm" };
        let suffix = match self.features {
            CudaFeatures::Portable => "",
            CudaFeatures::Family => "f",
            CudaFeatures::Architecture => "a",
        };
        f.pad(&format!("{kind}_{}{suffix}", self.capability))
    }
}

impl fmt::Display for AmdTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.id)
    }
}

stored_as_text!(Target as "target", str::parse::<Target>);
stored_as_text!(CudaTarget as "target", str::parse::<CudaTarget>);

/// The error for text that is not a [`Target`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadTarget(String);

impl fmt::Display for BadTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` is not a target", self.0)
    }
}

impl std::error::Error for BadTarget {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_understood_and_none_becomes_another_target() {
        for (written, meant) in [
            ("120", "sm_120"),
            ("12.0", "sm_120"),
            ("SM_120", "sm_120"),
            ("120a", "sm_120a"),
            ("12.0f", "sm_120f"),
            ("compute_80", "compute_80"),
            ("gfx90a:xnack-", "gfx90a:xnack-"),
            ("gfx10-3-generic", "gfx10-3-generic"),
            ("vulkan1.3", "vulkan1.3"),
            ("ios-simulator", "ios-simulator"),
        ] {
            assert_eq!(written.parse::<Target>().unwrap().to_string(), meant);
        }
    }

    #[test]
    fn near_misses_are_refused() {
        for text in
            ["", "9", "sm_", "sm_9x", "+90", "8.60", "gfx", "gfxé", "gfx90a:xnack", "vulkan2"]
        {
            assert!(text.parse::<Target>().is_err(), "{text}");
        }
    }
}
