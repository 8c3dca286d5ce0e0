//! Verdicts on right and wrong kernels, which Rust's `f32` arithmetic stands in for.

mod masks;
mod ties;
mod updates;

use super::{
    checked_elements::{CheckScope, CheckedElements},
    output_checker::OutputChecker,
};
use crate::{
    op::Op,
    plan::{Array, BufferId, Element, Facts, Seed, Shape, Tolerance},
    prelude::Fill,
    project::paths::Package,
    results::finding::Finding,
    verify::{Mismatch, TrivialOutput},
};
use std::collections::BTreeMap;

type Reference = fn(&[f64], &[f64]) -> Vec<f64>;

/// What the checker made of one output.
#[derive(Debug, PartialEq)]
enum Verdict {
    Right,
    Wrong(Box<Mismatch>),
    Vacuous(TrivialOutput),
}

impl Verdict {
    #[track_caller]
    fn mismatch(self) -> Mismatch {
        match self {
            Self::Wrong(mismatch) => *mismatch,
            other => panic!("the verdict is {other:?}"),
        }
    }
}

/// A case with two inputs, `x` and `w`, and an output of their length.
#[derive(Clone)]
struct Setup {
    len: usize,
    fills: [Fill; 2],
    tolerance: Tolerance,
    /// The output is `x` itself.
    in_place: bool,
    seed: u64,
}

impl Setup {
    fn new(len: usize, x: Fill, w: Fill) -> Self {
        Self { len, fills: [x, w], tolerance: Tolerance::default(), in_place: false, seed: 0 }
    }

    fn uniform(len: usize) -> Self {
        Self::new(len, Fill::uniform(-1.0, 1.0), Fill::uniform(-1.0, 1.0))
    }

    /// The verdict on a kernel that works on whole arrays, with inputs of type `I` and an output of type `O`.
    fn verdict_on_arrays<I: Element, O: Element>(
        &self,
        reference: impl Fn(&[f64], &[f64]) -> Vec<f64> + Copy + Send + Sync + 'static,
        kernel: impl Fn(&[f32], &[f32]) -> Vec<f32>,
    ) -> Verdict {
        let Self { len, fills: [x, w], tolerance, in_place, seed } = self.clone();
        let op = Op::new("op", move |case| {
            let start = in_place.then(|| case.inout::<O>("x", [len], x.clone()));
            let x = start.ok_or_else(|| case.input::<I>("x", [len], x.clone()));
            let w = case.input::<I>("w", [len], w.clone());
            let y = start.unwrap_or_else(|| case.output::<O>("y", [len]));
            case.tolerance(y, tolerance);
            case.reference(move |host| {
                let x = x.map_or_else(|x| host.values(x), |x| host.values(x));
                host.expect(y, reference(&x, &host.values(w)));
            });
        });
        let facts = Facts::of_profile("h100").unwrap();
        let case = op.record(&Shape::default(), Seed(seed), &Package::current(), &facts).unwrap();
        let input = |id| case.input(BufferId(id)).unwrap().values().into_iter().map(|v| v as f32).collect::<Vec<_>>();
        let got = kernel(&input(0), &input(1));
        let output = BufferId(if in_place { 0 } else { 2 });
        let results = BTreeMap::from([(output, Array::from_fn(O::TYPE, &[len], |index| got[index].into()))]);
        let elements = CheckedElements::new(&case, CheckScope::Check);
        let mut checker = OutputChecker::new(&op, &case, &elements).unwrap();
        match checker.check(&results, &BTreeMap::new()).unwrap().pop() {
            Some(Finding::Wrong { mismatch, .. }) => Verdict::Wrong(Box::new(mismatch)),
            Some(other) => panic!("{other:?}"),
            None => checker
                .vacuous_checks(&results)
                .pop()
                .map_or(Verdict::Right, |vacuity| Verdict::Vacuous(vacuity.trivial)),
        }
    }

    /// The verdict on an element-wise kernel.
    fn verdict<I: Element, O: Element>(
        &self,
        reference: impl Fn(f64, f64) -> f64 + Copy + Send + Sync + 'static,
        kernel: impl Fn(f32, f32) -> f32,
    ) -> Verdict {
        self.verdict_on_arrays::<I, O>(
            move |x, w| x.iter().zip(w).map(|(x, w)| reference(*x, *w)).collect(),
            |x, w| x.iter().zip(w).map(|(x, w)| kernel(*x, *w)).collect(),
        )
    }

    /// Holds a right kernel to pass on many seeds, and never to be wrong at the few values where chance has most say.
    #[track_caller]
    fn passes(&self, verdict: impl Fn(&Self) -> Verdict) {
        for seed in 0..SEEDS {
            assert_eq!(verdict(&Self { seed, ..self.clone() }), Verdict::Right, "seed {seed}");
            for len in [1, 2, 3, 17, 70] {
                let verdict = verdict(&Self { seed, len, ..self.clone() });
                assert!(!matches!(verdict, Verdict::Wrong(_)), "{len} values, seed {seed}: {verdict:?}");
            }
        }
    }
}

const SEEDS: u64 = 8;

/// A value as the type `T` holds it.
fn round<T: Element>(value: f32) -> f32 {
    T::TYPE.round(value.into()) as f32
}
