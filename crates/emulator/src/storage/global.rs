//! Global memory for the length of one launch, shared among the host's threads.
//!
//! Inputs cannot change, so they need no lock and no shadow. Everything else is cut into pages,
//! each with a lock, a shadow, and a copy from which a parallel attempt can be undone.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Bytes, BytesMut, LaneOffsets};
use crate::lanes::Mask;
use crate::memory::{Buffer, BufferKind, BufferLabel};
use crate::race::{Conflict, CurrentAccess, PageShadow};

pub const PAGE_BYTES: u32 = 4096;

pub struct GlobalMemory<'a> {
    pub buffers: Vec<BufferView<'a>>,
}

pub struct BufferView<'a> {
    pub label: &'a BufferLabel,
    pub size: u32,
    pub storage: Storage<'a>,
}

pub enum Storage<'a> {
    Fixed(Bytes<'a>),
    Paged(Vec<PageLock<'a>>),
}

/// Aligned so that neighbouring pages' locks do not share a cache line.
#[repr(align(64))]
pub struct PageLock<'a>(Mutex<Page<'a>>);

pub struct Page<'a> {
    pub bytes: BytesMut<'a>,
    shadow: PageShadow,
    original: Option<Original>,
}

/// A page's data and undefined bits before its first write.
struct Original([Saved; 2]);

enum Saved {
    Filled(u8),
    Copied(Box<[u8]>),
}

impl Saved {
    fn of(bytes: &[u8]) -> Self {
        match bytes.iter().fold(0, |differing, byte| differing | byte ^ bytes[0]) {
            0 => Self::Filled(bytes[0]),
            _ => Self::Copied(bytes.into()),
        }
    }

    fn restore(self, bytes: &mut [u8]) {
        match self {
            Self::Filled(byte) => bytes.fill(byte),
            Self::Copied(copy) => bytes.copy_from_slice(&copy),
        }
    }
}

impl<'a> PageLock<'a> {
    pub fn lock(&self) -> MutexGuard<'_, Page<'a>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Page<'_> {
    #[inline(always)]
    pub fn access(&mut self, current: &CurrentAccess, offsets: &LaneOffsets, unchanged: Mask) -> Result<(), Conflict> {
        self.shadow.access(self.bytes.data.len(), current, offsets, unchanged)
    }

    /// Call it before a write that may have to be undone.
    pub fn save(&mut self) {
        self.original.get_or_insert_with(|| Original([Saved::of(self.bytes.data), Saved::of(self.bytes.undefined)]));
    }
}

impl<'a> GlobalMemory<'a> {
    pub fn new(buffers: &'a mut [Buffer]) -> Self {
        Self { buffers: buffers.iter_mut().map(BufferView::new).collect() }
    }

    /// Puts back every saved page, and forgets all accesses.
    pub fn undo(&self) {
        for view in &self.buffers {
            let Storage::Paged(pages) = &view.storage else { continue };
            for mut page in pages.iter().map(PageLock::lock) {
                page.shadow = PageShadow::default();
                if let Some(Original([data, undefined])) = page.original.take() {
                    data.restore(page.bytes.data);
                    undefined.restore(page.bytes.undefined);
                }
            }
        }
    }
}

impl<'a> BufferView<'a> {
    pub fn is_paged(&self) -> bool {
        matches!(self.storage, Storage::Paged(_))
    }

    fn new(buffer: &'a mut Buffer) -> Self {
        let Buffer { label, data, undefined, is_all_defined } = buffer;
        let size = data.len() as u32;
        let storage = if label.kind == BufferKind::Input {
            *is_all_defined = *is_all_defined || undefined.iter().fold(0, |all, bits| all | bits) == 0;
            Storage::Fixed(Bytes { data, undefined: (!*is_all_defined).then_some(undefined) })
        } else {
            let pages = data.chunks_mut(PAGE_BYTES as usize).zip(undefined.chunks_mut(PAGE_BYTES as usize));
            let page = |(data, undefined)| Page {
                bytes: BytesMut { data, undefined },
                shadow: PageShadow::default(),
                original: None,
            };
            Storage::Paged(pages.map(|chunks| PageLock(Mutex::new(page(chunks)))).collect())
        };
        Self { label, size, storage }
    }
}
