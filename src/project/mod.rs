//! The user's project: its folders, manifests, settings, git checkout and host sources.

pub mod git;
pub mod host_sources;
pub mod manifest;
pub mod optimisation;
pub mod paths;
pub mod settings;
