//! Asking an op's constraints about a shape, from a test.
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

/// Asks for a shape once with each candidate that the constraints allow there. None means that they exclude it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AllowedTask {
    pub shape: Shape,
}

impl Task for AllowedTask {
    const NAME: &str = "allowed";
    type Answer = Vec<Shape>;

    fn work(&self, _: &WorkerState, op: &Op) -> Result<Vec<Shape>> {
        op.with_each_candidate(&self.shape)
    }
}

/// [`Op::with_each_candidate`], for the client of `worker`.
pub(super) fn allowed(op: &Op, shape: &Shape, worker: &mut WorkerHandle) -> Result<Vec<Shape>> {
    if !op.has_constraints() || Language::served() == Language::Rust {
        return op.with_each_candidate(shape);
    }
    let answer = worker.ask(&op.id, AllowedTask { shape: shape.clone() });
    answer.map_err(|error| error.within(format_args!("the op's constraints at {shape}")))
}
