//! Buffers that the host addresses too: pinned and managed memory.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Deref, DerefMut};

use crate::lanes::{self, LaneAddresses, Mask};

/// Memory that belongs to someone else, and can hold a buffer's bytes.
pub type HostMemory = Box<dyn DerefMut<Target = [u8]> + Send + Sync>;

/// A buffer's bytes.
pub(crate) enum BufferData {
    Owned(Vec<u8>),
    /// The host reads and writes them between launches.
    Shared(HostMemory),
}

impl Deref for BufferData {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Owned(bytes) => bytes,
            Self::Shared(memory) => memory,
        }
    }
}

impl DerefMut for BufferData {
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Owned(bytes) => bytes,
            Self::Shared(memory) => memory,
        }
    }
}

impl From<Vec<u8>> for BufferData {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Owned(bytes)
    }
}

/// A clone shares nothing with the host.
impl Clone for BufferData {
    fn clone(&self) -> Self {
        Self::Owned(self.to_vec())
    }
}

impl fmt::Debug for BufferData {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.len())
    }
}

/// The host addresses through which kernels may reach buffers: for the first of each, its size and device address.
#[derive(Debug, Clone, Default)]
pub(crate) struct HostAddresses(pub BTreeMap<u64, (u64, u64)>);

impl HostAddresses {
    /// Turns those of the lanes' addresses that are a buffer's on the host into its device addresses.
    #[inline(always)]
    pub(crate) fn translate(&self, addresses: &mut LaneAddresses, lanes: Mask) {
        if !self.0.is_empty() {
            self.translate_each(addresses, lanes);
        }
    }

    /// The same for one address that no register holds, such as that of a string or in a tensor map.
    pub(crate) fn translated(&self, address: u64) -> u64 {
        let mut addresses = LaneAddresses::uniform(address);
        self.translate(&mut addresses, 1);
        addresses.of(0)
    }

    #[inline(never)]
    fn translate_each(&self, addresses: &mut LaneAddresses, lanes: Mask) {
        let (Some((&lowest, _)), Some((&last, &(last_size, _)))) = (self.0.first_key_value(), self.0.last_key_value())
        else {
            return;
        };
        // Neighbouring lanes mostly fall in the same buffer.
        let (mut start, mut size, mut device) = (0, 0, 0);
        for lane in lanes::each(lanes) {
            let address = addresses.of(lane);
            if address.wrapping_sub(start) >= size
                && (lowest..last + last_size).contains(&address)
                && let Some((&below, &found)) = self.0.range(..=address).next_back()
            {
                (start, (size, device)) = (below, found);
            }
            if address.wrapping_sub(start) < size {
                let translated = device + (address - start);
                (addresses.low[lane], addresses.high[lane]) = (translated as u32, (translated >> 32) as u32);
            }
        }
    }
}
