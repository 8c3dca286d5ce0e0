//! An arm that runs on the GPU.

use super::{
    Pass, contamination,
    reason::{self, refusal},
    sampling, vendors,
};
use crate::{
    base::{Error, ErrorKind, Result, text::list, units::Bytes},
    case::{WorkerState, cache::CachedCase},
    compile::float_flags,
    device::{InputSource, Program, SubmitMode, program::kernels, trace::LaunchSummary},
    measure::Timer,
    op::{Op, budget::Budget, host_code::KernelExpectations},
    plan::{Count, Plan, Role, sweep::ArmId},
    results::arm_result::{ArmResult, Capture, Clock, Effort, Measurement},
    timing::session::{NotTimed, TimingSession},
};
use std::collections::BTreeSet;

/// Work that host code does on every second call shows in this many.
const TRACED_RUNS: usize = 2;

pub fn measure(
    worker: &WorkerState,
    op: &Op,
    cell: &CachedCase,
    arm: &ArmId,
    effort: Effort,
    pass: Pass,
) -> Result<ArmResult> {
    let steps = cell.case.steps_of(arm)?;
    steps.plan.validate()?;
    let kernels = kernels(&steps.plan, &worker.toolchain, &worker.device()?.info().target)?;
    let program = Program::of_kernels(&steps.plan, &kernels).with_hosts(&steps.hosts);
    let programs = [&program];
    let timed = TimingSession::new(worker, op, &cell.case, &cell.coverage, &programs).and_then(|arms| {
        Attempt { worker, op, cell, arm, plan: &program.plan, route: &steps.route, arms, effort, pass }.time()
    });
    let mut measurement = match timed {
        Ok(measurement) => measurement,
        Err(NotTimed::Candidate(findings)) => return refusal(&findings).ok_or_else(|| Error::usage("it was refused")),
        Err(NotTimed::Baseline(why)) => return Err(Error::unavailable(why)),
        Err(NotTimed::Error(error)) => return Err(error),
    };
    let compilers: BTreeSet<_> = kernels.iter().map(|kernel| &kernel.compiler).collect();
    measurement.compiler = (!compilers.is_empty()).then(|| list(compilers, 4));
    measurement.float_flags =
        float_flags(&worker.settings.compiler, steps.plan.launches().map(|launch| &launch.source));
    Ok(ArmResult::Timed(Box::new(measurement)))
}

struct Attempt<'a> {
    worker: &'a WorkerState,
    op: &'a Op,
    cell: &'a CachedCase,
    arm: &'a ArmId,
    plan: &'a Plan,
    route: &'a KernelExpectations,
    arms: TimingSession<'a>,
    effort: Effort,
    pass: Pass,
}

