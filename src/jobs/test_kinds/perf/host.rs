//! The gate's part for host code, which cannot be replayed: stored figures, counts and the real launcher.

use super::{PerfTest, buffers_differ};
use crate::{
    base::{Error, Result, text::list, units::Percent},
    case::{expected_kernels, run::CaseRun},
    device::{
        Program,
        trace::{LaunchSummary, launch_changes},
    },
    measure::{self, Decision, StoredTime, Timer},
    plan::Count,
    results::verdict::PerfOutcome,
    store::{Baseline, StoredTiming, stored_timing::HostTiming},
    timing::{
        alone::{self, Timing},
        session::{self, NotTimed},
    },
};

impl PerfTest<'_> {
    /// Gates a case that has host steps against the figures for this device model.
    pub(super) fn against_figures(&mut self, old: Option<&Baseline>) -> Result<(), NotTimed> {
        let stored = self.reviewed_figures()?.filter(|it| old.is_some_and(|old| it.baseline == old.identity()));
        let timing = self.time_host_code()?;
        self.verdict.notes.extend(timing.notes.iter().cloned());
        let reviewed = stored.as_ref().and_then(|stored| stored.conduct.clone());
        match self.comparable(old, stored.as_ref(), timing.timer) {
            Ok(reading) => self.judge_time(reading, timing)?,
            Err(cause) => self.verdict.ruling = PerfOutcome::NotComparable(cause),
        }
        if let Some(stored) = stored.filter(|stored| stored.driver != self.device.driver) {
            self.verdict.changes.push(format!("driver {} -> {}", stored.driver, self.device.driver));
        }
        let has_changed = self.judge_conduct(reviewed.as_ref())?;
        self.hold_to_limits()?;
        let is_same = |old: &Baseline| {
            old.identity() == self.new.identity()
                && (&old.budget, &old.tolerances, old.timed) == (&self.new.budget, &self.new.tolerances, true)
        };
        let is_restated = old.is_some_and(|old| old.budget != self.new.budget || old.tolerances != self.new.tolerances);
        match self.verdict.ruling {
            PerfOutcome::Inconclusive => {}
            PerfOutcome::WithinBudget if !has_changed && !is_restated => {}
            _ if old.is_some_and(is_same) => self.offer_figures()?,
            _ => self.offer_baseline()?,
        }
        Ok(())
    }

    /// Those of this device model, whichever baseline they timed.
    fn reviewed_figures(&mut self) -> Result<Option<StoredTiming>> {
        let accepted = self.worker.store.figures(&self.case.id, &self.device.name)?;
        if let Some(unexplained) = accepted.as_ref().filter(|figures| figures.reason.is_none()) {
            self.verdict.unexplained.get_or_insert(unexplained.path.clone());
        }
        Ok(accepted.map(|figures| figures.value))
    }

    /// The stored time, or why there is none to hold this case to.
    fn comparable(
        &self,
        old: Option<&Baseline>,
        stored: Option<&StoredTiming>,
        timer: Timer,
    ) -> Result<StoredTime, String> {
        if let Some(difference) = old.and_then(|old| buffers_differ(&old.plan, &self.case.plan)) {
            return Err(format!("its buffers differ from the baseline's: {difference}"));
        }
        match stored.and_then(|stored| Some((stored, stored.host?))) {
            None => Err(format!("host code is held to stored figures, and it has none for {}", self.device.name)),
            Some((stored, _)) if stored.timer != timer.to_string() => {
                Err(format!("its figures are of {}, and it now measures {timer}", stored.timer))
            }
            Some((stored, HostTiming { controls, host_share })) => {
                Ok(StoredTime { time: stored.time, controls, host_share })
            }
        }
    }

    /// The stored time has an error of its own, so each is sampled to well within the budget.
    fn time_host_code(&mut self) -> Result<Timing, NotTimed> {
        let precision = Percent(self.budget.relative.0 / 4.0);
        let timing = alone::alone(self.worker, self.op, self.case, self.candidate, precision, None)?;
        self.host = timing.controls.map(|controls| HostTiming { controls, host_share: timing.host_share });
        self.verdict.conduct = timing.conduct.clone();
        self.verdict.alone = Some((timing.single.clone(), timing.timer));
        Ok(timing)
    }

    /// Measures until the measurements agree, each after a fresh setup.
    fn judge_time(&mut self, stored: StoredTime, mut timing: Timing) -> Result<(), NotTimed> {
        let rules = session::rules(self.worker, self.budget);
        self.verdict.timer = Some(timing.timer);
        loop {
            let controls = timing.controls.ok_or_else(|| Error::unavailable("no control workload was timed"))?;
            self.verdict.measurements.push(measure::against_stored(stored, &timing.single, controls, &rules));
            match measure::decide(&self.verdict.measurements) {
                Decision::MeasureAgain => timing = self.time_host_code()?,
                Decision::Final { finding, shown } => {
                    (self.verdict.ruling, self.verdict.shown) = (finding.into(), shown);
                    return Ok(());
                }
            }
        }
    }

    /// Before a replayed plan is judged: counts its launcher, or the plan itself where it has a count budget.
    pub(super) fn observe(&mut self) -> Result<(), NotTimed> {
        let route = &self.case.oracles.route;
        let mut findings = route.check(self.case.plan.launches().map(|launch| &*launch.kernel));
        if let Some(launcher) = Program::of_launcher(self.case) {
            let conduct = alone::conduct(self.worker, self.op, self.case, &launcher)?;
            let coverage = session::coverage(self.op, self.case);
            let case_run =
                CaseRun { case: self.case, coverage: &coverage, time_limit: self.worker.time_limit(self.op) };
            findings.extend(expected_kernels::compare_with_plan(
                self.worker.device()?,
                self.candidate,
                case_run,
                &conduct.launches,
            )?);
            self.verdict.conduct = Some(conduct);
        } else if !self.budget.counts.is_empty() {
            self.verdict.conduct = Some(alone::conduct(self.worker, self.op, self.case, self.candidate)?);
        }
        if findings.is_empty() { Ok(()) } else { Err(NotTimed::Candidate(findings)) }
    }

    /// After a replayed plan is judged: holds what [`observe`](Self::observe) saw to its budget and its figures.
    pub(super) fn judge_observed(&mut self, old: Option<&Baseline>) -> Result<(), NotTimed> {
        let Some(launcher) = &self.case.launcher else { return Ok(self.judge_conduct(None).map(drop)?) };
        // A baseline that was recorded with no GPU has no figures of its own, and the last reviewed counts still hold.
        let reviewed = self.reviewed_figures()?.and_then(|figures| figures.conduct);
        let (name, device) = (&launcher.name, &self.device.name);
        self.verdict.notes.push(format!("the launcher `{name}` matches the plan; only the plan is timed"));
        if reviewed.is_none() {
            self.verdict.notes.push(format!("it has no reviewed counts for {device}, so only budgets hold them"));
        }
        let is_new = self.judge_conduct(reviewed.as_ref())? || reviewed.is_none();
        let Some(old) = old.filter(|_| is_new && self.verdict.pending.is_none()) else { return Ok(()) };
        if self.verdict.time().is_none() {
            self.time_alone()?;
        }
        Ok(if old.identity() == self.new.identity() { self.offer_figures() } else { self.offer_baseline() }?)
    }

    /// A count over its budget, or above the reviewed one, is a regression whatever the time. Says if anything moved.
    fn judge_conduct(&mut self, reviewed: Option<&LaunchSummary>) -> Result<bool> {
        let (Some(now), limits) = (&self.verdict.conduct, &self.budget.counts) else { return Ok(false) };
        let own: Vec<_> = now.counts.iter().map(|(count, _)| count).filter(|it| matches!(it, Count::Own(_))).collect();
        if let Some((count, _)) = limits.iter().find(|(it, _)| matches!(it, Count::Own(_)) && !own.contains(&it)) {
            let has = list(own, 8);
            return Err(Error::usage(format!("the budget limits the unknown {count}; the case has {has}"))
                .next("check its spelling, and call gpu.count for it on every run, with 0 if need be"));
        }
        self.verdict.excesses = now.counts.over(limits);
        if let Some(reviewed) = reviewed {
            self.verdict.excesses.extend(reviewed.counts.excesses(&now.counts, limits));
            self.verdict.changes.extend(reviewed.counts.changes(&now.counts));
            self.verdict.changes.extend(launch_changes(&reviewed.launches, &now.launches));
        }
        if !self.verdict.excesses.is_empty() && !matches!(self.verdict.ruling, PerfOutcome::NotComparable(_)) {
            self.verdict.ruling = PerfOutcome::Regressed;
        }
        Ok(reviewed.is_some_and(|reviewed| reviewed != now))
    }
}
