//! What one results folder holds, as it is stored.

use super::shard::{self, Shard};
use crate::gate::pull_request::report::{self, Report};
use kernelgate::internal::{
    Outcome, RUN_FORMAT, RUNNING_FILE, Run, SHARD_ENDING, SourceSnapshot, SuiteListing, read_record,
};
use kernelgate_core::base::{Digest, Error, Result};
use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
};

/// The records in one folder of results, which is usually one shard's.
#[derive(Default)]
pub struct ResultsFolder {
    pub path: PathBuf,
    pub runs: Vec<Run>,
    pub listings: Vec<SuiteListing>,
    pub outcomes: Vec<Outcome>,
    pub shards: Vec<Shard>,
    pub changed: Vec<Report>,
    /// What is wrong with each file that cannot be read.
    pub damage: Vec<Error>,
    snapshots: HashMap<PathBuf, SourceSnapshot>,
}

impl ResultsFolder {
    /// These folders and all under them, each once. Links to folders are not followed.
    pub fn read_all(roots: &[PathBuf]) -> Result<Vec<Self>> {
        // A download that found nothing leaves no folder, which the missing shards then show.
        let mut waiting: Vec<PathBuf> = roots.iter().filter_map(|folder| folder.canonicalize().ok()).collect();
        let mut found = BTreeMap::new();
        while let Some(path) = waiting.pop() {
            let mut files = Vec::new();
            for entry in std::fs::read_dir(&path).map_err(|error| Error::io("list", &path, error))?.flatten() {
                match entry.file_type() {
                    _ if entry.file_name() == RUNNING_FILE => {}
                    Ok(kind) if kind.is_dir() => waiting.push(entry.path()),
                    _ => files.push(entry.path()),
                }
            }
            files.sort();
            found.insert(path, files);
        }
        Ok(found.into_iter().map(|(path, files)| Self::of(path, &files)).collect())
    }

    fn of(path: PathBuf, files: &[PathBuf]) -> Self {
        let mut folder = Self { path, ..Self::default() };
        for file in files {
            if let Err(error) = folder.add(file) {
                folder.damage.push(error);
            }
        }
        folder.runs.sort_by_key(|run| run.started_ms);
        folder
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        let is_ours = Outcome::is_record(&path.with_extension("json"));
        match path.extension().and_then(|ending| ending.to_str()).unwrap_or_default() {
            SHARD_ENDING => self.shards.extend(read_record::<Shard>(path, shard::FORMAT)?),
            _ if path.ends_with(report::FILE_NAME) => self.changed.extend(read_record::<Report>(path, report::FORMAT)?),
            _ if !is_ours => {}
            "json" => self.outcomes.extend(Outcome::read(path)?),
            Run::ENDING => self.runs.extend(read_record::<Run>(path, RUN_FORMAT)?),
            SuiteListing::ENDING => self.listings.extend(read_record::<SuiteListing>(path, RUN_FORMAT)?),
            SourceSnapshot::ENDING => {
                self.snapshots.extend(read_record(path, RUN_FORMAT)?.map(|snapshot| (path.to_owned(), snapshot)));
            }
            _ => {}
        }
        Ok(())
    }

    pub fn snapshot(&self, digest: Digest) -> Option<&SourceSnapshot> {
        self.snapshots.get(&SourceSnapshot::path(&self.path, digest))
    }
}
