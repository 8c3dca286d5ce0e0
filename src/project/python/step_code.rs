//! The code that a host step in Python may run, by which the tuner knows that a record is stale.
//!
//! It is known by its source. A dry run would give the machine code, but needs a run of each candidate at each shape,
//! and cannot follow a step through PyTorch's operators.

use super::PythonProject;
use crate::{
    base::{Digest, Error, ErrorKind, Result},
    project::paths::Package,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::{Mutex, OnceLock, PoisonError},
};

/// Gives a text that changes with Triton's version, and with the Triton kernels of these installed top-level modules.
type DescribeInstalled = fn(Vec<String>) -> std::result::Result<String, String>;

static DESCRIBE_INSTALLED: OnceLock<DescribeInstalled> = OnceLock::new();

/// Only Python knows its search path, so a worker that has one says how to ask it.
pub fn describe_installed_with(describe: DescribeInstalled) {
    DESCRIBE_INSTALLED.get_or_init(|| describe);
}

/// The project's modules that an op's suites import, and the installed kernels that those import.
#[derive(Clone)]
pub(crate) struct StepCode {
    pub modules: BTreeSet<PathBuf>,
    /// The same in every checkout.
    pub digest: Digest,
}

impl StepCode {
    /// For the op that is written in `file`. A process imports each module once, so it also reads each once.
    pub(crate) fn of_op(package: &Package, file: &str) -> Result<Self> {
        static KNOWN: Mutex<BTreeMap<PathBuf, StepCode>> = Mutex::new(BTreeMap::new());
        let package = Package::new(package.language(), real(package.root().to_owned()));
        let file = real(package.workspace_root().join(file));
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(code) = known.get(&file) {
            return Ok(code.clone());
        }
        let code = Self::gather(&PythonProject::of(&package), &file)?;
        Ok(known.entry(file).or_insert(code).clone())
    }

    fn gather(project: &PythonProject, file: &Path) -> Result<Self> {
        let suites = project.suites();
        let mut modules = project.modules_of(file);
        if suites.iter().all(|suite| suite != file) {
            // An op that is written in a shared module may be given its kernel by any suite that imports it.
            modules
                .extend(suites.iter().map(|suite| project.modules_of(suite)).filter(|it| it.contains(file)).flatten());
        }
        let files: Vec<_> = modules.iter().map(|module| project.read(module)).collect();
        let imported = files.iter().flat_map(|file| &file.imports).filter_map(|names| names.first());
        // The project itself may be installed too, on some machines.
        let is_installed = |name: &&String| *name == "triton" || !project.has_module(name);
        let names = Vec::from_iter(imported.filter(is_installed).cloned().collect::<BTreeSet<_>>());
        let installed = DESCRIBE_INSTALLED.get().map(|describe| describe(names)).transpose();
        let installed =
            installed.map_err(|why| Error::new(ErrorKind::Host, why).within("reading installed kernels"))?;
        let mut own: Vec<_> = files.iter().map(|file| file.digest_without_declarations.to_string()).collect();
        own.sort_unstable();
        Ok(Self { modules, digest: Digest::of_json(&(own, installed)) })
    }
}

fn real(path: PathBuf) -> PathBuf {
    path.canonicalize().unwrap_or(path)
}
