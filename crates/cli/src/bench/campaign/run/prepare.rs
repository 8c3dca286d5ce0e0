//! All that comes before the first row. It writes nothing, so it can be abandoned.

use super::{
    Options, backlog,
    campaign_run::CampaignRun,
    devices::RunDevice,
    pending_reruns::{self, PendingRerun},
    resume_check,
    schedule::{self, CellJob},
};
use crate::{
    bench::campaign::{
        Campaign, Request,
        grid::{self, Shard},
        manifest::Binary,
    },
    install::setup,
    project::suites::Suite,
};
use kernelgate_core::base::Result;

/// The devices, campaigns and work of a run that is ready to start.
pub struct PreparedRun {
    pub devices: Vec<RunDevice>,
    pub sides: Vec<CampaignRun>,
    pub jobs: Vec<CellJob>,
    /// For each GPU, the rows of earlier runs that lack reruns.
    pub pending: Vec<Vec<PendingRerun>>,
}

pub fn prepare(
    builds: Vec<(Campaign, Vec<Suite>)>,
    requests: &[Request],
    shard: Option<Shard>,
    options: &Options,
) -> Result<PreparedRun> {
    let mut sides = Vec::new();
    for (campaign, suites) in builds {
        let (plan, rows) = (grid::expand(requests, &suites)?, campaign.rows()?);
        let binaries = suites.iter().map(Binary::of).collect::<Result<_>>()?;
        sides.push(CampaignRun::new(campaign, suites, binaries, plan, rows));
    }
    let mut devices = Vec::new();
    // A shard may have no cell.
    if let Some((side, cell)) = sides.iter().find_map(|side| Some((side, side.plan.cells.first()?))) {
        let open = |choice: &_| RunDevice::open(*choice, &side.suites[cell.suite], &cell.op);
        devices = options.devices.iter().map(open).collect::<Result<_>>()?;
    }
    for side in &mut sides {
        side.difference = resume_check::difference(side, &devices)?;
        match backlog::of(side, requests, shard) {
            Ok(backlog) => side.backlog = backlog,
            Err(error) => side.plan.notes.push(format!("progress leaves out the earlier requests: {}", error.cause)),
        }
    }
    let jobs = schedule::jobs(&sides, &devices, options.retry);
    for (position, side) in sides.iter_mut().enumerate() {
        side.is_complete = jobs.iter().flat_map(|job| &job.works).all(|work| work.side != position);
    }
    let uses_gpu = jobs.iter().flat_map(|job| &job.works).flat_map(|work| &work.arms).any(|arm| arm.needs_gpu());
    let pending = pending_reruns::of_earlier_runs(&sides, &devices, &jobs)?;
    let uses_gpu = uses_gpu || pending.iter().flatten().any(|pending| pending.row.arm.needs_gpu());
    if uses_gpu && devices.iter().any(|device| device.gpu.is_some()) {
        setup::ensure_compilers(sides.iter().flat_map(|side| &side.suites))?;
    }
    Ok(PreparedRun { devices, sides, jobs, pending })
}
