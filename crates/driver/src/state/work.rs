//! The work that a stream or a graph can hold.

use std::sync::Arc;

use kernelgate_emulator::Launch;

use super::{Origin, modules::LoadedKernel, order::Clock};

/// One piece of work, with all that it takes to run it.
#[derive(Clone)]
pub(crate) enum Work {
    Kernel(Arc<KernelLaunch>),
    Copy(Transfer),
    Memset(Memset),
    HostFunction {
        function: u64,
        arguments: [u64; 3],
    },
    /// The start of the life of memory that is allocated in stream order, by its address.
    Allocate(u64),
    Free(u64),
    Graph(Graph),
    Record {
        event: u64,
    },
    Wait {
        event: u64,
    },
    Nothing,
}

impl Work {
    /// Whether it is a kernel that lets a dependent launch start before it ends. CUB's merge sort relies on the others
    /// having ended.
    pub(crate) fn starts_dependents_early(&self) -> bool {
        matches!(self, Self::Kernel(launch) if launch.kernel.starts_dependents_early)
    }
}

/// A launch that has passed the checks that CUDA makes when it is queued.
pub(crate) struct KernelLaunch {
    pub kernel: Arc<LoadedKernel>,
    pub launch: Launch,
    pub carve_out: Option<u32>,
}

/// The size of a copy or memset: bytes in a row, rows in a slice, and slices.
pub(crate) type Extent = [u64; 3];

/// Where the rows of a copy or memset lie.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Rows {
    pub start: u64,
    /// The bytes from one row to the next, and from one slice to the next.
    pub pitch: u64,
    pub slice_pitch: u64,
}

impl Rows {
    /// For a single row, or with a pitch for a single slice.
    pub(crate) fn flat(start: u64, pitch: u64) -> Self {
        Self { start, pitch, slice_pitch: 0 }
    }

    /// The same rows, from this byte, row and slice on.
    pub(crate) fn moved(self, [x, y, z]: Extent) -> Self {
        let offset = x.wrapping_add(y.wrapping_mul(self.pitch)).wrapping_add(z.wrapping_mul(self.slice_pitch));
        Self { start: self.start.wrapping_add(offset), ..self }
    }

    /// The bytes from the first row's start to the last row's end.
    pub(crate) fn span(self, [width, height, depth]: Extent) -> u64 {
        let rows = self.pitch.saturating_mul(height.saturating_sub(1));
        width.saturating_add(rows).saturating_add(self.slice_pitch.saturating_mul(depth.saturating_sub(1)))
    }

    pub(crate) fn is_dense(self, [width, height, depth]: Extent) -> bool {
        (height == 1 || self.pitch == width) && (depth == 1 || self.slice_pitch == width.saturating_mul(height))
    }

    /// Each row's offset from the first.
    pub(crate) fn offsets(self, [_, height, depth]: Extent) -> impl Iterator<Item = u64> {
        (0..depth).flat_map(move |z| (0..height).map(move |y| z * self.slice_pitch + y * self.pitch))
    }
}

/// A copy.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Transfer {
    pub to: Rows,
    pub from: Rows,
    pub extent: Extent,
}

impl Transfer {
    pub(crate) fn linear(to: u64, from: u64, bytes: u64) -> Self {
        Self { to: Rows::flat(to, bytes), from: Rows::flat(from, bytes), extent: [bytes, 1, 1] }
    }
}

/// A memset, whose rows are filled with the low `element_bytes` of `value`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Memset {
    pub to: Rows,
    pub extent: Extent,
    pub value: u32,
    pub element_bytes: u32,
}

/// A graph, as built or as instantiated.
#[derive(Clone, Default)]
pub(crate) struct Graph {
    /// In the order in which they were added.
    pub nodes: Vec<Node>,
}

/// A graph that can be launched.
pub(crate) struct InstantiatedGraph {
    pub sorted: Graph,
    /// The end of its last launch, which CUDA makes the next one wait for on any stream.
    pub last_launch: Clock,
}

/// A node of a graph. An instantiated graph's nodes keep their handles.
#[derive(Clone)]
pub(crate) struct Node {
    pub handle: u64,
    pub work: Work,
    pub origin: Origin,
    /// The handles of the nodes that it depends on.
    pub after: Vec<u64>,
    pub is_enabled: bool,
}

impl Graph {
    /// A copy in which each node comes after those that it depends on. `None` if they form a cycle.
    pub(crate) fn sorted(&self) -> Option<Self> {
        let (mut nodes, mut placed) = (Vec::new(), std::collections::HashSet::new());
        while nodes.len() < self.nodes.len() {
            let before = nodes.len();
            for node in &self.nodes {
                if node.after.iter().all(|earlier| placed.contains(earlier)) && placed.insert(node.handle) {
                    nodes.push(node.clone());
                }
            }
            if nodes.len() == before {
                return None;
            }
        }
        Some(Self { nodes })
    }
}
