//! What a run under compute-sanitizer adds to a report.

use super::{Report, finding};
use crate::{
    base::{Error, Result},
    case::sanitizer::SanitizerTool,
    device::Fault,
    results::{finding::Finding, outcome::TestStatus},
};

/// `unplaced` is a fault that no case showed again when it ran alone.
pub(crate) fn sanitized(report: Report, tool: SanitizerTool, unplaced: Option<&Fault>) -> Report {
    match unplaced {
        Some(fault) => Report {
            place: fault.place.clone(),
            ..Report::new(TestStatus::Failed, format_args!("{tool} found a fault that no shape showed again alone"))
                .with(finding::finding_paragraphs(&[Finding::Fault(fault.clone())], &[]))
        },
        None if report.status.passes() => report.with(format_args!("{tool} reports no error")),
        None => report,
    }
}

/// The sanitizer's own error, after the test's own failure, which may be its cause or its effect.
pub(crate) fn beside_refusal(refusal: Error, report: Result<Report>) -> Error {
    let own = report.map_or_else(|error| error.to_string(), |report| report.message);
    Error { cause: format!("{own}\n\n{}", refusal.cause), ..refusal }
}
