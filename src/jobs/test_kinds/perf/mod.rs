//! The `perf` test: today's code, the *candidate*, against its accepted baseline on the same GPU.
//!
//! [`work`] is the whole test, in order. It compiles the case, reads what is accepted, and asks [`decide`] for a
//! verdict. That is a pure function, which names the next measurement that it needs until it has them all. `gpu` takes
//! each through [`crate::timing`]. The files that the verdict leaves for review are written last.

mod decide;
mod gpu;
mod recorded;
#[cfg(test)]
mod tests;

use super::cost::candidate::{cost_change, ptx_of};
use crate::{
    base::{Digest, Result, Target, process, units::Bytes},
    case::{WorkerState, expectation::expect},
    compile::Kernel,
    device::{Program, program, trace::LaunchSummary},
    jobs::recording::record_for_baseline,
    op::{Op, budget::Budget, recorded::RecordedCase},
    plan::{Counts, Plan, Seed, Shape},
    results::{
        finding::Finding,
        verdict::{PerfOutcome, Verdict},
    },
    store::{Accepted, Baseline, baseline::PendingCode},
    timing::{self, NotTimed},
    worker::{client::WorkerHandle, protocol::Task},
};
use decide::{Decided, Decision, PerfCase, decide};
use gpu::CaseOnGpu;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The most host memory that a worker keeps for the next verification. One takes about four times its case's buffers.
const KEPT_MEMORY: Bytes = Bytes(512 << 20);

/// How a `perf` test ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PerfResults {
    #[serde(rename = "judged")]
    Verdict(Box<Verdict>),
    /// The candidate is wrong at this size, so its time means nothing.
    Wrong(Vec<Finding>),
    /// The baseline faulted, which ends the worker. The next worker is asked to leave the baseline out.
    BaselineFaulted(String),
}

/// The half that runs in the test's process: asks a worker, and a second one if the baseline ended the first.
pub(crate) fn run(op: &Op, shape: &Shape, force_timing: bool, worker: &mut WorkerHandle) -> Result<PerfResults> {
    let mut ask = |baseline_fault| worker.ask(&op.id, PerfTask { shape: shape.clone(), force_timing, baseline_fault });
    match ask(None)? {
        PerfResults::BaselineFaulted(why) => ask(Some(why)),
        timed => Ok(timed),
    }
}

/// Times one case in a worker against its stored baseline.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PerfTask {
    pub shape: Shape,
    pub force_timing: bool,
    /// Why the baseline is not to be run: it took an earlier worker down.
    #[serde(rename = "set_aside")]
    pub baseline_fault: Option<String>,
}

impl Task for PerfTask {
    const NAME: &str = "perf";
    type Answer = PerfResults;

    fn work(&self, worker: &WorkerState, op: &Op) -> Result<Self::Answer> {
        work(worker, op, &self.shape, self.force_timing, self.baseline_fault.as_deref())
    }
}

