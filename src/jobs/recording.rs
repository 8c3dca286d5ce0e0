//! Recording what host code launches, so that it can be stored, replayed and compared like any plan.
//!
//! The code runs on the stand-in for CUDA in a *dry run*: its launches are logged and not executed, so a shape of any
//! size takes no time. Recordings have workers of their own. A worker on a GPU has the real driver loaded, and what
//! one case leaves in a launcher's static variables must not shape the plan of another.

use crate::{
    base::{ErrorKind, Result, Target, reads},
    case::WorkerState,
    device::{
        DeviceChoice,
        emulator::recording::{self, HostRecording},
    },
    op::{Op, recorded::RecordedCase},
    plan::{Fact, Facts, Shape},
    project::language::Language,
    worker::{WorkerHandle, launcher, protocol::Task},
};
use serde::{Deserialize, Serialize};
use std::{
    process::Stdio,
    sync::{Mutex, PoisonError},
};

/// Enough for the architectures that a project lists.
const MAX_KEPT_RECORDERS: usize = 4;

/// Records the case's host steps, or its launcher, as they would run on a GPU of architecture `target`.
///
/// An error is the op's own, such as a file that does not compile.
pub(crate) fn record(worker: &WorkerState, op: &Op, case: &RecordedCase, target: &Target) -> Result<HostRecording> {
    record_on(worker, op, case, target, gpu_of(case, target))
}

/// [`record`], for a plan that is to be stored or compared. If the code's launches depend on the GPU's size, the plan
/// names the GPU in its facts, and so has a baseline for each model.
pub(crate) fn record_for_baseline(
    worker: &WorkerState,
    op: &Op,
    case: &RecordedCase,
    target: &Target,
) -> Result<HostRecording> {
    let gpu = gpu_of(case, target);
    let mut recording = record_on(worker, op, case, target, gpu.clone())?;
    if op.wall_time {
        recording.plan = Err("the op is timed by wall time, which a replay would not show".to_owned());
    }
    // Most code that asks about the GPU launches the same on any, so that is tried.
    if let (Ok(plan), true, None) = (&mut recording.plan, recording.asks_about_gpu, &case.launcher) {
        let mut smaller = gpu.clone();
        for fact in [Fact::Multiprocessors, Fact::L2Bytes] {
            smaller.0.entry(fact).and_modify(|value| *value = value.div_ceil(2));
        }
        if !record_on(worker, op, case, target, smaller)?.plan.is_ok_and(|other| other.digest() == plan.digest()) {
            plan.facts.0.extend(gpu.hardware().0);
        }
    }
    Ok(recording)
}

/// The facts of the case's own GPU if it has this architecture, and otherwise of a model that has.
pub(crate) fn gpu_of(case: &RecordedCase, target: &Target) -> Facts {
    target.capability().map_or_else(|| case.device.clone(), |capability| case.device.for_capability(capability))
}

fn record_on(worker: &WorkerState, op: &Op, case: &RecordedCase, target: &Target, gpu: Facts) -> Result<HostRecording> {
    // This compiles here, where an error is certainly the op's, and the other worker finds it in the cache.
    for call in case.calls() {
        worker.toolchain.host_library(call, &case.plan, target)?;
    }
    worker.note_host_code(case);
    let model = worker.opened_device().and_then(|device| device.info().gpu_model()).map(str::to_owned);
    let task =
        DryRunTask { shape: case.id.shape.clone(), facts: case.device.clone(), model, target: target.clone(), gpu };
    let is_python = Language::served() == Language::Python && case.calls().next().is_none();
    let answer = if is_python { ask_kept_recorder(op, &task) } else { ask(&mut new_recorder(), op, &task) };
    let mut recording = match answer {
        Ok(recording) => recording,
        Err(error) if matches!(error.kind, ErrorKind::Usage | ErrorKind::Launch | ErrorKind::Compile) => {
            return Err(error);
        }
        Err(error) => HostRecording::none(error.cause),
    };
    if let Ok(plan) = &mut recording.plan {
        // The other worker evaluated no fill.
        plan.buffers.iter_mut().zip(&case.plan.buffers).for_each(|(recorded, own)| recorded.clone_from(own));
    }
    Ok(recording)
}

fn new_recorder() -> WorkerHandle {
    WorkerHandle::launched_by(DeviceChoice::Emulator, || {
        let mut command = launcher::own_command()?;
        command.stdout(Stdio::null());
        Ok(command)
    })
}

fn ask(recorder: &mut WorkerHandle, op: &Op, task: &DryRunTask) -> Result<HostRecording> {
    let answer = recorder.ask(&op.id, task.clone());
    recorder.files_read().keys().for_each(|path| reads::note(path.as_ref()));
    answer
}

/// Python takes seconds to start, so its recorder serves the next case on the same GPU too, while all goes well.
///
/// It is not kept once the code has asked about that GPU, since the code may remember the answer and not ask again.
fn ask_kept_recorder(op: &Op, task: &DryRunTask) -> Result<HostRecording> {
    static KEPT: Mutex<Vec<(Facts, WorkerHandle)>> = Mutex::new(Vec::new());
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    let has_plan = |answer: &Result<HostRecording>| answer.as_ref().is_ok_and(|it| it.plan.is_ok());
    let attempt = |mut recorder| (ask(&mut recorder, op, task), recorder);
    let earlier = kept.iter().position(|(gpu, _)| *gpu == task.gpu).map(|at| attempt(kept.remove(at).1));
    let (answer, recorder) = earlier.filter(|(answer, _)| has_plan(answer)).unwrap_or_else(|| attempt(new_recorder()));
    if has_plan(&answer) && answer.as_ref().is_ok_and(|it| !it.asks_about_gpu) {
        kept.insert(0, (task.gpu.clone(), recorder));
        kept.truncate(MAX_KEPT_RECORDERS);
    }
    answer
}

/// Records one case's host code in a dry run. Its worker must have no other kind of task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DryRunTask {
    pub shape: Shape,
    /// What the op's closure may read.
    pub facts: Facts,
    /// The GPU model that tuned tables choose for.
    pub model: Option<String>,
    pub target: Target,
    /// What the stand-in tells the host code of the GPU.
    pub gpu: Facts,
}

impl Task for DryRunTask {
    const NAME: &str = "dry-run";
    type Answer = HostRecording;

    fn work(&self, worker: &WorkerState, op: &Op) -> Result<Self::Answer> {
        self.model.iter().for_each(|model| op.tuning.tables.choose_for(model));
        let case = op.case_without_data(&self.shape, &worker.package, &self.facts)?;
        recording::dry_run(&case, &worker.toolchain, &self.target, &self.gpu, worker.time_limit(op))
    }
}
