//! The series of comparisons that `calibrate` runs in one process.

use crate::{base::units::Percent, plan::Shape};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The candidate of a series, whose true difference from the baseline is known.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Candidate {
    /// The same code, built and loaded apart.
    Equal,
    /// That, with this much more work.
    Slower(Percent),
    /// The op at another shape with the same buffers.
    At(Shape),
}

/// Repeated comparisons of one candidate with the baseline, from which error rates are counted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series {
    pub candidate: Candidate,
    /// Replaces the case's own.
    pub budget: Option<Percent>,
    pub runs: usize,
    /// No run starts after this long.
    pub time: Duration,
    /// Ends the series at a run that does not pass.
    pub until_alarm: bool,
    /// Rounds to record afterwards, with no verdict.
    pub recorded_rounds: usize,
}
