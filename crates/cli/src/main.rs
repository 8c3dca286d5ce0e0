//! `cargo kernelgate`: the command line of kernelgate.

mod bench;
mod commands;
mod dashboard;
mod gate;
mod install;
#[cfg(test)]
mod manual;
mod output;
mod plots;
mod project;

use clap::Parser;
use std::{env, process::ExitCode};

/// A log's rows are parsed on one thread and freed on another, which the system's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Tests GPU kernels: reference checks, goldens and performance budgets.
#[derive(Parser)]
#[command(name = "cargo-kernelgate", bin_name = "cargo kernelgate", version)]
#[command(after_help = "Exit status: 0 good, 1 a gate failed, 2 could not run.")]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    let mut arguments: Vec<_> = env::args_os().collect();
    // Cargo passes the subcommand's own name first.
    if arguments.get(1).is_some_and(|first| first == "kernelgate") {
        arguments.remove(1);
    }
    match Cli::parse_from(arguments).command.run() {
        Ok(status) => ExitCode::from(status as u8),
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}
