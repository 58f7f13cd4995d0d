//! What the memory system makes of one access of a warp.

use kernelsmith_model::{AccessKind, sorted};

use super::MAX_BYTES;
use crate::sample::{LANES, Mask};

const BANKS: usize = 32;
const BANK_BYTES: u32 = 4;

pub(super) struct Request {
    pub addresses: [i64; LANES],
    pub active: Mask,
    /// For each lane.
    pub bytes: u32,
}

impl Request {
    const fn is_active(&self, lane: usize) -> bool {
        self.active & 1 << lane != 0
    }

    /// Becomes the widest aligned access that this one makes up together with those at `distances`.
    pub(super) fn widen(&mut self, distances: &[i64]) {
        let first = self.addresses[self.active.trailing_zeros() as usize];
        let mut width = MAX_BYTES;
        while width > self.bytes {
            let before = first.rem_euclid(width.into());
            let is_aligned = |lane: usize| {
                !self.is_active(lane) || self.addresses[lane].rem_euclid(width.into()) == before
            };
            let has_part = |part: u32| distances.contains(&(i64::from(part * self.bytes) - before));
            if (0..width / self.bytes).all(has_part) && (0..LANES).all(is_aligned) {
                for address in &mut self.addresses {
                    *address = address.wrapping_sub(before);
                }
                self.bytes = width;
            }
            width /= 2;
        }
    }

    /// The distinct units of `size` bytes at which the accesses of `lanes` start.
    fn units(&self, lanes: std::ops::Range<usize>, size: u32) -> Vec<i64> {
        let mut units = Vec::new();
        for lane in lanes {
            let unit = self.addresses[lane].div_euclid(size.into());
            if self.is_active(lane) && units.last() != Some(&unit) {
                units.push(unit);
            }
        }
        if !units.is_sorted() {
            sorted::sort(&mut units);
            units.dedup();
        }
        units
    }

    /// The sectors of global memory that it touches, and the fewest that would hold its bytes.
    pub(super) fn sectors(&self, sector_bytes: u32) -> (u32, u32) {
        let count = |size| u32::try_from(self.units(0..LANES, size).len()).unwrap_or(u32::MAX);
        (count(sector_bytes), (count(1) * self.bytes).div_ceil(sector_bytes))
    }

    /// The passes that shared memory takes, and those that it would take with no bank conflict.
    pub(super) fn passes(&self, kind: AccessKind) -> (u32, u32) {
        let size = self.bytes.clamp(BANK_BYTES, MAX_BYTES);
        // A wide access takes several banks, so fewer lanes are served at once.
        let groups = BANKS / (size / BANK_BYTES) as usize;
        let together = if kind == AccessKind::Load && self.reads_in_pairs() {
            LANES.min(2 * groups)
        } else {
            groups
        };
        let mut passes = 0;
        let mut least = 0;
        for first in (0..LANES).step_by(together) {
            let mut per_group = [0; BANKS];
            let mut ways = 0;
            for unit in self.units(first..LANES.min(first + together), size) {
                #[expect(clippy::cast_possible_truncation, reason = "only the low bits count")]
                let group = unit.cast_unsigned() as usize % groups;
                per_group[group] += 1;
                ways = ways.max(per_group[group]);
            }
            passes += ways;
            least += ways.min(1);
        }
        (passes, least)
    }

    /// Whether each lane shares its address with its neighbour, or each with the one after that.
    fn reads_in_pairs(&self) -> bool {
        let pairs_at = |distance: usize| {
            (0..LANES).all(|lane| {
                !self.is_active(lane)
                    || !self.is_active(lane ^ distance)
                    || self.addresses[lane] == self.addresses[lane ^ distance]
            })
        };
        self.bytes > BANK_BYTES && (pairs_at(1) || pairs_at(2))
    }

    /// The most bytes between one active lane and the next.
    pub(super) fn stride(&self) -> u64 {
        let mut previous = self.addresses[self.active.trailing_zeros() as usize];
        let mut most = 0;
        for lane in 0..LANES {
            if self.is_active(lane) {
                most = most.max(self.addresses[lane].abs_diff(previous));
                previous = self.addresses[lane];
            }
        }
        most
    }
}
