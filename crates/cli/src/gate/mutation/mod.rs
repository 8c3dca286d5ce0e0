//! Mutation testing: small faults are planted in kernels, one at a time, to see whether the tests notice.
//!
//! `operators` finds the mutations that a file allows. `subject` knows which ops compile which files, and `run` tests
//! one mutant. The user's files are never written: the compiler is handed an overlay.

mod operators;
mod report;
mod run;
mod subject;
mod tokens;

pub use report::Report;
pub use run::{MutantRunner, in_parallel};
pub use subject::{MutationSite, OpUnderTest, mutants};
