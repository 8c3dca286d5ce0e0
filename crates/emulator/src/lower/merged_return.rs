//! Recognises an early return whose last store the compiler has merged with the kernel's own.
//!
//! ```cuda
//! if (i >= n) { out[i] = 0; return; }
//! tile[i] = in[i];
//! __syncthreads();
//! out[i] = tile[n - 1 - i];
//! ```
//!
//! That compiles to a branch round the barrier and one store, just as a barrier inside the `if` would. Only the line
//! table tells them apart: here the branch jumps over statements that start in the column of the `if`, and so are not
//! nested in it.

use crate::program::{Action, Program};
use crate::ptx::Location;

/// Whether the way from `branch` to `landing`, round `barrier`, is such a return.
pub(super) fn is_merged_return(program: &Program, branch: usize, barrier: usize, landing: usize) -> bool {
    let (locations, test) = (&program.locations, &program.locations[branch]);
    // The line in the branch's function that is the barrier, or the call that leads to it.
    let stack = &locations[barrier].stack;
    let (Some(first), Some(last)) = (test.stack.first(), stack.iter().rev().nth(test.stack.len().max(1) - 1)) else {
        return false;
    };
    let follows = |other: &Location| {
        other
            .stack
            .split_first()
            .is_some_and(|(own, calls)| own.file == first.file && own.line > first.line && *calls == test.stack[1..])
    };
    let is_beside =
        |other: &Location| follows(other) && other.stack[0].line <= last.line && other.column == test.column;
    // After a `break`, the stores would be outside the loop, and further left.
    let is_last = |store: &usize| follows(&locations[*store]) && locations[*store].column >= test.column;
    stores_before_exit(program, landing).is_some_and(|stores| stores.last().is_some_and(is_last))
        && locations.get(branch..=barrier).is_some_and(|between| between.iter().any(is_beside))
}

/// The stores from here on, if a thread can only make those and exit.
fn stores_before_exit(program: &Program, mut pc: usize) -> Option<Vec<usize>> {
    let mut stores = Vec::new();
    loop {
        let op = &program.ops[pc];
        match op.action {
            Action::Exit if op.guard.is_none() => return Some(stores),
            Action::Branch(target) if op.guard.is_none() && program.ops[target as usize].rank > op.rank => {
                pc = target as usize;
                continue;
            }
            Action::Store(_) => stores.push(pc),
            Action::Compute(..) | Action::Load(_) | Action::Sleep(_) | Action::Nothing => {}
            _ => return None,
        }
        pc += 1;
    }
}
