//! Tables of the `perf` verdict. Each row reads "the measurements taken -> the outcome -> the files left for review".

use super::decide::*;
use crate::{
    base::{
        Result, Target,
        units::{Micros, Percent},
    },
    device::{DeviceInfo, DeviceKind, trace::LaunchSummary},
    measure::{self, ControlTimes, Estimator, Interval, SingleTiming, StoppingRule, StoredTime, Timer},
    op::budget::Budget,
    plan::{CaseId, Count, LaunchStep, OpId, Plan, Shape, Step, Work},
    store::{Accepted, Baseline, StoredTiming, stored_timing::HostTiming},
    timing::{alone::AloneTiming, paired::PairedMeasurements},
};
use std::time::Duration;

const ACCEPTED_TIME: Micros = Micros(100.0);
const CONTROLS: ControlTimes = ControlTimes { compute: Micros(200.0), memory: Micros(200.0), launch: Micros(200.0) };
const RULE: StoppingRule = StoppingRule { budget: Percent(2.0), floor: Micros(0.1), time_cap: Duration::ZERO };

/// A case, what is accepted for it, and what a GPU would measure. It starts with nothing changed since review.
struct Scenario {
    budget: Budget,
    new: Baseline,
    old: Option<Baseline>,
    stored: Option<StoredTiming>,
    launcher: Option<&'static str>,
    baseline_fault: Option<&'static str>,
    has_other_architecture: bool,
    is_baseline_wrong: bool,
    /// The candidate's time in each measurement, in microseconds. The last repeats.
    times: &'static [f64],
    /// How much slower the control workloads have become.
    drift: f64,
    syncs: u64,
}

fn launch(kernel: &str) -> Step {
    Step::Launch(Box::new(LaunchStep { kernel: kernel.to_owned(), ..LaunchStep::default() }))
}

fn with_syncs(syncs: u64) -> LaunchSummary {
    let mut summary = LaunchSummary::default();
    summary.counts.add(Count::StreamSyncs, syncs);
    summary
}

fn single(micros: f64) -> SingleTiming {
    let time = Micros(micros);
    SingleTiming {
        time,
        least: time,
        interval: Interval { low: time, high: time },
        rounds: 24,
        void_rounds: 0,
        discarded: 0,
        estimator: Estimator::InterquartileMean,
        two_modes: false,
        measuring_time: time,
        samples: Vec::new(),
    }
}

fn accepted<T: Clone>(value: &Option<T>) -> Option<Accepted<T>> {
    let reason = Some("reviewed".to_owned());
    Some(Accepted { value: value.clone()?, path: "accepted".into(), reason, origin: Default::default() })
}

impl Scenario {
    fn new(step: Step, launcher: Option<&'static str>) -> Self {
        let case = CaseId { op: OpId { name: "scale".to_owned(), dtype: None }, shape: Shape::default() };
        let (plan, budget) = (Plan { steps: vec![step], ..Plan::default() }, Budget::percent(2.0));
        let new = Baseline::new(&case, &Target::sm(90), &plan, &[], budget.to_string(), Default::default(), true);
        let stored = StoredTiming {
            case,
            device: "H100".to_owned(),
            driver: "1.0".to_owned(),
            baseline: new.identity(),
            time: ACCEPTED_TIME,
            timer: if plan.has_host_steps() { Timer::Busy } else { Timer::Cupti }.to_string(),
            host: plan.has_host_steps().then_some(HostTiming { controls: CONTROLS, host_share: 0.0 }),
            launch_summary: Some(with_syncs(1)),
        };
        Self {
            budget,
            old: Some(new.clone()),
            new,
            stored: Some(stored),
            launcher,
            baseline_fault: None,
            has_other_architecture: false,
            is_baseline_wrong: false,
            times: &[100.0],
            drift: 1.0,
            syncs: 1,
        }
    }

    /// Gives the candidate other code, which takes these times.
    fn edit(&mut self, times: &'static [f64]) {
        (self.new.plan.steps, self.times) = (vec![launch("edited")], times);
    }

    fn stored(&mut self) -> &mut StoredTiming {
        self.stored.as_mut().unwrap()
    }

