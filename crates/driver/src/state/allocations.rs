//! The memory that CUDA knows of, live and freed, and what any pointer points into.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use kernelgate_emulator::{BufferId, Ranges};

use super::Origin;
use crate::record::MemoryKind;

/// The addresses after pinned or managed memory that belong to no allocation, so that an overrun is known for one.
pub(crate) const HOST_SLACK_BYTES: u64 = 64 << 10;
/// A pointer this near to device memory is taken to have been computed from it.
const DEVICE_SLACK_BYTES: u64 = 256 << 20;

/// One allocation. It is kept when freed, and its addresses are never used again.
#[derive(Debug, Clone)]
pub(crate) struct Allocation {
    pub buffer: BufferId,
    pub kind: MemoryKind,
    /// The emulator's address of its first byte, which footprints use.
    pub device_start: u64,
    /// The address that the program knows. It differs for memory that the host can address.
    pub start: u64,
    pub bytes: u64,
    /// The flags that it was made with.
    pub flags: u32,
    /// `None` for what the program did not allocate, which has a name of its own in the emulator.
    pub made: Option<Origin>,
    pub freed: Option<Origin>,
    /// A graph owns it, and allocates it again at each launch.
    pub is_in_graph: bool,
}

impl Allocation {
    pub(crate) fn is_host_addressed(&self) -> bool {
        self.start != self.device_start
    }

    /// Whether it comes from a pool, in stream order.
    pub(crate) fn is_pooled(&self) -> bool {
        self.made.is_some_and(|made| made.call.ends_with("Async"))
    }

    pub(crate) fn end(&self) -> u64 {
        self.start + self.bytes
    }

    pub(crate) fn device_range(&self) -> Range<u64> {
        self.device_start..self.device_start + self.bytes
    }

    /// The whole of the program's mapping of pinned or managed memory.
    pub(crate) fn mapping(&self) -> Range<u64> {
        self.start..self.end() + HOST_SLACK_BYTES
    }
}

/// Every allocation of a process.
#[derive(Default)]
pub(crate) struct Allocations {
    /// By device address.
    all: BTreeMap<u64, Allocation>,
    /// The device address of each one that the host addresses, by host address.
    by_host_address: BTreeMap<u64, u64>,
    /// The device addresses of the registered ones that kernels may use, whose bytes are copied in for each launch.
    pub mirrored: BTreeSet<u64>,
    pub live_bytes: u64,
}

impl Allocations {
    pub(crate) fn add(&mut self, allocation: Allocation) {
        if allocation.is_host_addressed() {
            self.by_host_address.insert(allocation.start, allocation.device_start);
        }
        self.all.insert(allocation.device_start, allocation);
    }

    /// Forgets the host address of memory that goes back to the program.
    pub(crate) fn unregister(&mut self, allocation: &Allocation) {
        self.by_host_address.remove(&allocation.start);
        self.mirrored.remove(&allocation.device_start);
    }

    pub(crate) fn remove(&mut self, device_start: u64) {
        self.all.remove(&device_start);
    }

    pub(crate) fn get_mut(&mut self, device_start: u64) -> Option<&mut Allocation> {
        self.all.get_mut(&device_start)
    }

    pub(crate) fn live(&self) -> impl Iterator<Item = &Allocation> {
        self.all.values().filter(|allocation| allocation.freed.is_none())
    }

    pub(crate) fn has_host_addresses(&self) -> bool {
        !self.by_host_address.is_empty()
    }

    /// The allocation that a pointer of the program points into, or has strayed from.
    pub(crate) fn near(&self, address: u64) -> Option<&Allocation> {
        let on_host = self.by_host_address.range(..=address).next_back().map(|(_, start)| &self.all[start]);
        let on_host =
            on_host.filter(|it| address < if it.kind == MemoryKind::Registered { it.end() } else { it.mapping().end });
        on_host.or_else(|| self.near_device_address(address))
    }

    /// The allocation that one of the emulator's addresses lies in or near.
    pub(crate) fn near_device_address(&self, address: u64) -> Option<&Allocation> {
        let (_, allocation) = self.all.range(..=address.saturating_add(DEVICE_SLACK_BYTES)).next_back()?;
        (address < allocation.device_range().end + DEVICE_SLACK_BYTES).then_some(allocation)
    }

    /// Whether any of these host addresses belongs to an allocation.
    pub(crate) fn overlaps_on_host(&self, range: Range<u64>) -> bool {
        self.by_host_address
            .range(..range.end)
            .next_back()
            .is_some_and(|(_, start)| self.all[start].end() > range.start)
    }

    /// Of some device addresses, those that the host can address too, by allocation and as offsets into it.
    pub(crate) fn host_parts(&self, ranges: &Ranges) -> Vec<(Allocation, Vec<Range<u64>>)> {
        let (mut parts, mut rest) = (Vec::new(), ranges.all());
        while let Some(first) = rest.first().filter(|_| self.has_host_addresses()) {
            let allocation = self.near_device_address(first.start);
            let own =
                allocation.map_or(1, |it| rest.partition_point(|range| range.start < it.device_range().end).max(1));
            if let Some(allocation) = allocation.filter(|it| it.is_host_addressed()) {
                let offsets =
                    |range: &Range<u64>| range.start - allocation.device_start..range.end - allocation.device_start;
                parts.push((allocation.clone(), rest[..own].iter().map(offsets).collect()));
            }
            rest = &rest[own..];
        }
        parts
    }
}
