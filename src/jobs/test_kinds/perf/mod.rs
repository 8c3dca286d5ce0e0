//! `perf`: the candidate against its stored baseline, replayed on the same GPU.

mod host;

use crate::{
    base::{Error, ErrorKind, Result, Target, units::Percent},
    case::WorkerState,
    compile::Kernel,
    device::{
        Code, DeviceInfo, DeviceKind, Program,
        emulator::cannot_time,
        program::{self, Image},
    },
    measure::{self, Throughput, Timer},
    op::{
        Op,
        budget::{Budget, Limit},
        recorded::RecordedCase,
    },
    plan::{Plan, Role, Seed, Shape},
    results::{
        finding::Finding,
        verdict::{LimitCheck, PerfOutcome, Verdict},
    },
    store::{Baseline, StoredTiming, stored_timing::HostTiming},
    timing::session::{NotTimed, PairedMeasurements, TimingSession},
    worker::{client::WorkerHandle, protocol::Task},
};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PerfResults {
    Judged(Box<Verdict>),
    /// The candidate is wrong at this size, so its time means nothing.
    Wrong(Vec<Finding>),
    /// The baseline took the worker down with it. The next one is asked to set it aside.
    BaselineFaulted(String),
}

pub fn run(op: &Op, shape: &Shape, force_timing: bool, worker: &mut WorkerHandle) -> Result<PerfResults> {
    let mut ask = |set_aside| worker.ask(&op.id, Task::Perf { shape: shape.clone(), force_timing, set_aside });
    match ask(None)? {
        PerfResults::BaselineFaulted(why) => ask(Some(why)),
        timed => Ok(timed),
    }
}

pub fn work(
    worker: &WorkerState,
    op: &Op,
    shape: &Shape,
    force_timing: bool,
    set_aside: Option<&str>,
) -> Result<PerfResults> {
    let case = worker.record(op, shape, Seed::DEFAULT)?;
    crate::jobs::require_read(&case.unread_axes)?;
    case.plan.validate()?;
    let device = worker.device()?.info();
    if device.kind != DeviceKind::Gpu {
        return Err(cannot_time());
    }
    let kernels = program::kernels(&case.plan, &worker.toolchain, &device.target)?;
    let budget = op.budget(shape)?;
    let new = baseline_of(&case, &kernels, budget, &device.target, true);
    let accepted = worker.store.baseline(&case.id, &new.target, &case.plan.facts)?;
    worker.store.withdraw_baseline(&case.id, &new.target, &case.plan.facts)?;
    worker.store.withdraw_figures(&case.id, &device.name)?;

    let mut verdict = Verdict::new(&case.id, budget.relative, device.peak_gbps);
    verdict.unexplained = accepted.as_ref().filter(|old| old.reason.is_none()).map(|old| old.path.clone());
    verdict.notes.extend(case.pick_note.clone());
    let old = accepted.map(|old| old.value);
    verdict.changes = old.as_ref().map_or(Vec::new(), |old| old.changes(&new));
    let candidate = Program::of_kernels(&case.plan, &kernels).with_hosts(&case.hosts);
    let mut gate = PerfTest {
        worker,
        op,
        case: &case,
        device,
        budget,
        kernels: &kernels,
        candidate: &candidate,
        new,
        verdict,
        host: None,
    };
    let decided = match case.plan.has_host_steps() {
        true => gate.against_figures(old.as_ref()),
        false => gate.against_replay(old.as_ref(), force_timing, set_aside),
    };
    gate.verdict.gpu_conditions = worker.device()?.gpu_conditions();
    match decided {
        Ok(()) => Ok(PerfResults::Judged(Box::new(gate.verdict))),
        Err(NotTimed::Candidate(findings)) => Ok(PerfResults::Wrong(findings)),
        Err(NotTimed::Baseline(why)) => Ok(PerfResults::BaselineFaulted(why)),
        Err(NotTimed::Error(error)) => Err(error),
    }
}

/// The baseline that this case would become.
pub fn baseline_of(
    case: &RecordedCase,
    kernels: &[Arc<Kernel>],
    budget: &Budget,
    device: &Target,
    timed: bool,
) -> Baseline {
    let target = kernels.iter().map(|kernel| &kernel.target).max().unwrap_or(device);
    let results = case.plan.buffers().filter(|(_, spec)| spec.role.is_result());
    let tolerances = results.map(|(id, spec)| (spec.name.clone(), case.tolerance(id))).collect();
    Baseline::new(&case.id, target, &case.plan, kernels, budget.to_string(), tolerances, timed)
}

