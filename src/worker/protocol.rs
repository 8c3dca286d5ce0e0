//! The worker protocol: the messages between a test binary's worker and its client, one JSON value a line.
//!
//! A worker's standard input is a socket that carries both directions, since closures and kernels print to its
//! standard output. The command line talks to test binaries of older releases, so the JSON is a stable format.

use crate::{
    base::{Error, ErrorKind, Result, reads::FileDigests},
    case::WorkerState,
    device::{DeviceChoice, DeviceInfo},
    op::Op,
    plan::{OpId, Shape, sweep::Grid},
    results::outcome::TestKind,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use std::{
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixStream,
    process::{Command, Output, Stdio},
};

/// The version of the protocol. A worker refuses a request of a later one.
pub const PROTOCOL_VERSION: u32 = 1;
/// With this argument a test binary serves requests.
pub(crate) const WORKER_FLAG: &str = "--kernelgate-worker";
/// With this argument a test binary prints its [`Description`].
pub const DESCRIBE_FLAG: &str = "--kernelgate-describe";

/// The tests and benchmark grids of one test binary, from which the command line chooses what to run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub protocol: u32,
    pub tests: Vec<TestEntry>,
    /// What is wrong with the ops whose tests could not be listed.
    pub invalid: Vec<String>,
    /// The benchmark grid of each valid op.
    pub grids: Vec<Grid>,
}

impl Description {
    /// Has a suite's program describe itself.
    ///
    /// The inner error is the output of a program that failed, or gave no description that this release can read.
    pub fn ask(mut suite: Command) -> std::io::Result<Result<Self, Output>> {
        let output = suite.arg(DESCRIBE_FLAG).stdin(Stdio::null()).output()?;
        // The user's `main` may print too.
        let found = String::from_utf8_lossy(&output.stdout).lines().rev().find_map(|it| serde_json::from_str(it).ok());
        Ok(found.filter(|it: &Self| output.status.success() && it.protocol <= PROTOCOL_VERSION).ok_or(output))
    }
}

impl Default for Description {
    fn default() -> Self {
        Self { protocol: PROTOCOL_VERSION, tests: Vec::new(), invalid: Vec::new(), grids: Vec::new() }
    }
}

/// One test in a [`Description`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestEntry {
    pub name: String,
    pub op: OpId,
    pub kind: TestKind,
    /// For `golden` and `perf`, which have a test for each shape.
    pub shape: Option<Shape>,
    /// Why this machine does not run it.
    pub skipped: Option<String>,
}

/// A remote procedure call: the fields are its arguments, and [`work`](Self::work) is what the worker does with them.
///
/// The answer's type belongs to the task, so a client cannot expect another type than the worker sends. Each task is
/// defined in its job under `jobs/`, and listed in `jobs::TASKS`.
pub trait Task: Serialize + DeserializeOwned {
    /// The task's key in the JSON. `"tune/card"` is the key `card` inside the key `tune`.
    const NAME: &str;
    /// What the worker sends back.
    type Answer: Serialize + DeserializeOwned;

    /// Does the task. It is called in the worker process only.
    fn work(&self, worker: &WorkerState, op: &Op) -> Result<Self::Answer>;
}

/// The message that asks a worker to do one [`Task`] for one op.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub protocol: u32,
    /// The same in every request to one worker.
    pub device: DeviceChoice,
    pub op: OpId,
    /// `{"name": arguments}`, or `"name"` for a task with none, as serde writes an enum.
    task: Value,
}

impl Request {
    pub fn new<T: Task>(device: DeviceChoice, op: &OpId, task: &T) -> Result<Self> {
        let wrap = |inner: Value, key: &str| if inner.is_null() { json!(key) } else { json!({ key: inner }) };
        let task = T::NAME.rsplit('/').fold(to_json(task)?, wrap);
        Ok(Self { protocol: PROTOCOL_VERSION, device, op: op.clone(), task })
    }

    /// The task, or `None` if it is of another type.
    pub fn task<T: Task>(&self) -> Option<Result<T>> {
        let arguments = T::NAME.split('/').try_fold(&self.task, |outer, key| match outer {
            Value::String(name) => (name == key).then_some(&Value::Null),
            _ => outer.get(key),
        })?;
        Some(T::deserialize(arguments).map_err(unreadable))
    }

    /// Does the task if it is a `T`, and returns its answer as JSON.
    pub fn answer_if<T: Task>(&self, worker: &WorkerState, op: &Op) -> Option<Result<Value>> {
        Some(self.task::<T>()?.and_then(|task| to_json(&task.work(worker, op)?)))
    }

    /// The error of a worker that does not know the task.
    pub fn unknown_task(&self) -> Error {
        unreadable(format_args!("unknown task {}", self.task))
    }
}

/// The message that answers a [`Request`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply<T> {
    pub answer: Result<T>,
    /// The device, if the task needed one and it could be opened.
    pub device: Option<DeviceInfo>,
    /// The device is lost, and the worker ends after this reply.
    pub last: bool,
    /// The files that the worker has read since its last reply.
    #[serde(default, skip_serializing_if = "FileDigests::is_empty")]
    pub read: FileDigests,
    /// The op has Rust host code, which may use any of the package's kernel files.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_host_closures: bool,
}

impl<T> Reply<T> {
    /// A reply after which the worker ends, with nothing beside the answer.
    pub(crate) fn final_with(answer: Result<T>) -> Self {
        Self { answer, device: None, last: true, read: FileDigests::new(), has_host_closures: false }
    }
}

/// One end of the socket between a worker and its client.
pub(crate) struct Channel(BufReader<UnixStream>);

impl Channel {
    pub(crate) fn new(socket: UnixStream) -> Self {
        Self(BufReader::new(socket))
    }

    pub(crate) fn socket(&self) -> &UnixStream {
        self.0.get_ref()
    }

    pub(crate) fn send(&mut self, message: &impl Serialize) -> std::io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.0.get_mut().write_all(&line)
    }

    /// `None` once the other side has gone.
    pub(crate) fn receive<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        let mut line = String::new();
        if self.0.read_line(&mut line).is_err() || !line.ends_with('\n') {
            return Ok(None);
        }
        serde_json::from_str(&line).map_err(unreadable)
    }
}

fn to_json(message: &impl Serialize) -> Result<Value> {
    serde_json::to_value(message).map_err(|error| Error::usage(error.to_string()))
}

fn unreadable(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Stored, format!("a message between a test and its worker cannot be read: {why}"))
        .next("use one version of kernelgate for the tests and the command line")
}