impl Attempt<'_> {
    fn time(mut self) -> Result<Measurement, NotTimed> {
        let (device, is_host) = (self.worker.device()?, self.plan.has_host_steps());
        // Tracing sets host code up afresh, which a graph of it would not survive. So it comes first.
        let conduct = self.follow_route()?;
        let capture = self.deliver(conduct.as_ref())?;
        // Host code has been verified by now, but for its transfers.
        if !is_host || *self.arm == ArmId::HostFed {
            self.verify()?;
        }
        let verified = self.pass == Pass::First && self.cell.judged(self.op, |checker| Ok(checker.has_opinion()))?;

        let (effort, mut seen) = (self.effort, device.gpu_conditions());
        let suited = match is_host {
            _ if *self.arm == ArmId::HostFed => Timer::Wall,
            true if self.op.wall_time || conduct.is_none() => Timer::Wall,
            true => Timer::Busy,
            false => Timer::for_absolute(self.plan.blocks()),
        };
        self.arms.may_change_timer = false;
        let sampled = self.arms.sample(suited, &Budget::percent(1.0), |gpu, _| sampling::sample(gpu, effort));
        seen.iter_mut().zip(device.gpu_conditions()).for_each(|(before, after)| before.merge(after));
        if *self.arm == ArmId::HostFed && !device.is_lost() {
            // The host's copies hold the first inputs, and would be sent over the others.
            self.arms.deliver(SubmitMode { feed: InputSource::Resident, steps: self.steps() })?;
        }
        let (single, timer) = match self.pass {
            Pass::First => self.arms.verified_after(sampled)?,
            Pass::Rerun => sampled?,
        };

        let contaminated = contamination::cause(&single, timer, seen.as_ref());
        let unseen = (is_host && conduct.is_none())
            .then(|| "without CUPTI, this is wall time, and its route and its own memory were not seen".to_owned());
        let company = seen.filter(|seen| !seen.is_quiet() && contaminated.is_none());
        let ours = conduct.as_ref().filter(|_| !matches!(self.arm, ArmId::Vendor(_)));
        Ok(Measurement {
            verified,
            device_bytes: Some(self.device_bytes(conduct.as_ref())),
            capture,
            vendor_kernels: ours.map_or(Vec::new(), |conduct| vendors::kernels(&conduct.launches, self.plan)),
            contaminated,
            notes: unseen.into_iter().chain(company.as_ref().map(contamination::described)).collect(),
            ..sampling::measurement(&single.samples, self.steps(), Clock::Gpu(timer), self.cell.case.work)
        })
    }

    fn steps(&self) -> usize {
        self.effort.steps.unwrap_or(1)
    }

    /// Runs the arm once on poisoned outputs. A rerun only poisons them.
    fn verify(&mut self) -> Result<(), NotTimed> {
        if self.pass == Pass::Rerun {
            return Ok(self.arms.reset(0)?);
        }
        let findings = self.cell.judged(self.op, |checker| self.arms.faults(checker))?;
        if findings.is_empty() { Ok(()) } else { Err(NotTimed::Candidate(findings)) }
    }

    /// Holds the arm to its route. Returns what host code does, where that can be traced.
    fn follow_route(&mut self) -> Result<Option<LaunchSummary>, NotTimed> {
        let (findings, conduct) = if self.plan.has_host_steps() {
            self.verify()?;
            match self.arms.trace(TRACED_RUNS) {
                Ok(traces) => {
                    let ran = traces.iter().flat_map(|trace| trace.launches()).map(|launched| &*launched.kernel);
                    (self.route.check(ran), Some(LaunchSummary::of(&traces)))
                }
                Err(error) if error.kind == ErrorKind::Unavailable => (Vec::new(), None),
                Err(error) => return Err(error.into()),
            }
        } else {
            (self.route.check(self.plan.launches().map(|launch| &*launch.kernel)), None)
        };
        if findings.is_empty() { Ok(conduct) } else { Err(NotTimed::Candidate(findings)) }
    }

    /// Returns what became of a graph, if the arm is one.
    fn deliver(&mut self, conduct: Option<&LaunchSummary>) -> Result<Option<Capture>, NotTimed> {
        let steps = self.steps();
        if *self.arm != ArmId::Graph {
            let feed = if *self.arm == ArmId::HostFed { InputSource::Host } else { InputSource::Resident };
            let refused = self.arms.deliver(SubmitMode { feed, steps })?;
            return refused.map_or(Ok(None), |why| Err(Error::unavailable(why).into()));
        }
        let mut reason = conduct.and_then(obstacle);
        if reason.is_none() {
            reason = self.arms.deliver(SubmitMode { feed: InputSource::Graph, steps })?;
        }
        // A graph holds only what host code queued on its stream, which need not be all that it does.
        if reason.is_none() && self.plan.has_host_steps() {
            match self.verify() {
                Err(NotTimed::Candidate(findings)) if !self.worker.device()?.is_lost() => {
                    let found = list(findings.iter().map(reason::line), 1);
                    reason = Some(format!("the graph does not do all that the host code does: {found}"));
                }
                other => other?,
            }
        }
        let Some(reason) = reason else { return Ok(Some(Capture::Captured { plan: self.plan.digest() })) };
        self.arms.deliver(SubmitMode { feed: InputSource::Resident, steps })?;
        Ok(Some(Capture::Demoted { reason }))
    }

    /// A library has no use for the scratch of our own steps, so that is not counted against it.
    fn device_bytes(&self, conduct: Option<&LaunchSummary>) -> Bytes {
        let peak = conduct.map_or(0, |conduct| conduct.counts.get(&Count::PeakBytes));
        let is_vendor = matches!(self.arm, ArmId::Vendor(_));
        let unused = self.cell.case.plan.buffers.iter().filter(|spec| is_vendor && spec.role == Role::Scratch);
        Bytes(peak.max(self.plan.storage_bytes() as u64) - unused.map(|spec| spec.storage_bytes() as u64).sum::<u64>())
    }
}

/// What host code does that a graph cannot hold.
fn obstacle(conduct: &LaunchSummary) -> Option<String> {
    let obstacles = [
        (Count::Syncs, "waits for the GPU"),
        (Count::CopiesToHost, "copies to the host"),
        (Count::CopiesToDevice, "copies from the host"),
        (Count::Allocations, "allocates memory"),
        (Count::PinnedAllocations, "allocates pinned memory"),
    ];
    let met: Vec<_> =
        obstacles.iter().filter(|(count, _)| conduct.counts.get(count) > 0).map(|(_, what)| what).collect();
    (!met.is_empty()).then(|| format!("its host code {}", list(met, obstacles.len())))
}
