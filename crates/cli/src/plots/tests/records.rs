//! Figures of a history and of a verdict.

use super::{
    reader::{bounds, points},
    rows::DEVICE,
};
use crate::{
    bench::history::{
        CaseHistory,
        cases::{ChangePoint, HistoryPoint},
    },
    plots::{self, canvas::Role},
};
use kernelgate::internal::{Interval, PairedTiming, PerfOutcome, Timer, TimingOutcome, Verdict, for_tests::Estimator};
use kernelgate_core::{
    base::{
        Digest,
        units::{Micros, Percent},
    },
    plan::{CaseId, OpId, sweep::ArmId},
};

fn case() -> CaseId {
    CaseId { op: OpId { name: "softmax".into(), dtype: None }, shape: "rows=4096 cols=1024".parse().unwrap() }
}

/// Roughly normal, with a deviation of 1.
fn noise(index: usize) -> f64 {
    Digest::of(&index.to_le_bytes()).as_ref()[..12].iter().map(|byte| f64::from(*byte) / 255.0).sum::<f64>() - 6.0
}

fn history(times: impl IntoIterator<Item = f64>, steps: &[usize]) -> CaseHistory {
    let point = |(run, time): (usize, f64)| {
        let revision = format!("{:.7}", Digest::of(&[run as u8]).short());
        HistoryPoint {
            at: 1_700_000_000 + 86_400 * run as u64,
            revision,
            time: Micros(time),
            error: 0.005,
            rejected: false,
            note: None,
            marks: Vec::new(),
        }
    };
    let points: Vec<_> = times.into_iter().enumerate().map(point).collect();
    let step = |&to: &usize| {
        let (before, after) = (&points[to - 1], &points[to]);
        let (change, cause) =
            (Percent::from_ratio(after.time.0 / before.time.0), format!("{}..{}", before.revision, after.revision));
        ChangePoint { from: to - 1, to, change, confirmed: to + 1 < points.len(), cause }
    };
    let steps = steps.iter().map(step).collect();
    CaseHistory { device: DEVICE.into(), package: "demo".into(), case: case(), arm: ArmId::Resident, points, steps }
}

#[test]
fn a_history_marks_its_steps_and_keeps_rejected_ideas_off_its_line() {
    let mut case = history([2000.0, 2600.0, 2000.0, 2200.0, 2200.0, 1650.0], &[3, 5]);
    (case.points[1].rejected, case.points[1].note) = (true, Some("two rows a block".into()));
    let figure = plots::history(&case);
    assert_eq!(Vec::from_iter(figure.traces(Role::Line)[0].iter().map(|[_, y]| *y)), [2.0, 2.0, 2.2, 2.2, 1.65]);
    assert_eq!(figure.texts(Role::XTick), Vec::from_iter(case.points.iter().map(|point| &point.revision)));
    assert_eq!(figure.read(bounds(figure.forms(Role::Marker).next().unwrap()).centre())[1], 2.6);
    assert_eq!(
        (figure.texts(Role::AxisTitle)[1], figure.texts(Role::Value)),
        ("Time (ms)", vec!["−25.00 %", "+10.00 %"])
    );
    let [x, y] = points(figure.forms(Role::Guide).last().unwrap())[0];
    assert!(figure.place([x - 1.0, y]).starts_with(&case.points[2].revision));
    assert!(figure.place([x + 1.0, y]).starts_with(&case.points[3].revision));
    assert!(figure.texts(Role::Note).last().unwrap().ends_with(", rejected: two rows a block"));
    figure.assert_legible("history");

    plots::history(&history([5.0], &[])).assert_legible("history-of-one");
    let times = (0..400).map(|run| 80.0 + 5.0 * (run / 25 % 3) as f64 + 0.4 * noise(run));
    let mut long = history(times, &Vec::from_iter((25..400).step_by(25)));
    long.points.iter_mut().for_each(|point| (point.at, point.note) = (u64::MAX, Some("<b>long</b> ".repeat(60))));
    plots::history(&long).assert_legible("history-of-many");
}

fn verdict(old: f64, new: f64, rounds: usize, sample: impl Fn(f64, usize) -> f64) -> Verdict {
    let round = |round: usize| [(old, 0), (old, 1), (new, 2)].map(|(time, arm)| Micros(sample(time, 3 * round + arm)));
    let change = Percent::from_ratio(new / old);
    let paired = PairedTiming {
        finding: TimingOutcome::Over,
        baseline: Micros(old),
        control_time: Micros(old),
        candidate: Micros(new),
        change,
        interval: Interval { low: Percent(change.0 - 0.3), high: Percent(change.0 + 0.3) },
        control: Percent(0.0),
        effective_budget: Percent(2.0),
        rounds,
        void_rounds: 0,
        discarded: 0,
        estimator: Estimator::Minimum,
        two_modes: false,
        measuring_time: Micros(1.0),
        samples: (0..rounds).map(round).collect(),
    };
    let blank = Verdict::new(&case(), Percent(2.0), None);
    Verdict { perf_outcome: PerfOutcome::Regressed, measurements: vec![paired], timer: Some(Timer::Cupti), ..blank }
}

#[test]
fn a_verdict_shows_old_and_new_samples_either_side_of_the_budget() {
    let draw = |verdict: Verdict| plots::verdict(&verdict, Some(DEVICE));
    let interrupted = draw(verdict(100.0, 105.0, 50, |time, index| if index == 2 { 900.0 } else { time })).unwrap();
    let bars: Vec<_> = interrupted.forms(Role::Bar).map(bounds).collect();
    assert_eq!(bars.len(), 3);
    for (bar, time) in bars.iter().zip([100.0, 100.0, 105.0]) {
        assert!((interrupted.read([bar.left, 0.0])[0]..=interrupted.read([bar.right, 0.0])[0]).contains(&time));
    }
    assert!(interrupted.place([0.0, bars[0].top]).ends_with("/100") && bars[0].bottom < bars[2].top);
    assert!((bars[2].height() / bars[0].height() - 0.98).abs() < 1e-9);
    assert_eq!(interrupted.traces(Role::Guide)[0][0][0], 102.0);
    assert_eq!(interrupted.texts(Role::Note).last().unwrap(), &"Off the axis: 1 sample. The slowest took 900 µs.");
    interrupted.assert_legible("verdict-interrupted");
    assert!(draw(verdict(1.0, 1.0, 0, |time, _| time)).is_none());
    assert!(draw(verdict(1.0, 1.0, 6, |_, _| 0.0)).is_none());

    let noisy = |time: f64, index| time * (1.0 + 0.01 * noise(index));
    draw(verdict(84.0, 87.0, 300, noisy)).unwrap().assert_legible("verdict");
    draw(verdict(84.0, 84.2, 24, noisy)).unwrap().assert_legible("verdict-close");
    draw(verdict(84.0, 9000.0, 24, noisy)).unwrap().assert_legible("verdict-far");
    draw(verdict(84.0, 84.0, 1, noisy)).unwrap().assert_legible("verdict-of-one");
    let ticked = |time: f64, index| (noisy(time, index) / 0.032).round() * 0.032;
    draw(verdict(1.7, 1.75, 200, ticked)).unwrap().assert_legible("verdict-ticked");
}
