//! One campaign on disk.

use super::{Manifest, Rows, manifest, reruns::Reruns};
use crate::output::{clock, stdout};
use kernelgate::internal::refuse_newer;
use kernelgate_core::base::{
    Error, ErrorKind, Result, files,
    lock::{Access, FileLock},
    units::Bytes,
};
use serde::{Deserialize, Serialize};
use std::{
    fmt,
    path::{Path, PathBuf},
    str::FromStr,
    time::SystemTime,
};

const MANIFEST: &str = "campaign.json";
const LOG: &str = "results.jsonl";
const RERUNS: &str = "reruns.jsonl";
const LARGEST_MANIFEST: Bytes = Bytes(256 << 20);

/// A campaign's label, which is safe as a folder's name, in a URL and as an argument.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Name(String);

/// The location of a campaign, which need not exist yet. It caches nothing, so each method reads the files as they are
/// now.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Campaign {
    /// The folder's name, or a bare log's.
    pub name: String,
    /// `None` for a bare log.
    pub folder: Option<PathBuf>,
    pub log: PathBuf,
}

impl Campaign {
    pub fn in_folder(folder: &Path) -> Self {
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Self { name, folder: Some(folder.to_owned()), log: folder.join(LOG) }
    }

    /// From a folder, its `campaign.json`, or a log.
    pub fn at(path: &Path) -> Option<Self> {
        let path = path.canonicalize().ok()?;
        if path.is_dir() {
            return Some(Self::in_folder(&path)).filter(Self::exists);
        }
        Some(match path.parent().filter(|_| path.ends_with(LOG) || path.ends_with(MANIFEST)) {
            Some(folder) => Self::in_folder(folder),
            None => Self { name: path.file_name()?.to_string_lossy().into_owned(), folder: None, log: path },
        })
    }

    pub fn exists(&self) -> bool {
        let holds = |name| self.folder.as_ref().is_some_and(|folder| folder.join(name).exists());
        self.log.is_file() || holds(MANIFEST) || (holds("profiles") && holds(".gitignore"))
    }

    /// When a row, a profile or the manifest was last written.
    pub fn changed(&self) -> Option<SystemTime> {
        let beside = self.folder.iter().flat_map(|folder| [folder.join(MANIFEST), folder.join("profiles")]);
        let paths = beside.chain([self.log.clone()]);
        paths.filter_map(|path| path.metadata().ok()?.modified().ok()).max()
    }

    pub fn rows(&self) -> Result<Rows> {
        Rows::read(&self.log)
    }

    /// Where its reruns are logged. `None` for a bare log.
    pub fn rerun_log(&self) -> Option<PathBuf> {
        self.folder.as_ref().map(|folder| folder.join(RERUNS))
    }

    pub fn reruns(&self) -> Result<Reruns> {
        self.rerun_log().map_or_else(|| Ok(Reruns::default()), |log| Reruns::read(&log))
    }

    /// `None` for a bare log.
    pub fn manifest(&self) -> Result<Option<Manifest>> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let Some(path) = self.folder.as_ref().map(|folder| folder.join(MANIFEST)) else { return Ok(None) };
        let Some(text) = files::read_text(&path, LARGEST_MANIFEST)? else { return Ok(None) };
        let damaged = |error: serde_json::Error| {
            Error::new(ErrorKind::Stored, format!("{} cannot be read: {:.300}", path.display(), error.to_string()))
                .next(format!("correct or delete it; the rows are in {LOG}, which can be read without it"))
        };
        refuse_newer(serde_json::from_str::<Versioned>(&text).map_err(damaged)?.format, manifest::FORMAT, &path)?;
        serde_json::from_str(&text).map_err(damaged)
    }

    /// Changes the manifest, or starts it. Shards that share the folder take turns.
    pub fn amend<T>(&self, change: impl FnOnce(&mut Manifest) -> Result<T>) -> Result<T> {
        let folder = self.make()?;
        let _turn = FileLock::acquire(&folder.join("runs/manifest.turn"), Access::Exclusive)?;
        let before = self.manifest()?;
        let mut manifest = before.clone().unwrap_or_else(Manifest::new);
        let answer = change(&mut manifest)?;
        if before.as_ref() != Some(&manifest) {
            files::write_atomic(&folder.join(MANIFEST), (stdout::json_text(&manifest) + "\n").as_bytes())?;
        }
        Ok(answer)
    }

    /// Removes the folder of a run that failed before it recorded anything.
    pub fn remove_if_empty(&self) {
        if let Some(folder) = self.folder.as_ref().filter(|_| !self.exists() && !self.is_running()) {
            let _ = std::fs::remove_dir_all(folder.join("runs"))
                .and_then(|()| std::fs::remove_file(folder.join(".gitignore")))
                .and_then(|()| std::fs::remove_dir(folder));
        }
    }

    /// Makes the folder, which hides itself from git.
    pub fn make(&self) -> Result<&Path> {
        let folder = self.folder.as_ref().ok_or_else(|| {
            Error::usage(format!("{} is a bare log, and cannot be run", self.log.display()))
                .next("make a campaign of it with `cargo kernelgate logs LOG --merge-into NAME`")
        })?;
        if !folder.join(".gitignore").is_file() {
            files::write_atomic(&folder.join(".gitignore"), b"*\n")?;
        }
        Ok(folder)
    }
}

impl Name {
    /// For a run that was given none: the time in UTC, as in `2026-01-31-174502`.
    pub fn of_now() -> Self {
        let time = clock::timestamp(clock::now());
        Self(time.replace('T', "-").replace([':', 'Z'], ""))
    }

    /// That name, and then endless others to take where it is in use.
    pub fn for_now() -> impl Iterator<Item = String> {
        let name = Self::of_now().0;
        [name.clone()].into_iter().chain((2..).map(move |n| format!("{name}-{n}")))
    }
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
        if text.len() <= 100 && text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.bytes().all(is_allowed) {
            return Ok(Self(text.to_owned()));
        }
        Err(Error::usage(format!("`{:.100}` cannot name a campaign", text.escape_debug().to_string()))
            .next("use up to 100 ASCII letters, digits, _, - and ., starting with a letter or a digit"))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        name.0
    }
}

impl TryFrom<String> for Name {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}
