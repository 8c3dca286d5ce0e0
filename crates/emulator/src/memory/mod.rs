//! The storage of each state space: its bytes, which of their bits are undefined, and its shadow for the race detector.
//! It knows nothing of instructions.

mod buffer;
mod bytes;
mod global;
mod shared;
mod stack;

pub(crate) use buffer::{Buffer, BufferLabel, Lifetime};
pub use buffer::{BufferId, BufferRole, MemoryError};
pub(crate) use bytes::{Bytes, BytesMut};
pub(crate) use global::{GlobalMemory, PAGE_BYTES, Storage};
pub(crate) use shared::SharedStorage;
pub(crate) use stack::Stack;
