//! Running one test under compute-sanitizer.

use crate::{
    base::{Result, paths::Package},
    case::sanitizer::Tool,
    jobs::options::Options,
    report::{self, Report},
    worker::{
        client::WorkerHandle,
        sanitizer::{LogReadPoint, Sanitizer},
    },
};

/// Starting the sanitizer takes far longer than a case. So all cases share a worker first, and only if that finds a
/// fault do they run again one at a time, to tell which of them have it.
pub fn run(
    tool: Tool,
    package: &Package,
    options: &Options,
    mut job: impl FnMut(&mut WorkerHandle) -> Result<Report>,
) -> Result<Report> {
    let worker = |reading| {
        Sanitizer::new(tool, options.device, package, reading).map(|it| WorkerHandle::new(options.device).under(it))
    };
    let mut shared = worker(LogReadPoint::AfterTheTest)?;
    let report = job(&mut shared);
    let passes = |report: &Result<Report>| report.as_ref().is_ok_and(|report| report.status.passes());
    let fault = match shared.sanitizer_findings(LogReadPoint::AfterTheTest) {
        Ok(Some(fault)) => fault,
        Ok(None) => return report.map(|report| report::sanitized(report, tool, None)),
        Err(refusal) if passes(&report) => return Err(refusal),
        // A sanitizer also complains of a worker that never reached the GPU, which is then the cause to tell.
        Err(refusal) => return Err(report::beside_refusal(refusal, report)),
    };
    let report = job(&mut worker(LogReadPoint::AfterEachCase)?);
    let unplaced = passes(&report).then_some(&fault);
    report.map(|report| report::sanitized(report, tool, unplaced))
}
