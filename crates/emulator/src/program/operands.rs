//! The registers that an operation reads and writes, for the passes that allocate and check them.

use super::{Action, Callee, HeapCall, Op};
use crate::lanes::{Register, RegisterPair};

/// Whether an operation reads a register or writes it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum OperandRole {
    Read,
    Written,
}

fn halves<'a>(pairs: impl IntoIterator<Item = &'a mut RegisterPair>) -> impl Iterator<Item = &'a mut Register> {
    pairs.into_iter().flat_map(|pair| [&mut pair.low, &mut pair.high])
}

impl Op {
    /// Every register that it names, those that it reads first.
    pub(crate) fn registers_mut(&mut self) -> impl Iterator<Item = (&mut Register, OperandRole)> {
        let mut read: Vec<&mut Register> = self.guard.iter_mut().map(|guard| &mut guard.reg).collect();
        let mut written: Vec<&mut Register> = Vec::new();
        match &mut self.action {
            Action::Compute(_, operands) => {
                read.extend(halves(&mut operands.sources));
                written.extend(halves([&mut operands.target]));
            }
            Action::Load(load) => {
                read.extend(halves([&mut load.address.base]));
                written.extend(&mut load.regs);
            }
            Action::Store(store) => read.extend(halves([&mut store.address.base]).chain(&mut store.regs)),
            Action::Atomic(atomic) => {
                read.extend(halves([&mut atomic.address.base]).chain(halves(&mut atomic.operands)));
                written.extend(halves(&mut atomic.old));
                if let Some(high) = atomic.high.as_deref_mut() {
                    read.extend(halves(&mut high.operands));
                    written.extend(halves([&mut high.old]));
                }
            }
            Action::CopyAsync(copy) => {
                read.extend(halves([&mut copy.to.base, &mut copy.from.base]));
                read.push(&mut copy.source_bytes);
            }
            Action::Check(rule) => read.extend(rule.registers_mut()),
            Action::Async(operation) => operation.list_registers(&mut read, &mut written),
            Action::Image(access) => access.registers_mut(&mut read, &mut written),
            Action::Heap(HeapCall::Allocate { bytes, pointer }) => {
                read.extend(halves([bytes]));
                written.extend(halves([pointer]));
            }
            Action::Heap(HeapCall::Free { pointer }) => read.extend(halves([pointer])),
            Action::BranchTable(index, _) => read.push(index),
            Action::Call(call) => {
                if let Callee::Pointer(pointer) = &mut call.callee {
                    read.extend(halves([pointer]));
                }
            }
            Action::Barrier(barrier) => {
                read.push(&mut barrier.id);
                read.extend(&mut barrier.threads);
                if let Some(reduction) = &mut barrier.reduction {
                    read.push(&mut reduction.vote);
                    written.push(&mut reduction.target);
                }
            }
            Action::Collective(collective) => {
                read.push(&mut collective.members);
                read.extend(&mut collective.sources);
                written.extend(&mut collective.targets);
            }
            Action::MatrixShuffle(matrix_shuffle) => {
                read.extend(&mut matrix_shuffle.sources);
                written.extend(matrix_shuffle.targets.iter_mut().chain(matrix_shuffle.repeats.as_flattened_mut()));
            }
            Action::Mma(multiply) => {
                read.extend(multiply.a.regs.iter_mut().chain(&mut multiply.b.regs).chain(&mut multiply.c.regs));
                read.extend(multiply.sparsity.iter_mut().map(|sparsity| &mut sparsity.metadata));
                written.extend(&mut multiply.d.regs);
            }
            Action::Warpgroup(operation) => operation.list_registers(&mut read, &mut written),
            Action::Sleep(nanoseconds) => read.push(nanoseconds),
            Action::ActiveMask(target) => written.push(target),
            Action::ReadClock(target) => written.extend(halves([target])),
            Action::Fence(_)
            | Action::CommitCopies
            | Action::AwaitCopies(_)
            | Action::Branch(_)
            | Action::Return
            | Action::Exit
            | Action::Trap
            | Action::Nothing => {}
        }
        let read = read.into_iter().map(|reg| (reg, OperandRole::Read));
        read.chain(written.into_iter().map(|reg| (reg, OperandRole::Written)))
    }
}
