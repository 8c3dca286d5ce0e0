//! `check`: every listed shape against the reference.
//!
//! [`run`] sends a [`CheckTask`] for each shape. The worker records the case and calls [`check_case`], which runs it
//! and reports what it found. [`decide`] turns all the reports into the test's status.

use super::{
    constraints::{self, Allowed},
    coverage::CoverageTask,
    decision::decide,
};
use crate::{
    base::{Error, ErrorKind, Result},
    case::{
        WorkerState,
        check::{RetryHints, STOPS_FOR_ALIGNMENT, check_case},
        checked_elements::{CheckScope, CheckedElements},
        varied,
    },
    device::{DeviceChoice, Fault, coverage::Threshold},
    jobs::options::Options,
    op::Op,
    plan::{Seed, Shape, Shapes, variation::Variation},
    results::{
        case_report::{CaseReport, CaseResult},
        finding::Finding,
        outcome::{TestKind, TestStatus},
    },
    worker::{client::WorkerHandle, protocol::Task, sanitizer::LogReadPoint},
};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

/// After this many hangs, or cases in a row with one error of the compiler or the machine, the rest are not run.
const MAX_REPEATS: usize = 3;

/// Runs a `check` test on the `listed` shapes, or on those of the options.
pub(crate) fn run(op: &Op, listed: &[&Shapes], options: &Options, worker: &mut WorkerHandle) -> Result<CheckResults> {
    let listed = options.shapes.as_ref().map_or(listed.to_vec(), |shapes| vec![shapes]);
    let shapes = distinct_shapes(&listed, &mut |shapes| constraints::first_allowed(op, shapes, worker))?;
    if shapes.is_empty() {
        return Err(Error::usage("the op's constraints leave none of its shapes").next("list shapes that meet them"));
    }
    let (mut checker, mut cases) = (CaseChecker::new(op, worker).saving_arrays(options), Vec::new());
    for shape in &shapes {
        cases.push(checker.check(shape, options.seed, &options.data));
        if is_stuck(&cases) || (options.is_mutant && cases.last().is_some_and(CaseResult::blames_kernel)) {
            break;
        }
    }
    Ok(CheckResults {
        not_run: shapes.len() - cases.len(),
        ..CheckResults::of(TestKind::Check, cases, op, options, worker)?
    })
}

/// Each listed shape that meets the op's constraints, once, and where the op has candidates once with each.
pub(crate) fn valid_shapes(op: &Op, listed: &[&Shapes]) -> Result<Vec<Shape>> {
    distinct_shapes(listed, &mut |shapes| constraints::first_allowed_here(op, shapes))
}

fn distinct_shapes(
    listed: &[&Shapes],
    first_allowed: &mut dyn FnMut(&[Shape]) -> Result<Option<Allowed>>,
) -> Result<Vec<Shape>> {
    let (mut shapes, mut seen) = (Vec::new(), HashSet::new());
    for listed in listed {
        let mut rest = &listed.expand()?[..];
        while let Some((at, allowed)) = first_allowed(rest)? {
            shapes.extend(allowed.into_iter().filter(|shape| seen.insert(shape.clone())));
            rest = &rest[at + 1..];
        }
    }
    Ok(shapes)
}

/// Whether further cases would most likely only repeat a hang or an error, and take long to do so.
fn is_stuck(cases: &[CaseResult]) -> bool {
    let hangs = cases.iter().filter(|case| case.result.as_ref().is_ok_and(CaseReport::has_hung)).count();
    let timed_out = |case: &CaseResult| case.result.as_ref().is_err_and(|error| error.kind == ErrorKind::Timeout);
    if hangs >= MAX_REPEATS || cases.last().is_some_and(timed_out) {
        return true;
    }
    let Some([first, rest @ ..]) = cases.last_chunk::<MAX_REPEATS>() else { return false };
    let is_general =
        |error: &Error| matches!(error.kind, ErrorKind::Compile | ErrorKind::Unavailable | ErrorKind::Host);
    first.result.as_ref().is_err_and(is_general) && rest.iter().all(|case| case.result == first.result)
}

