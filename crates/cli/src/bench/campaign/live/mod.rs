//! Whether a campaign is running, how far it is, and asking it to stop.
//!
//! All of it goes by files in the folder's `runs/`, so it works between the machines of a cluster too. A run holds the
//! lock of its *slot*, which is its shard or `all`; the system frees that when the run dies.

mod progress;

pub use progress::{Progress, State};

use super::{Campaign, Intent, grid::Shard};
use kernelgate::internal::base::{Error, ErrorKind, Result, files, units::Bytes};
use std::{
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
    time::Duration,
};

/// The right to run a campaign, or one shard of it, until this is dropped.
#[derive(Debug)]
pub struct RunLock {
    pub campaign: Campaign,
    pub shard: Option<Shard>,
    slot: PathBuf,
    /// How the slot's last run ended.
    before: Option<Progress>,
    /// What an earlier run was asked, if it was stopped during its build.
    earlier_intent: Option<Intent>,
    _lock: File,
}

impl Campaign {
    /// That of the runs under way, else of the last. `None` if it has never been run here.
    pub fn progress(&self) -> Option<Progress> {
        let mut slots: Vec<_> = self.slots().filter_map(|slot| Some((slot.to_owned(), read(&slot)?))).collect();
        let written = |slot: &Path| slot.with_extension("json").metadata().and_then(|it| it.modified()).ok();
        let (last, _) = slots.iter().max_by_key(|(slot, progress)| (progress.state.is_running(), written(slot)))?;
        // Only shards of one split add up.
        let wanted = split(last);
        slots.retain(|(slot, _)| split(slot) == wanted);
        slots.into_iter().map(|(_, progress)| progress).reduce(Progress::beside)
    }

    pub fn is_running(&self) -> bool {
        self.slots().any(|slot| is_held(&slot))
    }

    /// Asks every run of it to stop, and says if there was one. It does not wait.
    pub fn stop(&self) -> Result<bool> {
        let running: Vec<_> = self.slots().filter(|slot| is_held(slot)).collect();
        for path in running.iter().map(|slot| slot.with_extension("stop")) {
            File::create(&path).map_err(|error| Error::io("write", &path, error))?;
        }
        Ok(!running.is_empty())
    }

    pub fn claim(&self, shard: Option<Shard>) -> Result<RunLock> {
        let name = shard.map_or("all".to_owned(), |shard| shard.to_string().replace('/', "-of-"));
        let slot = self.make()?.join("runs").join(name).with_extension("lock");
        files::create_parent(&slot)?;
        let lock = File::options().append(true).create(true).open(&slot).map_err(|it| Error::io("write", &slot, it))?;
        let before = read(&slot).filter(|progress| !progress.state.is_running());
        // Whoever asks whether it is running holds the lock for a moment.
        for _ in 0..20 {
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(15)),
                Err(TryLockError::Error(error)) => return Err(Error::io("lock", &slot, error)),
                Ok(()) => {
                    files::remove(&slot.with_extension("stop"))?;
                    let (campaign, earlier_intent) = (self.clone(), self.intent());
                    let claim = RunLock { campaign, shard, before, earlier_intent, slot, _lock: lock };
                    // Shards of one split share no cell, and any other two runs might.
                    if claim.company().any(|other| split(&other) != split(&claim.slot)) {
                        break;
                    }
                    claim.tell(&Progress::default());
                    return Ok(claim);
                }
            }
        }
        Err(self.busy())
    }

    pub(super) fn busy(&self) -> Error {
        Error::unavailable(format!("the campaign `{}` is running already", self.name))
            .next(format!("wait for it, or stop it with `cargo kernelgate bench --campaign {} --stop`", self.name))
    }

    fn slots(&self) -> impl Iterator<Item = PathBuf> {
        let entries = self.folder.iter().flat_map(|folder| fs::read_dir(folder.join("runs"))).flatten().flatten();
        entries.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|ending| ending == "lock"))
    }
}

/// `all`, or the number of shards.
fn split(slot: &Path) -> Option<String> {
    slot.file_stem()?.to_str()?.rsplit('-').next().map(str::to_owned)
}

fn is_held(slot: &Path) -> bool {
    File::open(slot).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn read(slot: &Path) -> Option<Progress> {
    let text = || files::read(&slot.with_extension("json"), Bytes(1 << 20)).ok().flatten();
    // A run may start or end in between, and neither must look like a death.
    let (was_held, text, is_held) = (is_held(slot), text(), is_held(slot));
    let progress: Progress = serde_json::from_slice(&text?).ok()?;
    Some(match progress.state.is_running() && !was_held && !is_held {
        true => Progress { state: State::Killed, seconds_left: None, current: None, ..progress },
        false => progress,
    })
}

impl RunLock {
    pub fn is_asked_to_stop(&self) -> bool {
        self.slot.with_extension("stop").exists()
    }

    /// The log is the record, so this neither waits for the disk nor fails a run.
    pub fn tell(&self, progress: &Progress) {
        let (draft, text) = (self.slot.with_extension("new"), serde_json::to_vec(progress).unwrap_or_default());
        let _ = fs::write(&draft, text).and_then(|()| fs::rename(&draft, self.slot.with_extension("json")));
    }

    pub fn end(&self, mut state: State, error: Option<&Error>) {
        let mut now = read(&self.slot).unwrap_or_default();
        if let Some(error) = error.filter(|_| now.state == State::Preparing) {
            let _ = self.restore_intent(error);
        }
        // A run that was refused leaves the campaign as it found it.
        if let Some(before) = self.before.clone().filter(|_| now.state == State::Preparing) {
            state = if state == State::Failed { before.state } else { state };
            now = before;
        }
        let (done, total, error) = (now.done, now.total, error.map(Error::to_string));
        self.tell(&Progress { state, done, total, error, ..Progress::default() });
    }

    /// Takes back what a refused run was asked. An earlier intent stays, unless it is what has proved unsound.
    fn restore_intent(&self, refusal: &Error) -> Result<()> {
        let is_unsound = refusal.kind != ErrorKind::Compile && self.campaign.intent() == self.earlier_intent;
        match self.earlier_intent.as_ref().filter(|_| !is_unsound) {
            Some(intent) => self.campaign.intend(intent),
            None => self.campaign.forget_intent(),
        }
    }

    /// Ends the claim of what held the campaign without running it.
    pub fn withdraw(self) {
        match &self.before {
            Some(before) => self.tell(before),
            None => drop(fs::remove_file(self.slot.with_extension("json"))),
        }
    }

    /// Whether another shard is running in the same folder.
    pub fn has_company(&self) -> bool {
        self.company().next().is_some()
    }

    fn company(&self) -> impl Iterator<Item = PathBuf> {
        self.campaign.slots().filter(|slot| *slot != self.slot && is_held(slot))
    }
}
