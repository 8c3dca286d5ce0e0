//! Allocates and frees memory of each kind.

use kernelgate_emulator::{BufferId, Device, Footprint};

use super::Call;
use crate::problem::ProblemKind;
use crate::record::{Event, MemoryKind};
use crate::state::allocations::{Allocation, HOST_SLACK_BYTES};
use crate::state::{Origin, order::Clock, public_name};
use crate::status::{Outcome, Status};

const SMALLER_OR_GPU: &str = "give the program a smaller size, or run it on a GPU";

impl Call<'_> {
    /// The memory of the profile's GPU.
    pub(crate) fn total_bytes(&self) -> u64 {
        let gibibytes = match self.driver.machine.name {
            "t4" => 15,
            "l4" | "rtx4090" => 22,
            "rtx5090" => 31,
            "h200" => 139,
            "b200" => 178,
            _ => 79,
        };
        gibibytes << 30
    }

    /// Allocates device, managed or pinned memory, and returns the address that the program gets.
    pub(crate) fn allocate(&mut self, kind: MemoryKind, bytes: u64, flags: u32) -> Outcome<u64> {
        self.require_context()?;
        if bytes == 0 {
            return Ok(0);
        }
        if bytes > self.total_bytes().saturating_sub(self.driver.allocations.live_bytes) {
            return Err(Status::OutOfMemory);
        }
        let buffer = self.new_buffer(bytes)?;
        let is_shared = matches!(kind, MemoryKind::Managed | MemoryKind::Pinned);
        let host_address = if is_shared { Some(self.share_with_host(buffer, bytes)?) } else { None };
        Ok(self.list_allocation(buffer, kind, (host_address, bytes), flags))
    }

    /// Pins the program's own memory. Kernels use a copy of it.
    pub(crate) fn register(&mut self, address: u64, bytes: u64, flags: u32) -> Outcome {
        if self.driver.allocations.overlaps_on_host(address..address.saturating_add(bytes)) {
            return Err(Status::AlreadyRegistered);
        }
        let buffer = self.new_buffer(bytes)?;
        self.driver.device.map(buffer, address);
        self.list_allocation(buffer, MemoryKind::Registered, (Some(address), bytes), flags);
        Ok(())
    }

    fn new_buffer(&mut self, bytes: u64) -> Outcome<BufferId> {
        let stored = if self.driver.is_dry { 0 } else { bytes as usize };
        let too_large = |limit: &str| format!("an allocation of {bytes} bytes is too large to emulate: {limit}");
        let why = if stored > Device::MAX_BUFFER_BYTES {
            too_large("the limit is 2 GiB")
        } else if !host_has_room(2 * stored) {
            too_large("it takes twice that of the host's memory, which is not free")
        } else {
            let origin = self.origin();
            let name = self.driver.name_for_emulator(origin);
            match self.driver.device.alloc_untyped(&name, stored) {
                Ok(buffer) => return Ok(buffer),
                Err(_) => too_large("the host has no memory for it"),
            }
        };
        self.refuse(ProblemKind::TooLarge, &why, SMALLER_OR_GPU);
        Err(Status::OutOfMemory)
    }

    /// Moves a buffer into memory that the program maps too, and returns its address there. It then holds zeros.
    pub(super) fn share_with_host(&mut self, buffer: BufferId, bytes: u64) -> Outcome<u64> {
        let Some((memory, address)) = self.program.share(bytes as usize, HOST_SLACK_BYTES as usize) else {
            self.refuse(ProblemKind::TooLarge, "the system gives no more memory that can be shared", SMALLER_OR_GPU);
            return Err(Status::OutOfMemory);
        };
        if !self.driver.is_dry {
            self.driver.device.share(buffer, Box::new(memory));
            self.driver.device.map(buffer, address);
        }
        Ok(address)
    }

    fn list_allocation(
        &mut self,
        buffer: BufferId,
        kind: MemoryKind,
        (host_address, bytes): (Option<u64>, u64),
        flags: u32,
    ) -> u64 {
        let (device_start, made) = (self.driver.device.address(buffer), Some(self.origin()));
        let start = host_address.unwrap_or(device_start);
        let allocation =
            Allocation { buffer, kind, device_start, start, bytes, flags, made, freed: None, is_in_graph: false };
        self.driver.allocations.add(allocation);
        self.driver.allocations.live_bytes += if kind.is_host() { 0 } else { bytes };
        self.driver.record(|| Event::Allocate { address: start, bytes, kind });
        start
    }

    /// The allocation that starts at an address, if it is of a kind that this call frees.
    pub(crate) fn freeable(&mut self, address: u64, kinds: &[MemoryKind], origin: Origin) -> Outcome<Allocation> {
        let found = self.driver.allocations.near(address).cloned();
        let (kind, what) = match &found {
            Some(it) if it.start == address && it.freed.is_none() && kinds.contains(&it.kind) => return Ok(it.clone()),
            // Destructors that run after a reset do this, and ignore the error.
            Some(Allocation { freed: Some(freed), .. }) if freed.call.contains("Reset") => {
                return Err(Status::InvalidValue);
            }
            Some(it) if it.freed.is_some() => (ProblemKind::UseAfterFree, "memory that has already been freed"),
            Some(it) if it.start != address => {
                (ProblemKind::WrongPointer, "a pointer that is not the start of its allocation")
            }
            Some(it) if it.made.is_none() => (ProblemKind::WrongPointer, "memory that the program did not allocate"),
            Some(_) => (ProblemKind::WrongPointer, "another kind of memory than it frees"),
            None => (ProblemKind::WrongPointer, "a pointer that CUDA did not allocate"),
        };
        self.report_at(origin, kind, |driver, call| {
            let headline = if kind == ProblemKind::UseAfterFree { "double free" } else { "invalid free" };
            format!("{headline}: {call} is given {what}{}", found.map(|it| driver.history_of(&it)).unwrap_or_default())
        });
        Err(Status::InvalidValue)
    }

    /// Frees memory as `cudaFree` does, which waits for the whole device first, unless the memory is a pool's.
    pub(crate) fn free(&mut self, address: u64, kinds: &[MemoryKind]) -> Outcome {
        if address == 0 {
            return Ok(());
        }
        self.require_no_strict_capture()?;
        let origin = self.origin();
        let allocation = self.freeable(address, kinds, origin)?;
        if allocation.is_pooled() {
            self.require_idle(&allocation);
        } else {
            self.wait_for_device()?;
        }
        self.release(&allocation, origin);
        Ok(())
    }

    /// Reports queued work that may still use an allocation which this call frees at once.
    fn require_idle(&mut self, allocation: &Allocation) {
        let mut freed = Footprint::default();
        freed.writes.add(allocation.device_range());
        let mut users = self.driver.order.races(&Clock::default(), &freed).into_iter();
        let Some((user, overlap)) = users.find(|(user, _)| user.origin != allocation.made) else { return };
        self.report(ProblemKind::UseAfterFree, |driver, call| {
            let (name, history) = (driver.name_of(allocation), driver.history_of(allocation));
            let work = driver.describe_access(overlap.earlier, &user);
            format!(
                "use after free: {call} frees {name} while queued work may still use it\n  {work}\n  \
                 it does not wait for a pool's memory: use cudaFreeAsync, or wait for the stream first{history}"
            )
        });
    }

    pub(crate) fn release(&mut self, allocation: &Allocation, origin: Origin) {
        let &Allocation { kind, start, bytes, .. } = allocation;
        self.driver.record(|| Event::Free { address: start, bytes, kind });
        self.driver.allocations.get_mut(allocation.device_start).into_iter().for_each(|it| it.freed = Some(origin));
        self.driver.allocations.live_bytes -= if kind.is_host() { 0 } else { bytes };
        if allocation.is_in_graph {
            return self.driver.device.poison(allocation.buffer);
        }
        self.driver.device.free(allocation.buffer).expect("the program allocated it, and it is live");
        if allocation.is_host_addressed() {
            self.driver.device.unmap(start);
            // Its pages must not be opened later, when they are retired or the program's own again.
            self.driver.order.host_waits_for_all();
            self.driver.watch.update(&mut self.driver.order, &mut self.program);
            match kind {
                MemoryKind::Registered => self.driver.allocations.unregister(allocation),
                _ => self.program.retire(allocation.mapping()),
            }
        }
    }

    /// Runs an allocation in stream order. It counts as a write, so a use that is not ordered after it is a race.
    pub(super) fn begin_life(&mut self, address: u64) -> Footprint {
        let mut footprint = Footprint::default();
        if let Some(allocation) = self.driver.allocations.get_mut(address) {
            let (range, was_freed) = (allocation.device_range(), allocation.freed.take().is_some());
            self.driver.allocations.live_bytes += if was_freed { range.end - range.start } else { 0 };
            footprint.writes.add(if self.driver.is_dry { 0..0 } else { range });
        }
        footprint
    }

    /// Runs a free in stream order, which also counts as a write.
    pub(super) fn end_life(&mut self, address: u64, origin: Origin) -> Outcome<Footprint> {
        let allocation = self.freeable(address, &[MemoryKind::Device, MemoryKind::Managed], origin)?;
        self.release(&allocation, origin);
        let mut footprint = Footprint::default();
        footprint.writes.add(if self.driver.is_dry || allocation.is_host_addressed() {
            0..0
        } else {
            allocation.device_range()
        });
        Ok(footprint)
    }

    /// The live allocation that holds `bytes` bytes from an address on. `None` for the host's ordinary memory.
    pub(crate) fn locate(&mut self, address: u64, bytes: u64, origin: Origin) -> Outcome<Option<Allocation>> {
        let known = self.driver.allocations.near(address).cloned();
        let Some(allocation) = known.or_else(|| self.driver.allocation_holding(address)) else {
            return if address == 0 || address >> 56 != 0 { Err(self.wild_pointer(address, origin)) } else { Ok(None) };
        };
        let offset = address.wrapping_sub(allocation.start) as i64;
        let is_inside = offset >= 0 && address.checked_add(bytes).is_some_and(|end| end <= allocation.end());
        if is_inside && allocation.freed.is_none() {
            return Ok(Some(allocation));
        }
        let kind = if allocation.freed.is_some() { ProblemKind::UseAfterFree } else { ProblemKind::CopyOutOfBounds };
        self.report_at(origin, kind, |driver, call| {
            let (name, history) = (driver.name_of(&allocation), driver.history_of(&allocation));
            let (end, size, verb) = (i128::from(offset) + i128::from(bytes), allocation.bytes, public_name(origin.call));
            let what = if verb.contains("emset") { "memset" } else { "copy" };
            match kind {
                ProblemKind::UseAfterFree => format!("use after free of {name} by {call}{history}"),
                _ => format!("out of bounds {what}: it covers bytes {offset}..{end} of {name}, which has {size}\n  {call}{history}"),
            }
        });
        Err(Status::InvalidValue)
    }

    fn wild_pointer(&mut self, address: u64, origin: Origin) -> Status {
        let what =
            if address == 0 { "a null pointer".into() } else { format!("{address:#x}, which is near no allocation") };
        self.report_at(origin, ProblemKind::WrongPointer, |_, call| format!("invalid pointer: {call} is given {what}"));
        Status::InvalidValue
    }
}

/// Whether filling this much more memory leaves the process alive. Small amounts are not worth asking about.
fn host_has_room(bytes: usize) -> bool {
    let available = || {
        let text = std::fs::read_to_string("/proc/meminfo").ok()?;
        let line = text.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
        line.split_whitespace().next()?.parse::<usize>().ok().map(|kibibytes| kibibytes << 10)
    };
    bytes < 16 << 20 || available().is_none_or(|available| bytes < available)
}
