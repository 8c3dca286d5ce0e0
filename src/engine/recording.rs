//! A suite's part in the record of a run. Under nextest each test is a process, and all of them add to one record.

use super::{DeclaredSuites, Engine, Listing};
use crate::{
    base::{Error, Result},
    device::DeviceChoice,
    store::{
        outcome,
        provenance::package_name,
        results::{self, End, ListedTest, Need, Recorder, Run, Runner, SourceSnapshot, SuiteContext, SuiteListing},
    },
    worker::protocol::{Description, TestEntry},
};

/// The record that this process adds its outcomes to. `summary` uses it to tell a test that passed from one that never ran.
pub(crate) struct Recording {
    pub recorder: Recorder,
    pub context: SuiteContext,
    /// The run, if it is this process alone.
    own_run: Option<Run>,
}

impl Recording {
    /// Joins the run whose id is `outer`, or with none starts one. If that fails, it warns, and the tests still run.
    ///
    /// `listing` is the engine's, where that has all the suite's ops. Otherwise the run's first process asks another for it.
    pub(crate) fn join(
        engine: &Engine,
        listing: Option<&Listing>,
        suite: String,
        outer: Option<String>,
    ) -> Option<Self> {
        let own_run = outer.is_none().then(|| Run::new(Runner::Binary, None, &engine.package));
        let id = own_run.as_ref().map(|run| run.id.clone()).or(outer).unwrap_or_default();
        let first = || own_run.clone().unwrap_or_else(|| Run::new(Runner::Nextest, Some(id.clone()), &engine.package));
        let joined = Self::join_or_start(engine, listing, suite, &id, first)?;
        Some(Self { own_run, ..joined })
    }

    /// Joins the run with this id. If no process has written it yet, it is the one that `first` gives.
    pub(crate) fn join_or_start(
        engine: &Engine,
        listing: Option<&Listing>,
        suite: String,
        id: &str,
        first: impl FnOnce() -> Run,
    ) -> Option<Self> {
        Self::try_join(engine, listing, suite, id, first).map_err(warn_unrecorded).ok()
    }

    /// The suite's first process stores its listing and a snapshot of its sources, which the others reuse.
    fn try_join(
        engine: &Engine,
        listing: Option<&Listing>,
        suite: String,
        id: &str,
        first: impl FnOnce() -> Run,
    ) -> Result<Self> {
        let Engine { package, options, .. } = engine;
        let recorder = Recorder::new(&outcome::results_folder(package), id);
        let (name, declared) = (package_name(package).unwrap_or_default(), DeclaredSuites::of(package));
        let _lock = recorder.context(&name, &suite).is_none().then(|| recorder.lock());
        if let Some(context) = recorder.context(&name, &suite) {
            return Ok(Self { recorder, context, own_run: None });
        }
        let run = match recorder.read_run() {
            Some(run) => run,
            None => {
                let run = first();
                recorder.write_run(&run).and_then(|()| recorder.replace_earlier_runs(&run))?;
                run
            }
        };
        recorder.keep_only_suites(&name, &declared.names())?;
        let snapshot = recorder.write_snapshot(&SourceSnapshot::gather(package))?;
        let Description { tests, invalid, .. } =
            listing.map_or_else(|| describe_whole(engine), |listing| Ok(engine.describe_tests(listing)))?;
        let listed = |TestEntry { name, skipped, .. }| {
            (name, ListedTest { need: if skipped.is_some() { Need::Nowhere } else { Need::InLane }, skipped })
        };
        let suite_listing = SuiteListing {
            format: results::RUN_FORMAT,
            package: name.clone(),
            suite: suite.clone(),
            lane: run.lane,
            commit: run.revision.commit.clone(),
            snapshot,
            on_gpu: options.as_ref().is_ok_and(|options| options.device != DeviceChoice::Emulator),
            tests: tests.into_iter().map(listed).collect(),
            invalid,
            other_suites: declared.that_run_a_suite(package).into_iter().filter(|other| *other != suite).collect(),
        };
        let (format, revision) = (results::RUN_FORMAT, run.revision);
        let context = SuiteContext { format, package: name, suite, snapshot, revision, rerun_flags: Vec::new() };
        recorder.write_listing(suite_listing, &context)?;
        Ok(Self { recorder, context, own_run: None })
    }

    /// Marks the run as finished, if this process started it.
    pub(crate) fn finish(&self) {
        let finished = self.own_run.clone().map(|run| run.ended(End::Finished));
        finished.map_or(Ok(()), |run| self.recorder.write_run(&run)).unwrap_or_else(warn_unrecorded)
    }
}

/// Has the suite's program describe itself, since this process may have kept only one op.
fn describe_whole(engine: &Engine) -> Result<Description> {
    let failed = |why: &dyn std::fmt::Display| Error::unavailable(format!("the suite did not list its tests: {why}"));
    let answer = (engine.launcher)().and_then(Description::ask).map_err(|error| failed(&error))?;
    answer.map_err(|output| failed(&String::from_utf8_lossy(&output.stderr).trim()))
}

pub(super) fn warn_unrecorded(error: Error) {
    eprintln!("warning: this run is not recorded in full: {error}");
}
