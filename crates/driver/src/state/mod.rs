//! All that CUDA keeps for one process, and what the harness may do with it.

pub(crate) mod allocations;
mod failed_calls;
mod findings;
pub(crate) mod modules;
mod naming;
pub(crate) mod order;
pub(crate) mod streams;
pub(crate) mod watch;
pub(crate) mod work;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use kernelgate_emulator::{AccessKind, BufferId, BufferRole, Coverage, Device, Footprint, Machine, Options};

use crate::code::CodeReader;
use crate::problem::Problem;
use crate::program::{HostLine, InProcess, Program, Site, Sites};
use crate::record::{Event, MemoryKind, Recording};
use crate::status::Status;
use allocations::{Allocation, Allocations};
pub(crate) use failed_calls::FailedCall;
pub(crate) use findings::Findings;
use modules::Modules;
pub(crate) use naming::{is_runtime, public_name};
use order::Order;
use streams::{Capture, CaptureMode, CudaEvent, NON_BLOCKING, StreamName, Streams};
use watch::Watch;
use work::{Graph, InstantiatedGraph};

/// Handles count up from here, clear of the program's own addresses.
const FIRST_HANDLE: u64 = 0x7000_0000_0000_0000;
/// The handle of the primary context.
pub(crate) const PRIMARY_CONTEXT: u64 = FIRST_HANDLE - 0x10;

/// The state of CUDA in one process: an emulated GPU, and the program's memory, streams and modules on it.
pub struct Driver {
    /// How launches are run.
    pub options: Options,
    /// Whether work is only checked and recorded. Nothing is run, memory has no storage, and the host reads zeros.
    pub is_dry: bool,
    /// Whether a kernel that can observe atomics runs with its warps and blocks taking turns, whatever `options` say. It
    /// is for a program that is run only once, where a lost update would not show with each block run to its end.
    pub interleaves: bool,
    /// If it is set, each kernel is added to it before it runs.
    pub coverage: Option<Coverage>,
    pub(crate) machine: Machine,
    pub(crate) device: Device,
    pub(crate) reader: Arc<dyn CodeReader>,
    /// Set if the program is this process. The harness has then initialised CUDA and made its context current.
    pub(crate) in_process: Option<InProcess>,
    pub(crate) allocations: Allocations,
    pub(crate) roles: Vec<(BufferId, BufferRole)>,
    pub(crate) order: Order,
    pub(crate) watch: Watch,
    pub(crate) streams: Streams,
    pub(crate) events: HashMap<u64, CudaEvent>,
    pub(crate) graphs: HashMap<u64, Graph>,
    pub(crate) instantiated: HashMap<u64, InstantiatedGraph>,
    /// By the handle of the graph that each is making.
    pub(crate) captures: HashMap<u64, Capture>,
    /// The call that destroyed each stream and event.
    pub(crate) destroyed: HashMap<u64, Origin>,
    pub(crate) arrays: HashMap<u64, CudaArray>,
    pub(crate) modules: Modules,
    pub(crate) threads: HashMap<u64, Thread>,
    pub(crate) context: Context,
    pub(crate) sites: Sites,
    pub(crate) findings: Findings,
    pub(crate) recording: Option<Recording>,
    pub(crate) totals: Totals,
    /// The program's address of each text that a call has returned.
    pub(crate) texts: HashMap<String, u64>,
    next_handle: u64,
}

/// What a process has done so far.
#[derive(Debug, Clone, Default)]
pub struct Totals {
    pub launches: u64,
    /// The indices of the waivers in [`Driver::options`] that have matched.
    pub waived: BTreeSet<usize>,
}

/// What the program has set for its context, and what has become of it.
#[derive(Default)]
pub(crate) struct Context {
    pub is_initialised: bool,
    pub flags: u32,
    /// By `cudaLimit`, those that have been set.
    pub limits: HashMap<u32, u64>,
    /// By handle and attribute, what has been set on memory pools.
    pub pool_attributes: HashMap<(u64, u32), u64>,
    /// The error of a kernel that has faulted. Later work is dropped.
    pub failure: Option<Status>,
    /// Whether the host has waited since then. As on a GPU, calls give the error only from that point on.
    pub is_failure_known: bool,
    /// What kernels have printed since the host last waited.
    pub printed: String,
}

