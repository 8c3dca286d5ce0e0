//! The tests of one test binary, as its latest run listed them, and which of them must pass.

use super::file_name;
use crate::base::Digest;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

/// The tests that one test binary listed. A report uses it to notice a test that never ran.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SuiteListing {
    pub format: u32,
    pub package: String,
    pub suite: String,
    pub lane: String,
    pub commit: Option<String>,
    /// The package's [`SourceSnapshot`](super::SourceSnapshot) at the time.
    pub snapshot: Digest,
    /// Whether the run had a GPU. A pass on the emulator does not stand in for a missing one on a GPU.
    pub on_gpu: bool,
    pub tests: BTreeMap<String, ListedTest>,
    /// What is wrong with the ops whose tests could not be listed.
    pub invalid: Vec<String>,
    /// The package's other suites, which a plain runner may never start.
    pub other_suites: Vec<String>,
}

/// One test of a listing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListedTest {
    pub need: Need,
    /// Why the machine does not run it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
}

/// Where a test must have a pass, from the least demand to the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Need {
    /// It is skipped, or a named lane did not choose it.
    Nowhere,
    /// In any shard of its lane.
    InLane,
    /// In this folder, since a run here that was no shard chose it.
    Here,
}

impl SuiteListing {
    pub const ENDING: &str = "suite";

    pub(super) fn path_in(&self, folder: &Path) -> PathBuf {
        folder.join(file_name(Digest::of_parts([&self.package, &self.suite]), Self::ENDING))
    }

    /// Goes on needing what the lane needed at this commit, so that rerunning one test excuses no other.
    pub(super) fn keep_needs_of(&mut self, earlier: &Self) {
        if (&self.lane, &self.commit) != (&earlier.lane, &earlier.commit) {
            return;
        }
        for (name, test) in self.tests.iter_mut().filter(|(_, test)| test.skipped.is_none()) {
            test.need = test.need.max(earlier.tests.get(name).map_or(Need::Nowhere, |earlier| earlier.need));
        }
    }
}
