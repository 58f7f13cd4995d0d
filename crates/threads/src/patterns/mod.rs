//! Which addresses a warp gives to each access, and what it costs to serve them.

mod request;

use kernelsmith_model::{AccessKind, AccessPattern, MemorySpace, ShapeSource};

use self::request::Request;
use crate::Locate;
use crate::analysis::Analysis;
use crate::launch::Platform;
use crate::sample::{Run, Sample};
use crate::values::AccessSite;

/// A stride that only the launch gives may be 1, unless another index is contiguous. An unrolled loop
/// steps by up to this many elements.
const CONTIGUOUS_STEP: u64 = 16;
/// The widest access that compilers merge others into. The newest GPUs load twice that.
const MAX_BYTES: u32 = 16;
/// How far apart in the code accesses can be that are merged into one.
const MERGE_WINDOW: usize = 64;

/// Leaves out the accesses whose addresses are not known.
pub(crate) fn find(
    analysis: &Analysis<'_>,
    block: [u32; 3],
    block_source: ShapeSource,
    locate: Locate<'_>,
) -> Vec<AccessPattern> {
    let run = Run::of(analysis, block);
    let platform = analysis.launch.platform;
    let sites = &analysis.values.accesses;
    let mut patterns = Vec::new();
    for (index, site) in sites.iter().enumerate() {
        let (Some(space), Some(address)) = (site.access.space, &run.samples[site.address]) else {
            continue;
        };
        let active = run.active[site.block] & (u32::MAX >> (32 - site.access.threads.clamp(1, 32)));
        if active == 0
            || !(1..=2 * MAX_BYTES).contains(&site.access.bytes)
            || !is_stride_known(site, address)
        {
            continue;
        }
        let mut request = Request { addresses: address.lanes, active, bytes: site.access.bytes };
        // ptxas merges neighbouring accesses to shared memory, and LLVM for AMD all of them.
        if site.access.kind != AccessKind::Atomic
            && (space == MemorySpace::Shared || platform == Platform::Hip)
        {
            let nearby =
                &sites[index.saturating_sub(MERGE_WINDOW)..sites.len().min(index + MERGE_WINDOW)];
            request.widen(&distances(site, nearby, &run));
        }
        let (cost, least) = match (space, platform) {
            (MemorySpace::Global, Platform::Hip) => request.sectors(64),
            (MemorySpace::Global, _) => request.sectors(32),
            // Atomics take turns at one address too. And AMD's GPUs differ in how they serve wide accesses.
            _ if site.access.kind == AccessKind::Atomic => continue,
            (_, Platform::Hip) if request.bytes > 4 => continue,
            _ => request.passes(site.access.kind),
        };
        patterns.push(AccessPattern {
            space,
            kind: site.access.kind,
            location: locate(site.origin),
            depth: analysis.flow.loops.depth(site.block),
            block,
            block_source,
            bytes: request.bytes,
            stride: if address.has_guessed_stride { None } else { Some(request.stride()) },
            cost,
            least,
        });
    }
    patterns
}

fn is_stride_known(site: &AccessSite, address: &Sample) -> bool {
    let contiguous = CONTIGUOUS_STEP * u64::from(site.access.bytes);
    !address.has_guessed_stride
        || site.access.space == Some(MemorySpace::Global)
            && address.step.is_some_and(|step| step <= contiguous)
}

/// How many bytes after `site` those of the `nearby` accesses are that could be merged with it.
fn distances(site: &AccessSite, nearby: &[AccessSite], run: &Run<'_>) -> Vec<i64> {
    let mut distances = Vec::new();
    let Some(own) = &run.samples[site.address] else { return distances };
    for other in nearby {
        if other.block == site.block
            && other.access == site.access
            && let Some(theirs) = &run.samples[other.address]
            && let distance = theirs.lanes[0].wrapping_sub(own.lanes[0])
            && distance.unsigned_abs() < MAX_BYTES.into()
            && (1..own.lanes.len())
                .all(|lane| theirs.lanes[lane].wrapping_sub(own.lanes[lane]) == distance)
        {
            distances.push(distance);
        }
    }
    distances
}
