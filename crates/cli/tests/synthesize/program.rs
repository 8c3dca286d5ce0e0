//! Writes a campaign of made-up rows into the current folder, for the browser tests and the benchmark scripts.

use cargo_kernelgate::Synthetic;
use clap::Parser;
use std::{path::Path, process::ExitCode};

/// Write a campaign of made-up rows
#[derive(Parser)]
struct Args {
    name: String,
    /// How many rows to add
    #[arg(long)]
    rows: usize,
    /// The number of the first, to grow a campaign that has this many
    #[arg(long, default_value_t = 0)]
    from: usize,
    #[command(flatten)]
    synthetic: Synthetic,
}

fn main() -> ExitCode {
    let Args { name, rows, from, synthetic } = Args::parse();
    match synthetic.write(Path::new("."), &name, from..from + rows) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
