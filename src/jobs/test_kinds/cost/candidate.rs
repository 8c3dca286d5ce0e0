//! Today's code of one case, ready to be counted and compared with a baseline.

use crate::{
    base::{Error, Result, Target},
    case::{WorkerState, counting},
    compile::Kernel,
    cost::{comparison::CostChange, counted::CountedPlan},
    device::{Device, Fault, emulator::Emulator, program},
    jobs::recording,
    op::{Op, recorded::RecordedCase},
    plan::{Facts, Plan, Seed, Shape, machine_of_profile, shape::AxisValue},
    store::{
        Baseline, Store,
        baseline::{BaselineKind, portable_ptx},
    },
    timing::buffers_differ,
};
use std::sync::Arc;

/// A case, and the baseline that its code would become.
pub(crate) struct Candidate<'a> {
    worker: &'a WorkerState,
    op: &'a Op,
    case: &'a RecordedCase,
    pub baseline: Baseline,
    pub kernels: Vec<Arc<Kernel>>,
    /// For each launch, as it is stored and as it was compiled.
    pub ptx: Vec<Arc<str>>,
    compiled: Vec<Arc<str>>,
}

/// Why a cost was not compared.
pub(crate) enum NotCompared {
    /// The baseline cannot be counted on this case, for this reason.
    Baseline(String),
    /// Today's code faults.
    Fault(Fault),
    Error(Error),
}

impl From<Error> for NotCompared {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl NotCompared {
    /// A note for a report that goes on without the cost.
    pub(crate) fn note(&self) -> String {
        let why = match self {
            Self::Baseline(why) => why,
            Self::Fault(fault) => &fault.detail,
            Self::Error(error) => &error.cause,
        };
        format!("it has no cost, as {}", why.lines().next().unwrap_or_default())
    }
}

/// The case as a `cost` test sees it, which is with the profile's facts even beside a GPU.
pub(crate) fn record(worker: &WorkerState, op: &Op, shape: &Shape) -> Result<RecordedCase> {
    op.record(shape, Seed::DEFAULT, &worker.package, &Facts::of_profile(&worker.settings.run.profile)?)
}

/// The architecture that a `cost` test compiles for.
pub(crate) fn target(worker: &WorkerState) -> Target {
    Emulator::new(&worker.settings).info().target.clone()
}

/// The PTX of each launch, as a baseline stores it.
pub(crate) fn ptx_of(worker: &WorkerState, plan: &Plan, target: &Target) -> Result<Vec<Arc<str>>> {
    let mut made: Vec<(Arc<str>, Arc<str>)> = Vec::new();
    for text in compiled_ptx(worker, plan, target)? {
        let earlier = made.iter().find(|(other, _)| Arc::ptr_eq(other, &text)).map(|(_, portable)| portable.clone());
        let portable = earlier.unwrap_or_else(|| portable_ptx(&text, &worker.package));
        made.push((text, portable));
    }
    Ok(made.into_iter().map(|(_, portable)| portable).collect())
}

/// The same with the paths of this machine, so that findings name files that are there.
fn compiled_ptx(worker: &WorkerState, plan: &Plan, target: &Target) -> Result<Vec<Arc<str>>> {
    plan.launches().map(|launch| Ok(worker.toolchain.ptx(&launch.source, &launch.kernel, target)?.text)).collect()
}

/// The launches that a case makes.
fn launch_plan(worker: &WorkerState, op: &Op, case: &RecordedCase, gpu: &Target) -> Result<Plan> {
    let Some(host) = case.hosts.first() else { return Ok(case.plan.clone()) };
    recording::record(worker, op, case, gpu)?.plan.map_err(|why| {
        Error::unavailable(format!("the launches of the host code `{}` are not known: {why}", host.name))
            .next("hold this op with .perf(…), which times host code on a GPU")
    })
}

impl<'a> Candidate<'a> {
    /// Compiles the case. The baseline's `budget` is left empty.
    pub(crate) fn compile(worker: &'a WorkerState, op: &'a Op, case: &'a RecordedCase, gpu: &Target) -> Result<Self> {
        let plan = launch_plan(worker, op, case, gpu)?;
        plan.validate()?;
        let (kernels, ptx) = (program::kernels(&plan, &worker.toolchain, gpu)?, ptx_of(worker, &plan, gpu)?);
        let target = kernels.iter().map(|kernel| &kernel.target).max().unwrap_or(gpu);
        let baseline = Baseline::new(&case.id, target, &plan, &kernels, String::new(), Default::default(), false);
        let baseline = Baseline { kind: BaselineKind::Counted, ..baseline }.with_ptx(&ptx);
        Ok(Self { worker, op, case, baseline, kernels, ptx, compiled: compiled_ptx(worker, &plan, gpu)? })
    }

    pub(crate) fn count(&self) -> Result<Result<CountedPlan, Fault>> {
        counting::count(self.worker, self.op, self.case, &self.baseline, &self.compiled)
    }

    /// Counts a baseline of `store` and today's code, on the same inputs.
    pub(crate) fn compare(&self, old: &Baseline, store: &Store) -> Result<CostChange, NotCompared> {
        if old.kernels.iter().any(|kernel| kernel.ptx.is_none()) || old.plan.has_host_steps() {
            return Err(NotCompared::Baseline("its baseline holds no PTX".to_owned()));
        }
        if let Some(difference) = buffers_differ(&old.plan, &self.baseline.plan) {
            return Err(NotCompared::Baseline(format!("its buffers differ from the baseline's: {difference}")));
        }
        let new = self.count()?.map_err(NotCompared::Fault)?;
        let does_not_run = |why: String| NotCompared::Baseline(format!("its baseline does not run: {why}"));
        let old = counting::count(self.worker, self.op, self.case, old, &store.ptx(old)?);
        let old = old.map_err(|error| does_not_run(error.cause))?.map_err(|fault| does_not_run(fault.detail))?;
        let machine = machine_of_profile(&self.worker.settings.run.profile)?;
        Ok(CostChange::between_grids(&old, &new, &machine, |launch| self.grid_may_grow(launch)))
    }

    /// Whether a launch has more blocks when some size of the shape is larger, or that cannot be told without running
    /// host code.
    fn grid_may_grow(&self, launch: usize) -> bool {
        const GROWTH: usize = 4;
        let RecordedCase { id, package, device, plan, hosts, .. } = self.case;
        let grids = |plan: &Plan| (plan.launches().count(), plan.launches().nth(launch).map(|step| step.grid));
        let differs = |axis: usize| {
            let mut larger = id.shape.clone();
            let AxisValue::Size(size) = &mut larger.axes[axis].1 else { return false };
            *size = size.saturating_mul(GROWTH);
            self.op.plan_only(&larger, package, device).map_or(true, |other| grids(&other) != grids(plan))
        };
        !hosts.is_empty() || (0..id.shape.axes.len()).any(differs)
    }
}

/// How the cost of a case differs from that of a baseline in `store`, or a note that says why that is not known. It
/// is for reports that the cost only explains.
pub(crate) fn cost_change(
    worker: &WorkerState,
    op: &Op,
    case: &RecordedCase,
    old: &Baseline,
    store: &Store,
) -> Result<CostChange, String> {
    let compared = || Candidate::compile(worker, op, case, &old.target)?.compare(old, store);
    compared().map_err(|why| why.note())
}
