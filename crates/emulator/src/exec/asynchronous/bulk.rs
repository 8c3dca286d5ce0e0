//! Bulk and tensor copies: their operands, how they signal that they are complete, and bulk groups.

use super::mbarrier::MbarrierId;
use super::tile::Tile;
use super::transfer::{Staged, Update};
use crate::arith::{self, AtomicUpdate};
use crate::exec::state::{ACCESS_STEPS, AccessMode, ExecResult, FaultAt, WarpExecutor};
use crate::fault::{AccessKind, AsyncFault, AsyncFaultKind};
use crate::lanes::{self, LANES, LaneAddresses, Mask, Register};
use crate::program::{Address, BulkCopy, CopyRoute, CopySource, GlobalOperand, Proxy};
use crate::ptx::Type;
use crate::race::{CELL_BYTES, Counter, Effect, Milestone, Performer};
use crate::tensor_map::TensorElement;

/// The alignment of a tensor copy's tile in shared memory.
const TILE_ALIGNMENT: u32 = 128;
/// More than any block's shared memory holds.
const MAX_BYTES: u32 = 1 << 18;

impl BulkCopy {
    /// How it reaches memory through `proxy` until `done`.
    fn mode(&self, done: Milestone, effect: Effect, proxy: Proxy) -> AccessMode {
        let is_store = matches!(self.route, CopyRoute::ToShared { from: CopySource::Registers(_), .. });
        let effect = if effect == Effect::Write && self.reduction.is_some() { Effect::Update } else { effect };
        AccessMode {
            performer: Performer::Async(done),
            effect,
            proxy: (!is_store && !self.is_memcpy_async).then_some(proxy),
        }
    }
}

impl WarpExecutor<'_, '_> {
    /// Each lane's copy. Where several store the same bytes to the same place, as in CUTLASS's epilogue, one does.
    pub(super) fn bulk_copies(&mut self, copy: &BulkCopy, mut lanes: Mask) -> ExecResult {
        while lanes != 0 {
            let lane = lanes::first(lanes);
            self.bulk_copy(copy, lane)?;
            lanes &= !(1 << lane | self.lanes_that_repeat(copy, lane));
        }
        Ok(())
    }

    fn lanes_that_repeat(&self, copy: &BulkCopy, lane: usize) -> Mask {
        let (CopyRoute::ToGlobal { from, to }, None) = (&copy.route, copy.reduction) else { return 0 };
        let (start, others) = match to {
            GlobalOperand::Run { start, bytes } => (start, std::slice::from_ref(bytes)),
            GlobalOperand::Tile { map, coordinates } => (map, &coordinates[..]),
        };
        let addresses = [from.base.low, from.base.high, start.base.low, start.base.high];
        addresses.iter().chain(others).fold(lanes::ALL, |alike, &reg| {
            let values = self.warp.registers.get(reg);
            alike & !self.warp.registers.undefined_lanes(reg) & lanes::those(|other| values[other] == values[lane])
        })
    }

    /// One thread's copy.
    fn bulk_copy(&mut self, copy: &BulkCopy, lane: usize) -> ExecResult {
        self.host.stats.depends_on_schedule |= copy.reduction.is_some();
        match &copy.route {
            CopyRoute::ToGlobal { from, to } => self.copy_to_global(copy, self.address(from, lane)?, to, lane),
            CopyRoute::ToShared { from, to, mbarrier, multicast } => {
                let tile = self.source_tile(from, lane)?;
                let (rank, to) = self.resolve_block(self.address(to, lane)?, lane)?;
                let barriers = self.signalled_barriers(self.address(mbarrier, lane)?, rank, *multicast, lane)?;
                self.copy_to_shared(copy, from, &tile, to, &barriers, lane)
            }
        }
    }

    fn address(&self, address: &Address, lane: usize) -> ExecResult<u64> {
        Ok(self.addresses(address, 1 << lane)?.of(lane))
    }

    #[cold]
    pub(super) fn invalid_copy(&self, lane: usize, what: impl Into<String>, advice: &str) -> Box<FaultAt> {
        self.async_fault(lane, AsyncFault::new(AsyncFaultKind::InvalidCopy, "copy", what.into(), advice))
    }

    /// The `mbarrier` of each block that gets the data. There is at least one.
    fn signalled_barriers(
        &mut self,
        address: u64,
        target_rank: usize,
        multicast: Option<Register>,
        lane: usize,
    ) -> ExecResult<Vec<MbarrierId>> {
        let id = self.locate_mbarrier(address, lane)?;
        let ranks = match multicast {
            Some(mask) => self.operand(mask, lane)? & 0xFFFF,
            None if id.rank == target_rank => 1 << id.rank,
            None => {
                let what = format!(
                    "its data goes to the block of rank {target_rank}, and its mbarrier is in that of rank {}",
                    id.rank
                );
                return Err(self.invalid_copy(lane, what, "map both addresses to the same block with mapa"));
            }
        };
        if ranks == 0 {
            return Err(self.invalid_copy(
                lane,
                "its multicast mask is empty",
                "set a bit for each block that gets the data",
            ));
        }
        let in_block = |rank: usize| {
            let id = MbarrierId { rank: self.require_rank(rank as u32, lane)?, ..id };
            self.require_initialised(id, 1 << lane).map(|()| id)
        };
        lanes::each(ranks).map(in_block).collect()
    }

