//! The intervals of a profile: runs of steps that are either timed, traced or left to nsys or ncu, since each way of
//! measuring disturbs the others.

use crate::{
    base::{Error, Result, units::Micros},
    device::{
        nvtx,
        profile_runner::ProfileRunner,
        trace::{Recording, Span, Trace},
    },
};

/// The name of the NVTX range around each step.
pub const STEP_RANGE: &str = "kernelgate step";
/// A traced interval ends early once it holds this many records.
const MAX_RECORDS: usize = 200_000;

/// The wall time of one step, with nothing attached.
pub(crate) fn timed(runner: &mut dyn ProfileRunner) -> Result<Micros> {
    let stages = runner.stages().len();
    runner.restore(true)?;
    let start_ns = runner.now_ns()?;
    (0..stages).try_for_each(|stage| runner.queue(stage))?;
    runner.wait_until_idle()?;
    Ok(Span { start_ns, end_ns: runner.now_ns()? }.length())
}

/// Steps with all that the GPU did, and the calls that were made. Each trace has a *stage* for each of its `steps`.
pub(crate) fn traced(runner: &mut dyn ProfileRunner, steps: usize) -> Result<Vec<Trace>> {
    let traces = runner.start_tracing().and_then(|()| traced_steps(runner, steps));
    runner.stop_tracing();
    traces
}

fn traced_steps(runner: &mut dyn ProfileRunner, steps: usize) -> Result<Vec<Trace>> {
    // The first fills the tracer's own caches.
    traced_step(runner)?;
    let (mut traces, mut records) = (Vec::new(), 0);
    while traces.len() < steps && records < MAX_RECORDS {
        let trace = traced_step(runner)?;
        records += trace.steps.len() + trace.activities.len() + trace.calls.len();
        traces.push(trace);
    }
    Ok(traces)
}

/// The first call after a drain waits some 300 µs for CUPTI's next buffer. That call must be the restore's, so the
/// restore and the step are drained together, and parted here.
fn traced_step(runner: &mut dyn ProfileRunner) -> Result<Trace> {
    runner.restore(true)?;
    let trace = by_stage(runner, |_| Ok(()))?;
    let Recording { mut activities, mut calls, mut memory } = runner.drain()?;
    let queueing = trace.span.start_ns..trace.steps.last().map_or(0, |(_, span)| span.end_ns);
    // The GPU's clock is only near the host's, so its work is told by the call that queued it.
    let restored = calls.iter().filter(|call| call.span.start_ns < queueing.start).map(|call| call.correlation).max();
    let Some(restored) = restored.filter(|last| activities.iter().any(|it| it.correlation <= *last)) else {
        return Err(Error::unavailable("CUPTI records nothing here").next("stop any profiler or debugger around it"));
    };
    activities.retain(|activity| activity.correlation > restored);
    memory.retain(|event| event.at_ns >= queueing.start);
    // The wait after the last stage is ours.
    calls.retain(|call| queueing.contains(&call.span.start_ns));
    Ok(Trace { activities, calls, memory, ..trace })
}

/// A step in which the host waits for the GPU after each stage. That needs no tracing.
pub(crate) fn stepwise(runner: &mut dyn ProfileRunner) -> Result<Trace> {
    runner.restore(true)?;
    by_stage(runner, |runner| runner.wait_until_idle())
}

fn by_stage(
    runner: &mut dyn ProfileRunner,
    after_each: impl Fn(&mut dyn ProfileRunner) -> Result<()>,
) -> Result<Trace> {
    let mut steps: Vec<_> = runner.stages().into_iter().map(|name| (name.to_owned(), Span::default())).collect();
    let start_ns = runner.now_ns()?;
    for (stage, (_, span)) in steps.iter_mut().enumerate() {
        span.start_ns = runner.now_ns()?;
        runner.queue(stage)?;
        span.end_ns = runner.now_ns()?;
        after_each(runner)?;
    }
    runner.wait_until_idle()?;
    Ok(Trace { span: Span { start_ns, end_ns: runner.now_ns()? }, steps, ..Trace::default() })
}

/// Steps between the start and the stop of an outside profiler, each step and each stage in a range.
pub(crate) fn exposed(runner: &mut dyn ProfileRunner, steps: usize, evict: bool) -> Result<()> {
    let stages: Vec<_> = runner.stages().into_iter().map(str::to_owned).collect();
    nvtx::within("kernelgate profile", || {
        runner.switch_profiler(true)?;
        for _ in 0..steps {
            runner.restore(evict)?;
            nvtx::within(STEP_RANGE, || {
                stages.iter().enumerate().try_for_each(|(stage, name)| nvtx::within(name, || runner.queue(stage)))?;
                runner.wait_until_idle()
            })?;
        }
        runner.switch_profiler(false)
    })
}
