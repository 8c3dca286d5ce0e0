//! `check`: every listed shape against the reference.

use crate::{
    base::{Error, ErrorKind, Result},
    case::{
        WorkerState,
        check::{CaseReport, RetryHints, STOPS_FOR_ALIGNMENT, check_case},
        checked_elements::{CheckScope, CheckedElements},
    },
    device::{DeviceChoice, Fault},
    jobs::options::Options,
    op::Op,
    plan::{Seed, Shape, Shapes},
    results::finding::{Finding, VacuousCheck},
    worker::{client::WorkerHandle, protocol::Task, sanitizer::LogReadPoint},
};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

/// After this many hangs, or cases in a row with one error of the compiler or the machine, the rest are not run.
const MAX_REPEATS: usize = 3;

/// One case that was tried.
#[derive(Clone, Debug)]
pub struct CaseResult {
    pub shape: Shape,
    pub seed: Seed,
    pub result: Result<CaseReport>,
}

impl CaseResult {
    pub fn passes(&self) -> bool {
        self.result.as_ref().is_ok_and(|checked| checked.findings.is_empty())
    }

    /// This probe, unless it passes where an `earlier` one of the same case failed.
    pub fn or_failure(self, earlier: Self) -> Self {
        if self.passes() { earlier } else { self }
    }

    /// Whether the kernel or its launch is at fault, and not the test or the machine.
    pub fn blames_kernel(&self) -> bool {
        self.result.as_ref().map_or_else(
            |error| matches!(error.kind, ErrorKind::Launch | ErrorKind::Host),
            |checked| !checked.findings.is_empty(),
        )
    }
}

/// The cases of one test.
#[derive(Clone, Debug, Default)]
pub struct CheckResults {
    pub cases: Vec<CaseResult>,
    pub not_run: usize,
    /// What the emulator makes of a shape that failed on a GPU.
    pub replay: Option<(Shape, Fault)>,
}

pub fn run(op: &Op, listed: &[&Shapes], options: &Options, worker: &mut WorkerHandle) -> Result<CheckResults> {
    let shapes = admitted(op, &options.shapes.as_ref().map_or(listed.to_vec(), |shapes| vec![shapes]))?;
    if shapes.is_empty() {
        return Err(Error::usage("the op's constraints leave none of its shapes").next("list shapes that meet them"));
    }
    let (mut checker, mut results) = (CaseChecker::new(op, worker).keeping(options), CheckResults::default());
    for (position, shape) in shapes.iter().enumerate() {
        let mut case_result = checker.check(shape, options.seed);
        if let Ok(checked) = &mut case_result.result {
            checked.findings.extend(checked.vacuities.iter().filter(|v| v.is_certain()).cloned().map(Finding::Vacuous));
        }
        results.cases.push(case_result);
        if results.is_stuck() || (options.is_mutant && results.cases.last().is_some_and(CaseResult::blames_kernel)) {
            results.not_run = shapes.len() - position - 1;
            break;
        }
    }
    results.conclude(op, options)
}

/// Each listed shape that meets the op's constraints, once, and where the op has candidates once with each.
pub fn admitted(op: &Op, listed: &[&Shapes]) -> Result<Vec<Shape>> {
    let (mut shapes, mut seen) = (Vec::new(), HashSet::new());
    for listed in listed {
        for shape in listed.expand()? {
            shapes.extend(op.with_each_candidate(&shape)?.into_iter().filter(|shape| seen.insert(shape.clone())));
        }
    }
    Ok(shapes)
}

impl CheckResults {
    pub fn passes(&self) -> bool {
        self.cases.iter().all(CaseResult::passes)
    }

    fn is_stuck(&self) -> bool {
        let hangs =
            self.cases.iter().filter(|case_result| case_result.result.as_ref().is_ok_and(CaseReport::has_hung)).count();
        let timed_out =
            |case_result: &CaseResult| case_result.result.as_ref().is_err_and(|error| error.kind == ErrorKind::Timeout);
        if hangs >= MAX_REPEATS || self.cases.last().is_some_and(timed_out) {
            return true;
        }
        let Some([first, rest @ ..]) = self.cases.last_chunk::<MAX_REPEATS>() else { return false };
        let is_general =
            |error: &Error| matches!(error.kind, ErrorKind::Compile | ErrorKind::Unavailable | ErrorKind::Host);
        first.result.as_ref().is_err_and(is_general)
            && rest.iter().all(|case_result| case_result.result == first.result)
    }

