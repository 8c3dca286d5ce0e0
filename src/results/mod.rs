//! What tests and benchmarks find, as plain data. `report` puts it into words.

pub mod arm_result;
pub mod case_report;
pub mod finding;
pub mod outcome;
pub mod verdict;

pub use finding::Finding;
