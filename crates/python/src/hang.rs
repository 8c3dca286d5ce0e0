//! Where the user's Python is when its time limit runs out.

use kernelgate_core::base::watchdog;
use pyo3::prelude::*;
use std::{ffi::c_int, sync::mpsc, thread, time::Duration};

/// Python hands its lock on within milliseconds, unless one call of compiled code keeps it.
const LOCK_LIMIT: Duration = Duration::from_secs(2);
/// At this signal `faulthandler` prints each thread's stack, which needs no lock.
const SIGUSR2: c_int = 12;

unsafe extern "C" {
    safe fn raise(signal: c_int) -> c_int;
}

/// Has the error of each time limit in this process name the Python line.
pub fn locate_from_now_on(py: Python<'_>) -> PyResult<()> {
    py.import("faulthandler")?.call_method1("register", (SIGUSR2, 2))?;
    // An import could wait for the very code that hangs.
    py.import("kernelgate._exceptions")?;
    watchdog::locate_with(locate);
    Ok(())
}

fn locate() -> Option<String> {
    let (sender, place) = mpsc::channel();
    let ask = |py: Python<'_>| py.import("kernelgate._exceptions")?.call_method0("describe_running")?.extract();
    thread::Builder::new().spawn(move || sender.send(Python::attach(ask).ok().flatten())).ok()?;
    place.recv_timeout(LOCK_LIMIT).unwrap_or_else(|_| {
        raise(SIGUSR2);
        Some("it is in a call that keeps Python's lock, whose line is in the test's output".to_owned())
    })
}
