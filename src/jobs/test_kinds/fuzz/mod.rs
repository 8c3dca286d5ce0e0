//! `fuzz`: saved failures first, then drawn shapes, then other kinds of data at those shapes. A failure is shrunk and
//! saved.

mod data;
pub(crate) mod draw;
mod kinds;
mod shrink;
mod varied;

use super::check::{CaseChecker, CheckResults};
use crate::{
    base::Result,
    jobs::options::Options,
    op::Op,
    plan::{Seed, Shape, Shapes, shapes::Axis, variation::Variation},
    project::{paths::Package, settings::Settings},
    results::{
        case_report::{CaseResult, SetAside},
        outcome::TestKind,
    },
    store::{SavedFailure, Store},
    worker::client::WorkerHandle,
};
use data::DataGenerator;
use draw::ShapeGenerator;
use std::{
    cell::RefCell,
    collections::{BTreeMap, HashSet},
    path::PathBuf,
    time::Instant,
};

/// Favoured sizes come up again and again. A space that still gives nothing new after this many is used up.
const REDRAWS: usize = 20;
/// The draws of varied data for each draw of a shape.
const VARIED_PER_SHAPE: u64 = 2;

/// The results of a `fuzz` test: those of its cases, and where its failure came from and was saved.
#[derive(Clone, Debug)]
pub(crate) struct FuzzResults {
    /// The saved and the ordinary cases that passed, and last the one that failed, if any did.
    pub results: CheckResults,
    pub varied: VariedDraws,
    /// How many of the cases were saved failures.
    pub replayed: usize,
    /// The drawn shape that first failed, where shrinking found a smaller one.
    pub shrunk_from: Option<Shape>,
    /// Whether the failure has varied data, and its shape and seed were seen to pass without.
    pub passes_on_ordinary_data: bool,
    /// The file that holds the failure, or why it could not be saved.
    pub saved_in: Option<Result<PathBuf>>,
    /// How the op has changed since the failure that was replayed was saved.
    pub outdated: Option<OutdatedShape>,
}

/// The draws of varied data that did not fail.
#[derive(Clone, Debug, Default)]
pub(crate) struct VariedDraws {
    pub passed: usize,
    pub set_aside: BTreeMap<SetAside, usize>,
    /// The inputs that an absolute tolerance or a predicate kept from being scaled and shifted.
    pub unscaled: Vec<String>,
}

impl VariedDraws {
    pub(crate) fn are_nearly_all_set_aside(&self) -> bool {
        self.set_aside.values().sum::<usize>() > 4 * self.passed.max(1)
    }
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
    let (store, is_narrowed) = (Store::new(package), options.shapes.is_some() || !options.data.is_empty());
    let checker = CaseChecker::new(op, worker).saving_arrays(options).exploring();
    let data = DataGenerator::new(options.seed);
    let mut fuzzer =
        Fuzzer { op, options, checker, data, cases: Vec::new(), varied: VariedDraws::default(), outcomes: 0 };
    let (mut shrunk_from, mut saved_in, mut outdated) = (None, None, None);

    let mut failure = if is_narrowed { None } else { fuzzer.replay(saved(op, listed, &store)?) };
    let replayed = fuzzer.cases.len() + usize::from(failure.is_some());
    let spaces = options.shapes.as_ref().map_or(listed.to_vec(), |shapes| vec![shapes]);
    if let Some(case) = &failure {
        (saved_in, outdated) = (Some(Ok(store.failures_path(&op.id))), fuzzer.why_outdated(&case.shape));
    } else if let Some(drawn) = fuzzer.draw(&spaces, Settings::load(package)?.fuzz.draws.into())? {
        let shape = drawn.shape.clone();
        let space = spaces.iter().find(|space| space.contains(&shape)).unwrap_or(&spaces[0]);
        let least =
            if drawn.blames_kernel() && !options.is_mutant { fuzzer.shrink(space.axes()?, drawn) } else { drawn };
        shrunk_from = Some(shape).filter(|drawn| *drawn != least.shape);
        if least.blames_kernel() && !is_narrowed && !options.is_mutant {
            saved_in = Some(store.save_failure(&op.id, &least.as_saved()));
        }
        failure = Some(least);
    }
    let is_varied = |case: &&CaseResult| case.blames_kernel() && !case.variation.is_empty() && !options.is_mutant;
    let passes_on_ordinary_data = (failure.as_ref().filter(is_varied))
        .is_some_and(|case| fuzzer.checker.check(&case.shape, case.seed, &Variation::default()).passes());
    let Fuzzer { mut cases, varied, data, .. } = fuzzer;
    let varied = VariedDraws { unscaled: data.unscaled(), ..varied };
    cases.extend(failure);
    let results = CheckResults::of(TestKind::Fuzz, cases, op, options, worker)?;
    Ok(FuzzResults { results, varied, replayed, shrunk_from, passes_on_ordinary_data, saved_in, outdated })
}

