//! Dates and durations. Stored files keep a date as whole seconds since 1970.

use std::time::{Duration, UNIX_EPOCH};

/// The end of the year 9999, past which no date prints.
const LAST_SECOND: u64 = 253_402_300_799;

pub fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

/// In UTC, as in `2026-01-31T17:45:02Z`.
pub fn timestamp(at: u64) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(at.min(LAST_SECOND))).to_string()
}

/// In UTC, as in `2026-01-31 17:45`.
pub fn minute(at: u64) -> String {
    timestamp(at)[..16].replace('T', " ")
}

/// A duration as an estimate is given, as in `3 min`.
pub fn roughly(seconds: f64) -> String {
    match seconds {
        ..90.0 => format!("{:.0} s", seconds.ceil()),
        ..5400.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}
