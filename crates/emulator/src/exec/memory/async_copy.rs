//! `cp.async`. A copy's target is undefined from its start until it is waited for, when it is
//! written again. So a missing wait reads uninitialised memory, and a missing barrier races.

use super::Payload;
use crate::exec::state::{ExecResult, Origin, PendingCopy, RegisterValue, WarpExecutor};
use crate::fault::Use;
use crate::lanes::{self, LANES, Mask, Register};
use crate::program::AsyncCopy;

/// Past this many, the oldest copy finishes by itself.
const MAX_PENDING: usize = 1024;

impl WarpExecutor<'_, '_> {
    pub(crate) fn start_copy(&mut self, copy: &AsyncCopy, lanes: Mask) -> ExecResult {
        let regs = self.warp.registers.spare();
        let payload = Payload::plain(&regs, copy.bytes);
        self.read_source(copy, payload, lanes)?;
        let (to, registers) = (self.addresses(&copy.to, lanes)?, &mut self.warp.registers);
        let (words, mut undefined_values) = (regs.map(|reg| *registers.get(reg)), Vec::new());
        for (word, &reg) in payload.regs.iter().enumerate() {
            undefined_values.extend(
                lanes::each(registers.undefined_lanes(reg) & lanes)
                    .map(|lane| (word, lane, registers.value(reg, lane))),
            );
            lanes::each(lanes).for_each(|lane| registers.mark(reg, lane, !0, Origin::UNKNOWN));
        }
        self.store_to(&to, payload, lanes)?;
        let copies = &mut self.warp.copies;
        copies.pending.push_back(PendingCopy {
            pc: self.pc,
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

    /// Reads as many bytes as each lane asks for, and zeroes the rest.
    fn read_source(&mut self, copy: &AsyncCopy, payload: Payload, lanes: Mask) -> ExecResult {
        self.require_defined(copy.source_bytes, lanes, Use::Address)?;
        let lengths = *self.warp.registers.get(copy.source_bytes);
        let longer_than = |bytes: u32| lanes & lanes::those(|lane| lengths[lane] > bytes);
        let (from, whole) = (self.addresses(&copy.from, longer_than(0))?, longer_than(copy.bytes - 1));
        let mut values = Vec::new();
        for byte in 0..copy.bytes {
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
        self.load_from(&from, payload, whole)
    }

    pub(crate) fn await_copies(&mut self, allowed: Option<u32>, lanes: Mask) -> ExecResult {
        let (committed, mut pending) = (self.warp.copies.committed, std::mem::take(&mut self.warp.copies.pending));
        for copy in &mut pending {
            let is_due =
                |lane: usize| allowed.is_none_or(|allowed| committed[lane].wrapping_sub(copy.groups[lane]) > allowed);
            let due = copy.lanes & lanes & lanes::those(is_due);
            if due != 0 {
                self.finish_copy(copy, due)?;
                copy.lanes &= !due;
            }
        }
        pending.retain(|copy| copy.lanes != 0);
        self.warp.copies.pending = pending;
        Ok(())
    }

    fn finish_copy(&mut self, copy: &PendingCopy, lanes: Mask) -> ExecResult {
        let (regs, registers) = (self.warp.registers.spare(), &mut self.warp.registers);
        regs.iter().zip(&copy.words).for_each(|(&reg, words)| registers.set(reg, words, lanes::ALL));
        copy.undefined_values.iter().for_each(|&(word, lane, value)| registers.set_value(regs[word], lane, value));
        let waiting_at = std::mem::replace(&mut self.pc, copy.pc);
        self.store_to(&copy.to, Payload::plain(&regs, copy.bytes), lanes)?;
        self.pc = waiting_at;
        Ok(())
    }
}
