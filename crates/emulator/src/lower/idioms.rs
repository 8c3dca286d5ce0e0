//! Recognises two idioms whose accesses the race detector must treat specially.
//!
//! A **speculative read** is a plain load of what an atomic is about to decide. `old = *p; do { … atomicCAS(p, old, …)
//! } while (…)` is the CUDA guide's own way to build an atomic, and `if (v > *p) atomicMax(p, v)` is nearly as common.
//! A stale value does no harm in either, so such a load counts as a relaxed atomic one, and is no race.
//!
//! A **`volatile` update**, `*p += v`, is a strong load, then with no branch between them a strong store to the same
//! address. A wait for a flag always has a branch there.

use std::collections::{HashMap, HashSet};

use crate::lanes::{Register, RegisterPair};
use crate::program::{Action, Address, AtomicKind, Op, Pc, Scope};

/// For a register that is another plus a constant, that register and the constant. The compiler may write one
/// address in several ways.
pub(crate) type Offsets = HashMap<Register, (Register, i64)>;

/// How many such steps are followed; a loop's pointer is its own offset.
const MAX_STEPS: usize = 4;

/// A register and an offset, which are the same for two ways of writing one address.
pub(super) fn address_key(address: &Address, offsets: &Offsets) -> (Register, i64) {
    let step = |(reg, total): (Register, i64)| match offsets.get(&reg) {
        Some(&(base, offset)) => (base, total.wrapping_add(offset)),
        None => (reg, total),
    };
    (0..MAX_STEPS).fold((address.base.low, address.offset), |place, _| step(place))
}

/// Makes each speculative read a strong one.
pub(crate) fn relax_speculative_reads(ops: &mut [Op], offsets: &Offsets) {
    let expected = expected_registers(ops);
    let key = |address: &Address| address_key(address, offsets);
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

/// The loads and the stores of all `volatile` updates.
pub(crate) fn find_volatile_updates(ops: &[Op]) -> HashSet<Pc> {
    let (mut updates, mut loads) = (HashSet::new(), HashMap::<_, HashMap<i64, Pc>>::new());
    for (pc, op) in (0..).zip(ops) {
        match &op.action {
            Action::Load(load) => {
                if load.strong.is_some() {
                    loads.entry(load.address.base.low).or_default().insert(load.address.offset, pc);
                }
                load.regs.iter().for_each(|reg| drop(loads.remove(reg)));
            }
            Action::Store(store) if store.strong.is_some() => {
                let offsets = loads.get_mut(&store.address.base.low);
                if let Some(load) = offsets.and_then(|offsets| offsets.remove(&store.address.offset)) {
                    updates.extend([load, pc]);
                }
            }
            Action::Compute(_, operands) => drop(loads.remove(&operands.target.low)),
            Action::Store(_) | Action::Fence(_) | Action::Sleep(_) | Action::Nothing => {}
            _ => loads = HashMap::new(),
        }
    }
    updates
}
