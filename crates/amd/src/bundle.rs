//! clang's offload bundle: code objects for several GPUs, from which `hipModuleLoadData` picks.
//!
//! After the magic and a count, each entry has its offset, its size, the length of its id and that
//! id. Numbers are little-endian and 64 bits wide.

use kernelsmith_containers::compression;
use kernelsmith_inspect::Malformed;
use kernelsmith_model::Target;

pub const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

/// The processor and its features in an id such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`. What
/// stands between the system and the processor differs between versions of clang.
pub fn processor(id: &str) -> Option<&str> {
    let (_, rest) = id.split_once("-amdhsa-")?;
    Some(&rest[rest.find("gfx")?..])
}

/// The AMD entries of a bundle, each with the target that its id names.
pub fn read(bundle: &[u8]) -> Result<Vec<(Target, &[u8])>, Malformed> {
    if bundle.starts_with(compression::BUNDLE_MAGIC) {
        return Err(Malformed::new(
            "the bundle is compressed; build it without `--offload-compress`",
        ));
    }
    let mut header =
        bundle.strip_prefix(MAGIC).ok_or_else(|| Malformed::new("it is not an offload bundle"))?;
    let cut_short = || Malformed::new("the offload bundle is cut short");
    let mut objects = Vec::new();
    for _ in 0..number(&mut header).ok_or_else(cut_short)? {
        let (id, bytes) = entry(&mut header, bundle).ok_or_else(cut_short)?;
        if let Some(target) = processor(&String::from_utf8_lossy(id)) {
            objects.push((target.parse().map_err(Malformed::new)?, bytes));
        }
    }
    Ok(objects)
}

fn entry<'a>(header: &mut &'a [u8], bundle: &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let offset = number(header)?;
    let size = number(header)?;
    let id_length = number(header)?;
    Some((header.split_off(..id_length)?, bundle.get(offset..)?.get(..size)?))
}

fn number(header: &mut &[u8]) -> Option<usize> {
    u64::from_le_bytes(header.split_off(..8)?.try_into().ok()?).try_into().ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_processor_is_found_in_the_id_of_every_version() {
        for between in ["", "-", "unknown-"] {
            let id = format!("hip-amdgcn-amd-amdhsa-{between}gfx10-3-generic:xnack-");
            assert_eq!(super::processor(&id), Some("gfx10-3-generic:xnack-"));
        }
        assert_eq!(super::processor("hip-spirv64-amd-amdhsa--amdgcnspirv"), None);
    }
}
