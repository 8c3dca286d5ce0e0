//! What every layer uses: errors, units, digests, files, paths and settings.

pub mod paths;
pub mod settings;

pub use kernelgate_core::base::*;
