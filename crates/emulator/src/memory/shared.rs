//! Shared memory. Each variable has storage of its own, so that an overrun of one never lands in the next.

use super::BytesMut;
use crate::race::SharedShadow;

/// One block's copy of one `__shared__` variable.
#[derive(Debug)]
pub(crate) struct SharedStorage {
    data: Vec<u8>,
    undefined: Vec<u8>,
    pub shadow: SharedShadow,
}

impl SharedStorage {
    pub(crate) fn new(bytes: u32) -> Self {
        let unset = vec![0xFF; bytes as usize];
        Self { data: unset.clone(), undefined: unset, shadow: SharedShadow::new(bytes) }
    }

    /// Starts a block, with the data and the undefined bits both set to `fill`.
    pub(crate) fn restart(&mut self, fill: u8) {
        self.data.fill(fill);
        self.undefined.fill(fill);
        self.shadow.start_interval(0);
    }

    pub(crate) fn size(&self) -> u32 {
        self.data.len() as u32
    }

    pub(crate) fn bytes(&mut self) -> BytesMut<'_> {
        BytesMut { data: &mut self.data, undefined: &mut self.undefined }
    }
}
