//! Timing a candidate beside its baseline, as often as a verdict needs.

use super::{NotTimed, Options, TimingSession, Verify};
use crate::{
    base::units::Percent,
    measure::{self, Combined, PairedTiming, Timer, TimingOutcome},
};

/// The measurements of one comparison, and what they come to.
#[derive(Clone, Debug)]
pub struct PairedMeasurements {
    pub outcome: TimingOutcome,
    pub measurements: Vec<PairedTiming>,
    /// The position of the one that reports show.
    pub shown: usize,
    pub timer: Timer,
}

/// Measures a session of baseline, control and candidate until [`measure::combine`] has an answer.
///
/// Each measurement after the first is on fresh allocations, since addresses alone can move a time. `verify`
/// applies to the first one, and every one is verified after its samples.
pub(crate) fn compare(
    session: &mut TimingSession,
    verify: Verify,
    budget: Percent,
) -> Result<PairedMeasurements, NotTimed> {
    let (mut measurements, mut timers) = (Vec::new(), Vec::new());
    loop {
        let verify = if measurements.is_empty() { verify } else { Verify::Skip };
        let measured = super::measure(session, Options { verify, ..Options::new(budget) }, measure::compare_paired)?;
        measurements.push(measured.value);
        timers.push(measured.timer);
        match measure::combine(&measurements) {
            Combined::MeasureAgain => session.reallocate()?,
            Combined::Final { outcome, shown } => {
                return Ok(PairedMeasurements { outcome, measurements, shown, timer: timers[shown] });
            }
        }
    }
}
