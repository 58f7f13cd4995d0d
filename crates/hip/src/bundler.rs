//! Writes the offload bundles that [`bundle`](kernelsmith_amd::bundle) describes and reads.

use kernelsmith_amd::bundle::MAGIC;
use kernelsmith_model::Target;

/// The format requires one host entry. The entry is empty, so its triple does not matter.
const HOST: &str = "host-x86_64-unknown-linux";
/// The runtime maps code objects in place, so they are page-aligned.
const ALIGNMENT: usize = 4096;

/// A bundle of code objects, each under the target that it is for.
pub(crate) fn write(objects: &[(&Target, &[u8])]) -> Vec<u8> {
    let devices = objects
        .iter()
        .map(|(target, bytes)| (format!("hipv4-amdgcn-amd-amdhsa--{target}"), *bytes));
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
