//! Process control for tests and their workers. Above all, it makes sure that none outlives the command that started
//! it.

use super::{Error, ErrorKind, Result, units::Bytes};
use std::{
    os::fd::{AsRawFd, OwnedFd},
    process::Command,
    time::Duration,
};

/// Has a child asked to stop when the thread that starts it ends, as it does when this process is killed.
pub fn stop_with_this_thread(command: &mut Command) -> &mut Command {
    #[cfg(target_os = "linux")]
    // SAFETY: between fork and exec the closure makes one system call, which takes a signal number.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
            Ok(())
        });
    }
    command
}

/// Ends this process once its parent has ended. It polls, because the kernel's signal follows the parent's thread,
/// and a test runner's threads come and go.
pub fn exit_when_orphaned() {
    let parent = std::os::unix::process::parent_id();
    std::thread::spawn(move || {
        while std::os::unix::process::parent_id() == parent {
            std::thread::sleep(Duration::from_millis(200));
        }
        std::process::exit(2)
    });
}

/// Ends this process once the other end of a socket has closed, whatever it is busy with.
pub fn exit_on_hangup(socket: OwnedFd) {
    std::thread::spawn(move || {
        // A hangup is reported with no event asked for.
        let mut watched = libc::pollfd { fd: socket.as_raw_fd(), events: 0, revents: 0 };
        // SAFETY: the pointer is to one live `pollfd`.
        while unsafe { libc::poll(&mut watched, 1, -1) } < 1 {}
        exit_at_once()
    });
}

/// Ends the process without its exit handlers: the driver's would wait for a hung kernel.
pub fn exit_at_once() -> ! {
    let _ = std::io::Write::flush(&mut std::io::stdout());
    // SAFETY: a null stream asks for all of C's streams to be flushed, and `_exit` has no precondition.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(0)
    }
}

/// Refuses an allocation that would get the process killed. `what` names it.
pub fn require_memory(what: &str, needed: usize) -> Result<()> {
    let available = || {
        let text = std::fs::read_to_string("/proc/meminfo").ok()?;
        let line = text.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
        line.split_whitespace().next()?.parse::<u64>().ok().map(|kib| Bytes(kib << 10))
    };
    let needed = Bytes(needed as u64);
    match (needed.0 > 1 << 28).then(available).flatten() {
        Some(available) if available < needed => Err(Error::new(
            ErrorKind::OutOfMemory,
            format!("{what} needs {needed} of host memory; {available} is free"),
        )
        .next("use a smaller shape, or case.reference_at with random fills, which the host never holds whole")),
        _ => Ok(()),
    }
}