    fn copy_to_shared(
        &mut self,
        copy: &BulkCopy,
        from: &CopySource,
        tile: &Tile,
        to: u64,
        barriers: &[MbarrierId],
        lane: usize,
    ) -> ExecResult {
        let phase_end = |executor: &Self, id| executor.barrier(id).after(executor.barrier(id).completed + 1);
        // Whichever block has its data, the source has been read. This block's own barrier is the likeliest to be known.
        let signal = barriers.iter().find(|id| id.rank == self.block.rank).unwrap_or(&barriers[0]);
        let staged = self.read_source_of(copy, from, tile, phase_end(self, *signal), barriers[0].rank, lane)?;
        let alignment = if matches!(from, CopySource::Registers(_)) { tile.bytes } else { tile.alignment() };
        self.require_aligned(&LaneAddresses::uniform(to), 1 << lane, alignment, AccessKind::Write)?;
        let update = self.update_of(copy, tile, lane)?;
        for &id in barriers {
            let done = phase_end(self, id);
            self.note_use(id.rank, to, done, lane)?;
            self.deliver_bytes(id, tile.bytes, lane)?;
            let mode = copy.mode(done, Effect::Write, Proxy::AsyncShared);
            self.visit(id.rank, &mut |executor| executor.write_shared(tile, to, &staged, update.as_ref(), lane))?;
            self.access_shared(id.rank, mode, 1 << lane, &mut tile.runs_in_shared(to))?;
            self.release_through(id, 1 << lane, true);
            self.complete_phase_if_due(id, lane)?;
        }
        Ok(())
    }

    fn source_tile(&mut self, from: &CopySource, lane: usize) -> ExecResult<Tile> {
        match from {
            CopySource::Global(operand) => self.tile(operand, AccessKind::Read, lane),
            CopySource::Shared { bytes, .. } => Ok(Tile::dense(None, self.size_of_run(*bytes, lane)?)),
            CopySource::Registers(regs) => Ok(Tile::dense(None, 4 * regs.len() as u32)),
        }
    }

    /// Reads what a copy to the block of `target_rank` moves. Its source is in use until `done`.
    fn read_source_of(
        &mut self,
        copy: &BulkCopy,
        from: &CopySource,
        tile: &Tile,
        done: Milestone,
        target_rank: usize,
        lane: usize,
    ) -> ExecResult<Staged> {
        match from {
            CopySource::Global(_) => self.read_global(tile, copy.mode(done, Effect::Read, Proxy::AsyncGlobal), lane),
            CopySource::Shared { .. } if target_rank == self.block.rank => {
                let what = "a copy between shared memories must go to another block of the cluster";
                Err(self.invalid_copy(lane, what, "map its target and its mbarrier to that block with mapa"))
            }
            CopySource::Shared { start, .. } => {
                self.read_own_shared(copy, tile, self.address(start, lane)?, done, lane)
            }
            CopySource::Registers(_) if self.context.cluster_blocks == 1 => {
                let what = "st.async and red.async need a cluster of more than one block";
                Err(self.invalid_copy(lane, what, "launch it in clusters, or use an ordinary store"))
            }
            CopySource::Registers(regs) => {
                let mut staged = Staged::new(tile.bytes);
                staged.take_from(&self.warp.registers, regs, lane, 0..tile.bytes as usize);
                Ok(staged)
            }
        }
    }

    fn read_own_shared(
        &mut self,
        copy: &BulkCopy,
        tile: &Tile,
        from: u64,
        done: Milestone,
        lane: usize,
    ) -> ExecResult<Staged> {
        let (rank, from) = self.resolve_block(from, lane)?;
        if rank != self.block.rank {
            return Err(self.invalid_copy(
                lane,
                "its source is in another block's shared memory",
                "let that block issue the copy",
            ));
        }
        self.require_aligned(&LaneAddresses::uniform(from), 1 << lane, tile.alignment(), AccessKind::Read)?;
        let staged = self.read_shared(tile, from, lane)?;
        let mode = copy.mode(done, Effect::Read, Proxy::AsyncShared);
        self.access_shared(rank, mode, 1 << lane, &mut tile.runs_in_shared(from))?;
        self.note_use(rank, from, done, lane).map(|()| staged)
    }

    fn copy_to_global(&mut self, copy: &BulkCopy, from: u64, to: &GlobalOperand, lane: usize) -> ExecResult {
        let tile = self.tile(to, AccessKind::Write, lane)?;
        self.async_warp().has_copied |= 1 << lane;
        let group = self.async_warp().bulk_groups[lane] + 1;
        let [read, written] = self.after_bulk_groups(group, lane);
        let staged = self.read_own_shared(copy, &tile, from, read, lane)?;
        let update = self.update_of(copy, &tile, lane)?;
        self.write_global(&tile, &staged, update.as_ref(), copy.mode(written, Effect::Write, Proxy::AsyncGlobal), lane)
    }

