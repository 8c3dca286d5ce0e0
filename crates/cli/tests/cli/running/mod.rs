//! `test` and `mutate` on a scratch package, whose test binary hands over to the suite in `suite.rs`.

mod mutating;
mod records;
mod sanitizing;
mod testing;

use crate::support::{Folder, MANIFEST, expect};
use std::{env, path::Path, process::Command};

pub const HAND_OVER: &str = r#"
use std::{env, os::unix::process::CommandExt, process::Command};

fn main() {
    panic!("{}", Command::new(env::var_os("KERNELGATE_TEST_SUITE").unwrap()).args(env::args_os().skip(1)).exec());
}
"#;

const KERNEL: &str = "#include \"half.cuh\"
__global__ void halve(const float* x, float* y, int n) {
    const int i = blockIdx.x * 32 + threadIdx.x;
    if (i < n) y[i] = half_of(x[i]);
}
";

const HEADER: &str = "__device__ float half_of(float x) { return x * 0.5f; }
inline __device__ float unused(float x) { return x - 0.5f; }
";

fn package() -> Folder {
    Folder::with(&[
        ("Cargo.toml", MANIFEST),
        ("stand-in/Cargo.toml", "[package]\nname = \"kernelgate\"\nedition = \"2024\"\n"),
        ("stand-in/src/lib.rs", ""),
        ("tests/kernels.rs", HAND_OVER),
        ("tests/other.rs", "#[test]\nfn halve_is_no_kernel_test() { panic!() }"),
        ("halve.cu", KERNEL),
        ("half.cuh", HEADER),
        (".config/kernelgate.toml", "[fuzz]\ndraws = 4\n"),
    ])
}

/// A package whose golden has been accepted.
fn reviewed_package() -> Folder {
    let folder = package();
    expect(&mut command(&folder, "test golden"), 1, &["1 file to review", "next: cargo kernelgate review"]);
    expect(&mut command(&folder, "accept --reason first"), 0, &["1 accepted"]);
    folder
}

/// The command, with this machine's cargo and compiler.
fn command(folder: &Folder, arguments: &str) -> Command {
    let suite = Path::new(env!("CARGO_BIN_EXE_cargo-kernelgate")).with_file_name("examples").join("pretend-gpu-suite");
    if !suite.exists() {
        expect(Command::new(env!("CARGO")).args(["build", "--example", "pretend-gpu-suite"]), 0, &[]);
    }
    let is_of_this_run =
        |name: &str| name.starts_with("NEXTEST") || (name.starts_with("KERNELGATE_") && name != "KERNELGATE_CACHE");
    let mut command = folder.command(arguments);
    command.envs(env::vars_os().filter(|(name, _)| !is_of_this_run(&name.to_string_lossy())));
    command.env("KERNELGATE_TEST_SUITE", suite).env("KERNELGATE_DEVICE", "emulator");
    command.env("CARGO_TARGET_DIR", folder.path("target")).env("CARGO_TERM_COLOR", "never");
    command.env_remove("CARGO_MANIFEST_DIR");
    command
}

fn json(command: &mut Command, status: i32) -> serde_json::Value {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(status), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The names of the tests that `test --json` ran.
fn tests_run(command: &mut Command, status: i32) -> Vec<String> {
    let outcomes = json(command.arg("--json"), status);
    outcomes.as_array().unwrap().iter().map(|outcome| outcome["test"].as_str().unwrap().to_owned()).collect()
}
