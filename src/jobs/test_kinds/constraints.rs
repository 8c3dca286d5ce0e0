//! Asking an op's constraints about shapes, from a test.
//!
//! A Rust test has a process of its own, and calls them there. pytest runs all its tests in one, which a constraint
//! that crashes or hangs would end, so those in Python run in the test's worker.

use crate::{
    base::Result,
    case::WorkerState,
    op::Op,
    plan::Shape,
    project::language::Language,
    worker::{client::WorkerHandle, protocol::Task},
};
use serde::{Deserialize, Serialize};

/// The most shapes in one task. A round trip costs far more than a constraint does.
const MAX_BATCH: usize = 256;

/// A shape's position in a list, and that shape once with each candidate that the constraints allow there.
pub(crate) type Allowed = (usize, Vec<Shape>);

/// Asks for the first of these shapes that the constraints allow. They never see those after it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AllowedTask {
    pub shapes: Vec<Shape>,
}

impl Task for AllowedTask {
    const NAME: &str = "allowed";
    type Answer = Option<Allowed>;

    fn work(&self, _: &WorkerState, op: &Op) -> Result<Self::Answer> {
        first_allowed_here(op, &self.shapes)
    }
}

/// The first shape that the constraints allow, asked in this process.
pub(super) fn first_allowed_here(op: &Op, shapes: &[Shape]) -> Result<Option<Allowed>> {
    for (at, shape) in shapes.iter().enumerate() {
        let allowed = op.with_each_candidate(shape)?;
        if !allowed.is_empty() {
            return Ok(Some((at, allowed)));
        }
    }
    Ok(None)
}

/// The same, for the client of `worker`.
pub(super) fn first_allowed(op: &Op, shapes: &[Shape], worker: &mut WorkerHandle) -> Result<Option<Allowed>> {
    if !op.has_constraints() || Language::served() == Language::Rust {
        return first_allowed_here(op, shapes);
    }
    let mut start = 0;
    while start < shapes.len() {
        // Most often the first is allowed, so batches start small.
        let batch = &shapes[start..shapes.len().min(start + (8 * start).clamp(1, MAX_BATCH))];
        if let Some((at, allowed)) = ask(op, batch, worker)? {
            return Ok(Some((start + at, allowed)));
        }
        start += batch.len();
    }
    Ok(None)
}

fn ask(op: &Op, batch: &[Shape], worker: &mut WorkerHandle) -> Result<Option<Allowed>> {
    let error = match worker.ask(&op.id, AllowedTask { shapes: batch.to_vec() }) {
        Ok(answer) => return Ok(answer),
        Err(error) => error,
    };
    if let [shape] = batch {
        return Err(error.within(format_args!("the op's constraints at {shape}")));
    }
    // A worker that dies cannot say at which shape.
    batch.chunks(1).try_for_each(|one| ask(op, one, worker).map(drop))?;
    Err(error.within("the op's constraints"))
}
