//! Finds the plain loads that only peek at what an atomic is about to settle.
//!
//! `old = *p; do { … atomicCAS(p, old, …) } while (…)` is the CUDA guide's own way to build an
//! atomic, and `if (v > *p) atomicMax(p, v)` is nearly as common. A stale value does no harm in
//! either, so such a load counts as a relaxed atomic one, and is no race.

use std::collections::{HashMap, HashSet};

use crate::lanes::{Register, RegisterPair};
use crate::program::{Action, Address, AtomicKind, Op, Scope};

/// For a register that is another plus a constant, that register and the constant. The compiler may write one
/// address in several ways.
pub type Offsets = HashMap<Register, (Register, i64)>;

/// How many such steps are followed; a loop's pointer is its own offset.
const MAX_STEPS: usize = 4;

pub fn relax_speculative_reads(ops: &mut [Op], offsets: &Offsets) {
    let expected = expected_registers(ops);
    let step = |(reg, total): (Register, i64)| match offsets.get(&reg) {
        Some(&(base, offset)) => (base, total.wrapping_add(offset)),
        None => (reg, total),
    };
    let key = |address: &Address| (0..MAX_STEPS).fold((address.base.low, address.offset), |place, _| step(place));
    // What is updated further on, before any barrier.
    let mut settled = HashSet::new();
    for op in ops.iter_mut().rev() {
        match &mut op.action {
            Action::Barrier(_) => settled = HashSet::new(),
            Action::Atomic(atomic) if matches!(atomic.kind, AtomicKind::CompareAndSwap | AtomicKind::Idempotent) => {
                settled.insert(key(&atomic.address));
            }
            Action::Load(load) if settled.contains(&key(&load.address)) || expected.contains(&load.regs[0]) => {
                load.strong.get_or_insert(Scope::Device);
            }
            _ => {}
        }
    }
}

/// The registers that a compare-and-swap expects to find, and all those that they are copied from.
fn expected_registers(ops: &[Op]) -> HashSet<Register> {
    let (mut origins, mut pending) = (HashMap::<Register, Vec<Register>>::new(), Vec::new());
    for op in ops {
        match &op.action {
            Action::Atomic(atomic) if atomic.kind == AtomicKind::CompareAndSwap => pending.push(atomic.operands[0].low),
            Action::Compute(_, operands) if operands.sources[1..] == [RegisterPair::ZERO; 3] => {
                origins.entry(operands.target.low).or_default().push(operands.sources[0].low);
            }
            _ => {}
        }
    }
    let mut expected = HashSet::new();
    while let Some(reg) = pending.pop() {
        expected.insert(reg);
        pending.extend(origins.remove(&reg).unwrap_or_default());
    }
    expected
}
