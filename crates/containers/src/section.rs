//! The sections that hold device code. A linker puts those of all objects in a row, with zeros between.

use std::io;

use kernelsmith_model::{Backend, Format};

use crate::compression::{BUNDLE_MAGIC as COMPRESSED_BUNDLE, BundleHeader};
use crate::contents::DeviceCode;
use crate::window::{Window, damaged};

const FATBIN: &[u8] = &0xba55_ed50_u32.to_le_bytes();
const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// clang aligns a bundle to this many bytes.
const PAGE: u64 = 4096;

/// Whether a section of this name has fatbins or bundles. A PE file keeps eight letters of a name.
pub(crate) fn has_device_code(name: &str) -> bool {
    name.starts_with(".nv_fatb") || name.starts_with("__nv_rel") || name.starts_with(".hip_fat")
}

/// Whether a section of this name has LLVM's bitcode, which only a linker compiles for the device.
pub(crate) fn has_uncompiled_code(name: &str) -> bool {
    name.starts_with("__CLANG_OFFLOAD_BUNDLE__hip") || name == ".llvm.offloading"
}

pub(crate) fn starts_device_code(head: &[u8]) -> bool {
    head.starts_with(FATBIN) || head.starts_with(BUNDLE) || head.starts_with(COMPRESSED_BUNDLE)
}

/// Each fatbin or bundle of a section.
pub(crate) fn split(section: Window<'_>) -> io::Result<Vec<DeviceCode>> {
    let mut found = Vec::new();
    let mut rest = without_padding(section)?;
    while rest.size > 0 {
        let head = rest.head(BundleHeader::MOST_BYTES)?;
        let (backend, format, size) = if head.starts_with(FATBIN) {
            let size = rest.number(6..8)?.saturating_add(rest.number(8..16)?);
            (Backend::Cuda, Format::Fatbin, size)
        } else if head.starts_with(BUNDLE) {
            (Backend::Hip, Format::Bundle, bundle_size(rest)?)
        } else if head.starts_with(COMPRESSED_BUNDLE) {
            (Backend::Hip, Format::Bundle, compressed_bundle_size(rest, &head)?)
        } else {
            return Err(damaged("its device code is neither a fatbin nor a bundle"));
        };
        if size < 16 {
            return Err(damaged("the header of its device code is garbled"));
        }
        found.push(DeviceCode::new(backend, format, rest.part(0, size)?));
        rest = without_padding(rest.after(size)?)?;
    }
    Ok(found)
}

fn without_padding(mut rest: Window<'_>) -> io::Result<Window<'_>> {
    while rest.size > 0 {
        let head = rest.head(PAGE)?;
        match head.iter().position(|&byte| byte != 0) {
            Some(at) => return rest.after(at as u64),
            None => rest = rest.after(head.len() as u64)?,
        }
    }
    Ok(rest)
}

/// A bundle ends with its last entry. Each entry has an offset, a size, and an id after its length.
fn bundle_size(bundle: Window<'_>) -> io::Result<u64> {
    let count = bundle.number(24..32)?;
    let mut entry = bundle.after(32)?;
    let mut end = 0;
    for _ in 0..count {
        end = end.max(entry.number(0..8)?.saturating_add(entry.number(8..16)?));
        entry = entry.after(entry.number(16..24)?.saturating_add(24))?;
    }
    Ok(end.max(bundle.size - entry.size))
}

fn compressed_bundle_size(bundle: Window<'_>, head: &[u8]) -> io::Result<u64> {
    if let Some(size) = BundleHeader::read(head)?.file_size {
        return Ok(size);
    }
    // The first version does not say, so it reaches to the next bundle.
    let mut size = PAGE;
    while size < bundle.size && bundle.after(size)?.head(4)? != COMPRESSED_BUNDLE {
        size += PAGE;
    }
    Ok(size.min(bundle.size))
}
