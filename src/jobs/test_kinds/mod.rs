//! The kinds of test that an op stands for, a module each.

pub(crate) mod check;
pub(crate) mod code;
pub(crate) mod constraints;
pub(crate) mod cost;
pub(crate) mod coverage;
mod decision;
pub(crate) mod fuzz;
pub(crate) mod golden;
pub(crate) mod host_counts;
pub(crate) mod perf;
mod triton_plans;
pub(crate) mod unused_waivers;
