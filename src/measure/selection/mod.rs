//! The tuner's search: best-arm identification by successive elimination, with sequential tests by e-values.
//!
//! Each round runs every remaining candidate once, in random order, among samples of the *leader*: the fastest so far
//! that has passed its checks. A candidate is eliminated when it is clearly slower than the leader, or clearly not
//! faster by more than the budget. Slow candidates thus cost two or three samples, and only those that lead are
//! checked.
//!
//! **Invariant.** Only a verified candidate leads, so a wrong kernel, however fast, eliminates no other and cannot win.
//! The e-values drop the fastest candidate with a chance of at most 1 %, however often they are looked at. The
//! intervals spend their risk over their looks, as the sampler's do.
//!
//! **What it misses.** It does not rank candidates that lie within the budget of each other, and at the time cap it
//! takes the leader as it stands. The times of those that were dropped early are rough. All samples share one
//! allocation and one load of the code, which is why the winner is measured again afterwards.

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
use e_values::MAX_LEADER_SAMPLES;
use samples::{CandidateEstimate, CandidateSamples, MIN_SAMPLES};
use serde::{Deserialize, Serialize};
use std::time::Duration;

const MAX_ROUNDS: usize = 2048;
/// The first rounds are run one at a time, since most candidates leave in them.
const SINGLE_ROUNDS: usize = 4;
/// After this many rounds, a timer that misses nearly every sample is given up on.
const TIMER_CHECK_ROUNDS: usize = 24;

/// Something that runs, times and checks candidates, which are known by their positions.
pub trait CandidateSampler {
    /// One sample for each entry, run in that order. `None` or zero is a missing timestamp.
    fn time(&mut self, order: &[usize]) -> Result<Vec<Option<Micros>>>;

    /// Whether a candidate passes its checks. Each is asked about at most once.
    fn verify(&mut self, candidate: usize) -> Result<bool>;

    /// Is told of a candidate that is eliminated, and how much slower than the leader it seems.
    fn on_elimination(&mut self, _candidate: usize, _rank: &Rank, _behind: Percent) {}

    /// The time spent taking samples.
    fn elapsed(&self) -> Duration;
}

/// How the fastest candidate is searched for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Search {
    /// Samples all candidates in turn, and drops each as soon as it cannot win.
    #[serde(rename = "race")]
    Elimination,
    /// Checks every candidate, and samples each until its own interval is as narrow as the budget.
    Exhaustive,
}

/// Why a candidate gets no more samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EliminationReason {
    /// It was not shown to be slower than the leader.
    Finished,
    /// It was shown to be slower than the leader.
    Dropped,
    /// It failed its checks.
    Failed,
}

/// A candidate's result: its estimated time, and why its sampling ended.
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
pub fn select(
    source: &mut dyn CandidateSampler,
    entries: usize,
    search: Search,
    rule: &StoppingRule,
    seed: u64,
) -> Result<Vec<(usize, Rank)>> {
    let candidates = (0..entries).map(|_| CandidateSamples::new()).collect();
    let mut selection = Selection { source, search, rule, candidates, rounds: 0, random: Rng(seed), draws: 0 };
    if search == Search::Exhaustive {
        (0..entries).try_for_each(|at| selection.verify(at).map(drop))?;
    }
    let winner = selection.run()?;
    selection.best(|at, _| Some(at) != winner)?;
    let mut ranks: Vec<_> = selection.candidates.iter().map(CandidateSamples::rank).enumerate().collect();
    ranks.retain(|(_, rank)| rank.exit != EliminationReason::Failed && rank.samples > 0);
    ranks.sort_by(|(_, a), (_, b)| a.time.0.total_cmp(&b.time.0));
    ranks.sort_by_key(|(at, _)| Some(*at) != winner);
    Ok(ranks)
}

/// The state of a search.
struct Selection<'a> {
    source: &'a mut dyn CandidateSampler,
    search: Search,
    rule: &'a StoppingRule,
    candidates: Vec<CandidateSamples>,
    rounds: usize,
    random: Rng,
    draws: u64,
}

