//! Finds races by happens-before: [`order`] knows which accesses are ordered, and [`Shadow`]
//! remembers who last touched each cell of memory.

mod clock;
pub mod order;
mod runs;
mod shadow;

pub use clock::VectorClock;
pub use runs::PageShadow;
pub use shadow::{AccessClass, AccessRecord, Conflict, CurrentAccess, Shadow};
