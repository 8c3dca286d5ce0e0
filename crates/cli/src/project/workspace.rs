//! The workspace's packages, read from their manifests, so that a machine with no cargo finds them too.

use kernelgate::internal::{
    base::{Error, Result, files, paths::Package, text, units::Bytes},
    harness::UndeclaredSuite,
};
use std::path::{Path, PathBuf};
use toml_edit::{DocumentMut, Item};

const MANIFEST_LIMIT: Bytes = Bytes(16 << 20);
const DEPENDENCY_TABLES: [&str; 2] = ["dependencies", "dev-dependencies"];

/// The option by which commands choose packages: add it with `#[command(flatten)]`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Packages {
    /// Only this package; may be repeated [default: the one around the current folder, or at a workspace's root all
    /// that use kernelgate]
    #[arg(short, long = "package", value_name = "NAME")]
    pub packages: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Workspace {
    pub root: PathBuf,
    pub members: Vec<Member>,
    /// The folder of the manifest nearest to the current one.
    nearest: PathBuf,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub package: Package,
    /// The test targets with `harness = false` of a package that uses kernelgate.
    pub suites: Vec<String>,
}

impl Packages {
    /// The chosen packages: at least one.
    pub fn select(&self) -> Result<Vec<Member>> {
        Workspace::current()?.select(&self.packages)
    }
}

impl Workspace {
    pub fn current() -> Result<Self> {
        Self::around(&std::env::current_dir().map_err(|error| Error::io("use", ".".as_ref(), error))?)
    }

    pub fn around(folder: &Path) -> Result<Self> {
        let nearest = folder.ancestors().find(|folder| folder.join("Cargo.toml").is_file()).ok_or_else(|| {
            Error::usage(format!("there is no Cargo.toml in {} or above it", folder.display()))
                .next("run this inside a cargo package; `cargo new --lib NAME` makes one")
        })?;
        let enclosing = Self::at(Package::at(nearest).workspace_root(), nearest)?;
        let belongs = enclosing.root == nearest || enclosing.member_at(nearest).is_some();
        if belongs { Ok(enclosing) } else { Self::at(nearest, nearest) }
    }

    fn at(root: &Path, nearest: &Path) -> Result<Self> {
        let manifest = read_toml(&root.join("Cargo.toml"))?;
        let listed = |key: &str| {
            let list = manifest.get("workspace").and_then(|workspace| workspace.get(key)).and_then(Item::as_array);
            list.into_iter().flatten().filter_map(|entry| entry.as_str()).collect::<Vec<_>>()
        };
        let mut folders = vec![root.to_owned()];
        for pattern in listed("members") {
            let pattern = format!("{}/{pattern}", glob::Pattern::escape(&root.to_string_lossy()));
            folders.extend(glob::glob(&pattern).into_iter().flatten().flatten());
        }
        let is_excluded = |folder: &Path| listed("exclude").iter().any(|path| folder.starts_with(root.join(path)));
        let (mut members, mut seen) = (Vec::new(), Vec::new());
        while !folders.is_empty() {
            let Ok(folder) = folders.remove(0).canonicalize() else { continue };
            if seen.contains(&folder) || is_excluded(&folder) || !folder.join("Cargo.toml").is_file() {
                continue;
            }
            let own = read_toml(&folder.join("Cargo.toml"))?;
            if manifest.contains_key("workspace") {
                // Cargo counts a path dependency inside the workspace as a member.
                let paths = dependencies(&own).filter_map(|(_, entry)| entry.get("path")?.as_str());
                let found = paths.filter_map(|path| folder.join(path).canonicalize().ok());
                folders.extend(found.filter(|dependency| dependency.starts_with(root)));
            }
            members.extend(Member::new(&folder, &own));
            seen.push(folder);
        }
        Ok(Self { root: root.to_owned(), members, nearest: nearest.to_owned() })
    }

    fn member_at(&self, folder: &Path) -> Option<&Member> {
        self.members.iter().find(|member| member.package.root() == folder)
    }

