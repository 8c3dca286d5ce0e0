//! Progress and time left, on the terminal and in each campaign's folder.

use super::{backlog::Backlog, devices::RunDevice, record::Side, schedule::Job};
use crate::{
    bench::campaign::{
        live::{Progress, RunLock, State},
        row::Row,
    },
    output::{escape::one_line, stdout},
};
use indicatif::{ProgressBar, ProgressStyle};
use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

/// Between lines of progress, where there is no terminal for a bar.
const QUIET: Duration = Duration::from_secs(10);
/// The guesses weigh as much as this many seconds of experience.
const TRUST: f64 = 1.0;

pub struct ProgressReporter<'a> {
    claims: &'a [RunLock],
    /// For each side, the rows that it has and those that it will have.
    counts: Vec<(usize, usize)>,
    backlogs: Vec<Backlog>,
    /// The guessed seconds of the rows that are done, and of all, spread over the GPUs.
    guessed: (f64, f64),
    devices: f64,
    current: Option<String>,
    started: Instant,
    spoke: Instant,
    bar: ProgressBar,
}

impl<'a> ProgressReporter<'a> {
    pub fn new(claims: &'a [RunLock], sides: &[Side], jobs: &[Job], devices: &[RunDevice]) -> Self {
        let mut counts: Vec<_> = sides.iter().map(|side| (side.plan.rows(), side.plan.rows())).collect();
        let mut guessed = 0.0;
        for turn in jobs.iter().flat_map(|job| &job.turns) {
            let asked = turn.arms.iter().filter(|arm| turn.cell.arms.contains(arm)).count();
            counts[turn.side].0 -= asked;
            counts[turn.side].1 += turn.arms.len() - asked;
            let alone: f64 = turn.arms.iter().map(|arm| devices[0].guess(&turn.cell, arm)).sum();
            guessed += alone * turn.cell.cost_with_reruns();
        }
        let style = ProgressStyle::with_template("{bar:24} {wide_msg}").expect("the template is fixed");
        let (bar, now, devices) =
            (ProgressBar::no_length().with_style(style), Instant::now(), devices.len().max(1) as f64);
        let reporter = Self {
            claims,
            counts,
            backlogs: sides.iter().map(|side| side.backlog).collect(),
            guessed: (0.0, guessed / devices),
            devices,
            current: None,
            started: now,
            spoke: now,
            bar,
        };
        let notes: BTreeSet<_> = sides.iter().flat_map(|side| &side.plan.notes).collect();
        notes.into_iter().for_each(|note| reporter.say(&format!("note: {note}")));
        if !jobs.is_empty() {
            reporter.say(&reporter.line());
        }
        reporter.show();
        reporter
    }

    pub fn began(&mut self, cell: String) {
        self.current = Some(cell);
        self.show();
    }

    pub fn measured(&mut self, side: usize, row: &Row, guess: f64) {
        self.counts[side].0 += 1;
        self.report(row);
        self.advance(guess);
    }

    /// Adds the guessed seconds of the reruns that earlier runs left undone.
    pub fn expect_reruns(&mut self, guess: f64) {
        self.guessed.1 += guess / self.devices;
    }

    /// Says what is wrong with a row, if the op is to blame.
    pub fn report(&self, row: &Row) {
        if let Some(failure) = row.reading.failure().filter(|_| row.is_faulty()) {
            self.say(&format!("{} at {}, {}: {}", row.op, row.shape, row.arm, failure.lines().next().unwrap_or("")));
        }
    }

    /// Counts work that was guessed to take this many seconds as done.
    pub fn advance(&mut self, guess: f64) {
        self.guessed.0 += guess / self.devices;
        if self.bar.is_hidden() && self.spoke.elapsed() > QUIET {
            self.spoke = Instant::now();
            self.say(&self.line());
        }
        self.show();
    }

    pub fn say(&self, text: &str) {
        self.bar.suspend(|| stdout::note(one_line(text)));
    }

    fn progress(&self, (done, total): (usize, usize)) -> Progress {
        let pace = (self.started.elapsed().as_secs_f64() + TRUST) / (self.guessed.0 + TRUST);
        let seconds_left = Some((self.guessed.1 - self.guessed.0).max(0.0) * pace);
        Progress { state: State::Running, done, total, seconds_left, current: self.current.clone(), error: None }
    }

    fn overall(&self) -> Progress {
        self.progress(self.counts.iter().fold((0, 0), |sum, side| (sum.0 + side.0, sum.1 + side.1)))
    }

    fn line(&self) -> String {
        let names: Vec<_> = self.claims.iter().map(|claim| claim.campaign.name.as_str()).collect();
        format!("{}: {}", names.join(" and "), self.overall())
    }

    fn show(&self) {
        for ((claim, (done, total)), backlog) in self.claims.iter().zip(&self.counts).zip(&self.backlogs) {
            claim.tell(&self.progress((done + backlog.measured, total + backlog.measured + backlog.missing)));
        }
        let overall = self.overall();
        self.bar.set_length(overall.total as u64);
        self.bar.set_position(overall.done as u64);
        self.bar.set_message(format!("{overall}  {}", one_line(self.current.as_deref().unwrap_or_default())));
    }
}

impl Drop for ProgressReporter<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
