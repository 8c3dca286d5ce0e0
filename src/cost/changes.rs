//! Which lines account for a change of cost, in words.
//!
//! The baseline's source is not stored, and an edit moves lines. So the lines of the two sides are matched by what they
//! do, topic by topic: those with equal counts cancel, and the rest are paired in order.

use super::{
    comparison::CostFinding,
    counted::{CountedLaunch, CountedLine, CountedPlan, SourcePlace},
    weigh::{Bound, Loads, Scales},
    words::{Ratio, Topic, amount, number, since},
};
use crate::base::units::Percent;
use kernelgate_emulator::{Access, Metric, Totals};

/// Counts that differ by less are taken as equal, since two samples of blocks may differ.
const SAME: f64 = 0.02;
/// A ratio must change by this factor to be what a finding is about.
const TELLING: f64 = 1.1;
/// A change that moves no bound by this share of the cost is left out.
const NOTICEABLE: f64 = 0.02;
/// The same for copies and memsets, whose cost is exact.
const LEAST_WEIGHT: f64 = 0.001;
/// The most lines that are named for one topic of one launch.
const LINES_A_TOPIC: usize = 2;

/// The findings of counts that rose, and of those that fell, each by weight.
pub(super) fn find(
    old: &CountedPlan,
    new: &CountedPlan,
    pairs: &[(usize, usize)],
    scales: &Scales,
    cost: f64,
) -> (Vec<CostFinding>, Vec<CostFinding>) {
    let mut all = Vec::new();
    let weight_of_launch = |launch| scales.cost_of_step(&scales.loads(launch)) / cost;
    for (position, launch) in new.launches.iter().enumerate() {
        match pairs.iter().find(|(_, is)| *is == position) {
            Some(&(was, _)) => all.extend(LaunchPair::new(&old.launches[was], launch, scales, cost).findings()),
            None => {
                let text = format!("{} is launched, {}", launch.kernel, launches_in_all(old, new));
                all.push(finding(launch, &launch.place, "launches", text, weight_of_launch(launch)));
            }
        }
    }
    // A step that has no line in today's code is put at its first kernel.
    if let Some(first) = new.launches.first() {
        for (_, gone) in old.launches.iter().enumerate().filter(|(at, _)| pairs.iter().all(|(was, _)| was != at)) {
            let text = format!("a launch of {} is gone, {}", gone.kernel, launches_in_all(old, new));
            all.push(finding(first, &first.place, "launches", text, -weight_of_launch(gone)));
        }
        let weight = (scales.cost_of_transfers(new) - scales.cost_of_transfers(old)) / cost;
        if weight.abs() > LEAST_WEIGHT {
            all.push(finding(first, &first.place, "transfers", describe_transfers(old, new), weight));
        }
    }
    // A kernel that is launched many times is named once.
    let mut merged: Vec<CostFinding> = Vec::new();
    for finding in all {
        match merged.iter_mut().find(|other| (&other.place, &other.text) == (&finding.place, &finding.text)) {
            Some(other) => other.weight.0 += finding.weight.0,
            None => merged.push(finding),
        }
    }
    merged.sort_by(|a, b| b.weight.0.abs().total_cmp(&a.weight.0.abs()));
    let (rises, mut falls): (Vec<_>, Vec<_>) = merged.into_iter().partition(|it| it.weight.0.is_sign_positive());
    falls.iter_mut().for_each(|it| it.weight.0 = -it.weight.0);
    (rises, falls)
}

/// "making 2 launches, up from 1"
fn launches_in_all(old: &CountedPlan, new: &CountedPlan) -> String {
    let [was, is] = [old, new].map(|case| case.launches.len());
    format!("making {is} launch{}, {}", if is == 1 { "" } else { "es" }, since(was as f64, is as f64))
}

/// The change in the copies and memsets of a case: in their number, or else in their bytes.
fn describe_transfers(old: &CountedPlan, new: &CountedPlan) -> String {
    let [was, is] = [old, new].map(|case| case.transfers().count() as f64);
    if was != is {
        return format!("{} beside the kernels, {}", amount(is, "copy or memset step"), since(was, is));
    }
    let [was, is] = [old, new].map(|case| case.transfers().sum::<f64>());
    format!("copies and memsets move {}, {}", amount(is, "byte"), since(was, is))
}

