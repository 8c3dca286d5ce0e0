//! Copies and memsets: their checks, when the host waits for them, and the moving of their bytes.

use kernelgate_emulator::{BufferId, Footprint, UndefinedByte};

use super::{Call, StreamHandle, require};
use crate::problem::ProblemKind;
use crate::record::{Direction, Event, MemoryKind};
use crate::state::work::{Extent, Memset, Rows, Transfer, Work};
use crate::state::{Origin, allocations::Allocation};
use crate::status::{Outcome, Status};

/// The largest copy whose bytes a recording keeps.
const MAX_RECORDED_BYTES: u64 = 1 << 20;

/// Which sides of a copy the program says are on the device. Either may then be any memory that CUDA knows.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Sides {
    pub is_to_device: bool,
    pub is_from_device: bool,
}

impl Sides {
    pub(crate) const TO_DEVICE: Self = Self { is_to_device: true, is_from_device: false };
    pub(crate) const TO_HOST: Self = Self { is_to_device: false, is_from_device: true };
    pub(crate) const ON_DEVICE: Self = Self { is_to_device: true, is_from_device: true };

    /// Of a `cudaMemcpyKind`.
    pub(crate) fn of_kind(kind: u32) -> Outcome<Self> {
        match kind {
            0 | 4 => Ok(Self::default()),
            1 => Ok(Self::TO_DEVICE),
            2 => Ok(Self::TO_HOST),
            3 => Ok(Self::ON_DEVICE),
            _ => Err(Status::InvalidCopyDirection),
        }
    }
}

/// One side of a copy or memset, which has been found to be in bounds.
struct Side {
    /// `None` for pageable host memory.
    allocation: Option<Allocation>,
    start: u64,
}

impl Side {
    fn is_host(&self) -> bool {
        self.allocation.as_ref().is_none_or(|it| it.kind.is_host())
    }

    fn is_host_addressed(&self) -> bool {
        self.allocation.as_ref().is_none_or(Allocation::is_host_addressed)
    }

    /// Where the emulator holds the byte at this offset. `None` if only the program does.
    fn in_buffer(&self, offset: u64) -> Option<(BufferId, usize)> {
        let allocation = self.allocation.as_ref().filter(|it| it.kind != MemoryKind::Registered)?;
        Some((allocation.buffer, (self.start - allocation.start + offset) as usize))
    }

    fn device_range(&self, offset: u64, bytes: u64) -> std::ops::Range<u64> {
        let start = self.allocation.as_ref().map(|it| it.device_start + (self.start - it.start) + offset);
        start.map_or(0..0, |start| start..start + bytes)
    }
}

