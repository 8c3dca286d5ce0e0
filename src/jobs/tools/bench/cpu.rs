//! The arm that runs on the CPU: the user's tuned function, else the reference.

use super::{Pass, reason::failure, sampling};
use crate::{
    base::{Error, Result, panic, process, units::Micros, watchdog::Watch},
    case::{
        WorkerState,
        cache::CachedCase,
        checked_elements::{CheckScope, CheckedElements},
        expectation::expect,
    },
    measure::{Arm, SampleSource},
    op::{Op, cpu::Cpu, recorded::RecordedCase},
    plan::{Array, BufferId, Role, Work},
    results::{
        arm_result::{ArmResult, Clock, Effort, Measurement},
        finding::Finding,
    },
};
use std::{
    collections::BTreeMap,
    hint::black_box,
    time::{Duration, Instant},
};

const USUAL_LIMIT_SECONDS: u64 = 2;
/// The sampler makes at least seven calls, which is too many of a slower one.
const SLOW: Duration = Duration::from_millis(15);
/// The time that all samples of a slow function may take together.
const SLOW_CALLS_LIMIT: Duration = Duration::from_millis(100);
/// A shorter call is mostly overhead, and says little of a larger case.
const MIN_TO_EXTRAPOLATE: Duration = Duration::from_millis(20);
const ADVICE: &str = "raise --cpu-seconds to time it";

/// Verifies and times the CPU arm.
pub(crate) fn measure(
    worker: &WorkerState,
    op: &Op,
    cell: &CachedCase,
    effort: Effort,
    pass: Pass,
) -> Result<ArmResult> {
    let (case, limit) = (&cell.case, Duration::from_secs(effort.cpu_seconds.unwrap_or(USUAL_LIMIT_SECONDS)));
    if pass == Pass::First {
        require_predicted_within_limit(worker, case, limit)?;
    }
    // An input as it is stored, and then as the reference's `f64` or the tuned function's copies.
    let used =
        case.plan.buffers.iter().filter(|spec| spec.role != Role::Scratch || !case.benchmark_arms.tuned.is_empty());
    let held = used.map(|spec| spec.values().saturating_mul(8).saturating_add(2 * spec.storage_bytes()));
    process::require_memory("the CPU arm", held.fold(0, usize::saturating_add))?;
    case.plan.buffers().for_each(|(id, _)| _ = case.input(id));

    let measurement = match case.benchmark_arms.tuned.first() {
        Some(tuned) => {
            let cpu = Cpu::new(case);
            let call = || panic::catch("the CPU function", || tuned(&cpu));
            let mut calls = Calls {
                what: "the CPU function",
                restore: &|| cpu.restore(),
                call: &call,
                limit,
                steps: 1,
                start: Instant::now(),
            };
            let verify = || if pass == Pass::First { verify(op, cell, &cpu) } else { Ok((Vec::new(), false)) };
            calls.once()?;
            let (findings, verified) = verify()?;
            if let Some(failed) = failure(&findings) {
                return Ok(failed);
            }
            // The first call also made the typed buffers, so it says nothing of the time.
            let samples = calls.sample(effort)?;
            calls.once()?;
            let (later, _) = verify()?;
            if let Some(failed) = failure(&Vec::from_iter((!later.is_empty()).then_some(Finding::OnLaterCall(later)))) {
                return Ok(failed);
            }
            Measurement {
                verified,
                ..sampling::measurement(&samples, effort.steps.unwrap_or(1), Clock::CpuTuned, case.work)
            }
        }
        None => {
            let whole = CheckedElements::new(case, CheckScope::Golden);
            let call = || expect(case, &whole, None).map(|expected| drop(black_box(expected)));
            let mut calls =
                Calls { what: "the reference", restore: &|| {}, call: &call, limit, steps: 1, start: Instant::now() };
            let samples = calls.sample(effort)?;
            Measurement {
                verified: true,
                ..sampling::measurement(&samples, effort.steps.unwrap_or(1), Clock::CpuReference, case.work)
            }
        }
    };
    let pace = Duration::from_secs_f64(measurement.least.0 / 1e6);
    worker.cache.cpu_pace.replace(Some((case.id.clone(), case.work, pace)));
    Ok(ArmResult::Timed(Box::new(measurement)))
}

