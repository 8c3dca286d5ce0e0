//! The decisions about host code: counts from a trace, launches against a plan, and times against stored figures.

use kernelgate::{
    Count,
    internal::{
        Activity, ActivityKind, Direction, Interval, Span, StoppingRule, TimingOutcome, Trace, busy_time,
        for_tests::{
            Call, ControlTimes, Estimator, LaunchSummary, MemoryEvent, SingleTiming, StoredTime, TracedLaunch,
            against_stored,
        },
        launch_changes,
    },
};
use kernelgate_core::{
    base::units::{Micros, Percent},
    plan::Counts,
};
use std::time::Duration;

const OWN_STREAM: u32 = 7;

fn kernel(name: &str, block: usize) -> TracedLaunch {
    TracedLaunch { kernel: name.to_owned(), block: block.into(), ..TracedLaunch::default() }
}

fn activity(kind: ActivityKind, stream: u32, start_ns: u64, end_ns: u64) -> Activity {
    Activity { kind, span: Span { start_ns, end_ns }, stream, correlation: 0 }
}

fn calling(names: &[&str]) -> Trace {
    let call = |name: &&str| Call { name: (*name).to_owned(), span: Span::default(), thread: 1, correlation: 0 };
    Trace { calls: names.iter().map(call).collect(), stream: OWN_STREAM, ..Trace::default() }
}

fn counts(listed: &[(Count, u64)]) -> Counts {
    let mut counts = Counts::default();
    listed.iter().for_each(|(count, by)| counts.add(count.clone(), *by));
    counts
}

#[test]
fn waits_are_told_apart_by_either_apis_names() {
    let trace = calling(&[
        "cuStreamSynchronize_ptsz",
        "cudaStreamSynchronize_v3020",
        "cuCtxSynchronize_v2",
        "cudaEventSynchronize_v3020",
        "cuMemcpyDtoH_v2",
        "cudaStreamWaitEvent_v3020",
        "cuMemcpyDtoHAsync_v2",
        "cudaMemcpyAsync_ptsz_v7000",
        "cuStreamQuery",
    ]);
    let want = [
        (Count::StreamSyncs, 2),
        (Count::DeviceSyncs, 1),
        (Count::EventSyncs, 1),
        (Count::BlockingCopies, 1),
        (Count::StreamWaits, 1),
    ];
    assert_eq!(trace.counts(), counts(&want));
    assert_eq!(trace.counts().get(&Count::Syncs), 5);
}

#[test]
fn work_on_every_stream_is_counted_and_overlap_is_timed_once() {
    let activities = vec![
        activity(ActivityKind::Kernel(kernel("a", 32)), OWN_STREAM, 1000, 5000),
        activity(ActivityKind::Kernel(kernel("b", 32)), 9, 2000, 3000),
        activity(ActivityKind::Copy { direction: Direction::ToHost, bytes: 4, batched: None }, 9, 4000, 6000),
        activity(ActivityKind::Memset { bytes: 4 }, OWN_STREAM, 9000, 10_000),
    ];
    assert_eq!(busy_time(&activities), Some(Micros(6.0)));
    assert_eq!(busy_time(&[activity(ActivityKind::Memset { bytes: 4 }, 9, 0, 0)]), None);
    let want = [(Count::Kernels, 2), (Count::CopiesToHost, 1), (Count::Memsets, 1), (Count::SideStreams, 1)];
    assert_eq!(Trace { activities, ..calling(&[]) }.counts(), counts(&want));
}

#[test]
fn the_peak_is_the_most_held_at_once() {
    let event = |is_release, is_pinned, bytes| MemoryEvent { at_ns: 0, is_release, is_pinned, address: 0, bytes };
    let memory =
        vec![event(false, false, 50), event(true, false, 50), event(false, true, 999), event(false, false, 20)];
    let want = [(Count::Allocations, 2), (Count::PinnedAllocations, 1), (Count::PeakBytes, 150)];
    assert_eq!(Trace { memory, held_bytes: 100, ..calling(&[]) }.counts(), counts(&want));
}

#[test]
fn a_wait_in_only_some_runs_shows() {
    let launch_summary = LaunchSummary::of(&[calling(&[]), calling(&["cuCtxSynchronize"]), calling(&[])]);
    assert_eq!(launch_summary.counts.get(&Count::DeviceSyncs), 1);
}

