//! The ledgers of a workspace: `bench-history/MODEL.jsonl`, which are committed.

use super::{CaseHistory, cases::cases, run::Run};
use crate::journal;
use kernelgate::internal::base::{Result, files, paths};
use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
};

/// Lines that two branches added are all kept when they merge.
const ATTRIBUTES: &str = "*.jsonl merge=union\n";

/// Each device model's runs, oldest first.
pub fn runs(root: &Path) -> Result<BTreeMap<String, Vec<Run>>> {
    let entries = std::fs::read_dir(root.join(paths::HISTORY_FOLDER)).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("jsonl")));
    paths.sort();
    let mut by_device = BTreeMap::<_, Vec<Run>>::new();
    for path in paths {
        journal::read::<Run>(&path)?
            .into_iter()
            .for_each(|run| by_device.entry(run.device.clone()).or_default().push(run));
    }
    Ok(by_device.into_iter().map(|(device, runs)| (device, standing(runs))).collect())
}

/// Every case of every device model.
pub fn all(root: &Path) -> Result<Vec<CaseHistory>> {
    Ok(runs(root)?.values().flat_map(|runs| cases(runs)).collect())
}

/// A later line for the same measurement gives it another note.
fn standing(lines: Vec<Run>) -> Vec<Run> {
    let (mut positions, mut runs) = (HashMap::new(), Vec::new());
    for run in lines {
        let position = *positions.entry(run.identity()).or_insert(runs.len());
        match runs.get_mut(position) {
            Some(earlier) => *earlier = run,
            None => runs.push(run),
        }
    }
    runs.sort_by_key(|run: &Run| run.at);
    runs
}

pub fn path(root: &Path, device: &str) -> PathBuf {
    root.join(paths::HISTORY_FOLDER).join(format!("{}.jsonl", paths::device_name(device)))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Added {
    Times(usize),
    /// The ledger held its times, and has taken its note or its rejection.
    Remark,
    Nothing,
}

/// Adds the times that the ledger does not hold yet, so that a campaign can be tracked again once it has grown.
pub fn add(root: &Path, run: Run) -> Result<Added> {
    let (path, attributes) = (path(root, &run.device), root.join(paths::HISTORY_FOLDER).join(".gitattributes"));
    if !attributes.exists() {
        files::write_atomic(&attributes, ATTRIBUTES.as_bytes())?;
    }
    let mut added = Added::Nothing;
    journal::append_with(&path, || {
        let (novel, restated) = run.beyond(&standing(journal::read(&path)?));
        added = match (&novel, &restated[..]) {
            (Some(run), _) => Added::Times(run.times.len()),
            (None, []) => Added::Nothing,
            (None, _) => Added::Remark,
        };
        Ok(restated.into_iter().chain(novel).collect())
    })?;
    Ok(added)
}
