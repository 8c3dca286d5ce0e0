//! All that comes before the first row. It writes nothing, so it can be abandoned.

use super::{
    Options, backlog,
    card::Card,
    continuity,
    pending::{self, Pending},
    record::Side,
    schedule::{self, Job},
};
use crate::{
    campaign::{
        Campaign, Request,
        grid::{self, Shard},
        manifest::Binary,
    },
    suites::Suite,
    testing,
};
use kernelgate::internal::base::Result;

pub struct Ready {
    pub cards: Vec<Card>,
    pub sides: Vec<Side>,
    pub jobs: Vec<Job>,
    /// For each card, the rows of earlier runs that lack reruns.
    pub pending: Vec<Vec<Pending>>,
}

pub fn prepare(
    builds: Vec<(Campaign, Vec<Suite>)>,
    requests: &[Request],
    shard: Option<Shard>,
    options: &Options,
) -> Result<Ready> {
    let mut sides = Vec::new();
    for (campaign, suites) in builds {
        let (plan, rows) = (grid::expand(requests, &suites)?, campaign.rows()?);
        let binaries = suites.iter().map(Binary::of).collect::<Result<_>>()?;
        sides.push(Side::new(campaign, suites, binaries, plan, rows));
    }
    let mut cards = Vec::new();
    // A shard may have no cell.
    if let Some((side, cell)) = sides.iter().find_map(|side| Some((side, side.plan.cells.first()?))) {
        let open = |choice: &_| Card::open(*choice, &side.suites[cell.suite], &cell.op);
        cards = options.devices.iter().map(open).collect::<Result<_>>()?;
    }
    for side in &mut sides {
        side.difference = continuity::difference(side, &cards)?;
        match backlog::of(side, requests, shard) {
            Ok(backlog) => side.backlog = backlog,
            Err(error) => side.plan.notes.push(format!("progress leaves out the earlier requests: {}", error.cause)),
        }
    }
    let jobs = schedule::jobs(&sides, &cards, options.retry);
    for (position, side) in sides.iter_mut().enumerate() {
        side.is_complete = jobs.iter().flat_map(|job| &job.turns).all(|turn| turn.side != position);
    }
    let uses_gpu = jobs.iter().flat_map(|job| &job.turns).flat_map(|turn| &turn.arms).any(|arm| arm.needs_gpu());
    let pending = pending::of_earlier_runs(&sides, &cards, &jobs)?;
    let uses_gpu = uses_gpu || pending.iter().flatten().any(|pending| pending.row.arm.needs_gpu());
    if uses_gpu && cards.iter().any(|card| card.gpu.is_some()) {
        testing::ensure_compilers(sides.iter().flat_map(|side| &side.suites))?;
    }
    Ok(Ready { cards, sides, jobs, pending })
}
