//! A suite of ops as libtest-mimic trials.

mod listing;
mod recording;
mod rerun;
mod sanitized;
mod test;
mod undeclared;

pub use undeclared::UndeclaredSuite;

use crate::{
    base::{Error, Result},
    case::worker_state::{DeviceOpener, open_device},
    jobs::{self, options::Options},
    op::Op,
    results::outcome::TestKind,
    worker::{
        protocol::{self, Description, TestEntry},
        server,
    },
};
use libtest_mimic::{Arguments, Trial};
use listing::{Listing, Test};
use recording::Recording;
use std::{io::Write, process::ExitCode, sync::Arc};

/// The standard harness's exit status when a test fails.
const TESTS_FAILED: i32 = 101;

/// The ops of one test binary. Its `main` builds the suite and [runs](Self::run) it.
#[derive(Debug, Default)]
#[must_use = "a suite does nothing until it is run"]
pub struct Suite {
    ops: Vec<Op>,
}

impl Suite {
    /// No ops yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an op.
    pub fn op(self, op: Op) -> Self {
        self.ops([op])
    }

    /// Adds several ops.
    pub fn ops(mut self, ops: impl IntoIterator<Item = Op>) -> Self {
        self.ops.extend(ops);
        self
    }

    /// Lists or runs the tests, as the command line of `cargo nextest` or `cargo test` asks.
    ///
    /// It returns only on success. A failure ends the process with a failing status, so that it cannot pass for
    /// a success in a `main` that drops the result.
    pub fn run(self) -> ExitCode {
        run_on(self, open_device)
    }
}

/// [`Suite::run`], with another way to open devices.
pub fn run_on(suite: Suite, opener: DeviceOpener) -> ExitCode {
    let ended = match std::env::args_os().nth(1) {
        Some(flag) if flag == protocol::WORKER_FLAG => serve(&suite.ops, opener).map(|()| true),
        Some(flag) if flag == protocol::DESCRIBE_FLAG => describe(&suite.ops).map(|()| true),
        _ => run_tests(suite.ops),
    };
    match ended {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => std::process::exit(TESTS_FAILED),
        Err(error) => {
            eprintln!("error: {error}");
            std::process::exit(2)
        }
    }
}

fn serve(ops: &[Op], opener: DeviceOpener) -> Result<()> {
    server::serve(opener, |worker, request| match ops.iter().find(|op| op.id == request.op) {
        Some(op) => jobs::answer(worker, op, request),
        None => Err(Error::usage(format!("the worker's suite has no op {}", request.op))
            .next("build the same suite each time that main runs, whatever its arguments")),
    })
}

fn describe(ops: &[Op]) -> Result<()> {
    let (listing, options) = (Listing::of(ops), Options::from_environment());
    let entry = |test: Test| TestEntry {
        skipped: test.skipped(&options).map(str::to_owned),
        op: ops[test.op].id.clone(),
        name: test.name,
        kind: test.kind,
        shape: test.shape,
    };
    // Every valid op has one `code` test.
    let valid = listing.tests.iter().filter(|test| test.kind == TestKind::Code).map(|test| &ops[test.op]);
    let description = Description {
        protocol: protocol::VERSION,
        grids: valid.map(Op::describe_grid).collect::<Result<_>>()?,
        tests: listing.tests.into_iter().map(entry).collect(),
        invalid: listing.invalid.into_values().map(|error| error.to_string()).collect(),
    };
    println!("{}", serde_json::to_string(&description).map_err(|error| Error::usage(error.to_string()))?);
    Ok(())
}

/// Whether every test that ran passed.
fn run_tests(ops: Vec<Op>) -> Result<bool> {
    let (arguments, listing) = (Arguments::from_args(), Listing::of(&ops));
    let options = Options::from_environment();
    let is_recorded = !arguments.list && !options.as_ref().is_ok_and(|options| options.is_mutant);
    let recording = is_recorded.then(|| Recording::join(&arguments, &listing, &options).map_err(warn_unrecorded).ok());
    let shared = Arc::new((ops, options, recording.flatten()));
    let runnable = listing.tests.into_iter().map(|test| {
        let (shared, is_skipped) = (shared.clone(), test.skipped(&shared.1).is_some());
        Trial::test(test.name.clone(), move || Ok(test::run(&shared.0[test.op], &test, &shared.1, shared.2.as_ref())?))
            .with_ignored_flag(is_skipped)
    });
    let broken = listing.invalid.into_iter().map(|(name, error)| Trial::test(name, move || Err(error.into())));
    let trials: Vec<_> = runnable.chain(broken).collect();
    if arguments.list && arguments.logfile.is_none() {
        return Ok(list(&arguments, &trials));
    }
    if ["NEXTEST", "CARGO"].iter().any(|runner| std::env::var_os(runner).is_some()) {
        crate::base::process::exit_when_orphaned();
    }
    let conclusion = libtest_mimic::run(&arguments, trials);
    shared.2.iter().try_for_each(Recording::finish).unwrap_or_else(warn_unrecorded);
    // nextest runs each listed name in a process of its own, and takes one that ran nothing for a pass.
    let is_named = arguments.exact && !arguments.list && std::env::var_os("NEXTEST").is_some();
    if is_named && conclusion.num_passed + conclusion.num_failed != 1 {
        return Err(Error::usage("this test was listed, but is now missing or skipped, so nothing ran")
            .next("list and run on one machine, with a suite that is the same each time"));
    }
    Ok(!conclusion.has_failed())
}

fn warn_unrecorded(error: Error) {
    eprintln!("warning: this run is not recorded in full: {error}");
}

/// libtest-mimic's listing in one write. A write for each line takes longer than all the rest of listing.
fn list(arguments: &Arguments, trials: &[Trial]) -> bool {
    let is_listed =
        |trial: &&Trial| !arguments.is_filtered_out(trial) && (!arguments.ignored || trial.has_ignored_flag());
    let lines: String = trials.iter().filter(is_listed).flat_map(|trial| [trial.name(), ": test\n"]).collect();
    std::io::stdout().write_all(lines.as_bytes()).is_ok()
}