/// What CUDA keeps for one thread of the host.
#[derive(Default)]
pub(crate) struct Thread {
    pub last_error: Option<Status>,
    pub default_stream: Option<u64>,
    /// The driver API's stack of current contexts. They all stand for the one device.
    pub contexts: Vec<u64>,
    pub capture_mode: CaptureMode,
}

/// A CUDA array. Its texels lie densely in the allocation at its handle, x fastest.
#[derive(Debug, Clone, Copy)]
pub(crate) struct CudaArray {
    /// As `cudaChannelFormatDesc`: the bits of each channel, and their kind.
    pub format: [u32; 5],
    /// In texels. An unused dimension is zero.
    pub extent: [u64; 3],
    pub flags: u32,
}

/// A call that the program made, for naming it later.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Origin {
    pub call: &'static str,
    pub site: Site,
}

/// How a message names a piece of queued work.
#[derive(Debug, Clone)]
pub(crate) struct Label {
    /// `None` for the harness's own work.
    pub origin: Option<Origin>,
    /// A kernel's name, or what the harness calls its work.
    pub name: Option<Arc<str>>,
    pub stream: StreamName,
}

impl Driver {
    /// A process that has not called CUDA yet, on a GPU of this model.
    pub fn new(machine: Machine, reader: Arc<dyn CodeReader>) -> Self {
        let mut order = Order::default();
        Self {
            options: Options::default(),
            is_dry: false,
            interleaves: false,
            coverage: None,
            machine,
            device: Device::new(machine),
            reader,
            in_process: None,
            allocations: Allocations::default(),
            roles: Vec::new(),
            streams: Streams::new(&mut order),
            order,
            watch: Watch::default(),
            events: HashMap::new(),
            graphs: HashMap::new(),
            instantiated: HashMap::new(),
            captures: HashMap::new(),
            destroyed: HashMap::new(),
            arrays: HashMap::new(),
            modules: Modules::default(),
            threads: HashMap::new(),
            context: Context::default(),
            sites: Sites::default(),
            findings: Findings::default(),
            recording: None,
            totals: Totals::default(),
            texts: HashMap::new(),
            next_handle: FIRST_HANDLE,
        }
    }

    /// Takes over what a forked process has of its parent: the modules that were registered at the start.
    pub(crate) fn inherit(&mut self, parent: &Self) {
        (self.modules, self.next_handle) = (parent.modules.registered(), parent.next_handle);
    }

    /// Says where an interpreted program is, innermost line first, until it is given no lines.
    pub fn set_caller(&mut self, lines: Vec<HostLine>) {
        self.sites.state(lines);
    }

    pub fn machine(&self) -> Machine {
        self.machine
    }

    pub fn set_machine(&mut self, machine: Machine) {
        self.machine = machine;
        self.device.set_machine(machine);
    }

    /// The emulated GPU, on which the harness allocates its own buffers.
    pub fn device_mut(&mut self) -> &mut Device {
        &mut self.device
    }

    pub fn totals(&self) -> &Totals {
        &self.totals
    }

    /// The positions of the waivers that were needed since this was last asked.
    pub fn take_waived(&mut self) -> BTreeSet<usize> {
        std::mem::take(&mut self.totals.waived)
    }

    /// Lets host code use a buffer of the harness. In a dry run the buffer may be empty whatever `bytes` says.
    pub fn lend(&mut self, buffer: BufferId, bytes: usize, role: BufferRole) {
        self.adopt(buffer, MemoryKind::Lent, bytes as u64);
        self.roles.retain(|(other, _)| *other != buffer);
        self.roles.push((buffer, role));
    }

    /// Makes it a fault to store an uninitialised value in the allocation at an address, as it is in a result.
    pub fn treat_as_result(&mut self, address: u64) {
        let Self { roles, device, .. } = self;
        roles.retain(|(buffer, _)| device.buffer_at(device.address(*buffer)).is_some());
        roles.extend(device.buffer_at(address).map(|(buffer, _)| (buffer, BufferRole::Result)));
    }

