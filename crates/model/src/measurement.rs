//! Figures for an image from tools other than its compiler, and one view of both kinds.

use std::{fmt, vec};

use crate::{Image, Kernel, Module, Target, Unread, impl_stored};

/// The figures that a tool measured for an image on one device, as when a driver compiles PTX or
/// SPIR-V.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Measurement {
    /// The device's name: `sm_120`.
    pub device: String,
    /// The tool's name and version: `ptxas 13.0.88`.
    pub tool: String,
    /// The image's kernels, with the figures that this tool gives.
    pub kernels: Vec<Kernel>,
    /// Figures that this tool should give, but that could not be read.
    pub unread: Vec<Unread>,
}

impl_stored!(Measurement { device, tool, kernels, unread: optional });

impl Measurement {
    /// The figures that `tool` gives for `kernels` on `device`.
    pub fn new(device: impl Into<String>, tool: impl Into<String>, kernels: Vec<Kernel>) -> Self {
        Self { device: device.into(), tool: tool.into(), kernels, unread: Vec::new() }
    }
}

/// One set of figures for an image: from its compiler, or from a [`Measurement`].
///
/// It displays as `sm_90`, or for a device as `sm_120 (from compute_90)`.
#[derive(Clone, Copy, Debug)]
pub struct Reading<'a> {
    /// The module that has the image.
    pub module: &'a Module,
    /// The image that was measured.
    pub image: &'a Image,
    /// `None` for the figures of the image's own compiler.
    pub measurement: Option<&'a Measurement>,
}

impl<'a> Reading<'a> {
    /// The kernels, with their figures.
    pub fn kernels(&self) -> &'a [Kernel] {
        self.measurement.map_or(&self.image.kernels, |measurement| &measurement.kernels)
    }

    /// The figures that should be there, and could not be read.
    pub fn unread(&self) -> &'a [Unread] {
        self.measurement.map_or(&self.image.unread, |measurement| &measurement.unread)
    }

    /// The name of the device, unless the figures are the compiler's.
    pub fn device(&self) -> Option<&'a str> {
        Some(&self.measurement?.device)
    }

    /// The architecture that the figures are for: the device if its name is a target, and else the
    /// image's target.
    #[doc(hidden)]
    pub fn architecture(&self) -> Target {
        match self.device().map(str::parse) {
            Some(Ok(target)) => target,
            _ => self.image.target.clone(),
        }
    }
}

impl fmt::Display for Reading<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.device() {
            Some(device) => write!(f, "{device} (from {})", self.image.target),
            None => self.image.target.fmt(f),
        }
    }
}

impl Module {
    /// Every set of figures that the module has, by image.
    pub fn readings(&self) -> impl Iterator<Item = Reading<'_>> {
        let mut readings = Vec::new();
        for image in &self.images {
            if !image.repackaged {
                readings.push(Reading { module: self, image, measurement: None });
            }
            for measurement in &image.measurements {
                readings.push(Reading { module: self, image, measurement: Some(measurement) });
            }
        }
        readings.into_iter()
    }

    /// The kernels of all [`readings`](Self::readings), in the same order.
    #[doc(hidden)]
    pub fn kernels_mut(&mut self) -> vec::IntoIter<&mut Kernel> {
        let mut kernels = Vec::new();
        for image in &mut self.images {
            if !image.repackaged {
                kernels.extend(&mut image.kernels);
            }
            for measurement in &mut image.measurements {
                kernels.extend(&mut measurement.kernels);
            }
        }
        kernels.into_iter()
    }
}
