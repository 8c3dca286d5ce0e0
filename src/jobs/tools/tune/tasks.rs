//! What the tuner asks of a worker, and what it hears back.

use crate::{
    base::{
        Digest, Error, Result, Target,
        units::{Micros, Percent},
    },
    case::WorkerState,
    device::{DeviceInfo, FaultKind},
    measure::{
        self, Timer,
        selection::{Rank, Search},
    },
    op::Op,
    plan::{Facts, Shape, Work},
    results::finding::Finding,
    store::Provenance,
    worker::protocol::Task,
};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// Expands each of these texts into shapes, or with none each of the op's `.tune(…)`. The answer is `None` for an op
/// with no candidates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TuneShapesTask(pub Vec<String>);

impl Task for TuneShapesTask {
    const NAME: &str = "tune/shapes";
    type Answer = Option<Vec<Vec<Shape>>>;

    fn work(&self, _: &WorkerState, op: &Op) -> Result<Self::Answer> {
        op.tuning.is_declared().then(|| super::shapes(op, &self.0)).transpose()
    }
}

/// Describes the GPU that would be tuned for, without running anything on it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TuneGpuTask;

impl Task for TuneGpuTask {
    const NAME: &str = "tune/card";
    type Answer = (DeviceInfo, Facts);

    fn work(&self, worker: &WorkerState, _: &Op) -> Result<Self::Answer> {
        Ok((worker.device()?.info().clone(), super::gpu_facts(worker)?))
    }
}

/// Compiles each shape's candidates for a GPU model. It opens no device.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CandidateSetsTask {
    pub shapes: Vec<Shape>,
    pub target: Target,
    pub facts: Facts,
}

impl Task for CandidateSetsTask {
    const NAME: &str = "tune/fields";
    type Answer = CandidateSets;

    fn work(&self, worker: &WorkerState, op: &Op) -> Result<Self::Answer> {
        Ok(super::candidates::all(worker, op, &self.shapes, &self.target, &self.facts))
    }
}

/// The candidates of several shapes, compiled for one GPU model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CandidateSets {
    /// One for each shape. `None` where the constraints allow no candidate.
    #[serde(rename = "fields")]
    pub sets: Vec<Result<Option<CandidateSet>, Error>>,
    /// The files that they were made from.
    pub sources: Provenance,
}

/// The candidates of one shape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CandidateSet {
    /// Covers each candidate's knobs, plan and machine code, and the source of its calls and of its steps in Python.
    pub digest: Digest,
    pub candidates: usize,
    pub work: Work,
}

/// One attempt at finding the fastest candidate for a shape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TuneAttempt {
    pub shape: Shape,
    /// The digest that the [`CandidateSet`] is expected to have.
    #[serde(rename = "field")]
    pub set_digest: Digest,
    pub search: Search,
    pub precision: Percent,
    /// The file that [`TuneEvent`]s are added to as they happen, a JSON line each. It outlives a worker that dies.
    #[serde(rename = "trail")]
    pub event_log: PathBuf,
    pub known: PriorResults,
    /// Times one sample at a time, so that a fault while timing has a culprit.
    pub one_by_one: bool,
}

impl Task for TuneAttempt {
    const NAME: &str = "tune/race";
    /// `None` if the attempt must be repeated because of something in its event log.
    type Answer = Option<TuneResult>;

    fn work(&self, worker: &WorkerState, op: &Op) -> Result<Self::Answer> {
        super::run(worker, op, self)
    }
}

/// What earlier attempts have shown of the candidates.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PriorResults {
    pub failed: Vec<Shape>,
    /// They have passed the op's `check` shapes.
    pub checked: Vec<Shape>,
    /// They may be to blame for a fault. Each is verified before any unverified one has run.
    pub suspects: Vec<Shape>,
    /// Each time that a candidate stopped on tightly placed buffers.
    #[serde(default)]
    pub tight_stops: Vec<TightStop>,
    /// Whether a worker has sent [`TuneEvent::NeedsFullAlignment`].
    #[serde(default)]
    pub fully_aligned: bool,
}

/// One line of an attempt's event log, from which the command line shows progress and learns what crashed a worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TuneEvent {
    /// What has the GPU from now on: one candidate, or several.
    Running(Option<Shape>),
    Phase(Phase),
    /// A candidate is sampled no further. `behind` is its distance from the leader.
    #[serde(rename = "left")]
    Ranked {
        candidate: Shape,
        #[serde(rename = "placing")]
        rank: Rank,
        behind: Percent,
    },
    Checked(Shape),
    /// `check` is the op's own shape at which it failed, which rules it out everywhere.
    Failed {
        candidate: Shape,
        #[serde(rename = "setback")]
        cause: CandidateFailure,
        check: Option<Shape>,
    },
    StoppedOnTightBuffers(TightStop),
    /// What a test binary of the first release sends in place of `StoppedOnTightBuffers`.
    NeedsFullAlignment,
}

/// A check that ended with [`retry_fully_aligned`](crate::results::case_report::CaseReport::retry_fully_aligned).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TightStop {
    /// The shape of the check, with the candidate's knobs.
    pub shape: Shape,
    pub findings: Vec<Finding>,
}

/// The part of an attempt that is under way: sampling the candidates, checking the best, or timing the winner again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    #[serde(rename = "racing")]
    Sampling,
    Checking,
    Auditing,
}

/// Why a candidate is ruled out.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CandidateFailure {
    NotBuilt(Error),
    NotLaunched(Error),
    Found(Vec<Finding>),
}

impl CandidateFailure {
    /// The kind of fault that stopped the candidate, if the first thing found is one.
    pub fn fault_kind(&self) -> Option<FaultKind> {
        let Self::Found(findings) = self else { return None };
        let Finding::Fault(fault) = findings.first()? else { return None };
        Some(fault.kind)
    }
}

/// The ranking that a finished attempt gives.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TuneResult {
    /// The winner, and then the others that did not fail, from the fastest.
    #[serde(rename = "placings")]
    pub ranking: Vec<(Shape, Rank)>,
    pub timer: Option<Timer>,
    pub audit: Option<Remeasured>,
    /// On the GPU, and the part of that in which samples were taken.
    pub seconds: f64,
    pub sampling_seconds: f64,
}

/// The winner on fresh allocations.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Remeasured {
    pub time: Micros,
    pub timer: Timer,
    /// What a `perf` test makes of the winner with the runner-up for its baseline, and how much slower that one was.
    pub beside_runner_up: Option<(measure::TimingOutcome, Percent)>,
}
