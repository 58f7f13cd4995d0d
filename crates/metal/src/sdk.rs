//! Apple's systems: which one Cargo builds for, its SDK, and the oldest release to support.

use kernelsmith_config::plan::Unit;
use kernelsmith_context::{Context, Triple};
use kernelsmith_model::{ApplePlatform, Error, ErrorCode, MetalVersion, Result};

use crate::{language, variables};

/// The Apple platform of a Rust target, if it is one that we support.
pub(crate) fn platform_of(triple: &Triple) -> Option<ApplePlatform> {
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
pub(crate) const fn name(platform: ApplePlatform) -> &'static str {
    match platform {
        ApplePlatform::MacOs => "macosx",
        ApplePlatform::Ios => "iphoneos",
        ApplePlatform::IosSimulator => "iphonesimulator",
        ApplePlatform::TvOs => "appletvos",
        ApplePlatform::TvOsSimulator => "appletvsimulator",
    }
}

/// The flags that give the compiler and the linker their deployment target. Without them, the library
/// would need the SDK's own OS release. There are none if the [user's flags](own_deployment_flags) have it.
///
/// It is that of the Rust program: the one in the variable that rustc reads, or else rustc's default,
/// raised to what the language version needs.
pub(crate) fn deployment_flags(
    unit: &Unit,
    platform: ApplePlatform,
    context: &Context,
) -> Result<Vec<String>> {
    if !own_deployment_flags(&unit.options.flags).is_empty() {
        return Ok(Vec::new());
    }
    let target = &context.platform.target;
    let is_catalyst = platform == ApplePlatform::MacOs && target.0.ends_with("-macabi");
    let on = |arm, intel| if target.arch().starts_with('a') { arm } else { intel };
    // The simulators have had Metal since release 13.
    let (system, variable, default) = match platform {
        ApplePlatform::MacOs if is_catalyst => ("ios", variables::IOS, on("14.0", "13.1")),
        ApplePlatform::MacOs => ("macosx", variables::MACOS, on("11.0", "10.12")),
        ApplePlatform::Ios => ("ios", variables::IOS, "10.0"),
        ApplePlatform::IosSimulator => ("ios-simulator", variables::IOS, on("14.0", "13.0")),
        ApplePlatform::TvOs => ("tvos", variables::TVOS, "10.0"),
        ApplePlatform::TvOsSimulator => ("tvos-simulator", variables::TVOS, on("14.0", "13.0")),
    };
    let given = context.env.text(&variable);
    let mut release = given.as_deref().unwrap_or(default);
    let language = language::chosen(&unit.options.flags).max(unit.options.language_version);
    // Which release has a later version is not known, but the SDK's own does.
    if language > Some(MetalVersion::V4_1) && given.is_none() {
        if is_catalyst {
            return Ok(vec!["-target".to_owned(), "air64-apple-ios-macabi".to_owned()]);
        }
        return Ok(Vec::new());
    }
    if let Some(language) = language
        && let needed = first_release(language, system == "macosx")
        && numbers(release) < numbers(needed)
    {
        if given.is_some() && unit.options.language_version == Some(language) {
            let title =
                format!("Metal {language} needs release {needed}, and {variable} is {release}");
            let help = "raise the variable, or lower `language_version`";
            return Err(Error::new(ErrorCode::InvalidConfig, title).help(help));
        }
        release = needed;
    }
    Ok(if is_catalyst {
        vec!["-target".to_owned(), format!("air64-apple-ios{release}-macabi")]
    } else {
        vec![format!("-m{system}-version-min={release}")]
    })
}

/// Those of the user's `flags` that choose the deployment target.
pub(crate) fn own_deployment_flags(flags: &[String]) -> Vec<String> {
    let mut own = Vec::new();
    let mut is_value = false;
    for flag in flags {
        let names_target = flag.starts_with("-mtargetos")
            || flag.starts_with("-target")
            || flag.starts_with("--target");
        if is_value || names_target || flag.contains("-version-min=") {
            own.push(flag.clone());
        }
        is_value = flag.ends_with("-target");
    }
    own
}

/// The first release of macOS, or else of iOS and tvOS, that has `language`.
fn first_release(language: MetalVersion, is_macos: bool) -> &'static str {
    let (macos, ios) = match language {
        MetalVersion::V2_0 => ("10.13", "11.0"),
        MetalVersion::V2_1 => ("10.14", "12.0"),
        MetalVersion::V2_2 => ("10.15", "13.0"),
        MetalVersion::V2_3 => ("11.0", "14.0"),
        MetalVersion::V2_4 => ("12.0", "15.0"),
        MetalVersion::V3_0 => ("13.0", "16.0"),
        MetalVersion::V3_1 => ("14.0", "17.0"),
        MetalVersion::V3_2 => ("15.0", "18.0"),
        MetalVersion::V4_0 => ("26.0", "26.0"),
        _ => ("27.0", "27.0"),
    };
    if is_macos { macos } else { ios }
}

/// A release's major and minor number.
fn numbers(release: &str) -> (u32, u32) {
    let mut numbers = release.split('.');
    let major = numbers.next().unwrap_or_default().parse().unwrap_or(0);
    let minor = numbers.next().unwrap_or_default().parse().unwrap_or(0);
    (major, minor)
}
