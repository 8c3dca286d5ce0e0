//! The kinds of test that an op stands for, a module each.

pub mod check;
pub mod code;
mod decision;
pub mod fuzz;
pub mod golden;
pub mod perf;
