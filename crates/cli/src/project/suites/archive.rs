//! Test binaries from an archive made by `cargo nextest archive`: a tar file under Zstandard, with two indexes.

use super::BuiltTests;
use kernelgate::internal::cache_folder;
use kernelgate_core::base::{
    Error, Result,
    lock::{Access, FileLock},
};
use nextest_metadata::{BinaryListSummary, RustTestBinaryKind, RustTestBinarySummary};
use serde::{Deserialize, de::DeserializeOwned};
use std::{
    fs::File,
    io::BufReader,
    path::{Path, PathBuf},
    time::Duration,
};
use tempfile::TempDir;

/// Locked for as long as the folder that it lies in is needed.
const IN_USE: &str = "in-use";
/// A folder is not cleared away while it is younger than this, since its owner may not have locked it yet.
const GRACE: Duration = Duration::from_secs(60);

/// A nextest archive, unpacked into a temporary folder that is removed when this is dropped.
#[derive(Debug)]
pub struct Archive {
    pub(super) path: PathBuf,
    folder: TempDir,
    _in_use: Option<FileLock>,
    index: BinaryListSummary,
    packages: Vec<PackageEntry>,
}

/// The part of the archive's `cargo metadata` output that is needed to name its packages.
#[derive(Deserialize)]
struct Metadata {
    packages: Vec<PackageEntry>,
}

/// A package's name, and the id by which nextest's index refers to it.
#[derive(Debug, Deserialize)]
struct PackageEntry {
    id: String,
    name: String,
}

impl Archive {
    pub(super) fn unpack(path: &Path) -> Result<Self> {
        let failed = |why: String| Error::io("unpack", path, why).next("give a file made by `cargo nextest archive`");
        let file = File::open(path).map_err(|error| failed(error.to_string()))?;
        let stream = ruzstd::decoding::StreamingDecoder::new(BufReader::new(file))
            .map_err(|_| failed("it is not compressed with Zstandard".to_owned()))?;
        // Clusters often forbid running programs from /tmp, so that is the second choice.
        let folder = in_cache().map_or_else(TempDir::new, Ok).map_err(|error| Error::io("unpack", path, error))?;
        let _in_use = FileLock::acquire(&folder.path().join(IN_USE), Access::Exclusive).ok();
        tar::Archive::new(stream).unpack(folder.path()).map_err(|error| failed(with_causes(&error)))?;
        let index = read_index(folder.path(), "binaries-metadata.json").map_err(failed)?;
        let Metadata { packages } = read_index(folder.path(), "cargo-metadata.json").map_err(failed)?;
        Ok(Self {
            path: std::path::absolute(path).unwrap_or_else(|_| path.to_owned()),
            folder,
            _in_use,
            index,
            packages,
        })
    }

    pub(super) fn binaries(&self, package: &str) -> BuiltTests {
        let (target, build) = (self.folder.path().join("target"), &self.index.rust_build_meta);
        // The index has the paths of the machine that built the archive.
        let unpacked = |binary: &RustTestBinarySummary| {
            let mut origins = build.build_directory.iter().chain([&build.target_directory]);
            let relative = origins.find_map(|origin| binary.binary_path.strip_prefix(origin).ok())?;
            Some((binary.binary_name.clone(), target.join(relative)))
        };
        let belongs = |binary: &&RustTestBinarySummary| {
            binary.kind == RustTestBinaryKind::TEST
                && self.packages.iter().any(|it| it.id == binary.package_id && it.name == package)
        };
        BuiltTests {
            binaries: self.index.rust_binaries.values().filter(belongs).filter_map(unpacked).collect(),
            libraries: build.linked_paths.iter().map(|folder| target.join(folder)).collect(),
        }
    }
}

/// A new folder in the cache, after clearing away those that this machine's killed runs have left.
fn in_cache() -> Option<TempDir> {
    // A shared file system may keep its locks to one machine.
    let home = cache_folder().join("archives").join(crate::project::machine::name());
    std::fs::create_dir_all(&home).ok()?;
    let is_left = |folder: &PathBuf| {
        let mark = File::open(folder.join(IN_USE)).ok()?;
        Some(mark.metadata().ok()?.modified().ok()?.elapsed().ok()? > GRACE && mark.try_lock_shared().is_ok())
    };
    let folders = std::fs::read_dir(&home).ok()?.flatten().map(|entry| entry.path());
    folders.filter(|folder| is_left(folder) == Some(true)).for_each(|folder| drop(std::fs::remove_dir_all(folder)));
    TempDir::new_in(home).ok()
}

fn read_index<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<T, String> {
    let bytes = std::fs::read(folder.join("target/nextest").join(name)).map_err(|_| format!("it has no {name}"))?;
    serde_json::from_slice(&bytes).map_err(|error| format!("its {name} is not understood: {error}"))
}

/// tar keeps the cause, such as a full disk, out of its own message.
fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
