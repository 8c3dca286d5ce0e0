//! Describing and compiling the candidates of a shape. It needs no device.

use super::{Entry, event_log::EventLog};
use crate::{
    base::{Digest, Error, ErrorKind, Result, Target, text::list},
    case::WorkerState,
    compile::{Kernel, Toolchain, effective_target},
    device::{Program, program},
    jobs::{
        require_read,
        tools::tune::tasks::{CandidateFailure, CandidateSet, CandidateSets},
    },
    op::{Op, call::CallStep, recorded::RecordedCase},
    plan::{Facts, Plan, Role, Seed, Shape, Step, call::CallArgument},
    project::{language::Language, python::step_code::StepCode, settings},
    timing::buffers_differ,
};
use rayon::prelude::*;
use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

/// The candidates of one shape, each compiled or with the reason why it is not.
pub(crate) struct BuiltCandidates {
    pub set: CandidateSet,
    shape: Shape,
    /// The first candidate that can be described. All are held to its buffers, reference and tolerances.
    first: Shape,
    built: Vec<(Shape, Result<Built>)>,
    /// Set if a candidate has a host step in Python.
    python: Option<StepCode>,
}

/// One candidate that could be described, and its kernels.
struct Built {
    /// Its case, with no data in the buffers.
    case: RecordedCase,
    kernels: Result<Vec<Arc<Kernel>>, CandidateFailure>,
}

/// Compiles the candidates of each shape, and describes them for the command line.
pub(crate) fn all(worker: &WorkerState, op: &Op, shapes: &[Shape], target: &Target, facts: &Facts) -> CandidateSets {
    let (mut launches, mut called, mut modules) = (BTreeMap::new(), BTreeSet::new(), BTreeSet::new());
    let set_at = |shape| {
        let Some(at_shape) = BuiltCandidates::new(worker, op, shape, target, facts)? else { return Ok(None) };
        for Built { case, .. } in at_shape.built.iter().flat_map(|(_, built)| built) {
            for launch in case.plan.launches() {
                launches.entry(launch.source.clone()).or_insert_with(|| Step::Launch(Box::new(launch.clone())));
            }
            called.extend(case.calls().map(|call| call.source.clone()));
        }
        modules.extend(at_shape.python.into_iter().flat_map(|code| code.modules));
        Ok(Some(at_shape.set))
    };
    let sets = shapes.iter().map(set_at).collect();
    let plan = Plan { steps: launches.into_values().collect(), ..Plan::default() };
    let sources = worker.provenance(op, &plan, "compiler").with_sources(called.iter().collect());
    CandidateSets { sets, sources: sources.with_files(Vec::from_iter(modules)).with_file(settings::SETTINGS_FILE) }
}

impl BuiltCandidates {
    /// `None` where the constraints allow no candidate.
    pub(crate) fn new(
        worker: &WorkerState,
        op: &Op,
        shape: &Shape,
        target: &Target,
        facts: &Facts,
    ) -> Result<Option<Self>> {
        let candidates = op.candidates_at(shape)?;
        let cases: Vec<_> =
            candidates.iter().map(|it| op.case_without_data(&shape.with(it), &worker.package, facts)).collect();
        let Some(first) = cases.iter().position(Result::is_ok) else {
            return cases.into_iter().next().transpose().map(|_| None);
        };
        let is_unread = |axis: &&String| cases.iter().flatten().all(|it| it.unread_axes.contains(axis));
        require_read(&shape.axes.iter().map(|(axis, _)| axis).filter(is_unread).cloned().collect::<Vec<_>>())?;
        require_checks(op, &candidates)?;

        let (toolchain, model) = (&worker.toolchain, cases[first].as_ref().map_err(Clone::clone)?);
        let (model, work) = (model.plan.clone(), model.work);
        let plans: Vec<_> = cases.iter().flatten().map(|case| &case.plan).collect();
        let kernels: Vec<_> = plans.par_iter().map(|plan| compile(toolchain, plan, &model, target)).collect();
        let mut kernels = kernels.into_iter().collect::<Result<Vec<_>>>()?.into_iter();
        let mut build = |case| Built { case, kernels: kernels.next().expect("one for each sketch") };
        let built: Vec<_> = candidates.iter().cloned().zip(cases.into_iter().map(|it| it.map(&mut build))).collect();
        let has_python = built.iter().flat_map(|(_, built)| built).any(Built::has_python_step);
        let python = has_python.then(|| StepCode::of_op(&worker.package, op.written_at.file())).transpose()?;
        let set = CandidateSet { digest: digest(toolchain, &built, python.as_ref()), candidates: built.len(), work };
        Ok(Some(Self { set, shape: shape.clone(), first: candidates[first].clone(), built, python }))
    }

    /// The case whose inputs and references all candidates share.
    pub(crate) fn record(&self, worker: &WorkerState, op: &Op, facts: &Facts) -> Result<RecordedCase> {
        op.record(&self.shape.with(&self.first), Seed::DEFAULT, &worker.package, facts)
    }

