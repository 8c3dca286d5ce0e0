//! `bench`: one arm of one cell, verified, route-checked and timed.

mod card;
mod contamination;
mod cpu;
pub mod outline;
mod reason;
mod sampling;
mod vendors;

use crate::{
    base::{Error, Result, panic, units::Bytes},
    device::{Capacity, DeviceKind, emulator::cannot_time},
    jobs::perf::arms,
    op::{Op, fill::Fill},
    plan::{CaseId, OpId, Seed, Shape, sweep::ArmId},
    run::{Workbench, Worker, kept::Cell, protocol::Task},
    store::reading::{Effort, Reading},
};

/// Of each side of the measured copy: far past any card's L2, and long enough to hide its start.
const COPY: Bytes = Bytes(1 << 30);

/// Which of an arm's measurements this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// It is verified and timed.
    First,
    /// It is timed again in another process, to learn how much its time differs between processes. No reference runs.
    Rerun,
}

/// Asks a worker for one arm. Whatever goes wrong, its death included, is a reading too.
///
/// Ask for a cell's arms one after another: the worker keeps the last cell's inputs and expected results.
pub fn run(worker: &mut Worker, op: &OpId, shape: &Shape, arm: &ArmId, effort: Effort) -> Reading {
    run_pass(worker, op, shape, arm, effort, Pass::First)
}

/// [`run`], for either pass.
pub fn run_pass(worker: &mut Worker, op: &OpId, shape: &Shape, arm: &ArmId, effort: Effort, pass: Pass) -> Reading {
    let task = Task::Bench { shape: shape.clone(), arm: arm.clone(), effort, is_rerun: pass == Pass::Rerun };
    worker.ask(op, task).unwrap_or_else(Reading::from)
}

/// The GB/s, read and written together, of a copy within the worker's card. `op` is any of its ops.
pub fn copy_gbps(worker: &mut Worker, op: &OpId) -> Result<f64> {
    let reading: Reading = worker.ask(op, Task::DeviceCopy)?;
    let rate = reading.timed().and_then(|copy| copy.throughput().gb_per_s);
    rate.ok_or_else(|| Error::unavailable(reading.failure().unwrap_or_default()).within("the device copy"))
}

/// The memory and the peaks of the worker's card. `op` is any of its ops.
pub fn capacity(worker: &mut Worker, op: &OpId) -> Result<Capacity> {
    worker.ask(op, Task::Capacity)
}

pub fn work(bench: &Workbench, op: &Op, shape: &Shape, arm: &ArmId, effort: Effort, pass: Pass) -> Result<Reading> {
    effort.validate()?;
    if arm.needs_gpu() && bench.device()?.info().kind != DeviceKind::Gpu {
        return Err(cannot_time());
    }
    let cell = bench.kept.cell(&CaseId { op: op.id.clone(), shape: shape.clone() }, || record(bench, op, shape))?;
    if !cell.case.arms()?.contains(arm) {
        return Err(Error::usage(format!("the case has no arm {arm}")));
    }
    if !arm.needs_gpu() {
        return cpu::measure(bench, op, &cell, effort, pass);
    }
    Ok(match card::measure(bench, op, &cell, arm, effort, pass)? {
        // A vendor arm is spared, since bindings such as cudarc panic where their library is missing.
        Reading::NotRun(why) if panic::is_cause(&why) && !matches!(arm, ArmId::Vendor(_)) => Reading::Invalid(why),
        reading => reading,
    })
}

/// A copy, verified and timed like any other case.
pub fn device_copy(bench: &Workbench) -> Result<Reading> {
    let bytes = COPY.0.min(1 << (bench.device()?.capacity()?.free_bytes.0 / 4).max(4).ilog2()) as usize;
    let op = Op::new("device-copy", move |case| {
        let from = case.input::<f32>("from", [bytes / 4], Fill::uniform(1.0, 2.0));
        let to = case.output::<f32>("to", [bytes / 4]);
        case.copy(from, to);
        case.reference_at(to, move |host, index| host.value(from, index));
        case.bytes(2 * bytes);
    });
    card::measure(bench, &op, &record(bench, &op, &Shape::default())?, &ArmId::Resident, Effort::default(), Pass::First)
}

fn record(bench: &Workbench, op: &Op, shape: &Shape) -> Result<Cell> {
    let case = bench.record(op, shape, Seed::DEFAULT)?;
    let coverage = arms::coverage(op, &case);
    Ok(Cell::new(case, coverage))
}