    /// Undoes [`lend`](Self::lend).
    pub fn withdraw(&mut self, buffer: BufferId) {
        self.allocations.remove(self.device.address(buffer));
        self.roles.retain(|(other, _)| *other != buffer);
    }

    /// Lists a buffer that the program did not allocate. Returns its address.
    pub(crate) fn adopt(&mut self, buffer: BufferId, kind: MemoryKind, bytes: u64) -> u64 {
        let start = self.device.address(buffer);
        let (made, freed) = (None, None);
        self.allocations.add(Allocation {
            buffer,
            kind,
            device_start: start,
            start,
            bytes,
            flags: 0,
            made,
            freed,
            is_in_graph: false,
        });
        start
    }

    /// The start and size of the live allocation that an address points into, or just past.
    pub fn allocation_at(&self, address: u64) -> Option<(u64, u64)> {
        let found = self.allocations.near(address).filter(|it| it.freed.is_none())?;
        (found.start..=found.end()).contains(&address).then_some((found.start, found.bytes))
    }

    /// A non-blocking stream for the harness to hand to host code. Messages call it the caller's stream.
    pub fn create_stream(&mut self) -> u64 {
        let handle = self.new_handle();
        self.streams.add(handle, StreamName::Callers, NON_BLOCKING, &mut self.order);
        handle
    }

    /// Queues work of the harness that touches whole lent buffers, so that host code must be ordered against it.
    pub fn declare(&mut self, stream: u64, name: &str, accesses: &[(BufferId, AccessKind)]) {
        let Some(own) = self.streams.by_handle.get(&stream).filter(|_| !self.is_dry) else { return };
        let (timeline, label) = (own.timelines[0], Label { origin: None, name: Some(name.into()), stream: own.name });
        let mut footprint = Footprint::default();
        for &(buffer, access) in accesses {
            let (start, bytes) = (self.device.address(buffer), self.device.read(buffer).len() as u64);
            let ranges = if access == AccessKind::Read { &mut footprint.reads } else { &mut footprint.writes };
            ranges.add(start..start + bytes);
        }
        let mut clock = self.streams.before_next(stream);
        self.report_races(&clock, &label, &footprint);
        self.order.add((timeline, &mut clock), label, footprint, None);
        self.streams.advance(stream, clock, &self.order);
    }

    /// Waits for all work, and takes what has gone wrong, with the errors that nobody has read. The context can then be
    /// used again, even after a fault.
    pub fn finish(&mut self) -> Vec<Problem> {
        self.order.host_waits_for_all();
        if let Some(mut channel) = self.in_process {
            self.watch.update(&mut self.order, &mut Program(&mut channel));
        }
        self.watch.steps = 0;
        self.abandon_captures();
        self.report_failed_calls();
        (self.context.failure, self.context.is_failure_known) = (None, false);
        self.threads.values_mut().for_each(|thread| thread.last_error = None);
        self.findings.forget_reported();
        self.take_problems()
    }

    /// What has gone wrong since this was last asked.
    pub(crate) fn take_problems(&mut self) -> Vec<Problem> {
        std::mem::take(&mut self.findings.problems)
    }

    pub fn start_recording(&mut self) {
        self.recording = Some(Recording::default());
    }

    /// What has been recorded so far.
    pub fn recorded_events(&self) -> &[Event] {
        self.recording.as_ref().map_or(&[], |recording| &recording.events)
    }

    /// The name, address and size of each variable that the program has asked for.
    pub fn variables(&self) -> impl Iterator<Item = (String, u64, u64)> {
        let variables = self.allocations.live().filter(|allocation| allocation.kind == MemoryKind::Variable);
        variables.map(|variable| (self.device.name(variable.buffer).to_owned(), variable.start, variable.bytes))
    }

    /// Ends the recording.
    pub fn take_recording(&mut self) -> Recording {
        self.recording.take().unwrap_or_default()
    }

    pub(crate) fn record(&mut self, event: impl FnOnce() -> Event) {
        if let Some(recording) = &mut self.recording {
            recording.events.push(event());
        }
    }

    pub(crate) fn new_handle(&mut self) -> u64 {
        self.next_handle += 0x10;
        self.next_handle
    }
}
