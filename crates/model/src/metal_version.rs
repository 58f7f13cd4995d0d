//! Versions of the Metal Shading Language.

use std::fmt;
use std::str::FromStr;

use crate::UnknownName;

/// A version of the Metal Shading Language. One that has no constant here is parsed, as in
/// `"4.2".parse()`, and left to Apple's compiler to judge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MetalVersion {
    major: u8,
    minor: u8,
}

impl MetalVersion {
    /// From macOS 10.13 and iOS 11.
    pub const V2_0: Self = Self { major: 2, minor: 0 };
    /// From macOS 10.14 and iOS 12.
    pub const V2_1: Self = Self { major: 2, minor: 1 };
    /// From macOS 10.15 and iOS 13.
    pub const V2_2: Self = Self { major: 2, minor: 2 };
    /// From macOS 11 and iOS 14.
    pub const V2_3: Self = Self { major: 2, minor: 3 };
    /// From macOS 12 and iOS 15.
    pub const V2_4: Self = Self { major: 2, minor: 4 };
    /// From macOS 13 and iOS 16.
    pub const V3_0: Self = Self { major: 3, minor: 0 };
    /// From macOS 14 and iOS 17. It is the first with `bfloat`.
    pub const V3_1: Self = Self { major: 3, minor: 1 };
    /// From macOS 15 and iOS 18.
    pub const V3_2: Self = Self { major: 3, minor: 2 };
    /// From macOS 26 and iOS 26.
    pub const V4_0: Self = Self { major: 4, minor: 0 };
    /// From macOS 27 and iOS 27.
    pub const V4_1: Self = Self { major: 4, minor: 1 };
}

impl fmt::Display for MetalVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{}", self.major, self.minor))
    }
}

impl FromStr for MetalVersion {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Self, UnknownName> {
        let parse = || {
            let (major, minor) = text.split_once('.')?;
            Some(Self { major: major.parse().ok()?, minor: minor.parse().ok()? })
        };
        match parse() {
            Some(version)
                if matches!((version.major, version.minor), (2, ..=4) | (3, ..=2) | (4.., _)) =>
            {
                Ok(version)
            }
            _ => {
                let help = "expected 2.0 to 2.4, 3.0 to 3.2, or 4.0 and later";
                Err(UnknownName::new("version of Metal", text, help.to_owned()))
            }
        }
    }
}

crate::stored_as_text!(MetalVersion, str::parse::<MetalVersion>);
