//! Committed ledgers of runs, one for each device model, and the steps in them.

pub mod cases;
mod change_points;
pub mod gather;
pub mod ledger;
pub mod render;
pub mod run;

pub use cases::CaseHistory;
