//! Joins repeated measurements of one case into one outcome, so that no single one can raise an alarm.

use super::paired::{PairedTiming, TimingOutcome};

const MAX_MEASUREMENTS: usize = 3;

/// Whether the measurements so far are enough.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combined {
    MeasureAgain,
    /// `shown` is the index of the measurement to report.
    Final {
        outcome: TimingOutcome,
        shown: usize,
    },
}

/// Two outcomes of `Over` make a regression. A pass needs more passes than such outcomes. Three measurements with
/// neither are inconclusive.
pub fn combine(measurements: &[PairedTiming]) -> Combined {
    let count = |is: fn(TimingOutcome) -> bool| measurements.iter().filter(|paired| is(paired.finding)).count();
    let (over, passes) = (count(|outcome| outcome == TimingOutcome::Over), count(TimingOutcome::passes));
    match measurements.last() {
        // Whichever measurement tipped the balance is the last.
        Some(last) if over >= 2 || passes > over => {
            Combined::Final { outcome: last.finding, shown: measurements.len() - 1 }
        }
        Some(_) if measurements.len() >= MAX_MEASUREMENTS => {
            let noisy = measurements.iter().rposition(|paired| paired.finding == TimingOutcome::Inconclusive);
            Combined::Final { outcome: TimingOutcome::Inconclusive, shown: noisy.unwrap_or(0) }
        }
        _ => Combined::MeasureAgain,
    }
}