    /// Adds what only all the cases together can show.
    pub(super) fn conclude(mut self, op: &Op, options: &Options) -> Result<Self> {
        if self.passes() {
            let all: Vec<_> = self.cases.iter().flat_map(|case_result| &case_result.result).collect();
            let Some(&last) = all.last() else { return Ok(self) };
            let never_read =
                last.unread_axes.iter().filter(|axis| all.iter().all(|other| other.unread_axes.contains(axis)));
            crate::jobs::require_read(&never_read.cloned().collect::<Vec<_>>())?;
            let everywhere = |vacuity: &&VacuousCheck| {
                all.iter().all(|other| other.vacuities.iter().any(|other| other.output.name == vacuity.output.name))
            };
            let findings = last.vacuities.iter().filter(everywhere).cloned().map(Finding::Vacuous).collect();
            if let Some(CaseResult { result: Ok(last), .. }) = self.cases.last_mut() {
                last.findings = findings;
            }
        } else if let Some(case_result) =
            self.cases.iter().find(|case_result| case_result.result.is_ok() && case_result.blames_kernel())
        {
            self.replay = replay(op, &case_result.shape, case_result.seed, options)
                .map(|fault| (case_result.shape.clone(), fault));
        }
        Ok(self)
    }
}

/// Runs a case that failed on a GPU on the emulator, which can name the line.
pub fn replay(op: &Op, shape: &Shape, seed: Seed, options: &Options) -> Option<Fault> {
    if options.device == DeviceChoice::Emulator || options.is_mutant {
        return None;
    }
    let checked =
        CaseChecker::new(op, &mut WorkerHandle::new(DeviceChoice::Emulator)).check(shape, seed).result.ok()?;
    checked.findings.iter().find_map(Finding::fault).cloned()
}

/// Asks a worker about one case after another, and learns from its answers how to ask.
pub struct CaseChecker<'a> {
    op: &'a Op,
    worker: &'a mut WorkerHandle,
    retry: RetryHints,
}

impl<'a> CaseChecker<'a> {
    pub fn new(op: &'a Op, worker: &'a mut WorkerHandle) -> Self {
        Self { op, worker, retry: RetryHints::default() }
    }

    /// Has the next failure's arrays saved, if the options ask for that.
    pub fn keeping(mut self, options: &Options) -> Self {
        self.retry.keep = options.save;
        self
    }

    pub fn check(&mut self, shape: &Shape, seed: Seed) -> CaseResult {
        let result = self.ask(|retry| CheckTask { shape: shape.clone(), seed, retry }, |checked| checked);
        CaseResult { shape: shape.clone(), seed, result }
    }

    pub fn ask<T: Task>(
        &mut self,
        task: impl Fn(RetryHints) -> T,
        checked: fn(&mut T::Answer) -> &mut CaseReport,
    ) -> Result<T::Answer> {
        let answer = self.worker.ask(&self.op.id, task(self.retry.clone()));
        let (reported, mut answer) = (self.worker.sanitizer_findings(LogReadPoint::AfterEachCase), answer?);
        if let Some(fault) = reported? {
            // Whatever else is wrong may follow from it.
            *checked(&mut answer) = CaseReport { findings: vec![Finding::Fault(fault)], ..CaseReport::default() };
        }
        if checked(&mut answer).retry_fully_aligned && self.always_stops(&task, checked)? {
            self.retry.fully_aligned = true;
            answer = self.worker.ask(&self.op.id, task(self.retry.clone()))?;
        }
        self.retry.keep = self.retry.keep.filter(|_| checked(&mut answer).kept_in.is_none());
        self.retry.impatient |= checked(&mut answer).has_hung();
        Ok(answer)
    }

    /// Whether a case that stopped on tightly placed buffers does so every time. Only then can alignment be the cause:
    /// an assert or a trap that fires now and then is a finding, though a run on other addresses may well pass.
    fn always_stops<T: Task>(
        &mut self,
        task: impl Fn(RetryHints) -> T,
        checked: fn(&mut T::Answer) -> &mut CaseReport,
    ) -> Result<bool> {
        for _ in 1..STOPS_FOR_ALIGNMENT {
            let mut again = self.worker.ask(&self.op.id, task(RetryHints { keep: None, ..self.retry.clone() }))?;
            if !checked(&mut again).retry_fully_aligned {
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
}

impl Task for CheckTask {
    const NAME: &str = "check";
    type Answer = CaseReport;

    fn work(&self, worker: &WorkerState, op: &Op) -> Result<Self::Answer> {
        let case = worker.record(op, &self.shape, self.seed)?;
        let coverage = CheckedElements::new(&case, CheckScope::Check);
        Ok(check_case(worker, op, &case, &coverage, &self.retry)?.0)
    }
}
