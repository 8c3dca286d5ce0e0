//! What one warp's memory request takes: its sectors, by NVIDIA's rules for coalescing, and its wavefronts, by those
//! for shared memory's banks. `tests/ptx/counting.rs` holds both to ncu's counters.

use std::ops::Range;

use super::MemorySpace;
use super::banks::BankUse;
use crate::lanes::{self, LANES, LaneAddresses, Mask};

pub(crate) const SECTOR_BYTES: u64 = 32;
pub(crate) const LINE_BYTES: u64 = 128;

/// The addresses of one warp's access.
pub(crate) struct Request<'a> {
    pub space: MemorySpace,
    pub addresses: &'a LaneAddresses,
    pub lanes: Mask,
    /// For each lane.
    pub bytes: u32,
}

/// What one request takes, or several together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct RequestCost {
    pub requests: u64,
    pub bytes: u64,
    pub sectors: u64,
    pub least_sectors: u64,
    pub wavefronts: u64,
    pub least_wavefronts: u64,
    /// The most lanes of an atomic that name one address.
    pub collisions: u64,
}

impl RequestCost {
    pub(crate) fn add(&mut self, other: &Self) {
        self.add_times(other, 1);
    }

    #[inline(always)]
    pub(crate) fn add_times(&mut self, other: &Self, times: u64) {
        self.requests += times * other.requests;
        self.bytes += times * other.bytes;
        self.sectors += times * other.sectors;
        self.least_sectors += times * other.least_sectors;
        self.wavefronts += times * other.wavefronts;
        self.least_wavefronts += times * other.least_wavefronts;
        self.collisions += times * other.collisions;
    }
}

/// The addresses of a request's lanes, ascending.
pub(crate) struct SortedAddresses {
    all: [u64; LANES],
    len: usize,
}

impl SortedAddresses {
    /// Those that lie in one aligned piece of `bytes`, piece by piece.
    pub(crate) fn pieces(&self, bytes: u64) -> impl Iterator<Item = &[u64]> {
        self.all[..self.len].chunk_by(move |a, b| a ^ b < bytes)
    }

    fn count(&self, bytes: u64) -> u64 {
        1 + self.all[..self.len].windows(2).filter(|pair| pair[0] ^ pair[1] >= bytes).count() as u64
    }
}

/// The most of these ascending addresses that are equal.
pub(crate) fn most_equal(addresses: &[u64]) -> u64 {
    addresses.chunk_by(|a, b| a == b).map(<[u64]>::len).max().unwrap_or(0) as u64
}

