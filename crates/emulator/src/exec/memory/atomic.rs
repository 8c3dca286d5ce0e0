//! `atom` and `red`. The lanes of a warp apply theirs one after another, in the schedule's order.

use super::AccessPart;
use crate::arith::WordUpdates;
use crate::exec::state::{ACCESS_STEPS, DeferredAtomics, ExecResult, Origin, WarpExecutor};
use crate::fault::{AccessKind, FaultKind};
use crate::lanes::{self, LANES, LaneAddresses, LaneOffsets, LaneValues, Mask};
use crate::memory::{Bytes, BytesMut, Storage};
use crate::program::{Atomic, AtomicKind, Region};
use crate::race::{CurrentAccess, Effect, Parallelism};

/// The most updates that one host thread puts off at a time, which bounds their memory.
const MAX_DEFERRED: usize = 1 << 17;

/// One atomic instruction of one warp, as it goes through its parts.
struct AtomicBatch<'a> {
    atomic: &'a Atomic,
    /// The low and high halves of each operand.
    registers: [[LaneValues; 2]; 2],
    /// The lanes with an undefined operand.
    undefined_lanes: Mask,
    is_reversed: bool,
    olds: [u64; LANES],
    /// The lanes that found an undefined value.
    found_undefined: Mask,
}

impl AtomicBatch<'_> {
    fn in_order(&self, lanes: Mask) -> impl Iterator<Item = usize> + use<> {
        lanes::each_in_order(lanes, self.is_reversed)
    }

    #[inline(always)]
    fn operands(&self, lane: usize) -> [u64; 2] {
        let [[a_low, a_high], [b_low, b_high]] = &self.registers;
        [lanes::join(a_low[lane], a_high[lane]), lanes::join(b_low[lane], b_high[lane])]
    }

    /// The lanes that leave an undefined value.
    fn left_undefined(&self) -> Mask {
        self.undefined_lanes | if self.atomic.kind == AtomicKind::Exchange { 0 } else { self.found_undefined }
    }

    fn apply(&mut self, bytes: &mut BytesMut, offsets: &LaneOffsets, is_global: bool) {
        if offsets.bytes == 4 && self.undefined_lanes == 0 && offsets.is_plainly_defined(bytes.undefined) {
            let (operands, is_reversed) = ([&self.registers[0][0], &self.registers[1][0]], self.is_reversed);
            let updates = WordUpdates { offsets, operands, is_reversed, in_global_memory: is_global };
            return self.atomic.update.apply_to_words(bytes.data, updates, &mut self.olds);
        }
        for lane in self.in_order(offsets.lanes) {
            let (offset, [a, b]) = (offsets.each[lane], self.operands(lane));
            let (old, is_undefined) = bytes.scalar(offset, offsets.bytes);
            self.olds[lane] = old;
            self.found_undefined |= u32::from(is_undefined) << lane;
            let new = self.atomic.update.apply(old, a, b, is_global);
            bytes.set_scalar(offset, offsets.bytes, new, lanes::has(self.left_undefined(), lane));
        }
    }

    /// Returns the first lane that would change an input.
    fn try_on_input(&mut self, input: &[u8], offsets: &LaneOffsets) -> Option<usize> {
        lanes::each(offsets.lanes).find(|&lane| {
            let (old, [a, b]) = (Bytes::defined(input).scalar(offsets.each[lane], offsets.bytes), self.operands(lane));
            self.olds[lane] = old;
            (self.atomic.update.apply(old, a, b, true) ^ old) << (64 - 8 * offsets.bytes) != 0
        })
    }
}

impl WarpExecutor<'_, '_> {
    pub(crate) fn atomic(&mut self, atomic: &Atomic, lanes: Mask) -> ExecResult {
        if let Some(high) = &atomic.high {
            return self.wide_atomic(atomic, high, lanes);
        }
        let counted = lanes::vectorised(
            #[inline(always)]
            || self.count_in_shared(atomic, lanes),
        );
        counted.unwrap_or_else(|| self.atomic_at(atomic, &self.addresses(&atomic.address, lanes)?, lanes))
    }

