//! Arms on a GPU: verified one by one, then sampled.

use super::sample_source::{GpuSampleSource, leaves_out_neighbours, require_exclusive};
use crate::{
    base::{Error, ErrorKind, Result, settings::TimerChoice, units::Micros},
    case::{
        WorkerState,
        checked_elements::{CheckScope, CheckedElements},
        later_run::LaterRun,
        output_checker::OutputChecker,
        run::{CaseRun, Poisons},
    },
    device::{Placement, Program, Session, SubmitMode, trace::Trace},
    measure::{self, ControlTimes, Decision, PairedTiming, SampleSource, StoppingRule, Timer},
    op::{Op, budget::Budget, recorded::RecordedCase},
    plan::{Array, BufferId, Expected, Role},
    results::finding::Finding,
};
use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

/// Why there is no time to report.
#[derive(Debug)]
pub enum NotTimed {
    Candidate(Vec<Finding>),
    Baseline(String),
    Error(Error),
}

impl From<Error> for NotTimed {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

pub fn coverage(op: &Op, case: &RecordedCase) -> CheckedElements {
    CheckedElements::new(case, if op.perf_uses_reference { CheckScope::Perf } else { CheckScope::PerfWithoutReference })
}

pub fn rules(worker: &WorkerState, budget: &Budget) -> StoppingRule {
    let settings = &worker.settings.perf;
    StoppingRule {
        budget: budget.relative,
        floor: Micros(settings.floor_microseconds),
        time_cap: Duration::from_secs_f64(settings.time_cap_seconds),
    }
}

/// The candidate alone, or the baseline, its control and the candidate, in that order.
pub struct TimingSession<'a> {
    worker: &'a WorkerState,
    op: &'a Op,
    programs: &'a [&'a Program],
    case_run: CaseRun<'a>,
    pub session: Box<dyn Session + 'a>,
    /// Whether a neighbour may change the timer.
    pub may_change_timer: bool,
}

/// The measurements of one comparison, and what they come to.
pub struct PairedMeasurements {
    pub finding: measure::TimingOutcome,
    pub measurements: Vec<PairedTiming>,
    /// The position of the one that stands for them.
    pub shown: usize,
    pub timer: Timer,
}

