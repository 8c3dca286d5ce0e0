//! Where the time of one arm of a cell goes: by our own trace, by Nsight Systems and by Nsight Compute.

mod breakdown;
pub mod cell;
mod costs;
pub mod folder;
mod perfetto;
pub mod record;
pub mod terminal;
#[cfg(test)]
mod tests;
pub mod tools;
pub mod view;
