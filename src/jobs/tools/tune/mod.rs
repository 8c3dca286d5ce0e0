//! `tune`: the race of an op's candidates at one shape.

mod audit;
mod candidates;
mod event_log;
mod loaded;

use crate::{
    base::{Error, ErrorKind, Result},
    case::{WorkerState, output_checker::OutputChecker},
    device::{DeviceKind, Placement, Program, emulator::cannot_time},
    measure::{Timer, selection},
    op::{Op, budget::Budget},
    plan::{Facts, Shape, Shapes},
    timing::session::{self, NotTimed, TimingSession},
    worker::tuning::{CandidateFailure, TuneAttempt, TuneResult, TuneTask},
};
use candidates::BuiltCandidates;
use event_log::EventLog;
use loaded::{LoadedCandidates, State};
use std::{
    hash::{BuildHasher, RandomState},
    time::Instant,
};

/// A candidate that is ready to run.
struct Entry {
    candidate: Shape,
    program: Program,
}

pub fn work(worker: &WorkerState, op: &Op, task: &TuneTask) -> Result<serde_json::Value> {
    let json = match task {
        TuneTask::Shapes(given) => {
            serde_json::to_value(op.tuning.is_declared().then(|| shapes(op, given)).transpose()?)
        }
        TuneTask::Card => serde_json::to_value((worker.device()?.info(), card_facts(worker)?)),
        TuneTask::Fields { shapes, target, facts } => {
            serde_json::to_value(candidates::all(worker, op, shapes, target, facts))
        }
        TuneTask::Race(heat) => serde_json::to_value(run(worker, op, heat)?),
    };
    json.map_err(|error| Error::usage(error.to_string()))
}

/// The op's own shapes are narrowed by its constraints. Those that were asked for by name are not.
fn shapes(op: &Op, given: &[String]) -> Result<Vec<Vec<Shape>>> {
    let expand = |shapes: &Shapes| op.tuning.refuse_knobs(shapes).and_then(|()| shapes.expand());
    if !given.is_empty() {
        return given.iter().map(|text| expand(&text.into())).collect();
    }
    let own = if op.tuning.shapes.is_empty() { op.swept() } else { op.tuning.shapes.iter().collect() };
    let admitted = |shape: Shape| op.admits(&shape).map(|admits| admits.then_some(shape)).transpose();
    own.into_iter().map(|shapes| expand(shapes)?.into_iter().filter_map(admitted).collect()).collect()
}

fn card_facts(worker: &WorkerState) -> Result<Facts> {
    match worker.device()? {
        device if device.info().kind != DeviceKind::Gpu => Err(cannot_time()),
        device => device.facts()?.map_or_else(|| Facts::of_profile(&worker.settings.run.profile), Ok),
    }
}

fn run(worker: &WorkerState, op: &Op, heat: &TuneAttempt) -> Result<Option<TuneResult>> {
    let (device, facts, trail) = (worker.device()?, card_facts(worker)?, EventLog::open(&heat.trail)?);
    let lineup = BuiltCandidates::new(worker, op, &heat.shape, &device.info().target, &facts)?;
    let lineup = lineup
        .filter(|lineup| lineup.field.digest == heat.field)
        .ok_or_else(|| Error::usage("its kernels have changed since the run began").next("run the command again"))?;
    let case = lineup.record(worker, op, &facts)?;
    let entries = lineup.entries(&case, &heat.known.failed, &trail);
    // This waits for the GPU, and takes it for timing before any check could take it to share.
    drop(device.open_session(&[], Placement::Timed)?);
    let (start, coverage) = (Instant::now(), session::coverage(op, &case));
    if entries.is_empty() {
        return Ok(Some(TuneResult::default()));
    }
    let programs: Vec<&Program> = entries.iter().map(|entry| &entry.program).collect();
    let arms = match TimingSession::new(worker, op, &case, &coverage, &programs).map_err(refusal) {
        Ok(arms) => arms,
        Err(error) => return blame_loading(worker, &entries, &trail).then_some(None).ok_or(error),
    };
    // The inputs exist by now, so a sampled reference reads them, and does not draw each value again.
    let checker = OutputChecker::new(op, &case, &coverage)?;
    let (timer, state) = (timer(op, &programs), State::default());
    let mut course =
        LoadedCandidates { worker, op, heat, entries: &entries, trail: &trail, arms, checker, timer, state };
    let raced = course.line_up().and_then(|()| {
        let (rules, seed) =
            (session::rules(worker, &Budget::percent(heat.precision.0)), RandomState::new().hash_one(()));
        let placings = selection::race(&mut course, entries.len(), heat.search, &rules, seed)?;
        Ok(placings.into_iter().map(|(at, placing)| (&entries[at], placing)).collect::<Vec<_>>())
    });
    course.stop_timing();
    let placings = match raced {
        Err(_) if course.state.is_explained => return Ok(None),
        other => other?,
    };
    let (timer, sampling) = (course.timer, course.state.sampling);
    let leaders: Vec<&Entry> = placings.iter().take(2).map(|(entry, _)| *entry).collect();
    if leaders.is_empty() {
        return Ok(Some(TuneResult { seconds: start.elapsed().as_secs_f64(), ..TuneResult::default() }));
    }
    Ok(audit::measure(course, &case, &coverage, &leaders)?.map(|(audit, spent)| TuneResult {
        placings: placings.iter().map(|(entry, placing)| (entry.candidate.clone(), *placing)).collect(),
        timer: Some(timer),
        audit: Some(audit),
        seconds: start.elapsed().as_secs_f64(),
        sampling_seconds: (sampling + spent).as_secs_f64(),
    }))
}

/// One clock for all, so that it favours none.
fn timer(op: &Op, programs: &[&Program]) -> Timer {
    let blocks = || programs.iter().map(|program| program.plan.blocks());
    match programs.iter().any(|program| program.plan.has_host_steps()) {
        true if op.wall_time => Timer::Wall,
        true => Timer::Busy,
        false => Timer::for_pair(blocks().min().unwrap_or(0), blocks().max().unwrap_or(0)),
    }
}

/// Fails the candidates that cannot be loaded alone, and says if there were any.
fn blame_loading(worker: &WorkerState, entries: &[Entry], trail: &EventLog) -> bool {
    let refused =
        |entry: &Entry| worker.device().and_then(|it| it.open_session(&[&entry.program], Placement::Timed).map(drop));
    let errors: Vec<_> = entries.iter().filter_map(|entry| Some((entry, refused(entry).err()?))).collect();
    // Then it is the shape that is too large.
    if errors.len() == entries.len() && errors.iter().all(|(_, error)| error.kind == ErrorKind::OutOfMemory) {
        return false;
    }
    errors
        .iter()
        .for_each(|(entry, error)| trail.fail(&entry.candidate, CandidateFailure::NotLaunched(error.clone()), None));
    !errors.is_empty()
}

fn refusal(refusal: NotTimed) -> Error {
    match refusal {
        NotTimed::Error(error) => error,
        NotTimed::Baseline(why) => Error::unavailable(why),
        NotTimed::Candidate(_) => Error::unavailable("a candidate failed before it ran"),
    }
}
