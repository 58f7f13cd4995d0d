//! Tools that measure a finished image for a device.

use super::{Installation, Probe};
use crate::config::Written;
use crate::error::Result;
use crate::exec::Worker;
use crate::model::{Image, Measurement};
use crate::plan::Unit;

/// Finds the tool for a device that `measure` lists. If it is not installed, the error's code is
/// `CompilerNotFound`.
pub(crate) type FindMeter = fn(&Probe<'_>, &Written<String>) -> Result<Box<dyn Meter>>;

/// One tool, set up for one device.
pub(crate) trait Meter: Sync {
    fn installation(&self) -> &Installation;

    /// The device's name, as reports spell it.
    fn device(&self) -> String;

    /// Which of a module's images the device would compile for itself, if any.
    fn choose(&self, images: &[Image]) -> Option<usize>;

    /// The result is cached, so it must depend on nothing but `bytes`, the unit's options, the
    /// device and the installation.
    fn measure(&self, unit: &Unit, bytes: &[u8], worker: &Worker<'_>) -> Result<Measurement>;
}
