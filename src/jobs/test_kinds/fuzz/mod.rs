//! `fuzz`: saved failures first, then drawn shapes. A failure is shrunk and saved.

pub(crate) mod draw;
mod shrink;

use super::check::{CaseChecker, CheckResults};
use crate::{
    base::Result,
    jobs::options::Options,
    op::Op,
    plan::{Seed, Shape, Shapes},
    project::{paths::Package, settings::Settings},
    results::{case_report::CaseResult, outcome::TestKind},
    store::Store,
    worker::client::WorkerHandle,
};
use draw::ShapeGenerator;
use std::{collections::HashSet, path::PathBuf, time::Instant};

/// Favoured sizes come up again and again. A space that still gives nothing new after this many is used up.
const REDRAWS: usize = 20;

/// The results of a `fuzz` test: those of its cases, and where its failure came from and was saved.
#[derive(Clone, Debug)]
pub(crate) struct FuzzResults {
    /// The cases that passed, and last the one that failed, if any did.
    pub results: CheckResults,
    /// How many of the cases were saved failures.
    pub replayed: usize,
    /// The drawn shape that first failed, where shrinking found a smaller one.
    pub shrunk_from: Option<Shape>,
    /// The file that holds the failure, or why it could not be saved.
    pub saved_in: Option<Result<PathBuf>>,
    /// How the op has changed since the failure that was replayed was saved.
    pub outdated: Option<OutdatedShape>,
}

/// Why the op would no longer draw a saved shape. It is replayed all the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OutdatedShape {
    OtherAxes,
    Excluded,
}

/// Runs a `fuzz` test until a case fails or its draws are used up.
pub(crate) fn run(
    op: &Op,
    listed: &[&Shapes],
    package: &Package,
    options: &Options,
    worker: &mut WorkerHandle,
) -> Result<FuzzResults> {
    let start = Instant::now();
    let (store, draws) = (Store::new(package), u64::from(Settings::load(package)?.fuzz.draws));
    let (mut checker, mut cases) = (CaseChecker::new(op, worker).saving_arrays(options), Vec::new());

    if options.shapes.is_none() {
        for (shape, seed) in saved(op, listed, &store)? {
            cases.push(checker.check(&shape, seed));
            if !cases.last().is_some_and(CaseResult::passes) {
                return Ok(FuzzResults {
                    replayed: cases.len(),
                    shrunk_from: None,
                    saved_in: Some(Ok(store.failures_path(&op.id))),
                    outdated: outdated(op, &shape),
                    results: CheckResults::of(TestKind::Fuzz, cases, op, options, worker)?,
                });
            }
        }
    }

    let spaces = options.shapes.as_ref().map_or(listed.to_vec(), |shapes| vec![shapes]);
    let mut generators =
        spaces.iter().map(|shapes| ShapeGenerator::new(op, shapes, options.seed)).collect::<Result<Vec<_>>>()?;
    let draws = draws.max(2 * generators.len() as u64);
    let (replayed, mut tried, mut shrunk_from, mut saved_in) = (cases.len(), HashSet::new(), None, None);
    for number in
        (0..).take_while(|number| *number < draws || options.fuzz_time.is_some_and(|time| start.elapsed() < time))
    {
        let generator = &mut generators[number as usize % spaces.len()];
        // The first case has the seed as it was given, so that a rerun of one shape and seed repeats it.
        let seed = if number == 0 { options.seed } else { options.seed.derive(number) };
        let mut shape = generator.next()?;
        for _ in 0..REDRAWS {
            if tried.contains(&shape) {
                shape = generator.next()?;
            }
        }
        tried.insert(shape.clone());
        let case = checker.check(&shape, seed);
        if case.passes() {
            cases.push(case);
            continue;
        }
        if options.is_mutant {
            cases.push(case);
            break;
        }
        let mut least = if case.blames_kernel() { shrink_failure(op, generator, case, &mut checker) } else { case };
        if options.save.is_some() && least.shape != shape {
            // The saved arrays are still those of the drawn shape. A failure that does not repeat is still reported.
            let again = checker.saving_arrays(options).check(&least.shape, seed);
            least = if again.passes() { least } else { again };
        }
        shrunk_from = Some(shape).filter(|drawn| *drawn != least.shape);
        if least.blames_kernel() && options.shapes.is_none() {
            saved_in = Some(store.save_failure(&op.id, &least.shape, seed));
        }
        cases.push(least);
        break;
    }
    let results = CheckResults::of(TestKind::Fuzz, cases, op, options, worker)?;
    Ok(FuzzResults { results, replayed, shrunk_from, saved_in, outdated: None })
}

/// The least case that fails in the same way as `least`: with findings, or with an error.
fn shrink_failure(op: &Op, generator: &ShapeGenerator, mut least: CaseResult, checker: &mut CaseChecker) -> CaseResult {
    shrink::shrink(generator.axes(), least.shape.clone(), &|shape| op.admits(shape).unwrap_or(false), &mut |shape| {
        let case_result = checker.check(shape, least.seed);
        let fails = case_result.blames_kernel() && case_result.result.is_ok() == least.result.is_ok();
        if fails {
            least = case_result;
        }
        fails
    });
    least
}

/// The saved failures that are this test's to replay: those that need a GPU only if this test does.
fn saved(op: &Op, listed: &[&Shapes], store: &Store) -> Result<Vec<(Shape, Seed)>> {
    let is_gpu_test = listed.iter().any(|shapes| shapes.needs_gpu);
    let mut saved = store.saved_failures(&op.id)?;
    saved.retain(|(shape, _)| {
        let holders: Vec<_> = op.fuzz.iter().filter(|shapes| shapes.contains(shape)).collect();
        let needs_gpu = match holders.is_empty() {
            true => op.fuzz.iter().all(|shapes| shapes.needs_gpu),
            false => holders.iter().all(|shapes| shapes.needs_gpu),
        };
        needs_gpu == is_gpu_test
    });
    Ok(saved)
}

fn outdated(op: &Op, shape: &Shape) -> Option<OutdatedShape> {
    match op.fuzz.iter().any(|shapes| shapes.has_axes_of(shape)) {
        false => Some(OutdatedShape::OtherAxes),
        true => (op.admits(shape) != Ok(true)).then_some(OutdatedShape::Excluded),
    }
}
