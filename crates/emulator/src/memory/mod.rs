//! Device memory as the host sees it: named buffers that know which bytes were written.

mod variables;

use std::collections::HashMap;
use std::ops::Range;

use crate::error::MemoryError;
use crate::fault::Space;
use crate::program::address::{FIRST_BUFFER_ZONE, ZONE_BITS};

/// What a buffer is for, which decides what a kernel may store in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BufferKind {
    /// A store that changes it is a fault.
    Input,
    /// Storing an uninitialised value in it is a fault.
    Result,
    /// Anything may be stored; an uninitialised value stays so, across launches too.
    Scratch,
}

/// A buffer of the [`Memory`] that allocated it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct BufferId(usize);

/// What is said of a buffer in a fault.
#[derive(Debug, Clone)]
pub(crate) struct BufferLabel {
    pub name: String,
    /// A module's variables have none.
    pub element_size: Option<u32>,
    pub kind: BufferKind,
    pub space: Space,
}

#[derive(Debug, Clone)]
pub(crate) struct Buffer {
    pub label: BufferLabel,
    pub data: Vec<u8>,
    /// A set bit marks the same bit of `data` as undefined.
    pub undefined: Vec<u8>,
    /// Set once an input is known to have no undefined bit.
    pub is_all_defined: bool,
}

impl Buffer {
    fn range(&self, offset: usize, bytes: usize) -> Result<Range<usize>, MemoryError> {
        match offset.checked_add(bytes) {
            Some(end) if end <= self.data.len() => Ok(offset..end),
            _ => Err(MemoryError::OutOfRange { name: self.label.name.clone(), offset, bytes, size: self.data.len() }),
        }
    }
}

/// Global memory: buffers, and the variables of every module that has run on it.
#[derive(Debug, Clone, Default)]
pub struct Memory {
    pub(crate) buffers: Vec<Buffer>,
    /// By the module's identity and the variable's index in it.
    variables: HashMap<(u64, usize), BufferId>,
    grid_workspace: Option<BufferId>,
}

impl Memory {
    /// The largest buffer.
    pub const MAX_BUFFER_BYTES: usize = 1 << 31;

    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a buffer whose bytes are uninitialised and hold `0xFF`.
    pub fn alloc(
        &mut self,
        name: &str,
        element_size: usize,
        bytes: usize,
        kind: BufferKind,
    ) -> Result<BufferId, MemoryError> {
        let element_size = Some(element_size.clamp(1, Self::MAX_BUFFER_BYTES) as u32);
        self.add(BufferLabel { name: name.into(), element_size, kind, space: Space::Global }, bytes, 0xFF)
    }

    /// Both the data and the undefined bits start as `fill`.
    fn add(&mut self, label: BufferLabel, bytes: usize, fill: u8) -> Result<BufferId, MemoryError> {
        let filled = || {
            let mut storage = Vec::new();
            if bytes > Self::MAX_BUFFER_BYTES || storage.try_reserve_exact(bytes).is_err() {
                return Err(MemoryError::TooLarge { name: label.name.clone(), bytes });
            }
            storage.resize(bytes, fill);
            Ok(storage)
        };
        let (data, undefined) = (filled()?, filled()?);
        self.buffers.push(Buffer { label, data, undefined, is_all_defined: false });
        Ok(BufferId(self.buffers.len() - 1))
    }

    /// The device address of the buffer's first byte.
    pub fn address(&self, buffer: BufferId) -> u64 {
        (FIRST_BUFFER_ZONE + buffer.0 as u64) << ZONE_BITS
    }

    /// Copies from the host, which defines the bytes.
    pub fn write(&mut self, buffer: BufferId, offset: usize, bytes: &[u8]) -> Result<(), MemoryError> {
        let buffer = &mut self.buffers[buffer.0];
        let range = buffer.range(offset, bytes.len())?;
        buffer.data[range.clone()].copy_from_slice(bytes);
        buffer.undefined[range].fill(0);
        Ok(())
    }

    /// Sets `bytes` bytes to `value`, like `cudaMemset`.
    pub fn fill(&mut self, buffer: BufferId, offset: usize, bytes: usize, value: u8) -> Result<(), MemoryError> {
        let buffer = &mut self.buffers[buffer.0];
        let range = buffer.range(offset, bytes)?;
        buffer.data[range.clone()].fill(value);
        buffer.undefined[range].fill(0);
        Ok(())
    }

    /// Copies between buffers. Bytes that were uninitialised stay so.
    pub fn copy(
        &mut self,
        to: BufferId,
        to_offset: usize,
        from: BufferId,
        from_offset: usize,
        bytes: usize,
    ) -> Result<(), MemoryError> {
        let source = &self.buffers[from.0];
        let range = source.range(from_offset, bytes)?;
        let data = source.data[range.clone()].to_vec();
        let undefined = source.undefined[range].to_vec();
        let target = &mut self.buffers[to.0];
        let range = target.range(to_offset, bytes)?;
        target.data[range.clone()].copy_from_slice(&data);
        target.undefined[range].copy_from_slice(&undefined);
        target.is_all_defined = false;
        Ok(())
    }

    /// The buffer's bytes.
    pub fn read(&self, buffer: BufferId) -> &[u8] {
        &self.buffers[buffer.0].data
    }

    /// For each byte, whether it holds a defined value.
    pub fn defined(&self, buffer: BufferId) -> impl ExactSizeIterator<Item = bool> {
        self.buffers[buffer.0].undefined.iter().map(|&bits| bits == 0)
    }
}
