//! Whether a campaign is running, how far it is, and asking it to stop.
//!
//! All of it goes by files in the folder's `runs/`, so it works between the machines of a cluster too. A run holds the
//! lock of its *slot*, which is its shard or `all`.

mod progress;

pub use progress::{Progress, State};

use super::{Campaign, PendingRequest, grid::Shard};
use crate::bench::run_files::RunFiles;
use kernelgate_core::base::{Error, ErrorKind, Result, files};
use std::fs::{self, File};

/// The right to run a campaign, or one shard of it, until this is dropped.
#[derive(Debug)]
pub struct RunLock {
    pub campaign: Campaign,
    pub shard: Option<Shard>,
    slot: RunFiles,
    /// How the slot's last run ended.
    before: Option<Progress>,
    /// What an earlier run was asked, if it was stopped during its build.
    earlier_request: Option<PendingRequest>,
    _lock: File,
}

impl Campaign {
    /// The progress of the runs under way, or else of the last. `None` if the campaign has never been run here.
    pub fn progress(&self) -> Option<Progress> {
        let mut slots: Vec<_> = self.slots().filter_map(|slot| Some((slot.clone(), read(&slot)?))).collect();
        let written = |slot: &RunFiles| slot.state_path().metadata().and_then(|it| it.modified()).ok();
        let (last, _) = slots.iter().max_by_key(|(slot, progress)| (progress.state.is_running(), written(slot)))?;
        // Only shards of one split add up.
        let wanted = split(last);
        slots.retain(|(slot, _)| split(slot) == wanted);
        slots.into_iter().map(|(_, progress)| progress).reduce(Progress::beside)
    }

    pub fn is_running(&self) -> bool {
        self.slots().any(|slot| slot.is_alive())
    }

    /// Asks every run of it to stop, and says if there was one. It does not wait.
    pub fn stop(&self) -> Result<bool> {
        let running: Vec<_> = self.slots().filter(RunFiles::is_alive).collect();
        for path in running.iter().map(|slot| slot.path("stop")) {
            File::create(&path).map_err(|error| Error::io("write", &path, error))?;
        }
        Ok(!running.is_empty())
    }

    pub fn claim(&self, shard: Option<Shard>) -> Result<RunLock> {
        let name = shard.map_or("all".to_owned(), |shard| shard.to_string().replace('/', "-of-"));
        let slot = RunFiles::new(&self.make()?.join("runs"), &name);
        let before = read(&slot).filter(|progress| !progress.state.is_running());
        let lock = slot.lock()?.ok_or_else(|| self.busy())?;
        files::remove(&slot.path("stop"))?;
        let (campaign, earlier_request) = (self.clone(), self.pending_request());
        let run_lock = RunLock { campaign, shard, before, earlier_request, slot, _lock: lock };
        // Shards of one split share no cell, and any other two runs might.
        if run_lock.other_runs().any(|other| split(&other) != split(&run_lock.slot)) {
            return Err(self.busy());
        }
        run_lock.publish(&Progress::default());
        Ok(run_lock)
    }

    pub(super) fn busy(&self) -> Error {
        Error::unavailable(format!("the campaign `{}` is running already", self.name))
            .next(format!("wait for it, or stop it with `cargo kernelgate bench --campaign {} --stop`", self.name))
    }

    fn slots(&self) -> impl Iterator<Item = RunFiles> {
        self.folder.iter().flat_map(|folder| RunFiles::all_in(&folder.join("runs")))
    }
}

/// `all`, or the number of shards.
fn split(slot: &RunFiles) -> Option<String> {
    slot.name()?.rsplit('-').next().map(str::to_owned)
}

fn read(slot: &RunFiles) -> Option<Progress> {
    let (progress, is_alive) = slot.read::<Progress>()?;
    Some(match progress.state.is_running() && !is_alive {
        true => Progress { state: State::Killed, seconds_left: None, current: None, ..progress },
        false => progress,
    })
}

impl RunLock {
    pub fn is_asked_to_stop(&self) -> bool {
        self.slot.path("stop").exists()
    }

    pub fn publish(&self, progress: &Progress) {
        self.slot.publish(progress);
    }

    pub fn end(&self, mut state: State, error: Option<&Error>) {
        let mut now = read(&self.slot).unwrap_or_default();
        if let Some(error) = error.filter(|_| now.state == State::Preparing) {
            let _ = self.restore_request(error);
        }
        // A run that was refused leaves the campaign as it found it.
        if let Some(before) = self.before.clone().filter(|_| now.state == State::Preparing) {
            state = if state == State::Failed { before.state } else { state };
            now = before;
        }
        let (done, total, error) = (now.done, now.total, error.map(Error::to_string));
        self.publish(&Progress { state, done, total, error, ..Progress::default() });
    }

    /// Removes the request of a refused run. An earlier pending request stays, unless it is the one that was refused.
    fn restore_request(&self, refusal: &Error) -> Result<()> {
        let is_unsound = refusal.kind != ErrorKind::Compile && self.campaign.pending_request() == self.earlier_request;
        match self.earlier_request.as_ref().filter(|_| !is_unsound) {
            Some(pending_request) => self.campaign.save_pending_request(pending_request),
            None => self.campaign.remove_pending_request(),
        }
    }

    /// Releases a lock that was taken for something other than a run, and restores the state from before.
    pub fn release(self) {
        match &self.before {
            Some(before) => self.publish(before),
            None => drop(fs::remove_file(self.slot.state_path())),
        }
    }

    /// Whether another shard is running in the same folder.
    pub fn has_other_runs(&self) -> bool {
        self.other_runs().next().is_some()
    }

    fn other_runs(&self) -> impl Iterator<Item = RunFiles> {
        self.campaign.slots().filter(|slot| *slot != self.slot && slot.is_alive())
    }
}
