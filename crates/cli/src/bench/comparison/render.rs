//! A comparison in the terminal, Markdown, CSV and JSON.

use super::{Comparison, Pair, PairOutcome};
use crate::output::{
    stdout,
    table::{Align, Format, TextTable},
    text_report::TextReport,
};
use kernelgate_core::{base::text::count, plan::sweep::ArmId};

/// People get this many lines of each table, unless they ask for all.
const USUAL_LINES: usize = 40;

impl Comparison {
    /// CSV and JSON always hold everything.
    pub fn render(&self, format: Format, all: bool) -> String {
        match format {
            Format::Json => stdout::json_text(self),
            Format::Csv => self.csv(),
            _ => self.for_people(TextReport::new(format), if all { usize::MAX } else { USUAL_LINES }),
        }
    }

    fn for_people(&self, mut report: TextReport, most: usize) -> String {
        let [a, b] = &self.sides;
        report.title(&format!("{b} against {a}"));
        report.items(self.warnings.iter().map(|warning| format!("warning: {warning}")));
        let ranked = self.ranked();
        let mut text_table = self.headed(&[("op", Align::Left), ("shape", Align::Left), ("arm", Align::Left)]);
        for pair in ranked.iter().take(most) {
            let case = pair.cell.case();
            let names = [case.op.to_string(), case.shape.to_string(), arms(&pair.arms)];
            let noise = if pair.few_samples { String::new() } else { format!("±{}", pair.margin) };
            let figures = [format!("{:+}", pair.change), noise, pair.finding.to_string()];
            let times = pair.times.map(|time| time.to_string());
            text_table.push(names.into_iter().chain(times).chain(figures).chain([pair.remarks().join("; ")]));
        }
        report.table(text_table);
        if let Some(rest) = ranked.get(most..).filter(|rest| !rest.is_empty()) {
            let changed = rest.iter().filter(|pair| pair.finding != PairOutcome::Same).count();
            report.line(&format!("{} more, of which {changed} changed; --all lists them", rest.len()));
        }
        self.left_out_for_people(&mut report, most);
        report.heading(&format!("In all, with changes up to {} counted as none", self.threshold));
        report.table(self.summary());
        let lone = self.sides.iter().zip(self.unmatched).filter(|(_, rows)| *rows > 0);
        report.items(lone.map(|(side, rows)| format!("no partner for {} of {side}", count(rows, "row"))));
        report.finish()
    }

    fn headed(&self, names: &[(&str, Align)]) -> TextTable {
        let figures = [&*self.sides[0], &self.sides[1], "change", "noise"].map(|title| (title, Align::Right));
        TextTable::new(names.iter().copied().chain(figures).chain([("finding", Align::Left), ("remarks", Align::Left)]))
    }

    fn left_out_for_people(&self, report: &mut TextReport, most: usize) {
        if self.left_out.is_empty() {
            return;
        }
        report.heading("Left out");
        let mut text_table = TextTable::new(["in", "op", "shape", "arm", "reason"].map(|title| (title, Align::Left)));
        for row in self.worst_left_out().into_iter().take(most) {
            let (side, case) = (self.sides[row.side].clone(), row.cell.case());
            let reason = row.reason.split_whitespace().collect::<Vec<_>>().join(" ");
            text_table.push([side, case.op.to_string(), case.shape.to_string(), row.arm.to_string(), reason]);
        }
        report.table(text_table);
        if self.left_out.len() > most {
            report.line(&format!("{} more; --all lists them", self.left_out.len() - most));
        }
    }

    fn summary(&self) -> TextTable {
        let figures = ["cells", "slower", "faster", "mean change"].map(|title| (title, Align::Right));
        let mut text_table = TextTable::new([("arm", Align::Left)].into_iter().chain(figures));
        for it in &self.summaries {
            let counts = [it.pairs, it.slower, it.faster].map(|count| count.to_string());
            text_table.push([arms(&it.arms)].into_iter().chain(counts).chain([format!("{:+}", it.change)]));
        }
        text_table
    }

    fn csv(&self) -> String {
        let titles =
            "package op shape arm_a arm_b a_us b_us change_percent noise_percent finding control_percent remarks";
        let mut text_table = TextTable::new(titles.split(' ').map(|title| (title, Align::Left)));
        let names = |cell: &super::CellId| {
            [cell.package().to_owned(), cell.case().op.to_string(), cell.case().shape.to_string()].into_iter()
        };
        for pair @ Pair { times: [a, b], change, margin, .. } in &self.pairs {
            let noise = if pair.few_samples { String::new() } else { margin.0.to_string() };
            let figures = [a.0.to_string(), b.0.to_string(), change.0.to_string(), noise];
            let control = pair.control.map(|control| control.0.to_string()).unwrap_or_default();
            let rest = [pair.finding.to_string(), control, pair.remarks().join("; ")];
            text_table.push(names(&pair.cell).chain(pair.arms.iter().map(ArmId::to_string)).chain(figures).chain(rest));
        }
        for row in &self.left_out {
            let mut cells = vec![String::new(); 9];
            (cells[row.side], cells[6], cells[8]) = (row.arm.to_string(), "left out".to_owned(), row.reason.clone());
            text_table.push(names(&row.cell).chain(cells));
        }
        text_table.csv()
    }
}

fn arms([a, b]: &[ArmId; 2]) -> String {
    if a == b { a.to_string() } else { format!("{a} -> {b}") }
}
