//! An axis: its range, its scale and its ticks.

use super::number;

/// A range wider than this factor gets a log scale.
const LOG_FROM: f64 = 10.0;
/// The most sizes that each get a tick of their own.
const MAX_SIZES: usize = 24;

/// How values are spread along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    Linear,
    Log,
    /// Named places of equal width, at 0, 1, 2 and so on.
    Places,
}

/// An axis of a chart, with its labelled and its minor ticks.
#[derive(Clone, Debug)]
pub struct Axis {
    /// With its unit.
    pub title: String,
    pub scale: Scale,
    pub range: [f64; 2],
    pub ticks: Vec<(f64, String)>,
    pub minor: Vec<f64>,
}

/// The least and the greatest of the finite values; both 1 if there are none.
pub fn extent(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    let ranges = values.into_iter().filter(|value| value.is_finite()).map(|value| [value; 2]);
    ranges.reduce(|[low, high], [value, _]| [low.min(value), high.max(value)]).unwrap_or([1.0; 2])
}

impl Axis {
    pub fn needs_log([low, high]: [f64; 2]) -> bool {
        low > 0.0 && high >= LOG_FROM * low
    }

    /// Close around the values, but never so close that a thousandth looks like a cliff.
    pub fn around(title: impl Into<String>, [low, high]: [f64; 2]) -> Self {
        let margin = (0.08 * (high - low)).max(0.005 * high);
        match Self::needs_log([low, high]) {
            true => Self::log_around(title, [low, high]),
            false => Self::linear(title, [(low - margin).max(0.0), high + margin]),
        }
    }

    /// From zero, unless the range needs a log scale.
    pub fn amounts(title: impl Into<String>, range: [f64; 2]) -> Self {
        if Self::needs_log(range) { Self::log_around(title, range) } else { Self::linear(title, [0.0, 1.1 * range[1]]) }
    }

    /// A log scale of at least a decade, with a margin around positive values.
    pub fn log_around(title: impl Into<String>, [low, high]: [f64; 2]) -> Self {
        let margin = (high / low).powf(0.06).max((LOG_FROM * low / high).sqrt());
        Self::log(title, [low / margin, high * margin])
    }

    pub fn linear(title: impl Into<String>, [low, high]: [f64; 2]) -> Self {
        let high = if high > low { high } else { low + 1.0 };
        let rough = (high - low) / 7.0;
        let decade = 10f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0, 10.0].into_iter().find(|factor| factor * decade >= rough).unwrap_or(10.0) * decade;
        let places = (-step.log10() - 1e-9).ceil().max(0.0) as usize;
        let label = |value: f64| match high < 1e6 && places <= 6 {
            true => format!("{value:.places$}"),
            false => number::tick(value, high),
        };
        let steps = (low / step).ceil() as i64..=(high / step + 1e-9).floor() as i64;
        let ticks = steps.map(|count| count as f64 * step).map(|value| (value, label(value))).collect();
        Self { title: title.into(), scale: Scale::Linear, range: [low, high], ticks, minor: Vec::new() }
    }

    pub fn log(title: impl Into<String>, [low, high]: [f64; 2]) -> Self {
        let decades = (high / low).log10();
        let stride = (decades / 8.0).ceil().max(1.0) as i32;
        let (mut ticks, mut minor) = (Vec::new(), Vec::new());
        for power in low.log10().floor() as i32..=high.log10().ceil() as i32 {
            for digit in 1..if stride == 1 { 10 } else { 2 } {
                let value = f64::from(digit) * 10f64.powi(power);
                match digit {
                    _ if !(low..=high).contains(&value) => {}
                    1 if power % stride == 0 => ticks.push((value, number::tick(value, high))),
                    2 | 5 if decades < 2.8 => ticks.push((value, number::tick(value, high))),
                    3 if decades < 1.5 => ticks.push((value, number::tick(value, high))),
                    _ => minor.push(value),
                }
            }
        }
        Self { title: title.into(), scale: Scale::Log, range: [low, high], ticks, minor }
    }

    pub fn places(title: impl Into<String>, names: impl IntoIterator<Item = String>) -> Self {
        let ticks: Vec<_> = names.into_iter().enumerate().map(|(place, name)| (place as f64, name)).collect();
        let range = [-0.5, ticks.len().max(1) as f64 - 0.5];
        Self { title: title.into(), scale: Scale::Places, range, ticks, minor: Vec::new() }
    }

    /// With a tick at each of `sizes`, which ascend, unless they are many.
    pub fn sizes(title: impl Into<String>, sizes: &[usize]) -> Self {
        let [low, high] = extent(sizes.iter().map(|&size| size as f64));
        let is_even = sizes.len() > 2 && sizes.windows(3).all(|run| run[1] - run[0] == run[2] - run[1]);
        let mut axis = if low > 0.0 && high >= 4.0 * low && !is_even {
            let margin = (high / low).powf(0.05);
            Self::log(title, [low / margin, high * margin])
        } else {
            let margin = if high > low { 0.05 * (high - low) } else { 0.5 * high.max(1.0) };
            Self::linear(title, [low - margin, high + margin])
        };
        if sizes.len() <= MAX_SIZES || axis.ticks.len() < 2 {
            axis.ticks = sizes.iter().map(|&size| size as f64).zip(number::sizes(sizes)).collect();
            axis.minor.clear();
        }
        axis
    }

    /// Puts a sign such as `×` after each tick's label.
    pub fn suffixed(mut self, suffix: &str) -> Self {
        self.ticks.iter_mut().for_each(|(_, label)| label.push_str(suffix));
        self
    }

    /// How far along a value lies, from 0 to 1. One off the axis is put at its end.
    pub fn share(&self, value: f64) -> f64 {
        let [low, high] = self.range;
        let value = value.max(low).min(high);
        if self.scale == Scale::Log { (value / low).ln() / (high / low).ln() } else { (value - low) / (high - low) }
    }

    /// The value that lies `share` of the way along.
    pub fn value(&self, share: f64) -> f64 {
        let [low, high] = self.range;
        if self.scale == Scale::Log { low * (high / low).powf(share) } else { low + (high - low) * share }
    }

    /// The ticks whose labels clear each other on an axis `length` long, where each takes up `room` of it. They are
    /// evenly thinned where that suffices.
    pub fn legible(&self, length: f64, room: impl Fn(&str) -> f64) -> Vec<&(f64, String)> {
        let span =
            |(value, label): &(f64, String)| [-0.5, 0.5].map(|side| self.share(*value) * length + side * room(label));
        let spans: Vec<_> = self.ticks.iter().map(span).collect();
        let is_clear = |stride: &usize| {
            let kept = spans.iter().step_by(*stride);
            kept.clone().zip(kept.skip(1)).all(|(before, after)| before[1] <= after[0])
        };
        let is_regular = |stride: &usize| self.scale == Scale::Places || *stride <= 2 && spans.len() > 3 * stride;
        let stride = (1..=spans.len()).take_while(is_regular).find(is_clear).unwrap_or(1);
        let mut reached = f64::MIN;
        let clear = self.ticks.iter().zip(&spans).step_by(stride).filter(|(_, [start, end])| {
            let is_clear = *start >= reached;
            reached = if is_clear { *end } else { reached };
            is_clear
        });
        clear.map(|(tick, _)| tick).collect()
    }
}
