//! Finds the registers that a kernel may read before it has set them, as `float sum; sum += x;` does.
//! Only those start undefined, so other kernels pay nothing for the check.

use std::collections::{BTreeMap, BTreeSet};

use super::rank::targets;
use crate::lanes::Register;
use crate::program::{OperandRole, Pc, Program};

/// A kernel with more registers times branch targets than this is not searched, which bounds the work.
const MAX_STATE: usize = 1 << 24;

/// Each such register, with the first operation that may read it unset.
pub(crate) fn find_unset_registers(program: &mut Program) -> Vec<(Register, Pc)> {
    let kernel = &program.routines[0];
    let (ops, regs) = (&mut program.ops[kernel.ops.clone()], kernel.persistent_registers.clone());
    let starts: BTreeSet<Pc> = ops.iter().flat_map(|op| targets(op).iter().copied()).collect();
    if starts.len() * regs.len() > MAX_STATE {
        return Vec::new();
    }
    // At each branch target, the registers that some path leaves unset.
    let mut entries = BTreeMap::from([(0, vec![true; regs.len()])]);
    let (mut pending, mut found) = (BTreeSet::from([(0, 0)]), BTreeMap::new());
    while let Some((_, start)) = pending.pop_first() {
        let mut unset = entries[&start].clone();
        for pc in start.. {
            let op = &mut ops[pc as usize];
            for (reg, role) in op.registers_mut().filter(|(reg, _)| regs.contains(&reg.index())) {
                let is_unset = &mut unset[reg.index() - regs.start];
                if role == OperandRole::Read && *is_unset {
                    found.entry(reg.0).or_insert(pc);
                }
                *is_unset &= role == OperandRole::Read;
            }
            let op = &ops[pc as usize];
            let ends = starts.contains(&(pc + 1));
            for next in targets(op).iter().copied().chain((ends && op.falls_through()).then_some(pc + 1)) {
                let is_new = !entries.contains_key(&next);
                let entry = entries.entry(next).or_insert_with(|| vec![false; regs.len()]);
                let grew = entry
                    .iter_mut()
                    .zip(&unset)
                    .fold(false, |grew, (old, &new)| grew | (new & !std::mem::replace(old, *old | new)));
                pending.extend((is_new || grew).then_some((ops[next as usize].rank, next)));
            }
            if ends || !op.falls_through() {
                break;
            }
        }
    }
    found.into_iter().map(|(reg, pc)| (Register(reg), pc)).collect()
}
