//! Many candidates to the fastest, in few samples.
//!
//! Each round runs every candidate that is left once, in random order, among samples of the *pacer*: the fastest so
//! far that has passed its checks. A candidate leaves when it is clearly slower than the pacer, or clearly not faster
//! by more than the budget. So a wrong kernel, however fast, puts out no other.

mod e_values;
mod samples;

use super::{
    sampler::{EVICTION, InterimAnalysis, StoppingRule},
    statistics::Interval,
};
use crate::{
    base::{
        Error, Result,
        units::{Micros, Percent},
    },
    plan::random::Rng,
};
use e_values::MAX_PACES;
use samples::{CandidateEstimate, CandidateSamples, MIN_SAMPLES};
use serde::{Deserialize, Serialize};
use std::time::Duration;

const MAX_ROUNDS: usize = 2048;
/// The first rounds are run one at a time, since most candidates leave in them.
const SINGLE_ROUNDS: usize = 4;
/// After this many rounds, a timer that misses nearly every sample is given up on.
const TRIAL_ROUNDS: usize = 24;

/// Something that runs candidates, known by their positions.
pub trait CandidateSampler {
    /// One sample for each entry, run in that order. `None` or zero is a missing timestamp.
    fn time(&mut self, order: &[usize]) -> Result<Vec<Option<Micros>>>;

    /// Whether a candidate passes its checks. Each is asked about at most once.
    fn vet(&mut self, candidate: usize) -> Result<bool>;

    /// Hears of a candidate that leaves the race, and how much slower than the leader it seems.
    fn left(&mut self, _candidate: usize, _placing: &Rank, _behind: Percent) {}

