//! Running one case on a device, and checking what it computed. All of it happens in a worker process.
//!
//! Start at [`check::check_case`]. It uses, in this order:
//!
//! | Module | For |
//! |---|---|
//! | [`checked_elements`] | choosing the values to compare: all of them, or samples of a huge buffer |
//! | [`run`] | filling and poisoning the buffers, running once, and reading them back |
//! | [`unwritten`] | finding the outputs that were never written |
//! | [`expectation`] | running the references |
//! | [`output_checker`] | comparing, with what [`rounding`], `ties` and [`update`] allow for |
//! | [`later_run`] | running again on the state that the first run left |
//! | `vacuity` | finding checks that could not have failed |
//! | [`expected_kernels`] | comparing the kernels that ran with those that should have |
//! | [`hint`], [`saved_arrays`] | helping to debug a failure |

pub mod cache;
pub mod check;
pub mod checked_elements;
pub mod expectation;
pub mod expected_kernels;
pub mod hint;
pub mod later_run;
pub mod mutant;
pub mod output_checker;
pub mod rounding;
pub mod run;
pub mod sanitizer;
pub mod saved_arrays;
#[cfg(test)]
mod tests;
mod ties;
pub mod unwritten;
pub mod update;
mod vacuity;
pub mod worker_state;

pub use worker_state::WorkerState;
