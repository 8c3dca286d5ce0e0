//! Telling whether the process behind a run is still there, from Linux's `/proc`.

use serde::{Deserialize, Serialize};
use std::fs::read_to_string;

/// One process, which its number alone does not name: numbers are used again, and by every machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Process {
    boot: String,
    pid: u32,
    /// In clock ticks since the boot.
    started: u64,
}

/// The fields of `/proc/PID/stat` that identify a process and its parent.
struct Stat {
    name: String,
    parent: u32,
    started: u64,
}

impl Process {
    pub(crate) fn current() -> Option<Self> {
        Self::numbered(std::process::id())
    }

    /// The nextest that started this test, past any wrapper script. Failing that, the parent.
    pub(crate) fn nextest() -> Option<Self> {
        let parent = std::os::unix::process::parent_id();
        let mut ancestors = std::iter::successors(Some(parent), |pid| Some(stat(*pid)?.parent)).take(4);
        Self::numbered(ancestors.find(|pid| stat(*pid).is_some_and(|it| it.name.contains("nextest"))).unwrap_or(parent))
    }

    pub(crate) fn is_alive(&self) -> bool {
        Self::numbered(self.pid).as_ref() == Some(self)
    }

    fn numbered(pid: u32) -> Option<Self> {
        let boot = read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned();
        Some(Self { boot, pid, started: stat(pid)?.started })
    }
}

/// Fields 2, 4 and 22 of proc_pid_stat(5). `None` for a process that has ended, whether or not it was waited for.
fn stat(pid: u32) -> Option<Stat> {
    let text = read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let (name, rest) = text.split_once('(')?.1.rsplit_once(')')?;
    let fields: Vec<_> = rest.split_whitespace().collect();
    let stat =
        Stat { name: name.to_owned(), parent: fields.get(1)?.parse().ok()?, started: fields.get(19)?.parse().ok()? };
    (!["Z", "X"].contains(&fields[0])).then_some(stat)
}
