//! Writes the offload bundles that [`bundle`](kernelsmith_amd::bundle) describes and reads.

use kernelsmith_amd::bundle::MAGIC;
use kernelsmith_backend::Artifact;
use kernelsmith_model::{Blob, Format, Image, Target};

/// The format requires one host entry. The entry is empty, so its triple does not matter.
const HOST: &str = "host-x86_64-unknown-linux";
/// The runtime maps code objects in place, so they are page-aligned.
const ALIGNMENT: usize = 4096;

struct Entry<'a> {
    id: String,
    bytes: &'a [u8],
}

/// A bundle of code objects, each under the target that it is for.
pub(crate) fn write(objects: &[(&Target, &[u8])]) -> Vec<u8> {
    let mut entries = vec![Entry { id: HOST.to_owned(), bytes: &[] }];
    for &(target, bytes) in objects {
        entries.push(Entry { id: format!("hipv4-amdgcn-amd-amdhsa--{target}"), bytes });
    }
    let mut bundle = MAGIC.to_vec();
    push_number(&mut bundle, entries.len());

    // The header has each entry's offset, its size, the length of its id, and the id.
    let mut end = bundle.len();
    for entry in &entries {
        end += 3 * size_of::<u64>() + entry.id.len();
    }
    for Entry { id, bytes } in &entries {
        let offset = end.next_multiple_of(ALIGNMENT);
        end = offset + bytes.len();
        push_number(&mut bundle, offset);
        push_number(&mut bundle, bytes.len());
        push_number(&mut bundle, id.len());
        bundle.extend_from_slice(id.as_bytes());
    }
    for entry in &entries {
        bundle.resize(bundle.len().next_multiple_of(ALIGNMENT), 0);
        bundle.extend_from_slice(entry.bytes);
    }
    bundle
}

fn push_number(bundle: &mut Vec<u8>, number: usize) {
    bundle.extend_from_slice(&(number as u64).to_le_bytes());
}

/// The image of the bundle `bytes`, which holds `parts`.
pub(crate) fn artifact(parts: &[Artifact], bytes: Blob) -> Artifact {
    let mut images = Vec::new();
    for part in parts {
        images.push(&part.image);
    }
    Artifact { image: Image::repackaging(Target::All, Format::Bundle, images), bytes }
}

#[cfg(test)]
mod tests {
    use kernelsmith_amd::bundle;
    use kernelsmith_testing::vendor::run;

    #[test]
    fn our_bundle_equals_the_compilers() {
        let line = "hipcc --genco -O3 -o OUT --offload-arch=gfx1030 --offload-arch=gfx90a:xnack-";
        let theirs = run(&format!("{line} fixtures/hip/pointers.hip"), "").file;
        let objects = bundle::read(&theirs).unwrap();
        let parts: Vec<_> = objects.iter().map(|(target, object)| (target, *object)).collect();
        assert!(parts.len() == 2 && super::write(&parts) == theirs);
    }
}
