//! Two times of one problem, and what their difference is worth.

use super::{
    noise::DEVIATIONS,
    side::{CellId, RowTime},
};
use kernelgate_core::{
    base::units::{Micros, Percent},
    plan::sweep::ArmId,
};
use serde::Serialize;
use std::fmt;

/// A vendor library that moves by more than this says that the machine changed.
pub const CONTROL_LIMIT: Percent = Percent(5.0);
/// Where the noise is not known, only a larger change is believed.
pub const PLAIN_CHANGE: Percent = Percent(25.0);
/// A smaller difference is none, as in the gate.
const FLOOR: Micros = Micros(0.1);

/// One row of each side, with the change between their times and the noise that it must exceed.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Pair {
    /// The cell, as the first side has it.
    #[serde(flatten)]
    pub cell: CellId,
    pub arms: [ArmId; 2],
    /// The medians over each row's processes: as measured, also where the pair is rescaled.
    pub times: [Micros; 2],
    pub change: Percent,
    /// How far `change` could move between two runs of equal code.
    pub margin: Percent,
    pub finding: PairOutcome,
    /// Each side's batch, where they differ and `change` is of the time per item.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rescaled: Option<[usize; 2]>,
    /// The change of the cell's vendor arm; of several, the one that moved most.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub control: Option<Percent>,
    pub control_moved: bool,
    pub verified: bool,
    /// Whether a side has too few samples for `margin` to mean anything.
    pub few_samples: bool,
    /// Whether a side has too few reruns, so that `margin` rests on an assumed scatter between processes.
    pub noise_assumed: bool,
    /// Whether they were timed in two ways: with different steps, or one arm by two timers or as two functions.
    pub clocks_differ: bool,
}

/// How the second side's time compares with the first's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum PairOutcome {
    Slower,
    Faster,
    /// Past the threshold, and within the noise.
    Unclear,
    Same,
}

impl Pair {
    pub(super) fn new(
        cell: &CellId,
        arms: [&ArmId; 2],
        [a, b]: [&RowTime; 2],
        rescaled: Option<[usize; 2]>,
        threshold: Percent,
    ) -> Self {
        let scale = match (rescaled, a.items.zip(b.items)) {
            (None, _) => 1.0,
            (_, Some((first, second))) if first.min(second) > 0 && first != second => first as f64 / second as f64,
            (Some([first, second]), _) => first as f64 / second as f64,
        };
        let (ratio, margin) = (b.median.0 * scale / a.median.0, DEVIATIONS * a.error.hypot(b.error));
        let (change, few_samples) = (Percent::from_ratio(ratio), a.has_few_samples || b.has_few_samples);
        let finding = if change.0.abs() <= threshold.0 || (b.median.0 * scale - a.median.0).abs() <= FLOOR.0 {
            PairOutcome::Same
        } else if ratio.ln().abs() <= margin || (few_samples && ratio.ln().abs() <= PLAIN_CHANGE.fraction().ln_1p()) {
            PairOutcome::Unclear
        } else if ratio > 1.0 {
            PairOutcome::Slower
        } else {
            PairOutcome::Faster
        };
        Self {
            cell: cell.clone(),
            arms: arms.map(ArmId::clone),
            times: [a.median, b.median],
            change,
            margin: Percent(100.0 * margin * ratio),
            finding,
            rescaled,
            control: None,
            control_moved: false,
            verified: a.verified && b.verified,
            few_samples,
            noise_assumed: a.is_error_assumed || b.is_error_assumed,
            clocks_differ: a.steps != b.steps || (arms[0] == arms[1] && a.clock != b.clock),
        }
    }

    pub(super) fn with_control(self, control: Option<Percent>) -> Self {
        // The CPU does not share the GPU's troubles.
        let control = control.filter(|_| self.arms.iter().any(ArmId::needs_gpu));
        Self { control, control_moved: control.is_some_and(|moved| moved.0.abs() > CONTROL_LIMIT.0), ..self }
    }

    /// What a reader must know beside the figures.
    pub fn remarks(&self) -> Vec<String> {
        let remarks = [
            self.rescaled.map(|[first, second]| format!("rescaled: per item, at batches of {first} and {second}")),
            self.control.filter(|_| self.control_moved).map(|moved| format!("control moved {moved:+}")),
            (!self.verified).then(|| "unverified".to_owned()),
            self.few_samples.then(|| "too few samples to know the noise".to_owned()),
            (self.noise_assumed && !self.few_samples).then(|| "too few reruns, so the noise is assumed".to_owned()),
            self.clocks_differ.then(|| "timed in different ways".to_owned()),
        ];
        remarks.into_iter().flatten().collect()
    }
}

impl fmt::Display for PairOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Slower => "slower",
            Self::Faster => "faster",
            Self::Unclear => "unclear",
            Self::Same => "same",
        })
    }
}
