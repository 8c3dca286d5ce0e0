//! The tools of NVIDIA's compute-sanitizer, and how a case runs differently under one.

use crate::{
    base::{Error, Result},
    device::Placement,
};
use std::{env, fmt, str::FromStr};

/// Tells a worker which tool it runs under.
pub(crate) const WORKER_VARIABLE: &str = "KERNELGATE_UNDER_SANITIZER";
/// How many times the usual time limit a kernel gets.
pub(crate) const SLOWDOWN: u32 = 20;

/// A tool of compute-sanitizer, as its `--tool` option names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SanitizerTool {
    Memcheck,
    Racecheck,
    Initcheck,
    Synccheck,
}

impl SanitizerTool {
    const ALL: [Self; 4] = [Self::Memcheck, Self::Racecheck, Self::Initcheck, Self::Synccheck];

    pub fn name(self) -> &'static str {
        match self {
            Self::Memcheck => "memcheck",
            Self::Racecheck => "racecheck",
            Self::Initcheck => "initcheck",
            Self::Synccheck => "synccheck",
        }
    }

    /// The tool that this worker runs under.
    pub fn around_this_process() -> Option<Self> {
        env::var(WORKER_VARIABLE).ok()?.parse().ok()
    }

    /// To a sanitizer, slack would count as part of a buffer, and poison as written.
    pub fn placement(self) -> Placement {
        Placement::Exact { poisoned: self != Self::Initcheck }
    }

    /// What the tool needs on its command line.
    pub fn arguments(self) -> &'static [&'static str] {
        match self {
            // Without padding, the byte past one buffer may be the first of the next.
            Self::Memcheck => &["--padding", "256"],
            // We read back whole outputs, written or not, and check those ourselves.
            Self::Initcheck => &["--check-api-memory-access", "no"],
            Self::Racecheck | Self::Synccheck => &[],
        }
    }
}

impl FromStr for SanitizerTool {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let tool = Self::ALL.into_iter().find(|tool| text.eq_ignore_ascii_case(tool.name()));
        tool.ok_or_else(|| Error::usage("give memcheck, racecheck, initcheck or synccheck"))
    }
}

impl fmt::Display for SanitizerTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
