//! Programs on a GPU that is locked for timing, and the single operations that the routine is made of.

use super::{Verify, exclusive::require_exclusive};
use crate::{
    base::{
        Error, ErrorKind, Result,
        units::{Micros, Percent},
    },
    case::{
        WorkerState,
        checked_elements::{CheckScope, CheckedElements},
        later_run::LaterRun,
        output_checker::OutputChecker,
        run::{CaseRun, Poisons},
    },
    device::{InputSource, Placement, Program, RunOptions, RunResult, Session, SubmitMode, trace::Trace},
    measure::{ControlTimes, StoppingRule, Timer},
    op::{Op, recorded::RecordedCase},
    plan::{Array, BufferId, Plan, Role},
    project::settings::TimerChoice,
    results::finding::Finding,
};
use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

/// The shortest kernel that switches the timer. A shorter one often runs between another process's time slices.
const MIN_TIME_SLICED: Micros = Micros(1000.0);

/// Why there is no time to report.
#[derive(Debug)]
pub(crate) enum NotTimed {
    /// The candidate is wrong, faults, or runs the wrong kernels.
    Candidate(Vec<Finding>),
    /// The baseline does not load, or is wrong, for this reason.
    Baseline(String),
    Error(Error),
}

impl NotTimed {
    /// Refuses the candidate if there is any finding against it.
    pub(crate) fn unless_empty(findings: Vec<Finding>) -> Result<(), Self> {
        if findings.is_empty() { Ok(()) } else { Err(Self::Candidate(findings)) }
    }

    /// The findings against the candidate. Any other reason is an error.
    pub(crate) fn into_findings(self) -> Result<Vec<Finding>> {
        match self {
            Self::Candidate(findings) => Ok(findings),
            Self::Baseline(why) => Err(Error::unavailable(why)),
            Self::Error(error) => Err(error),
        }
    }
}

impl From<Error> for NotTimed {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// The elements of a timed case that are verified. Such a case is often too large for a full reference.
pub(crate) fn checked_elements(op: &Op, case: &RecordedCase) -> CheckedElements {
    CheckedElements::new(case, if op.perf_uses_reference { CheckScope::Perf } else { CheckScope::PerfWithoutReference })
}

/// The sampler's stopping rule for resolving `precision`, with the floor and the time cap of the settings.
pub(crate) fn stopping_rule(worker: &WorkerState, precision: Percent) -> StoppingRule {
    let settings = &worker.settings.perf;
    StoppingRule {
        budget: precision,
        floor: Micros(settings.floor_microseconds),
        time_cap: Duration::from_secs_f64(settings.time_cap_seconds),
    }
}

/// Describes a buffer, scratch aside, that two plans cannot share. Plans are compared on the same buffers or not at
/// all.
pub(crate) fn buffers_differ(old: &Plan, new: &Plan) -> Option<String> {
    let only_in = |a: &Plan, b: &Plan| {
        a.buffers.iter().find(|spec| spec.role != Role::Scratch && !b.buffers.contains(spec)).cloned()
    };
    match (only_in(old, new), only_in(new, old)) {
        (None, None) => None,
        (Some(was), Some(is)) => Some(format!("`{was}` is now `{is}`")),
        (Some(was), None) => Some(format!("`{was}` is gone")),
        (None, Some(is)) => Some(format!("`{is}` is new")),
    }
}

/// Programs loaded for timing, with the inputs of one case.
///
/// The last program is the *candidate*. In a comparison the baseline and a second copy of it, the control, come first.
pub(crate) struct TimingSession<'a> {
    pub(super) worker: &'a WorkerState,
    op: &'a Op,
    programs: &'a [&'a Program],
    case_run: CaseRun<'a>,
    session: Box<dyn Session + 'a>,
    submit_mode: SubmitMode,
    timer: Timer,
    /// Whether the next batch of samples may switch the timer.
    may_switch_timer: bool,
}

