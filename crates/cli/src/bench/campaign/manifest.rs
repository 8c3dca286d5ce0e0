//! `campaign.json`: what was asked for, and what it was measured on and from.

use super::Request;
use crate::{
    output::clock,
    project::{git::Repository, suites::Suite},
};
use kernelgate::internal::{Cache, PerfSettings, Settings};
use kernelgate_core::{
    base::{Digest, Result, Target, text::list, units::Bytes},
    plan::{OpId, Shape},
};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeSet,
    fmt,
    path::{Path, PathBuf},
};

pub const FORMAT: u32 = 1;
/// The cargo profile of what is measured. In a debug build, a CPU arm would make any kernel look fast.
pub const USUAL_PROFILE: &str = "release";
pub const USUAL_TIMING: &str = "cold cache";

/// The content of `campaign.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub format: u32,
    /// In seconds since 1970.
    pub started: u64,
    /// Each that has been run, the latest last. Resuming takes them all.
    pub requests: Vec<Request>,
    /// One for each model and driver. Empty where there was no GPU.
    pub gpus: Vec<GpuRecord>,
    pub cpus: BTreeSet<String>,
    /// The compilers that the rows name.
    pub compilers: BTreeSet<String>,
    pub float_flags: BTreeSet<String>,
    /// The latest last.
    pub binaries: Vec<Binary>,
    pub cargo: BuildOptions,
    /// From `--peak-gbps`.
    pub peak_gbps: Option<f64>,
    /// Whether `--mix` has let it hold rows of different builds or device models.
    pub mixed: bool,
    /// Whether its rows were made up, and not measured.
    pub synthetic: bool,
    pub excluded: Vec<Excluded>,
}

/// A GPU model that the campaign ran on, with its limits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GpuRecord {
    /// The model, as in a row's `device`.
    pub name: String,
    pub target: Target,
    pub driver: String,
    pub memory: Option<Bytes>,
    /// The bandwidth that its memory's clock and bus allow.
    pub peak_gbps: Option<f64>,
    /// In `f32`, without tensor cores.
    pub peak_gflops: Option<f64>,
    /// Measured: read and written together, by a large copy within the GPU.
    pub copy_gbps: Option<f64>,
}

/// A test binary that was measured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binary {
    pub package: String,
    pub suite: String,
    pub digest: Digest,
    /// The binary, or the archive that held it.
    pub path: PathBuf,
    /// The folder of its cargo profile, such as `release`.
    pub profile: Option<String>,
    /// The settings that change what a time means, as in "cold cache".
    pub timing: String,
    /// The package's folder.
    pub root: PathBuf,
    /// When the campaign first ran it, in seconds since 1970.
    pub at: u64,
    #[serde(flatten)]
    pub revision: Revision,
}

/// The git commit that a build was made from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    /// `None` outside a git repository.
    pub commit: Option<String>,
    /// Whether the tree differed from that commit.
    pub dirty: bool,
}

/// How cargo was told to build, so that resuming builds the same.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct BuildOptions {
    pub profile: Option<String>,
    pub features: Vec<String>,
    pub all_features: bool,
}

/// The shapes of one op that a constraint left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Excluded {
    pub package: String,
    pub op: OpId,
    pub shapes: Vec<Shape>,
}

impl Manifest {
    pub fn new() -> Self {
        Self { format: FORMAT, started: clock::now(), ..Self::default() }
    }

    /// The revision of the build that was measured last.
    pub fn revision(&self) -> Option<&Revision> {
        self.binaries.last().map(|binary| &binary.revision)
    }

    pub fn gpu(&self, model: &str) -> Option<&GpuRecord> {
        self.gpus.iter().rfind(|gpu| gpu.name == model)
    }

    /// The peak bandwidth that the user gave, or else the GPU's own.
    pub fn peak_gbps_of(&self, model: &str) -> Option<f64> {
        self.peak_gbps.or_else(|| self.gpu(model)?.peak_gbps)
    }

    /// Where the rows come from, as labels and their values.
    pub fn provenance(&self) -> Vec<(&'static str, String)> {
        let gpu = |gpu: &GpuRecord| {
            let peak = self.peak_gbps_of(&gpu.name).map(|rate| format!(", peak {rate:.0} GB/s"));
            let copy = gpu.copy_gbps.map_or("not measured".to_owned(), |rate| format!("{rate:.0} GB/s"));
            format!("{} ({}), driver {}{}, copy {copy}", gpu.name, gpu.target, gpu.driver, peak.unwrap_or_default())
        };
        let binary = |it: &Binary| {
            let profile = it.profile.as_ref().map(|profile| format!(" ({profile})")).unwrap_or_default();
            format!("{}::{} {}{profile}, {}; {}", it.package, it.suite, it.digest.short(), it.revision, it.timing)
        };
        let mut lines: Vec<_> = self.gpus.iter().map(|it| ("GPU", gpu(it))).collect();
        lines.extend(self.gpus.is_empty().then(|| ("GPU", "none".to_owned())));
        lines.extend(self.cpus.iter().map(|cpu| ("CPU", cpu.clone())));
        let flags =
            |compiler| ("compiler", format!("{compiler}; floating-point flags: {}", list(&self.float_flags, 20)));
        lines.extend(self.compilers.iter().map(flags));
        lines.extend(self.binaries.iter().map(|it| ("build", binary(it))));
        lines
    }
}

impl GpuRecord {
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.name, &self.driver) == (&other.name, &other.driver)
    }
}

impl Binary {
    pub fn of(suite: &Suite) -> Result<Self> {
        let root = suite.member.package.root();
        Ok(Self {
            package: suite.member.name.clone(),
            suite: suite.name.clone(),
            digest: suite.digest()?,
            path: suite.archive.clone().unwrap_or_else(|| suite.path.clone()),
            profile: suite.profile(),
            timing: timing(&Settings::load(&suite.member.package)?.perf),
            root: root.to_owned(),
            at: clock::now(),
            revision: match suite.commit.clone() {
                None => Revision::of(root),
                commit => Revision { commit, dirty: false },
            },
        })
    }
}

/// `perf.replay` has no say: each arm is replayed in its own way.
fn timing(settings: &PerfSettings) -> String {
    if settings.cache == Cache::Cold { USUAL_TIMING } else { "warm cache" }.to_owned()
}

impl Revision {
    pub fn of(folder: &Path) -> Self {
        let Ok(repository) = Repository::around(folder) else { return Self::default() };
        let commit = repository.commit("HEAD").ok().map(|commit| commit.0);
        let is_clean = || repository.changed_sources(&repository.root).is_ok_and(|changed| changed.is_empty());
        Self { dirty: commit.is_some() && !is_clean(), commit }
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.commit {
            Some(commit) => write!(f, "commit {commit:.12}{}", if self.dirty { " with local changes" } else { "" }),
            None => f.write_str("no commit"),
        }
    }
}
