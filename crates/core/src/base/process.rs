//! Process control for tests and their workers. Above all, it makes sure that none outlives the command that started
//! it.

use super::{Error, ErrorKind, Result, units::Bytes};
use std::{
    os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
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
        wait_for_hangup(socket.as_fd());
        exit_at_once()
    });
}

/// Returns once the other end of a socket has closed, or this end has been shut down.
pub fn wait_for_hangup(socket: BorrowedFd) {
    // A hangup is reported with no event asked for.
    while !poll(socket, 0, -1) {}
}

/// Waits at most `limit` for a listening socket to have a connection to accept, and says whether it has.
pub fn wait_for_connection(listener: BorrowedFd, limit: Duration) -> bool {
    poll(listener, libc::POLLIN, limit.as_millis().try_into().unwrap_or(i32::MAX))
}

fn poll(descriptor: BorrowedFd, events: i16, milliseconds: i32) -> bool {
    let mut watched = libc::pollfd { fd: descriptor.as_raw_fd(), events, revents: 0 };
    // SAFETY: the pointer is to one live `pollfd`.
    unsafe { libc::poll(&mut watched, 1, milliseconds) > 0 }
}

/// [`exit_at_once`], taking along the programs that this process started, if it leads a process group.
pub fn exit_with_group() -> ! {
    // SAFETY: the calls take numbers. Only a group that this process leads has its id.
    unsafe { libc::killpg(libc::getpid(), libc::SIGKILL) };
    exit_at_once()
}

/// The user that owns the files which this process makes.
pub fn user_id() -> u32 {
    // SAFETY: the call takes nothing, and cannot fail.
    unsafe { libc::geteuid() }
}

/// The memory that this process holds, where the system tells it.
pub fn resident_memory() -> Option<Bytes> {
    memory_figure("/proc/self/status", "VmRSS:")
}

/// Says whether large blocks that are freed are kept for the next allocation, up to `most`. The C library otherwise
/// returns each at once, and faulting fresh pages in costs about as much as a simple reference does.
pub fn reuse_freed_memory(most: Option<Bytes>) {
    /// glibc's own limit on the blocks that are mapped alone.
    const USUAL_MAPPINGS: i32 = 65_536;
    // SAFETY: the calls take numbers, and affect only later allocations.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_MAX, if most.is_some() { 0 } else { USUAL_MAPPINGS });
        most.map(|most| libc::mallopt(libc::M_TRIM_THRESHOLD, most.0.try_into().unwrap_or(i32::MAX)));
    }
}

fn memory_figure(file: &str, label: &str) -> Option<Bytes> {
    let text = std::fs::read_to_string(file).ok()?;
    let line = text.lines().find_map(|line| line.strip_prefix(label))?;
    line.split_whitespace().next()?.parse::<u64>().ok().map(|kib| Bytes(kib << 10))
}

/// Ends the process without its exit handlers: the driver's would wait for a hung kernel.
pub fn exit_at_once() -> ! {
    super::descriptors::flush();
    // SAFETY: `_exit` has no precondition.
    unsafe { libc::_exit(0) }
}

/// Refuses an allocation that would get the process killed. `what` names it.
pub fn require_memory(what: &str, needed: usize) -> Result<()> {
    let available = || memory_figure("/proc/meminfo", "MemAvailable:");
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
