//! Arms on a card: verified one by one, then sampled.

use super::on_card::{OnCard, leaves_out_neighbours, require_exclusive};
use crate::{
    base::{Error, ErrorKind, Result, settings::TimerChoice, units::Micros},
    device::{Delivery, Placement, Program, Stage, trace::Trace},
    measure::{self, Bench, Controls, Decision, Paired, Rules, Timer},
    op::{Op, budget::Budget, recorded::Recorded},
    plan::{Array, BufferId, Expected, Role},
    run::{
        Finding, Workbench,
        coverage::{Coverage, Purpose},
        judge::Judge,
        later_run::LaterRun,
        trial::{Poisons, Trial},
    },
};
use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

/// Why there is no time to report.
#[derive(Debug)]
pub enum Refusal {
    Candidate(Vec<Finding>),
    Baseline(String),
    Error(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

pub fn coverage(op: &Op, case: &Recorded) -> Coverage {
    Coverage::new(case, if op.perf_uses_reference { Purpose::Perf } else { Purpose::PerfWithoutReference })
}

pub fn rules(bench: &Workbench, budget: &Budget) -> Rules {
    let settings = &bench.settings.perf;
    Rules {
        budget: budget.relative,
        floor: Micros(settings.floor_microseconds),
        time_cap: Duration::from_secs_f64(settings.time_cap_seconds),
    }
}

/// The candidate alone, or the baseline, its control and the candidate, in that order.
pub struct Arms<'a> {
    bench: &'a Workbench,
    op: &'a Op,
    programs: &'a [&'a Program],
    trial: Trial<'a>,
    pub stage: Box<dyn Stage + 'a>,
    /// Whether a neighbour may change the timer.
    pub may_change_timer: bool,
}

/// The measurements of one comparison, and what they come to.
pub struct Judgement {
    pub finding: measure::Finding,
    pub measurements: Vec<Paired>,
    /// The position of the one that stands for them.
    pub shown: usize,
    pub timer: Timer,
}