/// The client that has a worker check one case after another.
///
/// A fault ends the worker, so what one case shows about how to run the next is kept here, as [`RetryHints`].
pub(crate) struct CaseChecker<'a> {
    op: &'a Op,
    worker: &'a mut WorkerHandle,
    retry: RetryHints,
    explores: bool,
}

impl<'a> CaseChecker<'a> {
    pub(crate) fn new(op: &'a Op, worker: &'a mut WorkerHandle) -> Self {
        Self { op, worker, retry: RetryHints::default(), explores: false }
    }

    /// Has the next failure's arrays saved, if the options ask for that.
    pub(crate) fn saving_arrays(mut self, options: &Options) -> Self {
        self.save_next_failure(options);
        self
    }

    pub(crate) fn save_next_failure(&mut self, options: &Options) {
        self.retry.save_as = options.save;
    }

    /// Has the worker report what `fuzz` needs to draw data.
    pub(crate) fn exploring(self) -> Self {
        Self { explores: true, ..self }
    }

    pub(crate) fn device(&self) -> DeviceChoice {
        self.worker.choice()
    }

    /// Whether the shape meets the op's constraints.
    pub(crate) fn admits(&mut self, shape: &Shape) -> Result<bool> {
        Ok(self.first_admitted(std::slice::from_ref(shape))?.is_some())
    }

    /// The position of the first shape that does.
    pub(crate) fn first_admitted(&mut self, shapes: &[Shape]) -> Result<Option<usize>> {
        Ok(constraints::first_allowed(self.op, shapes, self.worker)?.map(|(at, _)| at))
    }

    /// The constants that the kernels so far compare with, where an outcome is missing. A GPU knows none.
    pub(crate) fn thresholds(&mut self) -> Vec<Threshold> {
        let coverage = (self.device() == DeviceChoice::Emulator).then(|| self.worker.ask(&self.op.id, CoverageTask));
        coverage.and_then(Result::ok).unwrap_or_default().thresholds
    }

    pub(crate) fn check(&mut self, shape: &Shape, seed: Seed, variation: &Variation) -> CaseResult {
        let explores = self.explores;
        let task = |retry| CheckTask { shape: shape.clone(), seed, retry, variation: variation.clone(), explores };
        CaseResult { shape: shape.clone(), seed, variation: variation.clone(), result: self.ask(task, |report| report) }
    }

    /// Sends a task that checks a case, and sends it again if the kernel needs fully aligned buffers. `report_in` finds
    /// the case's report in the task's answer.
    pub(crate) fn ask<T: Task>(
        &mut self,
        task: impl Fn(RetryHints) -> T,
        report_in: fn(&mut T::Answer) -> &mut CaseReport,
    ) -> Result<T::Answer> {
        let answer = self.worker.ask(&self.op.id, task(self.retry.clone()));
        let (logged, mut answer) = (self.worker.sanitizer_findings(LogReadPoint::AfterEachCase), answer?);
        if let Some(fault) = logged? {
            // Whatever else is wrong may follow from the sanitizer's fault.
            *report_in(&mut answer) = CaseReport { findings: vec![Finding::Fault(fault)], ..CaseReport::default() };
        }
        if report_in(&mut answer).retry_fully_aligned && self.always_stops(&task, report_in)? {
            self.retry.fully_aligned = true;
            answer = self.worker.ask(&self.op.id, task(self.retry.clone()))?;
        }
        self.retry.save_as = self.retry.save_as.filter(|_| report_in(&mut answer).saved_in.is_none());
        self.retry.after_hang |= report_in(&mut answer).has_hung();
        Ok(answer)
    }

