//! The client's side of the worker protocol: it starts a worker, sends it requests, and turns its death into an error.

use super::{
    protocol::{self, Channel, Reply, Request, Task},
    sanitizer::{LogReadPoint, Sanitizer},
    shared::{FromWorker, Lease, POOL_VARIABLE, Pool},
};
use crate::{
    base::{Error, ErrorKind, Result, reads::FileDigests},
    device::{DeviceChoice, DeviceInfo, Fault, cuda::hide_stubs},
    plan::OpId,
};
use std::{
    os::{
        fd::OwnedFd,
        unix::{net::UnixStream, process::ExitStatusExt},
    },
    process::{Child, Command, ExitStatus},
    sync::Arc,
};

/// SIGKILL and SIGTERM, which come from outside a process.
const KILLS: [i32; 2] = [9, 15];

/// Gives the command of a test binary. The worker's flag is added to it.
pub type WorkerLauncher = Arc<dyn Fn() -> std::io::Result<Command> + Send + Sync>;

/// A handle to a worker process. The process is started at the first request, and again whenever one has ended.
pub struct WorkerHandle {
    launcher: WorkerLauncher,
    sanitizer: Option<Sanitizer>,
    choice: DeviceChoice,
    /// Where its first worker comes from, if that may be shared. Any later one is its own.
    pool: Option<Pool>,
    lease: Option<Lease>,
    process: Option<(Child, Channel)>,
    device: Option<DeviceInfo>,
    read: FileDigests,
    has_host_closures: bool,
}

impl WorkerHandle {
    pub fn new(choice: DeviceChoice, launcher: WorkerLauncher) -> Self {
        Self {
            launcher,
            sanitizer: None,
            choice,
            pool: None,
            lease: None,
            process: None,
            device: None,
            read: FileDigests::new(),
            has_host_closures: false,
        }
    }

    /// [`new`](Self::new), for a launcher that is not shared.
    pub fn launched_by(
        choice: DeviceChoice,
        launcher: impl Fn() -> std::io::Result<Command> + Send + Sync + 'static,
    ) -> Self {
        Self::new(choice, Arc::new(launcher))
    }

    /// Another worker of the same test binary, on this device and under no sanitizer.
    pub fn sibling(&self, choice: DeviceChoice) -> Self {
        Self::new(choice, self.launcher.clone())
    }

    /// The device that it asks for.
    pub fn choice(&self) -> DeviceChoice {
        self.choice
    }

    /// Has each process started under a sanitizer.
    pub fn under(mut self, sanitizer: Sanitizer) -> Self {
        self.sanitizer = Some(sanitizer);
        self
    }

    /// Has it ask a worker of this pool first.
    pub(crate) fn sharing(mut self, pool: Option<Pool>) -> Self {
        self.pool = pool;
        self
    }

    /// Lets other tests have its worker, if that is shared. Otherwise the worker ends with this handle.
    pub(crate) fn release(&mut self) {
        if let Some(lease) = self.lease.take() {
            lease.release();
        }
    }

    /// If there is a sanitizer whose log is to be read `now`, ends the process and gives what it found.
    pub fn sanitizer_findings(&mut self, now: LogReadPoint) -> Result<Option<Fault>> {
        if self.sanitizer.as_ref().is_none_or(|sanitizer| sanitizer.read_point != now) {
            return Ok(None);
        }
        self.stop();
        self.sanitizer.as_mut().map_or(Ok(None), Sanitizer::findings)
    }

    /// The device that has answered, if one has.
    pub fn device(&self) -> Option<&DeviceInfo> {
        self.device.as_ref()
    }

    /// The files that its processes have read, each as it was when first read.
    pub fn files_read(&self) -> &FileDigests {
        &self.read
    }

    /// Whether its processes have met Rust host code, whose files they cannot list.
    pub fn has_host_closures(&self) -> bool {
        self.has_host_closures
    }

    /// Starts the process now, and not when it is first asked.
    pub fn start(&mut self) -> Result<()> {
        if self.process.is_none() {
            self.process = Some(start(&self.launcher, self.choice, self.sanitizer.as_mut())?);
        }
        Ok(())
    }

