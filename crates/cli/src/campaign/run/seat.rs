//! The worker that is on a card. There is one at a time, since each holds the card until it ends.

use crate::{
    campaign::{
        grid::{self, Cell},
        manifest::Gpu,
    },
    suites::Suite,
};
use kernelgate::internal::{
    base::{Error, Result},
    device::DeviceChoice,
    jobs::bench::{self, Pass},
    plan::{
        OpId,
        sweep::{ArmId, Outlined},
    },
    run::Worker,
    store::reading::Reading,
};
use std::os::unix::process::CommandExt;

/// A side's position, and that of a suite in it.
type Which = (usize, usize);

pub struct Seat {
    device: DeviceChoice,
    suites: Vec<Vec<Suite>>,
    seated: Option<(Which, Worker)>,
}

impl Seat {
    pub fn new(device: DeviceChoice, suites: Vec<Vec<Suite>>) -> Self {
        Self { device, suites, seated: None }
    }

    pub fn side(&self) -> Option<usize> {
        self.seated.as_ref().map(|((side, _), _)| *side)
    }

    pub fn dismiss(&mut self) {
        self.seated = None;
    }

    /// An error is the run's, and not the row's.
    pub fn read(&mut self, which: Which, cell: &Cell, arm: &ArmId, pass: Pass) -> Result<Reading> {
        let is_used = self.seated.as_ref().is_some_and(|(seated, _)| *seated == which);
        let reading = bench::run_pass(self.worker(which)?, &cell.op, &cell.shape, arm, cell.effort, pass);
        let Reading::Crashed(why) = &reading else { return Ok(reading) };
        self.dismiss();
        if !is_used {
            return Ok(reading);
        }
        // An earlier row may have damaged the process.
        let mut again = self.read(which, cell, arm, pass)?;
        if let Reading::Timed(measured) = &mut again {
            measured.notes.push(format!("crashed once, in a process that had run other rows: {why}"));
        }
        Ok(again)
    }

    /// Whether the cell's kernel files, or their compiler's flags, are no longer those that it was planned with.
    pub fn is_edited(&mut self, which: Which, cell: &Cell) -> Result<bool> {
        let now = grid::outlines(self.worker(which)?, &cell.op, std::slice::from_ref(&cell.shape))?;
        Ok(matches!(&now[..], [Outlined::Cell(outline)] if Some(outline.sources) != cell.sources()))
    }

    /// Adds the card's limits, and says why if its copy could not be measured.
    pub fn survey(&mut self, which: Which, op: &OpId, mut gpu: Gpu) -> Result<(Gpu, Option<Error>)> {
        let worker = self.worker(which)?;
        if let Ok(capacity) = bench::capacity(worker, op) {
            (gpu.memory, gpu.peak_gflops) = (Some(capacity.total_bytes), capacity.peak_gflops);
            gpu.peak_gbps = gpu.peak_gbps.or(capacity.peak_gbps);
        }
        let copy = bench::copy_gbps(worker, op);
        Ok((Gpu { copy_gbps: copy.as_ref().ok().copied(), ..gpu }, copy.err()))
    }

    fn worker(&mut self, which: Which) -> Result<&mut Worker> {
        self.seated.take_if(|(seated, _)| *seated != which);
        let (_, worker) = self.seated.get_or_insert_with(|| {
            let suite = self.suites[which.0][which.1].clone();
            let launcher = move || {
                let mut command = suite.command();
                // In a group of its own, Ctrl-C does not make it look like a crash.
                command.stdout(std::io::stderr()).process_group(0);
                Ok(command)
            };
            (which, Worker::launched_by(self.device, launcher))
        });
        worker.start().map(|()| worker)
    }
}
