//! Page-locked host memory, which the GPU copies to and from at full speed.

use super::{Address, Result, Status, Stream, api, is_lost};
use cudarc_driver::driver::sys;
use std::{ffi::c_void, ptr};

/// Memory from `cuMemHostAlloc`. Only the GPU touches it, so no reference to its bytes is ever made.
#[derive(Debug)]
pub(crate) struct Pinned {
    start: *mut c_void,
    bytes: usize,
}

impl Pinned {
    pub(crate) fn new(bytes: usize) -> Result<Self> {
        let mut start = ptr::null_mut();
        // SAFETY: the pointer is to a live pointer.
        unsafe { call!(cuMemHostAlloc(&mut start, bytes.max(1), 0)) }.map(|()| Self { start, bytes })
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes
    }

    pub(crate) fn send(&self, to: Address, stream: Stream) -> Result<()> {
        // SAFETY: the allocation has this many bytes, and outlives the copy since dropping it waits for the GPU.
        unsafe { call!(cuMemcpyHtoDAsync_v2(to, self.start, self.bytes, stream.0)) }
    }

    pub(crate) fn fetch(&self, from: Address, stream: Stream) -> Result<()> {
        // SAFETY: as for `send`.
        unsafe { call!(cuMemcpyDtoHAsync_v2(self.start, from, self.bytes, stream.0)) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if !is_lost() {
            // SAFETY: the memory came from `cuMemHostAlloc`, and is freed once, when no copy is under way.
            unsafe {
                api().cuCtxSynchronize();
                api().cuMemFreeHost(self.start);
            }
        }
    }
}
