//! Launches: the checks that CUDA makes when one is queued, its run on the emulator, and the words for its fault.

use std::sync::Arc;

use kernelgate_emulator::{
    BlockResources, Fault, FaultKind, Footprint, Launch, Machine, Options, Schedule, WaiverTarget,
};

use super::{Call, library_waivers};
use crate::problem::{Problem, ProblemKind};
use crate::record::Event;
use crate::state::allocations::Allocation;
use crate::state::modules::LoadedKernel;
use crate::state::work::KernelLaunch;
use crate::state::{Driver, Origin};
use crate::status::{Outcome, Status};

/// The shared memory that a block may have until its kernel opts in to more.
const DEFAULT_SHARED_BYTES: u32 = 48 << 10;
/// The most blocks in a cluster until the kernel opts in to more.
const PORTABLE_CLUSTER_BLOCKS: u32 = 8;
const MAX_PARAMETER_BYTES: usize = 32_764;
/// `cudaLimitStackSize`.
const STACK_LIMIT: u32 = 0;

/// The attributes of a function that a program can set, by the number that both APIs give them.
#[derive(Clone, Copy)]
pub(crate) enum FunctionAttribute {
    MaxDynamicSharedBytes = 8,
    CarveOut = 9,
    ClusterWidth = 11,
    ClusterHeight = 12,
    ClusterDepth = 13,
    NonPortableClusterSize = 14,
}

/// A launch as the program asks for it.
pub(crate) struct LaunchRequest {
    pub function: u64,
    /// It has no parameters yet.
    pub launch: Launch,
    /// The address of an array of pointers to the arguments, or else of the driver's list of extra options.
    pub arguments: u64,
    pub extra: u64,
    pub carve_out: Option<u32>,
}

impl LaunchRequest {
    pub(crate) fn new(function: u64, grid: [u32; 3], block: [u32; 3], shared_bytes: u64, arguments: u64) -> Self {
        let launch =
            Launch { dynamic_shared_bytes: shared_bytes.try_into().unwrap_or(u32::MAX), ..Launch::new(grid, block) };
        Self { function, launch, arguments, extra: 0, carve_out: None }
    }
}