/// Fails if the op's last case predicts that a call would pass the limit. A call cannot be interrupted, so that would
/// end the worker.
fn require_predicted_within_limit(worker: &WorkerState, case: &RecordedCase, limit: Duration) -> Result<()> {
    let Some((last, work, pace)) = &*worker.cache.cpu_pace.borrow() else { return Ok(()) };
    let amount = |work: &Work| work.flops.or(work.bytes).or(work.items).filter(|amount| *amount > 0);
    let growth = amount(&case.work).zip(amount(work)).map_or(0.0, |(now, then)| now as f64 / then as f64);
    if last.op != case.id.op || *pace < MIN_TO_EXTRAPOLATE || pace.as_secs_f64() * growth <= limit.as_secs_f64() {
        return Ok(());
    }
    let (took, at) = (Micros(pace.as_secs_f64() * 1e6), &last.shape);
    Err(Error::unavailable(format!(
        "one call would pass the limit of {limit:?}, at {growth:.0} times the work of {at}, which took {took}; {ADVICE}"
    )))
}

/// What is wrong with the last call's results, and whether anything could say.
fn verify(op: &Op, cell: &CachedCase, cpu: &Cpu) -> Result<(Vec<Finding>, bool)> {
    let looked_at = |id: BufferId| {
        let (spec, whole) = (cell.case.plan.buffer(id), cpu.result(id));
        let Some(indices) = cell.elements.indices(id, spec) else { return whole };
        Array::from_bits(spec.element, &[indices.len() / spec.element.parts()], |at| whole.bits(indices[at]))
    };
    let results = cell.case.plan.buffers().filter(|(_, spec)| spec.role.is_result());
    let results = results.map(|(id, _)| (id, looked_at(id))).collect();
    cell.with_checker(op, |checker| Ok((checker.check(&results, &BTreeMap::new())?, checker.has_oracle())))
}

/// A function on the CPU, as a source of samples.
struct Calls<'a> {
    what: &'a str,
    restore: &'a dyn Fn(),
    call: &'a dyn Fn() -> Result<()>,
    limit: Duration,
    steps: usize,
    start: Instant,
}

impl Calls<'_> {
    /// The time of `steps` calls from restored buffers.
    fn timed(&self, steps: usize, limit: Duration) -> Result<Duration> {
        (self.restore)();
        let cause = format!("one call of {} takes over the limit of {:?}; {ADVICE}", self.what, self.limit);
        let _watch = Watch::new(limit.saturating_mul(steps as u32), Error::unavailable(cause));
        let start = Instant::now();
        (0..steps).try_for_each(|_| (self.call)())?;
        Ok(start.elapsed().max(Duration::from_nanos(1)))
    }

    fn once(&self) -> Result<Duration> {
        self.timed(1, self.limit)
    }

    /// Takes the samples. A first call shows how long one takes, and is the only sample of a very slow function.
    fn sample(&mut self, effort: Effort) -> Result<Vec<Micros>> {
        let first = self.once()?;
        self.steps = effort.steps.unwrap_or(1);
        if first > SLOW_CALLS_LIMIT && (effort.warmup, effort.repeats, self.steps) == (None, None, 1) {
            return Ok(vec![Micros(first.as_secs_f64() * 1e6)]);
        }
        let each = first.saturating_mul(self.steps as u32);
        let few = (SLOW_CALLS_LIMIT.div_duration_f64(each) as usize).max(1);
        let effort = match each > SLOW {
            true => Effort { warmup: effort.warmup.or(Some(0)), repeats: effort.repeats.or(Some(few)), ..effort },
            false => effort,
        };
        Ok(sampling::sample(self, effort)?.samples)
    }
}

impl SampleSource for Calls<'_> {
    fn time(&mut self, order: &[Arm]) -> Result<Vec<Option<Micros>>> {
        // A function that just met the limit must not fail it by chance on a later call.
        let sample = |_| Ok(Some(Micros(self.timed(self.steps, 2 * self.limit)?.as_secs_f64() * 1e6)));
        order.iter().map(sample).collect()
    }

    fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }
}
