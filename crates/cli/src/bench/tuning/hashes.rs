//! The hashes of each cell's kernels as they were last built, so that a view can tell stale cells with no build.

use super::{ledger::TuningLog, record::TuningRecord};
use kernelgate::internal::Provenance;
use kernelgate_core::{
    base::{Digest, Error, Result, files, units::Bytes},
    plan::Shape,
};
use serde::{Deserialize, Serialize};
use std::{collections::HashMap, path::PathBuf};

/// The digest of each cell's candidates. It is a cache, so a file that cannot be read counts as none.
#[derive(Serialize, Deserialize)]
pub struct CellHashes {
    pub sources: Provenance,
    /// The op's own shapes.
    pub declared: Vec<Shape>,
    /// `None` for a shape that the op no longer takes.
    pub fields: HashMap<Shape, Option<Digest>>,
}

impl CellHashes {
    /// `None` unless they cover the ledger, and no file that they were made from has changed.
    pub fn current(ledger: &TuningLog) -> Option<Self> {
        let hashes: Self = serde_json::from_slice(&files::read(&path(ledger), Bytes(64 << 20)).ok()??).ok()?;
        let is_whole = ledger.cells().all(|cell| hashes.fields.contains_key(&cell.last().shape));
        (is_whole && hashes.sources.is_current(&ledger.package)).then_some(hashes)
    }

    pub fn keep(&self, ledger: &TuningLog) -> Result<()> {
        let path = path(ledger);
        files::write_atomic(&path, &serde_json::to_vec(self).map_err(|error| Error::io("write", &path, error))?)
    }

    pub fn is_stale(&self, record: &TuningRecord) -> bool {
        self.fields.get(&record.shape).is_some_and(|field| *field != Some(record.field))
    }
}

fn path(ledger: &TuningLog) -> PathBuf {
    ledger.package.output_folder().join(format!("tuning/hashes-1/{}.json", Digest::of_json(&ledger.subject).short()))
}
