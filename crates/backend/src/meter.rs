//! Tools that measure a finished image for a device.

use kernelsmith_config::Written;
use kernelsmith_config::plan::Unit;
use kernelsmith_exec::Worker;
use kernelsmith_model::{Image, Measurement, Result};

use crate::{Installation, Probe};

/// Finds the tool for a device that `measure` lists. If it is not installed, the error's code is
/// `CompilerNotFound`.
pub(crate) type FindMeter = fn(&Probe<'_>, &Written<String>) -> Result<Box<dyn Meter>>;

/// One tool, set up for one device.
pub trait Meter: Sync {
    fn installation(&self) -> &Installation;

    /// The device's name, as reports spell it.
    fn device(&self) -> String;

    /// The indices of the images of a module that the device would compile for itself.
    fn choose(&self, images: &[Image]) -> Vec<usize>;

    /// Why the device would compile something of this module that the tool cannot be given.
    fn out_of_reach(&self, _images: &[Image]) -> Option<String> {
        None
    }

    /// The result is cached, so it must depend on nothing but the bytes, the unit's options, the
    /// device and the installation. If the tool fails, the figures are unread.
    fn measure(&self, specimen: Specimen<'_>, worker: &Worker<'_>) -> Result<Measurement>;
}

/// An image to measure.
#[derive(Clone, Copy)]
pub struct Specimen<'a> {
    pub unit: &'a Unit,
    pub image: &'a Image,
    pub bytes: &'a [u8],
}