    /// Whether a case that stopped on tightly placed buffers does so every time. Only then can alignment be the cause:
    /// an assert or a trap that fires now and then is a finding, though a run on other addresses may well pass.
    fn always_stops<T: Task>(
        &mut self,
        task: impl Fn(RetryHints) -> T,
        report_in: fn(&mut T::Answer) -> &mut CaseReport,
    ) -> Result<bool> {
        for _ in 1..STOPS_FOR_ALIGNMENT {
            let mut again = self.worker.ask(&self.op.id, task(RetryHints { save_as: None, ..self.retry.clone() }))?;
            if !report_in(&mut again).retry_fully_aligned {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Runs one case in a worker and checks it against the reference.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckTask {
    pub shape: Shape,
    pub seed: Seed,
    #[serde(rename = "care")]
    pub retry: RetryHints,
    #[serde(default, skip_serializing_if = "Variation::is_empty")]
    pub variation: Variation,
    /// Asks for the inputs' domains and the comparisons' outcomes.
    #[serde(default)]
    pub explores: bool,
}

impl Task for CheckTask {
    const NAME: &str = "check";
    type Answer = CaseReport;

    fn work(&self, worker: &WorkerState, op: &Op) -> Result<Self::Answer> {
        let case = worker.record(op, &self.shape, self.seed)?;
        if let Some(mut coverage) = worker.device()?.coverage() {
            coverage.watches_comparisons = self.explores;
        }
        let mut report = match self.variation.is_empty() {
            true => check_case(worker, op, &case, &CheckedElements::new(&case, CheckScope::Check), &self.retry)?.0,
            false => varied::check(worker, op, &case, &self.variation, &self.retry)?,
        };
        if self.explores {
            report.outcomes = worker.device()?.coverage().map_or(0, |coverage| coverage.outcomes());
            if self.variation.is_empty() || !report.findings.is_empty() {
                report.domains = case.domains().into_iter().map(|(_, domain)| domain).collect();
            }
        }
        Ok(report)
    }
}

/// The results of a `check` or `fuzz` test, which `report` puts into words.
#[derive(Clone, Debug)]
pub(crate) struct CheckResults {
    pub status: TestStatus,
    pub cases: Vec<CaseResult>,
    /// How many shapes were left out after repeated hangs or errors.
    pub not_run: usize,
    /// The fault that the emulator found in the first shape that failed on a GPU.
    pub replay: Option<(Shape, Fault)>,
}

impl CheckResults {
    /// The report of each case that ran.
    pub(crate) fn reports(&self) -> Vec<&CaseReport> {
        self.cases.iter().flat_map(|case| &case.result).collect()
    }

    /// Decides the test, and replays on the emulator the first case that is wrong.
    pub(super) fn of(
        kind: TestKind,
        mut cases: Vec<CaseResult>,
        op: &Op,
        options: &Options,
        worker: &WorkerHandle,
    ) -> Result<Self> {
        let is_wrong = |case: &&CaseResult| {
            case.result.as_ref().is_ok_and(|it| it.findings.iter().any(|it| !matches!(it, Finding::Vacuous(_))))
        };
        let status = decide(kind, &mut cases)?;
        let replay = cases.iter().find(is_wrong).and_then(|case| {
            Some((case.shape.clone(), replay(op, &case.shape, case.seed, &case.variation, options, worker)?))
        });
        Ok(Self { status, cases, not_run: 0, replay })
    }
}

/// Runs a case that failed on a GPU on the emulator, which can name the source line.
pub(crate) fn replay(
    op: &Op,
    shape: &Shape,
    seed: Seed,
    variation: &Variation,
    options: &Options,
    worker: &WorkerHandle,
) -> Option<Fault> {
    if options.device == DeviceChoice::Emulator || options.is_mutant {
        return None;
    }
    let report =
        CaseChecker::new(op, &mut worker.sibling(DeviceChoice::Emulator)).check(shape, seed, variation).result.ok()?;
    report.findings.iter().find_map(Finding::fault).cloned()
}
