//! The difference between a golden and the kernel's or the reference's values, under the output's tolerance.

use super::{
    ObservedOutput, Output, Values,
    block::Block,
    number::{Number, Side, lost_in_storage, to_digits},
};
use crate::{
    base::{Real, text::count},
    plan::{ElementType, Expected, Tolerance, tolerance::Rule},
    verify::{self, Allowance, Arithmetic, Mask, Start, Update, allowance},
};
use serde::{Deserialize, Serialize};
use std::fmt;

const EXAMPLES: usize = 4;

/// The values and blocks of one output that have moved. It prints as a line of counts, then a table of the values that
/// moved most.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct GoldenDiff {
    sampled: bool,
    values: DiffCounts,
    blocks: DiffCounts,
    /// The first block that moved, in words.
    first_block: Option<String>,
    examples: Vec<Example>,
}

/// How many values or blocks moved, of how many, and by how much at most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct DiffCounts {
    moved: usize,
    of: usize,
    largest: Real,
}

/// One value that moved, as a row of the table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Example {
    place: String,
    old: String,
    new: String,
    distance: Real,
}

impl DiffCounts {
    fn count(&mut self, moved: bool, distance: f64) {
        self.of += 1;
        if moved {
            self.moved += 1;
            self.largest.0 = self.largest.0.max(distance);
        }
    }
}

impl GoldenDiff {
    /// What of `side` lies outside the tolerance around `stored`, which has its type and dimensions.
    pub(crate) fn beyond(tolerance: &Limit, stored: &Output, side: &Side) -> Option<Self> {
        let exact = is_exact(stored.element, tolerance.tolerance);
        let blocks: Vec<Block> = stored.blocks().map(|old| old.again(side, exact)).collect();
        let pairs = || stored.known().map(|(index, old)| (index, old, side.at(index)));
        let Rule::NormalisedMse(limit) = tolerance.tolerance.0 else {
            return Self::of(
                stored,
                pairs(),
                &blocks,
                |index, a, b| tolerance.separates(index, a, b),
                |a, b| tolerance.separates_blocks(a, b),
            );
        };
        // This tolerance bounds the errors' total. Once that is over, those above its average are the ones to show.
        let unit = tolerance.mask.map_or(if stored.scale.0 > 0.0 { stored.scale.0 } else { 1.0 }, |mask| mask.from);
        let square = |size: f64| (size / unit).powi(2);
        let in_blocks = |size: &dyn Fn(&Block, &Block) -> f64| {
            let weighed = |(old, new): (&Block, _)| old.range().len() as f64 * square(size(old, new));
            stored.blocks().zip(&blocks).filter(|(old, _)| !old.is_unmasked()).map(weighed).sum::<f64>()
        };
        let finite = stored.known().map(|(_, old)| old.value()).filter(|value| value.is_finite());
        let signal = if blocks.is_empty() { finite.map(square).sum() } else { in_blocks(&|old, _| old.rms()) };
        let allowed = (limit.0 * signal * (1.0 + 4.0 * lost_in_storage(stored.element))).min(f64::MAX);
        let in_values: f64 = pairs().map(|(_, old, new)| square(tolerance.error(old, new))).sum();
        if in_values.max(in_blocks(&|old, new| tolerance.block_error(old, new))) <= allowed {
            return None;
        }
        let typical = (allowed / stored.len() as f64).sqrt() * unit;
        let (value, block) =
            (|_, a, b| tolerance.error(a, b) > typical, |a: &_, b: &_| tolerance.block_error(a, b) > typical);
        Self::of(stored, pairs(), &blocks, value, block)
    }

    /// Every difference between two stored outputs of one type, size and author.
    pub(crate) fn between(old: &Output, new: &Output) -> Option<Self> {
        let same_places = old.known().zip(new.known()).filter(|(old, new)| old.0 == new.0);
        let pairs = same_places.map(|((index, old), (_, new))| (index, old, new));
        let blocks: Vec<Block> = new.blocks().cloned().collect();
        Self::of(old, pairs, &blocks, |_, old, new| old.distance(new) > 0.0, |old, new| old != new)
    }

    fn of(
        stored: &Output,
        pairs: impl Iterator<Item = (usize, Number, Number)>,
        blocks: &[Block],
        value_moved: impl Fn(usize, Number, Number) -> bool,
        block_moved: impl Fn(&Block, &Block) -> bool,
    ) -> Option<Self> {
        let mut diff = Self { sampled: matches!(stored.values, Values::Summary { .. }), ..Self::default() };
        for (index, old, new) in pairs {
            let (moved, distance) = (value_moved(index, old, new), old.distance(new));
            diff.values.count(moved, distance);
            let rank = diff.examples.partition_point(|example| example.distance.0 >= distance);
            if moved && rank < EXAMPLES {
                let [old, new] = [old, new].map(|number| number.shortened(stored.element).to_string());
                diff.examples.insert(rank, Example { place: stored.place(index), old, new, distance: Real(distance) });
                diff.examples.truncate(EXAMPLES);
            }
        }
        for (old, new) in stored.blocks().zip(blocks) {
            let moved = block_moved(old, new);
            diff.blocks.count(moved, old.least_error(new, stored.element));
            if moved && diff.first_block.is_none() {
                let range = old.range();
                diff.first_block = Some(format!("{} to {}", stored.place(range.start), stored.place(range.end - 1)));
            }
        }
        (diff.values.moved + diff.blocks.moved > 0).then_some(diff)
    }
}

