//! `ld` and `st`, and the loads and stores that other instructions are made of. Undefined bits travel with the data.

use super::AccessPart;
use crate::exec::state::{ACCESS_STEPS, ExecResult, Origin, RegisterFile, Rounding, WarpExecutor};
use crate::fault::{AccessKind, FaultKind, Space, Use, WaiverKind};
use crate::lanes::{self, LANES, LaneAddresses, LaneOffsets, LaneValues, Mask, Register};
use crate::memory::{BufferRole, BufferView, Bytes, BytesMut, Storage, UndefinedBits, VECTOR_BYTES};
use crate::program::{LoadStore, Region, Scope};
use crate::race::{Conflicts, CurrentAccess, Effect};

/// The registers of a load or store, a word to a register.
#[derive(Clone, Copy)]
pub(crate) struct Payload<'a> {
    pub regs: &'a [Register],
    pub bytes: u32,
    pub strong: Option<Scope>,
}

impl<'a> Payload<'a> {
    #[inline(always)]
    pub(crate) fn plain(regs: &'a [Register], bytes: u32) -> Self {
        Self { regs: &regs[..bytes.div_ceil(4) as usize], bytes, strong: None }
    }

    fn of(transfer: &'a LoadStore) -> Self {
        Self { regs: &transfer.regs, bytes: transfer.bytes, strong: transfer.strong }
    }

    /// The bits of a register that are moved.
    fn bits(self) -> u32 {
        u32::MAX >> (32 - 8 * self.bytes.min(4))
    }
}

impl WarpExecutor<'_, '_> {
    #[inline(never)]
    pub(crate) fn load(&mut self, load: &LoadStore, lanes: Mask) -> ExecResult {
        let addresses = self.addresses(&load.address, lanes)?;
        self.block.steps += ACCESS_STEPS;
        self.load_from(&addresses, Payload::of(load), lanes)?;
        if load.strong.is_some() {
            self.note_poll(&addresses, &load.regs, lanes);
        }
        if load.is_non_coherent {
            self.mark_stale(Payload::of(load), &addresses, lanes)?;
        }
        Ok(())
    }

    #[inline(never)]
    pub(crate) fn store(&mut self, store: &LoadStore, lanes: Mask) -> ExecResult {
        let addresses = self.addresses(&store.address, lanes)?;
        self.block.steps += ACCESS_STEPS;
        if self.host.races.rounding == Rounding::Removed {
            self.even_out(&store.regs, &addresses, lanes);
        }
        self.store_to(&addresses, Payload::of(store), lanes)
    }

    #[inline(never)]
    pub(crate) fn load_from(&mut self, addresses: &LaneAddresses, payload: Payload, mut lanes: Mask) -> ExecResult {
        if self.has_mapped(addresses, lanes) {
            return self
                .in_each_block(addresses, lanes, &mut |executor, own, lanes| executor.load_from(own, payload, lanes));
        }
        lanes::vectorised(
            #[inline(always)]
            || {
                let mut part = AccessPart::default();
                while lanes != 0 {
                    self.find_part(&mut part, addresses, lanes, payload.bytes, AccessKind::Read)?;
                    lanes &= !part.offsets.lanes;
                    if payload.strong.is_some() {
                        self.acquire(&part, addresses)?;
                    }
                    match self.read_part(&part, payload) {
                        (false, Ok(())) => {}
                        (_, checked) => self.explain_load(checked, &part, addresses, payload)?,
                    }
                    if payload.strong.is_some() {
                        self.check_volatile_read(&part, addresses, payload)?;
                    }
                    self.watch_load(&part, addresses, payload.regs)?;
                    if self.host.races.is_replay() {
                        self.mark_reads_before_writes(&part, addresses, payload);
                    }
                }
                Ok(())
            },
        )
    }