impl<'a> TimingSession<'a> {
    pub fn new(
        worker: &'a WorkerState,
        op: &'a Op,
        case: &'a RecordedCase,
        coverage: &'a CheckedElements,
        programs: &'a [&'a Program],
    ) -> Result<Self, NotTimed> {
        let device = worker.device()?;
        let session = device.open_session(programs, Placement::Timed).map_err(|error| match programs.len() {
            2.. if crate::jobs::test_kinds::perf::may_be_baselines(&error) => {
                NotTimed::Baseline(format!("its code does not load: {}", error.cause))
            }
            _ => NotTimed::Error(error),
        })?;
        let mut arms = Self {
            worker,
            op,
            programs,
            case_run: CaseRun { case, coverage, time_limit: worker.time_limit(op) },
            session,
            may_change_timer: worker.settings.perf.timer == TimerChoice::Auto,
        };
        arms.load_inputs()?;
        Ok(arms)
    }

    fn candidate(&self) -> usize {
        self.programs.len() - 1
    }

    pub fn load_inputs(&mut self) -> Result<()> {
        let arm = self.candidate();
        self.case_run.load(&mut *self.session, arm, Poisons::NAN, |role| role == Role::Input)
    }

    /// Moves to other addresses, and loads the code again. The old ones are held meanwhile, so the new must differ.
    pub fn reallocate(&mut self) -> Result<()> {
        let device = self.worker.device()?;
        self.session = match device.open_session(self.programs, Placement::Timed) {
            Err(error) if error.kind == ErrorKind::OutOfMemory => {
                self.session = device.open_session(&[], Placement::Timed)?;
                device.open_session(self.programs, Placement::Timed)?
            }
            other => other?,
        };
        self.load_inputs()
    }

    /// Runs each arm alone on poisoned outputs. Otherwise the old arm's answer would hide a candidate that skips work.
    /// Returns a note if nothing could vouch for the values.
    pub fn verify(&mut self) -> Result<Option<String>, NotTimed> {
        let mut checker = OutputChecker::new(self.op, self.case_run.case, self.case_run.coverage)?;
        let candidate = self.run_alone(self.candidate(), &mut checker)?.map_err(NotTimed::Candidate)?;
        if self.programs.len() == 1 {
            return Ok(
                (!checker.has_opinion()).then(|| "its values are unverified at this size: no reference ran".to_owned())
            );
        }
        let candidate = (!checker.has_opinion()).then_some(candidate);
        let baseline = self.run_alone(0, &mut checker)?.map_err(|findings| {
            NotTimed::Baseline(match &findings[0] {
                Finding::Fault(fault) => fault.detail.clone(),
                _ => "its output fails today's checks".to_owned(),
            })
        })?;
        if let Some(candidate) = candidate {
            checker.expectation = baseline.into_iter().map(|(id, array)| (id, Expected::Exact(array))).collect();
            let findings = checker.judge(&candidate, &BTreeMap::new())?;
            if !findings.is_empty() {
                return Err(NotTimed::Candidate(findings));
            }
        }
        Ok(None)
    }

    /// What `judge` finds wrong with one run of the candidate.
    pub fn faults(&mut self, checker: &mut OutputChecker) -> Result<Vec<Finding>> {
        Ok(self.run_alone(self.candidate(), checker)?.err().unwrap_or_default())
    }

    /// See [`Session::deliver`].
    pub fn deliver(&mut self, delivery: SubmitMode) -> Result<Option<String>> {
        let candidate = self.candidate();
        self.case_run.load(&mut *self.session, candidate, Poisons::NAN, |role| role == Role::InOut)?;
        self.session.deliver(delivery, self.case_run.time_limit)
    }

    /// Gives an arm's outputs, inouts and scratch what a run starts from.
    pub fn reset(&mut self, arm: usize) -> Result<()> {
        self.case_run.load(&mut *self.session, arm, Poisons::NAN, |role| role != Role::Input)
    }

    /// The results of one run, or what `judge` finds wrong with it.
    pub fn run_alone(
        &mut self,
        arm: usize,
        checker: &mut OutputChecker,
    ) -> Result<Result<BTreeMap<BufferId, Array>, Vec<Finding>>> {
        self.case_run.run_judged(&mut *self.session, arm, checker)
    }

    /// Verifies an arm after its samples, on other inputs: code that keeps state can skip work once it is timed.
    pub fn later_fault(&mut self, arm: usize) -> Result<Option<Finding>> {
        let (worker, op, program, first) = (self.worker, self.op, self.programs[arm], self.case_run);
        LaterRun { worker, op, program, first, placement: Placement::Timed, arm }.on_other_inputs(&mut *self.session)
    }

    /// Hands on what was sampled, if the candidate and its baseline are still right. A wrong result also explains
    /// samples in which the GPU did nothing, so it comes ahead of their error.
    pub fn verified_after<T>(&mut self, sampled: Result<T>) -> Result<T, NotTimed> {
        if self.worker.device()?.is_lost() {
            return Ok(sampled?);
        }
        if let Some(finding) = self.later_fault(self.candidate())? {
            return Err(NotTimed::Candidate(vec![finding]));
        }
        if self.programs.len() > 1 && !self.session.changed_variables(0)?.is_empty() && self.later_fault(0)?.is_some() {
            return Err(NotTimed::Baseline("it is right on its first launch, but not on a later one".to_owned()));
        }
        Ok(sampled?)
    }

    /// Records all that the candidate does in each of several runs.
    pub fn trace(&mut self, runs: usize) -> Result<Vec<Trace>> {
        let candidate = self.candidate();
        self.case_run.load(&mut *self.session, candidate, Poisons::NAN, |role| role == Role::InOut)?;
        self.session.trace(candidate, runs, self.case_run.time_limit)
    }

    pub fn controls(&mut self) -> Result<ControlTimes> {
        self.session.controls()
    }

    /// The timer that suits the baseline and the candidate together.
    pub fn paired_timer(&self) -> Timer {
        Timer::for_pair(self.programs[0].plan.blocks(), self.programs[self.candidate()].plan.blocks())
    }

    /// Measures three arms until the measurements agree, each on fresh allocations.
    pub fn judge(&mut self, budget: &Budget) -> Result<PairedMeasurements, NotTimed> {
        let (mut measurements, mut timers) = (Vec::new(), Vec::new());
        loop {
            let sampled = self.sample(self.paired_timer(), budget, measure::compare);
            let (paired, timer) = self.verified_after(sampled)?;
            measurements.push(paired);
            timers.push(timer);
            match measure::decide(&measurements) {
                Decision::MeasureAgain => self.reallocate()?,
                Decision::Final { finding, shown } => {
                    return Ok(PairedMeasurements { finding, measurements, shown, timer: timers[shown] });
                }
            }
        }
    }

    /// Hands the GPU to one of the sampler's procedures.
    pub fn sample<T>(
        &mut self,
        suited: Timer,
        budget: &Budget,
        procedure: impl FnOnce(&mut dyn SampleSource, &StoppingRule) -> Result<T>,
    ) -> Result<(T, Timer)> {
        let (timer, start) = self.start_timing(suited)?;
        let candidate = self.candidate();
        let rules = rules(self.worker, budget);
        let may_change_timer = self.may_change_timer && matches!(timer, Timer::Cupti | Timer::Events);
        let mut on_gpu = GpuSampleSource { session: &mut *self.session, candidate, start, timer, may_change_timer };
        let sampled = procedure(&mut on_gpu, &rules).map(|sampled| (sampled, on_gpu.timer));
        self.session.stop_timing();
        sampled.and_then(|sampled| self.require_gpu().map(|()| sampled))
    }

    /// Returns the timer in use, and when the GPU was ready for it.
    pub fn start_timing(&mut self, suited: Timer) -> Result<(Timer, Instant)> {
        let (settings, candidate) = (&self.worker.settings.perf, self.candidate());
        let wanted = match settings.timer {
            _ if suited.suits_host_code() => suited,
            TimerChoice::Auto => suited,
            TimerChoice::Cupti => Timer::Cupti,
            TimerChoice::Events => Timer::Events,
        };
        self.case_run.load(&mut *self.session, candidate, Poisons::NAN, |role| role == Role::InOut)?;
        self.require_gpu()?;
        let start = Instant::now();
        let timer = self.session.start_timing(wanted, self.case_run.time_limit)?;
        if timer != wanted && settings.timer == TimerChoice::Cupti {
            return Err(Error::unavailable("the settings ask for CUPTI, which cannot be used here")
                .next("run `cargo kernelgate setup`, or set perf.timer to \"auto\""));
        }
        Ok((timer, start))
    }

    /// Samples of any arms, once timing has started. A neighbour on the GPU can change `timer` in the first call.
    pub fn time(&mut self, order: &[usize], timer: &mut Timer) -> Result<Vec<Option<Micros>>> {
        let samples = self.session.time(order)?;
        let may_change = std::mem::take(&mut self.may_change_timer) && matches!(timer, Timer::Cupti | Timer::Events);
        if may_change && leaves_out_neighbours(&mut *self.session, order, &samples)? {
            *timer = Timer::Own;
            return self.session.time(order);
        }
        Ok(samples)
    }

    fn require_gpu(&self) -> Result<()> {
        if self.worker.settings.perf.exclusive { require_exclusive(self.worker.device()?) } else { Ok(()) }
    }
}
