//! Calling one of the user's CPU closures, which may panic or never return.

use super::{Error, ErrorKind, Result, panic, watchdog::Watch};
use std::{cell::Cell, time::Duration};

/// A closure may take this many times the op's time limit, since it is often built without optimisation,
const LIMIT_FACTOR: u32 = 10;
/// and at least this long, since that limit may be meant for a kernel of microseconds.
const MIN_LIMIT: Duration = Duration::from_secs(30);

thread_local! {
    static LIMIT: Cell<Duration> = const { Cell::new(Duration::MAX) };
}

/// Limits the closures that this thread calls from now on, given the time limit of the op that they belong to.
pub fn set_limit(op_limit: Duration) {
    LIMIT.set(op_limit.saturating_mul(LIMIT_FACTOR).max(MIN_LIMIT));
}

/// Runs `body`; `what` names it in an error, as in "the reference". Past the limit, the watchdog ends the worker.
pub fn call<T>(what: &str, body: impl FnOnce() -> T) -> Result<T> {
    let limit = LIMIT.get();
    let timeout = Error::new(ErrorKind::Timeout, format!("{what} is still running after {limit:?}")).next(format!(
        "look for an endless loop in it; if it is only slow, use case.reference_at or smaller shapes, or raise the \
         op's .time_limit(…), of which it may take {LIMIT_FACTOR} times"
    ));
    let _watch = Watch::new(limit, timeout);
    panic::catch(what, body)
}
