//! How large an output's values are, leaving aside mask values such as the -1e9 of attention scores.
//!
//! A mask is a group of large values with a gap under it. They need not be equal, since masks are added to scores as
//! well as stored in their place. Taking real data for a mask only checks the values under the gap by their own size.

use crate::plan::{Expected, array::CHUNK, random::Rng};
use rayon::prelude::*;

/// The values from which the scale of a large output is estimated.
const SAMPLES: usize = 4096;
/// Under this, a repeated value is more likely a limit, as 1 is of a sigmoid, and what lies far below it is rounding.
const MIN_MASK: f64 = 8.0;
/// Under this, a mask needs a wide gap under it, since soft caps and clamps have limits of this size too.
const MIN_MASK_WITH_NARROW_GAP: f64 = 64.0;
/// A mask is at least this many times larger than every other value.
const GAP: f64 = 8.0;
/// A mask with a narrow gap has at most this many levels, as when a padding mask is added to a causal one.
const MAX_LEVELS: usize = 4;
/// The ratio of the largest magnitude of a level to the smallest.
const LEVEL_WIDTH: f64 = 1.25;
/// A group of values that are all this large is a mask whatever its spread and its share of the output.
const HUGE: f64 = 1e6;
/// The least mask that can be told from a diagonal or a peak when only zeros lie beside it.
const MIN_EVIDENT_MASK: f64 = 1000.0;

/// The size of an output's values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    /// The upper quartile of the magnitudes that are finite, not zero and no mask, or zero if there is none.
    ///
    /// A quartile rather than the maximum, so that a few huge values do not excuse errors in the rest.
    pub typical: f64,
    pub mask: Option<Mask>,
}

/// Where an output's mask values begin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mask {
    /// Magnitudes from this on are masks. It lies in the gap, so no value is near it.
    pub from: f64,
    /// Whether they repeat, and are too large or too many to be the peaks of a result that is otherwise zero.
    pub is_evident: bool,
}

impl Mask {
    pub fn holds(self, value: f64) -> bool {
        value.abs() >= self.from
    }
}

/// The typical size of the expected values, and their mask if they have one.
pub fn scale(want: &Expected) -> Scale {
    let under = |limit: f64| magnitudes(want.len(), |index| Some(want.value(index)).filter(|v| v.abs() < limit));
    let (mut sizes, mut mask) = (under(f64::INFINITY), None);
    while let Some(group) = top_group(&mut sizes.values) {
        let (least, has_levels) = (group[0], has_few_levels(group));
        let is_common = group.len() * 16 >= sizes.looked_at;
        let is_repeated = has_levels && group.len() > MAX_LEVELS;
        let is_evident = is_repeated && (least >= HUGE || (least >= MIN_EVIDENT_MASK && is_common));
        let found = Some(Mask { from: least / 2.0, is_evident });
        if least < HUGE && group.len() < 2 {
            break;
        }
        // Looked for afresh, since a sample of a mostly masked output holds few other values or none.
        let rest = under(least / 2.0);
        let largest = rest.values.iter().copied().fold(0.0, f64::max);
        if rest.values.is_empty() {
            let has_zeros = || (0..want.len()).any(|index| want.value(index) == 0.0);
            let has_few_values = group.chunk_by(|a, b| a == b).count() <= MAX_LEVELS;
            if is_evident && has_few_values && has_zeros() {
                // The output is itself an additive mask, made for scores of about 1.
                return Scale { typical: 1.0, mask: found };
            }
            break;
        }
        // Spread values leave a gap above their smallest few by chance, but hardly one this wide.
        let wide_gap = if rest.values.len() >= 8 { 1024.0 } else { 65536.0 };
        let gap = if has_levels && least >= MIN_MASK_WITH_NARROW_GAP { GAP } else { wide_gap };
        if largest * gap > least {
            break;
        }
        (sizes, mask) = (rest, found);
    }
    Scale { typical: upper_quartile(sizes.values), mask }
}

/// The upper quartile of the magnitudes that are finite and not zero, masks included, or zero if there is none.
pub fn typical_size(len: usize, value: impl Fn(usize) -> f64 + Sync) -> f64 {
    upper_quartile(magnitudes(len, |index| Some(value(index))).values)
}

/// Magnitudes that are finite and not zero.
struct Magnitudes {
    values: Vec<f64>,
    /// How many places they were found among.
    looked_at: usize,
}

/// A sample of the magnitudes, or all of them where they are few.
fn magnitudes(len: usize, value: impl Fn(usize) -> Option<f64> + Sync) -> Magnitudes {
    let magnitude = |index| value(index).map(f64::abs).filter(|size| size.is_finite() && *size > 0.0);
    if len > SAMPLES {
        // Random places, since a fixed stride could fall on one column.
        let places = (0..SAMPLES as u64).map(|draw| Rng(0).below(draw, len as u64) as usize);
        let values: Vec<f64> = places.filter_map(magnitude).collect();
        if values.len() >= SAMPLES / 64 {
            return Magnitudes { values, looked_at: SAMPLES };
        }
    }
    let values = match len {
        ..=CHUNK => (0..len).filter_map(magnitude).collect(),
        _ => (0..len).into_par_iter().with_min_len(CHUNK).filter_map(magnitude).collect(),
    };
    Magnitudes { values, looked_at: len }
}

fn upper_quartile(mut sizes: Vec<f64>) -> f64 {
    match sizes.len() {
        0 => 0.0,
        count => *sizes.select_nth_unstable_by((3 * count).div_ceil(4) - 1, f64::total_cmp).1,
    }
}

/// The magnitudes above the highest gap, ascending, if they are large enough for a mask.
fn top_group(sizes: &mut [f64]) -> Option<&[f64]> {
    if !sizes.iter().any(|size| *size >= MIN_MASK) {
        return None;
    }
    sizes.sort_unstable_by(f64::total_cmp);
    sizes.chunk_by(|low, high| high / low < GAP).next_back().filter(|group| group[0] >= MIN_MASK)
}

fn has_few_levels(ascending: &[f64]) -> bool {
    let past_level = |rest: &[f64]| rest.partition_point(|size| size / rest[0] <= LEVEL_WIDTH);
    (0..MAX_LEVELS).fold(ascending, |rest, _| &rest[past_level(rest)..]).is_empty()
}