    fn update_of(&self, copy: &BulkCopy, tile: &Tile, lane: usize) -> ExecResult<Option<Update>> {
        let Some(reduction) = copy.reduction else { return Ok(None) };
        let ty = reduction.ty.or(tile.element.map(|element| element.ty()));
        let update = ty.filter(|&ty| reduction.accepts(ty)).and_then(|ty| {
            let mut function = arith::update(reduction.operation, ty)?;
            // Unlike `atom`, and whatever PTX says, a copy flushes subnormals only if its map asks for that.
            if ty == Type::F32 && !matches!(tile.element, Some(TensorElement::F32Ftz | TensorElement::Tf32Ftz)) {
                function = AtomicUpdate::new(move |old, value, _| function.apply(old, value, 0, false));
            }
            Some(Update { function, bytes: ty.bytes() })
        });
        let refused = || {
            let ty = ty.map_or("unknown".into(), |ty| format!("{ty:?}").to_lowercase());
            let what = format!("the reduction .{} does not take elements of type {ty}", reduction.operation);
            self.invalid_copy(lane, what, "change the operation, or the element type of the tensor map")
        };
        update.map(Some).ok_or_else(refused)
    }

    fn size_of_run(&self, bytes: Register, lane: usize) -> ExecResult<u32> {
        match self.operand(bytes, lane)? {
            bytes if bytes.is_multiple_of(CELL_BYTES) && bytes <= MAX_BYTES => Ok(bytes),
            bytes => {
                let what =
                    format!("its size is {bytes} bytes, and must be a multiple of 16 that fits in shared memory");
                Err(self.invalid_copy(lane, what, "copy the rest with ordinary loads and stores, or use a tensor map"))
            }
        }
    }

    fn tile(&mut self, operand: &GlobalOperand, access: AccessKind, lane: usize) -> ExecResult<Tile> {
        let tile = match operand {
            GlobalOperand::Run { start, bytes } => {
                let start = self.address(start, lane)?;
                self.require_aligned(&LaneAddresses::uniform(start), 1 << lane, CELL_BYTES, access)?;
                Tile::dense(Some(start), self.size_of_run(*bytes, lane)?)
            }
            GlobalOperand::Tile { map, coordinates } => {
                let mut map = self.read_tensor_map(self.address(map, lane)?, lane)?;
                map.address = self.context.global.host_addresses.translated(map.address);
                let corner = coordinates.iter().map(|&reg| Ok(self.operand(reg, lane)? as i32));
                let corner = corner.collect::<ExecResult<Vec<_>>>()?;
                if access == AccessKind::Write && corner.iter().any(|&index| index < 0) {
                    let what = format!("a tensor copy to global memory starts at {corner:?}");
                    return Err(self.invalid_copy(lane, what, "only a load may have a negative coordinate"));
                }
                let advice = "check the instruction's coordinates against the tensor map; both list the innermost dimension first";
                Tile::of_tensor(&map, &corner, access == AccessKind::Write)
                    .map_err(|why| self.invalid_copy(lane, why, advice))?
            }
        };
        self.block.steps += ACCESS_STEPS * u64::from(1 + tile.bytes / (CELL_BYTES * LANES as u32));
        self.count_bulk_copy(
            access,
            tile.runs.iter().map(|run| run.address..run.address.wrapping_add(run.bytes.into())),
        );
        Ok(tile)
    }

    /// The milestones at which a lane's first `count` bulk groups have been read, and are complete.
    fn after_bulk_groups(&self, count: u32, lane: usize) -> [Milestone; 2] {
        let thread = self.warp.index * LANES as u32 + lane as u32;
        [Counter::BulkReads(thread), Counter::BulkWrites(thread)]
            .map(|it| Milestone::new(self.block.order.id, it, count))
    }

    pub(super) fn commit_bulk_group(&mut self, lanes: Mask) {
        let groups = &mut self.async_warp().bulk_groups;
        lanes::each(lanes).for_each(|lane| groups[lane] += 1);
    }

    pub(super) fn await_bulk_groups(&mut self, pending: u32, only_reads: bool, lanes: Mask) {
        for lane in lanes::each(lanes & self.async_warp().has_copied) {
            let count = self.async_warp().bulk_groups[lane].saturating_sub(pending);
            let [read, written] = self.after_bulk_groups(count, lane);
            let seen = if only_reads { &[read][..] } else { &[read, written, written.visible()] };
            seen.iter().for_each(|&milestone| self.learn(milestone, lanes));
        }
    }
}

impl Tile {
    /// What its address in shared memory must be a multiple of.
    fn alignment(&self) -> u32 {
        if self.element.is_some() { TILE_ALIGNMENT } else { CELL_BYTES }
    }

    fn runs_in_shared(&self, start: u64) -> impl Iterator<Item = (u64, u32)> {
        self.pieces(start).map(move |(_, offset, bytes)| (start + u64::from(offset), bytes))
    }
}
