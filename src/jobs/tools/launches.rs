//! The kernels that an op launches, for `cargo kernelgate mutate`.

use crate::{base::Result, case::WorkerState, jobs::test_kinds::code, op::Op, plan::Source, worker::protocol::Task};
use serde::{Deserialize, Serialize};

/// A kernel by name, with the file and the compiler options that it is built from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LaunchedKernel {
    pub source: Source,
    pub kernel: String,
}

/// Lists each kernel that any of the op's cases launches, once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LaunchesTask;

impl Task for LaunchesTask {
    const NAME: &str = "launches";
    type Answer = Vec<LaunchedKernel>;

    fn work(&self, worker: &WorkerState, op: &Op) -> Result<Self::Answer> {
        // With the device open, the reply names the architecture that they run on.
        worker.device()?;
        let mut all = Vec::new();
        for shape in code::shapes(worker, op)? {
            for launch in worker.outline(op, &shape)?.launches() {
                let launched = LaunchedKernel { source: launch.source.clone(), kernel: launch.kernel.clone() };
                if !all.contains(&launched) {
                    all.push(launched);
                }
            }
        }
        Ok(all)
    }
}
