//! Running one case on a device, and checking what it computed. All of it happens in a worker process.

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
pub mod update;
mod vacuity;
pub mod worker_state;

pub use worker_state::WorkerState;
