//! Finds `*p += v` on a `volatile`: a strong load, then with no branch between them a strong store
//! to the same address. A wait for a flag always has a branch there.

use std::collections::{HashMap, HashSet};

use crate::program::{Action, Op, Pc};

/// The loads and the stores of all such updates.
pub fn find_volatile_updates(ops: &[Op]) -> HashSet<Pc> {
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
            Action::Store(_) | Action::Fence(_) | Action::Nothing => {}
            _ => loads = HashMap::new(),
        }
    }
    updates
}