    /// The package around the current folder. A virtual workspace's root has none.
    pub fn nearest(&self) -> Option<&Member> {
        self.member_at(&self.nearest)
    }

    pub fn named(&self, name: &str) -> Result<&Member> {
        self.members.iter().find(|member| member.name == name).ok_or_else(|| {
            Error::usage(format!("the workspace has no package `{name}`")).next(choose_from(&self.members))
        })
    }

    pub fn select(&self, names: &[String]) -> Result<Vec<Member>> {
        if !names.is_empty() {
            return names.iter().map(|name| self.named(name).cloned()).collect();
        }
        let users: Vec<Member> = self.members.iter().filter(|member| member.has_suites()).cloned().collect();
        match self.nearest() {
            Some(member) if users.is_empty() || self.nearest != self.root && member.has_suites() => {
                Ok(vec![member.clone()])
            }
            _ if users.is_empty() => Err(Error::usage("no package of this workspace has kernelgate tests")
                .next("run `cargo kernelgate init -p NAME`")),
            _ => Ok(users),
        }
    }
}

impl Member {
    fn new(folder: &Path, manifest: &DocumentMut) -> Option<Self> {
        let name = manifest.get("package")?.get("name")?.as_str()?.to_owned();
        let is_user = name == "kernelgate" || uses_kernelgate(manifest);
        let suites = test_targets(manifest).into_iter().filter(|(_, harness)| is_user && !harness);
        Some(Self { name, package: Package::at(folder), suites: suites.map(|(name, _)| name).collect() })
    }

    fn has_suites(&self) -> bool {
        !self.suites.is_empty() || self.undeclared_suite().is_some()
    }

    /// A suite that cargo never runs, in a package that uses kernelgate.
    pub fn undeclared_suite(&self) -> Option<UndeclaredSuite> {
        read_toml(&self.package.root().join("Cargo.toml")).ok().filter(uses_kernelgate)?;
        UndeclaredSuite::find(&self.package).into_iter().next()
    }
}

pub fn choose_from(members: &[Member]) -> String {
    format!("choose with -p from {}", text::list(members.iter().map(|member| &member.name), 50))
}

pub fn uses_kernelgate(manifest: &DocumentMut) -> bool {
    dependencies(manifest)
        .any(|(key, entry)| entry.get("package").and_then(Item::as_str).unwrap_or(key) == "kernelgate")
}

/// The name of each declared test target, and whether it has the standard harness.
pub fn test_targets(manifest: &DocumentMut) -> Vec<(String, bool)> {
    let targets = (0..).map_while(|index| manifest.get("test")?.get(index));
    let describe = |target: &Item| {
        Some((target.get("name")?.as_str()?.to_owned(), target.get("harness").and_then(Item::as_bool) != Some(false)))
    };
    targets.filter_map(describe).collect()
}

pub fn dependencies(manifest: &DocumentMut) -> impl Iterator<Item = (&str, &Item)> {
    let platforms = manifest.get("target").and_then(Item::as_table_like).into_iter().flat_map(|table| table.iter());
    let holders = platforms.map(|(_, platform)| platform).chain([manifest.as_item()]);
    let tables = holders.flat_map(|holder| DEPENDENCY_TABLES.map(|key| holder.get(key)?.as_table_like()));
    tables.flatten().flat_map(|table| table.iter())
}

/// A TOML file with its comments and layout. One that does not exist is empty.
pub fn read_toml(path: &Path) -> Result<DocumentMut> {
    let text = files::read_text(path, MANIFEST_LIMIT)?.unwrap_or_default();
    text.parse().map_err(|error| Error::io("read", path, error).next("correct the file"))
}

/// Where a command that also works outside any package looks for settings: the named package, or the current folder.
pub fn settings_package(name: Option<&str>) -> Result<Package> {
    match name {
        Some(name) => Ok(Workspace::current()?.named(name)?.package.clone()),
        None => Ok(Package::at(std::env::current_dir().unwrap_or_default())),
    }
}