impl fmt::Display for GoldenDiff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let by = |counts: DiffCounts, bound: &str| match counts.largest.0 {
            0.0 => String::new(),
            f64::INFINITY => ", some to or from NaN or infinity".to_owned(),
            size => format!(", by {bound} {:?}", to_digits(size, 3)),
        };
        let Self { values, blocks, .. } = *self;
        let noun = if self.sampled { "sample" } else { "value" };
        write!(f, "{} of {} moved{}", values.moved, count(values.of, noun), by(values, "up to"))?;
        if let Some(first) = &self.first_block {
            let by = by(blocks, "a root mean square that reaches");
            write!(f, "\n{} of {} moved{by}; the first is {first}", blocks.moved, count(blocks.of, "block"))?;
        }
        let rows = self.examples.iter().map(|example| [example.place.as_str(), &example.old, &example.new]);
        let rows: Vec<_> =
            (!self.examples.is_empty()).then_some(["index", "old", "new"]).into_iter().chain(rows).collect();
        let [first, second] = [0, 1].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
        rows.iter().try_for_each(|[place, old, new]| write!(f, "\n  {place:first$}  {old:second$}  {new}"))
    }
}

/// Whether a tolerance allows no error at all in this type.
pub(crate) fn is_exact(element: ElementType, tolerance: Tolerance) -> bool {
    allowance(element, tolerance, 1.0).at(1.0) == 0.0
}

/// A tolerance around stored values, widened by what storing them lost.
pub(crate) struct Limit {
    element: ElementType,
    tolerance: Tolerance,
    allowance: Allowance,
    mask: Option<Mask>,
    update: Option<(Update, Arithmetic)>,
}

impl Limit {
    pub(crate) fn new(stored: &Output, observed: &ObservedOutput) -> Self {
        let own = observed.want.map_or_else(|| verify::scale(&Expected::Values(stored.expected())), verify::scale);
        // A stored scale may have been set by the mask.
        let stored_scale =
            if own.mask.is_some_and(|mask| mask.holds(stored.scale.0)) { own.typical } else { stored.scale.0 };
        let scale = observed.scale.filter(|scale| scale.is_finite()).unwrap_or(0.0).max(stored_scale);
        let (element, tolerance, mask) = (stored.element, observed.tolerance, own.mask);
        Self { element, tolerance, allowance: allowance(element, tolerance, scale).with_mask(mask), mask, update: None }
    }

    /// Narrowed to the change, if the stored values are a small change to one of `starts`.
    pub(crate) fn on_update(self, stored: &Output, starts: &[Start], arithmetic: Arithmetic) -> Self {
        let mut values = stored.expected();
        // Storing a copy must not make it an update.
        for start in starts {
            for (index, value) in values.iter_mut().enumerate() {
                if (*value - start.values.value(index)).abs() <= lost_in_storage(self.element) * value.abs() {
                    *value = start.values.value(index);
                }
            }
        }
        let update = Update::find(self.element, &Expected::Values(values), starts);
        Self { update: update.map(|update| (update, arithmetic)), ..self }
    }

    /// The distance that neither rounding to the element nor storage explains.
    fn error(&self, old: Number, new: Number) -> f64 {
        match old.distance(new) {
            distance if old.integer().is_some() || distance == 0.0 || distance.is_infinite() => distance,
            _ if old.bits(self.element) == new.bits(self.element) => 0.0,
            distance => (distance - lost_in_storage(self.element) * old.value().abs()).max(0.0),
        }
    }

    fn separates(&self, index: usize, old: Number, new: Number) -> bool {
        let error = self.error(old, new);
        let place = |value: f64| i128::from(self.element.encode(value.abs())) * value.signum() as i128;
        match self.tolerance.0 {
            _ if error.is_infinite() => true,
            _ if is_exact(self.element, self.tolerance) => old.bits(self.element) != new.bits(self.element),
            Rule::Ulps(steps) if old.integer().is_none() => {
                place(old.value()).abs_diff(place(new.value())) > steps.into()
            }
            _ => {
                let by_change = self.update.as_ref().map(|(update, how)| update.allowed(*how, index, old.value()));
                error > self.allowance.at(self.before_storage(old.value())).min(by_change.unwrap_or(f64::INFINITY))
            }
        }
    }

    /// The largest expectation that could have been stored as `value`.
    fn before_storage(&self, value: f64) -> f64 {
        let rounding = if self.element.float_format().is_none() { 0.5 } else { 0.0 };
        (value.abs() * (1.0 + lost_in_storage(self.element)) + rounding).min(f64::MAX)
    }

    /// Like [`error`](Self::error), as a root mean square.
    fn block_error(&self, old: &Block, new: &Block) -> f64 {
        let rounding = self.element.float_format().map(|of| of.epsilon() / 2.0 * old.rms() + of.least_subnormal());
        (old.least_error(new, self.element) - rounding.unwrap_or(0.0)).max(0.0)
    }

    fn separates_blocks(&self, old: &Block, new: &Block) -> bool {
        // An allowance is linear in the value's size, so at the root mean square it bounds that of the errors.
        // A ULP is linear only to within a factor of two, and steps may cross into the next binade.
        let margin = if matches!(self.tolerance.0, Rule::Ulps(_)) { 4.0 } else { 1.0 };
        let error = self.block_error(old, new);
        let allowance = if old.is_unmasked() { self.allowance.with_mask(None) } else { self.allowance };
        old.differs_exactly(new)
            || error.is_infinite()
            || error > margin * allowance.at_rms(self.before_storage(old.rms()))
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.update {
            Some((update, _)) => update.fmt(f),
            None => self.allowance.fmt(f),
        }
    }
}
