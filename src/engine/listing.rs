//! The tests that ops stand for. This calls no closure, and under nextest a test's process looks only at its own op.

use super::UndeclaredSuite;
use crate::{
    base::{Error, Result},
    device::DeviceChoice,
    jobs::options::Options,
    op::Op,
    plan::{CaseId, Shape, Shapes},
    project::paths::Package,
    results::outcome::TestKind,
};
use std::collections::{BTreeMap, HashSet};

/// One test, such as `softmax::f32::check`. An op has several, of different kinds.
pub(crate) struct Test {
    pub name: String,
    /// The op's position in its suite.
    pub op: usize,
    pub kind: TestKind,
    /// For `golden`, `cost` and `perf`, which have a test for each shape.
    pub shape: Option<Shape>,
    /// Whether it holds the op's GPU-only shapes.
    pub gpu_only: bool,
    needs_gpu: bool,
}

impl Test {
    /// Those of the op's shape lists that this test runs. GPU-only shapes have a test of their own.
    pub(crate) fn own_shapes<'a>(&self, listed: &'a [Shapes]) -> Vec<&'a Shapes> {
        listed.iter().filter(|shapes| shapes.needs_gpu == self.gpu_only).collect()
    }

    /// Why this machine does not run it. With bad options it runs, and fails with their error.
    pub(crate) fn skipped(&self, options: &Result<Options>) -> Option<&'static str> {
        let is_emulated = options.as_ref().is_ok_and(|options| options.device == DeviceChoice::Emulator);
        (self.needs_gpu && is_emulated).then_some("it needs a GPU")
    }
}

/// All the tests of a suite.
#[derive(Default)]
pub(crate) struct Listing {
    pub tests: Vec<Test>,
    /// A failing test for each op that is described wrongly, and for each suite of the package that never runs.
    pub invalid: BTreeMap<String, Error>,
}

impl Listing {
    pub(super) fn of(ops: &[Op], package: &Package) -> Self {
        let (mut listing, mut seen) = (Self::default(), HashSet::new());
        for (position, op) in ops.iter().enumerate() {
            // nextest silently merges tests of one name, and some file systems ignore case in goldens' names.
            let tests = match seen.insert(op.id.to_string().to_lowercase()) {
                true => op.validate().and_then(|()| tests_of(position, op)),
                false => Err(Error::usage("the suite has two ops of this name")
                    .next("rename one, or give each its .dtype::<T>()")),
            };
            match tests {
                Ok(tests) => listing.tests.extend(tests),
                Err(error) => {
                    let name = plain(&format!("{}::invalid", op.id));
                    let error = error.within(format_args!("{} ({})", op.id, op.written_at));
                    listing.invalid.insert(name, package.language().translate_error(error));
                }
            }
        }
        for suite in UndeclaredSuite::find(package) {
            listing.invalid.insert(plain(&format!("{}::undeclared", suite.name)), suite.error());
        }
        listing
    }

    /// The name, in some letter case, of the ops that a test of this name can belong to. `None` if it is no op's test.
    pub(crate) fn op_name(test: &str) -> Option<&str> {
        let is_error = test.ends_with("::invalid") || test.ends_with("::undeclared");
        test.split_once("::").filter(|_| !is_error).map(|(name, _)| name)
    }

    /// The test that [`of`](Self::of) would list under this name, unless that is one of the invalid.
    pub(crate) fn find(ops: &[Op], name: &str) -> Option<Test> {
        let (op_name, mut seen) = (Self::op_name(name)?, HashSet::new());
        // Only the first of several ops whose names differ in case alone is valid.
        let namesakes = ops.iter().enumerate().filter(|(_, op)| op.id.name.eq_ignore_ascii_case(op_name));
        let firsts = namesakes.filter(|(_, op)| seen.insert(op.id.dtype));
        let tests = firsts.flat_map(|(position, op)| op.validate().and_then(|()| tests_of(position, op)));
        tests.flatten().find(|test| test.name == name)
    }
}

/// A test's name with only the characters that every runner takes.
fn plain(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !"_-:".contains(c), "_")
}

fn tests_of(position: usize, op: &Op) -> Result<Vec<Test>> {
    let test = |name, kind: TestKind, shape, gpu_only: bool| {
        let needs_gpu = kind == TestKind::Perf || (kind.checks_outputs() && (gpu_only || op.needs_gpu));
        Test { name, op: position, kind, shape, gpu_only, needs_gpu }
    };
    let mut tests = vec![test(format!("{}::code", op.id), TestKind::Code, None, false)];
    for (kind, listed) in [(TestKind::Check, &op.check), (TestKind::Fuzz, &op.fuzz)] {
        for (gpu_only, suffix) in [(false, ""), (true, "::gpu")] {
            if listed.iter().any(|shapes| shapes.needs_gpu == gpu_only) {
                tests.push(test(format!("{}::{kind}{suffix}", op.id), kind, None, gpu_only));
            }
        }
    }
    let [cost, perf] = [&op.cost, &op.perf].map(|listed| listed.iter().map(|(shapes, _)| shapes).collect::<Vec<_>>());
    for (kind, listed) in
        [(TestKind::Golden, op.golden.iter().collect()), (TestKind::Cost, cost), (TestKind::Perf, perf)]
    {
        let mut seen = HashSet::new();
        for shapes in listed {
            for shape in shapes.expand()? {
                let case = CaseId { op: op.id.clone(), shape };
                if seen.insert(case.shape.clone()) {
                    tests.push(test(case.test_name(kind.name()), kind, Some(case.shape), shapes.needs_gpu));
                } else if kind == TestKind::Perf {
                    op.budget(&case.shape)?;
                } else if kind == TestKind::Cost {
                    op.cost_budget(&case.shape)?;
                }
            }
        }
    }
    Ok(tests)
}
