//! Commands captured once and replayed as a CUDA graph.

use super::{Result, Status, Stream, api, is_lost};
use cudarc_driver::driver::sys;
use std::ptr;

/// An executable CUDA graph.
#[derive(Debug)]
pub(crate) struct Graph(sys::CUgraphExec);

impl Graph {
    /// Takes what `queue` puts on the stream, none of which runs.
    pub(crate) fn capture<E: From<Status>>(
        stream: Stream,
        queue: impl FnOnce() -> std::result::Result<(), E>,
    ) -> std::result::Result<Self, E> {
        let (mut graph, mut executable) = (ptr::null_mut(), ptr::null_mut());
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: the stream is live.
        unsafe { call!(cuStreamBeginCapture_v2(stream.0, mode)) }?;
        let queued = queue();
        // SAFETY: the pointers are to live handles, and an executable graph does not need its source afterwards.
        let made = unsafe {
            call!(cuStreamEndCapture(stream.0, &mut graph)).and_then(|()| {
                let made = call!(cuGraphInstantiateWithFlags(&mut executable, graph, 0));
                api().cuGraphDestroy(graph);
                made.map(|()| Self(executable))
            })
        };
        queued.and(made.map_err(E::from))
    }

    pub(crate) fn launch(&self, stream: Stream) -> Result<()> {
        // SAFETY: both handles are live.
        unsafe { call!(cuGraphLaunch(self.0, stream.0)) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if !is_lost() {
            // SAFETY: the graph is destroyed once.
            unsafe { api().cuGraphExecDestroy(self.0) };
        }
    }
}
