//! How a copy gets its tensor map.
//!
//! A multiprocessor keeps the maps that it has used. So one that the launch has written must be released by its writer,
//! and then acquired, by its address, in each block that uses it.

use super::tile::Tile;
use crate::exec::state::{AccessMode, ExecResult, WarpExecutor};
use crate::fault::{AccessKind, AsyncFault, AsyncFaultKind, Space, Use};
use crate::lanes::{self, LaneAddresses, Mask};
use crate::program::{Address, Proxy, Region};
use crate::race::{Effect, Performer};
use crate::tensor_map::TensorMap;

const MAP_ALIGNMENT: u32 = 64;

pub(super) const FENCE_THE_MAP: &str = "put fence.proxy.tensormap::generic.release after the write, and then, in the \
                                        block that copies, fence.proxy.tensormap::generic.acquire with this map's address";

impl WarpExecutor<'_, '_> {
    /// `fence.proxy.tensormap::generic.acquire`.
    pub(super) fn acquire_map(&mut self, address: &Address, lanes: Mask) -> ExecResult {
        let addresses = self.addresses(address, lanes)?;
        let writes = self.warp.order.acquire_maps(&mut self.block.order, lanes, self.warp.alive);
        lanes::each(lanes)
            .for_each(|lane| self.member().acquired_maps.entry(addresses.of(lane)).or_default().join(&writes));
        Ok(())
    }

    pub(super) fn read_tensor_map(&mut self, address: u64, lane: usize) -> ExecResult<TensorMap> {
        self.find_one(address, 1, lane, AccessKind::Read)?;
        if let space @ (Space::Shared | Space::Local) = self.place_at(address, 1, lane).space {
            let advice = "take it as a const __grid_constant__ parameter, or keep it in global or constant memory";
            return Err(self.invalid_copy(lane, format!("its tensor map is in {space} memory"), advice));
        }
        self.require_aligned(&LaneAddresses::uniform(address), 1 << lane, MAP_ALIGNMENT, AccessKind::Read)?;
        let mode = AccessMode { performer: Performer::Thread, effect: Effect::Read, proxy: Some(Proxy::TensorMap) };
        let staged = self.read_global(&Tile::dense(Some(address), TensorMap::BYTES as u32), mode, lane)?;
        if let Some(origin) = staged.first_origin() {
            return Err(self.undefined(origin, lane, Use::Address));
        }
        self.require_acquired(address, lane)?;
        let advice = "encode it with cuTensorMapEncodeTiled, or pass a TensorMap in the op";
        TensorMap::decode(&std::array::from_fn(|byte| staged.data[byte]))
            .map_err(|why| self.invalid_copy(lane, format!("its tensor map is invalid: {why}"), advice))
    }

    /// The read of a map has found that its writes were acquired. This finds whether that was for this map and block.
    fn require_acquired(&self, address: u64, lane: usize) -> ExecResult {
        let Some(Region::Buffer(buffer)) = self.nearest(address) else { return Ok(()) };
        let Some(shadow) = self.host.async_shadows.get(&buffer) else { return Ok(()) };
        let acquired = self.host.cluster.members[self.block.rank].acquired_maps.get(&address);
        let mut writes = shadow.writes_of_threads(address as u32, TensorMap::BYTES as u32);
        let Some(write) = writes.find(|&write| !acquired.is_some_and(|clock| clock.has_acquired_for_maps(write)))
        else {
            return Ok(());
        };
        let place = self.place_at(address, 1, lane);
        let headline = format!("a copy uses the tensor map at {place}, which its block has not acquired since a write");
        let fault = AsyncFault::new(AsyncFaultKind::MissingProxyFence, "copy", headline, FENCE_THE_MAP);
        self.raise(self.async_fault(lane, fault.with("write", self.site_of(write)).on(place)))
    }
}