impl<'a> TimingSession<'a> {
    /// Loads the programs and the case's inputs.
    pub(crate) fn new(
        worker: &'a WorkerState,
        op: &'a Op,
        case: &'a RecordedCase,
        elements: &'a CheckedElements,
        programs: &'a [&'a Program],
    ) -> Result<Self, NotTimed> {
        let session = worker.device()?.open_session(programs, Placement::Timed).map_err(|error| match error.kind {
            // Stored code can cause these, where the candidate alone would run.
            ErrorKind::Device | ErrorKind::Launch | ErrorKind::Compile if programs.len() > 1 => {
                NotTimed::Baseline(format!("its code does not load: {}", error.cause))
            }
            _ => NotTimed::Error(error),
        })?;
        let mut loaded = Self {
            worker,
            op,
            programs,
            case_run: CaseRun { case, elements, time_limit: worker.time_limit(op) },
            session,
            submit_mode: SubmitMode::default(),
            timer: Timer::Events,
            may_switch_timer: false,
        };
        loaded.load_inputs()?;
        Ok(loaded)
    }

    pub(super) fn case(&self) -> &'a RecordedCase {
        self.case_run.case
    }

    /// The candidate's position among the arms.
    pub(super) fn candidate(&self) -> usize {
        self.programs.len() - 1
    }

    pub(super) fn candidate_program(&self) -> &'a Program {
        self.programs[self.candidate()]
    }

    /// Writes the case's inputs into their buffers.
    pub(crate) fn load_inputs(&mut self) -> Result<()> {
        self.load(self.candidate(), |role| role == Role::Input)
    }

    /// Gives an arm's outputs, inouts and scratch what a run starts from.
    pub(crate) fn reset(&mut self, arm: usize) -> Result<()> {
        self.load(arm, |role| role != Role::Input)
    }

    fn reset_inouts(&mut self) -> Result<()> {
        self.load(self.candidate(), |role| role == Role::InOut)
    }

    fn load(&mut self, arm: usize, is_loaded: fn(Role) -> bool) -> Result<()> {
        self.case_run.load(&mut *self.session, arm, Poisons::NAN, is_loaded)
    }

    /// Moves to other addresses, and loads the code again. The old ones are held meanwhile, so the new must differ.
    pub(crate) fn reallocate(&mut self) -> Result<()> {
        let device = self.worker.device()?;
        self.session = match device.open_session(self.programs, Placement::Timed) {
            Err(error) if error.kind == ErrorKind::OutOfMemory => {
                self.free()?;
                device.open_session(self.programs, Placement::Timed)?
            }
            other => other?,
        };
        self.load_inputs()
    }

    /// Frees the buffers and the code. Nothing can run until [`reallocate`](Self::reallocate).
    pub(crate) fn free(&mut self) -> Result<()> {
        self.session = self.worker.device()?.open_session(&[], Placement::Timed)?;
        Ok(())
    }

    /// See [`Timing::set_submit_mode`](crate::device::Timing::set_submit_mode).
    pub(crate) fn set_submit_mode(&mut self, mode: SubmitMode) -> Result<Option<String>> {
        self.reset_inouts()?;
        self.submit_mode = mode;
        self.session.timing()?.set_submit_mode(mode, self.case_run.time_limit)
    }

    /// Makes the data resident, if it is not. The host's copies hold the first inputs, and would be sent over any
    /// others.
    pub(super) fn stop_feeding_from_host(&mut self) -> Result<()> {
        if self.submit_mode.input_source == InputSource::Host {
            self.set_submit_mode(SubmitMode { input_source: InputSource::Resident, ..self.submit_mode })?;
        }
        Ok(())
    }

    /// Records all that the candidate does in each of several runs.
    pub(crate) fn trace(&mut self, runs: usize) -> Result<Vec<Trace>> {
        let candidate = self.candidate();
        self.reset_inouts()?;
        self.session.tracing()?.trace(candidate, runs, self.case_run.time_limit)
    }
}

/// Verifying.
impl TimingSession<'_> {
    /// The verification before the samples. Returns a note if no reference could verify the values.
    pub(crate) fn verify(&mut self, how: Verify) -> Result<Option<String>, NotTimed> {
        let candidate = self.candidate();
        match how {
            Verify::AllArms => return self.verify_all_arms(),
            Verify::Cached(cached) => {
                cached
                    .with_checker(self.op, |checker| self.run_checked(candidate, checker))?
                    .map_err(NotTimed::Candidate)?;
            }
            Verify::PoisonOnly => self.reset(candidate)?,
            Verify::Skip => {}
        }
        Ok(None)
    }

    /// Runs each arm alone on poisoned outputs. Otherwise the baseline's answer would hide a candidate that skips work.
    fn verify_all_arms(&mut self) -> Result<Option<String>, NotTimed> {
        let mut checker = OutputChecker::new(self.op, self.case_run.case, self.case_run.elements)?;
        let candidate = self.run_checked(self.candidate(), &mut checker)?.map_err(NotTimed::Candidate)?;
        if self.programs.len() == 1 {
            return Ok(
                (!checker.has_oracle()).then(|| "its values are unverified at this size: no reference ran".to_owned())
            );
        }
        let unverified = (!checker.has_oracle()).then_some(candidate);
        let baseline = self.run_checked(0, &mut checker)?.map_err(|findings| {
            NotTimed::Baseline(match &findings[0] {
                Finding::Fault(fault) => fault.detail.clone(),
                _ => "its output fails today's checks".to_owned(),
            })
        })?;
        // With no reference at this size, the baseline's results are the expected ones.
        if let Some(candidate) = unverified {
            checker.expect_results(baseline);
            NotTimed::unless_empty(checker.check(&candidate, &BTreeMap::new())?)?;
        }
        Ok(None)
    }

    pub(super) fn verify_candidate_again(&mut self) -> Result<(), NotTimed> {
        NotTimed::unless_empty(Vec::from_iter(self.run_on_other_inputs(self.candidate())?))
    }

    /// A baseline has no host code, so it can keep state only in its `__device__` variables.
    pub(super) fn verify_baseline_again(&mut self) -> Result<(), NotTimed> {
        let has_state = self.programs.len() > 1 && !self.session.changed_variables(0)?.is_empty();
        if has_state && self.run_on_other_inputs(0)?.is_some() {
            return Err(NotTimed::Baseline("it is right on its first launch, but not on a later one".to_owned()));
        }
        Ok(())
    }

    fn run_on_other_inputs(&mut self, arm: usize) -> Result<Option<Finding>> {
        let (worker, op, program, first) = (self.worker, self.op, self.programs[arm], self.case_run);
        LaterRun { worker, op, program, first, placement: Placement::Timed, arm }.on_other_inputs(&mut *self.session)
    }

    /// Runs an arm once on poisoned outputs. Returns its results, or what `checker` finds wrong with them.
    pub(crate) fn run_checked(
        &mut self,
        arm: usize,
        checker: &mut OutputChecker,
    ) -> Result<Result<BTreeMap<BufferId, Array>, Vec<Finding>>> {
        self.case_run.run_and_check(&mut *self.session, arm, checker)
    }

    /// Runs an arm once on the buffers as they are, to see only whether it ends.
    pub(crate) fn run_unchecked(&mut self, arm: usize, options: RunOptions) -> Result<RunResult> {
        self.session.run(arm, options)
    }
}

