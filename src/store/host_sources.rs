//! The files that an op's closures may be made from or may read. A closure cannot be compared, but these can.
//!
//! They are the Rust files and manifests of the package and of the workspace's packages that it depends on by path,
//! the lock file, the settings, and the data files of every type that those Rust files name.

use super::provenance::source_digest;
use crate::base::{
    Digest, files,
    paths::{KERNEL_TYPES, Package},
    settings::Settings,
    units::Bytes,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

const LARGEST_TEXT: Bytes = Bytes(64 << 20);
/// What a build of the workspace reads, beside its packages.
const WORKSPACE_FILES: [&str; 5] =
    ["Cargo.toml", "Cargo.lock", "rust-toolchain", "rust-toolchain.toml", ".cargo/config.toml"];
/// With the kernels' types, these count only where a build script can make host code of them. Otherwise the hash of
/// the machine code speaks for a kernel.
const BUILT_TYPES: [&str; 6] = ["c", "cc", "cpp", "cxx", "f90", "s"];

/// Digests, by path from the workspace's root.
pub type Listing = BTreeMap<String, Digest>;

#[derive(Debug, Default)]
pub struct HostSources {
    files: Listing,
    /// The files that nothing but their own ops can depend on.
    sealed: BTreeSet<String>,
}

impl HostSources {
    pub fn gather(package: &Package) -> Self {
        let package = Package::at(package.root().canonicalize().unwrap_or_else(|_| package.root().to_owned()));
        let workspace = package.workspace_root();
        let name = |path: &Path| path.strip_prefix(workspace).unwrap_or(path).to_string_lossy().into_owned();
        let mut sources = Self::default();
        let mut wanted: Vec<PathBuf> = WORKSPACE_FILES.iter().map(|file| workspace.join(file)).collect();
        for folder in packages(&package) {
            let (paths, mut types) = (files_of(&folder), BTreeSet::from(["rs".to_owned()]));
            for path in paths.iter().filter(|path| file_type(path) == "rs") {
                let text = files::read_text(path, LARGEST_TEXT).ok().flatten().unwrap_or_default();
                types.extend(named_types(&text).filter(|named| !KERNEL_TYPES.contains(&named.as_str())));
                sources.sealed.extend(is_sealed(&text).then(|| name(path)));
            }
            if folder.join("build.rs").exists() || manifest(&folder)["package"].get("build").is_some() {
                types.extend(KERNEL_TYPES.into_iter().chain(BUILT_TYPES).map(str::to_owned));
            }
            wanted.extend(paths.into_iter().filter(|path| types.contains(&file_type(path))));
            wanted.push(folder.join("Cargo.toml"));
        }
        // A file that is too large to read is known by its size.
        let size = |path: &Path| Some(Digest::of_json(&path.metadata().ok()?.len()));
        let digest = |path: PathBuf| Some((name(&path), source_digest(&path).or_else(|| size(&path))?));
        sources.files = wanted.into_iter().filter_map(digest).collect();
        let settings = Settings::load(&package).unwrap_or_default();
        sources.files.insert(crate::base::settings::FILE.to_owned(), Digest::of_json(&settings));
        sources
    }

    /// What the op that is written in `file` may depend on. `None` where that file is not at hand.
    pub fn of_op(&self, file: &str) -> Option<Listing> {
        self.files.get(file)?;
        let matters = |name: &String| name == file || !self.sealed.contains(name);
        Some(
            self.files.iter().filter(|(name, _)| matters(name)).map(|(name, digest)| (name.clone(), *digest)).collect(),
        )
    }
}

/// Whether a Rust file writes ops, offers other files nothing else, and cannot call into them. Rust's privacy then
/// keeps it out of every other op.
fn is_sealed(text: &str) -> bool {
    const OPENINGS: [&str; 9] = ["mod", "impl", "crate", "super", "extern", "unsafe", "macro_rules", "include", "main"];
    let mut code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    text.contains("Op::new")
        && code.all(|line| {
            let words: Vec<&str> = line.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
            let gives_ops =
                line.starts_with("pub fn ") && (line.ends_with("-> Op {") || line.ends_with("-> Vec<Op> {"));
            !words.iter().any(|word| OPENINGS.contains(word) || (*word == "pub" && !gives_ops))
        })
}

/// The ending of each string that ends as a file's name does: `csv` for `"data/{n}.csv"`.
fn named_types(text: &str) -> impl Iterator<Item = String> {
    let endings = text.split('"').filter_map(|piece| Some(piece.rsplit_once('.')?.1));
    let is_type = |ending: &&str| (1..=12).contains(&ending.len()) && ending.bytes().all(|b| b.is_ascii_alphanumeric());
    endings.filter(is_type).map(str::to_ascii_lowercase)
}

fn file_type(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// The package's folder, and those of the workspace's packages that it depends on.
fn packages(package: &Package) -> BTreeSet<PathBuf> {
    let workspace = package.workspace_root();
    let inherited = manifest(workspace)["workspace"]["dependencies"].take();
    let (mut found, mut waiting) = (BTreeSet::new(), vec![package.root().to_owned()]);
    while let Some(folder) = waiting.pop() {
        let Some(folder) = folder.canonicalize().ok().filter(|folder| folder.starts_with(workspace)) else { continue };
        let own = manifest(&folder);
        if !found.insert(folder.clone()) {
            continue;
        }
        let platforms = own["target"].as_object().into_iter().flat_map(|table| table.values());
        let kinds = ["dependencies", "dev-dependencies", "build-dependencies"];
        let tables = platforms.chain([&own]).flat_map(|holder| kinds.map(|kind| holder[kind].as_object()));
        for (name, entry) in tables.flatten().flatten() {
            waiting.extend(entry["path"].as_str().map(|path| folder.join(path)));
            waiting.extend(inherited[name]["path"].as_str().map(|path| workspace.join(path)));
        }
    }
    found
}

/// As JSON, whose missing keys read as null.
fn manifest(folder: &Path) -> serde_json::Value {
    let text = files::read_text(&folder.join("Cargo.toml"), LARGEST_TEXT).ok().flatten().unwrap_or_default();
    toml::from_str(&text).unwrap_or_default()
}

/// A package's own files: none that is hidden, built, reviewed or another package's.
fn files_of(package: &Path) -> Vec<PathBuf> {
    let (mut found, mut folders) = (Vec::new(), vec![package.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
            let (path, name) = (entry.path(), entry.file_name());
            let is_apart = name.as_encoded_bytes().starts_with(b".")
                || (folder == package && (name == "target" || name == "golden"))
                || ["Cargo.toml", "CACHEDIR.TAG"].iter().any(|mark| path.join(mark).exists());
            match entry.file_type() {
                _ if is_apart => {}
                Ok(kind) if kind.is_dir() => folders.push(path),
                _ => found.push(path),
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_op_depends_on_all_but_sealed_files_and_kernels() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| files::write_atomic(&folder.path().join(name), text.as_bytes()).unwrap();
        write("Cargo.toml", "[package]\nname = 'a'\n[dependencies]\nmaths.path = 'maths'");
        write("tests/own.rs", "pub fn op() -> Op {\n Op::new(\"data/{n}.csv\", \"k.cu\")");
        write("tests/sealed.rs", "pub fn op() -> Op {\n Op::new()");
        write("tests/shares.rs", "pub fn helper() {}\nOp::new()");
        write("tests/calls.rs", "pub fn op() -> Op {\n Op::new(super::own::op)");
        for name in ["k.cu", "README.md", "data/1.CSV", "maths/Cargo.toml", "maths/l.rs", "x/Cargo.toml", "x/l.rs"] {
            write(name, "");
        }
        let listed = || HostSources::gather(&Package::at(folder.path())).of_op("tests/own.rs").unwrap();
        let names = listed().into_keys().collect::<Vec<_>>().join(" ");
        assert_eq!(
            names,
            ".config/kernelgate.toml Cargo.toml data/1.CSV maths/Cargo.toml maths/l.rs \
             tests/calls.rs tests/own.rs tests/shares.rs"
        );
        write("build.rs", "");
        assert!(listed().contains_key("k.cu"));
    }
}