    /// Moves the bytes and tells the race detector. Returns whether any bit was undefined, and the conflicts.
    #[inline(always)]
    pub(super) fn read_part(&mut self, part: &AccessPart, payload: Payload) -> (bool, Result<(), Conflicts>) {
        let (warp, offsets, mut page, mut of_input) = (&mut *self.warp, &part.offsets, None, None);
        let mut current = CurrentAccess::new(
            &self.block.order,
            &warp.order,
            self.pc,
            false,
            payload.strong,
            payload.strong.is_some(),
        );
        let (checked, bytes) = match part.region {
            Region::Shared(index) => {
                let storage = &mut self.block.shared[index];
                (storage.shadow.access(&current, offsets, 0), storage.bytes().into_ref())
            }
            Region::Buffer(index) => {
                let buffer = &self.context.global.buffers[index];
                match &buffer.storage {
                    Storage::ReadOnly(input) => {
                        if let Some(reads) = &buffer.constant_reads {
                            reads.add(offsets);
                        }
                        of_input = input.undefined;
                        (Ok(()), Bytes::defined(input.data))
                    }
                    Storage::Paged(pages) => {
                        let page = page.insert(pages[part.page].lock());
                        current.parallelism = self.host.parallelism;
                        (page.access(&current, offsets, 0), page.bytes())
                    }
                }
            }
            Region::Stack => (Ok(()), warp.stack.bytes().into_ref()),
            Region::Parameters => (Ok(()), Bytes::defined(&self.context.parameters)),
        };
        let any_undefined = read(bytes, offsets, payload.regs, &mut warp.registers)
            || of_input.is_some_and(|bits| read_input_bits(bits, offsets, payload.regs, &mut warp.registers));
        (any_undefined, checked)
    }

    /// After a load of undefined bits, or one with conflicts: notes where each such value came from.
    #[cold]
    pub(super) fn explain_load(
        &mut self,
        checked: Result<(), Conflicts>,
        part: &AccessPart,
        addresses: &LaneAddresses,
        payload: Payload,
    ) -> ExecResult {
        self.trace_origins(part, addresses, payload);
        checked.or_else(|conflicts| self.mark_racing_reads(conflicts, part, addresses, payload))
    }

    /// Where the origin of an undefined value stored at `address` is kept, if it is.
    pub(crate) fn origin_key(&self, region: Region, address: u64, lane: usize) -> Option<(u64, u32)> {
        match region {
            Region::Shared(_) => Some((address & !3, 0)),
            Region::Stack => Some((address & !3, self.warp.index * LANES as u32 + lane as u32)),
            _ => None,
        }
    }

    /// The origin of the undefined bits at an address: an earlier load, or else this one.
    pub(crate) fn origin_at(&self, region: Region, address: u64, bytes: u32, lane: usize) -> Origin {
        if let (Region::Shared(_), Some(history)) = (region, self.block.copy_targets.history_at(address as u32)) {
            return self.copy_in_flight(history, address as u32, bytes.min(4) as u8);
        }
        let stored = self.origin_key(region, address, lane).and_then(|key| self.block.origins.get(&key));
        stored.copied().unwrap_or(Origin::Memory { pc: self.pc, address, bytes: bytes.min(4) as u8 })
    }

    #[cold]
    fn trace_origins(&mut self, part: &AccessPart, addresses: &LaneAddresses, payload: Payload) {
        // A waived value is defined from here on, so that it cannot hide another that it is combined with.
        let may_be_waived = self.has_waiver(WaiverKind::Uninitialised);
        for (word, &reg) in payload.regs.iter().enumerate() {
            for lane in lanes::each(self.warp.registers.undefined_lanes(reg) & part.offsets.lanes) {
                let origin = self.origin_at(part.region, addresses.of(lane) + 4 * word as u64, payload.bytes, lane);
                let bits = self.warp.registers.undefined(reg, lane).map_or(0, |(bits, _)| bits);
                match may_be_waived && self.waives(&self.undefined(origin, lane, Use::Branch)) {
                    true => self.warp.registers.define(reg, lane),
                    false => self.warp.registers.mark(reg, lane, bits, origin),
                }
            }
        }
    }

