//! The devices of a run.

use crate::{
    bench::campaign::{grid::Cell, manifest::GpuRecord},
    project::{machine, suites::Suite},
};
use kernelgate::internal::{DeviceChoice, DeviceInfo, OpenTask};
use kernelgate_core::{
    base::Result,
    plan::{OpId, sweep::ArmId},
};

/// A device that a run measures on.
#[derive(Clone, Debug)]
pub struct RunDevice {
    pub choice: DeviceChoice,
    /// `None` where there is no GPU.
    pub gpu: Option<GpuRecord>,
    /// The machine and the number of the GPU, as in `node7:0`.
    pub place: Option<String>,
}

impl RunDevice {
    /// Loads the driver, and leaves the GPU alone. `op` is any of the suite's.
    pub fn open(choice: DeviceChoice, suite: &Suite, op: &OpId) -> Result<Self> {
        let DeviceChoice::Cuda(ordinal) = choice else { return Ok(Self { choice, gpu: None, place: None }) };
        let info: DeviceInfo = suite.worker(choice).ask(op, OpenTask)?;
        let can_time = info.can_time();
        let DeviceInfo { name, target, driver, peak_gbps, .. } = info;
        let gpu = GpuRecord { name, target, driver, memory: None, peak_gbps, peak_gflops: None, copy_gbps: None };
        let gpu = can_time.then_some(gpu);
        Ok(Self { choice, place: gpu.as_ref().map(|_| place(ordinal)), gpu })
    }

    /// What a row is expected to cost here, in seconds.
    pub fn estimated_seconds(&self, cell: &Cell, arm: &ArmId) -> f64 {
        if arm.needs_gpu() && self.gpu.is_none() { 0.0 } else { cell.seconds(arm) }
    }

    pub fn model(&self) -> Option<&String> {
        self.gpu.as_ref().map(|gpu| &gpu.name)
    }
}

/// CUDA numbers only the GPUs that it is shown, so a scheduler can give another GPU the same ordinal.
fn place(ordinal: usize) -> String {
    let shown = std::env::var("CUDA_VISIBLE_DEVICES").unwrap_or_default();
    let own = shown.split(',').nth(ordinal).map(str::trim).filter(|name| !name.is_empty());
    format!("{}:{}", machine::name(), own.map_or(ordinal.to_string(), str::to_owned))
}
