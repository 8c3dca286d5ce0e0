//! One case's calibration, as text.

use super::rates::Rates;
use kernelgate::internal::{Candidate, GpuConditions, table};
use kernelgate_core::base::units::Percent;
use serde::Serialize;
use std::fmt;

/// The result of calibrating one case.
#[derive(Serialize)]
pub struct CaseCalibration {
    pub package: String,
    pub test: String,
    /// Why there are no series.
    pub not_run: Option<String>,
    /// Equal code comes first.
    pub series: Vec<Rates>,
    pub searched: bool,
    pub least_budget: Option<Percent>,
}

impl CaseCalibration {
    /// Whether equal code always passed at the case's budget.
    pub fn holds_its_budget(&self) -> bool {
        self.series.first().is_none_or(|equal| equal.passed == equal.runs)
    }

    fn remarks(&self, equal: &Rates) -> Vec<String> {
        let mut remarks = Vec::new();
        match (self.searched, self.least_budget) {
            (_, Some(least)) => remarks.push(format!("least budget: {least}")),
            (true, None) => remarks.push("least budget: none that was tried holds".to_owned()),
            (false, None) => {}
        }
        let runs = || equal.processes.iter().flat_map(|process| &process.runs);
        if let Some(run) = runs().find(|run| run.effective_budget > equal.budget) {
            remarks.push(format!("note: perf.floor-microseconds raises its budget to {}", run.effective_budget));
        }
        if let Some([fast, slow]) = equal.range_of_processes().filter(|[fast, slow]| slow.0 > 1.02 * fast.0) {
            remarks.push(format!("note: its time differs between processes, from {fast} to {slow}"));
        }
        let two_modes = runs().filter(|run| run.two_modes).count();
        if 2 * two_modes > equal.runs {
            remarks.push(format!("note: its timings had two modes in {two_modes} of {} runs", equal.runs));
        }
        let mut gpu = GpuConditions::default();
        equal.processes.iter().filter_map(|process| process.gpu_conditions.clone()).for_each(|seen| gpu.merge(seen));
        remarks.extend((!gpu.is_quiet()).then(|| format!("note: the GPU was {gpu}")));
        if !self.holds_its_budget() {
            remarks.push("next: raise its budget, or time it on a quieter GPU".to_owned());
        }
        remarks
    }
}

fn row(rates: &Rates) -> [String; 6] {
    let (name, outcome) = match &rates.candidate {
        Candidate::Equal => ("equal".to_owned(), "false alarms"),
        Candidate::Slower(by) => (format!("{} slower", rates.injected.unwrap_or(*by)), "caught"),
        Candidate::At(shape) => (shape.to_string(), "regressed"),
    };
    [
        name,
        rates.budget.to_string(),
        format!("{} of {} {outcome}", rates.regressed, rates.runs),
        rates.inconclusive.to_string(),
        match rates.candidate {
            Candidate::Equal => format!("±{}", rates.rms_change),
            _ => format!("{:+}", rates.change),
        },
        rates.measuring_time.to_string(),
    ]
}

impl fmt::Display for CaseCalibration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(equal) = self.series.first() else {
            return writeln!(f, "{}: not run: {}", self.test, self.not_run.as_deref().unwrap_or_default());
        };
        let head = ["code", "budget", "verdicts", "inconclusive", "read as", "a verdict takes"].map(str::to_owned);
        let rows = table(std::iter::once(head).chain(self.series.iter().map(row)));
        writeln!(f, "{} takes {}\n{rows}", self.test, equal.baseline)?;
        self.remarks(equal).iter().try_for_each(|remark| writeln!(f, "   {remark}"))
    }
}
