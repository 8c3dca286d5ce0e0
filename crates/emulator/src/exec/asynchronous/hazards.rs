//! Takes each access of a kernel with asynchronous work to the [`AsyncShadow`], and puts a hazard into words.

use super::tensor_map::FENCE_THE_MAP;
use crate::exec::memory::AccessPart;
use crate::exec::state::{AccessMode, ExecResult, FaultAt, Member, Origin, RaceKey, WarpExecutor, linear};
use crate::fault::{AsyncFault, AsyncFaultKind, FaultKind, Place, Site, Space};
use crate::lanes::{self, LANES, LaneAddresses, Mask, Register};
use crate::program::{Action, AsyncOp, BulkCopy, CopyRoute, Pc, Proxy, Region, SHARED_OFFSET_MASK, Window};
use crate::race::{AccessCheck, AsyncShadow, Effect, Hazard, HazardKind, Performer};

/// The kinds of instruction that a hazard can be between.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Actor {
    Thread,
    /// A copy that signals an `mbarrier`.
    CopyToShared,
    /// A copy that is part of a bulk group.
    CopyToGlobal,
    Product,
}

impl Actor {
    fn name(self, effect: Effect) -> &'static str {
        match (self, effect) {
            (Self::Thread, Effect::Read) => "read",
            (Self::Thread, Effect::Write) => "write",
            (Self::Thread, Effect::Update) => "atomic update",
            (Self::CopyToShared | Self::CopyToGlobal, _) => "copy",
            (Self::Product, _) => "product",
        }
    }

    /// What waits until it has had this effect.
    fn wait(self, effect: Effect) -> &'static str {
        match (self, effect) {
            (Self::Product, _) => "a wgmma.commit_group and a wgmma.wait_group that covers the product",
            (Self::CopyToGlobal, Effect::Read) => {
                "a cp.async.bulk.commit_group and a cp.async.bulk.wait_group.read that covers the copy, in the thread that issued it"
            }
            (Self::CopyToGlobal, _) => {
                "a cp.async.bulk.commit_group and a cp.async.bulk.wait_group without .read, in the thread that issued the copy"
            }
            _ => {
                "an mbarrier.try_wait on the copy's mbarrier, with the parity of the copy's phase, repeated until it returns true"
            }
        }
    }
}

impl WarpExecutor<'_, '_> {
    /// For one part of a store or an atomic. Most launches need none of this.
    #[inline(always)]
    pub(crate) fn watch(&mut self, part: &AccessPart, addresses: &LaneAddresses, effect: Effect) -> ExecResult {
        if self.context.is_watched { self.watch_part(part, addresses, effect, &[]) } else { Ok(()) }
    }

    /// The same, after one part of a load into `regs`.
    #[inline(always)]
    pub(crate) fn watch_load(&mut self, part: &AccessPart, addresses: &LaneAddresses, regs: &[Register]) -> ExecResult {
        if self.context.is_watched { self.watch_part(part, addresses, Effect::Read, regs) } else { Ok(()) }
    }

    #[inline(never)]
    fn watch_part(
        &mut self,
        part: &AccessPart,
        addresses: &LaneAddresses,
        effect: Effect,
        regs: &[Register],
    ) -> ExecResult {
        let (program, lanes, bytes) = (self.context.program, part.offsets.lanes, part.offsets.bytes);
        let own = AccessMode { performer: Performer::Thread, effect, proxy: None };
        let (mode, record) = (self.host.cluster.copying.unwrap_or(own), self.record(lanes));
        let (shadow, mask, is_kept) = match part.region {
            Region::Shared(_) => {
                let rank = self.host.cluster.visited.unwrap_or(self.block.rank);
                (&mut self.host.cluster.members[rank].shadow, SHARED_OFFSET_MASK, program.is_asynchronous)
            }
            Region::Buffer(buffer) => {
                self.check_overlap(buffer, part, addresses, effect, regs)?;
                if !program.has_bulk_copies || !self.context.global.buffers[buffer].is_paged() {
                    return Ok(());
                }
                let shadow = self.host.async_shadows.entry(buffer).or_insert_with(AsyncShadow::for_global);
                (shadow, u32::MAX, mode.proxy != Some(Proxy::TensorMap))
            }
            _ => return Ok(()),
        };
        let order = (&self.block.order, &self.warp.order);
        let mut access = AccessCheck::new(order, record, mode.performer, mode.effect, mode.proxy);
        let mut hazards = Vec::new();
        for lane in lanes::each(lanes) {
            let offset = addresses.low[lane] & mask;
            access.record = record.of(1 << lane);
            hazards.extend(shadow.check(&mut access, offset, bytes).err().map(|hazard| (lane, hazard)));
            if is_kept {
                shadow.record(&access, offset, bytes);
            }
        }
        hazards.into_iter().try_for_each(|(lane, hazard)| {
            let fault = self.async_fault(lane, self.explain(hazard, mode, self.place_of(part, addresses, lane)));
            self.raise_if_it_matters(fault, hazard.earlier.record.pc(), part.region, regs, lane)
        })
    }

