//! The tuning log of one op on one GPU model, and which of its records counts for each cell.

use super::{
    record::{CandidateResult, Failure, TuningRecord},
    views::TuningSubject,
};
use crate::{bench::jsonl_log, output::clock, project::workspace::Member};
use kernelgate::internal::{Package, device_name};
use kernelgate_core::{
    base::{Error, ErrorKind, Result},
    plan::{OpId, Shape, shape::AxisValue},
};
use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
};

/// The records of one tuning log, by cell.
pub struct TuningLog {
    pub subject: TuningSubject,
    pub package: Package,
    pub path: PathBuf,
    /// By their axes in alphabetical order.
    cells: BTreeMap<Vec<(String, AxisValue)>, CellRecords>,
}

/// A shape's records from the oldest. There is at least one.
#[derive(Default)]
pub struct CellRecords(Vec<TuningRecord>);

impl TuningLog {
    /// A tuning log that does not exist yet is empty. One that was renamed is found by its records.
    pub fn open(member: &Member, op: &OpId, device: &str) -> Result<Self> {
        let name = format!("{}.jsonl", device_name(device));
        let path = member.package.tuning_folder().join(op.folder()).join(name);
        if !path.exists() {
            let beside = files_of(member, "jsonl").into_iter().filter(|other| other.parent() == path.parent());
            let mut logs = beside.filter_map(|other| Self::read(member, &other).ok().flatten());
            if let Some(renamed) = logs.find(|log| log.subject.op == *op && log.subject.device == device) {
                return Ok(renamed);
            }
        }
        Self::new(member, op.clone(), device.to_owned(), &path, jsonl_log::read(&path)?)
    }

    /// The tuning logs of these packages that have a record.
    pub fn all(members: &[Member]) -> Result<Vec<Self>> {
        let (all, errors) = Self::views(members, Ok);
        errors.into_iter().next().map_or(Ok(all), Err)
    }

    /// What `view` makes of each that has a record, and why it could make nothing of the others.
    pub fn views<T>(members: &[Member], view: impl Fn(Self) -> Result<T>) -> (Vec<T>, Vec<Error>) {
        let (mut all, mut errors) = (Vec::new(), Vec::new());
        for member in members {
            for path in files_of(member, "jsonl") {
                Self::read(member, &path).map_or_else(|error| errors.push(error), |log| all.extend(log));
            }
        }
        all.sort_by(|a, b| a.subject.cmp(&b.subject));
        all.dedup_by(|other, one| {
            let is_twin = one.subject == other.subject;
            let twin = || misplaced(&other.path, &format!("the same op and device as {}", one.path.display()));
            errors.extend(is_twin.then(twin));
            is_twin
        });
        let views = all.into_iter().filter_map(|log| view(log).map_err(|error| errors.push(error)).ok());
        (views.collect(), errors)
    }

    fn read(member: &Member, path: &Path) -> Result<Option<Self>> {
        let records: Vec<TuningRecord> = jsonl_log::read(path)?;
        let Some(TuningRecord { op, device, .. }) = records.first().cloned() else { return Ok(None) };
        Self::new(member, op, device.name, path, records).map(Some)
    }

    fn new(member: &Member, op: OpId, device: String, path: &Path, mut records: Vec<TuningRecord>) -> Result<Self> {
        let folder = member.package.tuning_folder().join(op.folder());
        let is_foreign = |it: &&TuningRecord| it.op != op || it.device.name != device || path.parent() != Some(&folder);
        if let Some(TuningRecord { op, device, .. }) = records.iter().find(is_foreign) {
            return Err(misplaced(path, &format!("{op} on {}", device.name.escape_debug())));
        }
        // A merge leaves the lines in any order.
        records.sort_by_key(|record| record.at);
        disqualify(&mut records);
        let mut cells: BTreeMap<_, CellRecords> = BTreeMap::new();
        records.into_iter().for_each(|record| cells.entry(record.shape.sorted().axes).or_default().0.push(record));
        let subject = TuningSubject { package: member.name.clone(), op, device };
        Ok(Self { subject, package: member.package.clone(), path: path.to_owned(), cells })
    }