    fn measure(&self, needed: Needed, measurements: &mut Measurements) -> &'static str {
        let time = single(self.times[measurements.host_code.len().min(self.times.len() - 1)]);
        let slower = Micros(CONTROLS.compute.0 * self.drift);
        let controls = ControlTimes { compute: slower, memory: slower, launch: slower };
        match needed {
            Needed::Paired(_) => {
                let baseline = StoredTime { time: ACCEPTED_TIME, controls: CONTROLS, host_share: 0.0 };
                let one = measure::against_stored(baseline, &time, controls, &RULE);
                let paired =
                    PairedMeasurements { outcome: one.finding, measurements: vec![one], shown: 0, timer: Timer::Cupti };
                measurements.paired = Some(if self.is_baseline_wrong { Err("wrong".to_owned()) } else { Ok(paired) });
                "paired"
            }
            Needed::Alone { is_verified } => {
                measurements.alone = Some(TimedAlone { single: time, timer: Timer::Cupti, note: None });
                if is_verified { "alone" } else { "verify and alone" }
            }
            Needed::HostCode => {
                measurements.host_code.push(AloneTiming {
                    single: time,
                    timer: Timer::Busy,
                    budget: None,
                    work: Work::default(),
                    blocks: 0,
                    launch_summary: Some(with_syncs(self.syncs)),
                    controls: Some(controls),
                    host_share: 0.0,
                    notes: Vec::new(),
                });
                "host"
            }
        }
    }

    /// The measurements that the verdict asked for, in order, and the verdict.
    fn run(&self) -> Result<(Vec<&'static str>, Decided)> {
        let (name, driver) = ("H100".to_owned(), "1.0".to_owned());
        let device = DeviceInfo { name, kind: DeviceKind::Gpu, target: Target::sm(90), driver, peak_gbps: None };
        let (old, stored) = (accepted(&self.old), accepted(&self.stored));
        let case = PerfCase {
            device: &device,
            budget: &self.budget,
            stopping_rule: RULE,
            work: Work::default(),
            launcher: self.launcher,
            pick_note: None,
            new: &self.new,
            old: old.as_ref(),
            is_unchanged: self.old.as_ref().is_some_and(|old| old.same_code(&self.new.plan, &[])),
            baseline_fault: self.baseline_fault,
            has_other_architecture: self.has_other_architecture,
            stored_timing: stored.as_ref(),
        };
        let launches = self.launcher.map(|_| with_syncs(self.syncs));
        let (mut measurements, mut taken) = (Measurements { launches, ..Measurements::default() }, Vec::new());
        loop {
            match decide(&case, &measurements)? {
                Decision::Measure(needed) => taken.push(self.measure(needed, &mut measurements)),
                Decision::Final(decided) => return Ok((taken, *decided)),
            }
        }
    }

    fn row(&self) -> String {
        let (taken, Decided { verdict, pending_baseline, pending_timing }) = self.run().unwrap();
        let pending = pending_baseline.map(|_| "baseline").into_iter().chain(pending_timing.map(|_| "time")).collect();
        let [taken, pending] =
            [taken, pending].map(|all| if all.is_empty() { "none".to_owned() } else { all.join(", ") });
        let outcome = verdict.perf_outcome.to_string();
        format!("{taken} -> {} -> {pending}", outcome.split(',').next().unwrap())
    }
}

