//! The measured times, in the formats of two services that chart them.

use super::Summary;
use kernelgate::internal::Verdict;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// A time and its interval, in microseconds.
struct Time<'a> {
    value: f64,
    low: f64,
    high: f64,
    verdict: &'a Verdict,
}

/// By package, test and device. A test that was not timed, as an unchanged one is not, has no entry.
fn times(summary: &Summary) -> BTreeMap<String, Time<'_>> {
    let timed = summary.outcomes.iter().filter_map(|outcome| {
        let verdict = outcome.verdict.as_deref().filter(|_| outcome.out_of_date.is_none())?;
        let (value, low, high) = match (verdict.paired(), &verdict.alone) {
            (Some(paired), _) => {
                let at = |change: f64| paired.candidate.0 * (1.0 + change) / (1.0 + paired.change.fraction());
                (paired.candidate.0, at(paired.interval.low.fraction()), at(paired.interval.high.fraction()))
            }
            (None, Some((alone, _))) => (alone.time.0, alone.interval.low.0, alone.interval.high.0),
            (None, None) => return None,
        };
        let name = format!("{}::{} on {}", outcome.package, outcome.title, outcome.device.as_deref()?);
        Some((name, Time { value, low, high, verdict }))
    });
    timed.collect()
}

/// The Bencher Metric Format, whose `latency` is in nanoseconds.
pub fn bencher(summary: &Summary) -> Value {
    let entry = |Time { value, low, high, .. }| json!({"latency": {"value": value * 1e3, "lower_value": low * 1e3, "upper_value": high * 1e3}});
    times(summary).into_iter().map(|(name, time)| (name, entry(time))).collect()
}

/// For github-action-benchmark's `customSmallerIsBetter`. It refuses an empty list, so one entry then says so.
pub fn benchmark_action(summary: &Summary) -> Value {
    let entry = |(name, Time { value, low, high, verdict })| {
        let range = format!("± {:.3}", (high - low) / 2.0);
        json!({"name": name, "unit": "µs", "value": value, "range": range, "extra": verdict.summary()})
    };
    match times(summary) {
        none if none.is_empty() => json!([{"name": "nothing was timed", "unit": "timed tests", "value": 0}]),
        times => times.into_iter().map(entry).collect(),
    }
}
