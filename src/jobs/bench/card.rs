//! An arm that runs on the card.

use super::{
    Pass, contamination,
    reason::{self, refusal},
    sampling, vendors,
};
use crate::{
    base::{Error, ErrorKind, Result, text::list, units::Bytes},
    compile::float_flags,
    device::{Delivery, Feed, Program, program::kernels, trace::Conduct},
    jobs::perf::arms::{Arms, Refusal},
    measure::Timer,
    op::{Op, budget::Budget, host_code::Route},
    plan::{Count, Plan, Role, sweep::ArmId},
    run::{Workbench, kept::Cell},
    store::reading::{Capture, Clock, Effort, Measurement, Reading},
};
use std::collections::BTreeSet;

/// Work that host code does on every second call shows in this many.
const TRACED_RUNS: usize = 2;

pub fn measure(bench: &Workbench, op: &Op, cell: &Cell, arm: &ArmId, effort: Effort, pass: Pass) -> Result<Reading> {
    let steps = cell.case.steps_of(arm)?;
    steps.plan.validate()?;
    let kernels = kernels(&steps.plan, &bench.toolchain, &bench.device()?.info().target)?;
    let program = Program::of_kernels(&steps.plan, &kernels).with_hosts(&steps.hosts);
    let programs = [&program];
    let timed = Arms::new(bench, op, &cell.case, &cell.coverage, &programs).and_then(|arms| {
        Attempt { bench, op, cell, arm, plan: &program.plan, route: &steps.route, arms, effort, pass }.time()
    });
    let mut measurement = match timed {
        Ok(measurement) => measurement,
        Err(Refusal::Candidate(findings)) => return refusal(&findings).ok_or_else(|| Error::usage("it was refused")),
        Err(Refusal::Baseline(why)) => return Err(Error::unavailable(why)),
        Err(Refusal::Error(error)) => return Err(error),
    };
    let compilers: BTreeSet<_> = kernels.iter().map(|kernel| &kernel.compiler).collect();
    measurement.compiler = (!compilers.is_empty()).then(|| list(compilers, 4));
    measurement.float_flags = float_flags(&bench.settings.compiler, steps.plan.launches().map(|launch| &launch.source));
    Ok(Reading::Timed(Box::new(measurement)))
}

struct Attempt<'a> {
    bench: &'a Workbench,
    op: &'a Op,
    cell: &'a Cell,
    arm: &'a ArmId,
    plan: &'a Plan,
    route: &'a Route,
    arms: Arms<'a>,
    effort: Effort,
    pass: Pass,
}

