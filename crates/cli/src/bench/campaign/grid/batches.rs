//! Which shapes an op admits, and the batches that fit in memory.

use super::{
    Batch, Constraint,
    shapes::{distinct, require_few, with},
};
use kernelgate_core::{
    base::{Error, Result, units::Bytes},
    plan::{
        Shape,
        shape::AxisValue,
        sweep::{CellPlan, PlannedCell},
    },
};
use std::collections::{HashMap, HashSet};

/// A search ends at this power of two, where a batch takes no memory.
const MAX_BITS: u32 = 30;

/// Drops the shapes that a constraint or the memory limit rules out. It asks the op about each shape only once.
pub(super) struct ShapeFilter<'a> {
    ask: &'a mut dyn FnMut(&[Shape]) -> Result<Vec<PlannedCell>>,
    constraints: &'a [Constraint],
    limit: Option<Bytes>,
    known: HashMap<Shape, PlannedCell>,
    /// The shapes that a constraint of the request or of the op ruled out.
    pub excluded: Vec<Shape>,
    pub too_large: HashSet<Shape>,
    /// For each constraint, whether some shape had its axes.
    pub applied: Vec<bool>,
}

impl<'a> ShapeFilter<'a> {
    pub fn new(
        ask: &'a mut dyn FnMut(&[Shape]) -> Result<Vec<PlannedCell>>,
        constraints: &'a [Constraint],
        limit: Option<Bytes>,
    ) -> Self {
        let (known, excluded, too_large) = Default::default();
        Self { ask, constraints, limit, known, excluded, too_large, applied: vec![false; constraints.len()] }
    }

    /// Drops the shapes that are ruled out. One that the op cannot describe is kept, since its row will say why.
    pub fn retain_allowed(&mut self, mut shapes: Vec<Shape>) -> Result<Vec<Shape>> {
        self.learn(&shapes)?;
        shapes.retain(|shape| match &self.known[shape] {
            PlannedCell::Excluded => {
                self.excluded.push(shape.clone());
                false
            }
            PlannedCell::Cell(outline) if self.limit.is_some_and(|limit| outline.device_bytes > limit) => {
                self.too_large.insert(shape.clone());
                false
            }
            _ => true,
        });
        Ok(shapes)
    }

    /// The plan of a shape that was kept.
    pub fn outline(&self, shape: &Shape) -> Result<CellPlan> {
        match self.known.get(shape) {
            Some(PlannedCell::Cell(outline)) => Ok(outline.clone()),
            Some(PlannedCell::Invalid(error)) => Err(error.clone()),
            _ => Err(Error::usage("a constraint leaves it out")),
        }
    }

    fn learn(&mut self, shapes: &[Shape]) -> Result<()> {
        let mut unknown = Vec::new();
        for shape in shapes {
            let answers: Vec<_> = self.constraints.iter().map(|constraint| constraint.holds(shape)).collect();
            self.applied.iter_mut().zip(&answers).for_each(|(applied, answer)| *applied |= answer.is_some());
            if answers.contains(&Some(false)) {
                self.known.insert(shape.clone(), PlannedCell::Excluded);
            } else if !self.known.contains_key(shape) {
                unknown.push(shape.clone());
            }
        }
        if !unknown.is_empty() {
            let mut answers = (self.ask)(&unknown)?.into_iter();
            let missing = || PlannedCell::Invalid(Error::usage("the worker did not describe it"));
            self.known.extend(unknown.into_iter().map(|shape| (shape, answers.next().unwrap_or_else(missing))));
        }
        Ok(())
    }

    /// `None` where the op has no such cell.
    fn fits(&self, shape: &Shape, memory: Bytes) -> Option<bool> {
        self.outline(shape).ok().map(|outline| outline.device_bytes <= memory)
    }
}

/// Each problem among `shapes`, at the batches asked for.
pub(super) fn set(
    shapes: Vec<Shape>,
    axis: &str,
    batch: &Batch,
    memory: Bytes,
    filter: &mut ShapeFilter,
) -> Result<Vec<Shape>> {
    let at = |shape: &Shape, size: usize| with(shape, &[(axis.to_owned(), AxisValue::Size(size))]);
    let problems = distinct(shapes.iter().map(|shape| at(shape, 1)));
    if let Batch::Sizes(sizes) = batch {
        require_few(problems.len() * sizes.len())?;
        return Ok(problems.iter().flat_map(|problem| sizes.iter().map(|size| at(problem, *size))).collect());
    }
    // Upwards, so that the op is never asked about a batch far beyond what fits.
    let (mut fitting, mut growing) = (vec![Vec::new(); problems.len()], Vec::from_iter(0..problems.len()));
    for size in (0..=MAX_BITS).step_by(if *batch == Batch::Ladder { 2 } else { 1 }).map(|bit| 1 << bit) {
        filter.learn(&Vec::from_iter(growing.iter().map(|problem| at(&problems[*problem], size))))?;
        growing.retain(|problem| {
            let fits = filter.fits(&at(&problems[*problem], size), memory);
            fitting[*problem].extend(fits.and_then(|fits| fits.then_some(size)));
            fits.unwrap_or(fitting[*problem].is_empty())
        });
    }
    if *batch == Batch::Largest {
        fitting.iter_mut().for_each(|sizes| *sizes = Vec::from_iter(sizes.pop()));
        // Bit by bit from the top, which also finds the limits and multiples that a constraint sets.
        for step in (0..MAX_BITS).rev().map(|bit| 1 << bit) {
            let mut larger_batches = Vec::new();
            for (sizes, problem) in fitting.iter_mut().zip(&problems) {
                if let Some(size) = sizes.first_mut().filter(|size| step < **size && **size < 1 << MAX_BITS) {
                    larger_batches.push((at(problem, *size + step), size));
                }
            }
            filter.learn(&Vec::from_iter(larger_batches.iter().map(|(larger, _)| larger.clone())))?;
            for (_, size) in larger_batches.into_iter().filter(|(larger, _)| filter.fits(larger, memory) == Some(true))
            {
                *size += step;
            }
        }
    }
    let mut shapes = Vec::new();
    for (problem, sizes) in problems.into_iter().zip(fitting) {
        shapes.extend(sizes.iter().map(|size| at(&problem, *size)));
        match filter.fits(&problem, memory) {
            Some(false) => drop(filter.too_large.insert(problem)),
            // The filter will say what is wrong with it.
            None if sizes.is_empty() => shapes.push(problem),
            _ => {}
        }
    }
    Ok(shapes)
}