pub(super) fn finding(
    launch: &CountedLaunch,
    place: &SourcePlace,
    rule: &str,
    text: String,
    weight: f64,
) -> CostFinding {
    let (place, kernel) = (place.clone(), launch.kernel.clone());
    CostFinding { place, kernel, rule: rule.to_owned(), text, weight: Percent(100.0 * weight) }
}

/// One launch of the baseline, and the one that replaces it.
struct LaunchPair<'a> {
    old: &'a CountedLaunch,
    new: &'a CountedLaunch,
    scales: &'a Scales,
    loads: [Loads; 2],
    /// That of the whole baseline.
    cost: f64,
}

impl<'a> LaunchPair<'a> {
    fn new(old: &'a CountedLaunch, new: &'a CountedLaunch, scales: &'a Scales, cost: f64) -> Self {
        Self { old, new, scales, loads: [old, new].map(|launch| scales.loads(launch)), cost }
    }

    fn findings(&self) -> Vec<CostFinding> {
        Topic::all().flat_map(|topic| self.of_topic(topic)).chain(self.of_launch()).collect()
    }

    /// The share of the cost that these changes of load account for, if they are noticeable. A rise is weighed by what
    /// undoing it would save, and a fall by what it saves.
    fn weight(&self, change: Loads) -> Option<f64> {
        let largest = change.0.into_iter().max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0);
        let higher = self.loads[usize::from(largest > 0.0)];
        let without = Loads::of(|bound| (higher.get(bound) - (change.get(bound) * largest.signum()).max(0.0)).max(0.0));
        (largest.abs() > NOTICEABLE * self.cost)
            .then(|| ((higher.joined() - without.joined()) / self.cost).copysign(largest))
    }

    /// The loads that a topic's counts make on one side. Waits and barriers take their share of its latency.
    fn loads_of(&self, side: usize, topic: Topic, totals: &Totals) -> Loads {
        let launch = [self.old, self.new][side];
        let mut loads = self.scales.traffic_loads(launch, totals);
        if matches!(topic, Topic::Waits | Topic::Barriers) {
            let latency = self.loads[side].get(Bound::Latency);
            let pauses = launch.totals[Metric::MemoryWaits] as f64 + launch.totals[Metric::Barriers] as f64 / 4.0;
            let own = totals[Metric::MemoryWaits] as f64 + totals[Metric::Barriers] as f64 / 4.0;
            loads.0[Bound::Latency as usize] = latency * own / pauses.max(1.0);
        }
        loads.0[Bound::Latency as usize] += self.scales.paused_cycles(launch, totals);
        loads
    }

    fn change(&self, topic: Topic, old: &Totals, new: &Totals) -> Loads {
        let (before, after) = (self.loads_of(0, topic, old), self.loads_of(1, topic, new));
        Loads::of(|bound| after.get(bound) - before.get(bound))
    }

    /// The weight of a change in a topic's counts. A load also moves with the grid and the occupancy, and fewer waits
    /// may be a larger part of a longer chain, so there is none unless the counts themselves moved it that way.
    fn weight_of_counts(&self, topic: Topic, old: &Totals, new: &Totals) -> Option<f64> {
        let [was, is] = [old, new].map(|totals| self.loads_of(1, topic, totals).joined());
        self.weight(self.change(topic, old, new)).filter(|weight| weight.is_sign_positive() == (is > was))
    }

    fn of_topic(&self, topic: Topic) -> Vec<CostFinding> {
        let (old, new) = differing_lines(topic, self.old, self.new);
        let [old_sum, new_sum] =
            [&old, &new].map(|lines| lines.iter().flat_map(|it| it.totals.iter()).collect::<Totals>());
        let Some(weight) = self.weight_of_counts(topic, &old_sum, &new_sum) else { return Vec::new() };
        let say = |place: &SourcePlace, old: &Totals, new: &Totals, scope: &str, weight: f64| {
            describe(topic, old, new, scope).map(|(rule, text)| finding(self.new, place, rule, text, weight))
        };
        if old.len() == new.len() && topic != Topic::Instructions {
            let of_line = |(was, is): (&CountedLine, &CountedLine)| {
                let own = self.weight_of_counts(topic, &was.totals, &is.totals).filter(|own| own * weight > 0.0)?;
                say(&is.place, &was.totals, &is.totals, "", own)
            };
            let mut found: Vec<_> = old.iter().zip(&new).filter_map(of_line).collect();
            found.sort_by(|a, b| b.weight.0.abs().total_cmp(&a.weight.0.abs()));
            found.truncate(LINES_A_TOPIC);
            if !found.is_empty() {
                return found;
            }
        }
        // The heaviest of the lines that differ stands for them all.
        let load = |line: &&CountedLine| self.loads_of(1, topic, &line.totals).joined();
        let place = new.iter().max_by(|a, b| load(a).total_cmp(&load(b))).map_or(&self.new.place, |line| &line.place);
        // Lines that were only added or only removed have no counterpart but the rest of the kernel.
        let [was, is] = [self.old, self.new].map(|launch| topic.part_of(&launch.totals));
        if (old.is_empty() && !was.is_empty()) || new.is_empty() {
            return Vec::from_iter(say(place, &was, &is, &format!(" in {}", self.new.kernel), weight));
        }
        let scope = if new.len() > 1 {
            format!(" here and on {}", amount(new.len() as f64 - 1.0, "other line"))
        } else {
            String::new()
        };
        Vec::from_iter(say(place, &old_sum, &new_sum, &scope, weight))
    }

    /// What belongs to no line: spills, occupancy and the grid.
    fn of_launch(&self) -> Vec<CostFinding> {
        let (Self { old, new, loads: [before, after], .. }, mut found) = (self, Vec::new());
        let mut say = |rule, text: String, change: Loads| {
            found.extend(self.weight(change).map(|weight| finding(new, &new.place, rule, text, weight)));
        };
        let on = |bound: Bound, cycles: f64| Loads::of(|other| if other == bound { cycles } else { 0.0 });
        let [was, is] = [old, new].map(|it| it.resources.spill_store_bytes as f64);
        if was != is {
            let change = self.change(Topic::Instructions, &old.spill_accesses(), &new.spill_accesses());
            say("spills", format!("{} spills {}, {}", new.kernel, amount(is, "byte"), since(was, is)), change);
        }
        let latency = after.get(Bound::Latency) - before.get(Bound::Latency);
        let [was, is] = [old, new].map(|it| self.scales.warps_in_flight(it));
        if was.max(is) > TELLING * was.min(is) && (is < was) == (latency > 0.0) {
            let text = format!(
                "{} keeps {} on each multiprocessor, {}{}",
                new.kernel,
                amount(is, "warp"),
                since(was, is),
                self.causes_of_occupancy()
            );
            let higher = before.get(Bound::Latency).max(after.get(Bound::Latency));
            say("occupancy", text, on(Bound::Latency, (higher * (1.0 - was.min(is) / was.max(is))).copysign(latency)));
        }
        let [was, is] = [old, new].map(|it| it.counts.blocks as f64);
        let text = format!("{} runs {}, {}", new.kernel, amount(is, "block"), since(was, is));
        say("blocks", text, on(Bound::Blocks, after.get(Bound::Blocks) - before.get(Bound::Blocks)));
        let [was, is] = [old, new].map(|it| it.counts.mean_latency.cycles);
        // Fences and sleeps lengthen the chain too, and have findings of their own.
        let pause_alike =
            [Metric::Fences, Metric::SleptNanoseconds].iter().all(|it| old.totals[*it] == new.totals[*it]);
        if pause_alike && was.max(is) > TELLING * was.min(is) && (is > was) == (latency > 0.0) {
            let text = format!(
                "the longest chain of dependent instructions in a block of {} has {}, {}",
                new.kernel,
                amount(is, "cycle"),
                since(was, is)
            );
            let [was, is] = [old, new].map(|it| self.scales.waves(it) * it.counts.mean_latency.cycles);
            say("dependencies", text, on(Bound::Latency, (is - was).abs().min(latency.abs()).copysign(latency)));
        }
        found
    }

    /// " (registers 32 -> 64)", for whichever of its causes have changed.
    fn causes_of_occupancy(&self) -> String {
        let causes = |it: &CountedLaunch| {
            [
                ("registers", it.resources.registers as f64),
                ("shared bytes", it.shared_bytes.into()),
                ("warps in a block", it.warps_per_block.into()),
                ("blocks", it.counts.blocks as f64),
            ]
        };
        let changed = causes(self.old).into_iter().zip(causes(self.new)).filter(|(was, is)| was != is);
        let changed: Vec<_> =
            changed.map(|((name, was), (_, is))| format!("{name} {} -> {}", number(was), number(is))).collect();
        format!(" ({})", changed.join("; "))
    }
}

