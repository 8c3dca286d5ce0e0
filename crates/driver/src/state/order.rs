//! The order of queued work, by vector clocks, and the races between pieces that nothing orders.
//!
//! A *timeline* is a sequence of work that runs in order: a stream, or one branch of a graph. Each piece of work has a
//! time on its timeline, and a [`Clock`] that says how far it has waited for each other timeline. What the host has
//! waited for comes before all later work, and is forgotten.
//!
//! The stand-in cannot see the host's own locks and joins, so what one host thread has waited for counts for all.

use std::collections::{BTreeMap, VecDeque};

use kernelgate_emulator::{Footprint, Overlap};

use super::{Label, watch::HostUse};

/// The most pieces of work that a timeline remembers. One that is forgotten can hide a race, and never invents one.
/// Those in the middle go, since a setup is often followed by a long loop.
const MAX_PENDING: usize = 512;
/// A loop repeats its footprints, so a new one is sought among this many, and replaces its equal.
const MAX_LOOP_LENGTH: usize = 16;

/// A sequence of work that runs in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Timeline(usize);

/// For each timeline, the last time that comes before some point.
#[derive(Debug, Clone, Default)]
pub(crate) struct Clock(Vec<(Timeline, u64)>);

impl Clock {
    fn time(&self, timeline: Timeline) -> u64 {
        self.0.iter().find(|entry| entry.0 == timeline).map_or(0, |entry| entry.1)
    }

    fn raise(&mut self, timeline: Timeline, time: u64) {
        match self.0.iter_mut().find(|entry| entry.0 == timeline) {
            Some(entry) => entry.1 = entry.1.max(time),
            None => self.0.push((timeline, time)),
        }
    }

    pub(crate) fn join(&mut self, other: &Self) {
        other.0.iter().for_each(|&(timeline, time)| self.raise(timeline, time));
    }
}

/// Work that the host has not waited for, so that on a GPU it could still be running.
pub(crate) struct Pending {
    time: u64,
    pub label: Label,
    pub footprint: Footprint,
    pub host_use: Option<HostUse>,
}

/// How far one timeline has come, as times on it.
#[derive(Default)]
struct Progress {
    queued: u64,
    /// The host has asked whether the work up to here has ended.
    queried: u64,
    /// The host knows that the work up to here has ended.
    waited: u64,
}

/// The timelines of one process.
#[derive(Default)]
pub(crate) struct Order {
    /// By timeline.
    times: Vec<Progress>,
    /// For each timeline that the host has not waited for to its end, the work that touched memory, oldest first.
    pending: BTreeMap<Timeline, VecDeque<Pending>>,
    /// Whether pending work that uses host memory has come or gone since this was cleared.
    pub has_host_use_changed: bool,
}

impl Order {
    pub(crate) fn new_timeline(&mut self) -> Timeline {
        self.times.push(Progress::default());
        Timeline(self.times.len() - 1)
    }

    /// The earlier work that races with work that has this footprint and has waited for `clock`.
    pub(crate) fn races(&self, clock: &Clock, footprint: &Footprint) -> Vec<(Label, Overlap)> {
        let race = |(&timeline, pending): (&Timeline, &VecDeque<Pending>)| {
            let waited = clock.time(timeline);
            let mut unordered = pending.iter().rev().take_while(|earlier| earlier.time > waited);
            unordered.find_map(|earlier| footprint.overlap(&earlier.footprint).map(|at| (earlier.label.clone(), at)))
        };
        self.pending.iter().filter_map(race).collect()
    }

    /// Appends work to a timeline, and moves `clock` past it.
    pub(crate) fn add(
        &mut self,
        (timeline, clock): (Timeline, &mut Clock),
        label: Label,
        footprint: Footprint,
        host_use: Option<HostUse>,
    ) {
        self.times[timeline.0].queued += 1;
        let time = self.times[timeline.0].queued;
        self.shorten(clock);
        clock.raise(timeline, time);
        let pending = self.pending.entry(timeline).or_default();
        if footprint.is_empty() {
            return;
        }
        let equal = pending.iter().rev().take(MAX_LOOP_LENGTH).position(|earlier| earlier.footprint == footprint);
        let dropped = match equal {
            Some(age) => pending.remove(pending.len() - 1 - age),
            None if pending.len() == MAX_PENDING => pending.remove(MAX_PENDING / 2),
            None => None,
        };
        self.has_host_use_changed |= dropped.and_then(|earlier| earlier.host_use) != host_use;
        pending.push_back(Pending { time, label, footprint, host_use });
    }

    /// Drops what the host has waited for from a clock, which keeps it short.
    pub(crate) fn shorten(&self, clock: &mut Clock) {
        clock.0.retain(|&(timeline, time)| time > self.times[timeline.0].waited);
    }

    /// Whether the host is to be told that all before `clock` has ended. The first answer about any work is no, or a
    /// program that ignored the answer would seem to have waited.
    pub(crate) fn query(&mut self, clock: &Clock) -> bool {
        let mut has_ended = true;
        for &(timeline, time) in &clock.0 {
            let progress = &mut self.times[timeline.0];
            has_ended &= time <= progress.waited.max(progress.queried);
            progress.queried = time.max(progress.queried);
        }
        has_ended
    }

    pub(crate) fn host_waits_for(&mut self, clock: &Clock) {
        for &(timeline, time) in &clock.0 {
            let progress = &mut self.times[timeline.0];
            progress.waited = time.max(progress.waited);
            let Some(pending) = self.pending.get_mut(&timeline) else { continue };
            let ended = pending.partition_point(|work| work.time <= time);
            self.has_host_use_changed |= pending.drain(..ended).any(|work| work.host_use.is_some());
            if progress.waited == progress.queued {
                self.pending.remove(&timeline);
            }
        }
    }

    pub(crate) fn host_waits_for_all(&mut self) {
        let all = Clock(self.pending.keys().map(|&timeline| (timeline, self.times[timeline.0].queued)).collect());
        self.host_waits_for(&all);
    }

    pub(crate) fn pending(&mut self) -> impl Iterator<Item = &mut Pending> {
        self.pending.values_mut().flatten()
    }
}
