//! The tasks that describe a worker's device. They ignore their op.

use crate::{
    base::Result,
    case::WorkerState,
    device::{DeviceCapacity, DeviceInfo},
    op::Op,
    worker::protocol::Task,
};
use serde::{Deserialize, Serialize};

/// Loads the driver and describes the device, without creating a context on it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenTask;

impl Task for OpenTask {
    const NAME: &str = "open";
    type Answer = DeviceInfo;

    fn work(&self, worker: &WorkerState, _: &Op) -> Result<Self::Answer> {
        Ok(worker.device()?.info().clone())
    }
}

/// Takes the GPU as for timing, and reads its memory size and peak rates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CapacityTask;

impl Task for CapacityTask {
    const NAME: &str = "capacity";
    type Answer = DeviceCapacity;

    fn work(&self, worker: &WorkerState, _: &Op) -> Result<Self::Answer> {
        worker.device()?.capacity()
    }
}