/// A `fuzz` test under way. Its methods give the first case that does not pass.
struct Fuzzer<'a> {
    op: &'a Op,
    options: &'a Options,
    checker: CaseChecker<'a>,
    data: DataGenerator,
    cases: Vec<CaseResult>,
    varied: VariedDraws,
    /// How many outcomes the kernels' comparisons had when their thresholds were last asked for.
    outcomes: usize,
}

impl Fuzzer<'_> {
    fn replay(&mut self, saved: Vec<SavedFailure>) -> Option<CaseResult> {
        saved.into_iter().find_map(|SavedFailure { shape, seed, variation }| {
            let case = varied::check(&mut self.checker, &shape, seed, &variation);
            self.record(case)
        })
    }

    /// Makes `draws` ordinary draws and then the varied ones, and goes on like that for as long as the options ask.
    fn draw(&mut self, spaces: &[&Shapes], draws: u64) -> Result<Option<CaseResult>> {
        let (start, seed, fuzz_time) = (Instant::now(), self.options.seed, self.options.fuzz_time);
        let mut generators =
            spaces.iter().map(|shapes| ShapeGenerator::new(self.op, shapes, seed)).collect::<Result<Vec<_>>>()?;
        let (draws, mut tried) = (draws.max(2 * spaces.len() as u64), HashSet::new());
        let round = draws * (1 + VARIED_PER_SHAPE);
        let has_time = |number: &u64| *number < round || fuzz_time.is_some_and(|time| start.elapsed() < time);
        for number in (0..).take_while(has_time) {
            // The first case has the seed as it was given, so that a rerun of one shape and seed repeats it.
            let seed = if number == 0 { seed } else { seed.derive(number) };
            let failure = if number % round < draws {
                let generator = &mut generators[number as usize % spaces.len()];
                let mut next = || generator.next_where(&mut |shapes| self.checker.first_admitted(shapes));
                let mut shape = next()?;
                for _ in 0..REDRAWS {
                    if tried.contains(&shape) {
                        shape = next()?;
                    }
                }
                let is_new = tried.insert(shape.clone());
                self.draw_shape(shape, seed, is_new)
            } else {
                self.draw_data(seed, number % round == draws)
            };
            if failure.is_some() {
                return Ok(failure);
            }
        }
        Ok(None)
    }

    fn draw_shape(&mut self, shape: Shape, seed: Seed, is_new: bool) -> Option<CaseResult> {
        let mut case = self.checker.check(&shape, seed, &self.options.data);
        if let (true, Ok(report)) = (case.passes() && case.variation.is_empty() && is_new, &mut case.result) {
            self.data.add_shape(shape, std::mem::take(&mut report.domains));
        }
        self.record(case)
    }

    fn draw_data(&mut self, seed: Seed, is_first: bool) -> Option<CaseResult> {
        if is_first {
            self.outcomes = self.cases.iter().flat_map(|case| &case.result).map(|it| it.outcomes).max().unwrap_or(0);
            self.data.aim_at(self.checker.thresholds());
        }
        let (shape, variation) = self.data.next()?;
        let case = varied::check(&mut self.checker, &shape, seed, &variation);
        if case.result.is_err() {
            // The seed can decide an input's size, as it does a sparse matrix's, and so what data the input admits.
            let ordinary = self.checker.check(&shape, seed, &Variation::default());
            if ordinary.result.as_ref().is_ok_and(|report| !data::fits(&variation, &report.domains)) {
                return self.record(ordinary);
            }
        }
        let (true, Ok(report)) = (case.passes(), &case.result) else { return Some(case) };
        match report.set_aside {
            Some(reason) => *self.varied.set_aside.entry(reason).or_default() += 1,
            None => self.varied.passed += 1,
        }
        if report.outcomes > self.outcomes {
            self.outcomes = report.outcomes;
            self.data.keep(variation);
            self.data.aim_at(self.checker.thresholds());
        }
        None
    }

    fn record(&mut self, case: CaseResult) -> Option<CaseResult> {
        if !case.passes() {
            return Some(case);
        }
        self.cases.push(case);
        None
    }

    fn why_outdated(&mut self, shape: &Shape) -> Option<OutdatedShape> {
        match self.op.fuzz.iter().any(|shapes| shapes.has_axes_of(shape)) {
            false => Some(OutdatedShape::OtherAxes),
            true => (self.checker.admits(shape) != Ok(true)).then_some(OutdatedShape::Excluded),
        }
    }

    /// The least case that fails in the same way as `least`: with findings, or with an error. Kinds of data go first,
    /// since a failure that needs none shrinks best.
    fn shrink(&mut self, axes: &[Axis], mut least: CaseResult) -> CaseResult {
        let (checker, drawn) = (RefCell::new(&mut self.checker), least.as_saved());
        let domains = least.result.as_ref().map_or(&[][..], |report| &report.domains);
        let centres: Vec<_> =
            domains.iter().map(|it| (it.name.clone(), it.range[0].0.midpoint(it.range[1].0))).collect();
        let fails = |least: &mut CaseResult, shape: &Shape, variation: &Variation| {
            let case = varied::check(&mut checker.borrow_mut(), shape, least.seed, variation);
            let fails = case.blames_kernel() && case.result.is_ok() == least.result.is_ok();
            if fails {
                *least = case;
            }
            fails
        };
        if !drawn.variation.is_empty() {
            varied::drop_kinds(drawn.variation.clone(), &mut |fewer| fails(&mut least, &drawn.shape, fewer));
        }
        let variation = least.variation.clone();
        let admits = |shape: &Shape| checker.borrow_mut().admits(shape).unwrap_or(false);
        shrink::shrink(axes, drawn.shape.clone(), &admits, &mut |shape| fails(&mut least, shape, &variation));
        let shape = least.shape.clone();
        varied::lessen_kinds(variation, &centres, &mut |nearer| fails(&mut least, &shape, nearer));
        if self.options.save.is_none() || least.as_saved() == drawn {
            return least;
        }
        // The saved arrays are still those of the drawn case. A failure that does not repeat is still reported.
        self.checker.save_next_failure(self.options);
        Some(self.checker.check(&least.shape, least.seed, &least.variation)).filter(|it| !it.passes()).unwrap_or(least)
    }
}

impl CaseResult {
    /// The case as a line of `failures.txt`.
    pub(crate) fn as_saved(&self) -> SavedFailure {
        SavedFailure { shape: self.shape.clone(), seed: self.seed, variation: self.variation.clone() }
    }
}

/// The saved failures that are this test's to replay: those that need a GPU only if this test does.
fn saved(op: &Op, listed: &[&Shapes], store: &Store) -> Result<Vec<SavedFailure>> {
    let is_gpu_test = listed.iter().any(|shapes| shapes.needs_gpu);
    let mut saved = store.saved_failures(&op.id)?;
    saved.retain(|SavedFailure { shape, .. }| {
        let holders: Vec<_> = op.fuzz.iter().filter(|shapes| shapes.contains(shape)).collect();
        let needs_gpu = match holders.is_empty() {
            true => op.fuzz.iter().all(|shapes| shapes.needs_gpu),
            false => holders.iter().all(|shapes| shapes.needs_gpu),
        };
        needs_gpu == is_gpu_test
    });
    Ok(saved)
}
