//! Finding a package's suites, and running them. A Rust one is built by cargo or unpacked from a nextest archive.

mod archive;
mod build_errors;
mod cargo;
mod folder;
mod optimisation;
mod python;

pub use build_errors::BuildErrors;
pub use cargo::{build_folder, profile_folder};
pub use python::{OtherCheckout, cannot_start_python, python};

use crate::project::{
    program::Program,
    workspace::{Member, Packages},
};
use archive::Archive;
use kernelgate::internal::{DESCRIBE_FLAG, Description, DeviceChoice, EnvVar, Language, SourceSnapshot, WorkerHandle};
use kernelgate_core::base::{
    Digest, Error, Result, files,
    text::{indent, list},
    units::Bytes,
};
use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

/// Every kernelgate test binary holds this text, in the names of the variables that it reads.
const MARK: &[u8] = b"KERNELGATE_";
const LARGEST_BINARY: Bytes = Bytes(8 << 30);

/// Where test binaries come from. Flatten it into a command's arguments.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Binaries {
    /// Take the test binaries from this nextest archive, and build nothing [env: KERNELGATE_ARCHIVE]
    #[arg(long, value_name = "FILE")]
    pub archive: Option<PathBuf>,
    /// Build the tests with these features
    #[arg(long, short = 'F', value_name = "FEATURES")]
    pub features: Vec<String>,
    /// Build the tests with every feature
    #[arg(long)]
    pub all_features: bool,
    /// The cargo profile, where it is not that of tests.
    #[arg(skip)]
    pub profile: Option<String>,
    #[arg(skip)]
    pub errors: BuildErrors,
}

/// A source of suites. An archive stays unpacked while this or any of its suites lives.
#[derive(Clone, Debug)]
pub enum SuiteFinder {
    Cargo {
        features: Vec<String>,
        all_features: bool,
        profile: Option<String>,
        environment: Vec<(&'static str, OsString)>,
        errors: BuildErrors,
    },
    Archive(Arc<Archive>),
    /// What an earlier build left in a folder like `target/debug`.
    Folder(PathBuf),
    /// The test files of a Python project, in the working tree or in another checkout.
    Python(Option<OtherCheckout>),
}

/// One test binary that calls `Suite::run`, or one Python test file with ops.
#[derive(Clone, Debug)]
pub struct Suite {
    pub member: Member,
    /// The test target's name, or the test file's path from the project's root.
    pub name: String,
    pub path: PathBuf,
    /// Added to its environment.
    pub variables: Vec<(&'static str, OsString)>,
    /// Where build scripts left the shared libraries that it may need.
    libraries: Vec<PathBuf>,
    /// The archive that it came from.
    pub archive: Option<PathBuf>,
    /// The commit that its tree was exported from. Such a tree is no git checkout, so it cannot say.
    pub commit: Option<String>,
    _unpacked: Option<Arc<Archive>>,
}

/// The suites of one package.
#[derive(Clone, Debug)]
pub struct FoundSuites {
    pub suites: Vec<Suite>,
    /// Test targets with `harness = false` that the archive lacks.
    pub missing: Vec<String>,
}

/// What cargo or an archive has of one package.
struct BuiltTests {
    /// Each with its target's name.
    binaries: Vec<(String, PathBuf)>,
    libraries: Vec<PathBuf>,
}

impl Binaries {
    pub fn archive(&self) -> Option<PathBuf> {
        let from_variable = || env::var_os("KERNELGATE_ARCHIVE").filter(|path| !path.is_empty()).map(PathBuf::from);
        self.archive.clone().or_else(from_variable).filter(|_| Language::served() == Language::Rust)
    }

    /// For packages of the served language.
    pub fn finder(&self) -> Result<SuiteFinder> {
        self.finder_for(Language::served())
    }

    pub fn finder_for(&self, language: Language) -> Result<SuiteFinder> {
        Ok(match self.archive() {
            _ if language == Language::Python => SuiteFinder::Python(None),
            Some(path) => SuiteFinder::Archive(Arc::new(Archive::unpack(&path)?)),
            None => SuiteFinder::Cargo {
                features: self.features.clone(),
                all_features: self.all_features,
                profile: self.profile.clone(),
                environment: Vec::new(),
                errors: self.errors,
            },
        })
    }

