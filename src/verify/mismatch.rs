//! What is wrong with an output, in a form that a message can show without the data.

use super::{
    PassingTolerance,
    hints::{HintInputs, hints},
    region::Spread,
    value_checker::{ValueCheck, ValueChecker},
};
use crate::{
    base::Real,
    plan::{Array, random::Rng, tolerance::Rule},
};
use serde::{Deserialize, Serialize};

const EXAMPLES: usize = 5;
/// About this many wrong values are kept to look for a pattern in.
const SAMPLES: usize = 2048;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mismatch {
    /// How many values are wrong.
    pub count: usize,
    /// How many of them are NaN where a number was expected.
    pub nan: usize,
    /// How many of them are infinite where a finite number was expected.
    pub infinite: usize,
    /// The first few and the worst, by index.
    pub examples: Vec<Example>,
    /// Where they lie, if that has a pattern.
    pub region: Option<String>,
    /// Among the wrong values that are finite and should not be zero. `None` if there is no such value.
    pub worst_relative: Option<Real>,
    /// The median of the same.
    pub typical_relative: Option<Real>,
    /// The tolerance in numbers.
    pub tolerance: String,
    /// The tolerance that would have passed, if any would.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passing: Option<PassingTolerance>,
    /// The likely kinds of fault.
    pub hints: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Example {
    /// The value's flat index: twice the element's in a complex output, plus one for an imaginary part.
    pub index: usize,
    pub got: String,
    pub want: String,
    pub error: String,
    pub allowed: String,
}

impl Mismatch {
    /// Goes over an output in which `count` values are known to be wrong.
    pub(super) fn describe(checker: &ValueChecker, got: &Array, count: usize) -> Self {
        let mut evidence = HintInputs { values: checker.len(), count, all_zero: true, ..HintInputs::default() };
        let mut spread = Spread::new(&got.dims);
        let (mut shown, mut worst, mut worst_relative) = (Vec::new(), None::<ValueCheck>, None);
        let parts = got.element.parts();
        checker.each(0..checker.len(), |perf_outcome| {
            evidence.all_zero &= perf_outcome.got == 0.0;
            if !perf_outcome.is_wrong() {
                return;
            }
            spread.add(perf_outcome.index / parts);
            evidence.nan += usize::from(perf_outcome.got.is_nan());
            evidence.infinite += usize::from(perf_outcome.got.is_infinite() && perf_outcome.want.is_finite());
            if Rng(0).below(perf_outcome.index as u64, count as u64) < SAMPLES as u64 {
                evidence.sample.push(perf_outcome);
            }
            if shown.len() < EXAMPLES {
                shown.push(perf_outcome);
            }
            if worst.is_none_or(|worst| (perf_outcome.share, perf_outcome.error) > (worst.share, worst.error)) {
                worst = Some(perf_outcome);
            }
            if relative(&perf_outcome) > worst_relative {
                worst_relative = relative(&perf_outcome);
            }
        });
        if let Some((worst, last)) = worst.zip(shown.last_mut()).filter(|(worst, last)| worst.index > last.index) {
            *last = worst;
        }
        let typical = median(evidence.sample.iter().filter_map(relative)).or(worst_relative);
        Self {
            count,
            nan: evidence.nan,
            infinite: evidence.infinite,
            examples: shown.iter().map(|perf_outcome| Example::new(checker, got, perf_outcome)).collect(),
            region: spread.describe(),
            worst_relative: worst_relative.map(Real),
            typical_relative: typical.map(Real),
            tolerance: match (checker.squared_error, checker.update) {
                (Some((measured, _)), _) => format!("{}; this output's is {measured:.1e}", checker.allowance),
                (None, Some((update, _))) => update.to_string(),
                (None, None) => checker.allowance.to_string(),
            },
            passing: PassingTolerance::of(checker),
            hints: hints(checker, &evidence),
        }
    }
}

fn relative(perf_outcome: &ValueCheck) -> Option<f64> {
    Some(perf_outcome.error / perf_outcome.want.abs()).filter(|share| share.is_finite())
}

pub(super) fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f64::total_cmp).1)
}

impl Example {
    fn new(checker: &ValueChecker, got: &Array, perf_outcome: &ValueCheck) -> Self {
        let element = checker.element;
        let is_float = element.float_format().is_some();
        let want = match checker.want_integer(perf_outcome.index) {
            Some(whole) if !is_float => whole.to_string(),
            _ if !is_float || (perf_outcome.want.is_finite() && element.round(perf_outcome.want).is_infinite()) => {
                format!("{:?}", perf_outcome.want)
            }
            _ => element.format(element.encode(perf_outcome.want)),
        };
        let size = |size: f64| match size {
            _ if size >= f64::MAX => "-".to_owned(),
            _ if size == 0.0 || (!is_float && size < 1e15) => size.floor().to_string(),
            _ => format!("{size:.2e}"),
        };
        let (error, allowed) = match checker.tolerance.0 {
            Rule::Ulps(steps) if perf_outcome.share.is_finite() => {
                (format!("{:.0} ULP", perf_outcome.share * steps as f64), format!("{steps} ULP"))
            }
            _ => (size(perf_outcome.error), size(perf_outcome.allowed)),
        };
        Self { index: perf_outcome.index, got: element.format(got.bits(perf_outcome.index)), want, error, allowed }
    }
}