    /// The time spent taking samples.
    fn elapsed(&self) -> Duration;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Search {
    Race,
    /// Checks every candidate, and samples each until its own interval is as narrow as the budget.
    Exhaustive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EliminationReason {
    /// It was not shown to be slower than the leader.
    Finished,
    Dropped,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rank {
    pub exit: EliminationReason,
    pub time: Micros,
    /// The sampling error of `time`, or the range of a few samples.
    pub interval: Interval<Micros>,
    pub samples: usize,
}

/// The candidates that did not fail: the winner, and then the others from the fastest. The first two have passed
/// their checks. `seed` decides the order of each round.
pub fn race(
    track: &mut dyn CandidateSampler,
    entries: usize,
    search: Search,
    rules: &StoppingRule,
    seed: u64,
) -> Result<Vec<(usize, Rank)>> {
    let runners = (0..entries).map(|_| CandidateSamples::new()).collect();
    let mut race = Selection { track, search, rules, runners, rounds: 0, random: Rng(seed), draws: 0 };
    if search == Search::Exhaustive {
        (0..entries).try_for_each(|at| race.vet(at).map(drop))?;
    }
    let winner = race.run()?;
    race.best(|at, _| Some(at) != winner)?;
    let mut placings: Vec<_> = race.runners.iter().map(CandidateSamples::placing).enumerate().collect();
    placings.retain(|(_, placing)| placing.exit != EliminationReason::Failed && placing.samples > 0);
    placings.sort_by(|(_, a), (_, b)| a.time.0.total_cmp(&b.time.0));
    placings.sort_by_key(|(at, _)| Some(*at) != winner);
    Ok(placings)
}

struct Selection<'a> {
    track: &'a mut dyn CandidateSampler,
    search: Search,
    rules: &'a StoppingRule,
    runners: Vec<CandidateSamples>,
    rounds: usize,
    random: Rng,
    draws: u64,
}

impl Selection<'_> {
    fn run(&mut self) -> Result<Option<usize>> {
        let (mut pacer, mut looks) = (None, 0);
        while self.running().next().is_some() {
            self.sample(pacer.filter(|_| self.search == Search::Race))?;
            pacer = self.best(|_, runner| runner.exit.is_none())?;
            let Some(leader) = pacer else { continue };
            let look = (self.rounds >= MIN_SAMPLES).then_some(InterimAnalysis { number: looks + 1, is_last: false });
            looks += usize::from(look.is_some());
            for at in self.running().collect::<Vec<_>>() {
                if let Some(exit) = self.exit(at, leader, look) {
                    self.leave(at, leader, exit);
                }
            }
            let is_over = self.is_out_of_time() || self.running().eq([leader]);
            if self.search == Search::Race && is_over && self.runners[leader].form.count >= MIN_SAMPLES {
                return Ok(pacer);
            }
        }
        self.best(|_, _| true)
    }

    fn running(&self) -> impl Iterator<Item = usize> {
        (0..self.runners.len()).filter(|at| self.runners[*at].exit.is_none())
    }

    fn is_out_of_time(&self) -> bool {
        self.rounds >= MAX_ROUNDS || self.track.elapsed() >= self.rules.time_cap
    }

    /// Whether a candidate leaves now. Only the bets may be looked at between two looks.
    fn exit(&self, at: usize, leader: usize, look: Option<InterimAnalysis>) -> Option<EliminationReason> {
        let (CandidateSamples { form, evidence, .. }, lead) = (&self.runners[at], &self.runners[leader].form);
        let budget = |form: &CandidateEstimate| self.rules.effective_budget(Micros(form.time)).fraction().ln_1p();
        match self.search {
            Search::Exhaustive => {
                let is_capped =
                    self.rounds >= MAX_ROUNDS || form.count as f64 * self.cost(at) >= self.rules.time_cap.as_secs_f64();
                (2.0 * form.margin(look?.risk()) <= budget(form) || is_capped).then_some(EliminationReason::Finished)
            }
            Search::Race if at == leader => None,
            Search::Race if evidence.is_clear() => Some(EliminationReason::Dropped),
            Search::Race => match form.against(lead, look?.risk()).low {
                least if least > 0.0 => Some(EliminationReason::Dropped),
                least => (least > -budget(lead)).then_some(EliminationReason::Finished),
            },
        }
    }

    fn leave(&mut self, at: usize, leader: usize, exit: EliminationReason) {
        self.runners[at].exit = Some(exit);
        let behind = Percent::from_ratio(self.runners[at].form.time / self.runners[leader].form.time);
        self.track.left(at, &self.runners[at].placing(), behind);
    }

    /// The fastest of some timed candidates that passes its checks.
    fn best(&mut self, is_among: impl Fn(usize, &CandidateSamples) -> bool) -> Result<Option<usize>> {
        loop {
            let sound = self.runners.iter().enumerate().filter(|(_, it)| it.exit != Some(EliminationReason::Failed));
            let among = sound.filter(|(at, runner)| runner.form.count > 0 && is_among(*at, runner));
            match among.min_by(|(_, a), (_, b)| a.form.time.total_cmp(&b.form.time)).map(|(at, _)| at) {
                Some(at) if !self.vet(at)? => {}
                best => return Ok(best),
            }
        }
    }

    fn vet(&mut self, at: usize) -> Result<bool> {
        let runner = &mut self.runners[at];
        runner.is_vetted = runner.is_vetted || self.track.vet(at)?;
        runner.exit = if runner.is_vetted { runner.exit } else { Some(EliminationReason::Failed) };
        Ok(runner.is_vetted)
    }

    /// Of one sample, in seconds.
    fn cost(&self, at: usize) -> f64 {
        let form = &self.runners[at].form;
        EVICTION.as_secs_f64() + if form.count > 0 { form.time / 1e6 } else { 0.0 }
    }

    /// Runs a batch of rounds. The pacer and the number of its samples are fixed beforehand, as the bets need.
    fn sample(&mut self, pacer: Option<usize>) -> Result<()> {
        let others: Vec<usize> = self.running().filter(|at| Some(*at) != pacer).collect();
        let others_cost: f64 = others.iter().map(|at| self.cost(*at)).sum();
        // More samples of the pacer drop others sooner, which pays while those take most of a round.
        let paces = pacer.map_or(0, |at| ((others_cost / self.cost(at) / 2.0) as usize).clamp(1, MAX_PACES));
        let rounds = self.rounds_due(others_cost + pacer.map_or(0.0, |at| self.cost(at) * paces as f64));
        let entries: Vec<usize> = others.iter().copied().chain(pacer.into_iter().cycle().take(paces)).collect();
        let places: Vec<Vec<usize>> = (0..rounds).map(|_| self.shuffled(entries.len())).collect();
        let samples = self.track.time(&places.iter().flatten().map(|entry| entries[*entry]).collect::<Vec<_>>())?;
        for (places, samples) in places.iter().zip(samples.chunks(entries.len())) {
            let mut round = vec![None; entries.len()];
            for (entry, sample) in places.iter().zip(samples) {
                round[*entry] = sample.map(|time| time.0).filter(|time| time.is_finite() && *time > 0.0);
            }
            self.add_round(&entries, &round, others.len());
        }
        self.rounds += rounds;
        for runner in self.runners.iter_mut().filter(|runner| runner.exit.is_none()) {
            runner.form = CandidateEstimate::of(&runner.samples);
            if self.rounds >= TRIAL_ROUNDS && runner.form.count * 10 < self.rounds {
                return Err(Error::unavailable("the timer missed nearly every timestamp").next(
                    "stop any profiler that is attached, or choose another `timer` under [perf] in the settings",
                ));
            }
        }
        Ok(())
    }

    /// The entries from `others` on are the pacer's.
    fn add_round(&mut self, entries: &[usize], round: &[Option<f64>], others: usize) {
        let paces: Vec<f64> = round[others..].iter().flatten().copied().collect();
        for (entry, (&at, &sample)) in entries.iter().zip(round).enumerate().take(others + 1) {
            self.runners[at].samples.push(sample);
            if let Some(time) = sample.filter(|_| entry < others && !paces.is_empty()) {
                let lost = paces.iter().filter(|pace| time > *pace + self.rules.floor.0).count();
                self.runners[at].evidence.add(lost, paces.len());
            }
        }
    }

    /// `pace` is the seconds of one round.
    fn rounds_due(&self, pace: f64) -> usize {
        let in_time = match self.search {
            Search::Race => self.rules.time_cap.saturating_sub(self.track.elapsed()).as_secs_f64() / pace,
            Search::Exhaustive => f64::INFINITY,
        };
        match self.rounds {
            ..SINGLE_ROUNDS => 1,
            SINGLE_ROUNDS..MIN_SAMPLES => 2,
            done => (done / 2).min(in_time.ceil() as usize).max(1),
        }
    }

    fn shuffled(&mut self, len: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..len).collect();
        for last in 1..len {
            self.draws += 1;
            order.swap(last, self.random.below(self.draws, last as u64 + 1) as usize);
        }
        order
    }
}