struct PerfTest<'a> {
    worker: &'a WorkerState,
    op: &'a Op,
    case: &'a RecordedCase,
    device: &'a DeviceInfo,
    budget: &'a Budget,
    kernels: &'a [Arc<Kernel>],
    candidate: &'a Program,
    new: Baseline,
    verdict: Verdict,
    /// Goes with the verdict's time, where that is of host code.
    host: Option<HostTiming>,
}

impl PerfTest<'_> {
    fn against_replay(
        &mut self,
        old: Option<&Baseline>,
        force_timing: bool,
        set_aside: Option<&str>,
    ) -> Result<(), NotTimed> {
        self.observe()?;
        match (old, set_aside) {
            (_, Some(why)) => self.not_comparable(format!("its baseline does not run: {why}")),
            (None, _) => self.first_on_target(),
            (Some(old), _) if !force_timing && old.same_code(&self.case.plan, self.kernels) => self.unchanged(old),
            (Some(old), _) => self.compare(old),
        }?;
        self.judge_observed(old)
    }

    fn unchanged(&mut self, old: &Baseline) -> Result<(), NotTimed> {
        self.verdict.ruling = PerfOutcome::Unchanged;
        let figures = self.worker.store.figures(&self.case.id, &self.device.name)?.map(|figures| figures.value);
        let (figures, earlier) = match figures {
            Some(figures) if figures.baseline != old.identity() => (None, Some(figures)),
            own => (own, None),
        };
        let has_run_here = figures.as_ref().is_some_and(|figures| figures.driver == self.device.driver);
        if !has_run_here || !self.budget.limits(&self.device.name).is_empty() {
            self.time_alone()?;
        }
        if let (Some(before), Some(now)) = (figures.filter(|_| !has_run_here), self.figures()) {
            self.verdict.notes.extend(before.changes(&now));
        }
        if let (Some(before), Some(now)) = (earlier.filter(|_| !old.timed), self.figures()) {
            let changes = before.changes(&now).join("; ");
            self.verdict.notes.push(format!("its baseline was accepted untimed; since the one before, {changes}"));
            let loss = Percent::from_ratio(now.time.0 / before.time.0);
            self.verdict.has_unseen_loss = before.timer == now.timer && loss > self.budget.relative;
        }
        if old.budget != self.new.budget || old.tolerances != self.new.tolerances {
            self.new.timed = old.timed || self.verdict.alone.is_some();
            self.offer_baseline()?;
        } else if !has_run_here {
            self.offer_figures()?;
        }
        Ok(())
    }

    /// Where another architecture has a baseline, today's code may have lost time since, so it is not offered.
    fn first_on_target(&mut self) -> Result<(), NotTimed> {
        let target = &self.new.target;
        let cause = format!("it has no baseline for {}", self.new.key().variant().unwrap_or_default());
        let is_sibling = |old: &Baseline| old.case == self.case.id && old.target.capability() != target.capability();
        if !self.worker.store.baselines()?.iter().any(|old| is_sibling(&old.value)) {
            return self.not_comparable(cause);
        }
        let next = format!("fill it in from the accepted code: cargo kernelgate changed --record --arch {target}");
        self.verdict.ruling = PerfOutcome::NotComparable(cause);
        self.verdict.notes.push(next);
        self.time_alone()
    }

    fn not_comparable(&mut self, cause: String) -> Result<(), NotTimed> {
        self.verdict.ruling = PerfOutcome::NotComparable(cause);
        self.time_alone()?;
        Ok(self.offer_baseline()?)
    }

    fn compare(&mut self, old: &Baseline) -> Result<(), NotTimed> {
        if let Some(difference) = buffers_differ(&old.plan, &self.case.plan) {
            return self.not_comparable(format!("its buffers differ from the baseline's: {difference}"));
        }
        let baseline = self.replayable(old)?;
        let programs = [&baseline, &baseline, self.candidate];
        let finding = match self.measure(&programs) {
            Err(NotTimed::Baseline(why)) if !self.worker.device()?.is_lost() => {
                return self.not_comparable(format!("its baseline does not run as it should: {why}"));
            }
            other => other?,
        };
        self.verdict.ruling = finding.into();
        self.verdict.throughput = self.verdict.time().map(|time| Throughput::of(self.case.work, time));
        if !self.budget.limits(&self.device.name).is_empty() {
            self.time_alone()?;
        }
        if matches!(self.verdict.ruling, PerfOutcome::Faster | PerfOutcome::Regressed) {
            self.offer_baseline()?;
        }
        Ok(())
    }

    fn replayable(&self, old: &Baseline) -> Result<Program> {
        let code = old.kernels.iter().map(|kernel| {
            Ok(Code { image: Image::Cubin(self.worker.store.image(&kernel.image)?), symbol: kernel.symbol.clone() })
        });
        Ok(Program { plan: old.plan.clone(), code: code.collect::<Result<_>>()?, ..self.candidate.clone() })
    }

    /// Verifies the arms, and then times them.
    fn measure(&mut self, programs: &[&Program; 3]) -> Result<measure::TimingOutcome, NotTimed> {
        let coverage = crate::timing::session::coverage(self.op, self.case);
        let mut arms = TimingSession::new(self.worker, self.op, self.case, &coverage, programs)?;
        self.verdict.notes.extend(arms.verify()?);
        let PairedMeasurements { finding, measurements, shown, timer } = arms.judge(self.budget)?;
        (self.verdict.measurements, self.verdict.shown, self.verdict.timer) = (measurements, shown, Some(timer));
        Ok(finding)
    }

    /// Verifies and times the candidate with no other arm, and holds it to its absolute budgets.
    fn time_alone(&mut self) -> Result<(), NotTimed> {
        let (coverage, programs) = (crate::timing::session::coverage(self.op, self.case), [self.candidate]);
        let mut arms = TimingSession::new(self.worker, self.op, self.case, &coverage, &programs)?;
        if self.verdict.measurements.is_empty() {
            self.verdict.notes.extend(arms.verify()?);
        }
        let sampled = arms.sample(Timer::for_absolute(self.case.plan.blocks()), self.budget, measure::single);
        self.verdict.alone = Some(arms.verified_after(sampled)?);
        Ok(self.hold_to_limits()?)
    }

    /// Holds the time that was taken alone to the absolute budgets.
    fn hold_to_limits(&mut self) -> Result<()> {
        let Some((alone, _)) = &self.verdict.alone else { return Ok(()) };
        let throughput = Throughput::of(self.case.work, alone.time);
        for limit in self.budget.limits(&self.device.name) {
            let no_model = |call: &str| {
                Error::usage(format!("the budget \"{limit}\" needs a work model")).next(format!("call case.{call}(…)"))
            };
            let (measured, holds) = match limit {
                Limit::MinGbps(least) => throughput
                    .gb_per_s
                    .map(|got| (format!("{got:.0} GB/s"), got >= least))
                    .ok_or_else(|| no_model("bytes"))?,
                Limit::MinGflops(least) => throughput
                    .gflop_per_s
                    .map(|got| (format!("{got:.0} GFLOP/s"), got >= least))
                    .ok_or_else(|| no_model("flops"))?,
                Limit::MaxTime(most) => (alone.time.to_string(), alone.time <= most),
            };
            self.verdict.limits.push(LimitCheck { limit: limit.to_string(), measured, holds });
        }
        self.verdict.throughput = Some(throughput);
        Ok(())
    }

    fn figures(&self) -> Option<StoredTiming> {
        let (time, timer) = match &self.verdict.alone {
            Some((alone, timer)) => (alone.time, *timer),
            None => (self.verdict.time()?, self.verdict.timer?),
        };
        let (device, driver) = (self.device.name.clone(), self.device.driver.clone());
        Some(StoredTiming {
            case: self.case.id.clone(),
            device,
            driver,
            baseline: self.new.identity(),
            time,
            timer: timer.to_string(),
            host: self.host,
            conduct: self.verdict.conduct.clone().filter(|_| self.case.has_host_code()),
        })
    }

    fn offer_baseline(&mut self) -> Result<()> {
        self.new.expectation = crate::jobs::tools::fingerprint::expectation(self.worker, self.op);
        let provenance = self.worker.provenance(self.op, &self.case.plan, &self.device.name);
        self.verdict.pending =
            Some(self.worker.store.propose_baseline(&self.new, self.kernels, &self.verdict.summary(), &provenance)?);
        self.offer_figures()
    }

    fn offer_figures(&mut self) -> Result<()> {
        if let Some(figures) = self.figures() {
            let provenance = self.worker.provenance(self.op, &self.case.plan, &self.device.name);
            let path = self.worker.store.propose_figures(&figures, &provenance)?;
            self.verdict.pending.get_or_insert(path);
        }
        Ok(())
    }
}

/// A buffer, scratch aside, that the two plans cannot share.
pub fn buffers_differ(old: &Plan, new: &Plan) -> Option<String> {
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

/// Errors that stored code can cause, where the candidate alone would run.
pub fn may_be_baselines(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Device | ErrorKind::Launch | ErrorKind::Compile)
}