impl<'a> Arms<'a> {
    pub fn new(
        bench: &'a Workbench,
        op: &'a Op,
        case: &'a Recorded,
        coverage: &'a Coverage,
        programs: &'a [&'a Program],
    ) -> Result<Self, Refusal> {
        let device = bench.device()?;
        let stage = device.stage(programs, Placement::Timed).map_err(|error| match programs.len() {
            2.. if super::may_be_baselines(&error) => {
                Refusal::Baseline(format!("its code does not load: {}", error.cause))
            }
            _ => Refusal::Error(error),
        })?;
        let mut arms = Self {
            bench,
            op,
            programs,
            trial: Trial { case, coverage, time_limit: bench.time_limit(op) },
            stage,
            may_change_timer: bench.settings.perf.timer == TimerChoice::Auto,
        };
        arms.load_inputs()?;
        Ok(arms)
    }

    fn candidate(&self) -> usize {
        self.programs.len() - 1
    }

    pub fn load_inputs(&mut self) -> Result<()> {
        let arm = self.candidate();
        self.trial.load(&mut *self.stage, arm, Poisons::NAN, |role| role == Role::Input)
    }

    /// Moves to other addresses, and loads the code again. The old ones are held meanwhile, so the new must differ.
    pub fn reallocate(&mut self) -> Result<()> {
        let device = self.bench.device()?;
        self.stage = match device.stage(self.programs, Placement::Timed) {
            Err(error) if error.kind == ErrorKind::OutOfMemory => {
                self.stage = device.stage(&[], Placement::Timed)?;
                device.stage(self.programs, Placement::Timed)?
            }
            other => other?,
        };
        self.load_inputs()
    }

    /// Runs each arm alone on poisoned outputs. Otherwise the old arm's answer would hide a candidate that skips work.
    /// Returns a note if nothing could vouch for the values.
    pub fn verify(&mut self) -> Result<Option<String>, Refusal> {
        let mut judge = Judge::new(self.op, self.trial.case, self.trial.coverage)?;
        let candidate = self.run_alone(self.candidate(), &mut judge)?.map_err(Refusal::Candidate)?;
        if self.programs.len() == 1 {
            return Ok(
                (!judge.has_opinion()).then(|| "its values are unverified at this size: no reference ran".to_owned())
            );
        }
        let candidate = (!judge.has_opinion()).then_some(candidate);
        let baseline = self.run_alone(0, &mut judge)?.map_err(|findings| {
            Refusal::Baseline(match &findings[0] {
                Finding::Fault(fault) => fault.detail.clone(),
                _ => "its output fails today's checks".to_owned(),
            })
        })?;
        if let Some(candidate) = candidate {
            judge.expectation = baseline.into_iter().map(|(id, array)| (id, Expected::Exact(array))).collect();
            let findings = judge.judge(&candidate, &BTreeMap::new())?;
            if !findings.is_empty() {
                return Err(Refusal::Candidate(findings));
            }
        }
        Ok(None)
    }

    /// What `judge` finds wrong with one run of the candidate.
    pub fn faults(&mut self, judge: &mut Judge) -> Result<Vec<Finding>> {
        Ok(self.run_alone(self.candidate(), judge)?.err().unwrap_or_default())
    }

    /// See [`Stage::deliver`].
    pub fn deliver(&mut self, delivery: Delivery) -> Result<Option<String>> {
        let candidate = self.candidate();
        self.trial.load(&mut *self.stage, candidate, Poisons::NAN, |role| role == Role::InOut)?;
        self.stage.deliver(delivery, self.trial.time_limit)
    }

    /// Gives an arm's outputs, inouts and scratch what a run starts from.
    pub fn reset(&mut self, arm: usize) -> Result<()> {
        self.trial.load(&mut *self.stage, arm, Poisons::NAN, |role| role != Role::Input)
    }

    /// The results of one run, or what `judge` finds wrong with it.
    pub fn run_alone(
        &mut self,
        arm: usize,
        judge: &mut Judge,
    ) -> Result<Result<BTreeMap<BufferId, Array>, Vec<Finding>>> {
        self.trial.run_judged(&mut *self.stage, arm, judge)
    }

    /// Verifies an arm after its samples, on other inputs: code that keeps state can skip work once it is timed.
    pub fn later_fault(&mut self, arm: usize) -> Result<Option<Finding>> {
        let (bench, op, program, first) = (self.bench, self.op, self.programs[arm], self.trial);
        LaterRun { bench, op, program, first, placement: Placement::Timed, arm }.on_other_inputs(&mut *self.stage)
    }

    /// Hands on what was sampled, if the candidate and its baseline are still right. A wrong result also explains
    /// samples in which the GPU did nothing, so it comes ahead of their error.
    pub fn verified_after<T>(&mut self, sampled: Result<T>) -> Result<T, Refusal> {
        if self.bench.device()?.is_lost() {
            return Ok(sampled?);
        }
        if let Some(finding) = self.later_fault(self.candidate())? {
            return Err(Refusal::Candidate(vec![finding]));
        }
        if self.programs.len() > 1 && !self.stage.changed_variables(0)?.is_empty() && self.later_fault(0)?.is_some() {
            return Err(Refusal::Baseline("it is right on its first launch, but not on a later one".to_owned()));
        }
        Ok(sampled?)
    }

    /// Records all that the candidate does in each of several runs.
    pub fn trace(&mut self, runs: usize) -> Result<Vec<Trace>> {
        let candidate = self.candidate();
        self.trial.load(&mut *self.stage, candidate, Poisons::NAN, |role| role == Role::InOut)?;
        self.stage.trace(candidate, runs, self.trial.time_limit)
    }

    pub fn controls(&mut self) -> Result<Controls> {
        self.stage.controls()
    }

    /// The timer that suits the baseline and the candidate together.
    pub fn paired_timer(&self) -> Timer {
        Timer::for_pair(self.programs[0].plan.blocks(), self.programs[self.candidate()].plan.blocks())
    }

    /// Measures three arms until the measurements agree, each on fresh allocations.
    pub fn judge(&mut self, budget: &Budget) -> Result<Judgement, Refusal> {
        let (mut measurements, mut timers) = (Vec::new(), Vec::new());
        loop {
            let sampled = self.sample(self.paired_timer(), budget, measure::compare);
            let (paired, timer) = self.verified_after(sampled)?;
            measurements.push(paired);
            timers.push(timer);
            match measure::decide(&measurements) {
                Decision::MeasureAgain => self.reallocate()?,
                Decision::Final { finding, shown } => {
                    return Ok(Judgement { finding, measurements, shown, timer: timers[shown] });
                }
            }
        }
    }

    /// Hands the card to one of the sampler's procedures.
    pub fn sample<T>(
        &mut self,
        suited: Timer,
        budget: &Budget,
        procedure: impl FnOnce(&mut dyn Bench, &Rules) -> Result<T>,
    ) -> Result<(T, Timer)> {
        let (timer, start) = self.start_timing(suited)?;
        let candidate = self.candidate();
        let rules = rules(self.bench, budget);
        let may_change_timer = self.may_change_timer && matches!(timer, Timer::Cupti | Timer::Events);
        let mut on_card = OnCard { stage: &mut *self.stage, candidate, start, timer, may_change_timer };
        let sampled = procedure(&mut on_card, &rules).map(|sampled| (sampled, on_card.timer));
        self.stage.stop_timing();
        sampled.and_then(|sampled| self.require_card().map(|()| sampled))
    }

    /// Returns the timer in use, and when the card was ready for it.
    pub fn start_timing(&mut self, suited: Timer) -> Result<(Timer, Instant)> {
        let (settings, candidate) = (&self.bench.settings.perf, self.candidate());
        let wanted = match settings.timer {
            _ if suited.suits_host_code() => suited,
            TimerChoice::Auto => suited,
            TimerChoice::Cupti => Timer::Cupti,
            TimerChoice::Events => Timer::Events,
        };
        self.trial.load(&mut *self.stage, candidate, Poisons::NAN, |role| role == Role::InOut)?;
        self.require_card()?;
        let start = Instant::now();
        let timer = self.stage.start_timing(wanted, self.trial.time_limit)?;
        if timer != wanted && settings.timer == TimerChoice::Cupti {
            return Err(Error::unavailable("the settings ask for CUPTI, which cannot be used here")
                .next("run `cargo kernelgate setup`, or set perf.timer to \"auto\""));
        }
        Ok((timer, start))
    }

    /// Samples of any arms, once timing has started. A neighbour on the card can change `timer` in the first call.
    pub fn time(&mut self, order: &[usize], timer: &mut Timer) -> Result<Vec<Option<Micros>>> {
        let samples = self.stage.time(order)?;
        let may_change = std::mem::take(&mut self.may_change_timer) && matches!(timer, Timer::Cupti | Timer::Events);
        if may_change && leaves_out_neighbours(&mut *self.stage, order, &samples)? {
            *timer = Timer::Own;
            return self.stage.time(order);
        }
        Ok(samples)
    }

    fn require_card(&self) -> Result<()> {
        if self.bench.settings.perf.exclusive { require_exclusive(self.bench.device()?) } else { Ok(()) }
    }
}
