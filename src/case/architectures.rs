//! Emulating a case for each architecture that it is built for.
//!
//! `#if __CUDA_ARCH__`, in a kernel or in CUDA's headers, gives each architecture code of its own. The emulator first
//! runs one architecture, and then each other whose PTX differs from all that have run.

use super::{
    WorkerState,
    check::{RetryHints, check_on},
    checked_elements::CheckedElements,
    configurations,
};
use crate::{
    base::{Digest, ErrorKind, Result, Target},
    code::ptx::Outline,
    compile::effective_target,
    device::{Code, Program, jit, program::Image},
    op::{Op, recorded::RecordedCase},
    plan::{Fact, Facts, Plan, machine_in_place_of, machine_of_profile},
    results::case_report::{CaseHint, CaseReport},
};
use kernelgate_emulator::Machine;

/// For a case that is right on the worker's emulator, as `program`. The first architecture on which it is wrong
/// replaces the report, and those that cannot be emulated are listed in it.
pub(super) fn check_others(
    worker: &WorkerState,
    op: &Op,
    (case, elements): (&RecordedCase, &CheckedElements),
    program: &Program,
    retry: &RetryHints,
    report: &mut CaseReport,
) -> Result<()> {
    let (first, profile) = (&worker.device()?.info().target, machine_of_profile(&worker.settings.run.profile)?);
    // An op that chose by the capability chose for the profile's, whatever its code was then built for.
    let chosen_for = case.plan.facts.0.get(&Fact::Capability).map(|capability| *capability as u32);
    let has_run = |target: &Target| target == first && chosen_for.is_none_or(|it| Some(it) == target.capability());
    let others: Vec<Target> = targets(worker, op, &profile)?.into_iter().filter(|target| !has_run(target)).collect();
    let compiles_as_it_runs = jit::take_has_targeted() || case.calls().next().is_some();
    let right = chosen_for.filter(|_| !has_run(first)).map_or(first.clone(), Target::sm);
    if others.is_empty() {
        return Ok(());
    }
    let mut done = vec![Build::of(program)];
    for target in others {
        let mut check = || {
            // An op that chooses by the capability is asked again, for a GPU that has this one.
            let asks = case.plan.facts.0.contains_key(&Fact::Capability);
            let machine =
                target.capability().filter(|_| asks).and_then(|it| machine_in_place_of(profile.capability, it));
            let name = machine.unwrap_or(profile).name;
            let again = asks.then(|| record_for(op, case, elements, name, &target)).transpose()?;
            let (case, elements) = again.as_ref().map_or((case, elements), |(case, elements)| (case, elements));
            case.plan.launches().try_for_each(|launch| effective_target(&launch.source, &target).map(drop))?;
            let device = worker.other_emulator(&target, name)?;
            let program = program.sibling(case, &worker.toolchain, device.info())?;
            let build = Build::of(&program);
            // The kernels of a call, or of Triton in a host step, are known only once it runs.
            if done.contains(&build) && !compiles_as_it_runs {
                return Ok(None);
            }
            done.push(build);
            configurations::check_each(|| check_on(worker, &*device, &program, op, case, elements, retry))
                .map(|(report, _)| Some(report))
        };
        match check() {
            Ok(Some(mut wrong)) if !wrong.findings.is_empty() => {
                wrong.case_hints.insert(0, CaseHint::Architecture { wrong: target, right: right.clone() });
                *report = wrong;
                return Ok(());
            }
            Ok(right) => report.used.0 = right.map_or(0.0, |right| right.used.0).max(report.used.0),
            // The `code` test fails a listed architecture that does not compile.
            Err(error) if matches!(error.kind, ErrorKind::Compile | ErrorKind::Unavailable) => {
                report.not_emulated.push(format!("{target}: {}", error.cause.lines().next().unwrap_or_default()));
            }
            Err(error) => return Err(error.within(format_args!("built for {target}"))),
        }
    }
    Ok(())
}

/// NVIDIA's architectures in the op's list or else the settings', and that of the profile, unless it is the default.
fn targets(worker: &WorkerState, op: &Op, profile: &Machine) -> Result<Vec<Target>> {
    let mut listed = op.targets()?;
    if listed.is_empty() {
        listed.clone_from(&worker.settings.compiler.architectures);
    }
    listed.retain(|target| target.capability().is_some());
    if *profile != Machine::H100 && listed.iter().all(|target| target.capability() != Some(profile.capability)) {
        listed.push(Target::sm(profile.capability));
    }
    Ok(listed)
}

/// The same case, with the facts of a profile and the capability of `target`.
fn record_for(
    op: &Op,
    case: &RecordedCase,
    elements: &CheckedElements,
    profile: &str,
    target: &Target,
) -> Result<(RecordedCase, CheckedElements)> {
    let mut facts = Facts::of_profile(profile)?;
    facts.0.extend(target.capability().map(|capability| (Fact::Capability, capability as usize)));
    let ordinary = op.record(&case.id.shape, case.seed, &case.package, &facts)?;
    let case = if case.varied.is_empty() { ordinary } else { op.record_varied(&ordinary, case.varied.clone())? };
    let elements = CheckedElements::new(&case, elements.scope);
    Ok((case, elements))
}

/// All that decides how a program runs on the emulator.
#[derive(PartialEq)]
struct Build {
    plan: Plan,
    /// For each launch, the PTX that it reaches, and its largest block.
    kernels: Vec<Option<(Digest, u32)>>,
}

impl Build {
    fn of(program: &Program) -> Self {
        let kernel = |code: &Code| {
            let Image::Ptx(text) = &code.image else { return None };
            let registers = code.resources.as_ref().map_or(0, |resources| resources.registers);
            Some((
                Outline::shared(text).closure(&code.symbol).digest(str::to_owned),
                Machine::max_block_threads(registers),
            ))
        };
        let plan = Plan { facts: Facts::default(), ..program.plan.clone() };
        Self { plan, kernels: program.code.iter().map(kernel).collect() }
    }
}
