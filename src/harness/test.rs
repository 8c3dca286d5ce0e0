//! Running one test: its job, its report and its record.

use super::{listing::Test, recording::Recording, rerun, sanitized, warn_unrecorded};
use crate::{
    base::{
        Error, Result,
        paths::Package,
        reads::{self, FileDigests},
        settings::Settings,
    },
    case::worker_state::replayed,
    jobs::{self, options::Options},
    op::Op,
    plan::Shapes,
    report::{self, Heading, Report},
    results::outcome::{Context, Outcome, TestKind, TestSources},
    store::{
        Store, outcome,
        provenance::package_name,
        results::{self, SuiteContext},
    },
    worker::client::WorkerHandle,
};
use std::time::Instant;

/// Prints the message of a test that passes, and returns that of one that fails.
pub fn run(op: &Op, test: &Test, options: &Result<Options>, recording: Option<&Recording>) -> Result<(), String> {
    let package = Package::current();
    let attempt = Attempt {
        op,
        test,
        package: &package,
        options: options.as_ref().ok(),
        suite: recording.map(|recording| &recording.context),
        start: Instant::now(),
        started_ms: results::now_ms(),
    };
    let (mut device, mut read) = (None, FileDigests::new());
    if let Some(Recording { recorder, .. }) = recording {
        let error =
            Error::unavailable("it started and never ended: it crashed, or its runner stopped it at a time limit")
                .next("see the runner's output; nextest's limit is `slow-timeout` in .config/nextest.toml");
        let unfinished = attempt.outcome(Report::could_not_run(&test.name, &error), None, &read);
        recorder.start_test(&unfinished).unwrap_or_else(warn_unrecorded);
    }
    let report = options.clone().and_then(|options| {
        let mut run_on = |worker: &mut WorkerHandle| {
            let report = job(op, test, &package, &options, worker);
            device = worker.device().map(|device| device.name.clone());
            read.extend(worker.files_read().clone());
            report
        };
        match options.sanitize.filter(|_| test.kind.checks_outputs()) {
            Some(tool) => sanitized::run(tool, &package, &options, run_on),
            None => run_on(&mut WorkerHandle::new(options.device)),
        }
    });
    if test.kind == TestKind::Fuzz {
        // The test reads this file itself, and may just have added to it.
        let saved = Store::new(&package).failures_path(&op.id);
        read.insert(saved.to_string_lossy().into_owned(), reads::digest(&saved));
    }
    let report = report.unwrap_or_else(|error| Report::could_not_run(&test.name, &error));
    let outcome = attempt.outcome(report, device, &read);
    let recorded = match recording {
        Some(Recording { recorder, .. }) => recorder.end_test(&outcome, package.workspace_root()),
        None => outcome.write(&outcome::folder(&package)),
    };
    recorded.unwrap_or_else(warn_unrecorded);
    if outcome.status.passes() {
        println!("{}", outcome.message);
        return Ok(());
    }
    Err(outcome.message)
}

/// One run of one test.
struct Attempt<'a> {
    op: &'a Op,
    test: &'a Test,
    package: &'a Package,
    options: Option<&'a Options>,
    suite: Option<&'a SuiteContext>,
    start: Instant,
    started_ms: u64,
}

impl Attempt<'_> {
    fn outcome(&self, report: Report, device: Option<String>, read: &FileDigests) -> Outcome {
        let (Self { op, test, package, .. }, Report { status, mut message, place, verdict }) = (self, report);
        if !status.passes() {
            let is_forced = test.kind == TestKind::Perf && self.options.is_some_and(|options| options.force_timing);
            let flags = [self.flags(), Vec::from_iter(is_forced.then(|| "--force-timing".to_owned()))].concat();
            message = rerun::add_to(&message, &test.name, &flags, self.suite.map_or(&[], |suite| &suite.rerun_flags));
        }
        // Compilers name files in full, and a reader wants them as the op does.
        let from_root = |text: &str| text.replace(&format!("{}/", package.root().display()), "");
        let written_in = package.workspace_root().join(op.written_at.file()).display().to_string();
        let (file, line) = place.unwrap_or((written_in, op.written_at.line()));
        Outcome {
            format: outcome::FORMAT,
            package: self
                .suite
                .map(|suite| suite.package.clone())
                .or_else(|| package_name(package))
                .unwrap_or_default(),
            test: test.name.clone(),
            op: op.id.clone(),
            kind: test.kind,
            status,
            device,
            message: from_root(&message),
            place: (from_root(&file), line),
            seconds: self.start.elapsed().as_secs_f64(),
            verdict,
            context: self.suite.map(|suite| self.context(suite, read)),
        }
    }

    fn flags(&self) -> Vec<String> {
        self.options.map(|options| rerun::flags(self.test.kind, options)).unwrap_or_default()
    }

    fn context(&self, suite: &SuiteContext, read: &FileDigests) -> Context {
        let is_replayed = replayed(self.package).is_some();
        let has_shapes = self.options.is_some_and(|options| options.shapes.is_some());
        let mut sources = TestSources {
            snapshot: suite.snapshot,
            op_file: self.op.written_at.file().to_owned(),
            runs_host_code: self.op.needs_gpu,
            read: FileDigests::new(),
        };
        sources.add(self.package.workspace_root(), read);
        Context {
            suite: suite.suite.clone(),
            started_ms: self.started_ms,
            revision: suite.revision.clone(),
            flags: self.flags().into_iter().chain(is_replayed.then(|| "--baseline-rev".to_owned())).collect(),
            is_partial: is_replayed || (has_shapes && matches!(self.test.kind, TestKind::Check | TestKind::Fuzz)),
            sources,
        }
    }
}

fn job(op: &Op, test: &Test, package: &Package, options: &Options, worker: &mut WorkerHandle) -> Result<Report> {
    let (settings, shape) = (Settings::load(package)?, &test.shape.clone().unwrap_or_default());
    let own = |listed| -> Vec<&Shapes> {
        <[Shapes]>::iter(listed).filter(|shapes| shapes.needs_gpu == test.gpu_only).collect()
    };
    macro_rules! heading {
        () => {
            &Heading {
                test: &test.name,
                op: &op.id,
                device: worker.device().map(|device| &*device.name),
                package,
                options,
            }
        };
    }
    Ok(match test.kind {
        TestKind::Check => {
            let results = jobs::test_kinds::check::run(op, &own(&op.check), options, worker)?;
            report::check(heading!(), &results)
        }
        TestKind::Fuzz => {
            let fuzzed = jobs::test_kinds::fuzz::run(op, &own(&op.fuzz), options, worker)?;
            report::fuzz(heading!(), &fuzzed)
        }
        TestKind::Golden => {
            let compared = jobs::test_kinds::golden::run(op, shape, options, worker)?;
            report::golden(heading!(), shape, &compared)
        }
        TestKind::Code => {
            let compiled = worker.ask(&op.id, jobs::test_kinds::code::CodeTask)?;
            report::code(heading!(), &compiled)
        }
        TestKind::Perf => {
            let timed = jobs::test_kinds::perf::run(op, shape, options.force_timing, worker)?;
            report::perf(heading!(), shape, timed, &settings.perf)
        }
    })
}
