//! clang's offload bundle: code objects for several GPUs, from which `hipModuleLoadData` picks.
//!
//! After the magic and a count, each entry has its offset, its size, the length of its id and that
//! id. Numbers are little-endian and 64 bits wide.

use crate::inspect::Malformed;
use crate::model::Target;

pub(super) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";
/// The format wants one host entry. It is empty, so the host that it names does not matter.
const HOST: &str = "host-x86_64-unknown-linux";
const TRIPLE: &str = "amdgcn-amd-amdhsa--";
/// The runtime maps code objects where they lie.
const ALIGNMENT: usize = 4096;

/// A bundle of code objects, each under the target that it is for.
pub(crate) fn write(objects: &[(&Target, &[u8])]) -> Vec<u8> {
    let devices = objects.iter().map(|(target, bytes)| (format!("hipv4-{TRIPLE}{target}"), *bytes));
    let entries: Vec<_> = std::iter::once((HOST.to_owned(), &[][..])).chain(devices).collect();
    let push = |bundle: &mut Vec<u8>, number: usize| bundle.extend((number as u64).to_le_bytes());
    let mut bundle = MAGIC.to_vec();
    push(&mut bundle, entries.len());
    let mut end = bundle.len() + entries.iter().map(|(id, _)| 3 * 8 + id.len()).sum::<usize>();
    for (id, bytes) in &entries {
        let offset = end.next_multiple_of(ALIGNMENT);
        end = offset + bytes.len();
        for number in [offset, bytes.len(), id.len()] {
            push(&mut bundle, number);
        }
        bundle.extend_from_slice(id.as_bytes());
    }
    for (_, bytes) in entries {
        bundle.resize(bundle.len().next_multiple_of(ALIGNMENT), 0);
        bundle.extend_from_slice(bytes);
    }
    bundle
}

/// The AMD entries of a bundle, each with the target that its id names.
pub(crate) fn read(bundle: &[u8]) -> Result<Vec<(Target, &[u8])>, Malformed> {
    if bundle.starts_with(COMPRESSED_MAGIC) {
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
        if let Some((_, target)) = String::from_utf8_lossy(id).split_once(TRIPLE) {
            objects.push((target.parse().map_err(Malformed::new)?, bytes));
        }
    }
    Ok(objects)
}

fn entry<'a>(header: &mut &'a [u8], bundle: &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let (offset, size, id_length) = (number(header)?, number(header)?, number(header)?);
    Some((header.split_off(..id_length)?, bundle.get(offset..)?.get(..size)?))
}

fn number(header: &mut &[u8]) -> Option<usize> {
    u64::from_le_bytes(header.split_off(..8)?.try_into().ok()?).try_into().ok()
}
