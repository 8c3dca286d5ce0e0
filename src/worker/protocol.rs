//! What a test binary says to its supervisor and to the command line: one JSON value a line.
//!
//! A worker's standard input is a socket that carries both directions, since closures and kernels print to its
//! standard output. Builds of different ages talk to each other, so this is a versioned format.

use crate::{
    base::{Error, ErrorKind, Result, Target, reads::FileDigests, units::Percent},
    case::saved_arrays::ArrayFormat,
    device::{DeviceChoice, DeviceInfo},
    measure::{Series, Timer},
    plan::{
        Facts, OpId, Seed, Shape,
        sweep::{ArmId, Grid},
    },
    results::arm_result::Effort,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixStream,
};

pub const VERSION: u32 = 1;
/// With this argument a test binary serves requests.
pub const WORKER_FLAG: &str = "--kernelgate-worker";
/// With this argument a test binary prints its [`Description`].
pub const DESCRIBE_FLAG: &str = "--kernelgate-describe";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub protocol: u32,
    pub tests: Vec<TestEntry>,
    /// What is wrong with the ops whose tests could not be listed.
    pub invalid: Vec<String>,
    /// One for each valid op. A build from before benchmarks has none.
    #[serde(default)]
    pub grids: Vec<Grid>,
}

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

pub use crate::store::outcome::TestKind;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub protocol: u32,
    /// The same in every request to one worker.
    pub device: DeviceChoice,
    pub op: OpId,
    pub task: Task,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Task {
    Check {
        shape: Shape,
        seed: Seed,
        #[serde(rename = "care")]
        retry: RetryHints,
    },
    Golden {
        shape: Shape,
        #[serde(rename = "care")]
        retry: RetryHints,
    },
    Perf {
        shape: Shape,
        force_timing: bool,
        set_aside: Option<String>,
    },
    Code,
    /// Loads the driver and describes the device, without touching it.
    Open,
    /// Verifies, times and counts the candidate alone.
    Time {
        shape: Shape,
        precision: Option<Percent>,
        timer: Option<Timer>,
    },
    Fingerprint {
        kind: TestKind,
        shape: Shape,
        targets: Vec<Target>,
    },
    Inspect(crate::case::inspection::Question),
    Record {
        shape: Shape,
        target: Target,
        facts: Facts,
    },
    Launches,
    Tune(super::tuning::TuneTask),
    /// Answers an `Outlined` for each shape, and opens no device.
    Outline {
        shapes: Vec<Shape>,
    },
    /// Answers a `Reading`.
    Bench {
        shape: Shape,
        arm: ArmId,
        effort: Effort,
        /// The arm has been verified in another process, so it is only timed.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_rerun: bool,
    },
    /// Answers the `Reading` of a large copy within the GPU.
    DeviceCopy,
    /// Takes the GPU as for timing, and answers its `Capacity`.
    Capacity,
    /// Answers an `Observed`.
    Profile {
        shape: Shape,
        arm: ArmId,
        interval: Interval,
    },
    /// Runs steps for the profiler that started the worker.
    Expose {
        shape: Shape,
        arm: ArmId,
        interval: Interval,
        evict: bool,
    },
    Calibrate {
        shape: Shape,
        series: Vec<Series>,
    },
}

/// How many steps a profile takes. What is `None` is chosen by the worker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Interval {
    pub warmup: Option<usize>,
    pub steps: Option<usize>,
}

/// How a case is run, where that depends on what earlier runs showed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RetryHints {
    /// Keeps every buffer at CUDA's full alignment, for a kernel that turned out to rely on it.
    pub fully_aligned: bool,
    /// Shortens the time limit: the test has failed by a hang already.
    pub impatient: bool,
    /// Saves a failing case's arrays in this format.
    pub keep: Option<ArrayFormat>,
}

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
}

pub struct Channel(BufReader<UnixStream>);

impl Channel {
    pub fn new(socket: UnixStream) -> Self {
        Self(BufReader::new(socket))
    }

    pub fn send(&mut self, message: &impl Serialize) -> std::io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.0.get_mut().write_all(&line)
    }

    /// `None` once the other side has gone.
    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        let mut line = String::new();
        if self.0.read_line(&mut line).is_err() || !line.ends_with('\n') {
            return Ok(None);
        }
        serde_json::from_str(&line).map_err(|error| {
            Error::new(ErrorKind::Stored, format!("a message between a test and its worker cannot be read: {error}"))
                .next("use one version of kernelgate for the tests and the command line")
        })
    }
}
