//! Work that CUDA refused to queue. It never ran, which is a fault unless the program asks for the error.

use std::sync::Arc;

use super::{Driver, Origin, is_runtime};
use crate::problem::{Problem, ProblemKind};
use crate::status::{self, Status};

/// A call that was to queue or describe work, and gave an error.
pub(crate) struct FailedCall {
    pub origin: Origin,
    pub thread: u64,
    pub kernel: Option<Arc<str>>,
    pub status: Status,
    pub why: String,
    /// Whether the program has asked for the error since.
    pub is_read: bool,
}

impl FailedCall {
    /// What messages call the work that is lost when the call of this name fails. `None` if none is.
    pub(crate) fn work_of(call: &str) -> Option<&'static str> {
        const WORDS: [(&str, &str); 8] = [
            ("GraphAdd", "change to a graph"),
            ("NodeSet", "change to a graph"),
            ("EndCapture", "capture"),
            ("Launch", "launch"),
            ("AddCallback", "launch"),
            ("Memcpy", "copy"),
            ("Memset", "memset"),
            ("WriteValue", "memset"),
        ];
        WORDS.into_iter().find(|(part, _)| call.contains(part)).map(|(_, word)| word)
    }
}

impl Driver {
    pub(super) fn report_failed_calls(&mut self) {
        for FailedCall { origin, kernel, status, why, is_read, .. } in std::mem::take(&mut self.findings.failed_calls) {
            let kind = if is_read { ProblemKind::LaunchError } else { ProblemKind::UnreadLaunchError };
            self.report(kind, [Some(origin), None], |driver| {
                let what = match &kernel {
                    Some(kernel) => driver.describe_launch(kernel, origin),
                    None => driver.describe(origin),
                };
                let error = status::runtime_name(status as u32).unwrap_or_default();
                let work = FailedCall::work_of(origin.call).unwrap_or("call");
                let read = match is_runtime(origin.call) {
                    true => "call cudaGetLastError() after it",
                    false => "pass its result to cuGetErrorName",
                };
                let message = match is_read {
                    true => format!("a {work} failed with {error}: {why}\n  {what}"),
                    false => format!(
                        "a {work} failed with {error}, and nobody read the error: {why}\n  {what}\n  \
                         it never ran: correct it, or if the failure is handled, {read}; a test of a call's result is not seen"
                    ),
                };
                Problem { kernel: kernel.as_deref().map(String::from), ..Problem::new(kind, message) }
            });
        }
    }
}
