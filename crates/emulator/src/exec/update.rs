//! Lost updates: `volatile` makes `*p += v` two strong accesses, not one atomic.
//!
//! Two such updates race if they are by different warps and nothing orders them. The lanes of one
//! warp run in step, so what they lose shows in the result.

use std::collections::{HashMap, HashSet};

use super::access::{AccessPart, LaneAddresses, Region};
use super::{ExecResult, WarpExecutor};
use crate::fault::FaultKind;
use crate::lanes::{self, Mask};
use crate::race::{AccessRecord, CurrentAccess};

/// The last update of each address.
pub type VolatileUpdates = HashMap<u64, AccessRecord>;

/// The addresses that a block has read strongly, other than to update them. Such a word may be a
/// turn that it waited for, as in a ticket lock, and then the wait orders the update.
pub type PolledAddresses = HashSet<u64>;

impl WarpExecutor<'_, '_> {
    /// After a strong read.
    pub fn note_polled_addresses(&mut self, addresses: &LaneAddresses, lanes: Mask) {
        let updates = &self.context.program.updates;
        if !updates.is_empty() && !updates.contains(&self.pc) {
            self.block.polled.extend(lanes::each(lanes).map(|lane| addresses.of(lane)));
        }
    }

    /// After a strong store, of which the lanes in `unchanged` stored what was already there.
    pub fn check_lost_update(&mut self, part: &AccessPart, addresses: &LaneAddresses, unchanged: Mask) -> ExecResult {
        if !self.context.program.updates.contains(&self.pc) {
            return Ok(());
        }
        let record = CurrentAccess::new(&self.block.order, &self.warp.order, self.pc, true, None, false).record;
        for lane in lanes::each(part.offsets.lanes) {
            let updates = match part.region {
                Region::Buffer(_) => &mut self.host.updates,
                Region::Shared(_) => &mut self.block.updates,
                Region::Stack | Region::Parameters => break,
            };
            let address = addresses.of(lane);
            if let Some(earlier) = updates.insert(address, record.of(1 << lane))
                && (earlier.block, earlier.warp()) != (record.block, record.warp())
                && !lanes::has(unchanged, lane)
                && !self.block.polled.contains(&address)
                && self.warp.order.unordered(&self.block.order, earlier, lane, false) != 0
            {
                let (place, earlier) = (self.place_of(part, addresses, lane), self.site_of(earlier));
                return Err(self.fault(lane, FaultKind::LostUpdate { place, earlier }));
            }
        }
        Ok(())
    }
}
