//! This package's examples, which are suites for its tests to run.

use crate::support::expect;
use std::{path::PathBuf, process::Command};

/// Builds it if need be: a run of this test target alone has not.
pub fn example(name: &str) -> PathBuf {
    let path = PathBuf::from(env!("CARGO_BIN_EXE_cargo-kernelgate")).with_file_name("examples").join(name);
    if !path.exists() {
        expect(Command::new(env!("CARGO")).args(["build", "--workspace", "--example", name]), 0, &[]);
    }
    path
}
