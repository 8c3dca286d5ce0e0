//! The front end for a test runner that lives in the suite's own process, as pytest does.

use crate::{
    base::{Error, Result},
    engine::{Engine, Listing, Recording},
    harness::Suite,
    jobs::options::Options,
    plan::OpId,
    project::paths::Package,
    results::outcome::Outcome,
    store::{
        outcome::results_folder,
        results::{End, Recorder, Run, Runner},
    },
    worker::{client::WorkerLauncher, protocol::TestEntry, shared::Sharing},
};
use std::sync::OnceLock;

/// A suite whose tests another program lists, chooses and runs one by one.
pub struct EmbeddedSuite {
    engine: Engine,
    listing: Listing,
    recording: OnceLock<Option<Recording>>,
}

impl EmbeddedSuite {
    /// `launcher` starts a program that hands the same suite to [`run_invoked`](super::run_invoked).
    pub fn new(suite: Suite, package: Package, launcher: WorkerLauncher) -> Self {
        let (options, sharing) = (Options::from_environment(), Sharing::within_this_process());
        let engine = Engine { ops: suite.ops, package, options, launcher, sharing };
        Self { listing: engine.list(), engine, recording: OnceLock::new() }
    }

    /// The tests that can be run.
    pub fn tests(&self) -> Vec<TestEntry> {
        self.engine.describe_tests(&self.listing).tests
    }

    /// The name and the error of each test that stands for an op that is described wrongly.
    pub fn invalid(&self) -> impl Iterator<Item = (String, String)> {
        self.listing.invalid.iter().map(|(test, error)| (test.clone(), error.to_string()))
    }

    /// The line that declares an op.
    pub fn line_of(&self, op: &OpId) -> Option<u32> {
        self.engine.ops.iter().find(|own| own.id == *op).map(|op| op.written_at.line())
    }

    /// Adds the suite's listing and its outcomes to the record of a run, which starts now unless it has started.
    pub fn record_in(&self, run: &str, suite: String) {
        if !self.engine.options.as_ref().is_ok_and(|options| options.is_mutant) {
            let first = || Run::new(Runner::Binary, Some(run.to_owned()), &self.engine.package);
            self.recording
                .get_or_init(|| Recording::join_or_start(&self.engine, Some(&self.listing), suite, run, first));
        }
    }

    /// Ends a run that [`record_in`](Self::record_in) started, here or in another process.
    pub fn end_run(package: &Package, run: &str, end: End) -> Result<()> {
        let recorder = Recorder::new(&results_folder(package), run);
        let Some(run) = recorder.read_run() else { return Ok(()) };
        recorder.collect(package.workspace_root())?;
        recorder.write_run(&run.ended(end))
    }

    /// Runs the test of this name.
    pub fn run(&self, name: &str) -> Result<Outcome> {
        let test = self.listing.tests.iter().find(|test| test.name == name);
        let test = test.ok_or_else(|| Error::usage(format!("the suite has no test {name}")))?;
        Ok(self.engine.run(test, self.recording.get().and_then(Option::as_ref)))
    }
}
