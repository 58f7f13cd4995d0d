//! The integration header, in which icpx tells the host side where each kernel was written.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::model::Location;

/// By symbol. The header gives a file's name alone, so its folder is found among those `read`.
pub(super) fn kernel_locations<'a>(
    header: &'a str,
    read: &[PathBuf],
) -> BTreeMap<&'a str, Location> {
    let by_name: BTreeMap<_, _> =
        read.iter().rev().filter_map(|path| Some((path.file_name()?.to_str()?, path))).collect();
    let locate = |info: &'a str| {
        let file = by_name.get(returned(info, "getFileName()")?)?;
        let line = returned(info, "getLineNumber()")?.parse().ok()?;
        Some((returned(info, "getName()")?, Location::new(file.to_string_lossy(), line)))
    };
    header.split("struct KernelInfo").filter_map(locate).collect()
}

/// What the first `return` of a function returns.
fn returned<'a>(info: &'a str, function: &str) -> Option<&'a str> {
    let (_, body) = info.split_once(function)?;
    Some(body.split_once("return ")?.1.split_once(';')?.0.trim_matches('"'))
}
