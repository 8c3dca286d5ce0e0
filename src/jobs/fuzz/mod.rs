//! `fuzz`: saved failures first, then drawn shapes. A failure is shrunk and saved.

pub mod draw;
mod shrink;

use super::{
    check::{Probe, Prober, Survey},
    options::Options,
};
use crate::{
    base::{Result, paths::Package, settings::Settings},
    op::Op,
    plan::{Seed, Shape, Shapes},
    run::Worker,
    store::Store,
};
use draw::Drawer;
use std::{collections::HashSet, path::PathBuf, time::Instant};

/// Favoured sizes come up again and again. A space that still gives nothing new after this many is used up.
const REDRAWS: usize = 20;

#[derive(Clone, Debug, Default)]
pub struct Fuzzed {
    /// The cases that passed, and last the one that failed, if any did.
    pub survey: Survey,
    pub replayed: usize,
    /// The drawn shape that first failed, where shrinking found a smaller one.
    pub shrunk_from: Option<Shape>,
    /// The file that holds the failure, or why it could not be saved.
    pub saved_in: Option<Result<PathBuf>>,
    /// How the op has changed since the failure that was replayed was saved.
    pub misfit: Option<Misfit>,
}

/// Why the op would no longer draw a saved shape. It is replayed all the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misfit {
    OtherAxes,
    Excluded,
}

pub fn run(op: &Op, listed: &[&Shapes], options: &Options, worker: &mut Worker) -> Result<Fuzzed> {
    let (package, start) = (Package::current(), Instant::now());
    let (store, draws) = (Store::new(&package), u64::from(Settings::load(&package)?.fuzz.draws));
    let (mut prober, mut fuzzed) = (Prober::new(op, worker).keeping(options), Fuzzed::default());
    let mut tried = HashSet::new();
    let spaces = options.shapes.as_ref().map_or(listed.to_vec(), |shapes| vec![shapes]);

    if options.shapes.is_none() {
        for (shape, seed) in saved(op, listed, &store)? {
            fuzzed.replayed += 1;
            fuzzed.survey.probes.push(prober.probe(&shape, seed));
            if fuzzed.survey.probes.last().is_some_and(|probe| !probe.passes()) {
                fuzzed.saved_in = Some(Ok(store.failures_path(&op.id)));
                fuzzed.misfit = misfit(op, &shape);
                return Ok(Fuzzed { survey: fuzzed.survey.conclude(op, options)?, ..fuzzed });
            }
        }
    }

    let mut drawers = spaces.iter().map(|shapes| Drawer::new(op, shapes, options.seed)).collect::<Result<Vec<_>>>()?;
    let draws = draws.max(2 * drawers.len() as u64);
    for number in
        (0..).take_while(|number| *number < draws || options.fuzz_time.is_some_and(|time| start.elapsed() < time))
    {
        let drawer = &mut drawers[number as usize % spaces.len()];
        // The first case has the seed as it was given, so that a rerun of one shape and seed repeats it.
        let seed = if number == 0 { options.seed } else { options.seed.derive(number) };
        let mut shape = drawer.next()?;
        for _ in 0..REDRAWS {
            if tried.contains(&shape) {
                shape = drawer.next()?;
            }
        }
        tried.insert(shape.clone());
        let probe = prober.probe(&shape, seed);
        if probe.passes() {
            fuzzed.survey.probes.push(probe);
            continue;
        }
        if options.is_mutant {
            fuzzed.survey.probes.push(probe);
            break;
        }
        let least = if probe.blames_kernel() { shrink_failure(op, drawer, probe, &mut prober) } else { probe };
        let is_unkept = options.save.is_some() && least.shape != shape;
        let least = if is_unkept { prober.keeping(options).probe(&least.shape, seed).or_failure(least) } else { least };
        fuzzed.shrunk_from = Some(shape).filter(|drawn| *drawn != least.shape);
        if least.blames_kernel() && options.shapes.is_none() {
            fuzzed.saved_in = Some(store.save_failure(&op.id, &least.shape, seed));
        }
        fuzzed.survey.probes.push(least);
        break;
    }
    Ok(Fuzzed { survey: fuzzed.survey.conclude(op, options)?, ..fuzzed })
}

fn shrink_failure(op: &Op, drawer: &Drawer, mut least: Probe, prober: &mut Prober) -> Probe {
    shrink::shrink(drawer.axes(), least.shape.clone(), &|shape| op.admits(shape).unwrap_or(false), &mut |shape| {
        let probe = prober.probe(shape, least.seed);
        let fails = probe.blames_kernel() && probe.result.is_ok() == least.result.is_ok();
        if fails {
            least = probe;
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

fn misfit(op: &Op, shape: &Shape) -> Option<Misfit> {
    match op.fuzz.iter().any(|shapes| shapes.has_axes_of(shape)) {
        false => Some(Misfit::OtherAxes),
        true => (op.admits(shape) != Ok(true)).then_some(Misfit::Excluded),
    }
}
