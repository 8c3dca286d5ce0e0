//! Whether an output is right: pure functions from two arrays to a mismatch.

mod allowance;
mod compare;
mod hints;
mod judge;
mod leeway;
mod mismatch;
mod passing;
mod picture;
mod region;
mod scale;
mod update;
mod vacuous;

pub use crate::plan::Expected;
pub use allowance::{Allowance, allowance};
pub use compare::{Comparison, compare, wrong_mask, wrong_values};
pub use judge::Ruling;
pub use leeway::Leeway;
pub use mismatch::{Example, Mismatch};
pub use passing::PassingTolerance;
pub use picture::picture;
pub use region::region;
pub use scale::{Mask, Scale, scale, typical_size};
pub use update::{Arithmetic, Start, Update};
pub use vacuous::{Trivial, UpdateVisibility, update_visibility, vacuous, vacuous_with};
