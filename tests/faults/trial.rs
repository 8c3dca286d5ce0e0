//! Runs one op of the catalogue, in this binary started again as the suite.

use crate::catalogue::Kernel;
use kernelgate::internal::Package;
use std::{env, io, os::unix::fs::symlink, process::Command};

pub const MODE: &str = "FAULT_CATALOGUE";

#[derive(serde::Serialize)]
#[serde(tag = "outcome", content = "message", rename_all = "lowercase")]
pub enum Outcome {
    Passed,
    Failed(String),
    Skipped,
}

pub fn run(kernel: Kernel) -> io::Result<Outcome> {
    let name = kernel.op_name();
    run_tests(&[&format!("{name}::"), "--skip", &format!("{name}::code")])
}

/// Runs tests in a package of their own, so that the failures they save stay out of the repository.
pub fn run_tests(filter: &[&str]) -> io::Result<Outcome> {
    let package = tempfile::tempdir()?;
    for shared in ["tests", ".config"] {
        symlink(std::path::absolute(Package::current().root().join(shared))?, package.path().join(shared))?;
    }
    let output = suite()?
        .args(filter)
        .arg("--color=never")
        .env("CARGO_MANIFEST_DIR", package.path())
        .env("KERNELGATE_OUTPUT", package.path().join("output"))
        .output()?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    Ok(match (output.status.success(), printed.contains("ok. 0 passed")) {
        (false, _) => Outcome::Failed(printed),
        (true, true) => Outcome::Skipped,
        (true, false) => Outcome::Passed,
    })
}

/// The suite lists its huge shapes as skipped exactly when it would use the emulator.
pub fn on_gpu() -> bool {
    let listing = suite().and_then(|mut suite| suite.args(["--list", "--ignored", "--format=terse"]).output());
    !String::from_utf8_lossy(&listing.expect("this binary starts itself").stdout).contains(": test")
}

fn suite() -> io::Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    // The suite must not take itself for one test of the nextest run around it.
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("NEXTEST")) {
        command.env_remove(name);
    }
    command.env(MODE, "suite");
    Ok(command)
}