impl Request<'_> {
    pub(crate) fn sorted(&self) -> SortedAddresses {
        let mut sorted = SortedAddresses { all: [0; LANES], len: self.lanes.count_ones() as usize };
        lanes::each(self.lanes).zip(&mut sorted.all).for_each(|(lane, place)| *place = self.addresses.of(lane));
        sorted.all[..sorted.len].sort_unstable();
        sorted
    }

    /// The bytes that it touches, if all lanes name one address or each follows the one before.
    #[inline(always)]
    pub(crate) fn contiguous(&self) -> Option<Range<u64>> {
        let LaneAddresses { low, high } = self.addresses;
        let (step, mut off_line) = (if low[1] == low[0] { 0 } else { self.bytes }, !self.lanes);
        for lane in lanes::indices() {
            off_line |= low[lane] ^ low[0].wrapping_add(lane as u32 * step) | high[lane] ^ high[0];
        }
        let end = self.addresses.of(LANES - 1).saturating_add(self.bytes.into());
        (off_line == 0).then_some(self.addresses.of(0)..end)
    }

    fn one(&self) -> RequestCost {
        RequestCost { requests: 1, bytes: u64::from(self.bytes * self.lanes.count_ones()), ..RequestCost::default() }
    }

    /// The cost of a load or store. `may_pair` says that lanes which read one address may share a wavefront.
    pub(crate) fn cost(&self, may_pair: bool) -> RequestCost {
        let words = u64::from(self.bytes.div_ceil(4));
        match self.space {
            MemorySpace::Global => {
                let sorted = self.sorted();
                let bytes = sorted.count(1) * u64::from(self.bytes);
                RequestCost {
                    sectors: sorted.count(SECTOR_BYTES),
                    least_sectors: bytes.div_ceil(SECTOR_BYTES),
                    wavefronts: sorted.count(LINE_BYTES),
                    least_wavefronts: bytes.div_ceil(LINE_BYTES),
                    ..self.one()
                }
            }
            MemorySpace::Shared => {
                let phases = self.phases(may_pair);
                let (wavefronts, least_wavefronts) =
                    phases.fold((0, 0), |(sum, count), lanes| (sum + self.bank_use(lanes).words, count + 1));
                RequestCost { wavefronts, least_wavefronts, ..self.one() }
            }
            // The threads' words at one offset lie side by side, so each offset is a line, and eight lanes a sector.
            MemorySpace::Local => {
                let eighths = (0..4).map(|part| self.lanes & 0xFF << (8 * part)).filter(|lanes| *lanes != 0);
                let offsets = |lanes| Request { lanes, ..*self }.sorted().count(4);
                RequestCost {
                    sectors: words * eighths.clone().map(offsets).sum::<u64>(),
                    least_sectors: words * eighths.count() as u64,
                    wavefronts: words * offsets(self.lanes),
                    least_wavefronts: words,
                    ..self.one()
                }
            }
            // The constant cache serves one address at a time.
            MemorySpace::Constant => {
                RequestCost { wavefronts: self.sorted().count(1), least_wavefronts: 1, ..self.one() }
            }
        }
    }

    /// The cost of a matrix access whose lanes go in these groups: a phase each in shared memory, and elsewhere a
    /// request each.
    pub(crate) fn cost_in_groups(&self, groups: [Mask; 4]) -> RequestCost {
        let mut sum = if self.space == MemorySpace::Shared { self.one() } else { RequestCost::default() };
        for lanes in groups.into_iter().map(|group| group & self.lanes).filter(|lanes| *lanes != 0) {
            sum.add(&match self.space {
                MemorySpace::Shared => RequestCost {
                    wavefronts: self.bank_use(lanes).words,
                    least_wavefronts: 1,
                    ..RequestCost::default()
                },
                _ => Request { lanes, ..*self }.cost(false),
            });
        }
        sum
    }

    /// The cost of an atomic, whose lanes take turns at one address. If `combines`, they update it together.
    #[inline(always)]
    pub(crate) fn atomic_cost(&self, combines: bool) -> RequestCost {
        if self.space != MemorySpace::Shared {
            let sorted = self.sorted();
            return RequestCost { collisions: most_equal(&sorted.all[..sorted.len]), ..self.cost(false) };
        }
        let BankUse { words, lanes, at_one_word } = self.bank_use(self.lanes);
        let wavefronts = if combines { words } else { lanes };
        RequestCost { wavefronts, least_wavefronts: 1, collisions: at_one_word, ..self.one() }
    }

    /// Shared memory serves 128 bytes at a time: a whole warp's words, half a warp's pairs, or a quarter's vectors. It
    /// serves twice the lanes if each shares its address with its neighbour, or each with its neighbour but one.
    fn phases(&self, may_pair: bool) -> impl Iterator<Item = Mask> + Clone {
        let (low, active) = (&self.addresses.low, self.lanes);
        let pairs_with = |distance: usize| {
            lanes::each(active).all(|lane| !lanes::has(active, lane ^ distance) || low[lane] == low[lane ^ distance])
        };
        let is_paired = self.bytes > 4 && may_pair && (pairs_with(1) || pairs_with(2));
        let width = ((128 / self.bytes.max(4)) << u32::from(is_paired)).max(1);
        let phase = move |index: u32| active & (lanes::ALL >> (LANES as u32 - width)) << (index * width);
        (0..LANES as u32 / width).map(phase).filter(|lanes| *lanes != 0)
    }

    fn bank_use(&self, lanes: Mask) -> BankUse {
        BankUse::of(&self.addresses.low, lanes)
    }
}
