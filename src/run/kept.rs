//! What a worker remembers of a benchmark, so that a cell's arms share its inputs and its expected results.

use super::{
    coverage::Coverage,
    expectation::{Expectation, expect},
    judge::Judge,
    trial::Trial,
};
use crate::{
    base::Result,
    op::{
        Op,
        recorded::{Recorded, Redraw},
    },
    plan::{BufferId, CaseId, Work},
    verify::Leeway,
};
use std::{cell::RefCell, collections::BTreeMap, rc::Rc, time::Duration};

#[derive(Default)]
pub struct Kept {
    cell: RefCell<Option<Rc<Cell>>>,
    /// The last case that was run on other inputs.
    redrawn: RefCell<Option<(Redraw, Rc<Cell>)>>,
    /// The last case that ran on the CPU, and what one call took.
    pub cpu_pace: RefCell<Option<(CaseId, Work, Duration)>>,
}

pub struct Cell {
    pub case: Recorded,
    pub coverage: Coverage,
    answers: RefCell<Option<(Expectation, BTreeMap<BufferId, Leeway>)>>,
}

impl Kept {
    /// The cell that was asked for last, if it is this one.
    pub fn cell(&self, id: &CaseId, record: impl FnOnce() -> Result<Cell>) -> Result<Rc<Cell>> {
        // Another is dropped first, since two may not fit in memory.
        let same = self.cell.take().filter(|cell| cell.case.id == *id);
        let cell = same.map_or_else(|| record().map(Rc::new), Ok)?;
        self.cell.replace(Some(cell.clone()));
        Ok(cell)
    }

    /// The case of `first` with other random inputs.
    pub fn redrawn(&self, op: &Op, first: Trial, redraw: Redraw) -> Result<Rc<Cell>> {
        let Trial { case, coverage, .. } = first;
        let is_same = |(drawn, cell): &(Redraw, Rc<Cell>)| {
            (*drawn, &cell.case.id, cell.case.seed, cell.coverage.purpose)
                == (redraw, &case.id, case.seed, coverage.purpose)
        };
        let same = self.redrawn.take().filter(is_same);
        let cell = match same {
            Some((_, cell)) => cell,
            None => {
                let other = op.redraw(case, redraw)?;
                let coverage = Coverage::new(&other, coverage.purpose);
                Rc::new(Cell::new(other, coverage))
            }
        };
        self.redrawn.replace(Some((redraw, cell.clone())));
        Ok(cell)
    }
}

impl Cell {
    pub fn new(case: Recorded, coverage: Coverage) -> Self {
        Self { case, coverage, answers: RefCell::default() }
    }

    /// Lends a judge. The references run for the first one only.
    pub fn judged<T>(&self, op: &Op, body: impl FnOnce(&mut Judge) -> Result<T>) -> Result<T> {
        let (expectation, leeway) = match self.answers.take() {
            Some(answers) => answers,
            None => (expect(&self.case, &self.coverage, None)?, BTreeMap::new()),
        };
        let mut judge = Judge::expecting(op, &self.case, &self.coverage, expectation)?;
        judge.leeway = leeway;
        let result = body(&mut judge);
        self.answers.replace(Some((judge.expectation, judge.leeway)));
        result
    }
}
