//! `cargo kernelgate tune`: from an op's candidates, through a ledger of races, to its table.

mod attempts;
pub mod check;
pub mod exhaustive;
mod hashes;
pub mod ledger;
pub mod plan;
pub mod print;
mod progress;
pub mod record;
mod result;
pub mod run;
pub mod table;
#[cfg(test)]
mod tests;
mod tier;
pub mod tree;
pub mod tunable;
pub mod views;

pub use tier::Tier;
