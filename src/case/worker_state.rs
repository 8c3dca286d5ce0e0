//! What a worker keeps from one case to the next.

use super::{
    cache::CaseCache,
    mutant::MutantRequest,
    sanitizer::{self, SanitizerTool},
};
use crate::{
    base::{Error, Result, Target},
    compile::{KeptFiles, Toolchain},
    device::{
        Device, DeviceChoice,
        cuda::CudaDevice,
        emulator::{Emulator, hosted::stand_in_was_called},
        waivers::Waivers,
    },
    op::{Op, recorded::RecordedCase},
    plan::{Facts, Plan, Seed, Shape},
    project::{host_sources::HostSources, language::Language, paths::Package, settings::Settings},
    store::{Provenance, Store},
};
use std::{
    cell::{Cell, OnceCell},
    time::Duration,
};

/// Names another checkout of the workspace, whose stored files stand in for this one's.
pub(crate) const BASELINES_VARIABLE: &str = "KERNELGATE_BASELINES";

/// Opens a device. The harness's own tests put a scripted one here.
pub(crate) type DeviceOpener = fn(DeviceChoice, &Settings) -> Result<Box<dyn Device>>;

pub fn open_device(choice: DeviceChoice, settings: &Settings) -> Result<Box<dyn Device>> {
    Ok(match choice {
        DeviceChoice::Cuda(ordinal) => Box::new(CudaDevice::open(ordinal, settings)?),
        DeviceChoice::Emulator => Box::new(Emulator::new(settings)),
    })
}

/// The package in the checkout whose baselines `--baseline-rev` asks for, if it was given.
pub(crate) fn replayed(package: &Package) -> Option<Package> {
    let checkout = std::path::PathBuf::from(std::env::var_os(BASELINES_VARIABLE).filter(|path| !path.is_empty())?);
    Some(Package::at(checkout.join(package.root().strip_prefix(package.workspace_root()).ok()?)))
}

/// The state of a worker: its package, compiler, stored files and device. Every task is given it.
///
/// A shared worker makes a new one for each test. The device is opened when first needed, so that tasks that only compile
/// work on a machine with no GPU.
pub struct WorkerState {
    pub package: Package,
    pub settings: Settings,
    pub toolchain: Toolchain,
    pub store: Store,
    /// The tool that this worker runs under.
    pub sanitizer: Option<SanitizerTool>,
    pub cache: CaseCache,
    /// Whether one of its cases has had Rust host code.
    pub has_host_closures: Cell<bool>,
    mutant: Option<MutantRequest>,
    choice: DeviceChoice,
    opener: DeviceOpener,
    host_sources: OnceCell<HostSources>,
    device: OnceCell<Result<Box<dyn Device>>>,
    /// The GPU that an earlier test opened, until this one asks for it.
    warm_device: Cell<Option<Box<dyn Device>>>,
    reuse: Cell<Reuse>,
}

/// All that a shared worker keeps from one test for the next.
pub(crate) struct WarmState {
    /// Those that the rest was made with.
    settings: Settings,
    files: KeptFiles,
    device: Option<Box<dyn Device>>,
}

impl WarmState {
    /// Whether another process cannot have the GPU until this one ends.
    pub(crate) fn is_in_the_way(&self) -> bool {
        self.device.as_ref().is_some_and(|device| device.is_awaited())
    }
}

/// How a test stands to the others that its worker process serves.
#[derive(Clone, Copy, PartialEq)]
enum Reuse {
    /// It is the first, and others may follow.
    First,
    /// It is the first, and needs the process to itself.
    Only,
    /// It follows others.
    Later,
    /// It follows others, and needs a process to itself.
    Declined,
    /// The settings have changed since the others, so the process can serve no more.
    Outdated,
}

impl WorkerState {
    pub fn new(package: Package, choice: DeviceChoice, opener: DeviceOpener) -> Result<Self> {
        let mut settings = Settings::load(&package)?;
        let (sanitizer, mutant) = (SanitizerTool::around_this_process(), MutantRequest::from_environment()?);
        settings.compiler.flags.extend(sanitizer.map(|_| "-lineinfo".to_owned()));
        if let Some(limit) = mutant.as_ref().and_then(|mutant| mutant.time_limit) {
            settings.run.time_limit_seconds = limit.as_secs_f64();
        }
        let overlay = mutant.as_ref().and_then(|mutant| mutant.overlay.clone());
        let (toolchain, store) = (
            Toolchain::new(&package, &settings).with_overlay(overlay),
            Store::new(&replayed(&package).unwrap_or(package.clone())),
        );
        Ok(Self {
            package,
            settings,
            toolchain,
            store,
            sanitizer,
            cache: CaseCache::default(),
            has_host_closures: Cell::default(),
            mutant,
            choice,
            opener,
            host_sources: OnceCell::new(),
            device: OnceCell::new(),
            warm_device: Cell::new(None),
            reuse: Cell::new(Reuse::First),
        })
    }

    /// Takes over what the process's earlier tests have left, if it has served any.
    pub(crate) fn after(mut self, earlier: Option<WarmState>) -> Self {
        if let Some(WarmState { settings, files, device }) = earlier {
            self.reuse.set(if settings == self.settings { Reuse::Later } else { Reuse::Outdated });
            (self.toolchain.kept, self.warm_device) = (files, Cell::new(device));
        }
        self
    }

    /// Whether the test must be given to a fresh process.
    pub(crate) fn must_decline(&self) -> bool {
        matches!(self.reuse.get(), Reuse::Declined | Reuse::Outdated)
    }

