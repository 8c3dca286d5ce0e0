//! What `cargo kernelgate changed` asks a worker about a test, once its fingerprint shows that a closer look is needed.
//! No task here needs a device.

use crate::{
    base::{Digest, Result, Target},
    case::WorkerState,
    op::Op,
    plan::{BufferId, CaseId, Facts, Pattern, Shape},
    results::outcome::TestKind,
    worker::protocol::Task,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

/// Lists shapes that stand for all that the op's `fuzz` tests may draw.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FuzzSampleTask;

impl Task for FuzzSampleTask {
    const NAME: &str = "inspect/fuzz-sample";
    type Answer = Vec<Shape>;

    fn work(&self, _: &WorkerState, op: &Op) -> Result<Self::Answer> {
        super::reach::fuzz_sample(op)
    }
}

/// Tells on which devices the tests of this kind run each shape.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReachTask {
    pub kind: TestKind,
    pub shapes: Vec<Shape>,
}

impl Task for ReachTask {
    const NAME: &str = "inspect/reach";
    type Answer = Vec<Reach>;

    fn work(&self, _: &WorkerState, op: &Op) -> Result<Self::Answer> {
        Ok(self.shapes.iter().map(|shape| super::reach::reach(op, self.kind, shape)).collect())
    }
}

/// Takes the fingerprint of one case, without compiling it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CaseFingerprintTask {
    pub kind: TestKind,
    pub shape: Shape,
}

impl Task for CaseFingerprintTask {
    const NAME: &str = "inspect/case";
    type Answer = super::CaseFingerprint;

    fn work(&self, worker: &WorkerState, op: &Op) -> Result<Self::Answer> {
        Ok(super::describe(worker, op, self.kind, &self.shape)?.1)
    }
}

/// Takes the fingerprints of many cases cheaply: nothing is compiled, and no custom fill is evaluated. The answer is
/// `None` where the op's closure fails.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutlinesTask {
    pub kind: TestKind,
    pub shapes: Vec<Shape>,
}

impl Task for OutlinesTask {
    const NAME: &str = "inspect/outlines";
    type Answer = Vec<Option<super::CaseFingerprint>>;

    fn work(&self, worker: &WorkerState, op: &Op) -> Result<Self::Answer> {
        let facts = Facts::of_profile(&worker.settings.run.profile)?;
        let outline = |shape| super::summarise(op, self.kind, &op.case_without_data(shape, &worker.package, &facts)?);
        Ok(self.shapes.iter().map(outline).map(Result::ok).collect())
    }
}

/// Runs a case's references and predicates on the given inputs, with no kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OraclesTask {
    pub kind: TestKind,
    pub shape: Shape,
    pub inputs: Inputs,
    /// Where the expected values are written, since they are too many for JSON.
    pub values_file: PathBuf,
}

impl Task for OraclesTask {
    const NAME: &str = "inspect/judge";
    type Answer = OracleResults;

    fn work(&self, worker: &WorkerState, op: &Op) -> Result<Self::Answer> {
        super::oracles::run(worker, op, self.kind, &self.shape, &self.inputs, &self.values_file)
    }
}

/// Compiles a test's kernels for every architecture.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CodeHashesTask {
    pub kind: TestKind,
    pub shape: Shape,
}

impl Task for CodeHashesTask {
    const NAME: &str = "inspect/code";
    type Answer = CodeByArchitecture;

    fn work(&self, worker: &WorkerState, op: &Op) -> Result<Self::Answer> {
        super::architectures::code(worker, op, &super::shapes(worker, op, self.kind, &self.shape)?)
    }
}

/// Where a shape is tested, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reach {
    NotListed,
    /// It is listed, and the op's constraints leave it out.
    Excluded,
    GpuOnly,
    /// On the emulator too, which finds faults that a GPU lets pass.
    Everywhere,
}

/// All that random inputs depend on. Two revisions that are given the same see the same data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inputs {
    pub case: CaseId,
    /// A name and a fill, to replace those of each of these buffers.
    pub buffers: Vec<(BufferId, String, Option<Pattern>)>,
}

/// What a case's references expect, and what its predicates refuse.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OracleResults {
    /// Their values follow one another in the task's `values_file`, as little-endian 64-bit words: an integer output's
    /// bits, or else an `f64`.
    pub outputs: Vec<ExpectedOutput>,
    /// The made-up results, such as "all zeros", that a predicate refuses.
    pub refused: BTreeSet<String>,
}

/// One output's part of the values file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExpectedOutput {
    pub name: String,
    pub values: usize,
    /// The index of each value, ascending, where the output is checked on samples.
    pub indices: Option<Vec<usize>>,
}

/// For each architecture, every kernel that a test launches there, by name, with the hash of each of its builds.
/// A build that fails has none.
pub(crate) type CodeByArchitecture = BTreeMap<Target, BTreeMap<String, Vec<Option<Digest>>>>;
