//! Traced steps in Chrome's trace event format, which Perfetto opens.

use super::breakdown::{name, owners};
use kernelgate::internal::{Activity, ActivityKind, Span, Trace};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};

/// The format knows processes and their threads. These stand for the processes.
const HOST: u32 = 1;
const GPU: u32 = 2;

/// A row of Perfetto's timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Track {
    Stages,
    Calls {
        thread: u32,
    },
    /// Slices on one row may not cross, so work that overlaps on a stream takes further lanes.
    Stream {
        stream: u32,
        lane: usize,
    },
}

/// The events of a trace file, while they are being collected.
#[derive(Default)]
struct TraceBuilder {
    origin_ns: u64,
    events: Vec<Value>,
    /// The number of each, and where its last slice ends.
    tracks: BTreeMap<Track, (usize, u64)>,
}

pub fn text(title: &str, device: &str, traces: &[Trace]) -> String {
    let has_time = |activity: &&Activity| activity.span.start_ns > 0;
    let activities = traces.iter().flat_map(|trace| &trace.activities).filter(has_time).map(|it| it.span);
    let starts = activities.chain(traces.iter().map(|trace| trace.span)).map(|span| span.start_ns);
    let mut builder = TraceBuilder { origin_ns: starts.min().unwrap_or(0), ..TraceBuilder::default() };
    for (step, trace) in traces.iter().enumerate() {
        builder.slice(Track::Stages, "step", "step", trace.span, json!({ "step": step }));
        trace.steps.iter().for_each(|(name, span)| builder.slice(Track::Stages, "stage", name, *span, json!({})));
        let mut callers = HashMap::new();
        for call in &trace.calls {
            let track = Track::Calls { thread: call.thread };
            builder.slice(track, "call", &call.name, call.span, json!({}));
            callers.insert(call.correlation, (track, call.span));
        }
        let mut owned: Vec<_> = trace.activities.iter().zip(owners(trace)).filter(|(it, _)| has_time(it)).collect();
        owned.sort_by_key(|(activity, _)| activity.span.start_ns);
        for (activity, owner) in owned {
            let track = builder.free_lane(activity);
            let (kind, mut details) = describe(&activity.kind);
            details["stage"] = json!(trace.steps.get(owner).map(|(name, _)| name));
            builder.slice(track, kind, name(activity), activity.span, details);
            callers
                .get(&activity.correlation)
                .into_iter()
                .for_each(|from| builder.arrow(*from, (track, activity.span)));
        }
    }
    builder.name_rows(title, device);
    json!({ "displayTimeUnit": "ns", "traceEvents": builder.events }).to_string()
}

fn describe(kind: &ActivityKind) -> (&'static str, Value) {
    match kind {
        ActivityKind::Kernel(it) => {
            let (grid, block) = (it.grid.to_string(), it.block.to_string());
            ("kernel", json!({ "grid": grid, "block": block, "shared bytes": it.shared_bytes }))
        }
        ActivityKind::Copy { bytes, .. } => ("copy", json!({ "bytes": bytes })),
        ActivityKind::Memset { bytes } => ("memset", json!({ "bytes": bytes })),
    }
}

impl Track {
    fn process(self) -> u32 {
        if matches!(self, Self::Stream { .. }) { GPU } else { HOST }
    }
}

impl TraceBuilder {
    fn free_lane(&self, &Activity { stream, span, .. }: &Activity) -> Track {
        let is_taken = |lane: &usize| {
            self.tracks.get(&Track::Stream { stream, lane: *lane }).is_some_and(|(_, end_ns)| *end_ns > span.start_ns)
        };
        Track::Stream { stream, lane: (0..).take_while(is_taken).count() }
    }

    /// An event at the start of `span`.
    fn event(&mut self, phase: &str, track: Track, span: Span, mut fields: Value) {
        // A thread that has its process's number is taken for the main one.
        let unused = self.tracks.len() + 10;
        let (number, end_ns) = self.tracks.entry(track).or_insert((unused, 0));
        *end_ns = span.end_ns.max(*end_ns);
        let at = Span { start_ns: self.origin_ns, end_ns: span.start_ns }.length();
        for (key, value) in [("ph", json!(phase)), ("pid", json!(track.process())), ("tid", json!(number))] {
            fields[key] = value;
        }
        fields["ts"] = json!(at);
        self.events.push(fields);
    }

    fn slice(&mut self, track: Track, kind: &str, name: &str, span: Span, details: Value) {
        self.event("X", track, span, json!({ "cat": kind, "name": name, "dur": span.length(), "args": details }));
    }

    /// From a call to what it queued.
    fn arrow(&mut self, from: (Track, Span), to: (Track, Span)) {
        let fields = json!({ "cat": "queued", "name": "queued", "id": self.events.len(), "bp": "e" });
        if from.1.start_ns < to.1.start_ns {
            self.event("s", from.0, from.1, fields.clone());
            self.event("f", to.0, to.1, fields);
        }
    }

    fn name_rows(&mut self, title: &str, device: &str) {
        for (process, name) in [(HOST, format!("host: {title}")), (GPU, format!("GPU: {device}"))] {
            self.events.push(json!({ "ph": "M", "name": "process_name", "pid": process, "args": { "name": name } }));
        }
        for (track, (number, _)) in &self.tracks {
            let name = match track {
                Track::Stages => "stages".to_owned(),
                Track::Calls { thread } => format!("CUDA calls of thread {thread}"),
                Track::Stream { stream, lane: 0 } => format!("stream {stream}"),
                Track::Stream { stream, .. } => format!("stream {stream}, overlapping"),
            };
            let (process, args) = (track.process(), json!({ "name": name }));
            self.events.push(json!({ "ph": "M", "name": "thread_name", "pid": process, "tid": number, "args": args }));
        }
    }
}
