//! The user's project: its manifests and its git checkout.

pub mod git;
pub mod manifest;
pub mod optimisation;
