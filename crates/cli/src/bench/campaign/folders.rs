//! Where a workspace keeps its campaigns, and where its other git worktrees keep theirs.

use super::{Campaign, Name};
use crate::project::{git::Repository, workspace::Workspace};
use kernelgate_core::base::{Error, Result, text::list};
use std::path::{Path, PathBuf};

const FOLDER: &str = ".kernelgate/campaigns";

/// The folder of campaigns in one workspace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CampaignFolders {
    /// The workspace's root.
    pub root: PathBuf,
}

impl CampaignFolders {
    pub fn of(workspace_root: &Path) -> Self {
        Self { root: workspace_root.to_owned() }
    }

    /// Outside any workspace, that of the current folder.
    pub fn current() -> Self {
        Self { root: Workspace::current().map_or_else(|_| std::env::current_dir().unwrap_or_default(), |it| it.root) }
    }

    /// The campaign of this name, which need not exist.
    pub fn named(&self, name: &Name) -> Campaign {
        Campaign::in_folder(&self.root.join(FOLDER).join(name.to_string()))
    }

    /// A new one, named for the time.
    pub fn unnamed(&self) -> Campaign {
        let folder = Name::for_now().map(|name| self.root.join(FOLDER).join(name)).find(|folder| !folder.exists());
        Campaign::in_folder(&folder.expect("the names have no end"))
    }

    /// The newest first. No row is read.
    pub fn campaigns(&self) -> Vec<Campaign> {
        let entries = std::fs::read_dir(self.root.join(FOLDER)).into_iter().flatten().flatten();
        let mut found: Vec<_> = entries.map(|entry| Campaign::in_folder(&entry.path())).collect();
        found.retain(|campaign| campaign.exists() || campaign.progress().is_some());
        found.sort_by_cached_key(|campaign| (campaign.changed().map(std::cmp::Reverse), campaign.name.clone()));
        found
    }

    /// The same workspace in each other worktree of its repository.
    pub fn others(&self) -> Vec<Self> {
        let Ok(repository) = Repository::around(&self.root) else { return Vec::new() };
        let own = self.root.canonicalize().unwrap_or_else(|_| self.root.clone());
        let listed = repository.text(&["worktree", "list", "--porcelain"]).unwrap_or_default();
        let trees = listed.lines().filter_map(|line| line.strip_prefix("worktree "));
        let roots = trees.filter_map(|tree| Path::new(tree).join(repository.relative(&own)).canonicalize().ok());
        roots.filter(|root| *root != own).map(|root| Self { root }).collect()
    }

    /// By its label here, the path of its folder or log, or its label in another worktree.
    pub fn open(&self, text: &str) -> Result<Campaign> {
        let name = text.parse::<Name>().ok();
        let labelled = |folders: &Self| name.as_ref().map(|name| folders.named(name)).filter(Campaign::exists);
        if let Some(campaign) = labelled(self).or_else(|| Campaign::at(text.as_ref())) {
            return Ok(campaign);
        }
        let mut elsewhere: Vec<_> = self.others().iter().filter_map(labelled).collect();
        if elsewhere.len() > 1 {
            let folders = elsewhere.iter().flat_map(|campaign| &campaign.folder).map(|folder| folder.display());
            return Err(Error::usage(format!("several worktrees have a campaign `{text}`"))
                .next(format!("give one of the folders {}", list(folders, 10))));
        }
        // One that is building its tests, or was stopped then, has nothing else yet.
        let begun = || Some(self.named(name.as_ref()?)).filter(|campaign| campaign.progress().is_some());
        begun().or(elsewhere.pop()).ok_or_else(|| {
            let error = Error::usage(format!("there is no campaign or log `{:.200}`", text.escape_debug().to_string()));
            match self.campaigns() {
                known if known.is_empty() => error.next("run one with `cargo kernelgate bench --campaign NAME`"),
                known => {
                    let names = known.iter().map(|campaign| campaign.name.escape_debug());
                    error.next(format!("give a folder or a log, or choose from {}", list(names, 10)))
                }
            }
        })
    }
}
