//! Finding the least shape that still fails.
//!
//! Bisection alone stops at the first gap, and failures such as `n % 4 != 0` are all gaps. So each axis is searched
//! from its least value upward. That also suits a GPU, where a passing case costs a millisecond and a faulting one a
//! new process.

use crate::plan::{
    Shape,
    shape::AxisValue,
    shapes::{Axis, Span},
};
use std::collections::{BTreeSet, HashSet};

/// This many of an axis's least values are all tried. Past them only edges are, and then the gap is bisected.
const ALL_TRIED: usize = 130;
const MAX_TRIES: usize = 2000;

/// `fails` is called on shapes that `admits` allows, and the last one that it accepts is the least.
pub(crate) fn shrink(
    axes: &[Axis],
    failing: Shape,
    admits: &dyn Fn(&Shape) -> bool,
    fails: &mut dyn FnMut(&Shape) -> bool,
) {
    let mut search = Search { least: failing, tried: HashSet::new(), admits, fails };
    loop {
        let before = search.least.clone();
        axes.iter().enumerate().for_each(|(position, axis)| search.lower(position, axis));
        if search.least == before {
            return;
        }
    }
}

/// The state of a shrink: the least failing shape so far, and the shapes that have been run.
struct Search<'a> {
    least: Shape,
    tried: HashSet<Shape>,
    admits: &'a dyn Fn(&Shape) -> bool,
    fails: &'a mut dyn FnMut(&Shape) -> bool,
}

impl Search<'_> {
    /// Whether the shape fails with this value, which it then keeps. `None` if the constraints forbid it.
    fn attempt(&mut self, position: usize, value: AxisValue) -> Option<bool> {
        let mut shape = self.least.clone();
        shape.axes[position].1 = value;
        (self.admits)(&shape).then_some(())?;
        let fails = self.tried.len() < MAX_TRIES && self.tried.insert(shape.clone()) && (self.fails)(&shape);
        if fails {
            self.least = shape;
        }
        Some(fails)
    }

    fn lower(&mut self, position: usize, axis: &Axis) {
        let current = self.least.axes[position].1.clone();
        let AxisValue::Size(size) = current else {
            let earlier = axis.spans.iter().map(|span| span.value(0)).take_while(|value| *value != current);
            earlier.into_iter().any(|value| self.attempt(position, value) == Some(true));
            return;
        };
        let mut passing = 0;
        for candidate in candidates(axis, size) {
            match self.attempt(position, AxisValue::Size(candidate)) {
                Some(true) => break,
                Some(false) => passing = candidate,
                None => {}
            }
        }
        while let AxisValue::Size(failing) = self.least.axes[position].1
            && failing > passing + 1
        {
            let middle = passing.midpoint(failing);
            let mut allowed = (middle..failing)
                .take(ALL_TRIED)
                .filter_map(|size| at_least(axis, size))
                .filter(|size| *size < failing);
            match allowed.find_map(|size| Some((size, self.attempt(position, AxisValue::Size(size))?))) {
                Some((_, true)) => {}
                Some((size, false)) => passing = size,
                None => passing = middle,
            }
        }
    }
}

/// The sizes under `end` that are worth a try, ascending.
fn candidates(axis: &Axis, end: usize) -> BTreeSet<usize> {
    let least = std::iter::successors(at_least(axis, 0), |size| at_least(axis, size.checked_add(1)?)).take(ALL_TRIED);
    let edges = (7..usize::BITS).flat_map(|power| [(1 << power) - 1, 1 << power, (1 << power) + 1]);
    least.chain(edges.filter_map(|size| at_least(axis, size))).filter(|size| *size < end).collect()
}

/// The axis's least size that is not under `size`.
fn at_least(axis: &Axis, size: usize) -> Option<usize> {
    let in_span = |span: &Span| match *span {
        Span::One(AxisValue::Size(one)) => (one >= size).then_some(one),
        Span::Steps { first, last, step } if size <= last => {
            Some(first + size.saturating_sub(first).next_multiple_of(step))
        }
        _ => None,
    };
    axis.spans.iter().filter_map(in_span).min()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Shapes;

    fn least(shapes: &str, from: &str, admits: fn(usize, usize) -> bool, fails: fn(usize, usize) -> bool) -> String {
        let on = |shape: &Shape, test: fn(usize, usize) -> bool| match &shape.axes[..] {
            [(_, AxisValue::Size(m)), (_, AxisValue::Size(n))] => test(*m, *n),
            _ => unreachable!(),
        };
        let mut least = from.to_owned();
        shrink(Shapes::from(shapes).axes().unwrap(), from.parse().unwrap(), &|shape| on(shape, admits), &mut |shape| {
            on(shape, fails) && {
                least = shape.to_string();
                true
            }
        });
        least
    }

    #[test]
    fn shrinking_finds_the_least_failure() {
        let (space, any) = ("m=1..=64 n=1..=100000", |_, _| true);
        assert_eq!(least(space, "m=40 n=9999", any, |_, n| n > 4 && n % 4 != 0), "m=1 n=5");
        assert_eq!(least(space, "m=40 n=9999", any, |m, n| m > 2 && n > 1024 && n % 256 != 0), "m=3 n=1025");
        assert_eq!(least(space, "m=40 n=9999", any, |_, n| n >= 777), "m=1 n=777");
        assert_eq!(least(space, "m=40 n=30", |m, n| n <= m, |_, n| n >= 7), "m=7 n=7");
        assert_eq!(least(space, "m=1 n=9992", |_, n| n % 8 == 0, |_, n| n > 3000), "m=1 n=3008");
        assert_eq!(least("m=4:64 n=8:80000:8", "m=64 n=8000", any, |m, n| m > 8 && n > 3000), "m=16 n=3008");
    }
}