impl Attempt<'_> {
    fn time(mut self) -> Result<Measurement, Refusal> {
        let (device, is_host) = (self.bench.device()?, self.plan.has_host_steps());
        // Tracing sets host code up afresh, which a graph of it would not survive. So it comes first.
        let conduct = self.follow_route()?;
        let capture = self.deliver(conduct.as_ref())?;
        // Host code has been verified by now, but for its transfers.
        if !is_host || *self.arm == ArmId::HostFed {
            self.verify()?;
        }
        let verified = self.pass == Pass::First && self.cell.judged(self.op, |judge| Ok(judge.has_opinion()))?;

        let (effort, mut seen) = (self.effort, device.surroundings());
        let suited = match is_host {
            _ if *self.arm == ArmId::HostFed => Timer::Wall,
            true if self.op.wall_time || conduct.is_none() => Timer::Wall,
            true => Timer::Busy,
            false => Timer::for_absolute(self.plan.blocks()),
        };
        self.arms.may_change_timer = false;
        let sampled = self.arms.sample(suited, &Budget::percent(1.0), |card, _| sampling::sample(card, effort));
        seen.iter_mut().zip(device.surroundings()).for_each(|(before, after)| before.merge(after));
        if *self.arm == ArmId::HostFed && !device.is_lost() {
            // The host's copies hold the first inputs, and would be sent over the others.
            self.arms.deliver(Delivery { feed: Feed::Resident, steps: self.steps() })?;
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
    fn verify(&mut self) -> Result<(), Refusal> {
        if self.pass == Pass::Rerun {
            return Ok(self.arms.reset(0)?);
        }
        let findings = self.cell.judged(self.op, |judge| self.arms.faults(judge))?;
        if findings.is_empty() { Ok(()) } else { Err(Refusal::Candidate(findings)) }
    }

    /// Holds the arm to its route. Returns what host code does, where that can be traced.
    fn follow_route(&mut self) -> Result<Option<Conduct>, Refusal> {
        let (findings, conduct) = if self.plan.has_host_steps() {
            self.verify()?;
            match self.arms.trace(TRACED_RUNS) {
                Ok(traces) => {
                    let ran = traces.iter().flat_map(|trace| trace.launches()).map(|launched| &*launched.kernel);
                    (self.route.check(ran), Some(Conduct::of(&traces)))
                }
                Err(error) if error.kind == ErrorKind::Unavailable => (Vec::new(), None),
                Err(error) => return Err(error.into()),
            }
        } else {
            (self.route.check(self.plan.launches().map(|launch| &*launch.kernel)), None)
        };
        if findings.is_empty() { Ok(conduct) } else { Err(Refusal::Candidate(findings)) }
    }

    /// Returns what became of a graph, if the arm is one.
    fn deliver(&mut self, conduct: Option<&Conduct>) -> Result<Option<Capture>, Refusal> {
        let steps = self.steps();
        if *self.arm != ArmId::Graph {
            let feed = if *self.arm == ArmId::HostFed { Feed::Host } else { Feed::Resident };
            let refused = self.arms.deliver(Delivery { feed, steps })?;
            return refused.map_or(Ok(None), |why| Err(Error::unavailable(why).into()));
        }
        let mut reason = conduct.and_then(obstacle);
        if reason.is_none() {
            reason = self.arms.deliver(Delivery { feed: Feed::Graph, steps })?;
        }
        // A graph holds only what host code queued on its stream, which need not be all that it does.
        if reason.is_none() && self.plan.has_host_steps() {
            match self.verify() {
                Err(Refusal::Candidate(findings)) if !self.bench.device()?.is_lost() => {
                    let found = list(findings.iter().map(reason::line), 1);
                    reason = Some(format!("the graph does not do all that the host code does: {found}"));
                }
                other => other?,
            }
        }
        let Some(reason) = reason else { return Ok(Some(Capture::Captured { plan: self.plan.digest() })) };
        self.arms.deliver(Delivery { feed: Feed::Resident, steps })?;
        Ok(Some(Capture::Demoted { reason }))
    }

    /// A library has no use for the scratch of our own steps, so that is not counted against it.
    fn device_bytes(&self, conduct: Option<&Conduct>) -> Bytes {
        let peak = conduct.map_or(0, |conduct| conduct.counts.get(&Count::PeakBytes));
        let is_vendor = matches!(self.arm, ArmId::Vendor(_));
        let unused = self.cell.case.plan.buffers.iter().filter(|spec| is_vendor && spec.role == Role::Scratch);
        Bytes(peak.max(self.plan.storage_bytes() as u64) - unused.map(|spec| spec.storage_bytes() as u64).sum::<u64>())
    }
}

/// What host code does that a graph cannot hold.
fn obstacle(conduct: &Conduct) -> Option<String> {
    let obstacles = [
        (Count::Syncs, "waits for the card"),
        (Count::CopiesToHost, "copies to the host"),
        (Count::CopiesToDevice, "copies from the host"),
        (Count::Allocations, "allocates memory"),
        (Count::PinnedAllocations, "allocates pinned memory"),
    ];
    let met: Vec<_> =
        obstacles.iter().filter(|(count, _)| conduct.counts.get(count) > 0).map(|(_, what)| what).collect();
    (!met.is_empty()).then(|| format!("its host code {}", list(met, obstacles.len())))
}
