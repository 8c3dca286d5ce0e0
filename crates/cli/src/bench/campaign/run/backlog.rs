//! The rows that earlier requests of a campaign ask for, and that this run does not.
//!
//! They count in the campaign's progress, so that a short run after a stopped one does not make it read as finished.

use super::campaign_run::CampaignRun;
use crate::bench::campaign::{
    Request,
    grid::{self, Shard},
};
use kernelgate_core::base::Result;
use std::collections::HashSet;

/// How many of those rows have been measured, and how many have not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Backlog {
    pub measured: usize,
    pub missing: usize,
}

/// A run of one `shard` answers for that shard's cells only, since the progress of shards is added up.
pub fn of(side: &CampaignRun, requests: &[Request], shard: Option<Shard>) -> Result<Backlog> {
    let mut earlier = side.campaign.manifest()?.unwrap_or_default().requests;
    if shard.is_some() {
        earlier.retain(|request| request.shard.is_none() || request.shard == shard);
        earlier.iter_mut().for_each(|request| request.shard = shard);
    }
    earlier.retain(|request| !requests.contains(request));
    let mut backlog = Backlog::default();
    if earlier.is_empty() {
        return Ok(backlog);
    }
    let asked: HashSet<_> =
        side.plan.cells.iter().flat_map(|cell| cell.arms.iter().map(move |arm| (cell.key(), arm))).collect();
    for cell in &grid::expand(&earlier, &side.suites)?.cells {
        for arm in cell.arms.iter().filter(|arm| !asked.contains(&(cell.key(), *arm))) {
            match side.rows.of_cell(cell.key()).any(|row| row.arm == *arm) {
                true => backlog.measured += 1,
                false => backlog.missing += 1,
            }
        }
    }
    Ok(backlog)
}
