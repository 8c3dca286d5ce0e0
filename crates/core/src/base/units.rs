//! Times, sizes and percentages, and how they print.

use serde::{Deserialize, Serialize};
use std::fmt;

/// A time in microseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Micros(pub f64);

impl fmt::Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self.0 {
            us if us < 100.0 => format!("{us:.2} µs"),
            us if us < 1e3 => format!("{us:.1} µs"),
            us if us < 1e6 => format!("{:.3} ms", us / 1e3),
            us => format!("{:.3} s", us / 1e6),
        })
    }
}

/// A size in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Bytes(pub u64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [&str; 6] = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
        f.pad(&match self.0.max(1).ilog2() as usize / 10 {
            0 => format!("{} B", self.0),
            power => format!("{:.1} {}", self.0 as f64 / 1024f64.powi(power as i32), UNITS[power - 1]),
        })
    }
}

/// A share in percent. `{:+}` prints its sign.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Percent(pub f64);

impl Percent {
    /// The change that a ratio of new to old stands for: 1.05 is 5 %.
    pub fn from_ratio(ratio: f64) -> Self {
        Self((ratio - 1.0) * 100.0)
    }

    pub fn fraction(self) -> f64 {
        self.0 / 100.0
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.sign_plus() { write!(f, "{:+.2} %", self.0) } else { write!(f, "{:.2} %", self.0) }
    }
}
