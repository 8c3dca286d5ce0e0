//! Counts what some code does on the inputs of a case. It always uses the emulator, so every machine counts the same.

use super::{
    WorkerState,
    checked_elements::{CheckScope, CheckedElements},
    run::{CaseRun, Poisons},
};
use crate::{
    base::{Error, ErrorKind, Result, process},
    cost::counted::{CountedLaunch, CountedPlan},
    device::{
        Code, Device, Fault, Placement, Poison, Program, RunOptions, Schedule, counting::SampledLaunches,
        emulator::Emulator, program::Image,
    },
    op::{Op, recorded::RecordedCase},
    plan::machine_of_profile,
    store::Baseline,
};
use std::{sync::Arc, time::Duration};

/// Counts one run of a baseline, or of the one that today's code would become. `ptx` has the text of each launch.
pub(crate) fn count(
    worker: &WorkerState,
    op: &Op,
    case: &RecordedCase,
    baseline: &Baseline,
    ptx: &[Arc<str>],
) -> Result<Result<CountedPlan, Fault>> {
    let Baseline { plan, kernels, .. } = baseline;
    let code = kernels.iter().zip(ptx).map(|(kernel, text)| Code {
        image: Image::Ptx(text.clone()),
        symbol: kernel.symbol.clone(),
        resources: None,
    });
    let program = [&Program { code: code.collect(), ..Program::of_kernels(plan, &[]) }];
    // The host holds the inputs, and the emulator up to twice its buffers.
    process::require_memory("counting it", plan.storage_bytes().saturating_mul(3))
        .map_err(|error| error.next("count a smaller shape, which stands for larger ones"))?;
    let emulator = Emulator::for_counting(&worker.settings);
    // An op's shorter limit is meant for a GPU.
    let time_limit = worker.time_limit(op).max(Duration::from_secs_f64(worker.settings.run.time_limit_seconds));
    let case_run = CaseRun { case, elements: &CheckedElements::new(case, CheckScope::Golden), time_limit };
    let run = |sampled| {
        let mut session = emulator.open_session(&program, Placement::GuardStart)?;
        case_run.load(&mut *session, 0, Poisons::NAN, |_| true)?;
        session.count(RunOptions { shared: Poison::Nan, schedule: Schedule::Forward, time_limit }, sampled)
    };
    let sampled = if kernels.len() > 1 { run(SampledLaunches::All).map_err(for_cost)?.ok() } else { None };
    let counts = sampled.map_or_else(|| run(SampledLaunches::Last).map_err(for_cost), |counts| Ok(Ok(counts)))?;
    let (machine, root) =
        (machine_of_profile(&worker.settings.run.profile)?, format!("{}/", worker.package.root().display()));
    Ok(counts.map(|counts| {
        let launches = plan.launches().zip(kernels).zip(counts);
        let launches = launches
            .map(|((step, kernel), counts)| CountedLaunch::new(step, kernel.resources, counts, &machine, &root));
        CountedPlan { plan: plan.clone(), launches: launches.collect() }
    }))
}

/// The emulator's usual advice is to leave the case to a GPU, which cannot count it.
fn for_cost(error: Error) -> Error {
    match error.kind {
        ErrorKind::Unavailable if error.cause.contains("too large") => error.next(
            "count a smaller shape, which stands for larger ones; a launch is sampled only if its blocks share nothing \
             through atomics or flags, and no later launch branches on its results",
        ),
        ErrorKind::Unavailable => error.next("only the emulator can count a cost, so hold this op with .perf(…)"),
        _ => error,
    }
}
