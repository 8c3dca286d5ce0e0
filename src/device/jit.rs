//! What the engine and host code that compiles its kernels as it runs, as Triton does, tell each other.
//!
//! The engine cannot see such kernels before they are launched. So it says which GPU to compile for and which of an
//! autotuner's configurations to run, and learns afterwards whether there are others to try. A process runs one host
//! step at a time, so this state is the process's.

use crate::{
    base::{Target, watchdog},
    plan::machine_in_place_of,
};
use kernelgate_driver::{Driver, HostLine};
use kernelgate_emulator::{Machine, MemoryError};
use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    path::PathBuf,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

/// How long one compilation may take on a GPU's machine before it counts as hung.
const COMPILE_LIMIT: Duration = Duration::from_secs(600);

static STATE: Mutex<State> = Mutex::new(State {
    library: None,
    gpu: None,
    displaced: None,
    has_targeted: false,
    compilations: 0,
    unrecordable: None,
    cpu_operator: None,
    configurations: Configurations::new(Choice::FIRST),
});

struct State {
    /// The stand-in's `libcuda.so.1`, once it is this process's.
    library: Option<PathBuf>,
    /// The GPU of the open session's architecture. A dry run has none, and has set the stand-in's.
    gpu: Option<Machine>,
    /// The stand-in's own GPU, while it has that one.
    displaced: Option<Machine>,
    has_targeted: bool,
    /// Those under way.
    compilations: usize,
    unrecordable: Option<String>,
    /// The first of a framework's operators that ran on the CPU in place of its kernel.
    cpu_operator: Option<String>,
    configurations: Configurations,
}

/// Which configurations the autotuners of a case are to run.
#[derive(Debug)]
pub(crate) struct Choice {
    /// An autotuner that has fewer counts round.
    pub number: usize,
    /// The one autotuner that runs it, while the others run their first. With none, all do.
    pub only: Option<String>,
}

impl Choice {
    pub(crate) const FIRST: Self = Self { number: 0, only: None };
}

/// What the autotuned kernels of a case have been told to run, and have run.
#[derive(Debug)]
pub(crate) struct Configurations {
    choice: Choice,
    /// How many each autotuner has.
    pub counts: BTreeMap<String, usize>,
    /// Each kernel's name and configuration.
    pub ran: BTreeSet<String>,
}

impl Configurations {
    const fn new(choice: Choice) -> Self {
        Self { choice, counts: BTreeMap::new(), ran: BTreeSet::new() }
    }
}

/// The stand-in for CUDA, as a host step finds it.
pub struct StandIn {
    /// The path of its `libcuda.so.1`. By name, a process that has loaded NVIDIA's would get that.
    pub library: PathBuf,
    /// The GPU to compile for.
    pub machine: Machine,
    /// Whether launches are only recorded.
    pub is_dry: bool,
}

fn state() -> MutexGuard<'static, State> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn driver() -> Option<MutexGuard<'static, Driver>> {
    kernelgate_driver::installed().map(|driver| driver.lock().unwrap_or_else(PoisonError::into_inner))
}

/// For a host step that is about to compile: makes the stand-in a GPU of the session's architecture. `None` on a GPU.
pub fn stand_in() -> Option<StandIn> {
    let (mut driver, mut state) = (driver()?, state());
    if let Some(gpu) = state.gpu {
        state.displaced.get_or_insert(driver.machine());
        state.has_targeted = true;
        driver.set_machine(gpu);
    }
    Some(StandIn { library: state.library.clone()?, machine: driver.machine(), is_dry: driver.is_dry })
}

/// Gives the lines of the calls to the stand-in that follow, innermost first. With none, their native stacks count again.
pub fn set_caller(lines: Vec<(String, u32)>) {
    if let Some(mut driver) = driver() {
        driver.set_caller(lines.into_iter().map(|(file, line)| HostLine { file, line }).collect());
    }
}