/// Sampling.
impl TimingSession<'_> {
    /// The timer for an absolute time if there is one program, and for a comparison if there are more.
    pub(super) fn suitable_timer(&self) -> Timer {
        match self.programs {
            [alone] if !alone.plan.has_host_steps() => Timer::for_absolute(alone.plan.blocks()),
            _ => self.comparison_timer(),
        }
    }

    /// One timer for all the programs, which favours none of them.
    pub(crate) fn comparison_timer(&self) -> Timer {
        let blocks = || self.programs.iter().map(|program| program.plan.blocks());
        match self.programs.iter().any(|program| program.plan.has_host_steps()) {
            true if self.op.wall_time => Timer::Wall,
            true => Timer::Busy,
            false => Timer::for_pair(blocks().min().unwrap_or(0), blocks().max().unwrap_or(0)),
        }
    }

    /// Starts `timer`, or the one that the settings name in its place. Returns when the GPU was ready for it.
    pub(crate) fn start_timing(&mut self, timer: Timer, may_switch: bool) -> Result<Instant> {
        let choice = self.worker.settings.perf.timer;
        let wanted = match choice {
            _ if timer.suits_host_code() => timer,
            TimerChoice::Auto => timer,
            TimerChoice::Cupti => Timer::Cupti,
            TimerChoice::Events => Timer::Events,
        };
        self.reset_inouts()?;
        self.require_exclusive()?;
        let start = Instant::now();
        self.timer = self.session.timing()?.start_timing(wanted, self.case_run.time_limit)?;
        if self.timer != wanted && choice == TimerChoice::Cupti {
            return Err(Error::unavailable("the settings ask for CUPTI, which cannot be used here")
                .next("run `cargo kernelgate setup`, or set perf.timer to \"auto\""));
        }
        self.may_switch_timer =
            may_switch && choice == TimerChoice::Auto && matches!(self.timer, Timer::Cupti | Timer::Events);
        Ok(start)
    }

    /// The timer in use, once timing has started.
    pub(crate) fn timer(&self) -> Timer {
        self.timer
    }

    /// Takes one sample for each arm named.
    ///
    /// If the first batch shows a long kernel, and another process takes turns on the GPU, the timer is switched to
    /// [`Timer::Own`] for the batches after it. This is the only place that switches it.
    pub(crate) fn time(&mut self, order: &[usize]) -> Result<Vec<Option<Micros>>> {
        let timing = self.session.timing()?;
        let samples = timing.time(order)?;
        if std::mem::take(&mut self.may_switch_timer)
            && let Some(least) = samples.iter().flatten().map(|time| time.0).reduce(f64::min)
            && least >= MIN_TIME_SLICED.0
            && timing.switch_to_own_timer(order, MIN_TIME_SLICED.0 / 2.0..1.05 * least)?
        {
            self.timer = Timer::Own;
        }
        Ok(samples)
    }

    /// Releases the timer, if one was started.
    pub(crate) fn stop_timing(&mut self) {
        if let Ok(timing) = self.session.timing() {
            timing.stop_timing();
        }
    }

    pub(super) fn controls(&mut self) -> Result<ControlTimes> {
        self.session.timing()?.controls()
    }

    pub(super) fn require_exclusive(&self) -> Result<()> {
        if self.worker.settings.perf.exclusive { require_exclusive(self.worker.device()?) } else { Ok(()) }
    }
}
