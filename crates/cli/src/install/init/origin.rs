//! Where a user's package should get the library from: the place that this tool came from.

use crate::project::toml_file::read_toml;
use kernelgate::internal::Manifest;
use kernelgate_core::base::{Error, Result};
use std::path::{Path, PathBuf};
use toml_edit::{InlineTable, Value};
use url::Url;

/// The source of the `kernelgate` dependency that `init` adds.
#[derive(Debug, PartialEq)]
pub enum Origin {
    Registry,
    Git { url: String, revision: Option<String> },
    Folder(PathBuf),
}

impl Origin {
    /// The root of a checkout of kernelgate.
    pub fn folder(folder: &Path) -> Result<Self> {
        let manifest = Manifest::read(folder)?;
        let real = folder.canonicalize().ok().filter(|_| manifest.name() == Some("kernelgate"));
        real.map(Self::Folder)
            .ok_or_else(|| Error::usage(format!("{} is not a checkout of kernelgate", folder.display())))
    }

    /// What `cargo install` recorded beside its `bin` folder, else the checkout that this was built in.
    pub fn of_this_tool() -> Self {
        let installed = || {
            let record = read_toml(&std::env::current_exe().ok()?.parent()?.parent()?.join(".crates.toml")).ok()?;
            record.get("v1")?.as_table_like()?.iter().find_map(|(entry, _)| Self::from_record(entry))
        };
        let built_in = || Self::folder(Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2)?).ok();
        installed().or_else(built_in).unwrap_or(Self::Registry)
    }

    /// An entry is like `cargo-kernelgate 0.1.0 (git+https://host/repo?branch=main#0a1b2c)`.
    fn from_record(entry: &str) -> Option<Self> {
        let source = entry.strip_prefix("cargo-kernelgate ")?.split_once('(')?.1.strip_suffix(')')?;
        match source.split_once('+')? {
            ("git", address) => {
                let (url, revision) = address.rsplit_once('#')?;
                Some(Self::Git { url: url.split('?').next()?.to_owned(), revision: Some(revision.to_owned()) })
            }
            ("path", url) => {
                let folder = Url::parse(url).ok()?.to_file_path().ok()?;
                Self::folder(folder.ancestors().nth(2)?).ok()
            }
            _ => Some(Self::Registry),
        }
    }

    pub fn dependency(&self) -> Value {
        let fields = match self {
            Self::Registry => return env!("CARGO_PKG_VERSION").into(),
            Self::Git { url, revision } => vec![("git", Some(url.clone())), ("rev", revision.clone())],
            Self::Folder(folder) => vec![("path", Some(folder.to_string_lossy().into_owned()))],
        };
        InlineTable::from_iter(fields.into_iter().filter_map(|(key, value)| Some((key, value?)))).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dependency_follows_the_installation() {
        let dependency =
            |source| Origin::from_record(&format!("cargo-kernelgate 0.1.0 ({source})")).unwrap().dependency();
        assert_eq!(
            dependency("git+ssh://git@h/k?tag=v1#0a1b").to_string(),
            r#"{ git = "ssh://git@h/k", rev = "0a1b" }"#
        );
        assert_eq!(dependency("registry+https://h/index").as_str(), Some(env!("CARGO_PKG_VERSION")));
        assert_eq!(Origin::from_record("cargo-nextest 0.9.1 (registry+https://h/index)"), None);
    }
}
