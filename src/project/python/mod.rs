//! The files of a Python project, which of them are suites, and which import which.
//!
//! Nothing is run, so the search path is not known. An import therefore stands for every file that has one of its
//! names. That may find too much, which reruns a test, but not too little, which would skip one.

mod source;
pub(crate) mod step_code;

pub(crate) use source::PythonFile;

use crate::{
    base::{files, units::Bytes},
    project::{
        language::Language,
        paths::Package,
        pyproject::Pyproject,
        walk::{files_under, ignored_by_git, is_generated, listed_by_git},
    },
};
use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    path::{Path, PathBuf},
    rc::Rc,
};

/// The top folder of another revision's files, for the suites that run from there. Git does not know that folder.
pub(crate) const CHECKOUT_VARIABLE: &str = "KERNELGATE_CHECKOUT";
const MAX_TEXT: Bytes = Bytes(64 << 20);
/// pytest's default for its setting `python_files`.
const TEST_FILES: [&str; 2] = ["test_*.py", "*_test.py"];

/// Python files, by the name that imports them: `b` for `a/b.py` and for `a/b/__init__.py`.
type Modules = BTreeMap<String, Vec<PathBuf>>;

/// One project's files. Each is read when it is first asked for.
pub(crate) struct PythonProject {
    root: PathBuf,
    workspace: PathBuf,
    /// Every file of the workspace that is neither hidden, generated nor ignored by git.
    pub files: BTreeSet<PathBuf>,
    modules: Modules,
    /// The modules elsewhere in the repository, as those of a package beside this one that is installed in place.
    neighbours: OnceCell<Modules>,
    read: RefCell<BTreeMap<PathBuf, Rc<PythonFile>>>,
}

/// The names of a Python project's suites, which are their paths from its root.
pub fn python_suites(package: &Package) -> Vec<String> {
    PythonProject::of(package).suites().iter().map(|file| package.suite_name(file)).collect()
}

impl PythonProject {
    pub(crate) fn of(package: &Package) -> Self {
        let (root, workspace) = (package.root().to_owned(), package.workspace_root().to_owned());
        let ignored = BTreeSet::from_iter(ignored_by_git(&workspace));
        let files = files_under(&workspace, &|path| ignored.contains(path) || is_generated(path));
        Self { root, workspace, modules: by_name(&files), files, neighbours: OnceCell::new(), read: RefCell::default() }
    }

    /// The test files that import kernelgate, themselves or through the project's other modules.
    pub(crate) fn suites(&self) -> Vec<PathBuf> {
        let manifest = Pyproject::read(&self.root).unwrap_or_default();
        let patterns = manifest.pytest_setting("python_files").into_iter().flatten().chain(TEST_FILES);
        let patterns: Vec<_> = patterns.filter_map(|pattern| pattern.rsplit('/').next()).collect();
        let is_test = |file: &Path| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let inner = file.ancestors().skip(1).take_while(|folder| *folder != self.root);
            patterns.iter().any(|pattern| matches(pattern, &name))
                && file.starts_with(&self.root)
                && !inner.into_iter().any(|folder| Language::Python.has_manifest_in(folder))
        };
        let imports_kernelgate =
            |file: &PathBuf| self.read(file).imports.iter().flatten().any(|name| name == "kernelgate");
        let tests = self.files.iter().filter(|file| is_python(file) && is_test(file));
        let is_suite = |file: &&PathBuf| {
            imports_kernelgate(file) || self.imported_from(vec![file.to_path_buf()]).iter().any(imports_kernelgate)
        };
        tests.filter(is_suite).cloned().collect()
    }

    /// The Python files that may run when a suite is loaded, or when its closures are called.
    pub(crate) fn modules_of(&self, suite: &Path) -> BTreeSet<PathBuf> {
        let fixtures = suite.ancestors().map(|folder| folder.join("conftest.py"));
        let mut start: Vec<_> = fixtures.filter(|file| self.files.contains(file)).chain([suite.to_owned()]).collect();
        if self.imported_from(start.clone()).iter().any(|file| self.read(file).loads_modules) {
            start.extend(self.files.iter().filter(|file| is_python(file)).cloned());
        }
        self.imported_from(start)
    }

    pub(crate) fn read(&self, file: &Path) -> Rc<PythonFile> {
        let read = || {
            let bytes = files::read(file, MAX_TEXT).ok().flatten().unwrap_or_default();
            Rc::new(PythonFile::read(&files::decode_any_text(&bytes)))
        };
        self.read.borrow_mut().entry(file.to_owned()).or_insert_with(read).clone()
    }

    /// Whether a module or a folder of modules has this name, here or elsewhere in the repository.
    fn has_module(&self, name: &str) -> bool {
        let is_in_folder =
            |file: &PathBuf| file.strip_prefix(&self.workspace).is_ok_and(|it| it.iter().any(|it| it == name));
        self.modules.contains_key(name)
            || self.modules.values().flatten().any(is_in_folder)
            || self.neighbours.get_or_init(|| self.find_neighbours()).contains_key(name)
    }

    /// These files, and all that their import statements reach.
    fn imported_from(&self, mut waiting: Vec<PathBuf>) -> BTreeSet<PathBuf> {
        let mut found = BTreeSet::new();
        while let Some(file) = waiting.pop() {
            if !found.insert(file.clone()) {
                continue;
            }
            // Python runs the `__init__.py` of each package that a module lies in.
            let packages = file.ancestors().skip(1).map(|folder| folder.join("__init__.py"));
            waiting.extend(packages.take_while(|file| file.is_file()));
            for names in &self.read(&file).imports {
                let is_own = file.starts_with(&self.workspace)
                    && names.first().is_none_or(|first| self.modules.contains_key(first) || first == "kernelgate");
                let neighbours = (!is_own).then(|| self.neighbours.get_or_init(|| self.find_neighbours()));
                for modules in neighbours.into_iter().chain([&self.modules]) {
                    waiting.extend(names.iter().filter_map(|name| modules.get(name)).flatten().cloned());
                }
            }
        }
        found
    }

    fn find_neighbours(&self) -> Modules {
        let checkout = std::env::var_os(CHECKOUT_VARIABLE).map(PathBuf::from);
        let repository = self.workspace.ancestors().find(|folder| folder.join(".git").exists());
        let mut files = match (checkout.filter(|top| self.workspace.starts_with(top)), repository) {
            (Some(top), _) => files_under(&top, &|path| path == self.workspace),
            (None, Some(top)) if top != self.workspace => {
                let is_shown = |file: &PathBuf| !file.strip_prefix(top).unwrap_or(file).iter().any(is_hidden);
                listed_by_git(top, &["--recurse-submodules"]).into_iter().filter(is_shown).collect()
            }
            _ => BTreeSet::new(),
        };
        files.retain(|file| !file.starts_with(&self.workspace));
        by_name(&files)
    }
}

pub(crate) fn is_python(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ending == "py")
}

fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

fn by_name(files: &BTreeSet<PathBuf>) -> Modules {
    let mut modules = Modules::new();
    for file in files.iter().filter(|file| is_python(file)) {
        let name =
            if file.ends_with("__init__.py") { file.parent().and_then(Path::file_name) } else { file.file_stem() };
        modules.entry(name.unwrap_or_default().to_string_lossy().into_owned()).or_default().push(file.clone());
    }
    modules
}

/// Whether a name fits a pattern in which `*` stands for any text.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, later)) = pattern.split_once('*') else { return pattern == name };
    let Some(rest) = name.strip_prefix(start) else { return false };
    (0..=rest.len()).filter_map(|skipped| rest.get(skipped..)).any(|rest| matches(later, rest))
}