    #[inline(never)]
    pub(crate) fn store_to(&mut self, addresses: &LaneAddresses, payload: Payload, mut lanes: Mask) -> ExecResult {
        if self.has_mapped(addresses, lanes) {
            return self
                .in_each_block(addresses, lanes, &mut |executor, own, lanes| executor.store_to(own, payload, lanes));
        }
        lanes::vectorised(
            #[inline(always)]
            || {
                let mut part = AccessPart::default();
                while lanes != 0 {
                    self.find_part(&mut part, addresses, lanes, payload.bytes, AccessKind::Write)?;
                    lanes &= !part.offsets.lanes;
                    if payload.regs.iter().any(|&reg| self.warp.registers.undefined_lanes(reg) != 0) {
                        self.store_undefined(&part, addresses, payload)?;
                    }
                    self.watch(&part, addresses, Effect::Write)?;
                    let unchanged = self.store_part(&part, addresses, payload)?;
                    if let Some(scope) = payload.strong {
                        if matches!(part.region, Region::Buffer(_)) {
                            self.require_turn()?;
                        }
                        self.host.stats.depends_on_schedule = true;
                        self.check_volatile_write(&part, addresses, unchanged)?;
                        self.release(&part, addresses, scope)?;
                    }
                }
                Ok(())
            },
        )
    }

    /// Returns the lanes that changed nothing.
    #[inline(always)]
    fn store_part(&mut self, part: &AccessPart, addresses: &LaneAddresses, payload: Payload) -> ExecResult<Mask> {
        let Some((unchanged, checked)) = self.write_part(part, payload) else {
            return self.store_to_read_only(part, addresses, payload).map(|()| part.offsets.lanes);
        };
        if let Err(conflicts) = checked {
            self.resolve_conflicts(conflicts, part, addresses, AccessKind::Write)?;
        }
        Ok(unchanged)
    }

    /// Moves the bytes and tells the race detector. Returns the lanes that changed nothing, and the conflicts. It does
    /// nothing if the region is read-only.
    #[inline(always)]
    pub(super) fn write_part(&mut self, part: &AccessPart, payload: Payload) -> Option<(Mask, Result<(), Conflicts>)> {
        let (warp, offsets, regs) = (&mut *self.warp, &part.offsets, payload.regs);
        let mut current = CurrentAccess::new(&self.block.order, &warp.order, self.pc, true, payload.strong, false);
        let written = match part.region {
            Region::Shared(index) => {
                let storage = &mut self.block.shared[index];
                let unchanged = write(&mut storage.bytes(), offsets, regs, &warp.registers);
                (unchanged, storage.shadow.access(&current, offsets, unchanged))
            }
            Region::Buffer(index) => {
                let Storage::Paged(pages) = &self.context.global.buffers[index].storage else { return None };
                let mut page = pages[part.page].lock();
                current.parallelism = self.host.parallelism;
                let unchanged = write_data(page.data_mut(), offsets, regs, &warp.registers);
                if page.bytes().undefined.is_some() || regs.iter().any(|&reg| warp.registers.undefined_lanes(reg) != 0)
                {
                    write_bits(page.bytes_mut().undefined, offsets, regs, &warp.registers);
                    page.shrink();
                }
                (unchanged, page.access(&current, offsets, unchanged))
            }
            Region::Stack => (write(&mut warp.stack.bytes(), offsets, regs, &warp.registers), Ok(())),
            Region::Parameters => return None,
        };
        self.host.stats.depends_on_schedule |= current.repeats_other_warp.get();
        Some(written)
    }

