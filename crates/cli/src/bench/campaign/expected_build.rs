//! The build that `bench` would measure, found without building anything.

use super::{manifest::Revision, staleness};
use crate::project::{
    suites::{self, SuiteFinder},
    workspace::Member,
};
use serde::Serialize;
use std::path::PathBuf;

/// What `info` says of that build, so that a user can spot a stale one before a long run.
#[derive(Debug, Serialize)]
pub struct ExpectedBuild {
    /// Where there is one, nothing is built.
    archive: Option<PathBuf>,
    cargo_profile: String,
    /// The revision of the working tree, from which kernel files are read either way.
    #[serde(flatten)]
    revision: Revision,
    /// What cargo has built so far.
    binaries: Vec<BuiltBinary>,
    warnings: Vec<String>,
}

/// A suite, and its binary if cargo has built one.
#[derive(Debug, Serialize)]
struct BuiltBinary {
    suite: String,
    path: Option<PathBuf>,
}

impl ExpectedBuild {
    /// `None` where there is no package to measure.
    pub fn of(members: &[&Member], archive: Option<PathBuf>, cargo_profile: &str) -> Option<Self> {
        let root = members.first()?.package.workspace_root();
        let (revision, mut binaries, mut warnings) = (Revision::of(root), Vec::new(), Vec::new());
        let newer = |member: &Member, build| staleness::newer_source(member.package.root(), build);
        match &archive {
            Some(path) if !path.is_file() => warnings.push(format!("there is no archive {}", path.display())),
            Some(path) => warnings.extend(members.iter().filter_map(|member| {
                let source = newer(member, path)?;
                Some(format!("the archive is older than {} of {}; pack it again", source.display(), member.name))
            })),
            None => {
                let finder = SuiteFinder::Folder(suites::profile_folder(root, cargo_profile));
                for (member, found) in members.iter().filter_map(|member| Some((member, finder.find(member).ok()?))) {
                    for suite in found.suites {
                        warnings.extend(staleness::newer_source(member.package.root(), &suite.path).map(|source| {
                            format!("{suite} is older than {}; `bench` builds it again first", source.display())
                        }));
                        binaries.push(BuiltBinary { suite: suite.to_string(), path: Some(suite.path) });
                    }
                    let unbuilt = |name| BuiltBinary { suite: format!("{}::{name}", member.name), path: None };
                    binaries.extend(found.missing.iter().map(unbuilt));
                }
            }
        }
        warnings.extend(staleness::behind_main(root, &revision));
        Some(Self { archive, cargo_profile: cargo_profile.to_owned(), revision, binaries, warnings })
    }

    /// Labels and their values.
    pub fn lines(&self) -> Vec<(&'static str, String)> {
        let what = match &self.archive {
            Some(path) => format!("the archive {}, with the kernel files of", path.display()),
            None => format!("cargo's {} build of", self.cargo_profile),
        };
        let binary = |BuiltBinary { suite, path }: &BuiltBinary| {
            ("", format!("{suite}: {}", path.as_ref().map_or("not built yet".into(), |path| path.to_string_lossy())))
        };
        let heading = ("bench", format!("measures {what} the working tree ({})", self.revision));
        let warnings = self.warnings.iter().map(|warning| ("warning", warning.clone()));
        [heading].into_iter().chain(self.binaries.iter().map(binary)).chain(warnings).collect()
    }
}
