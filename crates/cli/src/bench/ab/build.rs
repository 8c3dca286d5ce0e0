//! One side of a comparison: test binaries, and the sources that go with them.

use crate::project::{
    revision::{Checkout, CheckoutSlot},
    suites::{Binaries, Suite, SuiteFinder},
    workspace::Workspace,
};
use kernelgate_core::base::{Error, Result};
use std::path::{Path, PathBuf};

/// The archive's name in a pack.
const PACKED: &str = "tests.tar.zst";

/// The test binaries of one of the two builds.
pub struct Build {
    pub suites: Vec<Suite>,
    /// Keeps a revision's tree from being replaced.
    _checkout: Option<Checkout>,
}

impl Build {
    /// `name` is an archive, a pack, a checkout, a target folder or else a git revision. `None` is the working tree.
    pub fn find(name: Option<&str>, place: CheckoutSlot, packages: &[String], binaries: &Binaries) -> Result<Self> {
        let from_cargo = Binaries { archive: None, ..binaries.clone() };
        let in_archive = |path: PathBuf| Binaries { archive: Some(path), ..Binaries::default() }.finder();
        let (folder, finder) = match name.map(|name| (name, Path::new(name).canonicalize())) {
            None => (PathBuf::new(), binaries.finder()?),
            Some((_, Ok(path))) if path.is_file() => (path.clone(), in_archive(path)?),
            Some((_, Ok(path))) if path.join(PACKED).is_file() => (path.clone(), in_archive(path.join(PACKED))?),
            Some((_, Ok(path))) if path.join("Cargo.toml").is_file() => (path.clone(), own_build(&path, &from_cargo)),
            Some((_, Ok(path))) if path.join("deps").is_dir() => (path.clone(), SuiteFinder::Folder(path)),
            Some((_, Ok(path))) if path.join("debug/deps").is_dir() => {
                (path.clone(), SuiteFinder::Folder(path.join("debug")))
            }
            Some((revision, _)) => return Self::of_revision(revision, place, packages, &from_cargo),
        };
        // Kernel files are read when a test runs, so a build brings the workspace that it lies in, if it lies in one.
        let lies_in_one = name.is_some() && folder.ancestors().any(|folder| folder.join("Cargo.toml").is_file());
        let workspace = if lies_in_one { Workspace::around(&folder)? } else { Workspace::current()? };
        let found = workspace.select(packages)?.into_iter().map(|member| Ok(finder.find(&member)?.suites));
        Ok(Self { suites: found.collect::<Result<Vec<_>>>()?.concat(), _checkout: None })
    }

    fn of_revision(revision: &str, place: CheckoutSlot, packages: &[String], binaries: &Binaries) -> Result<Self> {
        let workspace = Workspace::current()?;
        let checkout = Checkout::new(&workspace, revision, place).map_err(|error| Error {
            cause: format!("`{revision}` is no archive or build folder, and {}", error.cause),
            ..error
        })?;
        let found = workspace.select(packages)?.into_iter().map(|member| checkout.suites(&member.name, binaries));
        let mut suites = found.collect::<Result<Vec<_>>>()?.concat();
        suites.iter_mut().for_each(|suite| suite.commit = Some(checkout.commit.0.clone()));
        Ok(Self { suites, _checkout: Some(checkout) })
    }
}

/// Builds another checkout in its own target folder: in a shared one, cargo would take it for this one.
fn own_build(checkout: &Path, binaries: &Binaries) -> SuiteFinder {
    let environment = ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"].map(|name| (name, checkout.join("target").into()));
    SuiteFinder::Cargo {
        features: binaries.features.clone(),
        all_features: binaries.all_features,
        profile: binaries.profile.clone(),
        environment: environment.into(),
        errors: binaries.errors,
    }
}
