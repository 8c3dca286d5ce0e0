//! A thread that feeds one GPU.

use super::{
    devices::RunDevice,
    pending::{self, Pending},
    record::Side,
    schedule::{CONTAMINATED, Job, Turn},
    worker_slot::WorkerSlot,
};
use crate::{
    bench::campaign::{
        grid::Cell,
        manifest::GpuRecord,
        reruns::Rerun,
        row::{self, Row},
    },
    output::clock,
};
use kernelgate::internal::{
    base::{Digest, Error, Result},
    jobs::tools::bench::Pass,
    plan::{CaseId, sweep::ArmId},
    results::arm_result::{ArmResult, Effort},
};
use std::{
    collections::VecDeque,
    sync::{
        Arc, Mutex, PoisonError, RwLock,
        mpsc::{self, Receiver, SyncSender},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

/// Of a row that comes out contaminated.
const TRIES: usize = 3;
/// Before each later round of tries, for the GPU to cool or its neighbour to leave.
const PAUSE: Duration = Duration::from_millis(250);

pub enum Event {
    Began(String),
    Said(String),
    Surveyed(GpuRecord),
    /// `guess` is the cost that was expected.
    Measured {
        side: usize,
        row: Box<Row>,
        guess: f64,
    },
    Reran {
        side: usize,
        outcome: RerunOutcome,
        guess: f64,
    },
    Failed(Error),
}

pub enum RerunOutcome {
    Timed(Rerun),
    /// The arm failed this time, so this row replaces its timed one.
    Faulty(Box<Row>),
    /// It was disturbed or could not run. The campaign's next run tries again.
    Discarded,
}

struct Shared {
    /// Of each suite of each side.
    binaries: Vec<Vec<Digest>>,
    jobs: Mutex<VecDeque<Job>>,
    /// A CPU arm has the host to itself: other lanes' references would take its cores.
    host: RwLock<()>,
    isolate: bool,
    keep_contaminated: bool,
}

struct DeviceThread {
    position: usize,
    device: RunDevice,
    shared: Arc<Shared>,
    events: SyncSender<Event>,
    slot: WorkerSlot,
    needs_survey: bool,
    pending: Vec<Pending>,
}

pub fn start(
    devices: Vec<RunDevice>,
    sides: &[Side],
    jobs: Vec<Job>,
    pending: Vec<Vec<Pending>>,
    isolate: bool,
    keep_contaminated: bool,
) -> (Receiver<Event>, Vec<JoinHandle<()>>) {
    let binaries = sides.iter().map(|side| side.binaries.iter().map(|binary| binary.digest).collect()).collect();
    let shared =
        Arc::new(Shared { binaries, jobs: Mutex::new(jobs.into()), host: RwLock::new(()), isolate, keep_contaminated });
    // With no queue, a lane is never more than one row ahead of the disk.
    let (events, receiver) = mpsc::sync_channel(0);
    let spawn = |(position, (device, pending)): (usize, (RunDevice, Vec<Pending>))| {
        let needs_survey = device.gpu.as_ref().is_some_and(|gpu| !sides.iter().all(|side| side.has_surveyed(gpu)));
        let slot = WorkerSlot::new(device.choice, sides.iter().map(|side| side.suites.clone()).collect());
        let mut lane = DeviceThread {
            position,
            device,
            shared: shared.clone(),
            events: events.clone(),
            slot,
            needs_survey,
            pending,
        };
        thread::spawn(move || lane.run().unwrap_or_else(|error| drop(lane.tell(Event::Failed(error)))))
    };
    (receiver, devices.into_iter().zip(pending).enumerate().map(spawn).collect())
}

impl DeviceThread {
    fn run(&mut self) -> Result<()> {
        let mut again = Vec::new();
        while let Some(mut turns) = self.next_job() {
            // The side that is on the GPU goes first. That saves a process, and has the sides take turns at it.
            turns.sort_by_key(|turn| self.slot.side() != Some(turn.side));
            for turn in turns {
                again.extend(self.take(turn, false)?);
            }
        }
        for round in 2..=TRIES {
            thread::sleep(if again.is_empty() { Duration::ZERO } else { PAUSE });
            for turn in std::mem::take(&mut again) {
                again.extend(self.take(turn, round == TRIES)?);
            }
        }
        self.rerun_all()
    }

    /// Passes over all the rows, each pass in fresh processes. That also spreads a row's reruns over the whole run.
    fn rerun_all(&mut self) -> Result<()> {
        let mut rows = std::mem::take(&mut self.pending);
        let passes = rows.iter().map(|row| row.left).max().unwrap_or(0);
        for pass in 1..=passes {
            self.slot.dismiss();
            pending::reorder(&mut rows);
            for cell in rows.chunk_by_mut(|a, b| (a.side, a.cell.key()) == (b.side, b.cell.key())) {
                let case = CaseId { op: cell[0].cell.op.clone(), shape: cell[0].cell.shape.clone() };
                self.tell(Event::Began(format!("rerun {pass} of {passes}: {case}")))?;
                cell.iter_mut().try_for_each(|row| self.rerun(row))?;
                if self.shared.isolate {
                    self.slot.dismiss();
                }
            }
            rows.retain(|row| row.left > 0);
        }
        Ok(())
    }

    fn rerun(&mut self, pending: &mut Pending) -> Result<()> {
        let (side, arm, shared) = (pending.side, pending.row.arm.clone(), self.shared.clone());
        let _beside = arm.needs_gpu().then(|| shared.host.read());
        let _alone = (!arm.needs_gpu()).then(|| shared.host.write());
        let started = Instant::now();
        let reading = self.read(side, &pending.cell, &arm, Pass::Rerun)?;
        let row = self.row(side, &pending.cell, arm, reading, started.elapsed());
        pending.left = if row.is_faulty() { 0 } else { pending.left - 1 };
        let outcome = match row.reading.timed() {
            Some(measured) if pending.accepts(measured) => {
                RerunOutcome::Timed(Rerun::new(pending.row.clone(), measured.time))
            }
            None if row.is_faulty() => RerunOutcome::Faulty(Box::new(row)),
            _ => RerunOutcome::Discarded,
        };
        self.tell(Event::Reran { side, outcome, guess: pending.guess() })
    }

    fn next_job(&self) -> Option<Vec<Turn>> {
        let mut jobs = self.shared.jobs.lock().unwrap_or_else(PoisonError::into_inner);
        let position = jobs.iter().position(|job| job.device.is_none_or(|device| device == self.position))?;
        jobs.remove(position).map(|job| job.turns)
    }

    /// Gives back the arms that came out contaminated, unless this is their last try.
    fn take(&mut self, mut turn: Turn, is_last: bool) -> Result<Option<Turn>> {
        let (case, shared) = (CaseId { op: turn.cell.op.clone(), shape: turn.cell.shape.clone() }, self.shared.clone());
        self.tell(Event::Began(case.to_string()))?;
        for arm in std::mem::take(&mut turn.arms) {
            let _beside = arm.needs_gpu().then(|| shared.host.read());
            let _alone = (!arm.needs_gpu()).then(|| shared.host.write());
            if self.needs_survey && arm.needs_gpu() {
                self.survey(&turn)?;
            }
            let started = Instant::now();
            let mut reading = self.read(turn.side, &turn.cell, &arm, Pass::First)?;
            match reading.timed().and_then(|measured| measured.contaminated.clone()) {
                Some(why) if !is_last => {
                    self.tell(Event::Said(format!("{case}, {arm}: discarded, to be repeated: {why}")))?;
                    turn.arms.push(arm);
                    continue;
                }
                Some(why) if !shared.keep_contaminated => {
                    reading = ArmResult::NotRun(format!("{CONTAMINATED} in {TRIES} tries: {why}"));
                }
                _ => {}
            }
            let mut guess = self.device.guess(&turn.cell, &arm);
            let row = Box::new(self.row(turn.side, &turn.cell, arm, reading, started.elapsed()));
            match Pending::new(turn.side, &turn.cell, &row, 0) {
                Some(pending) => self.pending.push(pending),
                None => guess *= turn.cell.cost_with_reruns(),
            }
            self.tell(Event::Measured { side: turn.side, row, guess })?;
        }
        if shared.isolate {
            self.slot.dismiss();
        }
        Ok((!turn.arms.is_empty()).then_some(turn))
    }

    fn read(&mut self, side: usize, cell: &Cell, arm: &ArmId, pass: Pass) -> Result<ArmResult> {
        if let Err(error) = &cell.outline {
            return Ok(error.clone().into());
        }
        if arm.needs_gpu() && self.device.gpu.is_none() {
            return Ok(ArmResult::NotRun("it needs a GPU".to_owned()));
        }
        let which = (side, cell.suite);
        let reading = self.slot.read(which, cell, arm, pass)?;
        // A worker compiles what the files hold now, and the row is filed under what they held at the start.
        if arm.needs_gpu() && self.slot.is_edited(which, cell)? {
            return Err(Error::usage(format!("the kernel files of {} changed during the run", cell.op))
                .next("undo the edit and resume, or start another campaign; every earlier row is kept"));
        }
        if matches!(reading, ArmResult::Crashed(_)) {
            // The next row gets a fresh process, whose crash is its own and needs no second try.
            self.slot.dismiss();
        }
        Ok(reading)
    }

    /// Measures the GPU's limits, once.
    fn survey(&mut self, turn: &Turn) -> Result<()> {
        let Some(gpu) = self.device.gpu.clone().filter(|_| std::mem::take(&mut self.needs_survey)) else {
            return Ok(());
        };
        let (gpu, gap) = self.slot.survey((turn.side, turn.cell.suite), &turn.cell.op, gpu)?;
        gap.map_or(Ok(()), |gap| self.tell(Event::Said(format!("no % of copy: {}", gap.cause))))?;
        if self.shared.isolate {
            self.slot.dismiss();
        }
        self.tell(Event::Surveyed(gpu))
    }

    fn row(&self, side: usize, cell: &Cell, arm: ArmId, reading: ArmResult, cost: Duration) -> Row {
        let Cell { package, op, shape, batch_axis, case, effort, suite, .. } = cell.clone();
        Row {
            format: row::FORMAT,
            package,
            op,
            shape,
            batch_axis,
            case,
            arm,
            reading,
            device: self.device.model().cloned(),
            gpu: self.device.place.clone(),
            binary: self.shared.binaries[side][suite],
            sources: cell.sources(),
            effort: Some(effort).filter(|effort| *effort != Effort::default()),
            at: clock::now(),
            seconds: cost.as_millis() as f64 / 1e3,
        }
    }

    fn tell(&self, event: Event) -> Result<()> {
        self.events.send(event).map_err(|_| Error::unavailable("the run has ended"))
    }
}
