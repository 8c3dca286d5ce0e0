//! Which allocation each buffer of each arm uses.

use super::Program;
use crate::plan::{BufferId, BufferSpec, Pointer};

/// The position of one allocation in a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub usize);

/// The allocations of a session, and the buffers of its arms that map to them.
#[derive(Debug)]
pub struct Slots {
    pub specs: Vec<BufferSpec>,
    by_arm: Vec<Vec<Slot>>,
}

impl Slots {
    /// Arms share a buffer when its name, type, shape and fill match, so that its address favours neither.
    /// That goes for scratch too, which is poisoned again before each run, so no arm sees what another left.
    pub fn share(arms: &[&Program]) -> Self {
        let mut specs: Vec<BufferSpec> = Vec::new();
        let mut place = |spec: &BufferSpec| {
            let shared = specs.iter().position(|other| other == spec);
            Slot(shared.unwrap_or_else(|| {
                specs.push(spec.clone());
                specs.len() - 1
            }))
        };
        let by_arm = arms.iter().map(|arm| arm.plan.buffers.iter().map(&mut place).collect()).collect();
        Self { specs, by_arm }
    }

    pub fn arms(&self) -> usize {
        self.by_arm.len()
    }

    pub fn slot(&self, arm: usize, buffer: BufferId) -> Slot {
        self.by_arm[arm][buffer.0]
    }

    pub fn of_arm(&self, arm: usize) -> &[Slot] {
        &self.by_arm[arm]
    }

    pub fn spec(&self, slot: Slot) -> &BufferSpec {
        &self.specs[slot.0]
    }

    /// Where a pointer leads, in bytes from the start of its allocation.
    pub fn resolve(&self, arm: usize, pointer: Pointer) -> (Slot, usize) {
        let slot = self.slot(arm, pointer.buffer);
        (slot, self.spec(slot).layout.offset * self.spec(slot).element.size() + pointer.offset)
    }
}
