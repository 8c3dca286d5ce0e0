//! Works out all that `init` adds before anything is written.

mod merge;
mod origin;

pub use origin::Origin;

use crate::project::{
    manifest::{CargoManifest, read_toml},
    workspace::{Member, Workspace},
};
use kernelgate::internal::base::{
    Error, Result, files,
    settings::{self, Settings},
    units::Bytes,
};
use std::{
    fs,
    path::{Path, PathBuf},
};
use toml_edit::DocumentMut;

const SUITE: &str = include_str!("templates/kernels.rs");
const KERNEL: &str = include_str!("templates/saxpy.cu");
const PROFILE: &str = include_str!("templates/profile.toml");
const NEXTEST: &str = include_str!("templates/nextest.toml");

/// The files that `init` would write, and its notes to the user.
#[derive(Default)]
pub struct Changes {
    /// In an order that leaves the package building if writing stops halfway.
    pub files: Vec<NewText>,
    /// What the user should look at.
    pub notes: Vec<String>,
}

/// The whole new content of one file.
pub struct NewText {
    pub path: PathBuf,
    text: String,
}

impl NewText {
    /// Writes through a link, and keeps an existing file's permissions, line ends and byte-order mark.
    pub fn write(&self) -> Result<()> {
        let path = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let (old, permissions) =
            (fs::read(&path).unwrap_or_default(), fs::metadata(&path).map(|file| file.permissions()));
        let mark = if old.starts_with("\u{feff}".as_bytes()) { "\u{feff}" } else { "" };
        let line_end = if old.contains(&b'\r') { "\r\n" } else { "\n" };
        files::write_atomic(&path, format!("{mark}{}", self.text.replace('\n', line_end)).as_bytes())?;
        let _ = permissions.and_then(|permissions| fs::set_permissions(&path, permissions));
        Ok(())
    }
}

pub fn plan(workspace: &Workspace, member: &Member, origin: &Origin) -> Result<Changes> {
    let mut changes = Changes::default();
    changes.pin_compiler(workspace, member)?;
    changes.add_settings(&workspace.root.join(".config/nextest.toml"), NEXTEST)?;
    if member.suites.is_empty() {
        changes.add_suite(member.package.root(), origin)?;
    }
    changes.add_settings(&workspace.root.join("Cargo.toml"), PROFILE)?;
    changes.ignore_pending(&workspace.root.join(".gitignore"))?;
    Ok(changes)
}

impl Changes {
    fn pin_compiler(&mut self, workspace: &Workspace, member: &Member) -> Result<()> {
        let current = Settings::load(&member.package)?;
        let own = Settings::file(&member.package).filter(|file| file.starts_with(&workspace.root));
        match (own, Settings::file(&member.package)) {
            // A new file would hide the settings of the one above the workspace.
            (None, Some(above)) => self.notes.push(format!("the settings come from {}", above.display())),
            (own, _) => {
                let pin = format!(
                    "[compiler]\n# The exact compiler, so that a laptop and CI make the same code.\nversion = \"{}\"\n",
                    current.compiler.version
                );
                self.add_settings(&own.unwrap_or_else(|| workspace.root.join(settings::FILE)), &pin)?;
            }
        }
        Ok(())
    }

    fn add_suite(&mut self, root: &Path, origin: &Origin) -> Result<()> {
        let path = root.join("Cargo.toml");
        let manifest = CargoManifest::read(root)?;
        let suite = free_name("kernels", |name| {
            let is_file =
                [format!("{name}.rs"), format!("{name}/main.rs")].map(|file| root.join("tests").join(file).exists());
            is_file.contains(&true) || manifest.test_targets().any(|target| target.name == name)
        });
        let kernel =
            format!("kernels/{}.cu", free_name("saxpy", |name| root.join(format!("kernels/{name}.cu")).exists()));
        self.files.push(NewText { path: root.join(&kernel), text: KERNEL.to_owned() });
        self.files.push(NewText {
            path: root.join(format!("tests/{suite}.rs")),
            text: SUITE.replace("kernels/saxpy.cu", &kernel),
        });
        let mut wanted = format!("[[test]]\nname = \"{suite}\"\nharness = false\n");
        if !manifest.uses_kernelgate() {
            wanted = format!("[dev-dependencies]\nkernelgate = {}\n\n{wanted}", origin.dependency());
            if let Origin::Folder(folder) = origin {
                self.notes
                    .push(format!("the dependency is the folder {}; for CI, make it a git one", folder.display()));
            }
        }
        self.add_settings(&path, &wanted)
    }

    /// Keeps unreviewed files out of commits, where the workspace has a list of what git ignores.
    fn ignore_pending(&mut self, path: &Path) -> Result<()> {
        const PENDING: &str = "*.snap.new";
        if let Some(text) = files::read_text(path, Bytes(1 << 20))?.filter(|text| !text.contains(PENDING)) {
            let line_end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
            self.files.push(NewText { path: path.to_owned(), text: format!("{text}{line_end}{PENDING}\n") });
        }
        Ok(())
    }

    /// Adds to a TOML file the entries of `wanted` that it lacks.
    fn add_settings(&mut self, path: &Path, wanted: &str) -> Result<()> {
        let parse = |text: &str| text.parse::<DocumentMut>().map_err(|error| Error::io("extend", path, error));
        let earlier = self.files.iter().position(|file| file.path == path);
        let mut document = earlier.map_or_else(|| read_toml(path), |at| parse(&self.files[at].text))?;
        let before = document.to_string();
        for difference in merge::add_missing(&mut document, &parse(wanted)?) {
            self.notes.push(format!("{} keeps its {difference}", path.display()));
        }
        let text = document.to_string();
        if text != before {
            self.files.retain(|file| file.path != path);
            self.files.push(NewText { path: path.to_owned(), text });
        }
        Ok(())
    }
}

/// `name`, `name_2`, `name_3`, …: the first that is not taken.
fn free_name(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut names = [name.to_owned()].into_iter().chain((2u64..).map(|number| format!("{name}_{number}")));
    names.find(|name| !is_taken(name)).expect("the names never run out")
}
