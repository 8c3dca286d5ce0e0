//! Records where a result came from, so that review can refuse one whose sources have changed since.

use crate::{
    base::Digest,
    compile::{Options, Unit},
    plan::{Plan, Source},
    project::{
        git::{self, Revision},
        host_sources::source_digest,
        paths::Package,
        settings::Settings,
    },
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    path::{Path, PathBuf},
};

/// What an accepted file remembers of the run that proposed it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// The device model, or `emulator`.
    pub device: String,
    /// `None` without git, or outside a repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// Whether the package, apart from its goldens, baselines and logs, differed from that commit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dirty: bool,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.device)?;
        if let Some(commit) = &self.commit {
            write!(f, ", commit {commit:.12}")?;
        }
        f.write_str(if self.dirty { " with local changes" } else { "" })
    }
}

/// The device, the commit and the source files that a result was made from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Provenance {
    pub origin: Origin,
    pub(super) package: Option<String>,
    /// By path from the package's root. Files outside the workspace differ between machines, and are left out.
    pub(super) sources: BTreeMap<String, Digest>,
    root: PathBuf,
}

impl Provenance {
    /// Reads the plan's kernel files and the headers that they include, as they are now.
    pub fn gather(package: &Package, plan: &Plan, device: &str) -> Self {
        let root = package.root();
        let Revision { commit, dirty } = Revision::of(root);
        let origin = Origin { device: device.to_owned(), commit, dirty };
        Self { origin, package: package_name(package), sources: BTreeMap::new(), root: root.to_owned() }.with_plan(plan)
    }

    /// Whether every source is still what it was.
    pub fn is_current(&self, package: &Package) -> bool {
        changed(package, &self.sources).is_empty()
    }

    /// Adds the sources of another plan.
    pub fn with_plan(self, plan: &Plan) -> Self {
        self.with_sources(plan.launches().map(|launch| &launch.source).collect())
    }

    /// Adds these files, and the headers that they include.
    pub fn with_sources(self, sources: BTreeSet<&Source>) -> Self {
        let settings = Settings::load(&Package::at(&self.root)).unwrap_or_default();
        let files = sources.into_iter().flat_map(|source| files_of(&self.root, &settings, source)).collect();
        self.with_files(files)
    }

    /// Adds a file that the result depends on. A relative path starts at the workspace's root, as `file!()` does, or
    /// else at the package's. A file that is not there adds nothing: an archive may run without its Rust sources.
    pub fn with_file(self, path: impl AsRef<Path>) -> Self {
        let package = Package::at(&self.root);
        let candidates = [package.workspace_root().join(&path), package.root().join(&path)];
        self.with_files(candidates.into_iter().find(|path| path.is_file()).into_iter().collect())
    }

    /// Adds files by their whole paths.
    pub(crate) fn with_files(mut self, paths: Vec<PathBuf>) -> Self {
        let package = Package::at(self.root.canonicalize().unwrap_or_else(|_| self.root.clone()));
        let workspace = package.workspace_root();
        let named = |path: PathBuf| Some((relative(&package, workspace, &path)?, source_digest(&path)?));
        let added: BTreeMap<String, Digest> = paths.into_iter().filter_map(named).collect();
        if self.origin.commit.is_some() && !self.origin.dirty && !added.is_empty() {
            // These may be new to git, or lie beside the package.
            let mut arguments = vec!["status", "--porcelain", "--"];
            arguments.extend(added.keys().map(String::as_str));
            self.origin.dirty = !git::git_text(&self.root, &arguments).is_ok_and(|changes| changes.is_empty());
        }
        self.sources.extend(added);
        self
    }
}

/// A source's file, and the user's headers that it may include. Machine code includes none.
fn files_of(root: &Path, settings: &Settings, source: &Source) -> Vec<PathBuf> {
    // A define may name a header.
    let headers = source.defines.iter().filter(|(_, value)| value.starts_with(['"', '<']));
    let headers: Vec<String> = headers.map(|(_, value)| value.trim_matches(['"', '<', '>']).to_owned()).collect();
    let options = Options::new(root, &settings.compiler, source);
    match options.and_then(|options| Unit::gather(root, &source.file, &options, &headers)) {
        Ok(unit) => unit.labels().map(|label| root.join(unit.reveal(label))).collect(),
        Err(_) => vec![root.join(&source.file)],
    }
}

/// The path from the package's root, for a file that every checkout of the workspace has.
fn relative(package: &Package, workspace: &Path, path: &Path) -> Option<String> {
    let path = path.canonicalize().ok()?;
    // CI often keeps cargo's registry in a hidden folder of the checkout, and Python's environment is often there.
    let is_local = |part: &std::ffi::OsStr| {
        part == "target" || part == "site-packages" || part.as_encoded_bytes().starts_with(b".")
    };
    if path.strip_prefix(workspace).ok()?.iter().any(is_local) {
        return None;
    }
    let (steps, base) = package.root().ancestors().enumerate().find(|(_, base)| path.starts_with(base))?;
    Some("../".repeat(steps) + path.strip_prefix(base).ok()?.to_str()?)
}

/// The sources that are no longer what they were.
pub(super) fn changed<'a>(package: &Package, sources: &'a BTreeMap<String, Digest>) -> Vec<&'a str> {
    let differs = |name: &str, digest: &Digest| match source_digest(&package.root().join(name)) {
        Some(now) => now != *digest,
        // The package may have been checked out alone.
        None => !name.starts_with("../"),
    };
    sources.iter().filter(|(name, digest)| differs(name, digest)).map(|(name, _)| name.as_str()).collect()
}

/// The name in the package's manifest.
pub fn package_name(package: &Package) -> Option<String> {
    package.name()
}