    /// Has the worker do a task for one of its ops, and waits for the answer.
    pub fn ask<T: Task>(&mut self, op: &OpId, task: T) -> Result<T::Answer> {
        let request = Request::new(self.choice, op, &task)?;
        let reply = match self.ask_shared::<T>(&request)? {
            Some(reply) => reply,
            None => self.ask_own::<T>(&request)?,
        };
        self.device = reply.device.or(self.device.take());
        reply.read.into_iter().for_each(|(path, digest)| _ = self.read.entry(path).or_insert(digest));
        self.has_host_closures |= reply.has_host_closures;
        if reply.last {
            self.stop();
        }
        reply.answer
    }

    /// `None` if no shared worker answers, so that one of its own must.
    fn ask_shared<T: Task>(&mut self, request: &Request) -> Result<Option<Reply<T::Answer>>> {
        if let Some(pool) = self.pool.take() {
            self.lease = pool.lease(|| command(&self.launcher, self.choice, None));
        }
        let Some(lease) = &mut self.lease else { return Ok(None) };
        match lease.ask(request)? {
            Some(FromWorker::Reply(reply)) => return Ok(Some(*reply)),
            Some(FromWorker::Declined) => self.release(),
            None => match self.stop() {
                // It served no other test, and ended by itself.
                Some(status) if status.signal().is_none_or(|it| !KILLS.contains(&it)) => {
                    return Err(died(Some(status)));
                }
                _ => eprintln!("warning: a shared worker died, so this case runs again in a new one"),
            },
        }
        Ok(None)
    }

    fn ask_own<T: Task>(&mut self, request: &Request) -> Result<Reply<T::Answer>> {
        let (_, channel) = match &mut self.process {
            Some(process) => process,
            vacant => vacant.insert(start(&self.launcher, self.choice, self.sanitizer.as_mut())?),
        };
        let reply = if channel.send(request).is_ok() { channel.receive()? } else { None };
        reply.ok_or_else(|| died(self.stop()))
    }

    /// Hangs up, which ends the worker, and waits until it has left the GPU.
    pub fn stop(&mut self) -> Option<ExitStatus> {
        if let Some(lease) = self.lease.take() {
            return lease.end();
        }
        let (mut child, channel) = self.process.take()?;
        drop(channel);
        child.wait().ok()
    }
}

fn start(
    launcher: &WorkerLauncher,
    choice: DeviceChoice,
    sanitizer: Option<&mut Sanitizer>,
) -> Result<(Child, Channel)> {
    let started = command(launcher, choice, sanitizer).and_then(spawn);
    started.map_err(|error| Error::new(ErrorKind::Io, format!("cannot start a worker process: {error}")))
}

fn command(
    launcher: &WorkerLauncher,
    choice: DeviceChoice,
    sanitizer: Option<&mut Sanitizer>,
) -> std::io::Result<Command> {
    let mut command = launcher()?;
    if let Some(sanitizer) = sanitizer {
        command = sanitizer.command(&command)?;
    }
    // With no GPU, a test binary that links the driver starts only because of a stub.
    if choice != DeviceChoice::Emulator {
        hide_stubs(&mut command);
    }
    // A shared worker starts workers too.
    command.arg(protocol::WORKER_FLAG).env_remove(POOL_VARIABLE);
    Ok(command)
}

/// Starts a worker with a socket for its standard input.
pub(super) fn spawn(mut command: Command) -> std::io::Result<(Child, Channel)> {
    let (ours, theirs) = UnixStream::pair()?;
    Ok((command.stdin(OwnedFd::from(theirs)).spawn()?, Channel::new(ours)))
}

fn died(status: Option<ExitStatus>) -> Error {
    let status = status.map_or("it vanished".to_owned(), |status| status.to_string());
    Error::new(ErrorKind::Io, format!("the worker process died on this case ({status})"))
        .next("see its output above; a closure may have aborted, called exit, overflowed its stack or used up memory")
}

impl Drop for WorkerHandle {
    fn drop(&mut self) {
        self.stop();
    }
}