    #[cold]
    fn store_to_read_only(&self, part: &AccessPart, addresses: &LaneAddresses, payload: Payload) -> ExecResult {
        let buffer =
            if let Region::Buffer(index) = part.region { Some(&self.context.global.buffers[index]) } else { None };
        let Some(BufferView { storage: Storage::ReadOnly(input), label, .. }) = buffer else {
            let why = "a store to the kernel's parameters";
            return Err(self.fault(lanes::first(part.offsets.lanes), FaultKind::Illegal(why.into())));
        };
        for (word, &reg) in payload.regs.iter().enumerate() {
            let (old, new) = (part.offsets.gather(input.data, word), self.warp.registers.get(reg));
            // Any store to constant memory is illegal, even one that changes nothing.
            let is_constant = label.space == Space::Constant;
            let changing =
                part.offsets.lanes & lanes::those(|lane| is_constant || old[lane] != new[lane] & payload.bits());
            if let Some(lane) = lanes::each(changing).next() {
                let place = self.place(part.region, addresses.of(lane) + 4 * word as u64, payload.bytes, lane);
                return Err(self.fault(lane, FaultKind::InputOverwritten { place }));
            }
        }
        Ok(())
    }

    #[cold]
    fn store_undefined(&mut self, part: &AccessPart, addresses: &LaneAddresses, payload: Payload) -> ExecResult {
        for lane in lanes::each(part.offsets.lanes) {
            for (word, &reg) in payload.regs.iter().enumerate() {
                let undefined = self.warp.registers.undefined(reg, lane);
                if let Some((bits, origin)) = undefined.filter(|(bits, _)| bits & payload.bits() != 0) {
                    let address = addresses.of(lane) + 4 * word as u64 + u64::from(bits.trailing_zeros() / 8);
                    if !self.keep_undefined(part.region, address, payload.bytes, lane, origin)? {
                        self.warp.registers.define(reg, lane);
                    }
                }
            }
        }
        Ok(())
    }

    /// An undefined value is about to be stored: a fault in a result, and elsewhere its origin is kept. Returns whether
    /// it stays undefined, which it does unless that fault is waived.
    pub(crate) fn keep_undefined(
        &mut self,
        region: Region,
        address: u64,
        bytes: u32,
        lane: usize,
        origin: Origin,
    ) -> ExecResult<bool> {
        // Global memory keeps no origins, so a racing or stale value matters in any buffer.
        if let Region::Buffer(index) = region
            && (self.context.global.buffers[index].role == BufferRole::Result
                || matches!(origin, Origin::Race { .. } | Origin::NonCoherent { .. } | Origin::CopySource { .. }))
        {
            let reached = Use::Result(self.place(region, address, bytes, lane));
            return self.raise(self.undefined(origin, lane, reached)).map(|()| false);
        }
        match self.origin_key(region, address, lane) {
            Some(key) if origin != Origin::UNKNOWN => drop(self.block.origins.insert(key, origin)),
            Some(key) if !self.block.origins.is_empty() => drop(self.block.origins.remove(&key)),
            _ => {}
        }
        Ok(true)
    }

    /// Reads up to eight bytes for one lane, with every check but that for uninitialised bits.
    pub(crate) fn read_scalar(&mut self, lane: usize, address: u64, bytes: u32) -> ExecResult<u64> {
        let (regs, address) = (self.warp.registers.spare(), self.context.global.host_addresses.translated(address));
        self.load_from(&LaneAddresses::uniform(address), Payload::plain(&regs, bytes), 1 << lane)?;
        for &reg in Payload::plain(&regs, bytes).regs {
            if let origin @ Origin::Race { may_be_flag: false, .. } = self.warp.registers.origin(reg, lane) {
                return Err(self.undefined(origin, lane, Use::Branch));
            }
        }
        let [low, high] = [0, 1].map(|word| self.warp.registers.get(regs[word])[lane]);
        Ok(lanes::join(low, if bytes > 4 { high } else { 0 }))
    }
}

