//! Everything that `check` does to one case.
//!
//! A GPU runs it twice: with each buffer starting at a guard page and stale memory holding NaN, then ending at one
//! and stale memory holding a huge number. A right kernel gives the same bits both times. When it does not, further
//! runs change one thing at a time to find the cause. The emulator sees every access, so once is enough, unless
//! atomics make the order of threads matter. Code that can keep state is then [run again](super::later_run) on it.

use super::{
    WorkerState,
    checked_elements::CheckedElements,
    expected_kernels,
    hint::{CaseHint, clues},
    later_run::LaterRun,
    output_checker::OutputChecker,
    run::{CaseRun, Observation, Poisons},
    saved_arrays,
};
use crate::{
    base::{Real, Result},
    case::{sanitizer::Tool, saved_arrays::ArrayFormat},
    device::{Device, Fault, FaultKind, Placement, Poison, Program, Session},
    op::{Op, recorded::RecordedCase},
    plan::{Array, BufferId, Role},
    results::finding::{Difference, Finding, UninitRegion, VacuousCheck},
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::PathBuf, time::Duration};

const FIRST: Poisons = Poisons::NAN;
const IMPATIENT_LIMIT: Duration = Duration::from_secs(1);
/// A kernel must stop this many times in a row on tightly placed buffers before alignment is taken for the cause.
pub const STOPS_FOR_ALIGNMENT: usize = 5;

/// How a case is run, where that depends on what earlier runs showed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RetryHints {
    /// Keeps every buffer at CUDA's full alignment, for a kernel that turned out to rely on it.
    pub fully_aligned: bool,
    /// Shortens the time limit: the test has failed by a hang already.
    pub impatient: bool,
    /// Saves a failing case's arrays in this format.
    pub keep: Option<ArrayFormat>,
}

/// What a supervisor learns of one case.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CaseReport {
    pub findings: Vec<Finding>,
    #[serde(rename = "clues")]
    pub case_hints: Vec<CaseHint>,
    /// The folder that a failure's arrays were saved in.
    pub kept_in: Option<PathBuf>,
    pub vacuities: Vec<VacuousCheck>,
    pub unread_axes: Vec<String>,
    /// The worst error as a share of its tolerance.
    pub used: Real,
    /// Only samples of its buffers were looked at.
    #[serde(default)]
    pub sampled: bool,
    /// The kernel stopped on buffers with less than CUDA's alignment, which it may rely on.
    pub retry_fully_aligned: bool,
}

impl CaseReport {
    pub fn has_hung(&self) -> bool {
        self.findings.iter().filter_map(Finding::fault).any(Fault::is_hang)
    }
}

/// The results and their judge, when the case ran to its end.
pub type CaseOutputs<'a> = Option<(BTreeMap<BufferId, Array>, OutputChecker<'a>)>;

pub fn check_case<'a>(
    worker: &WorkerState,
    op: &'a Op,
    case: &'a RecordedCase,
    coverage: &'a CheckedElements,
    retry: &RetryHints,
) -> Result<(CaseReport, CaseOutputs<'a>)> {
    let device = worker.device()?;
    let program = Program::of_case(case, &worker.toolchain, device.info())?;
    let time_limit = worker.time_limit(op).min(if retry.impatient { IMPATIENT_LIMIT } else { Duration::MAX });
    let watched = worker.sanitizer.map(Tool::placement);
    let runner =
        CaseRunner { worker, device, watched, program: &program, case_run: CaseRun { case, coverage, time_limit } };
    let mut checked =
        CaseReport { unread_axes: case.unread_axes.clone(), sampled: coverage.is_sampled(), ..CaseReport::default() };
    let alignment = if retry.fully_aligned { Placement::FULL_ALIGNMENT } else { program.alignment };
    let evidence = match runner.examine(op, alignment, &mut checked) {
        Ok(evidence) if checked.findings.is_empty() => {
            // Following a route needs the tracer, which cannot share a process with a sanitizer.
            if watched.is_none() {
                checked.findings = expected_kernels::follow(device, &program, runner.case_run)?;
            }
            checked.findings.extend(runner.examine_launcher(op)?);
            Some(evidence)
        }
        Ok(evidence) => Some(evidence),
        Err(Stop::Error(error)) => return Err(error),
        Err(Stop::Fault(fault, placement)) => {
            let is_tight =
                matches!(placement, Placement::GuardEnd { alignment } if alignment < Placement::FULL_ALIGNMENT);
            checked.retry_fully_aligned = is_tight && fault.kind == FaultKind::Stopped;
            checked.findings.insert(0, Finding::Fault(fault));
            None
        }
    };
    if !checked.findings.is_empty() {
        checked.case_hints = clues(case, coverage, &checked.findings);
        checked.kept_in = retry.keep.map(|format| saved_arrays::save(case, evidence.as_ref(), format)).transpose()?;
    }
    Ok((checked, evidence))
}

