//! From a warp's addresses to checked offsets, one region at a time.

use super::{ExecResult, FaultAt, WarpExecutor};
use crate::fault::{AccessKind, FaultKind, Place, Use};
use crate::lanes::{self, LANES, LaneValues, Mask};
use crate::program::address::{self, FIRST_BUFFER_ZONE, SHARED_SPACING_BITS, WINDOW_START, ZONE_BITS};
use crate::program::{Address, Window};
use crate::storage::{LaneOffsets, PAGE_BYTES};

/// Something with bounds of its own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Region {
    Buffer(usize),
    Shared(usize),
    #[default]
    Stack,
    Parameters,
}

impl Region {
    /// Its generic address.
    #[inline(always)]
    pub fn start(self) -> u64 {
        match self {
            Self::Buffer(index) => (FIRST_BUFFER_ZONE + index as u64) << ZONE_BITS,
            Self::Shared(index) => Window::Shared.base() + u64::from(address::of_shared_variable(index)),
            Self::Stack => Window::Local.base() + u64::from(WINDOW_START),
            Self::Parameters => Window::Parameter.base() + u64::from(WINDOW_START),
        }
    }
}

/// Each lane's generic address.
#[derive(Clone, Default)]
#[repr(align(32))]
pub struct LaneAddresses {
    low: LaneValues,
    high: LaneValues,
}

impl LaneAddresses {
    pub fn uniform(address: u64) -> Self {
        Self { low: [address as u32; LANES], high: [(address >> 32) as u32; LANES] }
    }

    #[inline(always)]
    pub fn of(&self, lane: usize) -> u64 {
        lanes::join(self.low[lane], self.high[lane])
    }

    #[inline(always)]
    fn set_sum(&mut self, low: &LaneValues, high: &LaneValues, offset: u64) {
        for lane in lanes::indices() {
            let sum = low[lane].wrapping_add(offset as u32);
            self.high[lane] = high[lane].wrapping_add((offset >> 32) as u32).wrapping_add((sum < low[lane]).into());
            self.low[lane] = sum;
        }
    }

    pub fn offset_by(&self, bytes: u32) -> Self {
        let mut moved = Self::default();
        moved.set_sum(&self.low, &self.high, bytes.into());
        moved
    }
}

/// The lanes of an access that fall in one region, or in one page of a buffer that has pages.
#[derive(Default)]
pub struct AccessPart {
    pub region: Region,
    pub page: usize,
    /// Offsets into the region's or the page's storage.
    pub offsets: LaneOffsets,
}

impl WarpExecutor<'_, '_> {
    pub fn addresses(&self, address: &Address, lanes: Mask) -> ExecResult<LaneAddresses> {
        let mut addresses = LaneAddresses::default();
        self.find_addresses(&mut addresses, address, lanes).map(|()| addresses)
    }

    /// This and [`find_part`](Self::find_part) fill their result in place. Returned in a `Result`,
    /// it would be copied piecemeal, which costs as much as the access.
    #[inline(always)]
    pub fn find_addresses(&self, found: &mut LaneAddresses, address: &Address, lanes: Mask) -> ExecResult {
        let registers = &self.warp.registers;
        self.require_defined(address.base.low, lanes, Use::Address)?;
        let low = registers.get(address.base.low);
        if address.window == Window::Generic {
            self.require_defined(address.base.high, lanes, Use::Address)?;
            found.set_sum(low, registers.get(address.base.high), address.offset as u64);
        } else {
            lanes::fill(&mut found.low, |lane| low[lane].wrapping_add(address.offset as u32));
            found.high = [(address.window.base() >> 32) as u32; LANES];
        }
        Ok(())
    }

    #[inline(always)]
    pub fn nearest(&self, address: u64) -> Option<Region> {
        match address::nearest_zone(address) {
            address::SHARED_ZONE => {
                let slot = ((address as i32 >> (SHARED_SPACING_BITS - 1)) + 1) >> 1;
                let last = self.block.shared.len().checked_sub(1)?;
                Some(Region::Shared((slot.max(1) as usize - 1).min(last)))
            }
            address::LOCAL_ZONE => Some(Region::Stack),
            address::PARAMETER_ZONE => Some(Region::Parameters),
            zone => {
                let index = zone.checked_sub(FIRST_BUFFER_ZONE)? as usize;
                (index < self.context.global.buffers.len()).then_some(Region::Buffer(index))
            }
        }
    }

    #[inline(always)]
    pub fn size(&self, region: Region, lane: usize) -> u32 {
        match region {
            Region::Buffer(index) => self.context.global.buffers[index].size,
            Region::Shared(index) => self.block.shared[index].size(),
            Region::Stack => self.warp.stack.tops[lane],
            Region::Parameters => self.context.parameters.len() as u32,
        }
    }

    /// The part of an access to which the first of `lanes` belongs, or that lane's fault.
    #[inline(always)]
    pub fn find_part(
        &self,
        found: &mut AccessPart,
        addresses: &LaneAddresses,
        lanes: Mask,
        bytes: u32,
        access: AccessKind,
    ) -> ExecResult {
        let lead = lanes::first(lanes);
        let Some(region) = self.nearest(addresses.of(lead)) else {
            return Err(self.fault(lead, FaultKind::WildPointer { access, address: addresses.of(lead) }));
        };
        let (start, size) = (region.start(), self.size(region, lead));
        let offsets = &mut found.offsets.each;
        lanes::fill(offsets, |lane| addresses.low[lane].wrapping_sub(start as u32));
        // An aligned offset is in bounds if it lies below the last whole multiple of its width.
        let end = size & !(bytes - 1);
        let is_sound =
            |lane: usize| (addresses.high[lane] == (start >> 32) as u32) & (offsets[lane] & (bytes - 1) == 0);
        let mut inside = lanes & lanes::those(|lane| is_sound(lane) & (offsets[lane] < end));
        if !lanes::has(inside, lead) {
            return Err(self.bad_address(region, addresses.of(lead), bytes, lead, access));
        }
        let mut page = 0;
        match region {
            Region::Stack => {
                let stack = &self.warp.stack;
                inside &= lanes::those(|lane| stack.tops[lane] == size);
                lanes::indices().for_each(|lane| offsets[lane] = offsets[lane].wrapping_add(stack.start(lane)));
            }
            Region::Buffer(index) if self.context.global.buffers[index].is_paged() => {
                page = offsets[lead] / PAGE_BYTES;
                inside &= lanes::those(|lane| offsets[lane] / PAGE_BYTES == page);
                lanes::indices().for_each(|lane| offsets[lane] %= PAGE_BYTES);
            }
            _ => {}
        }
        (found.region, found.page) = (region, page as usize);
        found.offsets.complete(inside, bytes);
        Ok(())
    }

    #[cold]
    fn bad_address(&self, region: Region, address: u64, bytes: u32, lane: usize, access: AccessKind) -> Box<FaultAt> {
        let place = self.place(region, address, bytes, lane);
        let kind = match place.starts_inside() && !address.is_multiple_of(bytes.into()) {
            true => FaultKind::Misaligned { access, alignment: bytes, place },
            false => FaultKind::OutOfBounds { access, bytes, place },
        };
        self.fault(lane, kind)
    }

    pub fn place_of(&self, part: &AccessPart, addresses: &LaneAddresses, lane: usize) -> Place {
        self.place(part.region, addresses.of(lane), part.offsets.bytes, lane)
    }
}
