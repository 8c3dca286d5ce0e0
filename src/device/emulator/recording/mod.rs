//! A dry run of a case's host code: it calls the stand-in for CUDA, which logs its work and runs none of it.
//!
//! That gives the code's counts and, by way of [`plan`], its launches as a plan. Both hold only if the code would have
//! done the same on real data, so code that looks at device data gives neither.

mod arguments;
mod memory;
mod plan;

use super::{
    host_thread::HostThread,
    hosted::{load_compiler, lock},
    problems::{Failure, watched},
    too_large,
    trace::trace_of,
};
use crate::{
    base::{Error, ErrorKind, Result, Target},
    compile::Toolchain,
    device::{DeviceInfo, DeviceKind, Program, jit, stand_in},
    op::{host_code::HostOutputs, recorded::RecordedCase},
    plan::{Count, Counts, Fact, Facts, Plan, Step, machine_in_place_of, machine_of_profile},
};
use kernelgate_driver::{Direction, Driver, Event, MemoryKind};
use kernelgate_emulator::{BufferRole, Machine};
use memory::Memory;
use serde::{Deserialize, Serialize};
use std::{sync::Mutex, time::Duration};

/// The first run may allocate and initialise. As on a GPU, a count is the largest in four more.
const RUNS: usize = 5;
/// The calls and pieces of work that one run may make.
const MAX_EVENTS: usize = 200_000;
/// The emulator's first addresses read as two small integers, such as `{0, 4096}`, and later ones hardly do.
const SKIPPED_ADDRESSES: usize = 10_007;
const READS_DATA: &str = "it reads data from the device, on which its launches may depend";

/// What a dry run of host code gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostRecording {
    /// The case's plan with the work of each host step in its place, or why there is none.
    pub plan: Result<Plan, String>,
    /// The most that one run made of each.
    pub counts: Option<Counts>,
    /// How the code failed, where it would on any data.
    pub failure: Option<String>,
    /// Whether it asked for properties of the GPU.
    pub asks_about_gpu: bool,
}

impl HostRecording {
    pub(crate) fn none(why: impl AsRef<str>) -> Self {
        let why = why.as_ref().lines().next().unwrap_or_default().trim_end_matches(':');
        Self { plan: Err(why.to_owned()), counts: None, failure: None, asks_about_gpu: false }
    }
}

/// All that the host steps did.
#[derive(Default)]
struct Log {
    /// That of each setup.
    setups: Vec<Vec<Event>>,
    /// For each run, that of each step.
    runs: Vec<Vec<Vec<Event>>>,
    /// For each run, the user's own counters.
    counters: Vec<Counts>,
    puts_values: bool,
}

impl Log {
    fn events(&self) -> impl Iterator<Item = &Event> {
        self.setups.iter().chain(self.runs.iter().flatten()).flatten()
    }
}

/// Records the case's host steps, or else its launcher. `gpu` is what the code is told of its device.
///
/// The stand-in is of no other use to this process afterwards.
pub(crate) fn dry_run(
    case: &RecordedCase,
    toolchain: &Toolchain,
    target: &Target,
    gpu: &Facts,
    time_limit: Duration,
) -> Result<HostRecording> {
    let driver = stand_in::install(toolchain.settings())?;
    let (stream, memory) = prepare(&mut lock(driver), &case.plan, machine(&toolchain.settings().run.profile, gpu)?)?;
    let (name, kind, target) = (String::new(), DeviceKind::Emulator, target.clone());
    let device = DeviceInfo { name, kind, target, driver: String::new(), peak_gbps: None };
    let program = match Program::of_launcher(case) {
        Some(launcher) => launcher,
        None => Program::of_kernels(&case.plan, &[]).with_hosts(&case.hosts).linked(toolchain, &device)?,
    };
    load_compiler(&program, toolchain.settings());
    let mut run = DryRun { program: &program, driver, stream, memory: &memory, time_limit, log: Log::default() };
    let (ended, log) = (run.all(), run.log);
    if let Some(why) = jit::take_unrecordable() {
        return Ok(HostRecording::none(why));
    }
    let may_see_data = log.events().any(|event| match event {
        Event::Allocate { kind, .. } => !matches!(kind, MemoryKind::Device | MemoryKind::Array),
        other => is_download(other),
    });
    let is_managed = |event: &Event| matches!(event, Event::Allocate { kind: MemoryKind::Managed, .. });
    match ended {
        Err(Failure::Error(error)) if error.kind == ErrorKind::Usage => return Err(error),
        Err(Failure::Error(error)) => return Ok(HostRecording::none(error.cause)),
        Err(Failure::Fault(_)) if may_see_data => return Ok(HostRecording::none(READS_DATA)),
        Err(Failure::Fault(fault)) => {
            return Ok(HostRecording { failure: Some(fault.detail.clone()), ..HostRecording::none(fault.detail) });
        }
        Ok(()) if log.events().next().is_none() => return Ok(HostRecording::none("it makes no call to CUDA")),
        Ok(()) if log.events().any(is_managed) || log.setups.iter().flatten().any(is_download) => {
            return Ok(HostRecording::none(READS_DATA));
        }
        Ok(()) => {}
    }
    let asks = ["DeviceProperties", "DeviceGetAttribute", "Occupancy"];
    let asks_about_gpu =
        log.events().any(|it| matches!(it, Event::Call { name } if asks.iter().any(|it| name.contains(it))));
    let counts = Some(counts(&program.plan, &log, stream));
    let plan = match case.launcher {
        Some(_) => Err("its launches are described by hand".to_owned()),
        None => plan::of_log(&program, &log, memory.with(&log, &lock(driver)), toolchain, &device.target),
    };
    Ok(HostRecording { plan, counts, failure: None, asks_about_gpu })
}

