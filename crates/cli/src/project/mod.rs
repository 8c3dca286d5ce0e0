//! The user's workspace: its packages, test binaries and git repository, and the machine that it is on.

pub mod git;
pub mod machine;
pub mod revision;
pub mod suites;
pub mod toml_file;
pub mod workspace;
