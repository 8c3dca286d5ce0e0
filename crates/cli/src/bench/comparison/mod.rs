//! Two campaigns side by side: which cells match, how their times differ, and what makes that doubtful.

mod arms;
mod coverage;
mod matching;
pub mod noise;
mod pair;
mod render;
mod side;
#[cfg(test)]
mod tests;
mod warnings;

pub use arms::ArmPair;
pub use pair::{PLAIN_CHANGE, Pair, PairOutcome};
pub use side::{CellId, Side};
pub use warnings::{Topic, Warning};

use kernelgate_core::{base::units::Percent, plan::sweep::ArmId};
use serde::Serialize;
use std::collections::BTreeMap;

const FORMAT: u32 = 1;

/// Which rows are compared, and what counts as a change.
#[derive(Clone, Debug)]
pub struct Options {
    /// `None` sets each arm against itself.
    pub arms: Option<ArmPair>,
    /// Leaves out what matches only by time per item.
    pub exact: bool,
    /// A smaller change counts as none.
    pub threshold: Percent,
}

/// The result of comparing two campaigns. `compare --json` prints it.
#[derive(Debug, Serialize)]
pub struct Comparison {
    pub format: u32,
    /// The sides' names. Every other array of two is in this order too.
    pub sides: [String; 2],
    pub threshold: Percent,
    pub warnings: Vec<Warning>,
    pub summaries: Vec<Summary>,
    /// In the order of the first side's log, then the rescaled ones.
    pub pairs: Vec<Pair>,
    pub left_out: Vec<LeftOut>,
    /// How many timed rows have no row to match on the other side.
    pub unmatched: [usize; 2],
}

/// All pairs of two arms.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    pub arms: [ArmId; 2],
    pub pairs: usize,
    pub slower: usize,
    pub faster: usize,
    /// The change of the geometric mean of the times.
    pub change: Percent,
}

/// A row that has no time to trust.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LeftOut {
    /// 0 or 1.
    pub side: usize,
    #[serde(flatten)]
    pub cell: CellId,
    pub arm: ArmId,
    pub reason: String,
}

impl Default for Options {
    fn default() -> Self {
        Self { arms: None, exact: false, threshold: Percent(2.0) }
    }
}

/// A change is `b`'s time against `a`'s.
pub fn compare(a: &Side, b: &Side, options: &Options) -> Comparison {
    let matched = matching::run([a, b], options);
    Comparison {
        format: FORMAT,
        sides: [a.name.clone(), b.name.clone()],
        threshold: options.threshold,
        warnings: [coverage::warnings([a, b], &matched), warnings::of([a, b], &matched, options)].concat(),
        summaries: summarise(&matched.pairs),
        pairs: matched.pairs,
        left_out: matched.left_out,
        unmatched: matched.unmatched,
    }
}

fn summarise(pairs: &[Pair]) -> Vec<Summary> {
    let mut by_arms = BTreeMap::<_, Vec<&Pair>>::new();
    pairs.iter().for_each(|pair| by_arms.entry(&pair.arms).or_default().push(pair));
    let summary = |(arms, pairs): (&[ArmId; 2], Vec<&Pair>)| {
        let with = |finding| pairs.iter().filter(|pair| pair.finding == finding).count();
        let logs: f64 = pairs.iter().map(|pair| pair.change.fraction().ln_1p()).sum();
        let change = Percent::from_ratio((logs / pairs.len() as f64).exp());
        let (slower, faster) = (with(PairOutcome::Slower), with(PairOutcome::Faster));
        Summary { arms: arms.clone(), pairs: pairs.len(), slower, faster, change }
    };
    by_arms.into_iter().map(summary).collect()
}

impl Comparison {
    /// The slower pairs, worst first; the faster ones, best first; then the rest.
    pub fn ranked(&self) -> Vec<&Pair> {
        let size = |pair: &Pair| pair.change.fraction().ln_1p().abs();
        let mut pairs: Vec<_> = self.pairs.iter().map(|pair| (pair.finding, size(pair), pair)).collect();
        pairs.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        pairs.into_iter().map(|(_, _, pair)| pair).collect()
    }
}
