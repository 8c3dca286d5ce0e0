//! Runs under way, as another process sees them.

use super::TuningSubject;
use crate::{
    bench::{
        run_files::RunFiles,
        tuning::{Tier, record::CandidateResult},
    },
    project::workspace::Member,
};
use kernelgate::internal::Package;
use kernelgate_core::{
    base::{Result, units::Percent},
    plan::Shape,
};
use serde::{Deserialize, Serialize};
use std::{
    cmp::Reverse,
    path::{Path, PathBuf},
};

pub use kernelgate::internal::Phase;

/// The state that a tuning run publishes while it goes on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LiveRun {
    pub format: u32,
    pub state: RunState,
    pub tier: Tier,
    /// In seconds since 1970.
    pub started: u64,
    /// Cells.
    pub done: usize,
    pub total: usize,
    pub seconds_left: f64,
    /// The GPUs at work.
    #[serde(rename = "lanes")]
    pub devices: Vec<DeviceProgress>,
    /// Candidates that were dropped or failed so far.
    pub eliminated: usize,
    /// The last of those, newest first.
    pub eliminations: Vec<Elimination>,
}

/// Whether a tuning run is still going on, and if not how it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunState {
    Running,
    Finished,
    /// Its process ended early. The same command resumes it.
    Stopped,
}

/// The cell that one GPU is tuning, and how far it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceProgress {
    /// The CUDA ordinal.
    pub gpu: usize,
    pub subject: TuningSubject,
    pub shape: Shape,
    pub phase: Phase,
    pub candidates: usize,
    /// How many candidates have not been eliminated.
    pub left: usize,
}

/// A candidate that was dropped as too slow, or that failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Elimination {
    pub subject: TuningSubject,
    pub shape: Shape,
    pub candidate: Shape,
    #[serde(rename = "fate")]
    pub result: CandidateResult,
    /// For one that was dropped: after how many samples, and how much slower than the leader it was.
    pub samples: usize,
    pub behind: Option<Percent>,
}

/// The runs under way in these packages' workspace, and the last that ended, newest first.
pub fn live(members: &[Member]) -> Result<Vec<LiveRun>> {
    let folders = members.first().map_or(Vec::new(), |member| LiveRun::folders(&member.package));
    let mut runs: Vec<_> = folders.iter().filter_map(|folder| LiveRun::read(folder)).collect();
    runs.sort_by_key(|run| (run.state != RunState::Running, Reverse(run.started)));
    runs.truncate(runs.iter().filter(|run| run.state == RunState::Running).count() + 1);
    Ok(runs)
}

/// Each run has a folder, with its state and a lock that it holds while it lives.
impl LiveRun {
    pub const FORMAT: u32 = 1;

    pub fn files(folder: &Path) -> RunFiles {
        RunFiles::new(folder, "run")
    }

    pub fn home(package: &Package) -> PathBuf {
        package.output_folder().join("tuning/runs")
    }

    pub fn folders(package: &Package) -> Vec<PathBuf> {
        std::fs::read_dir(Self::home(package)).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
    }

    /// `None` for a run that is just starting, or that another version made.
    pub fn read(folder: &Path) -> Option<Self> {
        let (mut run, is_alive) = Self::files(folder).read::<Self>()?;
        if run.state == RunState::Running && !is_alive {
            (run.state, run.devices) = (RunState::Stopped, Vec::new());
        }
        (run.format == Self::FORMAT).then_some(run)
    }
}
