//! The time and memory that `compare` takes on two synthetic logs, from 100,000 rows each to a million.
//!
//! `cargo bench --bench compare`

use cargo_kernelgate::Synthetic;
use std::{
    path::Path,
    process::{Command, ExitCode, Stdio},
    time::Instant,
};

const ROWS: [usize; 3] = [100_000, 300_000, 1_000_000];
const ROUNDS: usize = 3;
/// For the smallest logs.
const MAX_SECONDS: f64 = 2.0;
/// The cost of a row in the largest logs, over that in the smallest.
const MAX_GROWTH: f64 = 1.5;

fn main() -> ExitCode {
    let costs = ROWS.map(|rows| {
        let folder = tempfile::tempdir().unwrap();
        Synthetic::default().write(folder.path(), "a", 0..rows).unwrap();
        Synthetic { seed: 2, slowdown: 1.05 }.write(folder.path(), "b", 0..rows).unwrap();
        let mut rounds: Vec<_> = (0..ROUNDS).map(|_| run(folder.path(), "compare a b")).collect();
        rounds.sort_by(|a, b| a[0].total_cmp(&b[0]));
        let [seconds, mib] = rounds[ROUNDS / 2];
        println!("{rows:>9} rows a side: {seconds:5.2} s, {mib:5.0} MiB");
        [seconds, mib]
    });
    let growth = [0, 1].map(|cost| costs[2][cost] / costs[0][cost] * ROWS[0] as f64 / ROWS[2] as f64);
    let is_met = costs[0][0] < MAX_SECONDS && growth.iter().all(|growth| *growth < MAX_GROWTH);
    println!("a row of the largest takes {:.2} times the time and {:.2} times the memory", growth[0], growth[1]);
    println!("the targets are {}", if is_met { "met" } else { "missed" });
    ExitCode::from(u8::from(!is_met))
}

/// Seconds, and the peak of resident memory in MiB.
#[expect(clippy::zombie_processes, reason = "wait4 reaps it")]
fn run(folder: &Path, arguments: &str) -> [f64; 2] {
    let (mut command, started) = (Command::new(env!("CARGO_BIN_EXE_cargo-kernelgate")), Instant::now());
    let child = command.args(arguments.split(' ')).current_dir(folder).stdout(Stdio::null()).spawn().unwrap();
    let mut status = 0;
    // SAFETY: zeros are a valid `rusage`, and both pointers outlive the call.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        assert!(libc::wait4(child.id() as i32, &mut status, 0, &mut usage) > 0);
        usage
    };
    assert_eq!(status, 0, "`{arguments}` failed");
    [started.elapsed().as_secs_f64(), usage.ru_maxrss as f64 / 1024.0]
}
