//! The libtest-mimic front end: a [`Suite`] as the trials that `cargo nextest` and `cargo test` list and run.

pub(crate) mod embedded;
mod runner;

use crate::{
    base::{Error, Result},
    case::worker_state::{DeviceOpener, open_device},
    engine::{DeclaredSuites, Engine, Listing, Recording, Test},
    jobs::options::Options,
    op::Op,
    project::paths::Package,
    worker::{client::WorkerLauncher, protocol},
};
use libtest_mimic::{Arguments, Failed, Trial};
use std::{
    env,
    ffi::OsString,
    io::Write,
    process::{Command, ExitCode},
    sync::Arc,
};

/// The standard harness's exit status when a test fails.
const TESTS_FAILED: i32 = 101;

/// The ops of one test binary. Its `main` builds the suite and [runs](Self::run) it.
#[derive(Debug, Default)]
#[must_use = "a suite does nothing until it is run"]
pub struct Suite {
    ops: Vec<Op>,
    wanted: runner::WantedOps,
}

impl Suite {
    /// No ops yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an op.
    pub fn op(mut self, op: Op) -> Self {
        self.wanted.add(op, &mut self.ops);
        self
    }

    /// Adds several ops.
    ///
    /// A process that nextest starts for one test takes them only until it has that test's op. So a large suite is
    /// quickest with an iterator that builds each op in turn.
    pub fn ops(mut self, ops: impl IntoIterator<Item = Op>) -> Self {
        let mut ops = ops.into_iter();
        while !self.wanted.has_all()
            && let Some(op) = ops.next()
        {
            self.wanted.add(op, &mut self.ops);
        }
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
    // A worker is this test binary started again, since only it has the ops' closures.
    let launcher = Arc::new(|| Ok(Command::new(env::current_exe()?)));
    let (package, arguments) = (Package::current(), env::args_os().collect());
    run_invoked(suite, Invocation { package, arguments, launcher, opener })
}

/// How a suite's program was started, and how to start it again.
pub struct Invocation {
    pub package: Package,
    /// The program, and then its arguments.
    pub arguments: Vec<OsString>,
    pub launcher: WorkerLauncher,
    pub opener: DeviceOpener,
}

/// [`Suite::run`], for a suite whose program need not be this process's executable.
pub fn run_invoked(suite: Suite, Invocation { package, arguments, launcher, opener }: Invocation) -> ExitCode {
    crate::worker::launcher::set_own(&launcher);
    let is_worker = arguments.get(1).is_some_and(|flag| flag == protocol::WORKER_FLAG);
    let engine = Engine {
        ops: suite.ops,
        package,
        // Reading them loads the real driver, which a worker on the emulator must not have.
        options: if is_worker { Err(Error::usage("a worker has no options")) } else { Options::from_environment() },
        launcher,
        sharing: None,
    };
    let ended = match arguments.get(1) {
        _ if is_worker => engine.serve(opener).map(|()| true),
        Some(flag) if flag == protocol::DESCRIBE_FLAG => describe(&engine).map(|()| true),
        _ => run_tests(engine, Arguments::from_iter(&arguments)),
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

fn describe(engine: &Engine) -> Result<()> {
    let description = engine.describe(&engine.list())?;
    println!("{}", serde_json::to_string(&description).map_err(|error| Error::usage(error.to_string()))?);
    Ok(())
}

/// Lists or runs the tests that the command line selects. Returns whether every test that ran passed.
fn run_tests(engine: Engine, arguments: Arguments) -> Result<bool> {
    let engine = Engine { sharing: runner::sharing(&arguments), ..engine };
    let only = runner::only_test(&arguments).and_then(|name| engine.find(name));
    let is_whole = runner::only_test(&arguments).is_none();
    let listing = only.map_or_else(|| engine.list(), |test| Listing { tests: vec![test], ..Listing::default() });
    crate::project::optimisation::warn_if_unoptimised();
    let is_recorded = !arguments.list && !engine.options.as_ref().is_ok_and(|options| options.is_mutant);
    let recording = is_recorded.then(|| {
        let suite = runner::suite_name(&arguments, &DeclaredSuites::of(&engine.package).names());
        Recording::join(&engine, is_whole.then_some(&listing), suite, runner::run_id(&arguments))
    });
    let (engine, recording) = (Arc::new(engine), recording.flatten().map(Arc::new));
    let runnable = listing.tests.into_iter().map(|test| {
        let is_skipped = test.skipped(&engine.options).is_some();
        let (engine, recording) = (engine.clone(), recording.clone());
        Trial::test(test.name.clone(), move || run_test(&engine, &test, recording.as_deref()))
            .with_ignored_flag(is_skipped)
    });
    let broken = listing.invalid.into_iter().map(|(name, error)| Trial::test(name, move || Err(error.into())));
    let trials: Vec<_> = runnable.chain(broken).collect();
    if arguments.list && arguments.logfile.is_none() {
        return Ok(list(&arguments, &trials));
    }
    if ["NEXTEST", "CARGO"].iter().any(|runner| env::var_os(runner).is_some()) {
        crate::base::process::exit_when_orphaned();
    }
    let conclusion = libtest_mimic::run(&arguments, trials);
    if let Some(recording) = recording {
        recording.finish();
    }
    // nextest runs each listed name in a process of its own, and takes one that ran nothing for a pass.
    let is_named = arguments.exact && !arguments.list && env::var_os("NEXTEST").is_some();
    if is_named && conclusion.num_passed + conclusion.num_failed != 1 {
        return Err(Error::usage("this test was listed, but is now missing or skipped, so nothing ran")
            .next("list and run on one machine, with a suite that is the same each time"));
    }
    Ok(!conclusion.has_failed())
}

/// Prints the message of a test that passes, and returns that of one that fails.
fn run_test(engine: &Engine, test: &Test, recording: Option<&Recording>) -> Result<(), Failed> {
    let outcome = engine.run(test, recording);
    if !outcome.status.passes() {
        return Err(outcome.message.into());
    }
    println!("{}", outcome.message);
    Ok(())
}

/// libtest-mimic's listing in one write. A write for each line takes longer than all the rest of listing.
fn list(arguments: &Arguments, trials: &[Trial]) -> bool {
    let is_listed =
        |trial: &&Trial| !arguments.is_filtered_out(trial) && (!arguments.ignored || trial.has_ignored_flag());
    let lines: String = trials.iter().filter(is_listed).flat_map(|trial| [trial.name(), ": test\n"]).collect();
    std::io::stdout().write_all(lines.as_bytes()).is_ok()
}