    /// The suites of the chosen packages. Finding none is an error.
    pub fn suites(&self, packages: &Packages) -> Result<Vec<Suite>> {
        let (members, finder, mut suites) = (packages.select()?, self.finder()?, Vec::new());
        for member in &members {
            let found = finder.find(member)?.suites;
            // A suite that does run reports the undeclared ones as failing tests.
            if let Some(undeclared) = found.is_empty().then(|| member.undeclared_suite()).flatten() {
                return Err(undeclared.error().within(format_args!("package {}", member.name)));
            }
            suites.extend(found);
        }
        if suites.is_empty() {
            let names = list(members.iter().map(|member| &member.name), 10);
            return Err(match Language::served() {
                Language::Rust => Error::usage(format!("found no kernelgate test binary for {names}"))
                    .next("declare one in Cargo.toml as a [[test]] with `harness = false`, and put it in any archive"),
                Language::Python => Error::usage(format!("no test_*.py file of {names} imports kernelgate")).next(
                    "run `kernelgate init`, or write a @kg.op in such a file; one that git ignores does not count",
                ),
            });
        }
        Ok(suites)
    }
}

impl SuiteFinder {
    pub fn find(&self, member: &Member) -> Result<FoundSuites> {
        let (built, unpacked) = match self {
            Self::Cargo { features, all_features, profile, environment, errors } => {
                (cargo::build(member, features, *all_features, profile.as_deref(), environment, *errors)?, None)
            }
            Self::Archive(archive) => (archive.binaries(&member.name), Some(archive)),
            Self::Folder(path) => (folder::binaries(path, member), None),
            Self::Python(_) => (python::files(member), None),
        };
        let mut variables = Vec::from_iter(Program::running().path().map(|own| (EnvVar::Program.name(), own.into())));
        if let Self::Python(Some(checkout)) = self {
            variables.extend(checkout.variables());
        }
        let mut found = FoundSuites { suites: Vec::new(), missing: Vec::new() };
        for test in &member.suites {
            match built.binaries.iter().find(|(name, _)| name == test) {
                None => found.missing.push(test.clone()),
                // Another harness would take our arguments for its own.
                Some((_, path)) if member.package.language() == Language::Rust && !is_ours(path)? => {}
                Some((name, path)) => found.suites.push(Suite {
                    member: member.clone(),
                    name: name.clone(),
                    path: path.clone(),
                    variables: variables.clone(),
                    libraries: built.libraries.clone(),
                    archive: unpacked.map(|archive| archive.path.clone()),
                    commit: None,
                    _unpacked: unpacked.cloned(),
                }),
            }
        }
        Ok(found)
    }
}

fn is_ours(binary: &Path) -> Result<bool> {
    Ok(memchr::memmem::find(&read(binary)?, MARK).is_some())
}

fn read(binary: &Path) -> Result<Vec<u8>> {
    files::read(binary, LARGEST_BINARY)?.ok_or_else(|| Error::io("read", binary, "it is not there"))
}

impl Suite {
    /// It changes whenever the ops' host code may have.
    pub fn digest(&self) -> Result<Digest> {
        Ok(match self.language() {
            Language::Rust => Digest::of(&read(&self.path)?),
            Language::Python => Digest::of_json(&(&self.name, SourceSnapshot::gather(&self.member.package).host)),
        })
    }

    fn language(&self) -> Language {
        self.member.package.language()
    }

    /// The folder of the cargo profile that built it, such as `debug` or `release`.
    pub fn profile(&self) -> Option<String> {
        let is_of_cargo = |folder: &&Path| self.language() == Language::Rust && folder.ends_with("deps");
        let folder = self.path.parent().filter(is_of_cargo)?.parent()?;
        Some(folder.file_name()?.to_string_lossy().into_owned())
    }

    /// A copy that does not keep its archive unpacked, for a thread that may never be joined.
    pub fn without_archive(&self) -> Self {
        Self { _unpacked: None, ..self.clone() }
    }

    /// Its program. A binary is set up to run as cargo would run it.
    pub fn command(&self) -> Command {
        let root = self.member.package.root();
        let mut command = match self.language() {
            Language::Rust => {
                let mut binary = Command::new(&self.path);
                binary.env("CARGO_MANIFEST_DIR", root).env("CARGO_PKG_NAME", &self.member.name);
                binary
            }
            Language::Python => python::suite_command(&self.path),
        };
        command.current_dir(root).env(EnvVar::Suite.name(), &self.name).envs(self.variables.iter().cloned());
        let inherited = env::var_os("LD_LIBRARY_PATH");
        let folders = self.libraries.iter().cloned().chain(inherited.iter().flat_map(env::split_paths));
        if let Some(path) = env::join_paths(folders).ok().filter(|path| !path.is_empty()) {
            command.env("LD_LIBRARY_PATH", path);
        }
        command
    }

    /// A worker of this binary, whose prints go to standard error.
    pub fn worker(&self, device: DeviceChoice) -> WorkerHandle {
        let suite = self.clone();
        WorkerHandle::launched_by(device, move || {
            let mut command = suite.command();
            command.stdout(std::io::stderr());
            Ok(command)
        })
    }

    /// Lists all the binary's tests, whatever shapes the environment asks for.
    pub fn describe(&self) -> Result<Description> {
        Ok(self.describe_if_suite()?.unwrap_or_default())
    }

    /// `None` for a binary that links kernelgate but has a harness of its own, which refuses our flag by name.
    pub fn describe_if_suite(&self) -> Result<Option<Description>> {
        let mut command = self.command();
        command.env_remove(EnvVar::Shapes.name());
        let answer = Description::ask(command).map_err(|error| match self.language() {
            Language::Rust => Error::io("run", &self.path, error),
            Language::Python => cannot_start_python(error),
        })?;
        let output = match answer {
            Ok(description) => return Ok(Some(description)),
            Err(output) => output,
        };
        let said = indent(String::from_utf8_lossy(&output.stderr).trim(), 2);
        if !output.status.success() && said.contains(&format!("'{DESCRIBE_FLAG}'")) {
            return Ok(None);
        }
        let next = match self.language() {
            Language::Rust => "check that it runs, and that kernelgate and cargo-kernelgate have the same version",
            Language::Python => "mend that, until pytest can collect the file in this environment",
        };
        Err(Error::unavailable(format!("{self} did not list its tests ({})\n{said}", output.status)).next(next))
    }
}

impl std::fmt::Display for Suite {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}::{}", self.member.name, self.name)
    }
}
