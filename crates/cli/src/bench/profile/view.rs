//! A profile in words and tables, which the terminal and the dashboard each lay out. Nothing is escaped.

use super::record::{Breakdown, Cost, NcuSummary, NsysSummary, Output, PerStep, Profile};
use crate::output::table::{Align, TextTable};
use kernelgate_core::base::{
    text::{count, list},
    units::{Micros, Percent},
};
use std::fmt::Display;

const UNKNOWN: &str = "n/a";
/// The stored profile has the rest.
const MAX_ROWS: usize = 25;
const LONGEST_NAME: usize = 64;

/// A profile as a title, labelled facts and tables.
#[derive(Clone, Debug)]
pub struct ProfileView {
    pub title: String,
    /// Each a label and its text.
    pub facts: Vec<(&'static str, String)>,
    pub tables: Vec<TextTable>,
}

impl ProfileView {
    pub fn of(profile: &Profile) -> Self {
        let device = profile.device.as_ref().map_or(String::new(), |device| format!(" ({device})"));
        let mut view = Self { title: format!("{}{device}", profile.subject), facts: Vec::new(), tables: Vec::new() };
        profile.breakdown.iter().for_each(|breakdown| view.add_breakdown(breakdown));
        profile.nsys.iter().for_each(|systems| view.add_systems(systems));
        profile.ncu.iter().for_each(|compute| view.add_compute(compute));
        for gap in &profile.gaps {
            view.facts.push(("gap", gap.to_string()));
            view.facts.extend(gap.next.clone().map(|next| ("next", next)));
        }
        view
    }

    fn add_breakdown(&mut self, Breakdown { output, steps, wall, startup, stages, traced, notes }: &Breakdown) {
        let traced = traced.as_ref();
        let busy = traced.map(|it| format!("{} of a traced step of {}", percent(it.busy), it.wall));
        let phases = startup.iter().map(|phase| format!("{} {}", phase.name, phase.time)).collect::<Vec<_>>();
        let total = Micros(startup.iter().map(|phase| phase.time.0).sum());
        let output = match output {
            Output::Verified => "verified".to_owned(),
            Output::Unverified => "unverified: no reference ran".to_owned(),
            Output::Wrong(why) => format!("WRONG: {why}"),
        };
        self.facts.extend([
            ("output", output),
            ("wall time", format!("{wall} a step, the median of {steps}")),
            ("GPU busy", known(busy)),
            ("each step", known(traced.map(|it| per_step(&it.per_step)))),
            ("top stages", top(stages.iter().map(|stage| &stage.cost))),
            ("top kernels", known(traced.map(|it| top(&it.kernels)))),
            ("start-up", format!("{total}: {}", phases.join(", "))),
        ]);
        self.facts.extend(notes.iter().map(|note| ("note", note.clone())));
        let rows = stages.iter().map(|it| [row(&it.cost), vec![known(it.gpu.map(micros)), micros(it.host)]].concat());
        self.add_table(&["stage", "count", "median µs", "% of wall", "GPU µs", "host µs"], rows);
        if let Some(traced) = traced {
            self.add_costs("kernel", &traced.kernels);
            self.add_costs("transfer", &traced.transfers);
        }
    }

    fn add_systems(&mut self, NsysSummary { range, steps, wall, kernels, calls }: &NsysSummary) {
        let covered = match range {
            Some(range) => format!("{} named `{range}`, of {wall} at the median", count(*steps, "range")),
            None => format!("the whole export, of {wall}"),
        };
        self.facts.push(("nsys", format!("{covered}; top kernels: {}", top(kernels))));
        self.add_costs("kernel, by nsys", kernels);
        self.add_costs("call, by nsys", calls);
    }