/// The lines of each side that have the topic, with only its counts, less those that both sides have.
fn differing_lines(topic: Topic, old: &CountedLaunch, new: &CountedLaunch) -> (Vec<CountedLine>, Vec<CountedLine>) {
    let [mut old, mut new] = [old, new].map(|launch| {
        let part = |line: &CountedLine| CountedLine { place: line.place.clone(), totals: topic.part_of(&line.totals) };
        launch.lines.iter().map(part).filter(|line| !line.totals.is_empty()).collect::<Vec<_>>()
    });
    let is_close = |a: &Totals, b: &Totals| a.iter().all(|(metric, n)| n.abs_diff(b[metric]) as f64 <= SAME * n as f64);
    let is_same = |a: &CountedLine, b: &CountedLine| is_close(&a.totals, &b.totals) && is_close(&b.totals, &a.totals);
    // Lines that have stayed in their place go first, so that a twin of one is not taken for it.
    for must_stay in [true, false] {
        new.retain(|is| {
            let twin = old.iter().position(|was| (!must_stay || was.place == is.place) && is_same(was, is));
            twin.map(|at| old.remove(at)).is_none()
        });
    }
    (old, new)
}

/// The most telling difference between two counts of a topic: the name of its rule, and its words.
fn describe(topic: Topic, old: &Totals, new: &Totals, scope: &str) -> Option<(&'static str, String)> {
    let [was, is] = [old, new].map(|totals| totals[topic.amount()] as f64);
    let differs = |a: f64, b: f64| a.max(b) > TELLING * a.min(b);
    let (rule, noun) = topic.names();
    let ratios = Ratio::all(topic, old).into_iter().zip(Ratio::all(topic, new));
    let telling =
        ratios.filter(|(a, b)| was.min(is) > 0.0 && differs(a.waste(), b.waste()) && differs(a.value, b.value));
    // The change of a ratio tells more than that of the amount only if it is about as large.
    let factor = |a: f64, b: f64| a.max(b) / a.min(b);
    if let Some((a, b)) = telling.into_iter().find(|(a, b)| factor(a.waste(), b.waste()).powi(2) >= factor(was, is)) {
        return Some((b.rule, format!("{}{scope}, {}", b.phrase(), since(a.value, b.value))));
    }
    if let Topic::Access(access) = topic
        && was.min(is) > 0.0
    {
        let [a, b] = [(old, was), (new, is)].map(|(totals, n)| totals[Metric::Bytes(access)] as f64 / n);
        if differs(a, b) && differs(was, is) && (a > b) == (is > was) {
            let text = format!("{} for each {noun} of a warp{scope}, {}", amount(b, "byte"), since(a, b));
            return Some(("narrow-accesses", text));
        }
    }
    if (is - was).abs() > SAME * was {
        return Some((rule, format!("{}{scope}, {}", amount(is, &noun), since(was, is))));
    }
    let (metric, what) = match topic {
        Topic::Access(Access::GlobalAtomic) => (Metric::ContendedUpdates, "in a row to each line of memory"),
        Topic::Access(Access::GlobalLoad | Access::TextureLoad) => (Metric::L1Misses, "read from L2"),
        _ => (Metric::DramSectors, "moved through DRAM"),
    };
    let ([was, is], unit) =
        ([old, new].map(|it| it[metric] as f64), if metric == Metric::ContendedUpdates { "update" } else { "sector" });
    (was != is).then(|| ("traffic", format!("{} {what}{scope}, {}", amount(is, unit), since(was, is))))
}
