//! How a long run shows other processes that it is alive and how far it is. Campaigns and tuning both use it.
//!
//! The run holds a lock on `NAME.lock` and writes its state to `NAME.json`. The system frees the lock when the process
//! dies, so a state that says "running" beside a free lock is that of a killed run.

use kernelgate_core::base::{Error, Result, files, units::Bytes};
use serde::{Serialize, de::DeserializeOwned};
use std::{
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
    time::Duration,
};

const MAX_STATE_BYTES: Bytes = Bytes(16 << 20);
/// A reader holds the lock for a moment to see if it is free, so a run tries more than once.
const LOCK_TRIES: usize = 20;
const LOCK_PAUSE: Duration = Duration::from_millis(15);

/// The files of one run, which differ only in their endings.
#[derive(Clone, Debug, PartialEq)]
pub struct RunFiles {
    lock: PathBuf,
}

impl RunFiles {
    pub fn new(folder: &Path, name: &str) -> Self {
        Self { lock: folder.join(format!("{name}.lock")) }
    }

    /// The runs, alive or ended, that have a lock file in this folder.
    pub fn all_in(folder: &Path) -> impl Iterator<Item = Self> + use<> {
        let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        paths.filter(|path| path.extension().is_some_and(|ending| ending == "lock")).map(|lock| Self { lock })
    }

    pub fn name(&self) -> Option<&str> {
        self.lock.file_stem()?.to_str()
    }

    /// The run's file with this ending.
    pub fn path(&self, ending: &str) -> PathBuf {
        self.lock.with_extension(ending)
    }

    pub fn state_path(&self) -> PathBuf {
        self.path("json")
    }

    /// Marks the run as alive until the file is dropped. `None` if another process holds the lock.
    pub fn lock(&self) -> Result<Option<File>> {
        files::create_parent(&self.lock)?;
        let file = File::options().append(true).create(true).open(&self.lock);
        let file = file.map_err(|error| Error::io("write", &self.lock, error))?;
        for _ in 0..LOCK_TRIES {
            match file.try_lock() {
                Ok(()) => return Ok(Some(file)),
                Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PAUSE),
                Err(TryLockError::Error(error)) => return Err(Error::io("lock", &self.lock, error)),
            }
        }
        Ok(None)
    }

    pub fn is_alive(&self) -> bool {
        File::open(&self.lock).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Replaces the state in one step. Results are kept elsewhere, so this neither waits for the disk nor fails a run.
    pub fn publish(&self, state: &impl Serialize) {
        let (draft, text) = (self.path("new"), serde_json::to_vec(state).unwrap_or_default());
        let _ = fs::write(&draft, text).and_then(|()| fs::rename(&draft, self.state_path()));
    }

    /// The last state that was published, and whether the run was alive while that was read.
    pub fn read<T: DeserializeOwned>(&self) -> Option<(T, bool)> {
        // A run may start or end during the read, and neither must look like a kill.
        let was_alive = self.is_alive();
        let text = files::read(&self.state_path(), MAX_STATE_BYTES).ok()??;
        Some((serde_json::from_slice(&text).ok()?, was_alive || self.is_alive()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_alive_while_it_holds_its_lock_and_its_state_outlives_it() {
        let folder = tempfile::tempdir().unwrap();
        let run = RunFiles::new(folder.path(), "all");
        let lock = run.lock().unwrap().unwrap();
        run.publish(&7);
        assert!(run.lock().unwrap().is_none());
        assert_eq!(run.read(), Some((7, true)));
        lock.unlock().unwrap();
        assert_eq!(Vec::from_iter(RunFiles::all_in(folder.path()).map(|run| run.read())), [Some((7, false))]);
    }
}
