//! Placing a buffer: against a guard page, or as a program would.

use super::driver::{self, Address, Allocation, CuDevice, DeviceAttribute, Mapping, Status};
use crate::{
    base::{Error, ErrorKind, Result, units::Bytes},
    device::Placement,
    plan::BufferSpec,
};
use std::{cell::RefCell, ops::Range};

/// The allocator of buffers. It keeps one-page mappings for the next shape, since making one costs more than checking a
/// small shape.
pub(crate) struct Pool {
    gpu: CuDevice,
    /// `None` on a GPU that cannot map pages, which then has poisoned slack but no guards.
    page_bytes: Option<usize>,
    spare: RefCell<Vec<Mapping>>,
}

/// A buffer on the GPU.
pub(crate) struct PlacedBuffer<'pool> {
    pub buffer: Range<Address>,
    /// The buffer and its slack: all that can be touched without a fault.
    pub extent: Range<Address>,
    backing: Option<Backing>,
    pool: &'pool Pool,
}

/// The owner of the memory under a buffer.
enum Backing {
    Mapped(Mapping),
    Plain { _allocation: Allocation },
}

impl Pool {
    pub(crate) fn new(gpu: CuDevice) -> Self {
        let can_map = gpu.attribute(DeviceAttribute::CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED);
        let page_bytes = can_map.is_ok_and(|yes| yes == 1).then(|| gpu.page_bytes().ok()).flatten();
        Self { gpu, page_bytes, spare: RefCell::default() }
    }

    pub(crate) fn place(&self, spec: &BufferSpec, placement: Placement) -> Result<PlacedBuffer<'_>> {
        let bytes = spec.storage_bytes();
        let (backing, extent, start) = match (placement, self.page_bytes) {
            (Placement::Timed | Placement::Exact { .. }, _) | (_, None) => {
                let is_bare = matches!(placement, Placement::Timed | Placement::Exact { .. });
                let before = if is_bare { 0 } else { Placement::FULL_ALIGNMENT };
                let total = before + bytes + before;
                let allocation = Allocation::new(total).map_err(|status| refused(spec, status))?;
                let base = allocation.0;
                (Backing::Plain { _allocation: allocation }, base..base + total as u64, before)
            }
            (_, Some(page)) => {
                let spare = (bytes <= page).then(|| self.spare.borrow_mut().pop()).flatten();
                let mapping = spare.map_or_else(|| Mapping::new(self.gpu, bytes.max(1).next_multiple_of(page)), Ok);
                let mapping = mapping.map_err(|status| refused(spec, status))?;
                let start = match placement {
                    Placement::GuardEnd { alignment } => {
                        mapping.bytes - bytes.next_multiple_of(alignment.max(spec.element.size()))
                    }
                    _ => 0,
                };
                let extent = mapping.start..mapping.start + mapping.bytes as u64;
                (Backing::Mapped(mapping), extent, start)
            }
        };
        let start = extent.start + start as u64;
        Ok(PlacedBuffer { buffer: start..start + bytes as u64, extent, backing: Some(backing), pool: self })
    }
}

impl Drop for PlacedBuffer<'_> {
    fn drop(&mut self) {
        if let Some(Backing::Mapped(mapping)) = self.backing.take()
            && Some(mapping.bytes) == self.pool.page_bytes
        {
            self.pool.spare.borrow_mut().push(mapping);
        }
    }
}

fn refused(spec: &BufferSpec, status: Status) -> Error {
    match driver::memory_info() {
        Ok((free, total)) if status.code() == Status::OUT_OF_MEMORY => {
            let [needed, free, total] = [spec.storage_bytes(), free, total].map(|bytes| Bytes(bytes as u64));
            let cause =
                format!("the GPU is out of memory: `{}` needs {needed}, and {free} of {total} is free", spec.name);
            Error::new(ErrorKind::OutOfMemory, cause).next("use a smaller shape, or free the GPU of other programs")
        }
        _ => status.into(),
    }
}