/// Says that an allocation is a tensor, so that a kernel which stores an uninitialised value in it faults there.
pub fn treat_as_result(address: u64) {
    if let Some(mut driver) = driver().filter(|driver| !driver.is_dry) {
        driver.treat_as_result(address);
    }
}

/// For each of the `bytes` bytes at an address, whether it is uninitialised. `None` if none is.
pub fn uninitialised(address: u64, bytes: usize) -> Option<Vec<bool>> {
    let mut driver = driver()?;
    let device = driver.device_mut();
    let (buffer, start) = device.buffer_at(address)?;
    device.first_undefined(buffer, start..device.read(buffer).len().min(start + bytes))?;
    let defined = device.defined(buffer);
    Some((start..start + bytes).map(|at| defined.get(at) == Some(&false)).collect())
}

/// Makes runs of bytes uninitialised, counted from an address. No work on them may be queued.
pub fn make_uninitialised(address: u64, runs: &[Range<usize>]) -> Result<(), MemoryError> {
    let Some(mut driver) = driver() else { return Ok(()) };
    let device = driver.device_mut();
    let Some((buffer, start)) = device.buffer_at(address) else { return Ok(()) };
    let unwritten = device.alloc("unwritten memory", 1, runs.iter().map(Range::len).max().unwrap_or(0))?;
    let copied = runs.iter().try_for_each(|run| device.copy(buffer, start + run.start, unwritten, 0, run.len()));
    device.free(unwritten).and(copied)
}

/// Says that a framework's operator ran on the CPU in place of its kernel.
pub fn note_cpu_operator(name: String) {
    state().cpu_operator.get_or_insert(name);
}

/// Runs a compiler, whose time does not count against the step's limit.
pub fn compiling<T>(body: impl FnOnce() -> T) -> T {
    state().compilations += 1;
    let result = watchdog::suspended(COMPILE_LIMIT, body);
    state().compilations -= 1;
    result
}

/// The position of the configuration that an autotuner with `count` of them is to try first. Outside a check it is 0.
pub fn choose_configuration(autotuner: &str, count: usize) -> usize {
    let Configurations { choice, counts, .. } = &mut state().configurations;
    let most = counts.entry(autotuner.to_owned()).or_default();
    *most = count.max(*most);
    let is_varied = choice.only.as_deref().is_none_or(|only| only == autotuner);
    choice.number.checked_rem(count).filter(|_| is_varied).unwrap_or(0)
}

/// Notes the configuration that an autotuned kernel is about to run, for a failure to name.
pub fn note_configuration(kernel: &str, configuration: &str) {
    state().configurations.ran.insert(format!("`{kernel}` with {configuration}"));
}

/// Says why the dry run that is under way cannot stand for the code. `why` ends a sentence.
pub fn decline_recording(why: String) {
    state().unrecordable.get_or_insert(why);
}

pub(super) fn set_library(library: PathBuf) {
    state().library = Some(library);
}

/// Starts a session on the stand-in, whose code is built for `target`.
pub(super) fn open_session(driver: &mut Driver, profile: Machine, target: &Target) {
    let capability = target.capability().unwrap_or(profile.capability);
    let (mut gpu, mut state) = (machine_in_place_of(profile.capability, capability).unwrap_or(profile), state());
    gpu.capability = capability;
    state.displaced.take().into_iter().for_each(|own| driver.set_machine(own));
    state.gpu = Some(gpu);
}

pub(super) fn is_compiling() -> bool {
    state().compilations > 0
}

pub(super) fn take_unrecordable() -> Option<String> {
    state().unrecordable.take()
}

pub(super) fn take_cpu_operator() -> Option<String> {
    state().cpu_operator.take()
}

/// Whether host code has compiled for a session's architecture since this was last asked.
pub(crate) fn take_has_targeted() -> bool {
    std::mem::take(&mut state().has_targeted)
}

/// Has autotuners follow this choice from now on. Gives what they did under the last.
pub(crate) fn select_configuration(choice: Choice) -> Configurations {
    std::mem::replace(&mut state().configurations, Configurations::new(choice))
}
