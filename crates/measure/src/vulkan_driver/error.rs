//! The error of a call into a driver.

use std::fmt;

use ash::vk;

/// Why a driver gave no answer.
#[derive(Debug)]
pub struct DriverError(pub(super) String);

impl fmt::Display for DriverError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for DriverError {}

pub(super) type Result<T> = std::result::Result<T, DriverError>;

pub(super) fn failed(call: &'static str) -> impl Fn(vk::Result) -> DriverError {
    move |status| DriverError(format!("{call} gives VK_{status:?}: {status}"))
}
