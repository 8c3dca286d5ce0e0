//! The record of a run under each runner, as `summary` and the export read it.

mod sequences;
mod verdicts;

use super::{HEADER, KERNEL, command, package};
use crate::support::{Folder, MANIFEST, expect};
use serde_json::Value;
use std::{
    fs,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

/// A test binary that has the suite take its ops from the file OPS. It keeps its own name, as a real suite has.
const MAIN: &str = r#"
use std::{env, os::unix::process::CommandExt, process::Command};

fn main() {
    let mut suite = Command::new(env::var_os("KERNELGATE_TEST_SUITE").unwrap());
    suite.arg0(env::args_os().next().unwrap()).args(env::args_os().skip(1));
    panic!("{}", suite.env("KERNELGATE_TEST_OPS", "OPS").exec());
}
"#;

#[derive(Clone, Copy, Debug)]
enum Runner {
    Kernelgate,
    Nextest,
    CargoTest,
}

const RUNNERS: [Runner; 3] = [Runner::Kernelgate, Runner::Nextest, Runner::CargoTest];
const TWO_OPS: &str = "one one.cu n=1,33\ntwo two.cu n=1,33\n";

fn wrong_kernel() -> String {
    KERNEL.replace("i < n", "i < n && i < 32")
}

/// A package with the ops `one` and `two`, each with a kernel file, a `code` test and a `check` test.
struct Project(Folder);

impl Project {
    fn new() -> Self {
        let folder = package();
        fs::remove_file(folder.path("tests/other.rs")).unwrap();
        folder.write("tests/kernels.rs", MAIN.replace("\"OPS\"", "\"kernels.ops\""));
        folder.write("kernels.ops", TWO_OPS);
        ["one.cu", "two.cu"].iter().for_each(|file| folder.write(file, KERNEL));
        Self(folder)
    }

    /// Adds the suite `more-ops`.
    fn add_suite(&self, ops: &str) {
        self.0.write("Cargo.toml", format!("{MANIFEST}\n[[test]]\nname = 'more-ops'\nharness = false\n"));
        self.0.write("tests/more-ops.rs", MAIN.replace("\"OPS\"", "\"more.ops\""));
        self.0.write("more.ops", ops);
    }

    fn tool(&self, arguments: &str) -> Command {
        command(&self.0, arguments)
    }

    /// Runs the tests whose names hold `filter`, one at a time.
    fn runner(&self, runner: Runner, filter: &str) -> Command {
        let words = match runner {
            Runner::Kernelgate => format!("test {filter} -- -j1"),
            Runner::Nextest => format!("nextest run --no-fail-fast -j1 {filter}"),
            Runner::CargoTest => format!("test --no-fail-fast {filter} -- --test-threads=1"),
        };
        let tool = self.tool("test");
        let mut command =
            Command::new(if let Runner::Kernelgate = runner { tool.get_program() } else { env!("CARGO").as_ref() });
        command.env_clear().envs(tool.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.args(words.split_whitespace()).current_dir(self.0.path(""));
        command
    }

    fn run(&self, runner: Runner, filter: &str) -> bool {
        self.runner(runner, filter).output().unwrap().status.success()
    }

    /// Starts the `check` tests, and returns once that of `op` hangs.
    fn start_until_hung(&self, runner: Runner, op: &str) -> Child {
        self.0.write("hang", op);
        let mut command = self.runner(runner, "::check");
        command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, start) = (command.spawn().unwrap(), Instant::now());
        while fs::remove_file(self.0.path("hanging")).is_err() {
            if child.try_wait().unwrap().is_some() || start.elapsed() > Duration::from_secs(200) {
                panic!("{op} never hung: {:?}", child.wait_with_output());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        fs::remove_file(self.0.path("hang")).unwrap();
        child
    }

    fn summary(&self, arguments: &str) -> Value {
        let output = self.tool(format!("summary --json {arguments}").trim()).output().unwrap();
        let summary: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        assert_eq!(output.status.code(), Some(i32::from(summary["verdict"] != "passed")), "{summary:#}");
        summary
    }

    /// Checks the verdict, and what the Markdown says.
    #[track_caller]
    fn reads(&self, verdict: &str, phrases: &[&str]) -> String {
        let heading = format!("## kernelgate: {verdict}\n");
        expect(&mut self.tool("summary"), i32::from(verdict != "passed"), &[phrases, &[&heading]].concat())
    }
}

/// Presses Ctrl-C, and waits until every process of the run has let go of its output.
fn interrupt(run: Child) {
    expect(Command::new("sh").args(["-c", &format!("kill -INT -{}", run.id())]), 0, &[]);
    run.wait_with_output().unwrap();
}