    /// Raises the fault of an access that conflicts with the instruction `earlier`. A thread's load into `regs` only
    /// makes those undefined, since compilers emit reads whose values are dropped.
    pub(super) fn raise_if_it_matters(
        &mut self,
        fault: Box<FaultAt>,
        earlier: Pc,
        region: Region,
        regs: &[Register],
        lane: usize,
    ) -> ExecResult {
        if regs.is_empty() || self.host.cluster.copying.is_some() || self.waives(&fault) {
            return self.raise(fault);
        }
        let key = RaceKey { instructions: [self.pc, earlier], region, is_within_warp: false };
        let number = self.host.races.stand_in(key).unwrap_or_else(|| self.host.races.add_read(key, *fault));
        regs.iter()
            .for_each(|&reg| self.warp.registers.mark(reg, lane, !0, Origin::Race { number, may_be_flag: false }));
        Ok(())
    }

    /// Checks and remembers an access that no load or store makes, as runs of bytes in the block of this rank.
    pub(super) fn access_shared(
        &mut self,
        rank: usize,
        mode: AccessMode,
        lanes: Mask,
        runs: &mut dyn Iterator<Item = (u64, u32)>,
    ) -> ExecResult {
        let order = (&self.block.order, &self.warp.order);
        let mut access = AccessCheck::new(order, self.record(lanes), mode.performer, mode.effect, mode.proxy);
        let is_product = self.actor(mode.performer, self.pc) == Actor::Product;
        access.excusing_ops = is_product.then_some(&self.context.program.ops);
        let (Member { shadow, mbarriers, .. }, mut hazards) = (&mut self.host.cluster.members[rank], Vec::new());
        for (address, bytes) in runs {
            let offset = address as u32 & SHARED_OFFSET_MASK;
            let mut hazard = shadow.check(&mut access, offset, bytes).err();
            // Triton's warp specialisation lays its tiles over barriers that it never uses. A later use is the fault.
            while let Some(Hazard { kind: HazardKind::Mbarrier, offset: at, .. }) = hazard
                && mode.effect == Effect::Write
                && let Some(barrier) = mbarriers.get_mut(&at).filter(|barrier| barrier.is_unused())
            {
                barrier.invalidated = Some(access.record);
                shadow.forget(at, size_of::<u64>() as u32);
                hazard = shadow.check(&mut access, offset, bytes).err();
            }
            hazards.extend(hazard);
            shadow.record(&access, offset, bytes);
        }
        hazards.dedup_by_key(|hazard| (hazard.kind, hazard.earlier.record.pc()));
        hazards.into_iter().try_for_each(|hazard| {
            let (lane, address) = (lanes::first(lanes), Window::Shared.base() + u64::from(hazard.offset));
            self.raise(self.async_fault(lane, self.explain(hazard, mode, self.place_at(address, 1, lane))))
        })
    }

    fn actor(&self, performer: Performer, pc: Pc) -> Actor {
        match (performer, &self.context.program.ops[pc as usize].action) {
            (Performer::Thread | Performer::Mbarrier, _) => Actor::Thread,
            (_, Action::Async(operation)) => match **operation {
                AsyncOp::Copy(BulkCopy { route: CopyRoute::ToGlobal { .. }, .. }) => Actor::CopyToGlobal,
                _ => Actor::CopyToShared,
            },
            (_, Action::CopyAsync(_)) => Actor::CopyToShared,
            _ => Actor::Product,
        }
    }

