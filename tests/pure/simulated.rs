//! A seeded model of a GPU and its timer.

use kernelgate::internal::for_tests::{Arm, SampleSource};
use kernelgate_core::{
    base::{Result, units::Micros},
    plan::random::Rng,
};
use std::time::Duration;

/// In microseconds: evicting the cache before a sample, and one call's own cost.
const EVICTION: f64 = 55.0;
const CALL: f64 = 300.0;

#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// The baseline's time in microseconds.
    pub time: f64,
    /// Relative standard deviations: from sample to sample, and from one load of the code to another.
    pub jitter: f64,
    pub load_bias: f64,
    pub tick: f64,
    pub disturbance: Disturbance,
}

#[derive(Clone, Copy, Debug)]
pub enum Disturbance {
    None,
    /// This share of samples takes up to three times as long.
    Spikes(f64),
    /// A neighbour gets the GPU for about 2 ms after each 2 ms of ours, on this share of the occasions.
    Slices(f64),
    /// The clock swings by this much, five times a second.
    Drift(f64),
    /// Samples are slower by this much, this often.
    TwoModes(f64, f64),
    /// The control is slower by this much.
    SlowControl(f64),
    /// This share of the candidate's samples alone takes twice as long.
    CandidateStalls(f64),
    /// This share of timestamps is lost.
    Losses(f64),
}

impl Machine {
    pub const fn quiet(time: f64, jitter: f64, load_bias: f64) -> Self {
        Self { time, jitter, load_bias, tick: 0.032, disturbance: Disturbance::None }
    }

    pub const fn with(self, disturbance: Disturbance) -> Self {
        Self { disturbance, ..self }
    }

    /// Fresh allocations and loads, with a candidate that is slower by `percent`.
    pub fn bench(self, percent: f64, seed: u64) -> Simulated {
        let random = Rng(0xbe7c).fork(seed);
        let load = |arm| self.time * (1.0 + self.load_bias * random.fork(0).normal(arm));
        let times = [load(0), load(1), load(2) * (1.0 + percent / 100.0)];
        Simulated { machine: self, times, random, draws: 0, clock: 0.0, slice_left: 0.0, orders: Vec::new() }
    }
}

pub struct Simulated {
    machine: Machine,
    times: [f64; 3],
    random: Rng,
    draws: u64,
    clock: f64,
    slice_left: f64,
    pub orders: Vec<Arm>,
}

impl Simulated {
    fn unit(&mut self) -> f64 {
        self.draws += 1;
        self.random.unit(self.draws)
    }

    /// The time that the neighbour takes during `work` of ours.
    fn wait(&mut self, work: f64, busy: f64) -> f64 {
        let mut waited = 0.0;
        self.slice_left -= work;
        while self.slice_left < 0.0 {
            self.slice_left += 2000.0;
            if self.unit() < busy {
                waited += 2000.0 + 200.0 * self.unit();
            }
        }
        waited
    }

    fn sample(&mut self, arm: Arm) -> Option<Micros> {
        let Machine { jitter, tick, disturbance, .. } = self.machine;
        let work = self.times[arm as usize] * (1.0 + jitter * self.random.fork(1).normal(self.draws));
        let chance = self.unit();
        let time = match disturbance {
            Disturbance::Spikes(share) if chance < share => work * (1.0 + 2.0 * self.unit()),
            Disturbance::Slices(busy) => {
                self.clock += self.wait(EVICTION, busy);
                work + self.wait(work, busy)
            }
            Disturbance::Drift(swing) => work * (1.0 + swing * (self.clock * 3e-5 + self.random.0 as u8 as f64).sin()),
            Disturbance::TwoModes(apart, share) if chance < share => work * (1.0 + apart),
            Disturbance::SlowControl(by) if arm == Arm::Control => work * (1.0 + by),
            Disturbance::CandidateStalls(share) if arm == Arm::Candidate && chance < share => 2.0 * work,
            _ => work,
        };
        self.clock += EVICTION + time;
        let ticks = (time / tick + self.unit()).floor();
        match disturbance {
            Disturbance::Losses(share) if chance < share => (chance < share / 2.0).then_some(Micros(0.0)),
            _ => Some(Micros(ticks * tick)),
        }
    }
}

impl SampleSource for Simulated {
    fn time(&mut self, order: &[Arm]) -> Result<Vec<Option<Micros>>> {
        self.clock += CALL;
        self.orders.extend(order);
        Ok(order.iter().map(|arm| self.sample(*arm)).collect())
    }

    fn elapsed(&self) -> Duration {
        Duration::from_secs_f64(self.clock / 1e6)
    }
}
