//! Benchmarks: campaigns, and the comparisons, histories, profiles and tuning that build on them.
//!
//! A *cell* is one op at one shape. An *arm* is one way to run a cell, such as on resident data, on the CPU or by a
//! vendor library. A *row* is the result of one arm of one cell, and a *campaign* is a folder of rows.

pub mod ab;
pub mod campaign;
pub mod comparison;
pub mod history;
pub mod jsonl_log;
pub mod profile;
mod run_files;
pub mod tuning;
