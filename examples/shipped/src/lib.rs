//! A small GPU library, as a project would ship it. It knows nothing of kernelgate.

use cudarc::{
    driver::{CudaFunction, CudaSlice, CudaStream, DriverError, LaunchConfig, PushKernelArg},
    nvrtc::compile_ptx,
};
use std::{error::Error, sync::Arc};

const MAX_BLOCKS: u32 = 1024;

/// Scales vectors to unit length.
pub struct Normaliser {
    /// Threads a block: a multiple of 32.
    pub block: u32,
    /// How often the workspace has had to grow.
    pub workspace_requests: u64,
    sum_squares: CudaFunction,
    rescale: CudaFunction,
    partials: CudaSlice<f32>,
}

impl Normaliser {
    /// Compiles and loads the kernels.
    pub fn new(stream: &Arc<CudaStream>) -> Result<Self, Box<dyn Error>> {
        let module = stream.context().load_module(compile_ptx(include_str!("normalise.cu"))?)?;
        let (sum_squares, rescale) = (module.load_function("sum_squares")?, module.load_function("rescale")?);
        Ok(Self { block: 256, workspace_requests: 0, sum_squares, rescale, partials: stream.alloc_zeros(1)? })
    }

    /// Queues `y = x / |x|`.
    pub fn run(
        &mut self,
        stream: &Arc<CudaStream>,
        x: &CudaSlice<f32>,
        y: &mut CudaSlice<f32>,
    ) -> Result<(), DriverError> {
        assert_eq!(x.len(), y.len());
        let n = i32::try_from(x.len()).expect("a vector has under 2³¹ elements");
        let blocks = n.unsigned_abs().div_ceil(self.block).min(MAX_BLOCKS);
        if self.partials.len() != blocks as usize {
            self.partials = stream.alloc_zeros(blocks as usize)?;
            self.workspace_requests += 1;
        }
        let config = LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (self.block, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: the arguments are those of the kernels, which touch n elements of x and y and a partial a block.
        unsafe {
            stream.launch_builder(&self.sum_squares).arg(x).arg(&mut self.partials).arg(&n).launch(config)?;
            stream.launch_builder(&self.rescale).arg(x).arg(&self.partials).arg(y).arg(&n).launch(config)?;
        }
        Ok(())
    }

    /// The length of the last vector. It waits for the stream.
    pub fn length(&self, stream: &Arc<CudaStream>) -> Result<f32, DriverError> {
        let partials = stream.clone_dtoh(&self.partials)?;
        stream.synchronize()?;
        Ok(partials.into_iter().map(f64::from).sum::<f64>().sqrt() as f32)
    }
}