/// The half that runs in the worker. `baseline_fault` says how the baseline ended an earlier worker, if it did.
pub(crate) fn work(
    worker: &WorkerState,
    op: &Op,
    shape: &Shape,
    force_timing: bool,
    baseline_fault: Option<&str>,
) -> Result<PerfResults> {
    // Compile the candidate, and record what its host code launches.
    let mut case = worker.record(op, shape, Seed::DEFAULT)?;
    crate::jobs::require_read(&case.unread_axes)?;
    case.plan.validate()?;
    let device = worker.device()?.info();
    device.require_timing()?;
    let kernels = program::kernels(&case.plan, &worker.toolchain, &device.target)?;
    let program =
        Program::of_kernels(&case.plan, &kernels).with_hosts(&case.hosts).linked(&worker.toolchain, device)?;
    let recording = case.has_host_code().then(|| record_for_baseline(worker, op, &case, &device.target)).transpose()?;
    let (plan, counts) = recording.map_or((None, None), |it| (Some(it.plan), it.counts));
    if case.has_host_code() {
        // The code, its plan and the timed arms are each verified. This runs the references once, and off the GPU's lock.
        case.expected = Some(expect(&case, &timing::checked_elements(op, &case), None)?);
    } else {
        // Host code keeps the allocator as it is, since that is part of its time.
        let is_small = case.plan.storage_bytes() as u64 <= KEPT_MEMORY.0 / 4;
        process::reuse_freed_memory(is_small.then_some(KEPT_MEMORY));
    }
    let test = PerfTest { worker, op, case: &case, budget: op.budget(shape)?, counts, force_timing, baseline_fault };

    // Measure until there is a verdict.
    let written = Candidate { program, kernels, traced: None };
    let judged = match plan.filter(|_| case.plan.has_host_steps()) {
        Some(plan) => test.judge_host_steps(written, plan),
        None => test.judge(written, Compare::WithAccepted),
    };
    let gpu_conditions = worker.device()?.gpu_conditions();
    let Judged { decided: Decided { mut verdict, pending_baseline, pending_timing }, new, old, plan, kernels } =
        match judged {
            Ok(judged) => judged,
            Err(NotTimed::Candidate(findings)) => return Ok(PerfResults::Wrong(findings)),
            Err(NotTimed::Baseline(why)) => return Ok(PerfResults::BaselineFaulted(why)),
            Err(NotTimed::Error(error)) => return Err(error),
        };
    verdict.gpu_conditions = gpu_conditions;

    // Say which lines account for a change of time.
    let has_moved = matches!(verdict.perf_outcome, PerfOutcome::Regressed | PerfOutcome::Faster);
    if let Some(old) = old.as_ref().filter(|old| has_moved && !old.value.has_code_of(&new)) {
        let cost = cost_change(worker, op, &case, &old.value, &worker.store);
        verdict.cost = cost.map_err(|why| verdict.notes.push(why)).ok();
    }

    // Write the files for review.
    let (store, provenance) = (&worker.store, || worker.provenance_of(op, &case, &device.name));
    if let Some(pending) = pending_baseline {
        let baseline = Baseline { timed: pending.timed, expectation: expectation_digest(worker, op), ..new };
        // Ready machine code has no PTX.
        let ptx = ptx_of(worker, &plan, &device.target).unwrap_or_default();
        let (code, cost) =
            (PendingCode { kernels: &kernels, ptx: &ptx }, verdict.cost.iter().flat_map(|it| it.describe()));
        verdict.pending =
            Some(store.propose_baseline(&baseline, code, &pending.summary, cost.collect(), &provenance())?);
    }
    if let Some(timing) = pending_timing {
        verdict.pending.get_or_insert(store.write_pending_timing(&timing, &provenance())?);
    }
    Ok(PerfResults::Verdict(Box::new(verdict)))
}

/// One `perf` test, as its worker runs it.
struct PerfTest<'a> {
    worker: &'a WorkerState,
    op: &'a Op,
    case: &'a RecordedCase,
    budget: &'a Budget,
    /// Those that the case's host code made in a dry run.
    counts: Option<Counts>,
    force_timing: bool,
    baseline_fault: Option<&'a str>,
}

/// What is timed: the case as it is written, or the plan that its host steps were recorded as.
struct Candidate {
    program: Program,
    kernels: Vec<Arc<Kernel>>,
    /// For a recorded plan, the launches and counts of the host code itself.
    traced: Option<LaunchSummary>,
}

/// What a candidate is compared with.
#[derive(Clone, Copy, PartialEq)]
enum Compare {
    WithAccepted,
    /// It is timed alone, to become the first baseline of its kind.
    WithNothing,
}

/// A verdict, with the baseline that its candidate would become.
struct Judged {
    decided: Decided,
    new: Baseline,
    old: Option<Accepted<Baseline>>,
    /// As it was timed. That of `new` names no file outside the package.
    plan: Plan,
    kernels: Vec<Arc<Kernel>>,
}

