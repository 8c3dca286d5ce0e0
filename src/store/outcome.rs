//! The result record: how one test ended. Every report of a run is made from these.

use super::{provenance::Revision, results::TestSources};
use crate::{
    base::{Digest, Error, ErrorKind, Result, files, paths::Package, units::Bytes},
    plan::OpId,
    results::verdict::Verdict,
};
use serde::{Deserialize, Serialize};
use std::{
    fmt,
    path::{Path, PathBuf},
};

/// Format 1 has no `context`.
pub const FORMAT: u32 = 2;
/// Names another folder for outcomes, so that runs at the same time can tell theirs apart.
pub const FOLDER_VARIABLE: &str = "KERNELGATE_RESULTS";
const SIZE_LIMIT: Bytes = Bytes(64 << 20);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TestKind {
    Check,
    Fuzz,
    Golden,
    Code,
    Perf,
}

impl TestKind {
    /// Whether running cases and judging their outputs is all that it does.
    pub fn checks_outputs(self) -> bool {
        matches!(self, Self::Check | Self::Fuzz | Self::Golden)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Check => "check",
            Self::Fuzz => "fuzz",
            Self::Golden => "golden",
            Self::Code => "code",
            Self::Perf => "perf",
        }
    }
}

impl fmt::Display for TestKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Passed,
    /// Passed, with something that a person should read.
    Warned,
    /// Failed with no word on the kernel: the op, a file or the machine is at fault.
    CouldNotRun,
    Failed,
}

impl Status {
    pub fn passes(self) -> bool {
        self <= Self::Warned
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub format: u32,
    pub package: String,
    pub test: String,
    pub op: OpId,
    pub kind: TestKind,
    pub status: Status,
    /// A GPU's model, or "emulator". A `code` test has none.
    pub device: Option<String>,
    pub message: String,
    /// The line to blame, from the package's root: the kernel's where that is known, else the op's.
    pub place: (String, u32),
    pub seconds: f64,
    pub verdict: Option<Box<Verdict>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<Context>,
}

/// When, how and on what a test ran.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Context {
    /// The test binary's target.
    pub suite: String,
    /// In milliseconds since 1970.
    pub started_ms: u64,
    #[serde(flatten)]
    pub revision: Revision,
    /// The flags by which it ran other cases than it lists, or ran them otherwise, as in `--seed 0x7`.
    pub flags: Vec<String>,
    /// Whether a flag replaced its shapes or baselines, so that its pass is no pass of the test as written.
    pub is_partial: bool,
    pub sources: TestSources,
}

/// Where each test's latest outcome is kept.
pub fn folder(package: &Package) -> PathBuf {
    let given = std::env::var_os(FOLDER_VARIABLE).filter(|path| !path.is_empty());
    given.map_or_else(|| package.output_folder().join("results"), PathBuf::from)
}

impl Outcome {
    pub fn suite(&self) -> Option<&str> {
        Some(&self.context.as_ref()?.suite)
    }

    /// The name of a test's file. Format 1 knew no suite.
    pub fn file_name(package: &str, suite: Option<&str>, test: &str) -> String {
        format!("{:.24}.json", Digest::of_parts([package].into_iter().chain(suite).chain([test])).to_string())
    }

    pub fn path_in(&self, folder: &Path) -> PathBuf {
        folder.join(Self::file_name(&self.package, self.suite(), &self.test))
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        let path = self.path_in(folder);
        files::write_atomic(&path, &serde_json::to_vec(self).map_err(|error| Error::io("write", &path, error))?)
    }

    /// Every outcome in a folder, by package and test. A folder that does not exist has none.
    pub fn read_all(folder: &Path) -> Result<Vec<Self>> {
        let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let records = paths.filter(|path| path.extension().is_some_and(|extension| extension == "json"));
        let mut outcomes = records.filter_map(|path| Self::read(&path).transpose()).collect::<Result<Vec<_>>>()?;
        outcomes.sort_by(|a, b| (&a.package, &a.test, a.suite()).cmp(&(&b.package, &b.test, b.suite())));
        Ok(outcomes)
    }

    /// Whether a file is named as [`write`](Self::write) names them.
    pub fn is_record(path: &Path) -> bool {
        let stem = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".json"));
        stem.is_some_and(|stem| stem.len() == 24 && stem.bytes().all(|digit| digit.is_ascii_hexdigit()))
    }

    pub fn read(path: &Path) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let Some(text) = files::read_text(path, SIZE_LIMIT)? else { return Ok(None) };
        let unreadable = |why: String| Error::new(ErrorKind::Stored, format!("{} {why}", path.display()));
        let corrupt = |error: serde_json::Error| unreadable(format!("is corrupt: {error}")).next("run its test again");
        match serde_json::from_str::<Versioned>(&text).map_err(corrupt)?.format {
            ..=FORMAT => serde_json::from_str(&text).map_err(corrupt),
            newer => Err(unreadable(format!("has format {newer}, from a newer kernelgate")).next("upgrade kernelgate")),
        }
    }
}
