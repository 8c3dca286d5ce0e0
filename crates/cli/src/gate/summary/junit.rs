//! The summary as one JUnit report.
//!
//! A missing result and a refusal by the audit are failing cases, so that whoever reads only this report sees them.

use super::{LatestResult, Summary, Verdict, headline};
use crate::output::escape;
use kernelgate::internal::TestStatus;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use std::time::Duration;

pub fn render(summary: &Summary) -> String {
    let error = |class: &str, line: &str, text: &str| case(class, line, failed(NonSuccessKind::Error, line, text));
    let mut cases: Vec<_> = summary.outcomes.iter().map(result).collect();
    cases.extend(summary.not_run.iter().map(|it| case(&it.package, &it.test, skipped(&it.why, ""))));
    cases.extend(summary.gaps.iter().map(|gap| error("shards", gap, "")));
    cases.extend(summary.errors.iter().map(|text| error("build", text.lines().next().unwrap_or_default(), text)));
    cases.extend((summary.verdict == Verdict::Running).then(|| error("shards", "a run is under way", "")));
    for entry in summary.changed.iter().flat_map(|report| report.objections()) {
        cases.push(case("audit", &entry.subject, failed(NonSuccessKind::Failure, "refused", &entry.to_string())));
    }
    let (mut report, mut suite) = (Report::new("kernelgate"), TestSuite::new("kernelgate"));
    suite.add_test_cases(cases);
    report.add_test_suite(suite);
    report.to_string().expect("writing to memory cannot fail")
}

fn result(outcome: &LatestResult) -> TestCase {
    let stale = outcome.out_of_date.as_ref().map(|why| format!("\n\nout of date: {why}")).unwrap_or_default();
    let text = outcome.message.clone() + &stale;
    let status = match outcome.status {
        _ if outcome.is_stale_pass() => skipped("out of date", stale.trim()),
        TestStatus::Passed | TestStatus::Warned => TestCaseStatus::success(),
        TestStatus::CouldNotRun => failed(NonSuccessKind::Error, headline(outcome), &text),
        TestStatus::Failed => failed(NonSuccessKind::Failure, headline(outcome), &text),
    };
    let device = outcome.device.as_ref().map(|device| format!(" on {device}")).unwrap_or_default();
    let mut case = case(&(outcome.package.clone() + &device), &outcome.title, status);
    case.set_time(Duration::try_from_secs_f64(outcome.seconds).unwrap_or_default());
    if outcome.status == TestStatus::Warned && !outcome.is_stale_pass() {
        case.set_system_out(escape::multiline(&text));
    }
    case
}

fn case(class: &str, name: &str, status: TestCaseStatus) -> TestCase {
    let mut case = TestCase::new(escape::multiline(name), status);
    case.set_classname(escape::multiline(class)).set_time(Duration::ZERO);
    case
}

fn failed(kind: NonSuccessKind, message: &str, text: &str) -> TestCaseStatus {
    explained(TestCaseStatus::non_success(kind), message, text)
}

fn skipped(message: &str, text: &str) -> TestCaseStatus {
    explained(TestCaseStatus::skipped(), message, text)
}

/// quick-junit lets U+FFFE and U+FFFF through, which XML cannot hold, so all text is cleaned first.
fn explained(mut status: TestCaseStatus, message: &str, text: &str) -> TestCaseStatus {
    status.set_message(escape::multiline(message)).set_description(escape::multiline(text));
    status
}
