//! How an arm's steps and data reach the GPU.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SubmitMode {
    pub feed: InputSource,
    /// Runs in one sample, back to back. A sample is the time of them all.
    pub steps: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputSource {
    /// The steps are queued one by one, and the data is on the GPU.
    Resident,
    /// Each run also copies the inputs from pinned host memory, and the results back to it.
    Host,
    /// The steps are captured once, and each run replays the graph.
    Graph,
}

impl Default for SubmitMode {
    fn default() -> Self {
        Self { feed: InputSource::Resident, steps: 1 }
    }
}
