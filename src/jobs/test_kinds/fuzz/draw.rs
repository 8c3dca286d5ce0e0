//! Drawing shapes where kernels break: at the ends of a range, and beside tile edges, powers of two and primes.

use crate::{
    base::{Digest, Error, Result},
    jobs::test_kinds::constraints::first_allowed_here,
    op::Op,
    plan::{
        Seed, Shape, Shapes,
        shape::AxisValue,
        shapes::{Axis, Span},
    },
    project::language::Language,
};
use proptest::{
    prelude::*,
    sample::select,
    strategy::{Union, ValueTree},
    test_runner::{Config, RngSeed, TestRunner},
};
use std::collections::VecDeque;

const TILES: [usize; 7] = [4, 8, 16, 32, 64, 128, 256];
const MAX_REJECTIONS: usize = 100_000;
/// Constraints in Python are slower to ask, and all of pytest's tests wait for one that nothing meets.
const MAX_PYTHON_REJECTIONS: usize = 20_000;
/// The most shapes that are drawn ahead, for constraints that another process is asked about.
const MAX_BATCH: usize = 4096;

/// A seeded generator of the shapes of one `.fuzz(…)` space, built on proptest's strategies.
pub(crate) struct ShapeGenerator<'a> {
    op: &'a Op,
    axes: &'a [Axis],
    /// The shapes that come next, which the constraints have not seen. At first they are the least and the largest.
    drawn: VecDeque<Shape>,
    strategy: Vec<BoxedStrategy<AxisValue>>,
    runner: TestRunner,
}

impl<'a> ShapeGenerator<'a> {
    pub(crate) fn new(op: &'a Op, shapes: &'a Shapes, seed: Seed) -> Result<Self> {
        let axes = shapes.axes()?;
        let seed = Digest::of_parts([op.id.to_string(), seed.to_string()]).to_u64();
        let config = Config { rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() };
        let ends = |axis: &Axis| -> Vec<_> {
            axis.spans.iter().flat_map(|span| [span.value(0), span.value(span.count() - 1)]).collect()
        };
        let corner =
            |pick: fn(Vec<AxisValue>) -> Option<AxisValue>| named(axes, axes.iter().map(ends).filter_map(pick));
        Ok(Self {
            op,
            axes,
            drawn: [corner(|ends| ends.into_iter().min()), corner(|ends| ends.into_iter().max())].into(),
            strategy: axes.iter().map(|axis| Union::new(axis.spans.iter().map(values)).boxed()).collect(),
            runner: TestRunner::new(config),
        })
    }

    /// The next shape that meets the op's constraints.
    #[allow(clippy::should_implement_trait)]
    pub(crate) fn next(&mut self) -> Result<Shape> {
        let op = self.op;
        self.next_where(&mut |shapes| Ok(first_allowed_here(op, shapes)?.map(|(at, _)| at)))
    }

    /// [`next`](Self::next), with another way to find the first of some shapes that meets the constraints.
    pub(crate) fn next_where(
        &mut self,
        first_admitted: &mut dyn FnMut(&[Shape]) -> Result<Option<usize>>,
    ) -> Result<Shape> {
        let limit = if Language::served() == Language::Python { MAX_PYTHON_REJECTIONS } else { MAX_REJECTIONS };
        let mut rejected = 0;
        while rejected < limit {
            let batch = rejected.clamp(1, MAX_BATCH).min(limit - rejected);
            while self.drawn.len() < batch {
                let tree = self.strategy.new_tree(&mut self.runner).map_err(|why| Error::usage(why.to_string()))?;
                self.drawn.push_back(named(self.axes, tree.current()));
            }
            let admitted = first_admitted(&self.drawn.make_contiguous()[..batch])?;
            self.drawn.drain(..admitted.unwrap_or(batch));
            if let Some(shape) = admitted.and_then(|_| self.drawn.pop_front()) {
                return Ok(shape);
            }
            rejected += batch;
        }
        Err(Error::usage(format!("{limit} draws in a row broke the op's constraints")).next(
            "narrow the ranges, write multiples as steps (n=8:4096:8), or derive one size from another in the op",
        ))
    }
}

fn named(axes: &[Axis], values: impl IntoIterator<Item = AxisValue>) -> Shape {
    Shape { axes: axes.iter().map(|axis| axis.name.clone()).zip(values).collect() }
}

fn values(span: &Span) -> BoxedStrategy<AxisValue> {
    let Span::Steps { first, last, step } = *span else { return Just(span.value(0)).boxed() };
    let beside = move |size: usize, side: isize| size.saturating_add_signed(side.saturating_mul(step as isize));
    // Each number of digits is as likely, so small sizes are not drowned by large ones.
    let magnitudes = move || (first.max(1).ilog2()..=last.max(1).ilog2()).prop_map(|power| 1usize << power);
    let spread =
        move || magnitudes().prop_flat_map(move |least| least.max(first).min(last)..=(least - 1 + least).min(last));
    let sizes = prop_oneof![
        1 => select(vec![first, last]),
        2 => (magnitudes(), -1..=1isize).prop_map(move |(power, side)| beside(power, side)),
        3 => (spread(), select(&TILES[..]), -1..=1isize).prop_map(move |(size, tile, side)| {
            beside(if size < tile { size } else { size - size % tile }, side)
        }),
        1 => spread().prop_map(prime_at_most),
        2 => spread(),
        1 => first..=last,
    ];
    sizes.prop_map(move |size| AxisValue::Size(first + (size.clamp(first, last) - first) / step * step)).boxed()
}

/// Past 2³², one with no factor under 2¹⁶ does as well.
fn prime_at_most(size: usize) -> usize {
    let is_prime = |n: &usize| (2..=n.isqrt().min(1 << 16)).all(|factor| !n.is_multiple_of(factor));
    (2..=size).rev().find(is_prime).unwrap_or(size)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(op: &Op, shapes: &str, seed: u64) -> Vec<usize> {
        let shapes = Shapes::from(shapes);
        let mut generator = ShapeGenerator::new(op, &shapes, Seed(seed)).unwrap();
        (0..1000).map(|_| generator.next().unwrap().join("")[2..].parse().unwrap()).collect()
    }

    #[test]
    fn draws_are_seeded_and_favour_edges() {
        let op = Op::new("op", |_| ());
        let drawn = sizes(&op, "n=3..=5000", 1);
        assert_eq!(drawn, sizes(&op, "n=3..=5000", 1));
        assert_ne!(drawn, sizes(&op, "n=3..=5000", 2));
        assert_eq!(drawn[..2], [3, 5000]);
        assert!(drawn.iter().all(|n| (3..=5000).contains(n)));
        assert!([1023, 1024, 1025].iter().all(|edge| drawn.contains(edge)));
        // An even spread would put 9 % there.
        assert!(drawn.iter().filter(|n| **n > 30 && (*n + 1) % 32 <= 2).count() > 200);
    }

    #[test]
    fn draws_honour_steps_and_constraints() {
        let op = Op::new("op", |_| ()).constraint(|shape| shape.size("n") % 3 == 1);
        assert!(sizes(&op, "n=0:4096:8", 1).iter().all(|n| n % 24 == 16));
        assert!(sizes(&op, "n=0..=18446744073709551615", 1).iter().all(|n| n % 3 == 1));
        let none = Shapes::from("n=3:30:3");
        assert!(ShapeGenerator::new(&op, &none, Seed(1)).unwrap().next().unwrap_err().cause.contains("constraints"));
    }
}