    /// The same at these addresses, whatever its own operand says.
    pub(crate) fn atomic_at(&mut self, atomic: &Atomic, addresses: &LaneAddresses, lanes: Mask) -> ExecResult {
        if self.has_mapped(addresses, lanes) {
            return self
                .in_each_block(addresses, lanes, &mut |executor, own, lanes| executor.atomic_at(atomic, own, lanes));
        }
        self.host.stats.depends_on_schedule = true;
        self.block.steps += 2 * ACCESS_STEPS;
        let registers = &self.warp.registers;
        let regs = atomic.operands.map(|pair| [pair.low, pair.high]);
        let mut batch = AtomicBatch {
            atomic,
            registers: [
                [*registers.get(regs[0][0]), *registers.get(regs[0][1])],
                [*registers.get(regs[1][0]), *registers.get(regs[1][1])],
            ],
            undefined_lanes: regs.as_flattened().iter().fold(0, |all, &reg| all | registers.undefined_lanes(reg))
                & lanes,
            is_reversed: self.context.is_reversed(),
            olds: [0; LANES],
            found_undefined: 0,
        };
        let mut undefined_olds: Vec<(usize, Origin)> = Vec::new();
        let (mut remaining, mut part) = (lanes, AccessPart::default());
        while remaining != 0 {
            lanes::vectorised(
                #[inline(always)]
                || self.find_part(&mut part, addresses, remaining, atomic.bytes, AccessKind::Atomic),
            )?;
            remaining &= !part.offsets.lanes;
            if atomic.old.is_some() {
                self.acquire(&part, addresses)?;
                undefined_olds.extend(self.unfenced_reads(&part, addresses, 0));
            }
            self.watch(&part, addresses, Effect::Update)?;
            self.update_part(&part, addresses, &mut batch)?;
            self.release(&part, addresses, atomic.scope)?;
            // Lanes that update one word do so in turn, so the later ones acquire what the earlier ones released.
            if atomic.old.is_some() && !part.offsets.is_dense && self.warp.order.has_fenced(&self.block.order) {
                self.acquire(&part, addresses)?;
            }
            for lane in batch.in_order((batch.undefined_lanes | batch.found_undefined) & part.offsets.lanes) {
                let found = self.origin_at(part.region, addresses.of(lane), atomic.bytes, lane);
                undefined_olds.extend(lanes::has(batch.found_undefined, lane).then_some((lane, found)));
                if lanes::has(batch.left_undefined(), lane) {
                    let origin = self.warp.registers.first_origin(regs.into_iter().flatten(), lane).unwrap_or(found);
                    if !self.keep_undefined(part.region, addresses.of(lane), atomic.bytes, lane, origin)? {
                        self.define_in_buffer(&part, lane);
                    }
                }
            }
        }
        if let Some(old) = atomic.old {
            self.warp.registers.set_wide(old, &batch.olds, lanes);
            for (lane, origin) in undefined_olds {
                self.warp.registers.mark(old.low, lane, !0, origin);
                self.warp.registers.mark(old.high, lane, !0, origin);
            }
            self.note_poll(addresses, &[old.low], lanes);
        }
        Ok(())
    }

    /// Takes what a lane's atomic left in a buffer as it is, whatever bits of it were undefined.
    fn define_in_buffer(&self, part: &AccessPart, lane: usize) {
        if let Region::Buffer(buffer) = part.region
            && let Storage::Paged(pages) = &self.context.global.buffers[buffer].storage
        {
            let start = part.offsets.each[lane] as usize;
            pages[part.page].lock().bytes_mut().undefined[start..][..part.offsets.bytes as usize].fill(0);
        }
    }

    fn update_part(&mut self, part: &AccessPart, addresses: &LaneAddresses, batch: &mut AtomicBatch) -> ExecResult {
        let (offsets, atomic) = (&part.offsets, batch.atomic);
        let mut current = CurrentAccess::new(
            &self.block.order,
            &self.warp.order,
            self.pc,
            true,
            Some(atomic.scope),
            atomic.old.is_some(),
        );
        let checked = match part.region {
            Region::Shared(index) => {
                let storage = &mut self.block.shared[index];
                batch.apply(&mut storage.bytes(), offsets, false);
                storage.shadow.access(&current, offsets, 0)
            }
            Region::Buffer(buffer) => match &self.context.global.buffers[buffer].storage {
                Storage::ReadOnly(input) => {
                    let overwritten =
                        |lane| FaultKind::InputOverwritten { place: self.place_of(part, addresses, lane) };
                    return batch
                        .try_on_input(input.data, offsets)
                        .map_or(Ok(()), |lane| Err(self.fault(lane, overwritten(lane))));
                }
                Storage::Paged(pages) if self.host.parallelism == Parallelism::Independent => {
                    let mut page = pages[part.page].lock();
                    let is_undefined =
                        |mask, lane: usize| Bytes::defined(mask).scalar(offsets.each[lane], offsets.bytes) != 0;
                    let finds_undefined = page
                        .bytes()
                        .undefined
                        .is_some_and(|mask| lanes::each(offsets.lanes).any(|lane| is_undefined(mask, lane)));
                    if finds_undefined || batch.undefined_lanes != 0 || self.host.deferred.len() == MAX_DEFERRED {
                        return self.require_turn();
                    }
                    current.parallelism = Parallelism::Independent;
                    let checked = page.access(&current, offsets, 0);
                    drop(page);
                    let updates =
                        batch.in_order(offsets.lanes).map(|lane| (offsets.each[lane], batch.operands(lane))).collect();
                    let (update, bytes) = (atomic.update.clone(), atomic.bytes);
                    self.host.deferred.push(DeferredAtomics { update, bytes, buffer, page: part.page, updates });
                    checked
                }
                Storage::Paged(pages) => {
                    self.require_turn()?;
                    let mut page = pages[part.page].lock();
                    current.parallelism = self.host.parallelism;
                    batch.apply(&mut page.bytes_mut(), offsets, true);
                    page.access(&current, offsets, 0)
                }
            },
            Region::Stack | Region::Parameters => {
                let why = "an atomic on local memory or on a parameter";
                return Err(self.fault(lanes::first(offsets.lanes), FaultKind::Illegal(why.into())));
            }
        };
        checked.or_else(|conflicts| self.resolve_conflicts(conflicts, part, addresses, AccessKind::Atomic))
    }
}
