//! What `cargo kernelgate changed` asks a worker about a test, once its fingerprint shows that a closer look is needed.
//! No question needs a device.

use crate::{
    base::{Digest, Target},
    plan::{BufferId, CaseId, Pattern, Shape},
    store::outcome::TestKind,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Question {
    /// Answers shapes that stand for all that the op's `fuzz` tests may draw.
    FuzzSample,
    /// Answers the [`Reach`] of each shape.
    Reach { kind: TestKind, shapes: Vec<Shape> },
    /// Answers the `CasePrint` of one shape, with no machine code.
    Case { kind: TestKind, shape: Shape },
    /// Runs the case's references and predicates, and answers a [`Judgement`].
    Judge { kind: TestKind, shape: Shape, inputs: Inputs, values_file: PathBuf },
    /// Answers the test's [`CodeByArchitecture`].
    Code { kind: TestKind, shape: Shape },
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
pub struct Judgement {
    /// Their values follow one another in the question's file, as little-endian 64-bit words: an integer output's
    /// bits, or else an `f64`.
    pub outputs: Vec<ExpectedOutput>,
    /// The made-up results, such as "all zeros", that a predicate refuses.
    pub refused: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExpectedOutput {
    pub name: String,
    pub values: usize,
    /// The index of each value, ascending, where the output is checked on samples.
    pub indices: Option<Vec<usize>>,
}

/// For each architecture, every kernel that a test launches there, by name, with the hash of each of its builds.
/// A build that fails has none.
pub type CodeByArchitecture = BTreeMap<Target, BTreeMap<String, Vec<Option<Digest>>>>;
