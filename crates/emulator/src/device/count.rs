//! Counting a launch, whole or on a fixed sample of its blocks.
//!
//! The blocks run in rounds, each once: the first and the last, then ever more of the others, spread evenly and
//! traced, until their mean is known well. If the launch is small enough the rest follow, untraced. A kernel whose
//! blocks may communicate runs whole, in its usual order.

use super::Device;
use crate::count::{ClusterChoice, CountingRun, Counts, OpTable, Scale, Tally};
use crate::exec;
use crate::fault::{Fault, FaultKind};
use crate::launch::{Launch, Options};
use crate::memory::LaunchChain;
use crate::module::Kernel;

/// A launch of up to this many steps is counted whole. They take the emulator about a tenth of a second.
const WHOLE_STEPS: f64 = 1e7;
/// The first sample has as many clusters as take these steps, within these bounds.
const FIRST_SAMPLE_STEPS: u64 = 1_000_000;
const FIRST_SAMPLE: [u64; 2] = [4, 64];
/// The sample grows until the standard error of its mean is this small, or it has taken these steps.
const WANTED_ERROR: f64 = 0.005;
const MAX_SAMPLE_STEPS: u64 = 20_000_000;
/// Of blocks that must run in order, about this many are traced.
const TRACED_IN_ORDER: u64 = 128;

/// Whether a large launch may be counted on a sample of its blocks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sampling {
    /// If blocks are left out, every buffer that the launch writes is uninitialised afterwards. So a later launch
    /// faults if what it does depends on the missing results.
    Allowed,
    Forbidden,
}

/// One launch while it is counted.
struct Counter<'a> {
    device: &'a mut Device,
    kernel: &'a Kernel,
    launch: &'a Launch,
    options: &'a Options,
    table: &'a OpTable,
}

impl Device {
    /// Runs a kernel as [`launch`](Self::launch) does, and counts what each line of it did.
    pub fn count(
        &mut self,
        kernel: &Kernel,
        launch: &Launch,
        options: &Options,
        sampling: Sampling,
    ) -> Result<Counts, Box<Fault>> {
        let table = OpTable::new(kernel).map_err(|error| refusal(kernel, error.to_string()))?;
        let alone = alone();
        let context = self.prepare(kernel, launch, options, &alone).map_err(|why| refusal(kernel, why))?;
        let (clusters, cluster_blocks) = (context.clusters, u64::from(context.cluster_blocks));
        let blocks = u64::from(clusters) * cluster_blocks;
        let mut counter = Counter { device: self, kernel, launch, options, table: &table };
        if table.blocks_communicate || launch.cooperative || clusters <= 2 {
            // An odd period does not keep to one column of a grid whose width is a power of two.
            let tally = counter.run(ClusterChoice::All, clusters, Some((blocks / TRACED_IN_ORDER) as u32 | 1))?;
            let scale = Scale { counted: 1.0, traced: tally.steps as f64 / tally.traced_steps.max(1) as f64 };
            return Ok(Tally::counts(&[(tally, scale)], &table, &kernel.program, blocks));
        }

        let ends = counter.run(ClusterChoice::Ends { last: clusters - 1 }, 2, Some(1))?;
        let interior = clusters - 2;
        let spread = |first| ClusterChoice::Spread { first, stride: stride(interior), interior };
        let [least, most] = FIRST_SAMPLE;
        let mut wanted = (2 * FIRST_SAMPLE_STEPS / ends.steps.max(1)).clamp(least, most) as u32;
        let (mut tally, mut done, mut error) = (Tally::default(), 0, f64::INFINITY);
        while done < interior && error > WANTED_ERROR && tally.steps < MAX_SAMPLE_STEPS {
            let more = wanted.min(interior) - done;
            tally.add(counter.run(spread(done), more, Some(1))?);
            (done, wanted) = (done + more, wanted.saturating_mul(2));
            error = standard_error(&tally, u64::from(done) * cluster_blocks, u64::from(interior) * cluster_blocks);
        }
        let is_small = tally.steps as f64 / f64::from(done) * f64::from(interior) <= WHOLE_STEPS;
        if done < interior && (is_small || sampling == Sampling::Forbidden) {
            let mut sampled: Vec<_> = (0..done).map(|position| spread(0).cluster_at(position)).collect();
            sampled.sort_unstable();
            let before_sampled: Vec<_> = sampled.iter().zip(1..).map(|(cluster, rank)| cluster - rank).collect();
            tally.add(counter.run(ClusterChoice::Rest { before_sampled: &before_sampled }, interior - done, None)?);
            (done, error) = (interior, 0.0);
        }
        if done < interior {
            for address in ends.written_addresses().chain(tally.written_addresses()) {
                self.buffer_at(address).inspect(|(buffer, _)| self.poison(*buffer));
            }
        }
        let counted = f64::from(interior) / f64::from(done);
        let scale = Scale { counted, traced: counted * tally.steps as f64 / tally.traced_steps.max(1) as f64 };
        let parts = [(ends, Scale { counted: 1.0, traced: 1.0 }), (tally, scale)];
        Ok(Counts {
            counted_blocks: u64::from(done + 2) * cluster_blocks,
            sampling_error: error,
            ..Tally::counts(&parts, &table, &kernel.program, blocks)
        })
    }
}

impl Counter<'_> {
    fn run(&mut self, choice: ClusterChoice, clusters: u32, trace_period: Option<u32>) -> Result<Tally, Box<Fault>> {
        let Self { kernel, launch, options, table, .. } = *self;
        let alone = alone();
        let mut context = self.device.prepare(kernel, launch, options, &alone).map_err(|why| refusal(kernel, why))?;
        (context.clusters, context.counting) = (clusters, Some(CountingRun { table, clusters: choice, trace_period }));
        Ok(exec::run(&context, kernel.name())?.tally.close())
    }
}

/// A counted launch overlaps no other, even if it may.
fn alone() -> LaunchChain {
    LaunchChain { earlier: Vec::new(), own: None }
}

fn refusal(kernel: &Kernel, why: String) -> Box<Fault> {
    Box::new(Fault {
        kind: FaultKind::InvalidLaunch(why),
        kernel: kernel.name().into(),
        site: None,
        printed: String::new(),
        cause: None,
    })
}

/// A step that visits each of `count` places once. One near the golden section leaves the most even gaps.
fn stride(count: u32) -> u32 {
    fn gcd(a: u32, b: u32) -> u32 {
        if b == 0 { a } else { gcd(b, a % b) }
    }
    ((f64::from(count) * 0.618_033_988_75) as u32..).find(|stride| gcd(*stride, count) == 1).unwrap_or(1)
}

/// The standard error of the mean steps of `sampled` blocks out of `all`, as a fraction of that mean.
fn standard_error(tally: &Tally, sampled: u64, all: u64) -> f64 {
    let (n, sum) = (sampled as f64, tally.steps.max(1) as f64);
    let relative_variance = (n * tally.squared_steps as f64 / (sum * sum) - 1.0).max(0.0);
    (relative_variance / n * (1.0 - n / all as f64)).sqrt()
}