    fn add_compute(&mut self, compute: &NcuSummary) {
        let rows = compute.kernels.iter().map(|it| {
            let shares = [it.dram_throughput, it.sm_throughput, it.occupancy, it.l1_hit_rate];
            let shares = shares.map(|share| known(share.map(|share| format!("{:.1}", share.0))));
            [&[short(&it.name), it.launches.to_string(), known(it.time.map(micros))][..], &shares].concat()
        });
        self.add_table(&["kernel, by ncu", "launches", "median µs", "DRAM %", "SM %", "occupancy %", "L1 hit %"], rows);
    }

    fn add_costs(&mut self, what: &'static str, costs: &[Cost]) {
        self.add_table(&[what, "count", "median µs", "% of wall"], costs.iter().map(row));
    }

    fn add_table(&mut self, heading: &[&'static str], mut rows: impl ExactSizeIterator<Item = Vec<String>>) {
        let mut shown: Vec<_> = rows.by_ref().take(MAX_ROWS).collect();
        if rows.len() > 0 {
            shown.push(vec![format!("and {} more, in the JSON", rows.len())]);
        }
        self.tables.extend((!shown.is_empty()).then(|| table(heading, shown)));
    }
}

/// A row for each profile of a cell, to set them side by side.
pub fn overview(profiles: &[Profile]) -> TextTable {
    let row = |profile: &Profile| {
        let (breakdown, subject) = (profile.breakdown.as_ref(), profile.subject.to_string());
        let traced = breakdown.and_then(|it| it.traced.as_ref());
        let wall = match breakdown {
            None => "not run".to_owned(),
            Some(Breakdown { output: Output::Wrong(_), .. }) => "WRONG".to_owned(),
            Some(breakdown) => micros(breakdown.wall),
        };
        let (busy, kernels) = traced.map(|it| (format!("{:.1}", it.busy.0), average(it.per_step.kernels))).unzip();
        vec![subject, wall, known(busy), known(kernels), known(traced.map(|it| average(it.per_step.synchronisations)))]
    };
    table(&["cell", "wall µs", "GPU busy %", "kernels", "synchronisations"], profiles.iter().map(row))
}

/// A table whose first column holds names, and whose other columns hold numbers.
fn table(titles: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> TextTable {
    let aligns = [Align::Left].into_iter().chain(std::iter::repeat(Align::Right));
    let mut table = TextTable::new(titles.iter().copied().zip(aligns));
    rows.into_iter().for_each(|row| table.push(row));
    table
}

/// The three that take most.
fn top<'a>(costs: impl IntoIterator<Item = &'a Cost>) -> String {
    let mut costs: Vec<_> = costs.into_iter().collect();
    costs.sort_by(|a, b| b.share.0.total_cmp(&a.share.0));
    list(costs.iter().take(3).map(|cost| format!("{} ({})", short(&cost.name), percent(cost.share))), 3)
}

fn per_step(&PerStep { kernels, copies, memsets, synchronisations, allocations }: &PerStep) -> String {
    let [kernels, copies, memsets, waits, allocations] =
        [kernels, copies, memsets, synchronisations, allocations].map(average);
    format!(
        "kernels {kernels}, copies {copies}, memsets {memsets}, synchronisations {waits}, allocations {allocations}"
    )
}

fn row(cost: &Cost) -> Vec<String> {
    vec![short(&cost.name), average(cost.count), micros(cost.median), format!("{:.1}", cost.share.0)]
}

/// A library's kernel may have a name of several lines. Its end tells it from its siblings.
fn short(name: &str) -> String {
    match name.chars().collect::<Vec<_>>() {
        letters if letters.len() <= LONGEST_NAME => name.to_owned(),
        letters => letters[..LONGEST_NAME - 21].iter().chain(&['…']).chain(&letters[letters.len() - 20..]).collect(),
    }
}

fn average(count: f64) -> String {
    if count.fract() == 0.0 { format!("{count}") } else { format!("{count:.2}") }
}

fn micros(time: Micros) -> String {
    format!("{:.2}", time.0)
}

fn percent(share: Percent) -> String {
    format!("{:.1} %", share.0)
}

fn known(value: Option<impl Display>) -> String {
    value.map_or(UNKNOWN.to_owned(), |value| value.to_string())
}
