//! Asking the suites what a request's cells hold. No device is opened.

use super::{
    Cell, GridPlan, Request,
    batches::ShapeFilter,
    choose::{OpGrid, choose, unknown_choice},
    request::names,
    shapes,
};
use crate::{
    bench::campaign::{manifest::Excluded, reruns},
    project::suites::Suite,
};
use kernelgate::internal::{DeviceChoice, OutlineTask, WorkerHandle};
use kernelgate_core::{
    base::{
        Error, ErrorKind, Result,
        text::{count, list},
    },
    plan::{
        OpId, Shape,
        sweep::{ArmId, PlannedCell},
    },
};
use std::collections::{BTreeSet, HashMap};

const MAX_CELLS: usize = 1_000_000;

/// A function that plans some shapes of an op, in the suite at the given position. Tests put a fake in its place.
pub(super) type Ask<'a> = &'a mut dyn FnMut(usize, &OpId, &[Shape]) -> Result<Vec<PlannedCell>>;

/// The cells of all the requests, each once. A request that names none is an error.
pub fn expand(requests: &[Request], suites: &[Suite]) -> Result<GridPlan> {
    let (mut op_grids, mut invalid) = (Vec::new(), Vec::new());
    for (position, suite) in suites.iter().enumerate() {
        let description = suite.describe()?;
        let op_grid = |grid| OpGrid { suite: position, package: suite.member.name.clone(), grid };
        op_grids.extend(description.grids.into_iter().map(op_grid));
        invalid.extend(description.invalid);
    }
    let mut workers: Vec<_> = suites.iter().map(|suite| suite.worker(DeviceChoice::Emulator)).collect();
    expand_with(requests, &op_grids, &invalid, &mut |suite, op, shapes| outlines(&mut workers[suite], op, shapes))
}

/// Plans the shapes. If the worker crashes, the list is halved until the shape to blame is found, so the others still
/// run.
pub fn outlines(worker: &mut WorkerHandle, op: &OpId, shapes: &[Shape]) -> Result<Vec<PlannedCell>> {
    worker.start()?;
    match worker.ask(op, OutlineTask { shapes: shapes.to_vec() }) {
        Err(error) if error.kind == ErrorKind::Io && shapes.len() == 1 => Ok(vec![PlannedCell::Invalid(error)]),
        Err(error) if error.kind == ErrorKind::Io => {
            let (first, second) = shapes.split_at(shapes.len() / 2);
            Ok([outlines(worker, op, first)?, outlines(worker, op, second)?].concat())
        }
        answer => answer,
    }
}

pub(super) fn expand_with(requests: &[Request], op_grids: &[OpGrid], invalid: &[String], ask: Ask) -> Result<GridPlan> {
    let (mut plan, mut positions) = (GridPlan::default(), HashMap::new());
    for request in requests {
        request.validate()?;
        let cells = cells(request, &choose(request, op_grids, invalid)?, ask, &mut plan)?;
        for cell in cells.into_iter().filter(|cell| request.shard.is_none_or(|shard| cell.is_in(shard))) {
            let key = (cell.package.clone(), cell.op.clone(), cell.shape.clone());
            let position = *positions.entry(key).or_insert(plan.cells.len());
            match plan.cells.get_mut(position) {
                Some(known) if known.suite != cell.suite => {
                    return Err(Error::usage(format!("two suites of {} have an op {}", cell.package, cell.op))
                        .next("rename one, since their rows could not be told apart"));
                }
                Some(known) => known.absorb(cell),
                None => plan.cells.push(cell),
            }
        }
    }
    plan.cells.sort_by_key(|cell| cell.suite);
    if requests.iter().any(|request| request.ops.is_empty()) {
        plan.notes.extend(invalid.iter().map(|error| format!("left out, as it is described wrongly: {error}")));
    }
    plan.notes = Vec::from_iter(BTreeSet::from_iter(plan.notes));
    Ok(plan)
}

