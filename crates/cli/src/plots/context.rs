//! What figures need to know beyond a campaign's rows.

use super::Rate;
use crate::bench::campaign::{Manifest, manifest::GpuRecord};
use kernelgate_core::plan::CaseId;
use std::collections::BTreeMap;

/// The GPUs' limits, the excluded shapes and the warnings of a campaign, and the user's choices.
#[derive(Clone, Debug, Default)]
pub struct PlotContext {
    /// The shapes that an op's constraints leave out, each with its package.
    pub undefined: Vec<(String, CaseId)>,
    /// By device model.
    pub roofs: BTreeMap<String, Roofs>,
    /// These replace any device's own.
    pub given_roofs: Roofs,
    /// The unit of throughput, for each op that has its work model.
    pub rate: Option<Rate>,
    /// What casts doubt on all the rows. A figure travels alone, so each says it.
    pub caveats: Vec<String>,
}

/// A GPU's limits.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Roofs {
    pub peak_gbps: Option<f64>,
    /// The bandwidth of a measured copy on the GPU.
    pub copy_gbps: Option<f64>,
    /// Without tensor cores.
    pub f32_gflops: Option<f64>,
    /// For whatever type and units the ops use, which only their author knows.
    pub peak_gflops: Option<f64>,
}

impl PlotContext {
    pub fn of(manifest: &Manifest) -> Self {
        let undefined = manifest.excluded.iter().flat_map(|it| {
            it.shapes.iter().map(|shape| (it.package.clone(), CaseId { op: it.op.clone(), shape: shape.clone() }))
        });
        let roofs = |gpu: &GpuRecord| {
            let peak_gbps = manifest.peak_gbps_of(&gpu.name);
            (
                gpu.name.clone(),
                Roofs { peak_gbps, copy_gbps: gpu.copy_gbps, f32_gflops: gpu.peak_gflops, peak_gflops: None },
            )
        };
        let (roofs, caveats) = (manifest.gpus.iter().map(roofs).collect(), manifest.caveats());
        Self { undefined: undefined.collect(), roofs, caveats, ..Self::default() }
    }

    pub(super) fn roofs(&self, device: Option<&str>) -> Roofs {
        let own = device.and_then(|device| self.roofs.get(device)).copied().unwrap_or_default();
        let choose = |roof: fn(Roofs) -> Option<f64>| {
            roof(self.given_roofs).or(roof(own)).filter(|limit| (1e-9..1e18).contains(limit))
        };
        Roofs {
            peak_gbps: choose(|roofs| roofs.peak_gbps),
            copy_gbps: choose(|roofs| roofs.copy_gbps),
            f32_gflops: choose(|roofs| roofs.f32_gflops),
            peak_gflops: choose(|roofs| roofs.peak_gflops),
        }
    }
}
