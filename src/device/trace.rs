//! All that one run of a case did, on the GPU and in calls to CUDA. Counts, routes and profiles are read from it.

use crate::{
    base::{text::count, units::Micros},
    plan::{Count, Counts, Dim3},
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, fmt};

/// A stretch of time, in nanoseconds on one clock for the host and the GPU. A start of zero is a missing timestamp.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub start_ns: u64,
    pub end_ns: u64,
}

/// One kernel, copy or memset that the GPU ran, as CUPTI records it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Activity {
    #[serde(rename = "deed")]
    pub kind: ActivityKind,
    pub span: Span,
    pub stream: u32,
    /// The correlation id of the [`Call`] that queued it. It rises with each call.
    pub correlation: u32,
}

/// What the GPU did in an [`Activity`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ActivityKind {
    Kernel(TracedLaunch),
    Copy {
        direction: Direction,
        bytes: u64,
        /// How many copies the driver made in one, for `cudaMemcpyBatchAsync`. `None` for a single copy.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        batched: Option<u64>,
    },
    Memset {
        bytes: u64,
    },
}

/// The direction of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    ToDevice,
    ToHost,
    OnDevice,
}

/// A kernel as the GPU saw it launched.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TracedLaunch {
    /// As in the source: `ops::softmax<float>`.
    pub kernel: String,
    pub grid: Dim3,
    pub block: Dim3,
    pub cluster: Dim3,
    /// Static and dynamic together.
    pub shared_bytes: usize,
}

/// A call to CUDA's driver or runtime, other than one that the runtime made for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    pub name: String,
    pub span: Span,
    pub thread: u32,
    pub correlation: u32,
}

/// An allocation or a release of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoryEvent {
    pub at_ns: u64,
    pub is_release: bool,
    /// Pinned host memory. The rest is the device's.
    pub is_pinned: bool,
    pub address: u64,
    pub bytes: u64,
}

/// All that was recorded in some stretch of time.
#[derive(Debug, Default)]
pub struct Recording {
    /// In the order in which they were queued.
    pub activities: Vec<Activity>,
    pub calls: Vec<Call>,
    pub memory: Vec<MemoryEvent>,
}

/// One run of a case. Nothing that the harness did around it is here.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trace {
    /// From the first step's start until the GPU was idle.
    pub span: Span,
    /// Each step's name, and when the host was in it.
    pub steps: Vec<(String, Span)>,
    /// In the order in which they were queued.
    pub activities: Vec<Activity>,
    pub calls: Vec<Call>,
    /// In order of time.
    pub memory: Vec<MemoryEvent>,
    /// Device memory at the start: the case's buffers, and what host code kept from its setup and earlier runs.
    pub held_bytes: u64,
    /// The stream that the case was given.
    pub stream: u32,
    /// The user's own counters.
    pub counters: Counts,
}

impl Span {
    pub fn length(self) -> Micros {
        Micros(self.end_ns.saturating_sub(self.start_ns) as f64 / 1e3)
    }
}

impl Activity {
    pub fn launched(&self) -> Option<&TracedLaunch> {
        if let ActivityKind::Kernel(launched) = &self.kind { Some(launched) } else { None }
    }
}

impl Call {
    /// The kind of waiting that a call of this name stands for.
    fn waiting(&self) -> Option<Count> {
        let name = self.name.strip_prefix("cuda").or(self.name.strip_prefix("cu"))?;
        match name.split('_').next()? {
            "StreamSynchronize" => Some(Count::StreamSyncs),
            "EventSynchronize" => Some(Count::EventSyncs),
            "CtxSynchronize" | "DeviceSynchronize" | "ThreadSynchronize" => Some(Count::DeviceSyncs),
            "StreamWaitEvent" => Some(Count::StreamWaits),
            copy if copy.starts_with("Memcpy") && !copy.ends_with("Async") => Some(Count::BlockingCopies),
            _ => None,
        }
    }
}

impl MemoryEvent {
    /// The device memory that is held after this, when `held` was before.
    pub fn apply(&self, held: u64) -> u64 {
        match (self.is_pinned, self.is_release) {
            (true, _) => held,
            (false, true) => held.saturating_sub(self.bytes),
            (false, false) => held.saturating_add(self.bytes),
        }
    }
}

