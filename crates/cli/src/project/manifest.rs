//! The one reader of `Cargo.toml` in the command line.
//!
//! It parses the file and does not ask `cargo metadata`, because a GPU machine that runs an archive may have no cargo.

use kernelgate::internal::base::{Error, Result, files, units::Bytes};
use std::path::{Path, PathBuf};
use toml_edit::{DocumentMut, Item, TableLike};

const MAX_TOML_BYTES: Bytes = Bytes(16 << 20);

/// The `Cargo.toml` of a package or a workspace.
pub struct CargoManifest {
    folder: PathBuf,
    document: DocumentMut,
}

/// A `[[test]]` table.
pub struct TestTarget {
    pub name: String,
    /// Whether it has Rust's standard harness. A kernelgate suite does not.
    pub has_harness: bool,
    pub required_features: Vec<String>,
}

impl CargoManifest {
    /// Reads the manifest in this folder. One that does not exist is empty.
    pub fn read(folder: &Path) -> Result<Self> {
        Ok(Self { folder: folder.to_owned(), document: read_toml(&folder.join("Cargo.toml"))? })
    }

    /// `None` for the root of a virtual workspace.
    pub fn package_name(&self) -> Option<&str> {
        self.document.get("package")?.get("name")?.as_str()
    }

    pub fn is_workspace(&self) -> bool {
        self.document.contains_key("workspace")
    }

    /// A list in `[workspace]`, such as `members` or `exclude`.
    pub fn workspace_list(&self, key: &str) -> impl Iterator<Item = &str> {
        strings(self.document.get("workspace").and_then(|workspace| workspace.get(key)))
    }

    pub fn test_targets(&self) -> impl Iterator<Item = TestTarget> {
        (0..).map_while(|index| self.document.get("test")?.get(index)).filter_map(|target| {
            Some(TestTarget {
                name: target.get("name")?.as_str()?.to_owned(),
                has_harness: target.get("harness").and_then(Item::as_bool) != Some(false),
                required_features: strings(target.get("required-features")).map(str::to_owned).collect(),
            })
        })
    }

    pub fn uses_kernelgate(&self) -> bool {
        let mut entries = self.dependency_tables().flat_map(|table| table.iter());
        entries.any(|(key, entry)| entry.get("package").and_then(Item::as_str).unwrap_or(key) == "kernelgate")
    }

    /// An optional dependency is a feature too.
    pub fn has_features(&self) -> bool {
        self.document.contains_key("features") || self.document.to_string().contains("optional")
    }

    /// The folders of the dependencies that are linked into the package's tests and are given by a path.
    pub fn path_dependencies(&self) -> impl Iterator<Item = PathBuf> {
        self.dependency_tables().flat_map(|table| self.paths_in(table))
    }

    /// The same, with the folders of build dependencies, of the workspace's dependencies and of patches.
    pub fn all_path_dependencies(&self) -> impl Iterator<Item = PathBuf> {
        let shared = self.document.get("workspace").and_then(|workspace| workspace.get("dependencies"));
        let others = self.children_of("patch").chain(shared).chain(self.document.get("build-dependencies"));
        self.path_dependencies().chain(others.filter_map(Item::as_table_like).flat_map(|table| self.paths_in(table)))
    }

    fn dependency_tables(&self) -> impl Iterator<Item = &dyn TableLike> {
        let parents = self.children_of("target").chain([self.document.as_item()]);
        parents
            .flat_map(|parent| ["dependencies", "dev-dependencies"].map(|key| parent.get(key)?.as_table_like()))
            .flatten()
    }

    fn children_of(&self, key: &str) -> impl Iterator<Item = &Item> {
        let table = self.document.get(key).and_then(Item::as_table_like);
        table.into_iter().flat_map(|table| table.iter()).map(|(_, child)| child)
    }

    fn paths_in(&self, table: &dyn TableLike) -> Vec<PathBuf> {
        table.iter().filter_map(|(_, entry)| Some(self.folder.join(entry.get("path")?.as_str()?))).collect()
    }
}

fn strings(array: Option<&Item>) -> impl Iterator<Item = &str> {
    array.and_then(Item::as_array).into_iter().flatten().filter_map(|value| value.as_str())
}

/// Reads a TOML file with its comments and layout. One that does not exist is empty.
pub fn read_toml(path: &Path) -> Result<DocumentMut> {
    let text = files::read_text(path, MAX_TOML_BYTES)?.unwrap_or_default();
    text.parse().map_err(|error| Error::io("read", path, error).next("correct the file"))
}
