//! A run: each GPU takes the next cell that is due on its model, until none is left.

use super::{
    attempts::{CellTuning, PriorAttempts},
    plan::{Job, NotRun, Request},
    print,
    progress::{self, RunProgress},
    record::{Model, Record},
    views::RunState,
};
use crate::bench::jsonl_log;
use indicatif::{ProgressBar, ProgressStyle};
use kernelgate::internal::{
    base::{Error, Result},
    device::DeviceChoice,
    measure::selection::Search,
};
use serde::Serialize;
use std::sync::{
    atomic::{AtomicUsize, Ordering},
    mpsc::{self, RecvTimeoutError, Sender},
};

/// A CUDA ordinal, and its model.
pub type TuningDevice = (usize, Model);

/// What came of one job's cells.
#[derive(Default, Serialize)]
pub struct Done {
    pub records: Vec<Record>,
    pub not_run: Vec<NotRun>,
}

enum Report {
    /// With the position of its job.
    Raced(usize, Box<Record>),
    NotRun(usize, NotRun),
    /// A ledger cannot be written, so there is no use in going on.
    Fatal(Error),
}

/// A race is in its ledger as soon as it ends. An exhaustive search is written nowhere.
pub fn run(jobs: &[Job], devices: &[TuningDevice], request: &Request) -> Result<Vec<Done>> {
    let mut done: Vec<Done> = jobs.iter().map(|job| Done { not_run: job.not_run.clone(), ..Done::default() }).collect();
    if jobs.iter().all(|job| job.due.is_empty()) {
        return Ok(done);
    }
    let (watch, taken) = (RunProgress::start(jobs, request.tier)?, jobs.iter().map(|_| AtomicUsize::new(0)).collect());
    let (session, (sender, reports)) = (TuningRun { jobs, request, watch, taken }, mpsc::channel());
    let style = ProgressStyle::with_template("{wide_msg}").expect("the template is valid");
    let (bar, mut fatal, mut ended) = (ProgressBar::no_length().with_style(style), None, 0);
    std::thread::scope(|scope| {
        for (device, sender) in devices.iter().zip(std::iter::repeat_n(sender, devices.len())) {
            let session = &session;
            scope.spawn(move || session.work(device, &sender));
        }
        loop {
            let (report, run) = (reports.recv_timeout(progress::PERIOD), session.watch.publish(RunState::Running));
            ended += usize::from(report.is_ok());
            bar.set_message(print::progress(&run));
            match report {
                Ok(Report::Raced(job, record)) => {
                    bar.suspend(|| eprintln!("{}", print::raced(&record, ended, &run)));
                    done[job].records.push(*record);
                }
                Ok(Report::NotRun(job, cell)) => done[job].not_run.push(cell),
                Ok(Report::Fatal(error)) => fatal = Some(error),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
    });
    bar.finish_and_clear();
    session.watch.publish(if fatal.is_some() { RunState::Stopped } else { RunState::Finished });
    done.iter_mut().for_each(|done| done.records.sort_by(|a, b| a.shape.axes.cmp(&b.shape.axes)));
    fatal.map_or(Ok(done), Err)
}

struct TuningRun<'a> {
    jobs: &'a [Job],
    request: &'a Request,
    watch: RunProgress,
    /// How many of each job's cells have been taken.
    taken: Vec<AtomicUsize>,
}

impl TuningRun<'_> {
    fn work(&self, (gpu, model): &TuningDevice, reports: &Sender<Report>) {
        for (at, job) in self.jobs.iter().enumerate().filter(|(_, job)| job.model.name == model.name) {
            let (worker, memory) =
                (&mut job.tunable.suite.worker(DeviceChoice::Cuda(*gpu)), &mut PriorAttempts::default());
            while let Some(due) = job.due.get(self.taken[at].fetch_add(1, Ordering::Relaxed)) {
                let progress = self.watch.spectator(*gpu, job, due);
                let raced = CellTuning { job, due, request: self.request, worker, memory, progress }.run();
                let _ = reports.send(match raced {
                    Ok(record) => self.keep(at, record),
                    Err(error) => Report::NotRun(at, NotRun { shape: due.shape.clone(), reason: error.to_string() }),
                });
            }
        }
    }

    fn keep(&self, job: usize, record: Record) -> Report {
        let kept = match self.request.search {
            Search::Elimination => jsonl_log::append(&self.jobs[job].ledger.path, std::slice::from_ref(&record)),
            Search::Exhaustive => Ok(()),
        };
        let Err(error) = kept else { return Report::Raced(job, Box::new(record)) };
        self.taken.iter().zip(self.jobs).for_each(|(taken, job)| taken.store(job.due.len(), Ordering::Relaxed));
        Report::Fatal(error)
    }
}
