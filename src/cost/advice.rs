//! What could be cheaper in one launch, with no baseline to compare with. Advice never fails a test.

use super::{
    changes::finding,
    comparison::CostFinding,
    counted::{CountedLaunch, CountedLine},
    weigh::{Loads, Scales},
    words::{Ratio, Topic, amount, number},
};
use kernelgate_emulator::{Access, Metric, Pipe};

/// A line is named when it takes this many times what it must.
const WASTEFUL: f64 = 1.5;
/// Waste that moves no bound by this share of the launch's cost is left out.
const NOTICEABLE: f64 = 0.05;

/// The launch's findings, by weight.
pub(super) fn find(launch: &CountedLaunch, scales: &Scales) -> Vec<CostFinding> {
    let all = scales.loads(launch);
    // The share of the cost that would go with this share of some loads.
    let weight = |own: Loads, share: f64| {
        let without = Loads::of(|bound| all.get(bound) - share * own.get(bound));
        (share * own.joined() > NOTICEABLE * all.joined()).then(|| 1.0 - without.joined() / all.joined())
    };
    let of_topic = |line: &CountedLine, topic: Topic| {
        let totals = topic.part_of(&line.totals);
        let (rule, text, share) = waste(launch, line, topic)?;
        let weight = weight(scales.traffic_loads(launch, &totals), share)?;
        Some(finding(launch, &line.place, rule, text, weight))
    };
    let lines = launch.lines.iter().flat_map(|line| Topic::all().filter_map(move |topic| of_topic(line, topic)));
    let spills = weight(scales.traffic_loads(launch, &launch.spill_accesses()), 1.0).map(|weight| {
        let text = format!("{} spills {}", launch.kernel, amount(launch.resources.spill_store_bytes as f64, "byte"));
        finding(launch, &launch.place, "spills", text, weight)
    });
    let mut found: Vec<_> = lines.chain(spills).collect();
    found.sort_by(|a, b| b.weight.0.total_cmp(&a.weight.0));
    found
}

/// A request that reaches into one more line than it must, or in which two lanes meet by chance, is not worth a word.
fn is_wasteful(ratio: &Ratio) -> bool {
    ratio.waste() >= WASTEFUL && (ratio.rule == "bank-conflicts" || (ratio.value - ratio.best).abs() >= 2.0)
}

/// The rule that a line breaks, its words, and the share of the topic's counts that need not be.
fn waste(launch: &CountedLaunch, line: &CountedLine, topic: Topic) -> Option<(&'static str, String, f64)> {
    let (times, (rule, noun)) = (line.totals[topic.amount()] as f64, topic.names());
    let for_each_warp = format!("{} for each warp", amount(times / launch.warps(), &noun));
    match topic {
        _ if times == 0.0 => None,
        Topic::Access(Access::LocalLoad | Access::LocalStore) => {
            Some((rule, format!("{for_each_warp}: an array whose index is not constant lies in local memory"), 1.0))
        }
        Topic::RuntimeCalls => Some((rule, format!("{}, and each waits its turn", amount(times, &noun)), 1.0)),
        // A kernel that is written in f64 converts nothing.
        Topic::Pipe(Pipe::Double) if line.totals[Metric::Operations(Pipe::Special)] > 0 => Some((
            rule,
            format!("{for_each_warp}; if that is not meant, look for a literal such as 0.5 with no f"),
            1.0,
        )),
        _ => {
            let ratio = Ratio::all(topic, &line.totals).into_iter().find(is_wasteful)?;
            let best = if ratio.value > ratio.best {
                format!(", where {} would do", number(ratio.best))
            } else {
                String::new()
            };
            Some((ratio.rule, format!("{}{best}", ratio.phrase()), 1.0 - 1.0 / ratio.waste()))
        }
    }
}
