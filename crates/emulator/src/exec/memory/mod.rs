//! The instructions that access memory. Each goes through [`addressing`] for bounds and alignment, then moves its bytes
//! and tells the race detector.

mod addressing;
mod async_copy;
mod atomic;
mod load_store;
mod strong;

use addressing::AccessPart;
use load_store::Payload;
