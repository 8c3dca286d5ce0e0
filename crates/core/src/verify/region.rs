//! Where a set of elements lies in an array, in words.

use crate::base::text::count;

/// A pattern is named only if scattered elements would form it more rarely than this.
const CHANCE: f64 = 1e-3;

/// Says where the elements with these ascending flat indices lie, as a phrase to follow a comma.
///
/// `None` when they form no pattern, or are the whole array.
pub fn region(dims: &[usize], indices: impl Iterator<Item = usize>) -> Option<String> {
    let mut pattern = IndexPattern::new(dims);
    indices.for_each(|index| pattern.add(index));
    pattern.describe()
}

/// The least arithmetic progression that holds some positions along one axis.
#[derive(Clone, Copy)]
struct Extent {
    dim: usize,
    least: usize,
    most: usize,
    /// Zero while there is one position.
    step: usize,
}

impl Extent {
    fn new(dim: usize) -> Self {
        Self { dim, least: usize::MAX, most: 0, step: 0 }
    }

    fn add(&mut self, position: usize) {
        if self.step != 1 && self.least != usize::MAX {
            let mut other = position.abs_diff(self.least);
            while other != 0 {
                (self.step, other) = (other, self.step % other);
            }
        }
        self.least = self.least.min(position);
        self.most = self.most.max(position);
    }

    fn positions(&self) -> usize {
        (self.most - self.least) / self.step.max(1) + 1
    }

    fn is_unlikely(&self, elements: usize) -> bool {
        // Two positions define a progression, so only the others are evidence for it.
        let free = elements.saturating_sub(if self.step == 0 { 1 } else { 2 });
        let share = self.positions() as f64 / self.dim as f64;
        share <= 0.75 && share.powf(free as f64) < CHANCE
    }

    fn describe(&self, noun: &str) -> String {
        let Self { dim, least, most, step } = *self;
        let end = if least == 0 { Some("first") } else { (most + 1 == dim).then_some("last") };
        match (self.positions(), end) {
            (1, Some(end)) => format!("the {end} {noun}"),
            (1, None) => format!("{noun} {least}"),
            (2, _) if step > 1 => format!("{noun}s {least} and {most}"),
            _ if step > 1 && most + step >= dim => format!("every {} {noun} from {least}", ordinal(step)),
            _ if step > 1 => format!("every {} {noun} from {least} to {most}", ordinal(step)),
            (positions, Some(end)) => format!("the {end} {}", count(positions, noun)),
            (_, None) => format!("{noun}s {least} to {most}"),
        }
    }
}

fn ordinal(number: usize) -> String {
    let suffix = match (number % 100, number % 10) {
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    };
    format!("{number}{suffix}")
}

/// The pattern that some flat indices form. It takes them one at a time, in constant memory.
pub(super) struct IndexPattern {
    elements: usize,
    flat: Extent,
    axes: Vec<Extent>,
    /// Whether any element lies below, on and above the diagonal of the last two axes.
    sides: [bool; 3],
}

impl IndexPattern {
    pub fn new(dims: &[usize]) -> Self {
        let axes = dims.iter().map(|&dim| Extent::new(dim.max(1))).collect();
        Self { elements: 0, flat: Extent::new(dims.iter().product()), axes, sides: [false; 3] }
    }

    /// Both parts of a complex element may be added, one after the other.
    pub fn add(&mut self, index: usize) {
        if self.elements > 0 && index == self.flat.most {
            return;
        }
        self.elements += 1;
        self.flat.add(index);
        let (mut rest, mut column) = (index, 0);
        for (depth, axis) in self.axes.iter_mut().rev().enumerate() {
            let position = rest % axis.dim;
            rest /= axis.dim;
            axis.add(position);
            match depth {
                0 => column = position,
                1 => self.sides[(column.cmp(&position) as isize + 1) as usize] = true,
                _ => {}
            }
        }
    }

    pub fn describe(&self) -> Option<String> {
        let Self { elements, flat, .. } = *self;
        if elements == 0 || elements >= flat.dim {
            return None;
        }
        let at_an_end = flat.least == 0 || flat.most + 1 == flat.dim;
        let is_run = flat.positions() == elements && (elements > 2 || (flat.step <= 1 && at_an_end));
        let whole_run = is_run.then(|| flat.describe("element"));
        let long_axes = self.axes.iter().filter(|axis| axis.dim > 1).count();
        let within_a_row = self.axes.last().is_some_and(|row| flat.step <= 1 && elements < row.dim);
        if elements == 1 || (is_run && (long_axes == 1 || (within_a_row && at_an_end))) {
            return whole_run;
        }
        (self.diagonal().filter(|_| self.sides == [false, true, false]))
            .or_else(|| self.by_axes().filter(|_| long_axes > 1))
            .or(whole_run)
            .or_else(|| self.diagonal())
            .or_else(|| flat.is_unlikely(elements).then(|| format!("all in {}", flat.describe("element"))))
    }

    fn by_axes(&self) -> Option<String> {
        let is_box = self.axes.iter().map(Extent::positions).product::<usize>() == self.elements;
        let is_box = is_box && (self.elements > 2 || self.axes.iter().all(|axis| axis.step <= 1));
        let telling = |axis: &Extent| axis.positions() < axis.dim && (is_box || axis.is_unlikely(self.elements));
        let name = |(number, axis): (usize, &Extent)| match self.axes.len() - number {
            1 => axis.describe("column"),
            2 => axis.describe("row"),
            _ => format!("{} along axis {number}", axis.describe("slice")),
        };
        let parts: Vec<String> = self.axes.iter().enumerate().filter(|(_, axis)| telling(axis)).map(name).collect();
        (!parts.is_empty()).then(|| format!("all in {}", parts.join(" and ")))
    }

    fn diagonal(&self) -> Option<String> {
        let [.., rows, columns] = self.axes[..] else { return None };
        let (side, least) = match self.sides {
            [false, true, false] => ("on", 3),
            [false, false, true] => ("above", 12),
            [true, false, false] => ("below", 12),
            [false, true, true] => ("on or above", 16),
            [true, true, false] => ("on or below", 16),
            _ => return None,
        };
        (rows.dim == columns.dim && rows.dim > 2 && self.elements >= least).then(|| format!("all {side} the diagonal"))
    }
}