impl Trace {
    pub fn launches(&self) -> impl Iterator<Item = &TracedLaunch> {
        self.activities.iter().filter_map(Activity::launched)
    }

    pub fn counts(&self) -> Counts {
        let mut counts = self.counters.clone();
        for activity in &self.activities {
            match activity.kind {
                ActivityKind::Kernel(_) => counts.add(Count::Kernels, 1),
                ActivityKind::Copy { direction, batched, .. } => {
                    let count = match direction {
                        Direction::ToDevice => Count::CopiesToDevice,
                        Direction::ToHost => Count::CopiesToHost,
                        Direction::OnDevice => Count::CopiesOnDevice,
                    };
                    counts.add(count, batched.unwrap_or(1));
                }
                ActivityKind::Memset { .. } => counts.add(Count::Memsets, 1),
            }
        }
        let allocations = self.memory.iter().filter(|event| !event.is_release);
        let allocations =
            allocations.map(|it| if it.is_pinned { Count::PinnedAllocations } else { Count::Allocations });
        self.calls.iter().filter_map(Call::waiting).chain(allocations).for_each(|one| counts.add(one, 1));
        let streams: BTreeSet<_> = self.activities.iter().map(|it| it.stream).filter(|it| *it != self.stream).collect();
        counts.add(Count::SideStreams, streams.len() as u64);
        let held = self.memory.iter().scan(self.held_bytes, |held, event| {
            *held = event.apply(*held);
            Some(*held)
        });
        counts.add(Count::PeakBytes, held.fold(self.held_bytes, u64::max));
        counts
    }
}

/// How long the GPU was doing at least one of these. `None` if a timestamp is missing.
pub fn busy_time(activities: &[Activity]) -> Option<Micros> {
    let mut spans: Vec<_> = activities.iter().map(|activity| (activity.span.start_ns, activity.span.end_ns)).collect();
    spans.sort_unstable();
    let (mut total, mut reached) = (0, 0);
    for (start, end) in spans {
        if start == 0 || end < start {
            return None;
        }
        total += end.saturating_sub(start.max(reached));
        reached = reached.max(end);
    }
    Some(Micros(total as f64 / 1e3))
}

/// The launches and counts of a case's traced runs. Unlike a time, they have no noise.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaunchSummary {
    /// The most of each that any traced run made.
    pub counts: Counts,
    /// Those of the first traced run.
    pub launches: Vec<TracedLaunch>,
}

impl LaunchSummary {
    pub fn of(traces: &[Trace]) -> Self {
        let counts = traces.iter().fold(Counts::default(), |most, trace| most.most(&trace.counts()));
        Self { counts, launches: traces.iter().take(1).flat_map(Trace::launches).cloned().collect() }
    }
}

/// How the launches of `new` differ from those of `old`, a line each: `scale: block 256 -> 128`.
pub fn launch_changes(old: &[TracedLaunch], new: &[TracedLaunch]) -> Vec<String> {
    let same = old.iter().zip(new).take_while(|(old, new)| old.kernel == new.kernel).count();
    let mut changes = Vec::new();
    for (old, new) in old.iter().zip(new).take(same) {
        let sizes = |it: &TracedLaunch| {
            [it.grid.to_string(), it.block.to_string(), it.cluster.to_string(), count(it.shared_bytes, "byte")]
        };
        let sizes = ["grid", "block", "cluster", "shared memory"].into_iter().zip(sizes(old)).zip(sizes(new));
        for ((size, was), is) in sizes.filter(|((_, was), is)| was != is) {
            let line = format!("{}: {size} {was} -> {is}", new.kernel);
            changes.extend((!changes.contains(&line)).then_some(line));
        }
    }
    if same < old.len().max(new.len()) {
        let [was, is] = [old, new].map(|all| all.get(same).map_or("none", |launched| &launched.kernel));
        changes.push(format!("launch {}: {was} -> {is}", same + 1));
    }
    changes
}

impl fmt::Display for TracedLaunch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: grid {}, block {}", self.kernel, self.grid, self.block)
    }
}
