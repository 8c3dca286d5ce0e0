//! What a race leaves behind as it goes: for those who watch it, and for whoever must explain its worker's death.

use crate::{
    base::{Error, Result},
    plan::Shape,
    worker::tuning::{CandidateFailure, TuneEvent},
};
use std::{fs::File, io::Write, path::Path};

pub struct EventLog(File);

impl EventLog {
    pub fn open(path: &Path) -> Result<Self> {
        File::options().append(true).open(path).map(Self).map_err(|error| Error::io("write", path, error))
    }

    /// Whoever reads the trail notices an attempt that failed and left no cause, so a lost line ends in an error there.
    pub fn add(&self, event: &TuneEvent) {
        if let Ok(line) = serde_json::to_string(event) {
            let _ = (&self.0).write_all((line + "\n").as_bytes());
        }
    }

    pub fn fail(&self, candidate: &Shape, setback: CandidateFailure, check: Option<Shape>) {
        self.add(&TuneEvent::Failed { candidate: candidate.clone(), setback, check });
    }
}
