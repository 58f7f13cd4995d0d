//! The stages of pipelines.

use std::ops::BitOrAssign;

use crate::{EntryPoint, UnknownName};

/// Each stage in the order of its bit in `VkShaderStageFlags`.
const NAMES: [&str; 14] = [
    "vertex",
    "tessellation-control",
    "tessellation-evaluation",
    "geometry",
    "fragment",
    "compute",
    "task",
    "mesh",
    "ray-generation",
    "any-hit",
    "closest-hit",
    "miss",
    "intersection",
    "callable",
];

/// A set of stages, as `VkShaderStageFlags`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stages(pub u32);

impl Stages {
    /// Vertex, fragment and compute, which need no feature of a device.
    pub(super) const UNIVERSAL: Self = Self(0x31);

    pub fn named(name: &str) -> Result<Self, UnknownName> {
        Ok(Self(1 << UnknownName::find("stage", name, &NAMES)?))
    }

    pub fn of(entry: &EntryPoint) -> Self {
        Self::named(&entry.stage).unwrap_or_default()
    }

    pub const fn within(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn names(self) -> Vec<&'static str> {
        let mut names = Vec::new();
        for (bit, &name) in NAMES.iter().enumerate() {
            if self.0 >> bit & 1 == 1 {
                names.push(name);
            }
        }
        names
    }
}

impl BitOrAssign for Stages {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
