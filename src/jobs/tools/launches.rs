//! The kernels that an op launches, for `cargo kernelgate mutate`.

use crate::{base::Result, case::WorkerState, jobs::test_kinds::code, op::Op, plan::Source};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LaunchedKernel {
    pub source: Source,
    pub kernel: String,
}

/// Each kernel that any of the op's cases launches, once.
pub fn work(worker: &WorkerState, op: &Op) -> Result<Vec<LaunchedKernel>> {
    // The reply then tells which architecture they run on.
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
