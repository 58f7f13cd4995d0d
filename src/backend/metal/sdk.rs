//! Apple's systems: which one Cargo builds for, its SDK, and the oldest release to support.

use super::variables;
use crate::config::{Context, Triple};
use crate::model::ApplePlatform;

/// The Apple platform of a Rust target, if it is one that we support.
pub(super) fn platform_of(triple: &Triple) -> Option<ApplePlatform> {
    // No iPhone or Apple TV has had an Intel processor, so an Intel target is a simulator.
    let is_simulator = triple.0.ends_with("-sim") || !triple.arch().starts_with('a');
    match (triple.os(), is_simulator) {
        ("macos", _) => Some(ApplePlatform::MacOs),
        ("ios", _) if triple.0.ends_with("-macabi") => Some(ApplePlatform::MacOs),
        ("ios", false) => Some(ApplePlatform::Ios),
        ("ios", true) => Some(ApplePlatform::IosSimulator),
        ("tvos", false) => Some(ApplePlatform::TvOs),
        ("tvos", true) => Some(ApplePlatform::TvOsSimulator),
        _ => None,
    }
}

/// The SDK's name, as `xcrun -sdk` takes it.
pub(super) const fn name(platform: ApplePlatform) -> &'static str {
    match platform {
        ApplePlatform::MacOs => "macosx",
        ApplePlatform::Ios => "iphoneos",
        ApplePlatform::IosSimulator => "iphonesimulator",
        ApplePlatform::TvOs => "appletvos",
        ApplePlatform::TvOsSimulator => "appletvsimulator",
    }
}

/// The flag for the Rust program's deployment target: the one in the variable that rustc reads, or
/// else rustc's default. Without the flag, the library would need the SDK's own OS release.
pub(super) fn minimum_os_flag(platform: ApplePlatform, context: &Context) -> String {
    let is_arm = context.platform.target.arch().starts_with('a');
    // The simulators have had Metal since release 13.
    let simulator = if is_arm { "14.0" } else { "13.0" };
    let (system, variable, default) = match platform {
        ApplePlatform::MacOs => ("macosx", variables::MACOS, if is_arm { "11.0" } else { "10.12" }),
        ApplePlatform::Ios => ("ios", variables::IOS, "10.0"),
        ApplePlatform::IosSimulator => ("ios-simulator", variables::IOS, simulator),
        ApplePlatform::TvOs => ("tvos", variables::TVOS, "10.0"),
        ApplePlatform::TvOsSimulator => ("tvos-simulator", variables::TVOS, simulator),
    };
    let version = context.env.text(&variable);
    format!("-m{system}-version-min={}", version.as_deref().unwrap_or(default))
}
