//! The test engine: it lists the tests of a set of ops, and runs one to its [`Outcome`].
//!
//! It knows nothing of the test runner. The package, the options and the way to start a worker are passed in, so a
//! front end only has to map the tests to its own. `harness` does that for libtest-mimic.
//!
//! [`Engine::run`] is the place to start reading. It calls the test's job in `jobs::test_kinds`, which asks a worker
//! process about each case and decides on the answers. `report` then puts the results into words.

mod attempt;
mod listing;
mod recording;
mod rerun;
mod sanitized;
mod sharing;
mod undeclared;

pub(crate) use listing::{Listing, Test};
pub(crate) use recording::Recording;
pub(crate) use undeclared::DeclaredSuites;
pub use undeclared::UndeclaredSuite;

use crate::{
    base::{Error, Result},
    case::worker_state::DeviceOpener,
    jobs::{
        self,
        options::Options,
        test_kinds::{check, code::CodeTask, cost::CostTask, fuzz, golden, perf, unused_waivers},
    },
    op::Op,
    project::{paths::Package, settings::Settings},
    report::{self, Heading, Report},
    results::{
        case_report::CaseReport,
        outcome::{Outcome, TestKind},
    },
    worker::{
        client::{WorkerHandle, WorkerLauncher},
        protocol::{self, Description, TestEntry},
        server::Server,
        shared::Sharing,
    },
};
use attempt::Attempt;
use std::cell::Cell;

/// The ops of one suite, with all that their tests need from the program around them.
pub(crate) struct Engine {
    pub ops: Vec<Op>,
    /// The package whose kernels, settings and stored files the tests use.
    pub package: Package,
    /// With bad options the tests are still listed, and each fails with this error.
    pub options: Result<Options>,
    /// Starts a program that builds the same ops and calls [`serve`](Self::serve).
    pub launcher: WorkerLauncher,
    /// The run whose tests share workers. With none, each test starts its own.
    pub sharing: Option<Sharing>,
}

impl Engine {
    /// The tests, found without calling any op's closure.
    pub(crate) fn list(&self) -> Listing {
        Listing::of(&self.ops, &self.package)
    }

    /// The test of this name, found without looking at other ops' shapes. `None` if only [`list`](Self::list) can tell.
    pub(crate) fn find(&self, name: &str) -> Option<Test> {
        Listing::find(&self.ops, name)
    }

    /// Runs one of the listed tests, and stores its outcome: in the `recording` of its run, if there is one.
    pub(crate) fn run(&self, test: &Test, recording: Option<&Recording>) -> Outcome {
        let mut attempt = Attempt::start(self, test, recording);
        let report = self.options.clone().and_then(|options| {
            let run_on = |worker: &mut WorkerHandle| {
                let report = self.run_job(test, &options, worker);
                attempt.note_worker(worker);
                if report.as_ref().is_ok_and(|report| report.status.passes()) {
                    attempt.note_lines(worker);
                }
                report
            };
            let worker = WorkerHandle::new(options.device, self.launcher.clone());
            match options.sanitize.filter(|_| test.kind.checks_outputs()) {
                Some(tool) => sanitized::run(tool, &self.package, &worker, run_on),
                None => self.run_shared(test, &options, worker, run_on),
            }
        });
        attempt.end(report.unwrap_or_else(|error| Report::could_not_run(&test.name, &error)))
    }

    /// Runs the job of the test's kind, and puts its results into words.
    fn run_job(&self, test: &Test, options: &Options, worker: &mut WorkerHandle) -> Result<Report> {
        let (op, package) = (&self.ops[test.op], &self.package);
        let (settings, shape) = (Settings::load(package)?, &test.shape.clone().unwrap_or_default());
        let heading = Heading { test: &test.name, op: &op.id, device: None, package, options };
        let with_waivers = |report: Report, cases: Vec<&CaseReport>| {
            report.with_waivers(&cases, &settings.run.waivers, &unused_waivers::find(op, test.kind, options, &cases))
        };
        Ok(match test.kind {
            TestKind::Check => {
                let results = check::run(op, &test.own_shapes(&op.check), options, worker)?;
                with_waivers(report::check(&heading.on(worker.device()), &results), results.reports())
            }
            TestKind::Fuzz => {
                let results = fuzz::run(op, &test.own_shapes(&op.fuzz), package, options, worker)?;
                with_waivers(report::fuzz(&heading.on(worker.device()), &results), results.results.reports())
            }
            TestKind::Golden => {
                let results = golden::run(op, shape, options, worker)?;
                with_waivers(report::golden(&heading.on(worker.device()), shape, &results), vec![&results.checked])
            }
            TestKind::Code => report::code(&heading, &worker.ask(&op.id, CodeTask)?),
            TestKind::Cost => report::cost(&heading, shape, worker.ask(&op.id, CostTask { shape: shape.clone() })?),
            TestKind::Perf => {
                let results = perf::run(op, shape, options.force_timing, worker)?;
                report::perf(&heading.on(worker.device()), shape, results, &settings.perf)
            }
        })
    }

    /// Makes this process a worker, which answers requests until its client hangs up.
    pub(crate) fn serve(&self, opener: DeviceOpener) -> Result<()> {
        // All the requests of a test are for one op.
        let last = Cell::new(None::<&Op>);
        let answer = |worker: &_, request: &protocol::Request| {
            last.set(last.get().into_iter().chain(&self.ops).find(|op| op.id == request.op));
            let missing = || {
                Error::usage(format!("the worker's suite has no op {}", request.op))
                    .next("build the same suite each time that main runs, whatever its arguments")
            };
            jobs::answer(worker, last.get().ok_or_else(missing)?, request)
        };
        let end_test = || last.take().into_iter().for_each(|op| op.tuning.tables.forget());
        Server { package: &self.package, opener, answer: &answer, end_test: &end_test }.serve()
    }

    /// The tests of its `listing` and the benchmark grids, as the command line reads them.
    pub(crate) fn describe(&self, listing: &Listing) -> Result<Description> {
        // Every valid op has one `code` test.
        let valid = listing.tests.iter().filter(|test| test.kind == TestKind::Code).map(|test| &self.ops[test.op]);
        Ok(Description { grids: valid.map(Op::describe_grid).collect::<Result<_>>()?, ..self.describe_tests(listing) })
    }

    /// [`describe`](Self::describe), with no grids.
    pub(crate) fn describe_tests(&self, listing: &Listing) -> Description {
        let entry = |test: &Test| TestEntry {
            skipped: test.skipped(&self.options).map(str::to_owned),
            op: self.ops[test.op].id.clone(),
            name: test.name.clone(),
            kind: test.kind,
            shape: test.shape.clone(),
        };
        let invalid = listing.invalid.values().map(ToString::to_string).collect();
        Description { tests: listing.tests.iter().map(entry).collect(), invalid, ..Description::default() }
    }
}
