//! The unit in which an op's throughput is drawn.

use super::{PlotData, trusted};
use kernelgate::internal::Measurement;

/// From this many operations a byte, an op is taken to be about arithmetic rather than memory.
const COMPUTE_BOUND: f64 = 4.0;

/// A unit of throughput.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Rate {
    /// GB/s, from `case.bytes`
    Bytes,
    /// GFLOP/s, from `case.flops`
    Flops,
    /// Items a second, from `case.items`
    Items,
    /// Problems a second, which needs no work model
    #[default]
    Problems,
}

impl Rate {
    pub(super) fn choose(data: &PlotData, wanted: Option<Self>) -> Self {
        let rows = || data.all_series().flat_map(|series| series.values()).flat_map(|batches| batches.values());
        let measurements = || rows().filter_map(|row| trusted(row));
        let intensity = |it: &Measurement| Some(it.work.flops? as f64 / it.work.bytes? as f64);
        let is_compute_bound = measurements().filter_map(intensity).any(|intensity| intensity >= COMPUTE_BOUND);
        let choices = wanted.into_iter().chain(is_compute_bound.then_some(Self::Flops));
        let is_known = |rate: &Self| measurements().any(|it| rate.of(it, 1).is_some_and(|value| value > 0.0));
        choices.chain([Self::Bytes, Self::Flops, Self::Items]).find(is_known).unwrap_or_default()
    }

    pub(super) fn of(self, measurement: &Measurement, batch: usize) -> Option<f64> {
        match self {
            Self::Bytes => measurement.throughput().gb_per_s,
            Self::Flops => measurement.throughput().gflop_per_s,
            Self::Items => measurement.throughput().items_per_s,
            Self::Problems => Some(batch as f64 * 1e6 / measurement.time.0),
        }
    }

    pub fn unit(self) -> &'static str {
        match self {
            Self::Bytes => "GB/s",
            Self::Flops => "GFLOP/s",
            Self::Items => "items/s",
            Self::Problems => "problems/s",
        }
    }
}
