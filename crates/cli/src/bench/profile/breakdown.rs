//! Turns what a worker observed into the times and shares of a profile. It uses no device and no file.

use super::{
    costs::{ByName, TotalTime, median_time},
    record::{Breakdown, Output, PerStep, Phase, StageCost, Traced},
};
use kernelgate::{
    Count,
    internal::{Activity, ActivityKind, Direction, ProfileData, Span, Trace, busy_time},
};
use kernelgate_core::base::{text::count, units::Micros};

/// One run of one stage.
struct StageRun {
    time: Micros,
    host: Micros,
    gpu: Micros,
}

pub fn of(observed: &ProfileData, output: Output, mut notes: Vec<String>) -> Breakdown {
    let traces: Vec<_> = observed.traces.iter().filter(|it| busy_time(&it.activities).is_some()).collect();
    let void = observed.traces.len() - traces.len();
    notes.extend((void > 0).then(|| format!("{} with a missing timestamp left out", count(void, "traced step"))));
    let is_traced = observed.untraced.is_none();
    let walls: Vec<_> = traces.iter().map(|trace| trace.span.length()).collect();
    let (whole, wall) = (TotalTime::of(&walls), median_time(walls));
    notes.extend((!is_traced).then(|| format!("stages were timed with a wait after each, in steps of {wall}")));

    let mut stage_runs = ByName::default();
    for trace in &traces {
        let own = if is_traced { traced_runs(trace) } else { stepwise_runs(trace) };
        trace.steps.iter().zip(own).for_each(|((name, _), stage_run)| stage_runs.add(name, stage_run));
    }
    let stage = |(name, stage_runs): (String, Vec<StageRun>)| StageCost {
        cost: whole.cost(name, &Vec::from_iter(stage_runs.iter().map(|stage_run| stage_run.time))),
        host: median_time(stage_runs.iter().map(|stage_run| stage_run.host)),
        gpu: is_traced.then(|| median_time(stage_runs.iter().map(|stage_run| stage_run.gpu))),
    };
    Breakdown {
        output,
        steps: observed.walls.len(),
        wall: median_time(observed.walls.iter().copied()),
        startup: observed.startup.iter().map(|(name, time)| Phase { name: name.clone(), time: *time }).collect(),
        stages: stage_runs.groups.into_iter().map(stage).collect(),
        traced: (is_traced && !traces.is_empty()).then(|| traced(&traces, whole, wall)),
        notes,
    }
}

fn traced(traces: &[&Trace], whole: TotalTime, wall: Micros) -> Traced {
    let (mut kernels, mut transfers) = (ByName::default(), ByName::default());
    for activity in traces.iter().flat_map(|trace| &trace.activities) {
        let kind = if activity.launched().is_some() { &mut kernels } else { &mut transfers };
        kind.add(name(activity), activity.span.length());
    }
    let counts: Vec<_> = traces.iter().map(|trace| trace.counts()).collect();
    let average = |count| counts.iter().map(|counts| counts.get(&count)).sum::<u64>() as f64 / whole.steps as f64;
    Traced {
        wall,
        busy: whole.share(traces.iter().filter_map(|trace| busy_time(&trace.activities))),
        kernels: whole.costs(kernels),
        transfers: whole.costs(transfers),
        per_step: PerStep {
            kernels: average(Count::Kernels),
            copies: average(Count::Copies),
            memsets: average(Count::Memsets),
            synchronisations: average(Count::Syncs),
            allocations: average(Count::Allocations) + average(Count::PinnedAllocations),
        },
    }
}

pub fn name(activity: &Activity) -> &str {
    match &activity.kind {
        ActivityKind::Kernel(launched) => &launched.kernel,
        ActivityKind::Copy { direction: Direction::ToDevice, .. } => "copy to the device",
        ActivityKind::Copy { direction: Direction::ToHost, .. } => "copy to the host",
        ActivityKind::Copy { direction: Direction::OnDevice, .. } => "copy on the device",
        ActivityKind::Memset { .. } => "memset",
    }
}

/// For each activity, the position of the stage that queued it. The GPU may run it long after the host has left that
/// stage, so its call tells. Correlations rise, so one whose call went unrecorded belongs with the call before it.
pub fn owners(trace: &Trace) -> Vec<usize> {
    let mut calls: Vec<_> = trace.calls.iter().map(|call| (call.correlation, call.span.start_ns)).collect();
    calls.sort_unstable();
    let owner = |activity: &Activity| {
        let earlier = &calls[..calls.partition_point(|(correlation, _)| *correlation <= activity.correlation)];
        let queued_ns = earlier.last().map_or(0, |(_, start_ns)| *start_ns);
        trace.steps.partition_point(|(_, span)| span.start_ns <= queued_ns).saturating_sub(1)
    };
    trace.activities.iter().map(owner).collect()
}

/// Each stage gets the time by which it moves the end of the step, so that overlapping work is counted once.
fn traced_runs(trace: &Trace) -> Vec<StageRun> {
    let mut queued = vec![Vec::new(); trace.steps.len()];
    for (activity, owner) in trace.activities.iter().zip(owners(trace)) {
        queued.get_mut(owner).into_iter().for_each(|own| own.push(activity.clone()));
    }
    let mut reached_ns = trace.span.start_ns;
    let stage_run = |((_, host), own): (&(String, Span), Vec<Activity>)| {
        let end_ns = own.iter().map(|it| it.span.end_ns).fold(host.end_ns.max(reached_ns), u64::max);
        let time = Span { start_ns: std::mem::replace(&mut reached_ns, end_ns), end_ns }.length();
        StageRun { time, host: host.length(), gpu: busy_time(&own).unwrap_or_default() }
    };
    trace.steps.iter().zip(queued).map(stage_run).collect()
}

/// The host waited for the GPU after each stage, so a stage lasts until the next one starts.
fn stepwise_runs(trace: &Trace) -> Vec<StageRun> {
    let ends = trace.steps.iter().skip(1).map(|(_, span)| span.start_ns).chain([trace.span.end_ns]);
    let stage_run = |((_, host), end_ns): (&(String, Span), u64)| StageRun {
        time: Span { end_ns, ..*host }.length(),
        host: host.length(),
        gpu: Micros::default(),
    };
    trace.steps.iter().zip(ends).map(stage_run).collect()
}
