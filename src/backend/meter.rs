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

    /// The indices of the images of a module that the device would compile for itself.
    fn choose(&self, images: &[Image]) -> Vec<usize>;

    /// Why the device would compile something of this module that the tool cannot be given.
    fn out_of_reach(&self, _images: &[Image]) -> Option<String> {
        None
    }

    /// An example of the target without which the tool has nothing to measure, if that is a mistake.
    fn target_needed(&self) -> Option<&'static str> {
        None
    }

    /// The result is cached, so it must depend on nothing but the bytes, the unit's options, the
    /// device and the installation. If the tool fails, the figures are unread.
    fn measure(&self, specimen: Specimen<'_>, worker: &Worker<'_>) -> Result<Measurement>;
}

/// An image to measure.
#[derive(Clone, Copy)]
pub(crate) struct Specimen<'a> {
    pub(crate) unit: &'a Unit,
    #[cfg_attr(not(feature = "spirv"), expect(dead_code, reason = "ptxas needs only the bytes"))]
    pub(crate) image: &'a Image,
    pub(crate) bytes: &'a [u8],
}

#[cfg(feature = "spirv")]
pub(super) fn spirv_images(images: &[Image]) -> Vec<usize> {
    let has_work =
        |image: &Image| image.format == crate::model::Format::Spirv && !image.kernels.is_empty();
    images.iter().enumerate().filter(|(_, image)| has_work(image)).map(|(at, _)| at).collect()
}

/// A tool's output, or what went wrong with it, as a predicate: "crashed (signal: 11 (SIGSEGV))".
#[cfg(feature = "spirv")]
pub(super) fn mishap(
    run: Result<crate::exec::Output>,
) -> Result<std::result::Result<crate::exec::Output, String>> {
    let output = match run {
        Ok(output) if output.succeeded() => return Ok(Ok(output)),
        Err(error) if error.code() == crate::model::ErrorCode::TimedOut => {
            return Ok(Err("did not end within `time_limit`".to_owned()));
        }
        other => other?,
    };
    let verb = if output.status.and_then(|it| it.code()).is_some() { "failed" } else { "crashed" };
    let status = output.status.map(|status| status.to_string()).unwrap_or_default();
    let mut lines = output.text.lines().map(str::trim);
    let cause = lines.find(|line| line.to_lowercase().contains("error") || line.contains("FAILED"));
    Ok(Err(format!(
        "{verb} ({status}){}",
        cause.map(|it| format!(": {it:.200}")).unwrap_or_default()
    )))
}

/// For the backends that RADV measures.
#[cfg(any(feature = "spirv", feature = "wgsl"))]
pub(super) fn radv(probe: &Probe<'_>, device: &Written<String>) -> Result<Box<dyn Meter>> {
    #[cfg(feature = "radv")]
    return super::shared::radv::find(probe, device);
    #[cfg(not(feature = "radv"))]
    Err(super::feature_off(
        format_args!("measuring {} for {} needs", probe.backend, device.value),
        "radv",
    ))
}
