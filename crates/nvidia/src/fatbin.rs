//! Lists what a fatbin holds.

use std::ops::Range;

use kernelsmith_containers::compression::{Compressed, Method};
use kernelsmith_inspect::Malformed;
use kernelsmith_model::{CudaFeatures, CudaTarget};

const MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
const ARCHITECTURE_SPECIFIC: u64 = 1 << 20;
const FAMILY_SPECIFIC: u64 = 1 << 21;
/// One bit for each method of compression.
const COMPRESSED: u64 = 0xf000;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;

/// The PTX or the cubin of a module, for one target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FatbinEntry<'a> {
    pub kind: Kind,
    pub target: CudaTarget,
    pub payload: Payload<'a>,
    /// The entry as it is in the fatbin, with its header.
    record: &'a [u8],
}

/// PTX ends in a padding of NULs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Payload<'a> {
    Plain(&'a [u8]),
    Compressed(Compressed<'a>),
}

impl FatbinEntry<'_> {
    /// A fatbin that has only this entry.
    pub fn alone(&self) -> Vec<u8> {
        /// The version, and the size of the header.
        const FIELDS: [u8; 4] = [1, 0, 16, 0];
        [&MAGIC[..], &FIELDS, &(self.record.len() as u64).to_le_bytes(), self.record].concat()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Ptx,
    Cubin,
    /// Something else, such as code for link-time optimisation.
    Other,
}

/// Whether `bytes` start like a fatbin.
pub(crate) fn is_fatbin(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC)
}

/// The entries of a fatbin, or of several in a row as a `.nv_fatbin` section has them.
pub fn read(mut bytes: &[u8]) -> Result<Vec<FatbinEntry<'_>>, Malformed> {
    let mut entries = Vec::new();
    loop {
        if !is_fatbin(bytes) {
            return Err(Malformed::new("the bytes are not a fatbin"));
        }
        let Some(after) = read_one(bytes, &mut entries) else {
            return Err(Malformed::new("the fatbin is cut short"));
        };
        match after.iter().position(|&byte| byte != 0) {
            Some(next) => bytes = &after[next..],
            None => return Ok(entries),
        }
    }
}

/// Adds the entries of the fatbin that `bytes` start with, and returns what follows it.
fn read_one<'a>(bytes: &'a [u8], entries: &mut Vec<FatbinEntry<'a>>) -> Option<&'a [u8]> {
    let fatbin = Record::split(bytes, number(bytes, 6..8)?)?;
    let mut rest = fatbin.payload;
    while !rest.is_empty() {
        let record = Record::split(rest, number(rest, 4..8)?)?;
        entries.push(entry(&record, &rest[..rest.len() - record.after.len()])?);
        rest = record.after;
    }
    Some(fatbin.after)
}

/// A fatbin, or one of its entries.
struct Record<'a> {
    header: &'a [u8],
    payload: &'a [u8],
    after: &'a [u8],
}

impl<'a> Record<'a> {
    fn split(bytes: &'a [u8], header_size: u64) -> Option<Self> {
        let (header, rest) = bytes.split_at_checked(header_size.try_into().ok()?)?;
        let payload_size = number(header, 8..16)?;
        let (payload, after) = rest.split_at_checked(payload_size.try_into().ok()?)?;
        Some(Self { header, payload, after })
    }
}

fn entry<'a>(parts: &Record<'a>, record: &'a [u8]) -> Option<FatbinEntry<'a>> {
    let Record { header, payload, .. } = *parts;
    let kind = match number(header, 0..2)? {
        1 => Kind::Ptx,
        2 => Kind::Cubin,
        _ => Kind::Other,
    };
    let flags = number(header, 40..48)?;
    let features = if flags & ARCHITECTURE_SPECIFIC != 0 {
        CudaFeatures::Architecture
    } else if flags & FAMILY_SPECIFIC != 0 {
        CudaFeatures::Family
    } else {
        CudaFeatures::Portable
    };
    let capability = number(header, 28..32)?.try_into().ok()?;
    let compressed = |method| {
        let bytes = payload.get(..number(header, 16..20)?.try_into().ok()?)?;
        Some(Payload::Compressed(Compressed { method, bytes, size: number(header, 56..64)? }))
    };
    let payload = match flags & COMPRESSED {
        0 => Payload::Plain(payload),
        LZ4 => compressed(Method::Lz4)?,
        ZSTD => compressed(Method::Zstd)?,
        _ => compressed(Method::Other)?,
    };
    Some(FatbinEntry {
        kind,
        target: CudaTarget { capability, features, ptx_only: kind != Kind::Cubin },
        payload,
        record,
    })
}

/// The little-endian number in a field of up to eight bytes.
fn number(bytes: &[u8], field: Range<usize>) -> Option<u64> {
    let field = bytes.get(field)?;
    let mut padded = [0; 8];
    padded[..field.len()].copy_from_slice(field);
    Some(u64::from_le_bytes(padded))
}

#[cfg(test)]
mod tests {
    use elf::ElfBytes;
    use elf::endian::LittleEndian;
    use kernelsmith_testing::vendor::run;
    use kernelsmith_testing::{nvcc, samples};

    use super::*;
    use crate::cubin;

    fn compile(flags: &str) -> Vec<u8> {
        let targets = "-gencode arch=compute_90a,code=sm_90a -gencode arch=compute_100f,code=sm_100f \
                       -gencode arch=compute_80,code=compute_80";
        run(&format!("nvcc {flags} {targets} fixtures/cuda/address_space.cu -o OUT"), "").file
    }

    fn targets(entries: &[FatbinEntry]) -> Vec<String> {
        let mut targets: Vec<_> = entries.iter().map(|entry| entry.target.to_string()).collect();
        targets.sort();
        targets
    }

    #[test]
    fn each_entry_of_a_plain_fatbin_can_be_read_and_no_part_of_it_is_one() {
        let bytes = compile("-fatbin --no-compress");
        let entries = read(&bytes).unwrap();
        assert_eq!(targets(&entries), ["compute_80", "sm_100f", "sm_90a"]);
        for entry in entries {
            let Payload::Plain(bytes) = entry.payload else { panic!("it is compressed") };
            let kernels = match entry.kind {
                Kind::Ptx => nvcc::module_of(str::from_utf8(bytes).unwrap()).kernels,
                _ => cubin::read(bytes).unwrap().kernels,
            };
            assert_eq!(read(&entry.alone()).unwrap(), [entry]);
            assert_eq!(kernels.len(), 8);
        }
        assert!((0..bytes.len()).all(|length| read(&bytes[..length]).is_err()));
    }

    #[test]
    fn an_objects_section_lists_compressed_entries_with_their_method() {
        let object = samples::cuda_object();
        let elf = ElfBytes::<LittleEndian>::minimal_parse(&object).unwrap();
        let header = elf.section_header_by_name(".nv_fatbin").unwrap().unwrap();
        let section = elf.section_data(&header).unwrap().0;
        let entries = read(section).unwrap();
        assert_eq!(targets(&entries), ["compute_80", "sm_100f", "sm_90a"]);
        for entry in entries {
            assert!(matches!(entry.payload, Payload::Compressed(it) if it.method == Method::Zstd));
        }
        assert_eq!(read(&[section, &[0; 8], section].concat()).unwrap().len(), 6);
    }

    #[test]
    fn a_header_of_no_size_is_refused_and_not_read_for_ever() {
        let header = [&MAGIC[..], &[1, 0, 16, 0], &64_u64.to_le_bytes()].concat();
        assert!(read(&[&header[..], &[0; 64]].concat()).is_err());
    }
}
