//! A watchdog thread, which puts a time limit on code that cannot be interrupted: the user's own, or a driver call that
//! waits for it.

use super::Error;
use std::{
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
    time::{Duration, Instant},
};

const PERIOD: Duration = Duration::from_millis(50);

static WATCHED: Mutex<Option<(Instant, Error)>> = Mutex::new(None);
static LOCATOR: OnceLock<fn() -> Option<String>> = OnceLock::new();

fn watched() -> MutexGuard<'static, Option<(Instant, Error)>> {
    WATCHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has the error of a limit that ran out end with what `locate` gives: where an interpreter is in the user's code.
pub fn locate_with(locate: fn() -> Option<String>) {
    let _ = LOCATOR.set(locate);
}

/// The error of a limit that has just run out, with that place.
pub fn located(error: Error) -> Error {
    match LOCATOR.get().and_then(|locate| locate()) {
        Some(place) => Error { cause: format!("{}\n  {place}", error.cause), ..error },
        None => error,
    }
}

/// Starts the thread that watches. `expire` gets the error of a [`Watch`] that ran out, and should end the process.
/// Until it returns, the watched code cannot go on past its watch.
pub fn start(expire: impl FnOnce(Error) + Send + 'static) {
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(PERIOD);
            let mut watched = watched();
            if let Some((_, error)) = watched.take_if(|(deadline, _)| *deadline <= Instant::now()) {
                return expire(located(error));
            }
        }
    });
}

/// Stops the clock of the running [`Watch`], if there is one, while `body` runs. That gets `limit` instead.
pub fn suspended<T>(limit: Duration, body: impl FnOnce() -> T) -> T {
    let reset = |left: Duration| {
        let (mut watched, now) = (watched(), Instant::now());
        let (deadline, _) = watched.as_mut()?;
        Some(std::mem::replace(deadline, now.checked_add(left)?).saturating_duration_since(now))
    };
    let (left, result) = (reset(limit), body());
    left.and_then(reset);
    result
}

/// A limit that runs until this is dropped. It replaces any other.
#[must_use]
pub struct Watch(());

impl Watch {
    pub fn new(limit: Duration, error: Error) -> Self {
        *watched() = Instant::now().checked_add(limit).map(|deadline| (deadline, error));
        Self(())
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        *watched() = None;
    }
}
