//! Whether a run would measure what its campaign has measured so far.

use super::{campaign_run::CampaignRun, devices::RunDevice};
use crate::bench::campaign::{grid, row::Row};
use kernelgate::internal::DeviceChoice;
use kernelgate_core::{
    base::{Result, text::list},
    plan::sweep::PlannedCell,
};
use std::collections::{BTreeSet, HashSet};

/// What differs, if anything does.
pub fn difference(side: &CampaignRun, devices: &[RunDevice]) -> Result<Option<String>> {
    let now: BTreeSet<_> = devices.iter().filter_map(RunDevice::model).collect();
    if now.len() > 1 {
        return Ok(Some(format!("the GPUs are of different models, {}", list(&now, 8))));
    }
    let before = side.rows.iter().filter_map(|row| row.device.as_ref()).find(|model| !now.contains(model));
    if let Some(model) = before.filter(|_| !devices.is_empty()) {
        let here = now.first().map_or("no GPU", |model| model.as_str());
        return Ok(Some(format!("it was measured on {model}, and this run has {here}")));
    }
    let is_rebuilt = |row: &&Row| {
        let mut own = side.binaries.iter().filter(|binary| binary.package == row.package).peekable();
        own.peek().is_some() && own.all(|binary| binary.digest != row.binary)
    };
    if let Some(row) = side.rows.iter().find(is_rebuilt) {
        return Ok(Some(format!("the test binary of {} has changed since it was measured", row.op)));
    }
    Ok(edited(side)?.map(|row| format!("the kernel files of {}, or their compiler's flags, have changed", row.op)))
}

/// A row whose sources are no longer what they were, whether or not this run asks for its cell.
fn edited(side: &CampaignRun) -> Result<Option<&Row>> {
    let mut workers: Vec<_> = side.suites.iter().map(|suite| suite.worker(DeviceChoice::Emulator)).collect();
    let mut seen = HashSet::new();
    for row in side.rows.iter().filter(|row| row.sources.is_some() && seen.insert((&row.op, row.binary, row.sources))) {
        let Some(suite) = side.binaries.iter().position(|binary| binary.digest == row.binary) else { continue };
        match &grid::outlines(&mut workers[suite], &row.op, std::slice::from_ref(&row.shape))?[..] {
            [PlannedCell::Cell(outline)] if Some(outline.sources) == row.sources => {}
            _ => return Ok(Some(row)),
        }
    }
    Ok(None)
}
