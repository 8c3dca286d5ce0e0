//! The campaigns that the dashboard shows. An address holds only an id, which is looked up among them.

use super::{
    Site,
    cache::{lately, lock},
};
use crate::{
    bench::campaign::{Campaign, CampaignFolders, Manifest, RowCounts, Rows},
    dashboard::path_guard,
};
use kernelgate_core::base::{Digest, Error, Result};
use std::{
    cmp::Reverse,
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
    time::{SystemTime, UNIX_EPOCH},
};

/// A campaign that the dashboard may show, and the id by which addresses name it.
#[derive(Clone, Debug)]
pub struct ListedCampaign {
    /// For one of this workspace, its name.
    pub id: String,
    pub campaign: Campaign,
    pub place: CampaignOrigin,
}

/// Where a listed campaign was found. Only one of this checkout can be resumed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CampaignOrigin {
    Here,
    Worktree(PathBuf),
    /// Named on the command line.
    Given,
}

/// A log that is being followed.
pub struct FollowedLog {
    pub rows: Rows,
    /// Changes when the rows do, and is never that of another log.
    pub version: u64,
}

/// The counts of a log, and the size and time that the log had then.
pub struct CachedCounts {
    stamp: Option<(u64, SystemTime)>,
    counts: Result<RowCounts>,
}

impl ListedCampaign {
    pub fn new(campaign: Campaign, place: CampaignOrigin) -> Self {
        let id = match place {
            CampaignOrigin::Here => campaign.name.clone(),
            _ => format!("{}@{}", campaign.name, Digest::of(campaign.log.as_os_str().as_encoded_bytes()).short()),
        };
        Self { id, campaign, place }
    }

    /// Refuses a campaign that is or holds a link out of the folder of campaigns.
    pub fn check(&self) -> Result<()> {
        let Some(folder) = &self.campaign.folder else { return Ok(()) };
        path_guard::check(folder.parent().filter(|_| self.place != CampaignOrigin::Given).unwrap_or(folder), folder)
    }

    /// A bare log has the default one.
    pub fn manifest(&self) -> Result<Manifest> {
        self.check()?;
        Ok(self.campaign.manifest()?.unwrap_or_default())
    }

    /// In seconds since 1970.
    pub fn changed(&self) -> Option<u64> {
        // One whose build failed has nothing but its folder.
        let time = self.campaign.changed().or_else(|| self.campaign.folder.as_ref()?.metadata().ok()?.modified().ok());
        Some(time?.duration_since(UNIX_EPOCH).ok()?.as_secs())
    }

    /// The second in which it started, and the time of its folder to order those that share one.
    fn started(&self) -> Option<(u64, Option<SystemTime>)> {
        let second = self.manifest().ok().map(|manifest| manifest.started).filter(|at| *at > 0);
        let made = self.campaign.folder.as_ref().and_then(|folder| folder.metadata().ok()?.created().ok());
        Some((second.or_else(|| self.changed())?, made.or_else(|| self.campaign.changed())))
    }
}

impl Site {
    /// The last to start comes first, so that two runs do not keep changing places.
    pub fn campaigns(&self) -> Vec<ListedCampaign> {
        let mut all = self.unsorted();
        all.sort_by_cached_key(|it| (it.started().map(Reverse), Reverse(it.id.clone())));
        all
    }

    pub fn campaign(&self, id: &str) -> Result<ListedCampaign> {
        let found = self.unsorted().into_iter().find(|it| it.id == id).ok_or_else(|| {
            Error::usage(format!("there is no campaign `{id:.200}`")).next("choose one under Campaigns")
        })?;
        found.check().map(|()| found)
    }

    fn unsorted(&self) -> Vec<ListedCampaign> {
        let on = |folders: &CampaignFolders, place: CampaignOrigin| {
            folders.campaigns().into_iter().map(move |it| ListedCampaign::new(it, place.clone()))
        };
        let mut all: Vec<_> = on(&self.folders, CampaignOrigin::Here).collect();
        all.extend(
            self.worktrees().iter().flat_map(|folders| on(folders, CampaignOrigin::Worktree(folders.root.clone()))),
        );
        for given in &self.given {
            if !all.iter().any(|it| it.campaign == *given) {
                all.push(ListedCampaign::new(given.clone(), CampaignOrigin::Given));
            }
        }
        all
    }

    pub(super) fn worktrees(&self) -> Arc<Vec<CampaignFolders>> {
        self.worktrees.get(&lately(), || Ok(self.folders.others())).unwrap_or_default()
    }

    /// Reads what was added to the log since it was last asked for.
    pub fn follow<T>(&self, listed: &ListedCampaign, read: impl FnOnce(&FollowedLog) -> Result<T>) -> Result<T> {
        static VERSIONS: AtomicU64 = AtomicU64::new(0);
        let log = self.logs.get(&listed.id, || Ok(Mutex::new(None)))?;
        let mut log = lock(&log);
        let next_version = || VERSIONS.fetch_add(1, Ordering::Relaxed);
        let followed = match &mut *log {
            None => log.insert(FollowedLog { rows: listed.campaign.rows()?, version: next_version() }),
            Some(followed) => {
                // Rows ahead of a damaged line have been taken in.
                let is_changed = followed.rows.refresh();
                if is_changed != Ok(false) {
                    followed.version = next_version();
                }
                is_changed.map(|_| followed)?
            }
        };
        read(followed)
    }

    /// Reads the log only when it has changed.
    pub fn row_counts(&self, listed: &ListedCampaign) -> Result<RowCounts> {
        let stamp = listed.campaign.log.metadata().and_then(|log| Ok((log.len(), log.modified()?))).ok();
        if let Some(known) = lock(&self.counts).get(&listed.id).filter(|known| known.stamp == stamp) {
            return known.counts.clone();
        }
        let counts = match listed.campaign.is_running() {
            true => self.follow(listed, |log| Ok(RowCounts::of(log.rows.iter()))),
            false => listed.campaign.rows().map(|rows| RowCounts::of(rows.iter())),
        };
        lock(&self.counts).insert(listed.id.clone(), CachedCounts { stamp, counts: counts.clone() });
        counts
    }

    /// What a reader must know of its builds.
    pub fn warnings(&self, listed: &ListedCampaign) -> Result<Arc<Vec<String>>> {
        self.warnings.get(&(&listed.id, lately()), || listed.campaign.warnings())
    }
}
