//! The fingerprint of every test of a package: a description of its code, data and requirements that needs no GPU.

use crate::project::{suites::Suite, workspace::Member};
use kernelgate::internal::{
    Baseline, DeviceChoice, Fingerprint, FingerprintTask, Settings, Store, Task, TestEntry, WorkerHandle,
};
use kernelgate_core::{
    base::{Error, Result, Target, text::indent},
    plan::CaseId,
};
use std::{cell::RefCell, collections::BTreeSet, rc::Rc};

/// One test with its fingerprint, and the worker that can answer further questions about it.
pub struct TestFingerprints {
    pub suite: Suite,
    pub test: TestEntry,
    pub fingerprint: Result<Fingerprint>,
    /// Shared by the tests of its suite.
    worker: Rc<RefCell<WorkerHandle>>,
}

impl TestFingerprints {
    /// Only for a test whose fingerprint [is inspectable](Fingerprint::is_inspectable).
    pub fn ask<T: Task>(&self, task: T) -> Result<T::Answer> {
        self.worker.borrow_mut().ask(&self.test.op, task)
    }

    pub fn case(&self) -> CaseId {
        CaseId { op: self.test.op.clone(), shape: self.test.shape.clone().unwrap_or_default() }
    }

    pub fn store(&self) -> Store {
        Store::new(&self.suite.member.package)
    }

    /// The baselines that a `perf` test would become.
    pub fn built(&self) -> impl Iterator<Item = &Baseline> {
        self.fingerprint.iter().flat_map(|fingerprint| &fingerprint.cases).flat_map(|case| &case.built)
    }
}

/// The architectures of the settings, and those that have baselines.
pub fn targets(member: &Member) -> Result<Vec<Target>> {
    let listed = Settings::load(&member.package)?.compiler.architectures;
    let stored = Store::new(&member.package).baselines()?.into_iter().map(|accepted| accepted.value.target);
    let gpus = listed.into_iter().chain(stored).filter_map(|target| target.capability().map(Target::sm));
    Ok(gpus.collect::<BTreeSet<_>>().into_iter().collect())
}

/// A worker that has no use for a device, and whose prints stay out of our standard output.
pub fn compile_worker(suite: &Suite) -> WorkerHandle {
    let suite = suite.clone();
    WorkerHandle::launched_by(DeviceChoice::Emulator, move || {
        let mut command = suite.command();
        command.stdout(std::io::stderr());
        Ok(command)
    })
}

pub fn fingerprint_tests(
    suites: &[Suite],
    targets: &[Target],
    wanted: impl Fn(&TestEntry) -> bool,
) -> Result<Vec<TestFingerprints>> {
    let mut fingerprinted = Vec::new();
    for suite in suites {
        let Some(description) = suite.describe_if_suite()? else { continue };
        let worker = Rc::new(RefCell::new(compile_worker(suite)));
        if !description.invalid.is_empty() {
            let why = indent(&description.invalid.join("\n"), 2);
            return Err(Error::usage(format!("{suite} cannot list all its tests:\n{why}")).next("correct the ops"));
        }
        for test in description.tests.into_iter().filter(&wanted) {
            let shape = test.shape.clone().unwrap_or_default();
            let task = FingerprintTask { kind: test.kind, shape, targets: targets.to_vec() };
            let fingerprint = worker.borrow_mut().ask(&test.op, task);
            fingerprinted.push(TestFingerprints { suite: suite.clone(), test, fingerprint, worker: worker.clone() });
        }
    }
    Ok(fingerprinted)
}
