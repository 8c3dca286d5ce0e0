//! `cp.async`. A copy's target is undefined from its start until it is waited for, when it is
//! written again. So a missing wait reads uninitialised memory, and a missing barrier races. Its target
//! must not be written in between, and what is written to its source in between arrives undefined.

use super::{AccessPart, Payload};
use crate::exec::state::{CopySource, ExecResult, Origin, PassedWait, PendingCopy, RegisterValue, WarpExecutor};
use crate::fault::{AccessKind, BrokenRule, Use, WaiverKind};
use crate::lanes::{self, LANES, LaneAddresses, Mask, Register};
use crate::program::{AsyncCopy, Region};

/// Past this many, the oldest copy finishes by itself.
const MAX_PENDING: usize = 1024;

impl WarpExecutor<'_, '_> {
    pub(crate) fn start_copy(&mut self, copy: &AsyncCopy, lanes: Mask) -> ExecResult {
        let regs = self.warp.registers.spare();
        let payload = Payload::plain(&regs, copy.bytes);
        let source = self.copy_source(copy, lanes)?;
        self.read_source(&source, payload, lanes)?;
        let (to, registers) = (self.addresses(&copy.to, lanes)?, &self.warp.registers);
        let (words, mut undefined_values) = (regs.map(|reg| *registers.get(reg)), Vec::new());
        for (word, &reg) in payload.regs.iter().enumerate() {
            undefined_values.extend(
                lanes::each(registers.undefined_lanes(reg) & lanes)
                    .map(|lane| (word, lane, registers.value(reg, lane))),
            );
        }
        self.store_to(&to, payload, lanes)?;
        self.make_target_undefined(&to, copy.bytes, lanes)?;
        let number = self.block.copy_targets.start(self.pc, self.warp.index, &to, copy.bytes, lanes);
        let source = self.is_writable(&source, lanes).then(|| Box::new(source));
        let copies = &mut self.warp.copies;
        copies.pending.push_back(PendingCopy {
            pc: self.pc,
            number,
            source,
            lanes,
            groups: copies.committed,
            to,
            bytes: copy.bytes,
            words,
            undefined_values,
        });
        if copies.pending.len() > MAX_PENDING
            && let Some(oldest) = copies.pending.pop_front()
        {
            self.finish_copy(&oldest, oldest.lanes)?;
        }
        Ok(())
    }

    /// Marks the memory itself. A store of undefined registers would do the same, but slow the warp from then on.
    fn make_target_undefined(&mut self, to: &LaneAddresses, bytes: u32, mut lanes: Mask) -> ExecResult {
        let mut part = AccessPart::default();
        lanes::vectorised(
            #[inline(always)]
            || {
                while lanes != 0 {
                    self.find_part(&mut part, to, lanes, bytes, AccessKind::Write)?;
                    lanes &= !part.offsets.lanes;
                    let Region::Shared(index) = part.region else { continue };
                    part.offsets.undefine_words(self.block.shared[index].bytes().undefined);
                }
                Ok(())
            },
        )
    }

    /// The source must be aligned to the size of the copy, however few of its bytes are read.
    fn copy_source(&self, copy: &AsyncCopy, lanes: Mask) -> ExecResult<CopySource> {
        self.require_defined(copy.source_bytes, lanes, Use::Address)?;
        let (lengths, bytes) = (*self.warp.registers.get(copy.source_bytes), copy.bytes);
        let too_long = lanes & lanes::those(|lane| lengths[lane] > bytes);
        self.forbid(too_long, |lane| BrokenRule::CopySourceSize { source_bytes: lengths[lane], bytes })?;
        let reading = lanes & lanes::those(|lane| lengths[lane] > 0);
        let from = self.addresses(&copy.from, reading)?;
        self.require_aligned(&from, reading, bytes, AccessKind::Read)?;
        Ok(CopySource { from, lengths })
    }

    /// Whether any of it may lie outside the launch's inputs.
    fn is_writable(&self, CopySource { from, lengths }: &CopySource, lanes: Mask) -> bool {
        let reading = lanes & lanes::those(|lane| lengths[lane] > 0);
        reading != 0 && !self.is_in_one_buffer(from, reading, |buffer| !buffer.is_paged())
    }

    /// Reads as many bytes as each lane asks for, and zeroes the rest.
    fn read_source(&mut self, CopySource { from, lengths }: &CopySource, payload: Payload, lanes: Mask) -> ExecResult {
        let longer_than = |bytes: u32| lanes & lanes::those(|lane| lengths[lane] > bytes);
        let whole = longer_than(payload.bytes - 1);
        let mut values = Vec::new();
        for byte in 0..payload.bytes {
            let partial = longer_than(byte) & !whole;
            if partial == 0 {
                break;
            }
            self.load_from(&from.offset_by(byte), Payload::plain(payload.regs, 1), partial)?;
            values.extend(
                lanes::each(partial).map(|lane| (byte, lane, self.warp.registers.value(payload.regs[0], lane))),
            );
        }
        payload.regs.iter().for_each(|&reg| self.warp.registers.set(reg, &[0; LANES], lanes));
        for (byte, lane, loaded) in values {
            let (reg, shift): (Register, _) = (payload.regs[byte as usize / 4], byte % 4 * 8);
            let word = self.warp.registers.value(reg, lane);
            let known = word.undefined.map_or(0, |(bits, _)| bits);
            let undefined = loaded.undefined.map(|(bits, origin)| (known | bits << shift, origin)).or(word.undefined);
            self.warp.registers.set_value(
                reg,
                lane,
                RegisterValue { value: word.value | loaded.value << shift, undefined },
            );
        }
        self.load_from(from, payload, whole)
    }

