//! The sums that pin a stretch of a large output.
//!
//! Each sum gives a lower bound on the error of the values behind it, so an output within its tolerance never moves
//! one too far. The mean shows a bias, the root mean square a change of size, and two means under fixed random signs
//! show what those miss: values that swapped places, or errors that cancel.

use super::number::{Side, digits, lost_in_storage, to_digits};
use crate::{
    base::Real,
    plan::{ElementType, random::Rng},
};
use serde::{Deserialize, Serialize};
use std::ops::Range;

const MAX_BLOCKS: usize = 32;
const MIN_VALUES: usize = 64;
/// Errors under random signs sum to more than this many times their norm with a chance under 5e-11 (Hoeffding).
const DEVIATIONS: f64 = 7.0;
const SIGNS: Rng = Rng(0x51c5);

/// The checksums of one range of values of an output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Block {
    /// The first index, and the one past the last.
    at: [usize; 2],
    /// If set, finite values of this magnitude or more are masks, which the sums take as zero.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    under: Option<Real>,
    mean: Real,
    rms: Real,
    signed: [Real; 2],
    /// A hash of the places and kinds of NaN and infinities, which the sums take as zero.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    special: Option<String>,
    /// A hash of every value, for an output that must be exact.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    exact: Option<String>,
}

pub(crate) fn ranges(len: usize) -> impl Iterator<Item = Range<usize>> {
    let size = len.div_ceil(MAX_BLOCKS).max(MIN_VALUES);
    (0..len).step_by(size).map(move |first| first..len.min(first + size))
}

impl Block {
    pub(crate) fn of(side: &Side, range: Range<usize>, under: Option<Real>, exact: bool) -> Self {
        let is_summed = |value: f64| value.abs() < under.map_or(f64::INFINITY, |under| under.0);
        let sizes = range.clone().map(|index| side.at(index).value().abs()).filter(|size| is_summed(*size));
        // In units of the largest value, squares neither overflow nor vanish.
        let unit = sizes.fold(f64::MIN_POSITIVE, f64::max);
        let (mut sums, mut special, mut all) = ([Sum::default(); 4], None, 0);
        for index in range.clone() {
            let number = side.at(index);
            if exact {
                all = mix(all, number.bits(side.element));
            }
            if is_summed(number.value()) {
                let (x, signs) = (number.value() / unit, SIGNS.bits(index as u64));
                let signed = |bit: u32| if signs >> bit & 1 == 0 { x } else { -x };
                sums.iter_mut().zip([x, x * x, signed(0), signed(1)]).for_each(|(sum, term)| sum.add(term));
            } else if !number.value().is_finite() {
                special = Some(mix(mix(special.unwrap_or(0), index as u64), number.bits(ElementType::F64)));
            }
        }
        let [mean, square, first, second] = sums.map(|sum| sum.total() / range.len() as f64);
        let hex = |hash: u64| format!("{hash:016x}");
        Self {
            at: [range.start, range.end],
            under,
            mean: Real(mean * unit),
            rms: Real(square.sqrt() * unit),
            signed: [Real(first * unit), Real(second * unit)],
            special: special.map(hex),
            exact: exact.then(|| hex(all)),
        }
    }

    /// The same sums over the values of `side`.
    pub(crate) fn again(&self, side: &Side, exact: bool) -> Self {
        Self::of(side, self.range(), self.under, exact)
    }

    pub(crate) fn is_unmasked(&self) -> bool {
        self.under.is_some()
    }

    pub(crate) fn shortened(self, element: ElementType) -> Self {
        let short = |value: Real| Real(to_digits(value.0, digits(element)));
        Self { mean: short(self.mean), rms: short(self.rms), signed: self.signed.map(short), ..self }
    }

    pub(crate) fn range(&self) -> Range<usize> {
        self.at[0]..self.at[1]
    }

    pub(crate) fn rms(&self) -> f64 {
        self.rms.0
    }

    /// Where the block ends, if it starts at `end` and makes sense.
    pub(crate) fn follows(&self, end: usize) -> Option<usize> {
        let finite = [self.mean, self.rms].iter().chain(&self.signed).all(|sum| sum.0.is_finite());
        (finite && self.at[0] == end && self.at[1] > end).then_some(self.at[1])
    }

    /// A lower bound on the root mean square of the differences between this block's values and `new`'s.
    pub(crate) fn least_error(&self, new: &Self, element: ElementType) -> f64 {
        if self.special != new.special {
            return f64::INFINITY;
        }
        let moved = |old: Real, new: Real| {
            let noise = lost_in_storage(element) * old.0.abs() + 4.0 * f64::EPSILON * self.rms.0;
            ((new.0 - old.0).abs() - noise).max(0.0)
        };
        let gain = ((self.range().len() as f64).sqrt() / DEVIATIONS).max(1.0);
        let signed = self.signed.iter().zip(new.signed).map(|(old, new)| gain * moved(*old, new));
        signed.chain([moved(self.mean, new.mean), moved(self.rms, new.rms)]).fold(0.0, f64::max)
    }

    /// Whether both blocks hash every value, and disagree.
    pub(crate) fn differs_exactly(&self, new: &Self) -> bool {
        self.exact.as_ref().zip(new.exact.as_ref()).is_some_and(|(old, new)| old != new)
    }
}

fn mix(hash: u64, word: u64) -> u64 {
    Rng(hash.wrapping_add(1)).bits(word)
}

/// Neumaier's sum, whose error does not grow with the number of terms.
#[derive(Clone, Copy, Default)]
struct Sum {
    sum: f64,
    lost: f64,
}

impl Sum {
    fn add(&mut self, term: f64) {
        let sum = self.sum + term;
        self.lost += if self.sum.abs() >= term.abs() { (self.sum - sum) + term } else { (term - sum) + self.sum };
        self.sum = sum;
    }

    fn total(self) -> f64 {
        self.sum + self.lost
    }
}
