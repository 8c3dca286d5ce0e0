//! Any sequence of edits, runs, partial runs and kills, against a model of what the verdict must be.

use super::*;
use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed, TestRunner},
};
use std::{cell::RefCell, collections::BTreeMap};

const OPS: [&str; 2] = ["one", "two"];
const FILTERS: [&str; 6] = ["one", "two", "::check", "::code", "one::check", "two::check"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kernel {
    Right,
    RightToo,
    Wrong,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    EditKernel(usize, Kernel),
    /// Changes the ops' shapes, or changes them back.
    EditOps,
    Run(Runner, &'static str),
    /// Runs the `check` tests, and presses Ctrl-C during that of this op.
    Kill(Runner, usize),
}

/// The text of an op's kernel, and whether the ops are edited.
type Sources = (Kernel, bool);

struct Model {
    kernels: [Kernel; 2],
    are_ops_edited: bool,
    /// By test: whether it passed, and on what.
    latest: BTreeMap<String, (bool, Sources)>,
}

impl Model {
    fn tests(&self) -> Vec<(String, Sources)> {
        let of_op = |op: usize| {
            ["check", "code"].map(|kind| (format!("{}::{kind}", OPS[op]), (self.kernels[op], self.are_ops_edited)))
        };
        (0..OPS.len()).flat_map(of_op).collect()
    }

    /// Whether all that it ran passed.
    fn run(&mut self, filter: &str) -> bool {
        let mut all_passed = true;
        for (name, sources) in self.tests().into_iter().filter(|(name, _)| name.contains(filter)) {
            let passed = name.ends_with("code") || sources.0 != Kernel::Wrong;
            self.latest.insert(name, (passed, sources));
            all_passed &= passed;
        }
        all_passed
    }

    fn verdict(&self) -> &'static str {
        match self.tests().into_iter().all(|(name, today)| self.latest.get(&name) == Some(&(true, today))) {
            true => "passed",
            false if self.latest.values().all(|(passed, _)| *passed) => "incomplete",
            false => "failed",
        }
    }
}

fn take(step: Step, project: &Project, model: &mut Model) {
    match step {
        Step::EditKernel(op, kernel) => {
            let text = match kernel {
                Kernel::Right => KERNEL.to_owned(),
                Kernel::RightToo => KERNEL.replace("i < n", "n > i"),
                Kernel::Wrong => wrong_kernel(),
            };
            project.0.write(&format!("{}.cu", OPS[op]), text);
            model.kernels[op] = kernel;
        }
        Step::EditOps => {
            model.are_ops_edited ^= true;
            project.0.write("kernels.ops", TWO_OPS.replace("33", if model.are_ops_edited { "34" } else { "33" }));
        }
        Step::Run(runner, filter) => assert_eq!(project.run(runner, filter), model.run(filter), "the exit status"),
        Step::Kill(runner, op) => {
            interrupt(project.start_until_hung(runner, OPS[op]));
            OPS[..op].iter().for_each(|earlier| _ = model.run(&format!("{earlier}::check")));
        }
    }
}

#[test]
fn the_verdict_is_passed_exactly_when_every_latest_result_is_a_pass_on_todays_sources() {
    let (runner, op) = (|| select(&RUNNERS), || 0..OPS.len());
    let kernel = select(&[Kernel::Right, Kernel::RightToo, Kernel::Wrong]);
    let step = prop_oneof![
        4 => (op(), kernel).prop_map(|(op, kernel)| Step::EditKernel(op, kernel)),
        1 => Just(Step::EditOps),
        2 => runner().prop_map(|runner| Step::Run(runner, "")),
        4 => (runner(), select(&FILTERS)).prop_map(|(runner, filter)| Step::Run(runner, filter)),
        2 => (runner(), op()).prop_map(|(runner, op)| Step::Kill(runner, op)),
    ];
    let config = Config {
        cases: 4,
        rng_seed: RngSeed::Fixed(13),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..Config::default()
    };
    let seen = RefCell::new(BTreeMap::<_, usize>::new());
    let sequence = |steps: Vec<Step>| {
        let project = Project::new();
        fs::create_dir_all(project.0.path("target/kernelgate/results")).unwrap();
        let mut model = Model { kernels: [Kernel::Right; 2], are_ops_edited: false, latest: BTreeMap::new() };
        for (position, step) in steps.into_iter().enumerate() {
            take(step, &project, &mut model);
            let summary = project.summary("");
            prop_assert_eq!(&summary["verdict"], model.verdict(), "after step {}: {:#}", position, summary);
            *seen.borrow_mut().entry(model.verdict()).or_default() += 1;
        }
        Ok(())
    };
    TestRunner::new(config).run(&prop::collection::vec(step, 14), sequence).unwrap();
    assert_eq!(seen.borrow().len(), 3, "the sequences must reach every verdict: {seen:?}");
}
