//! Turns what went wrong in host code with no GPU into a fault of the code, or into the reason why it cannot run.

use super::{hosted::lock, last_printed, needs_gpu};
use crate::{
    base::{Error, ErrorKind},
    compile::VendorLibrary,
    device::{Fault, FaultKind, waivers},
    op::host_code::HostCode,
};
use kernelgate_driver::{Driver, Problem, ProblemKind, Recording, Severity};
use kernelgate_emulator as ptx;
use std::sync::Mutex;

/// Why host code did not end well.
pub(super) enum Failure {
    Fault(Fault),
    /// It could not be run, which is never a pass.
    Error(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl Failure {
    pub(super) fn into_error(self) -> Error {
        match self {
            Self::Fault(fault) => Error::new(ErrorKind::Host, fault.detail),
            Self::Error(error) => error,
        }
    }
}

/// Runs host code by way of `body`, and waits for all its work. Gives the first thing that went wrong, and what it did.
pub(super) fn watched<T>(
    driver: &Mutex<Driver>,
    code: &HostCode,
    body: impl FnOnce() -> Result<T, Error>,
) -> (Result<T, Failure>, Recording) {
    lock(driver).start_recording();
    let ended = body();
    let problems = lock(driver).finish();
    let recording = lock(driver).take_recording();
    let failure = failure(code, problems, ended.as_ref().err(), &recording);
    (failure.map_or_else(|| Ok(ended?), Err), recording)
}

/// The first cause among the stand-in's problems and the error that the code `ended` with, which is often their echo.
fn failure(code: &HostCode, problems: Vec<Problem>, ended: Option<&Error>, recording: &Recording) -> Option<Failure> {
    let (warnings, mut problems): (Vec<_>, Vec<_>) =
        problems.into_iter().partition(|it| it.kind.severity() == Severity::Warning);
    // Code that gives up may reset the device or leave a capture open, and its own reason says more.
    problems.retain(|problem| problem.kind != ProblemKind::Misuse || ended.is_none());
    if !problems.is_empty() {
        let problem = problems.remove(0);
        return Some(match problem.kind.severity() {
            Severity::Fault => Failure::Fault(fault(code, problem)),
            _ => Failure::Error(refusal(code, problem)),
        });
    }
    let refused_launch = warnings.iter().find(|problem| problem.kind == ProblemKind::LaunchError);
    let Some(error) = ended else {
        // Code that reads a launch's error and goes on may have a fallback, and its results are compared.
        refused_launch.iter().for_each(|problem| eprintln!("warning: {problem}"));
        return None;
    };
    if error.kind != ErrorKind::Host {
        return Some(Failure::Error(error.clone()));
    }
    if let Some(library) = missing_library(&error.cause) {
        let cause =
            format!("the host code `{}` needs {}, which runs only on a GPU\n{}", code.name, library.title, error.cause);
        return Some(Failure::Error(needs_gpu(cause)));
    }
    let detail = match refused_launch {
        Some(problem) => format!("{}\n{problem}", error.cause),
        None => format!("{error}{}", last_printed(&recording.printed)),
    };
    Some(Failure::Fault(Fault { kind: FaultKind::Host, kernel: code.name.clone(), detail, place: None }))
}

fn fault(code: &HostCode, problem: Problem) -> Fault {
    let in_kernel = problem.fault.as_deref();
    let line = in_kernel.and_then(|fault| fault.site.as_ref()?.location.source.as_ref());
    // Only the problem's waiver has an allocation's real name.
    let after =
        in_kernel.map(|fault| format!("{}{}", waivers::offer(problem.waiver.clone()), last_printed(&fault.printed)));
    let is_endless =
        |fault: &ptx::Fault| matches!(fault.kind, ptx::FaultKind::EndlessLoop { .. } | ptx::FaultKind::Deadlock);
    let reveal = |text: String| code.outside_files.iter().fold(text, |text, (label, path)| text.replace(label, path));
    Fault {
        kind: if in_kernel.is_some_and(is_endless) { FaultKind::EndlessLoop } else { FaultKind::Emulated },
        kernel: problem.kernel.clone().unwrap_or_else(|| code.name.clone()),
        detail: reveal(format!("{problem}{}", after.unwrap_or_default())),
        place: line.map(|line| (reveal(line.file.to_string()), line.line)),
    }
}

fn refusal(code: &HostCode, problem: Problem) -> Error {
    let cause = format!("the host code `{}` cannot run on the emulator: {}", code.name, problem.message);
    match (problem.kind, loaded_library()) {
        // Vendor libraries hold NVIDIA's own runtime.
        (ProblemKind::NvidiaRuntime, Some(library)) => {
            needs_gpu(format!("the host code `{}` needs {}, which runs only on a GPU", code.name, library.title))
        }
        (ProblemKind::NvidiaRuntime | ProblemKind::NoPtx, _) => {
            Error { next: problem.next, ..Error::unavailable(cause) }
        }
        (ProblemKind::TooLarge, _) => super::too_large(problem.message),
        _ => needs_gpu(cause),
    }
}

/// The vendor library that host code most likely failed for: its message names it, or it is loaded.
fn missing_library(message: &str) -> Option<VendorLibrary> {
    // What comes first is our own text, with the step's name.
    let own_words = message.split_once(": ").map_or(message, |(_, rest)| rest);
    VendorLibrary::mentioned_in(own_words).or_else(loaded_library)
}

fn loaded_library() -> Option<VendorLibrary> {
    let mappings = std::fs::read_to_string("/proc/self/maps").ok()?;
    mappings.lines().find_map(|line| VendorLibrary::of_file(line.rsplit('/').next()?))
}
