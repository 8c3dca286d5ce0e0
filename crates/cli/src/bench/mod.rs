//! Measuring: benchmark campaigns, and the comparisons, histories, profiles and tuning that build on them.

pub mod ab;
pub mod campaign;
pub mod comparison;
pub mod history;
pub mod jsonl_log;
pub mod profile;
mod run_files;
pub mod statistics;
pub mod tuning;