impl PerfTest<'_> {
    fn baseline_of(&self, candidate: &Candidate) -> Result<Baseline> {
        let (plan, target) = (&candidate.program.plan, &self.worker.device()?.info().target);
        let new = baseline_of(self.case, plan, &candidate.kernels, self.budget, target, true);
        Ok(Baseline { counts: self.counts.clone(), ..new })
    }

    fn accepted(&self, new: &Baseline) -> Result<Option<Accepted<Baseline>>> {
        self.worker.store.baseline(&new.case, &new.target, &new.plan.facts)
    }

    fn judge(&self, candidate: Candidate, compare: Compare) -> Result<Judged, NotTimed> {
        let Self { worker, op, case, budget, force_timing, baseline_fault, .. } = *self;
        let (new, device, store) = (self.baseline_of(&candidate)?, worker.device()?.info(), &worker.store);
        let Candidate { program, kernels, traced } = candidate;

        // Read what is accepted, and remove what an earlier run left pending.
        let old = self.accepted(&new)?.filter(|_| compare == Compare::WithAccepted);
        store.remove_pending_baseline(&case.id, &new.target, &new.plan.facts)?;
        store.remove_pending_timing(&case.id, &device.name)?;
        let is_unchanged =
            !force_timing && old.as_ref().is_some_and(|old| old.value.same_code(&program.plan, &kernels));
        // A file that is read becomes a source of the result, so these two are read only where they can matter.
        let stored_timing =
            if is_unchanged || case.has_host_code() { store.stored_timing(&case.id, &device.name)? } else { None };
        let is_sibling = |it: &Baseline| {
            it.case == case.id && it.target.capability() != new.target.capability() && !it.plan.has_host_steps()
        };
        let has_other_architecture = old.is_none()
            && compare == Compare::WithAccepted
            && !new.plan.has_host_steps()
            && store.baselines()?.iter().any(|it| is_sibling(&it.value));
        let launcher = case.launcher.as_ref().or(case.hosts.first().filter(|_| traced.is_some()));
        let perf_case = PerfCase {
            device,
            budget,
            stopping_rule: timing::stopping_rule(worker, budget.relative),
            work: case.work,
            launcher: launcher.map(|launcher| &*launcher.name),
            pick_note: case.pick_note.as_deref(),
            new: &new,
            old: old.as_ref(),
            is_unchanged,
            baseline_fault,
            has_other_architecture,
            stored_timing: stored_timing.as_ref(),
        };

        let gpu = CaseOnGpu { worker, op, case, candidate: &program, budget };
        let mut measurements = gpu.check_launches()?;
        measurements.launches = measurements.launches.or(traced);
        let decided = loop {
            match decide(&perf_case, &measurements)? {
                Decision::Measure(needed) => gpu.measure(needed, &mut measurements)?,
                Decision::Final(decided) => break *decided,
            }
        };
        Ok(Judged { decided, new, old, plan: program.plan, kernels })
    }
}

/// The baseline that this case would become. `timed` says whether its code has been timed on a GPU.
///
/// `plan` is the case's own, or the one that its host steps were recorded as.
pub(crate) fn baseline_of(
    case: &RecordedCase,
    plan: &Plan,
    kernels: &[Arc<Kernel>],
    budget: &Budget,
    device: &Target,
    timed: bool,
) -> Baseline {
    let target = kernels.iter().map(|kernel| &kernel.target).max().unwrap_or(device);
    let results = case.plan.buffers().filter(|(_, spec)| spec.role.is_result());
    let tolerances = results.map(|(id, spec)| (spec.name.clone(), case.tolerance(id))).collect();
    Baseline::new(&case.id, target, plan, kernels, budget.to_string(), tolerances, timed)
}

/// The digest of the Rust sources that the op's reference may depend on. A baseline keeps it, as it cannot keep
/// closures.
pub(crate) fn expectation_digest(worker: &WorkerState, op: &Op) -> Option<Digest> {
    worker.host_sources().of_op(op.written_at.file()).as_ref().map(Digest::of_json)
}
