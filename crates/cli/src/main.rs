//! The `cargo-kernelgate` program.

use std::process::ExitCode;

/// A log's rows are parsed on one thread and freed on another, which the system's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    cargo_kernelgate::run()
}
