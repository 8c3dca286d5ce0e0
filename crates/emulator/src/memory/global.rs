//! Global memory for the length of one launch, shared among the host's threads.
//!
//! Inputs cannot change, so they need no lock and no shadow. Everything else is cut into pages,
//! each with a lock, a shadow, and a copy from which a parallel attempt can be undone.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Buffer, BufferId, BufferLabel, BufferRole, Bytes, BytesMut, Lifetime};
use crate::fault::Space;
use crate::lanes::{LaneOffsets, Mask};
use crate::race::{Conflict, CurrentAccess, PageShadow};

/// The unit in which a writable buffer is locked, shadowed and restored.
pub(crate) const PAGE_BYTES: u32 = 4096;

/// A device's buffers, lent to one launch.
pub(crate) struct GlobalMemory<'a> {
    pub buffers: Vec<BufferView<'a>>,
}

/// One buffer during a launch.
pub(crate) struct BufferView<'a> {
    pub label: &'a BufferLabel,
    pub role: BufferRole,
    pub lifetime: Lifetime,
    pub size: u32,
    pub storage: Storage<'a>,
}

/// A buffer's bytes: read-only for an input, and otherwise in pages.
pub(crate) enum Storage<'a> {
    ReadOnly(Bytes<'a>),
    Paged(Vec<PageLock<'a>>),
}

/// A page's mutex, aligned so that neighbouring pages' do not share a cache line.
#[repr(align(64))]
pub(crate) struct PageLock<'a>(Mutex<Page<'a>>);

/// A page of a writable buffer.
pub(crate) struct Page<'a> {
    pub bytes: BytesMut<'a>,
    shadow: PageShadow,
    original: Option<Original>,
}

/// A page's data and undefined bits before its first write.
struct Original([Saved; 2]);

/// A copy of a page's bytes. Most pages start with one byte throughout, which takes no memory.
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
    pub(crate) fn lock(&self) -> MutexGuard<'_, Page<'a>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Page<'_> {
    #[inline(always)]
    pub(crate) fn access(
        &mut self,
        current: &CurrentAccess,
        offsets: &LaneOffsets,
        unchanged: Mask,
    ) -> Result<(), Conflict> {
        self.shadow.access(self.bytes.data.len(), current, offsets, unchanged)
    }

    /// Call it before a write that may have to be undone.
    pub(crate) fn save(&mut self) {
        self.original.get_or_insert_with(|| Original([Saved::of(self.bytes.data), Saved::of(self.bytes.undefined)]));
    }
}

impl<'a> GlobalMemory<'a> {
    /// A buffer that `roles` leaves out is scratch. Constant memory is always an input.
    pub(crate) fn new(buffers: &'a mut [Buffer], roles: &[(BufferId, BufferRole)]) -> Self {
        let mut by_index = vec![BufferRole::Scratch; buffers.len()];
        roles.iter().for_each(|&(buffer, role)| by_index[buffer.0] = role);
        Self { buffers: buffers.iter_mut().zip(by_index).map(|(buffer, role)| BufferView::new(buffer, role)).collect() }
    }

    /// Puts back every saved page, and forgets all accesses.
    pub(crate) fn undo(&self) {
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
    pub(crate) fn is_paged(&self) -> bool {
        matches!(self.storage, Storage::Paged(_))
    }

    fn new(buffer: &'a mut Buffer, role: BufferRole) -> Self {
        let Buffer { label, lifetime, data, undefined, is_all_defined } = buffer;
        let role = if label.space == Space::Constant { BufferRole::Input } else { role };
        let size = data.len() as u32;
        let storage = if role == BufferRole::Input {
            *is_all_defined = *is_all_defined || undefined.iter().fold(0, |all, bits| all | bits) == 0;
            Storage::ReadOnly(Bytes { data, undefined: (!*is_all_defined).then_some(undefined) })
        } else {
            *is_all_defined = false;
            let pages = data.chunks_mut(PAGE_BYTES as usize).zip(undefined.chunks_mut(PAGE_BYTES as usize));
            let page = |(data, undefined)| Page {
                bytes: BytesMut { data, undefined },
                shadow: PageShadow::default(),
                original: None,
            };
            Storage::Paged(pages.map(|chunks| PageLock(Mutex::new(page(chunks)))).collect())
        };
        Self { label, role, lifetime: *lifetime, size, storage }
    }
}