impl Call<'_> {
    pub(crate) fn function_attribute(&self, function: u64, attribute: FunctionAttribute) -> Option<u32> {
        let set = self.driver.modules.functions.get(&function)?.attributes.get(&(attribute as u32))?;
        u32::try_from(*set).ok()
    }

    pub(crate) fn max_dynamic_shared_bytes(&self, function: u64, kernel: &LoadedKernel) -> u32 {
        let set = self.function_attribute(function, FunctionAttribute::MaxDynamicSharedBytes);
        set.unwrap_or(DEFAULT_SHARED_BYTES.saturating_sub(kernel.compiled.shared_bytes))
    }

    pub(crate) fn max_cluster_blocks(&self, function: u64) -> u32 {
        match self.function_attribute(function, FunctionAttribute::NonPortableClusterSize) {
            Some(1..) => Machine::MAX_CLUSTER_BLOCKS,
            _ => PORTABLE_CLUSTER_BLOCKS,
        }
    }

    /// How many blocks of this size a multiprocessor holds at once.
    pub(crate) fn occupancy(
        &self,
        function: u64,
        kernel: &LoadedKernel,
        threads: u32,
        dynamic_shared_bytes: u32,
    ) -> u32 {
        let (resources, shared_bytes) =
            (&kernel.compiled.resources, kernel.compiled.shared_bytes.saturating_add(dynamic_shared_bytes));
        let block =
            BlockResources { threads, registers: resources.registers, shared_bytes, barriers: resources.barriers };
        self.driver
            .machine
            .occupancy_with_carve_out(block, self.function_attribute(function, FunctionAttribute::CarveOut))
    }

    /// Checks a launch as CUDA does, and copies its arguments.
    pub(crate) fn prepare_launch(&mut self, mut request: LaunchRequest) -> Outcome<Arc<KernelLaunch>> {
        if !self.driver.modules.functions.contains_key(&request.function) {
            return Err(self.fail(
                None,
                Status::InvalidHandle,
                "its function is no kernel that has been loaded".into(),
            ));
        }
        let kernel = self.kernel(request.function)?;
        let set = [FunctionAttribute::ClusterWidth, FunctionAttribute::ClusterHeight, FunctionAttribute::ClusterDepth]
            .map(|extent| self.function_attribute(request.function, extent).unwrap_or(0));
        request.launch.cluster = request.launch.cluster.or((!set.contains(&0)).then_some(set));
        let parameters = self.check_launch(&request, &kernel).and_then(|()| self.parameters(&request, &kernel));
        let LaunchRequest { function, mut launch, carve_out, .. } = request;
        launch.parameters = parameters.map_err(|(status, why)| self.fail(Some(&kernel), status, why))?;
        if !self.driver.is_dry {
            self.lowered(&kernel)?;
        }
        let carve_out = carve_out.or(self.function_attribute(function, FunctionAttribute::CarveOut));
        Ok(Arc::new(KernelLaunch { kernel, launch, carve_out }))
    }

    fn check_launch(&self, request: &LaunchRequest, kernel: &LoadedKernel) -> Result<(), (Status, String)> {
        let (LaunchRequest { function, launch, .. }, invalid) = (request, |why| Err((Status::InvalidValue, why)));
        for (what, extents, limits) in
            [("grid", launch.grid, Machine::MAX_GRID), ("block", launch.block, Machine::MAX_BLOCK)]
        {
            for ((extent, limit), axis) in extents.into_iter().zip(limits).zip(["x", "y", "z"]) {
                if !(1..=limit).contains(&extent) {
                    return invalid(format!("{what}.{axis} is {extent}; it must be from 1 to {limit}"));
                }
            }
        }
        let (threads, registers) = (launch.block.iter().product::<u32>(), kernel.compiled.resources.registers);
        let bound = kernel.compiled.max_threads.unwrap_or(u32::MAX).min(Machine::MAX_BLOCK_THREADS);
        if threads > bound {
            return invalid(format!("a block has {threads} threads; the limit for this kernel is {bound}"));
        }
        let (shared, most) = (launch.dynamic_shared_bytes, self.max_dynamic_shared_bytes(*function, kernel));
        if shared > most {
            return invalid(format!(
                "a block asks for {shared} bytes of dynamic shared memory, and may have {most} until \
                 cudaFuncAttributeMaxDynamicSharedMemorySize is raised"
            ));
        }
        let fitting = Machine::max_block_threads(registers);
        if threads > fitting {
            let why = format!("a block has {threads} threads, and {registers} registers each allow {fitting}");
            return Err((Status::LaunchOutOfResources, why));
        }
        let volume = |extents: [u32; 3]| extents.into_iter().map(u64::from).fold(1, u64::saturating_mul);
        let resident = || self.occupancy(*function, kernel, threads, shared) * self.driver.machine.multiprocessors;
        if launch.cooperative && volume(launch.grid) > resident().into() {
            let why =
                format!("a cooperative launch has {} blocks, and only {} fit at once", volume(launch.grid), resident());
            return Err((Status::CooperativeLaunchTooLarge, why));
        }
        let Some(cluster) = launch.cluster else { return Ok(()) };
        let most = self.max_cluster_blocks(*function);
        if volume(cluster) > most.into()
            || launch.grid.iter().zip(cluster).any(|(grid, cluster)| !grid.is_multiple_of(cluster))
        {
            let why = format!(
                "the cluster is {cluster:?}; it must divide the grid {:?}, and have at most {most} blocks",
                launch.grid
            );
            return Err((Status::InvalidClusterSize, why));
        }
        Ok(())
    }

    fn parameters(&mut self, request: &LaunchRequest, kernel: &LoadedKernel) -> Result<Vec<Vec<u8>>, (Status, String)> {
        let (sizes, invalid) = (&kernel.compiled.parameter_sizes, |why: &str| (Status::InvalidValue, why.to_owned()));
        if sizes.iter().sum::<usize>() > MAX_PARAMETER_BYTES || sizes.len() > MAX_PARAMETER_BYTES {
            return Err(invalid("its parameters take more than 32764 bytes"));
        }
        if sizes.is_empty() || request.arguments != 0 {
            return Ok(self.program.gather(request.arguments, sizes));
        }
        let packed = self.packed_arguments(request.extra).ok_or_else(|| invalid("it is given no arguments"))?;
        let lowered = self.lowered(kernel).map_err(|status| (status, "its parameters are not known".to_owned()))?;
        let argument = |(offset, size): (usize, &usize)| Some(packed.get(offset..)?.get(..*size)?.to_vec());
        let arguments = lowered.parameter_offsets().into_iter().zip(sizes).map(argument).collect::<Option<_>>();
        arguments.ok_or_else(|| invalid("its buffer of arguments is too short"))
    }

    /// The buffer that `CU_LAUNCH_PARAM_BUFFER_POINTER` and `CU_LAUNCH_PARAM_BUFFER_SIZE` give.
    fn packed_arguments(&mut self, mut extra: u64) -> Option<Vec<u8>> {
        let (mut pointer, mut bytes) = (None, None);
        while let [key @ (1 | 2)] = self.list(extra, 1).ok()?[..] {
            let value = self.list(extra + 8, 1).ok()?[0];
            if key == 1 {
                pointer = Some(value)
            } else {
                bytes = Some(self.list(value, 1).ok()?[0])
            }
            extra += 16;
        }
        Some(self.program.read(pointer?, (bytes? as usize).min(MAX_PARAMETER_BYTES)))
    }

    pub(super) fn run_kernel(
        &mut self,
        queued: &KernelLaunch,
        origin: Origin,
        stream: u64,
        follows_kernel: bool,
    ) -> Outcome<Footprint> {
        let KernelLaunch { kernel, carve_out, .. } = queued;
        let mut launch = Launch { roles: self.driver.roles.clone(), ..queued.launch.clone() };
        launch.carve_out = *carve_out;
        launch.dependent &= follows_kernel;
        launch.stack_limit =
            self.driver.context.limits.get(&STACK_LIMIT).map_or(launch.stack_limit, |&bytes| bytes as u32);
        self.driver.totals.launches += 1;
        self.driver.record(|| Event::Launch {
            code: kernel.module.code.clone(),
            symbol: kernel.symbol.clone(),
            launch: launch.clone(),
            static_shared_bytes: kernel.compiled.shared_bytes,
            carve_out: *carve_out,
            stream,
        });
        if self.driver.is_dry {
            return Ok(Footprint::default());
        }
        let lowered = self.lowered(kernel)?;
        self.driver.coverage.iter_mut().for_each(|coverage| coverage.add(&lowered));
        self.refresh_mirrors(&launch);
        let mut options = Options { keeps_footprint: true, ..self.driver.options.clone() };
        options.waivers.extend(library_waivers::of(&kernel.symbol));
        if self.driver.interleaves && *kernel.may_observe_atomics.get_or_init(|| lowered.may_observe_atomics()) {
            options.schedule = Schedule::Seeded(0);
        }
        match self.driver.device.launch(&lowered, &launch, &options) {
            Ok(stats) => {
                self.keep_printed(&stats.printed);
                if let Some(recording) = &mut self.driver.recording {
                    recording.depends_on_schedule |= stats.depends_on_schedule;
                    recording.observed_atomics |= stats.observed_atomics;
                }
                self.driver.totals.waived.extend(stats.waived.range(..self.driver.options.waivers.len()));
                self.publish_writes(&stats.footprint, &kernel.name, origin);
                Ok(stats.footprint)
            }
            Err(fault) => {
                if let FaultKind::InvalidLaunch(why) = fault.kind {
                    return Err(self.fail(Some(kernel), Status::InvalidValue, why));
                }
                self.keep_printed(&fault.printed);
                self.driver.context.failure = Some(status_of(&fault.kind));
                let is_mapped =
                    matches!(fault.kind, FaultKind::WildPointer { address, .. } if self.program.is_mapped(address));
                let problem = self.driver.explain(fault, &kernel.name, origin, is_mapped);
                self.driver.report(problem.kind, [Some(origin), None], |_| problem);
                Ok(Footprint::default())
            }
        }
    }

    fn keep_printed(&mut self, text: &str) {
        let Driver { recording, context, .. } = &mut *self.driver;
        recording.as_mut().map_or(&mut context.printed, |recording| &mut recording.printed).push_str(text);
    }
}

