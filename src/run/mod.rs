//! One case in a worker process, the worker's supervisor, and the protocol between them.
//!
//! CUDA cannot recover from a fault or cancel a hang, so device work runs in a worker: the test binary started
//! again, which rebuilds each case from its op, shape and seed.

pub mod clue;
pub mod coverage;
pub mod errand;
pub mod examine;
pub mod expectation;
pub mod finding;
pub mod inspection;
pub mod judge;
pub mod keepsake;
pub mod kept;
pub mod later_run;
pub mod leeway;
pub mod mutant;
pub mod protocol;
pub mod route;
pub mod sanitizer;
pub mod supervisor;
#[cfg(test)]
mod tests;
mod ties;
pub mod trial;
pub mod tuning;
pub mod update;
mod vacuity;
pub mod workbench;
pub mod worker;

pub use finding::Finding;
pub use supervisor::Worker;
pub use workbench::Workbench;