    /// The time for a new record. It follows all others, even those from a machine whose clock is ahead.
    pub fn now(&self) -> u64 {
        self.cells().map(|cell| cell.last().at).fold(clock::now(), u64::max)
    }

    pub fn table_path(&self) -> PathBuf {
        self.path.with_extension("toml")
    }

    pub fn cell(&self, shape: &Shape) -> Option<&CellRecords> {
        self.cells.get(&shape.sorted().axes)
    }

    pub fn cells(&self) -> impl Iterator<Item = &CellRecords> {
        self.cells.values()
    }

    /// The records that make the table, in the order of their shapes.
    pub fn picks(&self) -> impl Iterator<Item = &TuningRecord> {
        let mut picks: Vec<_> =
            self.cells().filter_map(CellRecords::clean).filter(|record| record.is_sound()).collect();
        picks.sort_by_key(|record| &record.shape.axes);
        picks.into_iter()
    }
}

impl CellRecords {
    /// The record that counts, among those made in a clean tree.
    pub fn clean(&self) -> Option<&TuningRecord> {
        self.0.iter().filter(|record| !record.is_dirty()).reduce(better_record)
    }

    /// The record that counts, among all of them.
    pub fn any(&self) -> &TuningRecord {
        self.0.iter().reduce(better_record).expect("a cell has a record")
    }

    pub fn shown(&self) -> &TuningRecord {
        self.clean().unwrap_or_else(|| self.any())
    }

    pub fn last(&self) -> &TuningRecord {
        self.0.last().expect("a cell has a record")
    }
}

/// The files of this type in the folders of a package's ops.
pub fn files_of(member: &Member, ending: &str) -> Vec<PathBuf> {
    let folder = glob::Pattern::escape(&member.package.tuning_folder().to_string_lossy());
    ["*", "*/*"]
        .into_iter()
        .flat_map(|op| glob::glob(&format!("{folder}/{op}/*.{ending}")))
        .flatten()
        .flatten()
        .collect()
}

fn misplaced(path: &Path, subject: &str) -> Error {
    Error::new(ErrorKind::Stored, format!("{} holds results that belong elsewhere: of {subject}", path.display()))
        .next("each op and device has one tuning log, so move those lines back or delete them")
}

/// A candidate that fails at one of the op's `check` shapes loses the cells that it had won before.
fn disqualify(records: &mut [TuningRecord]) {
    let mut ruled_out: HashMap<Shape, Failure> = HashMap::new();
    for record in records.iter_mut().rev() {
        if let Some(failure) = record.winner().and_then(|winner| ruled_out.get(&winner.candidate)) {
            let winner = &mut record.ranking[0];
            (winner.result, winner.timing, record.audit) = (CandidateResult::Failed(failure.clone()), None, None);
        }
        for ranked in record.ranking.iter().filter(|_| !record.is_dirty()) {
            if let CandidateResult::Failed(failure @ Failure { in_check: true, .. }) = &ranked.result {
                ruled_out.entry(ranked.candidate.clone()).or_insert_with(|| failure.clone());
            }
        }
    }
}

/// The later record, unless the earlier was of the same kernels and is the better evidence.
fn better_record<'a>(earlier: &'a TuningRecord, later: &'a TuningRecord) -> &'a TuningRecord {
    let winner_ran_again = earlier.winner().is_some_and(|winner| later.time_of(&winner.candidate).is_some());
    let is_superseded = later.is_sound() && later.tier.is_at_least(earlier.tier);
    if earlier.set_digest == later.set_digest && earlier.is_sound() && winner_ran_again && !is_superseded {
        earlier
    } else {
        later
    }
}