/// Adds what it leaves out to `plan`.
fn cells(request: &Request, chosen: &[&OpGrid], ask: Ask, plan: &mut GridPlan) -> Result<Vec<Cell>> {
    let (mut cells, mut applied, mut too_large) = (Vec::new(), vec![false; request.constraints.len()], 0);
    let mut shapeless = BTreeSet::new();
    for OpGrid { suite, package, grid } in chosen {
        let mut ask = |shapes: &[Shape]| ask(*suite, &grid.op, shapes);
        let mut filter = ShapeFilter::new(&mut ask, &request.constraints, request.mem_gib.map(|_| request.memory()));
        let shapes = shapes::of(request, grid, &mut filter).map_err(|error| error.within(&grid.op))?;
        if shapes.is_empty() && filter.excluded.is_empty() && filter.too_large.is_empty() && request.cases.is_empty() {
            shapeless.insert(&grid.op.name);
        }
        for shape in shapes {
            let outline = filter.outline(&shape);
            let mut arms = outline.as_ref().map_or(vec![ArmId::Resident], |outline| outline.arms.clone());
            arms.retain(|arm| outline.is_err() || request.takes_arm(arm));
            let named = grid.cases.iter().find(|(_, text)| text.parse().as_ref() == Ok(&shape));
            let (package, op, batch_axis) = (package.clone(), grid.op.clone(), grid.batch.clone());
            let (case, effort) = (named.map(|(name, _)| name.clone()), request.effort);
            let reruns = request.reruns.unwrap_or(reruns::DEFAULT_RERUNS).into();
            cells.push(Cell { suite: *suite, package, op, shape, batch_axis, case, arms, outline, effort, reruns });
        }
        applied.iter_mut().zip(filter.applied).for_each(|(applied, here)| *applied |= here);
        too_large += filter.too_large.len();
        if !filter.excluded.is_empty() {
            let (package, op) = (package.clone(), grid.op.clone());
            plan.excluded.push(Excluded { package, op, shapes: shapes::distinct(filter.excluded) });
        }
        if cells.len() > MAX_CELLS {
            return Err(Error::usage(format!("this makes more than {MAX_CELLS} cells")).next("choose fewer"));
        }
    }
    if too_large > 0 {
        plan.notes.push(format!("left out {} with buffers over {}", count(too_large, "shape"), request.memory()));
    }
    if !shapeless.is_empty() {
        let why = if request.shapes.is_empty() { "declare no shapes" } else { "lack an axis of --shapes" };
        plan.notes.push(format!("left out the ops that {why}: {}", list(shapeless, 10)));
    }
    if let Some((constraint, _)) = request.constraints.iter().zip(applied).find(|(_, applied)| !applied) {
        let axes = cells.iter().flat_map(|cell| &cell.shape.axes).map(|(name, _)| name);
        return Err(unknown_choice(format!("no chosen shape has all the axes of \"{constraint}\""), axes));
    }
    require_some(request, &cells, &plan.notes)?;
    cells.retain(|cell| !cell.arms.is_empty());
    Ok(cells)
}

fn require_some(request: &Request, cells: &[Cell], notes: &[String]) -> Result<()> {
    let Some(first) = cells.first() else {
        let why: String = notes.iter().map(|note| format!("\n  {note}")).collect();
        return Err(Error::usage(format!("the request leaves no cell{why}"))
            .next("give other shapes, or loosen the constraints or --mem-gib"));
    };
    let offered = || cells.iter().flat_map(|cell| &cell.outline).flat_map(|outline| &outline.arms);
    if let (Err(error), None) = (&first.outline, offered().next()) {
        return Err(error.clone().within(format_args!("{} at {}", first.op, first.shape)));
    }
    match request.arms.iter().find(|wanted| !offered().any(|arm| names(wanted, arm))) {
        Some(arm) => Err(unknown_choice(format!("no chosen op has the arm `{arm}`"), offered())),
        None => Ok(()),
    }
}

impl Cell {
    /// Takes in the same cell of a later request.
    fn absorb(&mut self, later: Self) {
        if let Ok(outline) = &self.outline {
            let is_wanted = |arm: &&ArmId| self.arms.contains(arm) || later.arms.contains(arm);
            self.arms = outline.arms.iter().filter(is_wanted).cloned().collect();
        }
        (self.effort, self.reruns) = (later.effort, later.reruns);
    }
}
