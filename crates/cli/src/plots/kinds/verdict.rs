//! The samples behind a verdict: the baseline's, its control's and the candidate's.

use super::{GUIDE, signed, subtitle};
use crate::plots::{
    Entry, Figure, Kind,
    canvas::{Canvas, Colour, Pen, Rect, Role},
    chart::{Axis, Page, Style, Swatch, extent, number},
    entry::LazyPlot,
};
use kernelgate::internal::{PairedTiming, Verdict};
use kernelgate_core::base::text;

/// In the order of a round, and from the top.
const ARMS: [(&str, Style); 3] =
    [("old", Style::nth(0)), ("old again (control)", Style::nth(2)), ("new", Style::nth(1))];

/// `None` where the verdict kept no samples, as for unchanged code.
pub fn verdict(verdict: &Verdict, device: Option<&str>) -> Option<Figure> {
    lazy_plot(verdict, device).map(|lazy_plot| lazy_plot.draw())
}

pub fn lazy_plot<'a>(verdict: &'a Verdict, device: Option<&'a str>) -> Option<LazyPlot<'a>> {
    let is_time = |time: &f64| (1e-9..1e15).contains(time);
    let paired = verdict.paired()?;
    let rounds: Vec<_> =
        paired.samples.iter().map(|round| round.map(|time| time.0)).filter(|round| round.iter().all(is_time)).collect();
    rounds.first()?;
    let case = &verdict.case;
    let alt = format!("Histograms of the old and new times of {case}; {}.", verdict.summary());
    let id = ["verdict", &case.op.to_string(), &case.shape.to_string()];
    let entry = Entry::new(Kind::Verdict, Some(&case.op.name), &id, format!("{case}: {}", verdict.perf_outcome), alt);
    let timer = verdict.timer.map(|timer| format!("timed by {timer}")).unwrap_or_default();
    let setting = subtitle(&[device.unwrap_or_default(), &text::count(rounds.len(), "round"), &timer]);
    Some(LazyPlot::new(entry, move |entry| draw(Page::new(&entry.title, &setting), paired, &rounds)))
}

fn draw(mut page: Page, paired: &PairedTiming, rounds: &[[f64; 3]]) -> Canvas {
    let (unit, micros) = number::time_unit(paired.baseline.0.min(paired.candidate.0));
    let arms = [0, 1, 2].map(|arm| {
        let mut times: Vec<_> = rounds.iter().map(|round| round[arm] / micros).collect();
        times.sort_by(f64::total_cmp);
        times
    });
    let estimates = [paired.baseline, paired.control_time, paired.candidate];
    // The change is measured from the two old arms together, and so is the budget.
    let limit =
        paired.candidate.0 / (1.0 + paired.change.fraction()) * (1.0 + paired.effective_budget.fraction()) / micros;
    let marked = estimates.map(|time| time.0 / micros).into_iter().chain([limit]).filter(|time| *time > 0.0);
    let x = Axis::around(
        format!("Time of one sample ({unit})"),
        extent(arms.iter().flat_map(|times| bulk(times)).chain(marked)),
    );
    let edges = edges(&x, &arms);
    let counts = arms.each_ref().map(|times| {
        let below: Vec<_> = edges.iter().map(|edge| times.partition_point(|time| time < edge)).collect();
        Vec::from_iter(below.windows(2).map(|pair| pair[1] - pair[0]))
    });
    let share = |count: usize| 100.0 * count as f64 / rounds.len() as f64;
    let tallest = share(counts.iter().flatten().copied().max().unwrap_or(0));
    let (y, lane) = lanes(tallest);
    let frame = page.plot(x, y);

    let mut keys = Vec::new();
    for (arm, (name, style)) in ARMS.into_iter().enumerate() {
        let floor = (2 - arm) as f64 * lane;
        for (count, sides) in counts[arm].iter().zip(edges.windows(2)).filter(|(count, _)| **count > 0) {
            let ([left, top], [right, bottom]) =
                (frame.point(sides[0], floor + share(*count)), frame.point(sides[1], floor));
            page.canvas.fill(Role::Bar, Rect { left, top, right, bottom }, style.colour(), 0.55);
        }
        page.canvas.line(Role::Frame, frame.level(floor), Pen::solid(Colour::SLATE, 0.8));
        style.mark(&mut page.canvas, Role::Marker, frame.point(estimates[arm].0 / micros, floor + 0.89 * lane), 4.2);
        keys.push((Swatch::Marker(style), format!("{name}, {}", estimates[arm])));
    }
    page.canvas.line(Role::Guide, frame.upright(limit), GUIDE);
    keys.push((Swatch::Line(GUIDE), format!("budget, {:+}", paired.effective_budget)));
    page.legend(&keys);

    let (change, interval, control) = (signed(paired.change), signed(paired.interval), signed(paired.control));
    let finding = format!("Markers show the estimates. Change {change} (99 % interval {interval}); control {control}.");
    let beyond = 3 * rounds.len() - counts.iter().flatten().sum::<usize>();
    let [_, slowest] = extent(rounds.iter().flatten().map(|time| time / micros));
    let outliers = format!(
        "Off the axis: {}. The slowest took {} {unit}.",
        text::count(beyond, "sample"),
        number::rounded(slowest)
    );
    page.finish([finding].into_iter().chain((beyond > 0).then_some(outliers)))
}

