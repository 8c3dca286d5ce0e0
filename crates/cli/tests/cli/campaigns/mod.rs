//! `bench`, `logs` and `info` on the modelled GPU.

mod interrupting;
mod listing;
mod reruns;
mod resuming;
mod sweeping;

use crate::{
    modelled::{command, package},
    support::{Folder, expect},
};
use serde_json::Value;
use std::{
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

fn log(name: &str) -> String {
    format!(".kernelgate/campaigns/{name}/results.jsonl")
}

/// The log's whole lines.
fn lines(folder: &Folder, name: &str) -> String {
    let mut bytes = std::fs::read(folder.path(&log(name))).unwrap_or_default();
    bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1));
    String::from_utf8(bytes).unwrap()
}

fn rows(folder: &Folder, name: &str) -> Vec<Value> {
    lines(folder, name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Each row as in `plane rows=16 cols=16 cpu timed`, in the log's order.
fn gists(folder: &Folder, name: &str) -> Vec<String> {
    let gist = |row: &Value| {
        let status = row["reading"].as_object().unwrap().keys().next().unwrap();
        format!("{} {} {} {status}", row["op"]["name"], row["shape"], row["arm"]).replace('"', "")
    };
    rows(folder, name).iter().map(gist).collect()
}

fn manifest(folder: &Folder, name: &str) -> Value {
    serde_json::from_str(&folder.read(&format!(".kernelgate/campaigns/{name}/campaign.json"))).unwrap()
}

#[track_caller]
fn run(folder: &Folder, arguments: &str, status: i32, phrases: &[&str]) -> String {
    expect(&mut command(folder, arguments), status, phrases)
}

fn faulty(folder: &Folder, arguments: &str) -> Command {
    let mut command = command(folder, arguments);
    command.env("MODELLED_FAULTS", "1");
    command
}

fn json(folder: &Folder, arguments: &str) -> Value {
    let output = command(folder, arguments).arg("--json").output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}

/// A run in the background, which a failing test does not leave behind.
struct Background(Child);

impl Background {
    fn start(command: &mut Command) -> Self {
        Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[track_caller]
fn wait_until(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(1));
    }
}