/// A change to a scenario, and what must come of it.
type Row = (fn(&mut Scenario), &'static str);

fn check(step: &Step, launcher: Option<&'static str>, rows: &[Row]) {
    for (position, (change, want)) in rows.iter().enumerate() {
        let mut scenario = Scenario::new(step.clone(), launcher);
        change(&mut scenario);
        assert_eq!(scenario.row(), *want, "row {position}");
    }
}

#[test]
fn unchanged_code_is_timed_only_where_something_else_is_new() {
    let rows: &[Row] = &[
        (|_| {}, "none -> unchanged -> none"),
        (|it| it.stored = None, "verify and alone -> unchanged -> time"),
        (|it| it.stored().driver = "0.9".into(), "verify and alone -> unchanged -> time"),
        (|it| it.new.budget = "5 %".into(), "none -> unchanged -> baseline"),
        (|it| it.budget = Budget::percent(2.0).max_micros("H100", 200.0), "verify and alone -> unchanged -> none"),
        (|it| it.budget = Budget::percent(2.0).max_micros("A100", 200.0), "none -> unchanged -> none"),
    ];
    check(&launch("scale"), None, rows);
}

#[test]
fn changed_code_is_timed_beside_its_baseline() {
    let rows: &[Row] = &[
        (|_| {}, "paired -> within budget -> none"),
        (|it| it.times = &[110.0], "paired -> regressed -> baseline, time"),
        (|it| it.times = &[90.0], "paired -> faster -> baseline, time"),
        (|it| it.drift = 2.0, "paired -> inconclusive -> none"),
        (|it| it.budget = Budget::percent(2.0).max_micros("H100", 200.0), "paired, alone -> within budget -> none"),
        (|it| it.is_baseline_wrong = true, "paired, verify and alone -> not comparable -> baseline, time"),
        (|it| it.baseline_fault = Some("it hangs"), "verify and alone -> not comparable -> baseline, time"),
        (|it| it.old = None, "verify and alone -> not comparable -> baseline, time"),
        (|it| (it.old, it.has_other_architecture) = (None, true), "verify and alone -> not comparable -> none"),
    ];
    for (change, want) in rows {
        let mut scenario = Scenario::new(launch("scale"), None);
        scenario.edit(&[101.0]);
        change(&mut scenario);
        assert_eq!(scenario.row(), *want);
    }
}

#[test]
fn a_launcher_is_held_to_its_reviewed_counts() {
    let rows: &[Row] = &[
        (|_| {}, "none -> unchanged -> none"),
        (|it| it.syncs = 2, "verify and alone -> regressed -> time"),
        (|it| it.syncs = 0, "verify and alone -> unchanged -> time"),
        (|it| it.stored().launch_summary = None, "verify and alone -> unchanged -> time"),
        (|it| it.budget = Budget::percent(2.0).at_most(Count::Syncs, 0), "none -> regressed -> none"),
        (|it| it.edit(&[101.0]), "paired -> within budget -> none"),
        (|it| (it.new.plan.steps, it.syncs) = (vec![launch("edited")], 2), "paired -> regressed -> baseline, time"),
    ];
    check(&launch("scale"), Some("run"), rows);
}

#[test]
fn host_code_is_held_to_its_stored_time() {
    let rows: &[Row] = &[
        (|_| {}, "host -> within budget -> none"),
        (|it| it.times = &[110.0], "host, host -> regressed -> time"),
        (|it| it.times = &[110.0, 100.0], "host, host, host -> within budget -> none"),
        (|it| it.times = &[90.0], "host -> faster -> time"),
        (|it| (it.times, it.drift) = (&[110.0], 1.1), "host -> within budget -> none"),
        (|it| it.drift = 2.0, "host, host, host -> inconclusive -> none"),
        (|it| it.syncs = 2, "host -> regressed -> time"),
        (|it| it.new.budget = "5 %".into(), "host -> within budget -> baseline, time"),
        (|it| it.stored().timer = Timer::Wall.to_string(), "host -> not comparable -> time"),
        (|it| it.stored = None, "host -> not comparable -> time"),
        (|it| it.old = None, "host -> not comparable -> baseline, time"),
    ];
    check(&Step::Host { name: "run".to_owned() }, None, rows);
}

#[test]
fn a_loss_that_was_accepted_with_no_gpu_shows_on_the_first_one() {
    for (times, has_loss) in [(&[101.0], false), (&[110.0], true)] {
        let mut scenario = Scenario::new(launch("scale"), None);
        scenario.edit(times);
        scenario.old = Some(Baseline { timed: false, ..scenario.new.clone() });
        assert_eq!(scenario.run().unwrap().1.verdict.has_unseen_loss, has_loss);
    }
}

#[test]
fn an_absolute_budget_holds_fails_or_is_a_mistake() {
    let holds = |budget| {
        let scenario = Scenario { budget, ..Scenario::new(launch("scale"), Some("run")) };
        scenario.run().map(|(_, decided)| decided.verdict.limits[0].holds).map_err(|error| error.cause)
    };
    let usual = || Budget::percent(2.0);
    assert_eq!(holds(usual().max_micros("H100", 100.0)), Ok(true));
    assert_eq!(holds(usual().max_micros("H100", 99.0)), Ok(false));
    assert!(holds(usual().min_gbps("H100", 1.0)).unwrap_err().contains("needs a work model"));
    assert!(holds(usual().at_most("misspelt", 1)).unwrap_err().contains("unknown counter misspelt"));
}
