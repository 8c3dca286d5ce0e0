//! Verifying a case and then sampling its time, for every job that times code.

pub mod alone;
pub mod sample_source;
pub mod session;