    #[cold]
    fn explain(&self, Hazard { kind, earlier, .. }: Hazard, mode: AccessMode, place: Place) -> AsyncFault {
        let first = self.actor(earlier.performer, earlier.record.pc());
        let reads_map = mode.proxy == Some(Proxy::TensorMap);
        let before = first.name(earlier.effect);
        let now = if reads_map { "copy" } else { self.actor(mode.performer, self.pc).name(mode.effect) };
        let barrier = match place.space {
            _ if earlier.record.block == self.block.order.id => "a __syncthreads()",
            Space::Shared => "a cluster.sync()",
            _ => "a __threadfence() and a flag",
        };
        let subject = format!("{place} in {} memory", place.space);
        let used = if mode.effect == Effect::Read { "read" } else { "overwritten" };
        let (kind, headline, advice) = match kind {
            HazardKind::InFlight => {
                let passes_on = match place.space {
                    Space::Global if earlier.record.block != self.block.order.id => barrier,
                    _ => "a barrier or a __syncwarp()",
                };
                let mut advice = format!(
                    "this needs {}; a thread that does not wait itself needs {passes_on} after one that does",
                    first.wait(earlier.effect)
                );
                match earlier.effect {
                    Effect::Read => {
                        let headline = format!("{subject} is overwritten while a {before} may still read it");
                        if mode.performer == Performer::Thread {
                            advice += &format!(
                                "\n  if the {now} is meant to come first, it needs a fence.proxy.async and {barrier} before the {before}"
                            );
                        }
                        (AsyncFaultKind::OverwrittenInFlight, headline, advice)
                    }
                    _ => (
                        AsyncFaultKind::MissingWait,
                        format!("{subject} is {used} before its copy has been waited for"),
                        advice,
                    ),
                }
            }
            HazardKind::NotAcquired => (
                AsyncFaultKind::MissingWait,
                format!("{subject} is read, and only relaxed operations order that after its copy"),
                "drop .relaxed from the wait or the arrival between them, or add a fence".into(),
            ),
            HazardKind::Unordered => {
                let fence = match mode.proxy {
                    Some(Proxy::TensorMap) => "both halves of fence.proxy.tensormap, and ",
                    Some(_) => "a fence.proxy.async, and ",
                    None => "",
                };
                (
                    AsyncFaultKind::Race,
                    format!("{subject} is {used} by a {now}, and nothing orders that after a thread's {before}"),
                    format!(
                        "between the two it needs {fence}{barrier}, or an mbarrier.arrive that the {now} waits for with mbarrier.try_wait"
                    ),
                )
            }
            HazardKind::Unfenced(Proxy::TensorMap) => (
                AsyncFaultKind::MissingProxyFence,
                format!("a copy uses the tensor map at {subject} after a thread's {before}"),
                FENCE_THE_MAP.into(),
            ),
            HazardKind::Unfenced(proxy) => {
                let space = if proxy == Proxy::AsyncGlobal { "global" } else { "shared::cta" };
                (
                    AsyncFaultKind::MissingProxyFence,
                    format!(
                        "{subject} is {used} by a {now} after a thread's {before}, with no proxy fence between them"
                    ),
                    format!(
                        "put fence.proxy.async.{space} after the {before}, in each thread that makes one, and before the barrier or arrival that leads to the {now}"
                    ),
                )
            }
            HazardKind::Mbarrier => {
                let advice = "if the overlap is meant, run mbarrier.inval first";
                let fault = AsyncFault::new(
                    AsyncFaultKind::InvalidMbarrier,
                    now,
                    format!("{subject} is {used} while it holds an mbarrier"),
                    advice,
                );
                return fault.with("initialised", self.site_of(earlier.record)).on(place);
            }
        };
        AsyncFault::new(kind, now, headline, advice).with(before, self.site_of(earlier.record)).on(place)
    }

    /// A race between two threads, told as the fault of a relaxed operation if the warp of either has made one.
    pub(crate) fn blame_relaxed(&self, race: &FaultKind, site: &Site) -> Option<FaultKind> {
        let FaultKind::Race { place, access, earlier, earlier_access } = race else { return None };
        let launch = self.context.launch;
        let relaxed = [earlier, site].into_iter().find_map(|site| {
            let member =
                self.host.cluster.members.iter().find(|member| member.id == linear(site.block, launch.grid) + 1)?;
            member.warps[linear(site.thread, launch.block) as usize / LANES].last_relaxed
        })?;
        let headline = format!("race on {place} in {} memory", place.space);
        let advice = "a .relaxed arrival or wait orders no memory: drop .relaxed, or put a fence before the arrival and after the wait";
        let fault = AsyncFault::new(AsyncFaultKind::Relaxed, &access.to_string(), headline, advice)
            .with(&earlier_access.to_string(), earlier.clone())
            .with("relaxed", self.site_of(relaxed));
        Some(FaultKind::Asynchronous(Box::new(fault.on(place.clone()))))
    }

    /// At a `bar` or `barrier`.
    pub(crate) fn note_barrier(&mut self) {
        if self.context.program.has_bulk_copies {
            self.warp.order.finish_reads(&mut self.block.order);
        }
    }
}
