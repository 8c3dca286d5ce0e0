//! How far a run is.

use crate::output::clock::roughly;
use serde::{Deserialize, Serialize};
use std::fmt;

/// The state and the row counts of a run, or of all the shards that share a folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub state: State,
    /// Rows of the campaign's requests that the log holds.
    pub done: usize,
    pub total: usize,
    pub seconds_left: Option<f64>,
    /// The cell that is being measured.
    pub current: Option<String>,
    /// Why the last run failed, or was refused.
    pub error: Option<String>,
}

/// The state of a run. Where shards differ, the one that is listed last here stands for all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Finished,
    /// Rows are missing: the last run was stopped, or an earlier one was and the last had another grid.
    Stopped,
    /// Its process died before it could record an end.
    Killed,
    Failed,
    /// Building the tests, and listing the cells.
    #[default]
    Preparing,
    Running,
}

impl Progress {
    pub(super) fn beside(self, other: Self) -> Self {
        Self {
            state: self.state.max(other.state),
            done: self.done.saturating_add(other.done),
            total: self.total.saturating_add(other.total),
            seconds_left: self.seconds_left.into_iter().chain(other.seconds_left).reduce(f64::max),
            current: self.current.or(other.current),
            error: self.error.or(other.error),
        }
    }
}

impl State {
    pub fn is_running(self) -> bool {
        self >= Self::Preparing
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// As in "running, 12 of 80 rows, about 3 min left".
impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.state.fmt(f)?;
        if self.total > 0 {
            write!(f, ", {} of {} rows", self.done, self.total)?;
        }
        self.seconds_left.map_or(Ok(()), |seconds| write!(f, ", about {} left", roughly(seconds)))
    }
}
