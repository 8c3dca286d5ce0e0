//! Running one test under compute-sanitizer.

use crate::{
    base::{Error, Result},
    case::sanitizer::SanitizerTool,
    project::paths::Package,
    report::{self, Report},
    worker::{
        client::WorkerHandle,
        sanitizer::{LogReadPoint, Sanitizer},
    },
};

/// Runs `job` on workers that are like `plain`, but under the sanitizer.
///
/// Starting the sanitizer takes far longer than a case. So all cases share a worker first, and only if that finds a
/// fault do they run again one at a time, to tell which of them have it.
pub(crate) fn run(
    tool: SanitizerTool,
    package: &Package,
    plain: &WorkerHandle,
    mut job: impl FnMut(&mut WorkerHandle) -> Result<Report>,
) -> Result<Report> {
    let worker = |read_point| {
        let sanitizer = Sanitizer::new(tool, plain.choice(), package, read_point)?;
        Ok::<_, Error>(plain.sibling(plain.choice()).under(sanitizer))
    };
    let mut shared = worker(LogReadPoint::AfterTheTest)?;
    let report = job(&mut shared);
    let passes = |report: &Result<Report>| report.as_ref().is_ok_and(|report| report.status.passes());
    let fault = match shared.sanitizer_findings(LogReadPoint::AfterTheTest) {
        Ok(Some(fault)) => fault,
        Ok(None) => return report.map(|report| report::sanitized(report, tool, None)),
        Err(refusal) if passes(&report) => return Err(refusal),
        // A sanitizer also fails if its worker never reached the GPU. The test's own error then gives the cause.
        Err(refusal) => return Err(report::beside_refusal(refusal, report)),
    };
    let report = job(&mut worker(LogReadPoint::AfterEachCase)?);
    let unplaced = passes(&report).then_some(&fault);
    report.map(|report| report::sanitized(report, tool, unplaced))
}