impl Selection<'_> {
    /// Samples until the winner is known, and returns it. `None` if every candidate has failed.
    fn run(&mut self) -> Result<Option<usize>> {
        let (mut fastest, mut looks) = (None, 0);
        while self.running().next().is_some() {
            self.sample(fastest.filter(|_| self.search == Search::Elimination))?;
            fastest = self.best(|_, candidate| candidate.exit.is_none())?;
            let Some(leader) = fastest else { continue };
            let look = (self.rounds >= MIN_SAMPLES).then_some(InterimAnalysis { number: looks + 1, is_last: false });
            looks += usize::from(look.is_some());
            for at in self.running().collect::<Vec<_>>() {
                if let Some(exit) = self.exit(at, leader, look) {
                    self.eliminate(at, leader, exit);
                }
            }
            let is_over = self.is_out_of_time() || self.running().eq([leader]);
            if self.search == Search::Elimination && is_over && self.candidates[leader].estimate.count >= MIN_SAMPLES {
                return Ok(fastest);
            }
        }
        self.best(|_, _| true)
    }

    fn running(&self) -> impl Iterator<Item = usize> {
        (0..self.candidates.len()).filter(|at| self.candidates[*at].exit.is_none())
    }

    fn is_out_of_time(&self) -> bool {
        self.rounds >= MAX_ROUNDS || self.source.elapsed() >= self.rule.time_cap
    }

    /// Whether a candidate is eliminated now. Between two looks, only the e-values may be consulted.
    fn exit(&self, at: usize, leader: usize, look: Option<InterimAnalysis>) -> Option<EliminationReason> {
        let (CandidateSamples { estimate, e_values, .. }, lead) =
            (&self.candidates[at], &self.candidates[leader].estimate);
        let budget =
            |estimate: &CandidateEstimate| self.rule.effective_budget(Micros(estimate.time)).fraction().ln_1p();
        match self.search {
            Search::Exhaustive => {
                let is_capped = self.rounds >= MAX_ROUNDS
                    || estimate.count as f64 * self.cost(at) >= self.rule.time_cap.as_secs_f64();
                (2.0 * estimate.margin(look?.risk()) <= budget(estimate) || is_capped)
                    .then_some(EliminationReason::Finished)
            }
            Search::Elimination if at == leader => None,
            Search::Elimination if e_values.is_clear() => Some(EliminationReason::Dropped),
            Search::Elimination => match estimate.against(lead, look?.risk()).low {
                least if least > 0.0 => Some(EliminationReason::Dropped),
                least => (least > -budget(lead)).then_some(EliminationReason::Finished),
            },
        }
    }

    fn eliminate(&mut self, at: usize, leader: usize, exit: EliminationReason) {
        self.candidates[at].exit = Some(exit);
        let behind = Percent::from_ratio(self.candidates[at].estimate.time / self.candidates[leader].estimate.time);
        self.source.on_elimination(at, &self.candidates[at].rank(), behind);
    }

    /// The fastest of some timed candidates that passes its checks.
    fn best(&mut self, is_among: impl Fn(usize, &CandidateSamples) -> bool) -> Result<Option<usize>> {
        loop {
            let sound = self.candidates.iter().enumerate().filter(|(_, it)| it.exit != Some(EliminationReason::Failed));
            let among = sound.filter(|(at, candidate)| candidate.estimate.count > 0 && is_among(*at, candidate));
            match among.min_by(|(_, a), (_, b)| a.estimate.time.total_cmp(&b.estimate.time)).map(|(at, _)| at) {
                Some(at) if !self.verify(at)? => {}
                best => return Ok(best),
            }
        }
    }

    fn verify(&mut self, at: usize) -> Result<bool> {
        let candidate = &mut self.candidates[at];
        candidate.is_verified = candidate.is_verified || self.source.verify(at)?;
        candidate.exit = if candidate.is_verified { candidate.exit } else { Some(EliminationReason::Failed) };
        Ok(candidate.is_verified)
    }

    /// The time that one sample of a candidate takes, in seconds.
    fn cost(&self, at: usize) -> f64 {
        let estimate = &self.candidates[at].estimate;
        EVICTION.as_secs_f64() + if estimate.count > 0 { estimate.time / 1e6 } else { 0.0 }
    }

    /// Runs a batch of rounds. The leader and the number of its samples are fixed beforehand, as the e-values require.
    fn sample(&mut self, leader: Option<usize>) -> Result<()> {
        let others: Vec<usize> = self.running().filter(|at| Some(*at) != leader).collect();
        let others_cost: f64 = others.iter().map(|at| self.cost(*at)).sum();
        // More samples of the leader drop others sooner, which pays while those take most of a round.
        let leader_samples =
            leader.map_or(0, |at| ((others_cost / self.cost(at) / 2.0) as usize).clamp(1, MAX_LEADER_SAMPLES));
        let rounds = self.rounds_due(others_cost + leader.map_or(0.0, |at| self.cost(at) * leader_samples as f64));
        let entries: Vec<usize> =
            others.iter().copied().chain(leader.into_iter().cycle().take(leader_samples)).collect();
        let places: Vec<Vec<usize>> = (0..rounds).map(|_| self.shuffled(entries.len())).collect();
        let samples = self.source.time(&places.iter().flatten().map(|entry| entries[*entry]).collect::<Vec<_>>())?;
        for (places, samples) in places.iter().zip(samples.chunks(entries.len())) {
            let mut round = vec![None; entries.len()];
            for (entry, sample) in places.iter().zip(samples) {
                round[*entry] = sample.map(|time| time.0).filter(|time| time.is_finite() && *time > 0.0);
            }
            self.add_round(&entries, &round, others.len());
        }
        self.rounds += rounds;
        for candidate in self.candidates.iter_mut().filter(|candidate| candidate.exit.is_none()) {
            candidate.estimate = CandidateEstimate::of(&candidate.samples);
            if self.rounds >= TIMER_CHECK_ROUNDS && candidate.estimate.count * 10 < self.rounds {
                return Err(Error::unavailable("the timer missed nearly every timestamp").next(
                    "stop any profiler that is attached, or choose another `timer` under [perf] in the settings",
                ));
            }
        }
        Ok(())
    }

    /// The entries from `others` on are the leader's.
    fn add_round(&mut self, entries: &[usize], round: &[Option<f64>], others: usize) {
        let leader_samples: Vec<f64> = round[others..].iter().flatten().copied().collect();
        for (entry, (&at, &sample)) in entries.iter().zip(round).enumerate().take(others + 1) {
            self.candidates[at].samples.push(sample);
            if let Some(time) = sample.filter(|_| entry < others && !leader_samples.is_empty()) {
                let lost = leader_samples.iter().filter(|other| time > *other + self.rule.floor.0).count();
                self.candidates[at].e_values.add(lost, leader_samples.len());
            }
        }
    }

    /// The number of rounds in the next batch.
    fn rounds_due(&self, round_seconds: f64) -> usize {
        let in_time = match self.search {
            Search::Elimination => {
                self.rule.time_cap.saturating_sub(self.source.elapsed()).as_secs_f64() / round_seconds
            }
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