impl Call<'_> {
    /// Queues a copy. With no stream it is one of the calls without `Async`.
    pub(crate) fn copy(&mut self, transfer: Transfer, sides: Sides, stream: Option<StreamHandle>) -> Outcome {
        let own = self.stream(stream.unwrap_or(StreamHandle::DEFAULT))?;
        if transfer.extent.contains(&0) {
            return Ok(());
        }
        let [to, from] = self.check_copy(&transfer, sides)?;
        // CUDA returns from a copy into pageable memory, or within the host, only when it has ended. It does not wait
        // for a copy within the device.
        let waits = match stream {
            Some(_) => to.allocation.is_none() || to.is_host() && from.is_host(),
            None => to.is_host_addressed() || from.is_host_addressed(),
        };
        self.queue_and_wait(own, Work::Copy(transfer), stream.is_none(), waits)
    }

    /// Queues a memset. Even the call without `Async` waits only for memory that the host can address.
    pub(crate) fn memset(&mut self, memset: Memset, stream: Option<StreamHandle>) -> Outcome {
        let own = self.stream(stream.unwrap_or(StreamHandle::DEFAULT))?;
        if memset.extent.contains(&0) {
            return Ok(());
        }
        require(memset.to.start.is_multiple_of(memset.element_bytes.into()))?;
        require(memset.extent[1] == 1 || memset.extent[0] <= memset.to.pitch)?;
        let origin = self.origin();
        let waits = self.side(memset.to, memset.extent, true, origin)?.is_host_addressed() && stream.is_none();
        self.queue_and_wait(own, Work::Memset(memset), stream.is_none(), waits)
    }

    fn queue_and_wait(&mut self, stream: u64, work: Work, is_blocking_call: bool, waits: bool) -> Outcome {
        if is_blocking_call {
            self.require_not_capturing(stream)?;
        }
        self.queue(stream, work)?;
        if waits && !self.is_capturing(stream)? { self.wait_for_stream(stream) } else { Ok(()) }
    }

    /// The checks that CUDA makes of a copy when it is queued or added to a graph.
    pub(crate) fn check_transfer(&mut self, transfer: &Transfer, sides: Sides) -> Outcome {
        self.check_copy(transfer, sides).map(drop)
    }

    fn check_copy(&mut self, transfer: &Transfer, sides: Sides) -> Outcome<[Side; 2]> {
        let (&Transfer { to, from, extent }, origin) = (transfer, self.origin());
        if extent[1] > 1 && extent[0] > to.pitch.min(from.pitch) {
            return Err(Status::InvalidPitch);
        }
        Ok([self.side(to, extent, sides.is_to_device, origin)?, self.side(from, extent, sides.is_from_device, origin)?])
    }

    fn side(&mut self, rows: Rows, extent: Extent, is_device: bool, origin: Origin) -> Outcome<Side> {
        let allocation = self.locate(rows.start, rows.span(extent), origin)?;
        if is_device && allocation.is_none() {
            self.report_at(origin, ProblemKind::WrongPointer, |_, call| {
                format!(
                    "host pointer used as a device pointer: {call} is given {:#x}, which CUDA did not allocate\n  \
                     are its arguments in the right order, and is its direction right?",
                    rows.start
                )
            });
            return Err(Status::InvalidValue);
        }
        Ok(Side { allocation, start: rows.start })
    }

    pub(super) fn run_copy(&mut self, transfer: &Transfer, origin: Origin, stream: u64) -> Outcome<Footprint> {
        let &Transfer { to: to_rows, from: from_rows, mut extent } = transfer;
        let (to, from) = (self.side(to_rows, extent, false, origin)?, self.side(from_rows, extent, false, origin)?);
        if to_rows.is_dense(extent) && from_rows.is_dense(extent) {
            extent = [extent.iter().product(), 1, 1];
        }
        let direction = match (to.is_host(), from.is_host()) {
            (false, true) => Direction::ToDevice,
            (true, false) => Direction::ToHost,
            (false, false) => Direction::OnDevice,
            (true, true) => Direction::OnHost,
        };
        let (bytes, mut footprint) = (extent[0], Footprint::default());
        for (to_offset, from_offset) in to_rows.offsets(extent).zip(from_rows.offsets(extent)) {
            let (to_address, from_address) = (to.start + to_offset, from.start + from_offset);
            let is_kept =
                self.driver.recording.is_some() && direction == Direction::ToDevice && bytes <= MAX_RECORDED_BYTES;
            let data = is_kept.then(|| self.program.read(from_address, bytes as usize));
            self.driver.record(|| Event::Copy { to: to_address, from: from_address, bytes, direction, data, stream });
            if self.driver.is_dry {
                if direction == Direction::ToHost {
                    self.program.write(to_address, &vec![0; bytes as usize]);
                }
                continue;
            }
            if to.is_host_addressed() {
                self.check_defined(&from, from_offset, bytes as usize, origin);
            }
            self.move_bytes((&to, to_offset), (&from, from_offset), bytes as usize);
            footprint.writes.add(to.device_range(to_offset, bytes));
            footprint.reads.add(from.device_range(from_offset, bytes));
        }
        // A copy exactly onto itself changes nothing, in whatever order its bytes move.
        let is_in_place = to_rows == from_rows;
        if let Some(allocation) = to.allocation.filter(|_| !is_in_place)
            && footprint.reads.without(&footprint.writes) != footprint.reads
        {
            self.report_at(origin, ProblemKind::Misuse, |driver, call| {
                let (name, history) = (driver.name_of(&allocation), driver.history_of(&allocation));
                format!(
                    "overlapping copy: {call} reads and writes the same bytes of {name}\n  \
                     a GPU moves them in any order: copy by way of another buffer{history}"
                )
            });
        }
        Ok(footprint)
    }

    fn move_bytes(&mut self, (to, to_offset): (&Side, u64), (from, from_offset): (&Side, u64), bytes: usize) {
        match (to.in_buffer(to_offset), from.in_buffer(from_offset)) {
            (Some((target, at)), Some((source, start))) => {
                self.driver.device.copy(target, at, source, start, bytes).expect("both sides are in bounds");
                if to.is_host_addressed() {
                    self.driver.device.define(target, at..at + bytes);
                }
            }
            (None, Some((source, start))) => {
                self.program.write(to.start + to_offset, &self.driver.device.read(source)[start..][..bytes]);
            }
            (_, None) => {
                let data = self.program.read(from.start + from_offset, bytes);
                self.store(to, to_offset, &data);
            }
        }
    }

    fn store(&mut self, to: &Side, offset: u64, data: &[u8]) {
        match to.in_buffer(offset) {
            Some((buffer, at)) => self.driver.device.write(buffer, at, data).expect("it is in bounds"),
            None => self.program.write(to.start + offset, data),
        }
    }

    /// What the host is given are a program's results, so this is where an uninitialised value reaches one.
    fn check_defined(&mut self, from: &Side, offset: u64, bytes: usize, origin: Origin) {
        let (Some(allocation), Some((buffer, start))) = (&from.allocation, from.in_buffer(offset)) else { return };
        match self.driver.device.first_undefined(buffer, start..start + bytes) {
            Some(UndefinedByte::Unwritten(byte)) if self.is_padding(buffer, byte, start..start + bytes) => {}
            Some(byte) => self.report_undefined(allocation, byte, origin, None),
            None => {}
        }
    }

    /// Whether a gap in what is copied is short enough to be a struct's padding.
    fn is_padding(&self, buffer: BufferId, gap: usize, copied: std::ops::Range<usize>) -> bool {
        const MAX_PADDING_BYTES: usize = 15;
        let is_defined = |at| self.driver.device.first_undefined(buffer, at..at + 1).is_none();
        let window = gap..(gap + MAX_PADDING_BYTES + 1).min(copied.end);
        gap > copied.start && (window.len() <= MAX_PADDING_BYTES || window.into_iter().any(is_defined))
    }

    pub(super) fn run_memset(&mut self, memset: &Memset, origin: Origin, stream: u64) -> Outcome<Footprint> {
        let &Memset { to: rows, mut extent, value, element_bytes } = memset;
        let to = self.side(rows, extent, true, origin)?;
        if rows.is_dense(extent) {
            extent = [extent.iter().product(), 1, 1];
        }
        let (bytes, mut footprint) = (extent[0], Footprint::default());
        let element = &value.to_le_bytes()[..element_bytes as usize];
        for offset in rows.offsets(extent) {
            self.driver.record(|| Event::Memset { to: to.start + offset, value, element_bytes, bytes, stream });
            match to.in_buffer(offset) {
                _ if self.driver.is_dry => continue,
                Some((buffer, at)) if element_bytes == 1 => {
                    self.driver.device.fill(buffer, at, bytes as usize, element[0]).expect("it is in bounds");
                }
                _ => self.store(&to, offset, &element.repeat(bytes as usize / element.len())),
            }
            footprint.writes.add(to.device_range(offset, bytes));
        }
        Ok(footprint)
    }
}
