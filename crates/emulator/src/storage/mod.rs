//! Memory while a kernel runs: bytes, which of their bits are undefined, and who touched them.

mod global;
mod shared;
mod spread;
mod stack;

pub use global::{GlobalMemory, PAGE_BYTES, Storage};
pub use shared::SharedStorage;
pub use spread::{Bytes, BytesMut, LaneOffsets};
pub use stack::Stack;