    pub(crate) fn await_copies(&mut self, allowed: Option<u32>, lanes: Mask) -> ExecResult {
        let (committed, mut pending) = (self.warp.copies.committed, std::mem::take(&mut self.warp.copies.pending));
        let barrier = self.block.order.barrier;
        self.warp.copies.waited_after = Some(barrier);
        for copy in &mut pending {
            let is_due =
                |lane: usize| allowed.is_none_or(|allowed| committed[lane].wrapping_sub(copy.groups[lane]) > allowed);
            let due = copy.lanes & lanes & lanes::those(is_due);
            if due != 0 {
                self.finish_copy(copy, due)?;
                copy.lanes &= !due;
            }
            if let (Some(allowed), Some(lane)) = (allowed, lanes::each(copy.lanes & lanes).next()) {
                let commits = committed[lane].wrapping_sub(copy.groups[lane]);
                self.block.copy_targets.note_wait(copy.number, PassedWait { pc: self.pc, allowed, commits, barrier });
            }
        }
        pending.retain(|copy| copy.lanes != 0);
        self.warp.copies.pending = pending;
        Ok(())
    }

    pub(super) fn has_waited_since_barrier(&self) -> bool {
        self.warp.copies.waited_after == Some(self.block.order.barrier)
    }

    /// The origin of what the current load finds in the target of the copy with this history.
    pub(super) fn copy_in_flight(&self, history: u32, address: u32, bytes: u8) -> Origin {
        let copy = self.block.copy_targets.history(history);
        let is_others_copy = copy.warp != self.warp.index
            && self.has_waited_since_barrier()
            && copy.wait.is_none_or(|wait| wait.barrier != self.block.order.barrier);
        Origin::CopyInFlight { pc: self.pc, history, address, bytes, is_others_copy }
    }

    /// A thread may exit with copies in flight, so long as their targets were not put to another use.
    pub(crate) fn abandon_copies(&mut self, lanes: Mask) -> ExecResult {
        let (exit, pending) = (self.pc, std::mem::take(&mut self.warp.copies.pending));
        for copy in &pending {
            self.pc = copy.pc;
            self.require_target_unchanged(copy, copy.lanes & lanes)?;
        }
        (self.pc, self.warp.copies.pending) = (exit, pending);
        Ok(())
    }

    fn finish_copy(&mut self, copy: &PendingCopy, lanes: Mask) -> ExecResult {
        let waiting_at = std::mem::replace(&mut self.pc, copy.pc);
        let changed = self.changed_source(copy, lanes)?;
        self.require_target_unchanged(copy, lanes)?;
        let (regs, registers) = (self.warp.registers.spare(), &mut self.warp.registers);
        regs.iter().zip(&copy.words).for_each(|(&reg, words)| registers.set(reg, words, lanes::ALL));
        copy.undefined_values.iter().for_each(|&(word, lane, value)| registers.set_value(regs[word], lane, value));
        changed.into_iter().for_each(|(word, lane, origin)| registers.mark(regs[word], lane, !0, origin));
        self.store_to(&copy.to, Payload::plain(&regs, copy.bytes), lanes)?;
        self.block.copy_targets.finish(&copy.to, copy.bytes, lanes);
        self.pc = waiting_at;
        Ok(())
    }

    /// Reads the source again, as a GPU may do at any time up to the wait. Returns each word and lane that has changed.
    fn changed_source(&mut self, copy: &PendingCopy, lanes: Mask) -> ExecResult<Vec<(usize, usize, Origin)>> {
        let Some(source) = &copy.source else { return Ok(Vec::new()) };
        let (regs, mut changed) = (self.warp.registers.spare(), Vec::new());
        let payload = Payload::plain(&regs, copy.bytes);
        self.read_source(source, payload, lanes)?;
        for (word, &reg) in payload.regs.iter().enumerate() {
            let now = self.warp.registers.get(reg);
            for lane in lanes::each(lanes & lanes::those(|lane| now[lane] != copy.words[word][lane])) {
                let origin = Origin::CopySource { pc: copy.pc, address: source.from.of(lane) + 4 * word as u64 };
                changed.extend((!self.waives_origin(WaiverKind::Race, origin, lane)).then_some((word, lane, origin)));
            }
        }
        Ok(changed)
    }

    /// The start of the copy left its data in the target, so any other data comes from a store or from another copy.
    fn require_target_unchanged(&mut self, copy: &PendingCopy, mut lanes: Mask) -> ExecResult {
        let mut part = AccessPart::default();
        lanes::vectorised(
            #[inline(always)]
            || {
                while lanes != 0 {
                    self.find_part(&mut part, &copy.to, lanes, copy.bytes, AccessKind::Write)?;
                    lanes &= !part.offsets.lanes;
                    let Region::Shared(index) = part.region else { continue };
                    for word in 0..copy.bytes as usize / 4 {
                        let now = part.offsets.gather(self.block.shared[index].bytes().data, word);
                        let changed = lanes::those(|lane| now[lane] != copy.words[word][lane]);
                        let overwritten = |lane| BrokenRule::CopyTargetChanged {
                            place: self.place(part.region, copy.to.of(lane) + 4 * word as u64, 4, lane),
                        };
                        self.forbid(part.offsets.lanes & changed, overwritten).or_else(|fault| self.raise(fault))?;
                    }
                }
                Ok(())
            },
        )
    }
}