/// An axis that starts from zero again for each arm, and the height of one lane on it.
fn lanes(tallest: f64) -> (Axis, f64) {
    let lane = 1.3 * tallest.max(1.0);
    let step = [50.0, 20.0, 10.0, 5.0, 2.0].into_iter().find(|step| 1.9 * step <= tallest).unwrap_or(1.0);
    let shares = || (0..).map(|count| f64::from(count) * step).take_while(|share| *share <= (0.82 * lane).min(100.0));
    let ticks = (0..3).flat_map(|arm| shares().map(move |share| (f64::from(arm) * lane + share, share.to_string())));
    (Axis { ticks: ticks.collect(), ..Axis::linear("Share of each arm's samples (%)", [0.0, 3.0 * lane]) }, lane)
}

/// The least and greatest of sorted times, less the few that an interruption put far from the rest.
fn bulk(times: &[f64]) -> [f64; 2] {
    let tail = times.len() / 10;
    let (low, high) = (times[tail], times[times.len() - 1 - tail]);
    let reach = (2.0 * (high - low)).max(0.01 * high);
    extent(times.iter().copied().filter(|time| (low - reach..=high + reach).contains(time)))
}

/// The edges of the histogram's bins. Times from a coarse timer get whole ticks to a bin, or some bins would catch more
/// ticks than others.
fn edges(axis: &Axis, arms: &[Vec<f64>; 3]) -> Vec<f64> {
    let [low, high] = axis.range;
    let [_, widest] =
        extent(arms.iter().map(|times| bulk(times)).map(|[least, most]| axis.share(most) - axis.share(least)));
    let bins = (1.5 * (arms[0].len() as f64).sqrt() / widest).clamp(20.0, 110.0).round();
    let gaps = arms.iter().flat_map(|times| times.windows(2)).map(|pair| pair[1] - pair[0]);
    let [tick, _] = extent(gaps.filter(|gap| *gap > 1e-9 * high).chain([(high - low) / bins]));
    if Axis::needs_log(axis.range) {
        return (0..=bins as u32).map(|edge| axis.value(f64::from(edge) / bins)).collect();
    }
    let width = ((high - low) / bins / tick).round() * tick;
    let start = arms[0][0] - tick / 2.0;
    let steps = ((low - start) / width).floor() as i64..=((high - start) / width).ceil() as i64;
    steps.map(|step| start + step as f64 * width).collect()
}
