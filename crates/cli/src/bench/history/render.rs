//! Histories in the terminal, Markdown, CSV and JSON.

use super::{CaseHistory, cases::HistoryPoint};
use crate::output::{
    clock, stdout,
    table::{Align, Format, TextTable},
    text_report::TextReport,
};
use kernelgate_core::base::units::Percent;
use serde::Serialize;
use std::collections::BTreeMap;

/// The version of the JSON format.
const FORMAT: u32 = 1;
/// A trend shows this many runs.
const TREND: usize = 24;
/// Its height stands for at least this ratio, so that noise looks flat.
const MIN_RANGE: f64 = 1.1;

/// `cases` are in order of device model. With `in_full`, people get every run of every case too.
pub fn render(cases: &[CaseHistory], format: Format, in_full: bool) -> String {
    #[derive(Serialize)]
    struct Document<'a> {
        format: u32,
        cases: &'a [CaseHistory],
    }
    match format {
        Format::Json => return stdout::json_text(&Document { format: FORMAT, cases }),
        Format::Csv => return csv(cases),
        Format::Terminal | Format::Markdown => {}
    }
    let mut report = TextReport::new(format);
    for cases in cases.chunk_by(|a, b| a.device == b.device) {
        report.title(&format!("History on {}", cases[0].device));
        report.table(runs(cases));
        report.table(overview(cases));
        for case in cases.iter().filter(|_| in_full) {
            report.heading(&case.to_string());
            report.table(points(case));
        }
    }
    report.finish()
}

fn table(left: &[&str], right: &[&str], last: &str) -> TextTable {
    let (left, right) = (left.iter().map(|it| (*it, Align::Left)), right.iter().map(|it| (*it, Align::Right)));
    TextTable::new(left.chain(right).chain([(last, Align::Left)]))
}

/// Each run, with the geometric mean of what it changed on the GPU.
fn runs(cases: &[CaseHistory]) -> TextTable {
    let mut runs = BTreeMap::<_, (usize, Vec<f64>)>::new();
    let has_gpu = cases.iter().any(|case| case.arm.needs_gpu());
    for case in cases {
        for (at, point) in case.points.iter().enumerate() {
            let (times, logs) = runs.entry((point.at, &point.revision, remark(point))).or_default();
            *times += 1;
            logs.extend(case.ratio(at).filter(|_| case.arm.needs_gpu() == has_gpu).map(f64::ln));
        }
    }
    let mut text_table = table(&["run", "commit"], &["times", "mean change"], "note");
    for ((at, revision, remark), (times, logs)) in runs {
        let mean = (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp());
        text_table.push([clock::minute(at), revision.clone(), times.to_string(), change(mean), remark]);
    }
    text_table
}

fn overview(cases: &[CaseHistory]) -> TextTable {
    let mut text_table = table(&["op", "shape", "arm", "trend"], &["first", "latest"], "steps");
    for case in cases {
        let kept: Vec<_> = case.points.iter().filter(|point| !point.rejected).collect();
        let ends = [kept.first(), kept.last()].map(|point| point.map(|it| it.time.to_string()).unwrap_or_default());
        let marks = kept.last().map(|point| point.marks.join(", ")).filter(|marks| !marks.is_empty());
        let arm = marks.map_or(case.arm.to_string(), |marks| format!("{} ({marks})", case.arm));
        let names = [case.case.op.to_string(), case.case.shape.to_string(), arm, trend(&kept)];
        let steps: Vec<_> = case.steps.iter().map(ToString::to_string).collect();
        text_table.push(names.into_iter().chain(ends).chain([steps.join("; ")]));
    }
    text_table
}

fn points(case: &CaseHistory) -> TextTable {
    let mut text_table = table(&["run", "commit"], &["time", "change"], "note");
    for (at, point) in case.points.iter().enumerate() {
        let step = case.steps.iter().any(|step| step.to == at).then(|| "step".to_owned());
        let remarks: Vec<_> =
            step.into_iter().chain(point.marks.clone()).chain([remark(point)]).filter(|it| !it.is_empty()).collect();
        let (time, change) = (point.time.to_string(), change(case.ratio(at)));
        text_table.push([clock::minute(point.at), point.revision.clone(), time, change, remarks.join("; ")]);
    }
    text_table
}

fn csv(cases: &[CaseHistory]) -> String {
    let titles = "device package op shape arm at commit median_us step_percent rejected note marks";
    let mut text_table = TextTable::new(titles.split(' ').map(|title| (title, Align::Left)));
    for it in cases {
        for (at, point) in it.points.iter().enumerate() {
            let names = [&it.device as &dyn ToString, &it.package, &it.case.op, &it.case.shape, &it.arm];
            let step = it.steps.iter().find(|step| step.to == at).map(|step| step.change.0.to_string());
            let run = [
                clock::timestamp(point.at),
                point.revision.clone(),
                point.time.0.to_string(),
                step.unwrap_or_default(),
            ];
            let remarks = [point.rejected.to_string(), point.note.clone().unwrap_or_default(), point.marks.join("; ")];
            text_table.push(names.map(ToString::to_string).into_iter().chain(run).chain(remarks));
        }
    }
    text_table.csv()
}

/// A higher bar is a longer time.
fn trend(points: &[&HistoryPoint]) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let logs = points[points.len().saturating_sub(TREND)..].iter().map(|point| point.time.0.ln());
    let low = logs.clone().fold(f64::INFINITY, f64::min);
    let range = logs.clone().map(|log| log - low).fold(MIN_RANGE.ln(), f64::max);
    logs.map(|log| BARS[((log - low) / range * 7.0).round() as usize]).collect()
}

fn change(ratio: Option<f64>) -> String {
    ratio.map(|ratio| format!("{:+}", Percent::from_ratio(ratio))).unwrap_or_default()
}

fn remark(point: &HistoryPoint) -> String {
    match (point.rejected, &point.note) {
        (true, Some(note)) => format!("rejected: {note}"),
        (true, None) => "rejected".to_owned(),
        (false, note) => note.clone().unwrap_or_default(),
    }
}