enum Stop {
    Error(crate::base::Error),
    Fault(Fault, Placement),
}

impl From<crate::base::Error> for Stop {
    fn from(error: crate::base::Error) -> Self {
        Self::Error(error)
    }
}

struct CaseRunner<'a, 'run> {
    worker: &'run WorkerState,
    device: &'run dyn Device,
    /// The one placement of a run under a sanitizer.
    watched: Option<Placement>,
    program: &'run Program,
    case_run: CaseRun<'a>,
}

impl<'a> CaseRunner<'a, '_> {
    fn run(&self, placement: Placement, poisons: Poisons) -> Result<Observation, Stop> {
        self.run_then(placement, poisons, |_| Ok(())).map(|(seen, ())| seen)
    }

    /// Runs freshly loaded code once, and then lends its stage to `after`.
    fn run_then<T>(
        &self,
        placement: Placement,
        poisons: Poisons,
        after: impl FnOnce(&mut dyn Session) -> Result<T>,
    ) -> Result<(Observation, T), Stop> {
        let arms = [self.program];
        let mut session = self.device.open_session(&arms, self.watched.unwrap_or(placement))?;
        self.case_run.load(&mut *session, 0, poisons, |_| true)?;
        let seen = self.case_run.run(&mut *session, 0, poisons, placement != Placement::GuardStart)?;
        Ok((seen.map_err(|fault| Stop::Fault(fault, placement))?, after(&mut *session)?))
    }

    /// Runs the code three times on one load of it: on the case's inputs, on others, and on the case's again.
    fn examine_later_runs(&self, op: &Op, checker: &mut OutputChecker) -> Result<Option<Finding>, Stop> {
        let placement = Placement::GuardStart;
        let later =
            LaterRun { worker: self.worker, op, program: self.program, first: self.case_run, placement, arm: 0 };
        let both = |session: &mut dyn Session| match later.on_other_inputs(session)? {
            None => later.on_first_inputs(session, checker),
            finding => Ok(finding),
        };
        Ok(self.run_then(placement, FIRST, both)?.1)
    }

    fn examine(
        &self,
        op: &'a Op,
        alignment: usize,
        checked: &mut CaseReport,
    ) -> Result<(BTreeMap<BufferId, Array>, OutputChecker<'a>), Stop> {
        let needs_poison = !self.device.info().tracks_undefined_values();
        let (mut first, variables) =
            self.run_then(Placement::GuardStart, FIRST, |session| session.changed_variables(0))?;
        let mut checker = OutputChecker::new(op, self.case_run.case, self.case_run.coverage)?;
        checked.findings = std::mem::take(&mut first.findings);
        let poisons = if needs_poison { Poisons::all(Poison::Huge) } else { FIRST };
        let second = (!first.settled).then(|| self.run(Placement::GuardEnd { alignment }, poisons)).transpose()?;
        let unwritten = first.undefined.take().unwrap_or_else(|| self.unwritten(&first, second.as_ref()));
        let wrong = checker.judge(&first.results, &unwritten)?;

        if let Some(mut second) = second {
            if checked.findings.is_empty() {
                checked.findings = std::mem::take(&mut second.findings);
            }
            if let Some(difference) = self.difference(&first, &second) {
                let cause =
                    if needs_poison { self.find_cause(&first)? } else { Some(Finding::Nondeterministic(difference)) };
                let is_allowed = matches!(cause, Some(Finding::Nondeterministic(_))) && !op.deterministic;
                if cause.is_none() && alignment < Placement::FULL_ALIGNMENT {
                    // Only where the buffers lay is left, and a kernel may rely on their full alignment.
                    return self.examine(op, Placement::FULL_ALIGNMENT, checked);
                }
                let also_wrong =
                    if wrong.is_empty() { checker.judge(&second.results, &unwritten)? } else { Vec::new() };
                // A kernel that is free to vary can seem to follow stale memory by chance.
                let is_chance = !op.deterministic && wrong.is_empty() && also_wrong.is_empty();
                let cause = cause.or_else(|| self.difference(&first, &second).map(Finding::Nondeterministic));
                checked.findings.extend(cause.filter(|_| !is_allowed && !is_chance).into_iter().chain(also_wrong));
            }
        }
        checked.findings.extend(wrong);
        let has_state = !variables.is_empty() || self.program.plan.has_host_steps();
        if checked.findings.is_empty() && has_state && op.kept_state.is_none() && self.watched.is_none() {
            checked.findings.extend(self.examine_later_runs(op, &mut checker)?);
        }
        if checked.findings.is_empty() {
            checked.vacuities = checker.vacuities(&first.results);
        }
        checked.used = Real(checker.used);
        Ok((first.results, checker))
    }

    /// On a GPU, puts the real launcher through all that its plan has passed, and holds its launches to the plan's.
    fn examine_launcher(&self, op: &'a Op) -> Result<Option<Finding>> {
        let (Some(code), Some(program), true) = (
            &self.case_run.case.launcher,
            Program::of_launcher(self.case_run.case),
            self.device.info().runs_host_code(),
        ) else {
            return Ok(None);
        };
        let mut checked = CaseReport::default();
        match (CaseRunner { program: &program, ..*self }).examine(op, program.alignment, &mut checked) {
            Ok(_) => {}
            Err(Stop::Error(error)) => return Err(error),
            Err(Stop::Fault(fault, _)) => checked.findings.insert(0, Finding::Fault(fault)),
        }
        if !checked.findings.is_empty() {
            return Ok(Some(Finding::InLauncher { launcher: code.name.clone(), findings: checked.findings }));
        }
        expected_kernels::compare_with_plan(
            self.device,
            self.program,
            self.case_run,
            &expected_kernels::launches(self.device, &program, self.case_run)?,
        )
    }

    /// The values that held the poison after both runs. One poison alone could be an integer's right value.
    fn unwritten(&self, first: &Observation, second: Option<&Observation>) -> BTreeMap<BufferId, Vec<usize>> {
        let outputs = first.results.iter().filter(|(id, _)| self.case_run.case.plan.buffer(**id).role == Role::Output);
        let positions = |(id, array): (&BufferId, &Array)| {
            let second = second.filter(|second| second.results[id].bytes != array.bytes)?;
            let is_unwritten =
                |&at: &usize| first.holds_poison(array, at) && second.holds_poison(&second.results[id], at);
            Some((*id, (0..array.len()).filter(is_unwritten).collect()))
        };
        outputs.filter_map(positions).collect()
    }

    /// Where two runs disagree, other than in what neither wrote.
    fn difference(&self, a: &Observation, b: &Observation) -> Option<Difference> {
        let CaseRun { case, coverage, .. } = self.case_run;
        let mut gated =
            a.results.iter().filter(|(id, x)| !case.oracles.diagnostic.contains(id) && x.bytes != b.results[id].bytes);
        gated.find_map(|(&id, x)| {
            let (y, spec) = (&b.results[&id], case.plan.buffer(id));
            let mut differing = (0..x.len()).filter(|&at| {
                let is_excused = || {
                    (x.value(at).is_nan() && y.value(at).is_nan()) || (a.holds_poison(x, at) && b.holds_poison(y, at))
                };
                x.bits(at) != y.bits(at) && !is_excused()
            });
            let first = differing.next()?;
            Some(Difference {
                output: coverage.subject(id, spec),
                count: 1 + differing.count(),
                first: coverage.locator(id, spec)(first),
                values: [x, y].map(|array| spec.element.format(array.bits(first))),
            })
        })
    }

    /// Repeats the first run, as it was and then with one poison changed at a time.
    fn find_cause(&self, first: &Observation) -> Result<Option<Finding>, Stop> {
        let differs = |poisons| Ok::<_, Stop>(self.difference(first, &self.run(Placement::GuardStart, poisons)?));
        if let Some(difference) = differs(FIRST)? {
            return Ok(Some(Finding::Nondeterministic(difference)));
        }
        for stale in [UninitRegion::Outputs, UninitRegion::Scratch, UninitRegion::Shared, UninitRegion::Slack] {
            let poisons = FIRST.with(stale, Poison::Huge);
            if let Some(difference) = differs(poisons)? {
                // A race that shows only now and then would not do the same again.
                let repeats = differs(poisons)?.as_ref() == Some(&difference) && differs(FIRST)?.is_none();
                return Ok(Some(if repeats {
                    Finding::DependsOn { stale, difference }
                } else {
                    Finding::Nondeterministic(difference)
                }));
            }
        }
        Ok(None)
    }
}