    /// Ends the test, and gives what the next may have. `None` if the process must serve no other.
    pub(crate) fn into_warm(self) -> Option<WarmState> {
        let (is_emulated, shares_host_steps) = (self.is_emulated(), self.shares_host_steps());
        let device = self.device.into_inner().and_then(Result::ok).or(self.warm_device.take());
        let is_clean = !matches!(self.reuse.get(), Reuse::Only | Reuse::Outdated)
            && (shares_host_steps || !stand_in_was_called())
            && device.as_ref().is_none_or(|device| is_emulated || device.reset());
        // An emulator holds its test's coverage, and a new one costs nothing.
        let device = device.filter(|_| !is_emulated);
        is_clean.then_some(WarmState { settings: self.settings, files: self.toolchain.kept, device })
    }

    /// Whether tests with host steps may follow one another here. Nearly every Python op has one, and Python takes
    /// seconds to start. The emulator checks all that they do to device memory, which a GPU does not.
    fn shares_host_steps(&self) -> bool {
        self.is_emulated() && self.package.language() == Language::Python
    }

    /// Host code can leave anything in its process, and a context's heap can be sized only before it is used.
    fn require_own_process(&self, case: &RecordedCase) -> Result<()> {
        let may_share = !case.has_host_code() || (self.shares_host_steps() && case.calls().next().is_none());
        if !may_share || case.plan.heap_limit().is_some() {
            let is_first = matches!(self.reuse.get(), Reuse::First | Reuse::Only);
            self.reuse.set(if is_first { Reuse::Only } else { Reuse::Declined });
        }
        if self.must_decline() { Err(Error::unavailable("the case needs a fresh worker")) } else { Ok(()) }
    }

    pub fn device(&self) -> Result<&dyn Device> {
        let open = || self.warm_device.take().map_or_else(|| (self.opener)(self.choice, &self.settings), Ok);
        self.device.get_or_init(open).as_deref().map_err(Clone::clone)
    }

    /// An emulator like the worker's own, for another architecture and profile.
    pub(crate) fn other_emulator(&self, target: &Target, profile: &str) -> Result<Box<dyn Device>> {
        let mut settings = self.settings.clone();
        (settings.compiler.architectures, settings.run.profile) = (vec![target.clone()], profile.to_owned());
        (self.opener)(DeviceChoice::Emulator, &settings)
    }

    /// The device, only if a task has opened it already.
    pub fn opened_device(&self) -> Option<&dyn Device> {
        self.device.get()?.as_deref().ok()
    }

    /// Whether its device is the emulator.
    pub fn is_emulated(&self) -> bool {
        self.choice == DeviceChoice::Emulator
    }

    pub fn host_sources(&self) -> &HostSources {
        self.host_sources.get_or_init(|| HostSources::gather(&self.package))
    }

    /// Calls the op's closure, with the facts of this worker's GPU, or of the profile if it has none.
    pub fn record(&self, op: &Op, shape: &Shape, seed: Seed) -> Result<RecordedCase> {
        if let Some(model) = self.device()?.info().gpu_model() {
            op.tuning.tables.choose_for(model);
        }
        let facts = self.device()?.facts()?.map_or_else(|| self.profile(), Ok)?;
        let case = op.record(shape, seed, &self.package, &facts)?;
        self.note_host_code(&case);
        self.require_own_process(&case).map(|()| case)
    }

    pub fn note_host_code(&self, case: &RecordedCase) {
        if case.launcher.iter().chain(&case.hosts).any(|host| host.call.is_none()) {
            self.has_host_closures.set(true);
        }
    }

    /// The plan alone, with the profile's facts, so that it needs no device.
    pub fn outline(&self, op: &Op, shape: &Shape) -> Result<Plan> {
        op.plan_only(shape, &self.package, &self.profile()?)
    }

    fn profile(&self) -> Result<Facts> {
        Facts::of_profile(&self.settings.run.profile)
    }

    /// How long a kernel may run before it counts as hung.
    pub fn time_limit(&self, op: &Op) -> Duration {
        let given = self.mutant.as_ref().and_then(|mutant| mutant.time_limit).or(op.time_limit);
        let usual = Duration::from_secs_f64(self.settings.run.time_limit_seconds);
        // An op's shorter limit is meant for a GPU, which is far faster than the emulator.
        let limit = given.filter(|given| self.choice != DeviceChoice::Emulator || *given > usual).unwrap_or(usual);
        limit.saturating_mul(if self.sanitizer.is_some() { sanitizer::SLOWDOWN } else { 1 })
    }

    /// The op's waivers, and those of the settings.
    pub fn waivers(&self, op: &Op) -> Waivers {
        Waivers::new(op.waivers.iter().chain(&self.settings.run.waivers).cloned())
    }

    /// Whether pending files may be written. A mutant's outputs are not the user's, and a sanitizer may yet find a fault.
    pub fn may_write_pending(&self) -> bool {
        self.mutant.is_none() && self.sanitizer.is_none()
    }

    /// Where a pending file comes from, so that review can refuse it once its sources have changed.
    pub fn provenance(&self, op: &Op, plan: &Plan, device: &str) -> Provenance {
        Provenance::gather(&self.package, plan, device).with_file(op.written_at.file())
    }

    /// [`provenance`](Self::provenance), with the files of the case's calls too.
    pub fn provenance_of(&self, op: &Op, case: &RecordedCase, device: &str) -> Provenance {
        self.provenance(op, &case.plan, device).with_sources(case.calls().map(|call| &call.source).collect())
    }
}
