//! A scratch package whose suite runs on a modelled GPU. `tests/modelled/` has its ops, and the variables that steer it.

use crate::support::{Folder, MANIFEST, expect};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::json;
use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

/// The built example.
pub fn suite() -> PathBuf {
    let suite = Path::new(env!("CARGO_BIN_EXE_cargo-kernelgate")).with_file_name("examples").join("modelled-suite");
    if !suite.exists() {
        expect(Command::new(env!("CARGO")).args(["build", "--workspace", "--example", "modelled-suite"]), 0, &[]);
    }
    suite
}

/// The package `demo`, with `twice.cu` and an archive of its one test binary.
pub fn package() -> Folder {
    let folder = Folder::with(&[
        ("Cargo.toml", MANIFEST),
        ("tests/kernels.rs", "fn main() {}\n"),
        ("twice.cu", include_str!("../modelled/twice.cu")),
    ]);
    rebuild(&folder, "");
    folder
}

/// Packs another test binary: a script that sets these variables, as in `MODELLED_SLOWER=1.2`, and starts the suite.
pub fn rebuild(folder: &Folder, variables: &str) {
    let script = format!("#!/bin/sh\n{variables} exec \"$KERNELGATE_TEST_SUITE\" \"$@\"\n");
    let binary = json!({
        "binary-id": "demo::kernels", "binary-name": "kernels", "package-id": "demo", "kind": "test",
        "binary-path": "/t/kernels", "build-platform": "target",
    });
    let build =
        json!({"target-directory": "/t", "base-output-directories": [], "non-test-binaries": {}, "linked-paths": []});
    let index = json!({"rust-build-meta": build, "rust-binaries": {"demo::kernels": binary}});
    let mut archive = tar::Builder::new(Vec::new());
    for (name, text) in [
        ("target/kernels", script),
        ("target/nextest/binaries-metadata.json", index.to_string()),
        ("target/nextest/cargo-metadata.json", json!({"packages": [{"id": "demo", "name": "demo"}]}).to_string()),
    ] {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o755);
        archive.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    folder.write("tests.tar.zst", compress_to_vec(&archive.into_inner().unwrap()[..], CompressionLevel::Uncompressed));
}

/// The command, on the modelled GPUs and with this machine's compiler. `KERNELGATE_DEVICE=emulator` takes them away.
pub fn command(folder: &Folder, arguments: &str) -> Command {
    let is_of_this_run = |name: &str| {
        ["NEXTEST", "KERNELGATE_", "CARGO_TARGET_DIR"].iter().any(|it| name.starts_with(it))
            && name != "KERNELGATE_CACHE"
    };
    let mut command = folder.command(arguments);
    command.envs(env::vars_os().filter(|(name, _)| !is_of_this_run(&name.to_string_lossy())));
    command.env("KERNELGATE_TEST_SUITE", suite()).env("KERNELGATE_ARCHIVE", folder.path("tests.tar.zst"));
    command.env("KERNELGATE_DEVICE", "cuda");
    command
}
