//! Stages: names beside a plan, and what each of them queues.

use kernelgate::{
    internal::{
        DeviceChoice, Package,
        for_tests::{InputSource, Part, WorkerState, open_device},
    },
    prelude::*,
};
use kernelgate_core::{
    base::Result,
    plan::{Plan, Shape},
};

/// A plan of four steps, the third of which does nothing. Each name comes ahead of the step at its position.
fn plan(names: [Option<&'static str>; 5]) -> Result<Plan> {
    let op = Op::new("staged", move |case| {
        let stage = |position: usize| names[position].into_iter().for_each(|name| case.stage(name));
        let (y, empty) = (case.output::<f32>("y", [8]), case.scratch::<f32>("empty", [0]));
        stage(0);
        case.memset(y, 0);
        stage(1);
        case.launch("scale.cu", "scale").grid(1).block(8).arg(y);
        stage(2);
        case.memset(empty, 0);
        stage(3);
        case.host("reduce", |_| Ok(()));
        stage(4);
    });
    WorkerState::new(Package::current(), DeviceChoice::Emulator, open_device)?
        .outline(&op.needs_gpu(), &Shape::default())
}

#[test]
fn names_change_neither_a_plans_hash_nor_what_a_baseline_stores() {
    let (plain, named) = (plan([None; 5]).unwrap(), plan([Some("a"), Some("b"), None, Some("a"), None]).unwrap());
    assert_ne!(plain.stages(), named.stages());
    assert_eq!((plain.digest(), &plain), (named.digest(), &named));
    assert_eq!(serde_json::to_string(&plain).unwrap(), serde_json::to_string(&named).unwrap());
}

#[test]
fn unnamed_steps_are_stages_of_their_own_and_idle_stages_are_none() {
    let plain = plan([None; 5]).unwrap();
    let steps = |name, first, end| (name, Part::Steps(first..end));
    assert_eq!(
        Part::all(&plain, InputSource::Resident),
        [steps("memset", 0, 1), steps("scale", 1, 2), steps("reduce", 2, 3)]
    );
    let named = plan([None, Some("solve"), None, None, Some("nothing")]).unwrap();
    let fed = [("upload", Part::Upload), steps("memset", 0, 1), steps("solve", 1, 3), ("download", Part::Download)];
    assert_eq!(Part::all(&named, InputSource::Host), fed);
}

#[test]
fn a_name_must_be_one_printable_line() {
    for name in [" ", "two\nlines", "\u{1b}[2J"] {
        assert!(plan([Some(name), None, None, None, None]).unwrap_err().cause.contains("printable characters"));
    }
}
