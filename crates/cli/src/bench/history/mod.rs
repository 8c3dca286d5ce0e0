//! Benchmark history: a committed log of runs, called a ledger, for each GPU model, and the change points in it.

pub mod cases;
mod change_points;
pub mod gather;
pub mod ledger;
pub mod render;
pub mod run;

pub use cases::CaseHistory;