#[test]
fn a_count_may_not_rise_unless_a_budget_holds_it() {
    let old = counts(&[(Count::Kernels, 4), (Count::Memsets, 2)]);
    let new = counts(&[(Count::Kernels, 5), (Count::StreamSyncs, 1), ("kernels".into(), 3)]);
    let said = |excesses: Vec<_>| excesses.iter().map(ToString::to_string).collect::<Vec<_>>();
    assert_eq!(
        said(old.excesses(&new, &[])),
        ["kernels: 5, up from 4", "stream synchronisations: 1, up from 0", "counter kernels: 3, up from 0"]
    );
    let limits = [(Count::Kernels, 5), (Count::Syncs, 0), ("kernels".into(), 3)];
    assert!(old.excesses(&new, &limits).is_empty());
    assert_eq!(said(new.over(&limits)), ["synchronisations: 1, over the budget of 0"]);
    assert_eq!(serde_json::from_str::<Counts>(&serde_json::to_string(&new).unwrap()).unwrap(), new);
}

#[test]
fn a_launcher_differs_from_its_plan_in_sizes_kernels_or_number() {
    let plan = [kernel("a", 256), kernel("b", 256)];
    let changes = |ran: &[TracedLaunch]| launch_changes(&plan, ran);
    assert!(changes(&plan).is_empty());
    assert_eq!(changes(&[kernel("a", 256), kernel("b", 64)]), ["b: block 256 -> 64"]);
    assert_eq!(changes(&[kernel("b", 256), kernel("a", 256)]), ["launch 1: a -> b"]);
    assert_eq!(changes(&plan[..1]), ["launch 2: b -> none"]);
    let roomier = TracedLaunch { shared_bytes: 8, grid: [2, 3].into(), ..kernel("a", 256) };
    assert_eq!(
        changes(&[roomier, kernel("b", 256), kernel("c", 1)]),
        ["a: grid 1 -> [2, 3]", "a: shared memory 0 bytes -> 8 bytes", "launch 3: none -> c"]
    );
}

/// Against a stored 100 µs and a budget of 2 %. `drifts` are those of compute, memory and launches.
fn finding(time: f64, drifts: [f64; 3], host_share: f64) -> TimingOutcome {
    let controls = |by: [f64; 3]| {
        let [compute, memory, launch] = by.map(|by| Micros(200.0 * by));
        ControlTimes { compute, memory, launch }
    };
    let now = SingleTiming {
        time: Micros(time),
        least: Micros(time),
        interval: Interval { low: Micros(time - 0.2), high: Micros(time + 0.2) },
        rounds: 100,
        void_rounds: 0,
        discarded: 0,
        estimator: Estimator::Minimum,
        two_modes: false,
        measuring_time: Micros(1e4),
        samples: Vec::new(),
    };
    let stored = StoredTime { time: Micros(100.0), controls: controls([1.0; 3]), host_share };
    let rules = StoppingRule { budget: Percent(2.0), floor: Micros(0.1), time_cap: Duration::from_secs(1) };
    against_stored(stored, &now, controls(drifts), &rules).finding
}

#[test]
fn the_controls_tell_a_slow_gpu_from_slow_code() {
    assert_eq!(finding(100.5, [1.0; 3], 0.0), TimingOutcome::WithinBudget);
    assert_eq!(finding(103.0, [1.0; 3], 0.0), TimingOutcome::Over);
    assert_eq!(finding(95.0, [1.0; 3], 0.0), TimingOutcome::Faster);
    assert_eq!(finding(110.0, [1.1, 1.1, 1.0], 0.0), TimingOutcome::WithinBudget);
    assert_eq!(finding(100.0, [0.9, 0.9, 1.0], 0.0), TimingOutcome::Over);
}

#[test]
fn controls_that_disagree_or_drift_far_blame_the_machine() {
    assert_eq!(finding(108.0, [1.1, 1.0, 1.0], 0.0), TimingOutcome::Inconclusive);
    assert_eq!(finding(100.0, [1.1, 1.0, 1.0], 0.0), TimingOutcome::WithinBudget);
    assert_eq!(finding(115.0, [1.1, 1.0, 1.0], 0.0), TimingOutcome::Over);
    assert_eq!(finding(200.0, [2.0, 2.0, 1.0], 0.0), TimingOutcome::Inconclusive);
}

#[test]
fn a_slow_host_excuses_only_the_hosts_share_of_a_wall_time() {
    assert_eq!(finding(110.0, [1.0, 1.0, 1.2], 0.5), TimingOutcome::WithinBudget);
    assert_eq!(finding(110.0, [1.0, 1.0, 1.2], 0.1), TimingOutcome::Over);
}
