//! The last error, and the names of errors. Asking for either is how a program reads the error of work that failed.

use super::Table;
use crate::call::{Call, Out};
use crate::state::{Driver, FailedCall};
use crate::status::{self, Outcome, Status};

const UNRECOGNISED: &str = "unrecognized error code";

pub(super) fn serve(table: &mut Table) {
    table.add_query("cudaGetLastError", |call: &mut Call| {
        peek_at_last_error(call).map(|()| call.thread().last_error = None)
    });
    table.add_query("cudaPeekAtLastError", peek_at_last_error);
    table.add_query("cudaGetErrorName", |call: &mut Call, code: u32| give(call, code, status::runtime_name(code)));
    table.add_query("cudaGetErrorString", |call: &mut Call, code: u32| {
        give(call, code, status::description(code).map(String::from))
    });
    table.add_query("cuGetErrorName", |call: &mut Call, code: u32, out: Out<u64>| {
        store(call, code, status::driver_name(code), out)
    });
    table.add_query("cuGetErrorString", |call: &mut Call, code: u32, out: Out<u64>| {
        store(call, code, status::description(code).map(String::from), out)
    });
}

fn peek_at_last_error(call: &mut Call) -> Outcome {
    let Some(error) = call.thread().last_error else { return Ok(()) };
    mark_read(call, |status| is_same_error(status as u32, error as u32));
    call.returned = Some(error as u64);
    Ok(())
}

/// Once a capture has failed its calls give several errors, and any of them tells of that.
fn is_same_error(first: u32, second: u32) -> bool {
    let of_capture = Status::CaptureUnsupported as u32..=Status::CapturedEvent as u32;
    first == second || of_capture.contains(&first) && of_capture.contains(&second)
}

/// Marks this thread's failed calls that gave such an error. Thrust and CUB ask for the last error only to clear it, so
/// their asking counts only for their own calls.
fn mark_read(call: &mut Call, is_asked_for: impl Fn(Status) -> bool) {
    let thread = call.raw.thread;
    let is_meant = |failed: &FailedCall| !failed.is_read && failed.thread == thread && is_asked_for(failed.status);
    if !call.driver.findings.failed_calls.iter().any(is_meant) {
        return;
    }
    let (site, is_last_error) = (call.origin().site, call.name.ends_with("LastError"));
    let Driver { findings, sites, .. } = &mut *call.driver;
    let only_clears = is_last_error && sites.is_in_cccl(site);
    for failed in findings.failed_calls.iter_mut().filter(|failed| is_meant(failed)) {
        failed.is_read = !only_clears || sites.is_in_cccl(failed.origin.site);
    }
}

fn give(call: &mut Call, code: u32, text: Option<String>) -> Outcome {
    mark_read(call, |status| is_same_error(status as u32, code));
    call.returned = Some(call.lasting_text(text.as_deref().unwrap_or(UNRECOGNISED)));
    Ok(())
}

fn store(call: &mut Call, code: u32, text: Option<String>, out: Out<u64>) -> Outcome {
    mark_read(call, |status| is_same_error(status.driver_code(), code));
    let address = text.as_ref().map_or(0, |text| call.lasting_text(text));
    call.put(out, address)?;
    text.map(drop).ok_or(Status::InvalidValue)
}
