//! The ops under test, their kernels, and the mutants of the files that those are made from.

use super::operators::{Mutation, changes};
use crate::{gate::testing::ChosenTests, project::suites::Suite};
use kernelgate::internal::{
    DeviceChoice, LaunchedKernel, LaunchesTask, Overlay, Settings, TestEntry, TestKind, Toolchain, WorkerHandle,
};
use kernelgate_core::{
    base::{Digest, Error, Result, Target},
    plan::OpId,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    str::FromStr,
    sync::Arc,
};

/// An op with its tests and source files, and the hashes of its original machine code.
pub struct OpUnderTest {
    pub suite: Suite,
    pub op: OpId,
    /// The quickest to fail come first.
    pub tests: Vec<String>,
    /// The text of each source file and header that may be mutated.
    pub files: BTreeMap<PathBuf, String>,
    launches: Vec<LaunchedKernel>,
    settings: Settings,
    target: Target,
    original: Vec<Digest>,
}

impl OpUnderTest {
    /// The ops that the chosen tests belong to.
    pub fn all(chosen: &ChosenTests, device: DeviceChoice) -> Result<Vec<Self>> {
        let suite = chosen.suite.clone();
        let mut worker = WorkerHandle::launched_by(device, move || {
            let mut command = suite.command();
            command.stdout(std::io::stderr());
            Ok(command)
        });
        let tests: Vec<_> = chosen.runnable().collect();
        let of_op = |tests: &[&TestEntry]| {
            Self::new(&chosen.suite, tests, &mut worker).map_err(|error| error.within(&tests[0].op))
        };
        tests.chunk_by(|a, b| a.op == b.op).map(of_op).collect()
    }

    fn new(suite: &Suite, tests: &[&TestEntry], worker: &mut WorkerHandle) -> Result<Self> {
        let launches: Vec<LaunchedKernel> = worker.ask(&tests[0].op, LaunchesTask)?;
        let device = worker.device().ok_or_else(|| Error::unavailable("its worker opened no device"))?;
        let mut tests = tests.to_vec();
        tests.sort_by_key(|test| (test.name.ends_with("::gpu"), test.kind == TestKind::Fuzz));
        let mut subject = Self {
            suite: suite.clone(),
            op: tests[0].op.clone(),
            tests: tests.iter().map(|test| test.name.clone()).collect(),
            files: BTreeMap::new(),
            launches,
            settings: Settings::load(&suite.member.package)?,
            target: device.target.clone(),
            original: Vec::new(),
        };
        subject.original = subject.machine_code(None)?;
        let (toolchain, root) = (subject.toolchain(None), suite.member.package.workspace_root());
        for launched in &subject.launches {
            // Headers from elsewhere are a library's, unless they lie with the kernel.
            let files = toolchain.files(&launched.source)?;
            let beside = files.first().and_then(|file| Some(file.path.parent()?.to_owned())).unwrap_or_default();
            let own = files.into_iter().filter(|file| file.path.starts_with(root) || file.path.starts_with(&beside));
            subject.files.extend(own.map(|file| (file.path, file.text)));
        }
        Ok(subject)
    }

    /// Whether the overlay gives any of the op's kernels other machine code.
    pub fn is_changed_by(&self, overlay: &Overlay) -> Result<bool> {
        Ok(self.files.contains_key(&overlay.path) && self.machine_code(Some(overlay))? != self.original)
    }

    fn machine_code(&self, overlay: Option<&Overlay>) -> Result<Vec<Digest>> {
        let toolchain = self.toolchain(overlay);
        self.launches.iter().map(|it| Ok(toolchain.kernel(&it.source, &it.kernel, &self.target)?.hash)).collect()
    }

    fn toolchain(&self, overlay: Option<&Overlay>) -> Toolchain {
        Toolchain::new(&self.suite.member.package, &self.settings).with_overlay(overlay.cloned())
    }
}

/// One change to one file.
pub struct Mutant {
    pub original: Arc<Overlay>,
    pub change: Mutation,
    pub line: usize,
}

impl Mutant {
    pub fn overlay(&self) -> Overlay {
        Overlay { path: self.original.path.clone(), text: self.change.apply(&self.original.text) }
    }
}

/// A value of `--only`: the end of a file's path, and perhaps a line in it.
#[derive(Clone, Debug)]
pub struct MutationSite {
    file: PathBuf,
    line: Option<usize>,
}

impl FromStr for MutationSite {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let split = text.rsplit_once(':').and_then(|(file, line)| Some((file, Some(line.parse().ok()?))));
        let (file, line) = split.unwrap_or((text, None));
        Ok(Self { file: file.trim_start_matches("./").into(), line })
    }
}

impl MutationSite {
    fn holds(&self, path: &Path, line: usize) -> bool {
        path.ends_with(&self.file) && self.line.is_none_or(|own| own == line)
    }
}

/// The mutants of the subjects' files, in the given places if there are any.
pub fn mutants(subjects: &[OpUnderTest], places: &[MutationSite]) -> Result<Vec<Mutant>> {
    let files: BTreeSet<_> = subjects.iter().flat_map(|subject| &subject.files).collect();
    let mut all = Vec::new();
    for (path, text) in files {
        let original = Arc::new(Overlay { path: path.clone(), text: text.clone() });
        all.extend(changes(text).into_iter().map(|change| {
            let line = 1 + text[..change.span.start].matches('\n').count();
            Mutant { original: original.clone(), change, line }
        }));
    }
    let is_in = |mutant: &Mutant, place: &MutationSite| place.holds(&mutant.original.path, mutant.line);
    if let Some(MutationSite { file, line }) =
        places.iter().find(|place| !all.iter().any(|mutant| is_in(mutant, place)))
    {
        let line = line.map_or(String::new(), |line| format!(":{line}"));
        return Err(Error::usage(format!("the chosen ops have nothing to mutate at {}{line}", file.display()))
            .next("give --only the end of the path of a kernel's file or header, with or without a line"));
    }
    all.retain(|mutant| places.is_empty() || places.iter().any(|place| is_in(mutant, place)));
    Ok(all)
}
