//! A GPU's memory and peak rates.

use crate::base::units::Bytes;
use serde::{Deserialize, Serialize};

/// The memory and peak rates of a GPU, by which a benchmark skips cells that cannot fit and draws its roofline.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceCapacity {
    /// With our context on the GPU, and none of a case's buffers.
    pub free_bytes: Bytes,
    pub total_bytes: Bytes,
    /// The memory bandwidth that its clock and bus allow.
    pub peak_gbps: Option<f64>,
    /// In `f32` multiply-adds at its highest clock, without tensor cores.
    pub peak_gflops: Option<f64>,
}

/// The peak `f32` rate. `None` for an architecture whose number of FP32 lanes is not known here.
pub(crate) fn peak_gflops(capability: u32, multiprocessors: usize, kilohertz: usize) -> Option<f64> {
    let lanes = match capability {
        70..=80 => 64,
        86..=129 => 128,
        _ => return None,
    };
    Some((2 * lanes * multiprocessors * kilohertz) as f64 / 1e6).filter(|peak| *peak > 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn peaks_are_those_of_the_data_sheets() {
        let teraflops = |capability, multiprocessors, megahertz: usize| {
            peak_gflops(capability, multiprocessors, megahertz * 1000).map(|peak| (peak / 100.0).round() / 10.0)
        };
        assert_eq!((teraflops(80, 108, 1410), teraflops(90, 132, 1980)), (Some(19.5), Some(66.9)));
        assert_eq!((teraflops(130, 100, 2000), teraflops(90, 132, 0)), (None, None));
    }
}