/// The profile's model, or another of this capability, with these facts.
fn machine(profile: &str, gpu: &Facts) -> Result<Machine> {
    let (own, fact) = (machine_of_profile(profile)?, |fact: Fact| gpu.0[&fact] as u32);
    let mut machine = machine_in_place_of(own.capability, fact(Fact::Capability)).unwrap_or(own);
    machine.capability = fact(Fact::Capability);
    machine.multiprocessors = fact(Fact::Multiprocessors);
    machine.threads_per_multiprocessor = fact(Fact::ThreadsPerMultiprocessor);
    machine.shared_bytes_per_block = fact(Fact::SharedBytesPerBlock);
    machine.l2_bytes = fact(Fact::L2Bytes);
    Ok(machine)
}

/// Gives each of the plan's buffers an address and no storage. Returns the case's stream too.
fn prepare(driver: &mut Driver, plan: &Plan, machine: Machine) -> Result<(u64, Memory)> {
    driver.is_dry = true;
    driver.set_machine(machine);
    for _ in 0..SKIPPED_ADDRESSES {
        driver.device_mut().alloc("", 1, 0).map_err(too_large)?;
    }
    let mut memory = Memory::default();
    for (id, spec) in plan.buffers() {
        let buffer = driver.device_mut().alloc(&spec.name, spec.element.size(), 0).map_err(too_large)?;
        driver.lend(buffer, spec.storage_bytes(), BufferRole::Scratch);
        memory.add_buffer(id, spec, driver.device_mut().address(buffer));
    }
    Ok((driver.create_stream(), memory))
}

/// The host steps of one program, while they are set up and run.
struct DryRun<'a> {
    program: &'a Program,
    driver: &'static Mutex<Driver>,
    stream: u64,
    memory: &'a Memory,
    time_limit: Duration,
    log: Log,
}

impl DryRun<'_> {
    fn all(&mut self) -> Result<(), Failure> {
        let (mut threads, program, limit) = (Vec::new(), self.program, self.time_limit);
        for (host, code) in program.hosts.iter().enumerate() {
            let (stream, addresses) = (self.stream, self.memory.addresses.clone());
            let (thread, events) = self.logged(host, || HostThread::start(code, stream, addresses, limit));
            self.log.setups.push(events);
            threads.push(thread?);
        }
        for run in 0..RUNS {
            self.log.runs.push(Vec::new());
            self.log.counters.push(Counts::default());
            for (host, thread) in threads.iter().enumerate() {
                // A loop that waits for a value from the device never ends on zeros.
                let driver = self.driver;
                let give_up = || why_unrecordable(lock(driver).recorded_events()).map(Error::unavailable);
                let (outputs, events) = self.logged(host, || thread.call_unless(limit, &give_up));
                let why = why_unrecordable(&events);
                self.log.runs[run].push(events);
                why.map_or(Ok(()), |why| Err(Error::unavailable(why)))?;
                let HostOutputs { counts, values } = outputs?;
                counts.iter().for_each(|(count, by)| self.log.counters[run].add(count.clone(), by));
                self.log.puts_values |= !values.is_empty();
            }
        }
        // Dropping the state would free what the log still names.
        std::mem::forget(threads);
        Ok(())
    }

    fn logged<T>(&self, host: usize, body: impl FnOnce() -> Result<T>) -> (Result<T, Failure>, Vec<Event>) {
        let (ended, recording) = watched(self.driver, &self.program.hosts[host], body);
        (ended, recording.events)
    }
}

fn is_download(event: &Event) -> bool {
    matches!(event, Event::Copy { direction: Direction::ToHost, .. })
}

/// What keeps one call's events from standing for a real call's.
fn why_unrecordable(events: &[Event]) -> Option<String> {
    let mut after_download = events.iter().skip_while(|event| !is_download(event)).filter(|event| !is_download(event));
    if after_download.any(|event| matches!(event, Event::Launch { .. } | Event::Copy { .. } | Event::Memset { .. })) {
        return Some(READS_DATA.to_owned());
    }
    (events.len() > MAX_EVENTS).then(|| format!("it makes over {MAX_EVENTS} calls and launches in one run"))
}

/// As a GPU's trace gives them, which covers the plan's own steps too.
fn counts(plan: &Plan, log: &Log, stream: u64) -> Counts {
    let mut held = plan.storage_bytes() as u64;
    let mut count = |events: &[Vec<Event>]| {
        let mut trace = trace_of(&[], &events.concat(), stream);
        trace.held_bytes = held;
        held = trace.memory.iter().fold(held, |held, event| event.apply(held));
        trace.counts()
    };
    count(&log.setups);
    let each: Vec<Counts> = log.runs.iter().map(|run| count(run)).collect();
    let counted = each.iter().zip(&log.counters).skip(1);
    let mut most = counted.fold(Counts::default(), |most, (counts, own)| most.most(counts).most(own));
    for step in &plan.steps {
        match step {
            Step::Launch(_) => most.add(Count::Kernels, 1),
            Step::Copy { bytes, .. } => most.add(Count::CopiesOnDevice, u64::from(*bytes > 0)),
            Step::Memset { bytes, .. } => most.add(Count::Memsets, u64::from(*bytes > 0)),
            _ => {}
        }
    }
    most
}
