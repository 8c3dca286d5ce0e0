//! What runs a plan: a CUDA GPU or the emulator, behind one trait.

pub mod capacity;
pub mod choice;
pub mod conditions;
pub mod cuda;
pub mod emulator;
pub mod fault;
pub mod nvtx;
pub mod profile_runner;
pub mod program;
pub mod slots;
pub mod submit_mode;
pub mod trace;

pub use capacity::DeviceCapacity;
pub use choice::DeviceChoice;
pub use conditions::GpuConditions;
pub use fault::{Fault, FaultKind};
pub use program::{Code, Program};
pub use slots::{Slot, Slots};
pub use submit_mode::{InputSource, SubmitMode};

use crate::{
    base::{Error, Result, Target, lock::Access, units::Micros},
    measure::{ControlTimes, Timer},
    plan::{Facts, Pattern, random::Rng},
};
use serde::{Deserialize, Serialize};
use std::{ops::Range, time::Duration};
use trace::Trace;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceInfo {
    /// The model, as in "NVIDIA H100 80GB HBM3", or "emulator".
    pub name: String,
    pub kind: DeviceKind,
    pub target: Target,
    pub driver: String,
    /// The memory bandwidth that its clock and bus allow.
    pub peak_gbps: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceKind {
    /// Runs machine code, and can time it.
    Gpu,
    /// Runs PTX, and sees every access.
    Emulator,
}

pub trait Device {
    /// Known without touching the GPU.
    fn info(&self) -> &DeviceInfo;

    /// `None` for a device that stands in for a GPU, where a profile answers.
    fn facts(&self) -> Result<Option<Facts>> {
        Ok(None)
    }

    /// Takes the GPU as for timing, and says what it has to give.
    fn capacity(&self) -> Result<DeviceCapacity> {
        Err(emulator::cannot_time())
    }

    /// Loads each program as an *arm*, and allocates their buffers. The first call waits for the GPU, and holds it
    /// until the process ends: alone if `placement` is for timing.
    fn open_session<'a>(&'a self, arms: &'a [&'a Program], placement: Placement) -> Result<Box<dyn Session + 'a>>;

    /// What else is going on on a GPU that is held for timing, where that can be told.
    fn gpu_conditions(&self) -> Option<GpuConditions> {
        None
    }

    /// Whether a fault or a hang has made the device useless to this process.
    fn is_lost(&self) -> bool {
        false
    }
}

/// Where buffers lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Each buffer starts right after an unmapped page.
    GuardStart,
    /// Each buffer ends as near an unmapped page as this alignment of its start allows.
    GuardEnd { alignment: usize },
    /// Ordinary allocations, as a program would make them, and each arm's code loaded afresh.
    Timed,
    /// Ordinary allocations with no slack, for a sanitizer that watches them. Unless `poisoned`, what the case does
    /// not fill stays unwritten.
    Exact { poisoned: bool },
}

impl Placement {
    /// What `cudaMalloc` promises, and so what a kernel may rely on.
    pub const FULL_ALIGNMENT: usize = 256;

    pub fn access(self) -> Access {
        if self == Self::Timed { Access::Exclusive } else { Access::Shared }
    }
}

/// What memory holds where nothing has been written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Poison {
    /// NaN in every float type, and -1 in the signed integers.
    Nan = 0xFF,
    /// Huge but finite in `f32`, `f64` and `bf16`, so it shows through `fmax`, which drops a NaN.
    Huge = 0x7F,
}

/// What may vary between runs that should give the same result.
#[derive(Clone, Copy, Debug)]
pub struct RunOptions {
    pub shared: Poison,
    /// Asks for another order of blocks and threads, where the device has a say in it.
    pub reversed: bool,
    pub time_limit: Duration,
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq)]
pub enum RunResult {
    /// `settled` says that the device saw every access, so that no other run can end differently.
    Finished {
        settled: bool,
    },
    Faulted(Fault),
}

/// Programs and their buffers, ready to run. Offsets count bytes from the start of an allocation.
pub trait Session {
    fn slots(&self) -> &Slots;

    /// Marks a whole buffer as never written, and the slack around it with `slack`.
    fn poison(&mut self, slot: Slot, inside: Poison, slack: Poison) -> Result<()>;

    fn write(&mut self, slot: Slot, offset: usize, bytes: &[u8]) -> Result<()>;

    /// Fills a dense buffer without the host holding it. False if this device or pattern cannot.
    fn generate(&mut self, _slot: Slot, _pattern: &Pattern, _stream: Rng) -> Result<bool> {
        Ok(false)
    }

    fn run(&mut self, arm: usize, conditions: RunOptions) -> Result<RunResult>;

    /// Runs the setups of an arm's host code now, and not ahead of its first run.
    fn set_up(&mut self, _arm: usize, _time_limit: Duration) -> Result<()> {
        Ok(())
    }

    /// The `__device__` variables in which an arm's runs may have left something for the next one.
    fn changed_variables(&mut self, _arm: usize) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn read(&mut self, slot: Slot, offset: usize, bytes: &mut [u8]) -> Result<()>;

    /// For each byte, whether it holds a defined value, where the device tracks that.
    fn defined(&self, _slot: Slot) -> Option<Vec<bool>> {
        None
    }

    /// The offset of a byte just outside the buffer that no longer holds `slack`.
    fn trampled(&mut self, _slot: Slot, _slack: Poison) -> Result<Option<isize>> {
        Ok(None)
    }

    /// Sets how runs and samples reach the GPU from now on, for a stage of one arm. The buffers hold what a run starts
    /// from. Returns why not, if this arm cannot be run so; the steps are then queued one by one on resident data.
    fn deliver(&mut self, _delivery: SubmitMode, _time_limit: Duration) -> Result<Option<String>> {
        Err(Error::unavailable("this device runs no benchmark"))
    }

    /// Takes the buffers as they are now as the state that each sample starts from.
    /// Returns the timer in use, which is `wanted` unless that is missing.
    fn start_timing(&mut self, wanted: Timer, time_limit: Duration) -> Result<Timer>;

    /// One sample for each arm named, in order. `None` stands for a missing timestamp.
    fn time(&mut self, order: &[usize]) -> Result<Vec<Option<Micros>>>;

    /// Changes to [`Timer::Own`] if another process takes turns on the GPU, and that timer gives each of these
    /// samples a time, the least of them `plausible` in microseconds. Says if it did.
    fn leave_out_neighbours(&mut self, _order: &[usize], _plausible: Range<f64>) -> Result<bool> {
        Ok(false)
    }

    /// Stops tracing, which must not outlast a measurement: only one can run at a time.
    fn stop_timing(&mut self) {}

    /// Runs an arm `runs` times after a warm-up, each from the buffers as they are now, and records all that it does.
    /// Host code is set up afresh. Timing must not be under way.
    fn trace(&mut self, _arm: usize, _runs: usize, _time_limit: Duration) -> Result<Vec<Trace>> {
        Err(Error::unavailable("not run: this device cannot trace"))
    }

    /// Sets host code up, and hands over the one arm to be run stage by stage, as it was [delivered](Self::deliver).
    /// The buffers hold what each step starts from.
    fn stepper(&mut self, _time_limit: Duration) -> Result<Box<dyn profile_runner::ProfileRunner + '_>> {
        Err(Error::unavailable("this device cannot be profiled"))
    }

    /// Times the control workloads. Timing must not be under way.
    fn controls(&mut self) -> Result<ControlTimes> {
        Err(Error::unavailable("not run: this device has no control workloads"))
    }
}