    /// The candidates that were built, on the buffers of `case`. The others are logged as failed.
    pub(crate) fn entries(
        self,
        worker: &WorkerState,
        case: &RecordedCase,
        failed: &[Shape],
        log: &EventLog,
    ) -> Vec<Entry> {
        let entry = |(candidate, built): (Shape, Result<Built>)| {
            match built.map_err(CandidateFailure::NotBuilt).and_then(|built| built.program(worker, case)) {
                Ok(program) => return Some(Entry { candidate, program }),
                Err(failure) => log.fail(&candidate, failure, None),
            }
            None
        };
        self.built.into_iter().filter(|(candidate, _)| !failed.contains(candidate)).filter_map(entry).collect()
    }
}

impl Built {
    fn has_python_step(&self) -> bool {
        Language::served() == Language::Python && self.case.hosts.iter().any(|host| host.call.is_none())
    }

    fn program(self, worker: &WorkerState, case: &RecordedCase) -> Result<Program, CandidateFailure> {
        let mut plan = self.case.plan;
        for spec in plan.buffers.iter_mut().filter(|spec| spec.role != Role::Scratch) {
            spec.fill = case.plan.buffers.iter().find(|own| own.name == spec.name).and_then(|own| own.fill.clone());
        }
        let program = Program::of_kernels(&plan, &self.kernels?).with_hosts(&self.case.hosts);
        worker
            .device()
            .and_then(|device| program.linked(&worker.toolchain, device.info()))
            .map_err(CandidateFailure::NotBuilt)
    }
}

/// Requires a `check` shape for each candidate. One with none would pass for want of checks, and its results could
/// become the expected ones where no reference runs.
fn require_checks(op: &Op, candidates: &[Shape]) -> Result<()> {
    let checked: HashSet<Shape> = op.checks()?.into_iter().flat_map(|(_, taken)| taken).collect();
    let unchecked: Vec<_> = candidates.iter().filter(|it| !checked.contains(it)).map(|it| format!("`{it}`")).collect();
    if unchecked.is_empty() {
        return Ok(());
    }
    Err(Error::usage(format!("no check shape takes {}, and only a checked candidate can win", list(unchecked, 3)))
        .next("add a .check(…) that the op's constraints allow for each candidate"))
}

/// The outer error is this machine's, such as a missing compiler, and says nothing of the candidate.
fn compile(
    toolchain: &Toolchain,
    plan: &Plan,
    model: &Plan,
    target: &Target,
) -> Result<Result<Vec<Arc<Kernel>>, CandidateFailure>> {
    if let Some(difference) = buffers_differ(model, plan) {
        let error = Error::usage(format!("its buffers differ from the first candidate's: {difference}"));
        return Ok(Err(CandidateFailure::NotBuilt(error.next("let only scratch depend on the knobs"))));
    }
    if let Some(error) = plan.launches().find_map(|launch| effective_target(&launch.source, target).err()) {
        return Ok(Err(CandidateFailure::NotBuilt(error)));
    }
    match plan.validate().and_then(|()| program::kernels(plan, toolchain, target)) {
        Ok(kernels) => Ok(Ok(kernels)),
        Err(error) if error.kind == ErrorKind::Launch => Ok(Err(CandidateFailure::NotLaunched(error))),
        Err(error) if matches!(error.kind, ErrorKind::Compile | ErrorKind::Usage) => {
            Ok(Err(CandidateFailure::NotBuilt(error)))
        }
        Err(error) => Err(error),
    }
}

/// Identifies the knobs, plan and code of every candidate. The order in which they are declared does not count.
fn digest(toolchain: &Toolchain, built: &[(Shape, Result<Built>)], python: Option<&StepCode>) -> Digest {
    let code = |built: &Built| {
        let hashes: Vec<_> = built.kernels.as_ref().ok()?.iter().map(|kernel| kernel.hash).collect();
        let calls = built.case.calls().map(|call| digest_of_call(toolchain, call));
        let steps = python.filter(|_| built.has_python_step()).map(|code| code.digest);
        Some((built.case.plan.digest(), hashes.into_iter().chain(calls).chain(steps).collect::<Vec<_>>()))
    };
    let each =
        built.iter().map(|(candidate, built)| (candidate.sorted().to_string(), built.as_ref().ok().and_then(code)));
    Digest::of_json(&each.collect::<BTreeMap<_, _>>())
}

/// Identifies what a call runs, and its arguments. Files that cannot be read are for the candidate's build to report.
fn digest_of_call(toolchain: &Toolchain, CallStep { source, arguments }: &CallStep) -> Digest {
    let values = arguments.iter().map(|argument| match argument {
        CallArgument::Value(value) => Some(value),
        CallArgument::Stream => None,
    });
    Digest::of_json(&(toolchain.call_digest(source).ok(), values.collect::<Vec<_>>()))
}