/// Returns whether any bit was undefined; the caller then gives those their origins.
#[inline(always)]
fn read(bytes: Bytes, offsets: &LaneOffsets, regs: &[Register], registers: &mut RegisterFile) -> bool {
    let are_vectors = offsets.bytes == VECTOR_BYTES && offsets.low.is_multiple_of(VECTOR_BYTES);
    if are_vectors && !matches!(bytes.undefined, Some(mask) if !offsets.are_vectors_defined(mask)) {
        for (&reg, words) in regs.iter().zip(&offsets.gather_vectors(bytes.data)) {
            registers.set(reg, words, offsets.lanes);
        }
        return false;
    }
    for (word, &reg) in regs.iter().enumerate() {
        match offsets.lanes {
            lanes::ALL => offsets.gather_into(registers.overwrite(reg), bytes.data, word),
            some => registers.set(reg, &offsets.gather(bytes.data, word), some),
        }
    }
    match bytes.undefined {
        Some(mask) if !offsets.is_plainly_defined(mask) => {
            mark_undefined(&|word| offsets.gather(mask, word), offsets.lanes, regs, registers)
        }
        _ => false,
    }
}

/// The same for the bits of an input that has undefined ones, such as the gaps of a view.
fn read_input_bits(
    bits: &UndefinedBits,
    offsets: &LaneOffsets,
    regs: &[Register],
    registers: &mut RegisterFile,
) -> bool {
    !bits.is_span_defined(offsets) && mark_undefined(&|word| bits.gather(offsets, word), offsets.lanes, regs, registers)
}

/// Gives each register the undefined bits of its word. Returns whether there were any.
fn mark_undefined(
    bits_of: &dyn Fn(usize) -> LaneValues,
    lanes: Mask,
    regs: &[Register],
    registers: &mut RegisterFile,
) -> bool {
    let mut any_undefined = false;
    for (word, &reg) in regs.iter().enumerate() {
        let bits = bits_of(word);
        for lane in lanes::each(lanes & lanes::those(|lane| bits[lane] != 0)) {
            registers.mark(reg, lane, bits[lane], Origin::UNKNOWN);
            any_undefined = true;
        }
    }
    any_undefined
}

/// Returns the lanes that changed nothing.
#[inline(always)]
fn write(bytes: &mut BytesMut, offsets: &LaneOffsets, regs: &[Register], registers: &RegisterFile) -> Mask {
    write_bits(bytes.undefined, offsets, regs, registers);
    write_data(bytes.data, offsets, regs, registers)
}

/// Returns the lanes that changed nothing.
#[inline(always)]
fn write_data(data: &mut [u8], offsets: &LaneOffsets, regs: &[Register], registers: &RegisterFile) -> Mask {
    match regs {
        &[reg] if offsets.has_dense_rows_of_words() => offsets.scatter_rows(data, registers.get(reg)),
        _ => scatter(data, offsets, regs, registers),
    }
}

#[inline(never)]
fn scatter(data: &mut [u8], offsets: &LaneOffsets, regs: &[Register], registers: &RegisterFile) -> Mask {
    lanes::vectorised(
        #[inline(always)]
        || {
            if let &[a, b, c, d] = regs {
                let words = [registers.get(a), registers.get(b), registers.get(c), registers.get(d)];
                return offsets.scatter_vectors(data, words);
            }
            let mut unchanged = offsets.lanes;
            for (word, &reg) in regs.iter().enumerate() {
                unchanged &= offsets.scatter(data, word, registers.get(reg));
            }
            unchanged
        },
    )
}

fn write_bits(undefined: &mut [u8], offsets: &LaneOffsets, regs: &[Register], registers: &RegisterFile) {
    offsets.define(undefined);
    for (word, &reg) in regs.iter().enumerate() {
        if registers.undefined_lanes(reg) & offsets.lanes != 0 {
            offsets.scatter(undefined, word, &registers.undefined_bits(reg));
        }
    }
}