/// The error that a GPU gives for a fault. For one that a GPU would not notice, such as a race, the launch has failed.
fn status_of(kind: &FaultKind) -> Status {
    match kind {
        FaultKind::OutOfBounds { .. } | FaultKind::WildPointer { .. } => Status::IllegalAddress,
        FaultKind::Misaligned { .. } => Status::MisalignedAddress,
        FaultKind::Assert { .. } => Status::Assert,
        FaultKind::EndlessLoop { .. } | FaultKind::Deadlock => Status::LaunchTimeout,
        _ => Status::LaunchFailure,
    }
}

impl Driver {
    /// An allocation that the host can write too, which the launch that faulted was reading as a flag.
    fn polled_host_memory(&self) -> Option<Allocation> {
        let Footprint { strong_reads, strong_writes, .. } = self.device.footprint_at_fault();
        let mut parts = [strong_reads, strong_writes].into_iter().flat_map(|it| self.allocations.host_parts(it));
        parts.next().map(|(allocation, _)| allocation)
    }

    /// A kernel's fault, with what only the stand-in knows: who launched it, where its memory came from, and whether a
    /// wild address `is_mapped` in the program.
    fn explain(&mut self, fault: Box<Fault>, kernel: &str, origin: Origin, is_mapped: bool) -> Problem {
        let (mut kind, mut text, mut next) = (ProblemKind::KernelFault, fault.to_string(), None);
        let mut waiver = fault.waiver();
        let mut allocations = match (&fault.kind, waiver.as_mut().map(|waiver| &mut waiver.target)) {
            (_, Some(WaiverTarget::Name(name))) => {
                let found = self.name_allocations(&mut text, Some(name));
                self.name_allocations(name, None);
                found
            }
            (FaultKind::OutOfBounds { place, .. } | FaultKind::Misaligned { place, .. }, _) => {
                self.name_allocations(&mut text, Some(&place.name))
            }
            _ => self.name_allocations(&mut text, None),
        };
        if let FaultKind::WildPointer { access, address } = fault.kind {
            let found = self.allocations.near(address).cloned();
            let headline = match &found {
                Some(it) if it.freed.is_some() => {
                    kind = ProblemKind::UseAfterFree;
                    Some(format!("use after free: {access} of {}", self.name_of(it)))
                }
                Some(it) => Some(format!(
                    "out of bounds {access} of {}: byte {} of {}",
                    self.name_of(it),
                    address.wrapping_sub(it.start) as i64,
                    it.bytes
                )),
                None if is_mapped => {
                    kind = ProblemKind::WrongPointer;
                    Some(format!(
                        "host pointer given to a kernel: {access} at {address:#x}, which is the host's ordinary memory"
                    ))
                }
                None => None,
            };
            if let Some(headline) = headline {
                text.replace_range(..text.find('\n').unwrap_or(text.len()), &headline);
            }
            allocations.extend(found);
        } else if let (FaultKind::Deadlock, Some(polled)) = (&fault.kind, self.polled_host_memory()) {
            kind = ProblemKind::WaitsForHost;
            let headline = format!(
                "a kernel seems to wait for the host to write {}, and the host goes on only when a launch has ended",
                self.name_of(&polled)
            );
            text.replace_range(..text.find('\n').unwrap_or(text.len()), &headline);
            next = Some("run this on a GPU; if the host never writes there, the kernel has a deadlock".into());
            allocations.push(polled);
        } else if let FaultKind::TooLarge { .. } = fault.kind {
            (kind, next) = (ProblemKind::TooLarge, Some("give the program a smaller size, or run it on a GPU".into()));
        }
        text += &format!("\n  in {}", self.describe_launch(kernel, origin));
        allocations.iter().for_each(|allocation| text += &self.history_of(allocation));
        Problem { next, waiver, kernel: Some(kernel.into()), fault: Some(fault), ..Problem::new(kind, text) }
    }
}
