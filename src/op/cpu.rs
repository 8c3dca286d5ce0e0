//! What a tuned CPU function sees of a case.

use super::{argument::Buffer, recorded::RecordedCase};
use crate::plan::{Array, BufferId, BufferSpec, Element, Role};
use std::{
    any::Any,
    cell::{OnceCell, RefCell, RefMut},
    fmt,
    ops::DerefMut,
};

/// The byte that outputs and scratch hold before each call: NaN in every float type.
pub(crate) const POISON: u8 = 0xFF;

/// A case's buffers in host memory, for [`Case::cpu`](crate::Case::cpu).
///
/// Elements are dense, row-major and in the buffer's own type. They are made ready outside the timed part.
pub struct Cpu<'case> {
    case: &'case RecordedCase,
    /// Filled in the first call, which is not timed: only then are the types known.
    held: Vec<OnceCell<Box<dyn Held>>>,
}

/// One buffer of a CPU function, whatever its type and whichever language holds its elements.
pub trait Held: Any {
    /// Puts back what it held before the first call.
    fn restore(&self);
    /// What it holds now, in any shape.
    fn to_array(&self) -> Array;
}

/// One buffer's elements before a call of the CPU function, and during it.
struct Typed<T> {
    before: Vec<T>,
    /// Empty for an input.
    now: RefCell<Vec<T>>,
}

impl<T: Element> Held for Typed<T> {
    fn restore(&self) {
        let now = &mut *self.now.borrow_mut();
        if !now.is_empty() {
            now.copy_from_slice(&self.before);
        }
    }

    fn to_array(&self) -> Array {
        Array::from_elements(&self.now.borrow())
    }
}

impl<'case> Cpu<'case> {
    pub(crate) fn new(case: &'case RecordedCase) -> Self {
        Self { case, held: case.plan.buffers.iter().map(|_| OnceCell::new()).collect() }
    }

    /// An input, or an inout as it was before the call.
    #[track_caller]
    pub fn read<T: Element>(&self, buffer: Buffer<T>) -> &[T] {
        let BufferSpec { name, fill, .. } = self.case.plan.buffer(buffer.id);
        assert!(fill.is_some(), "`{name}` has no values before the call; take it with cpu.write");
        &self.typed(buffer).before
    }

    /// An output, an inout or scratch. Outputs and scratch start poisoned.
    #[track_caller]
    pub fn write<T: Element>(&self, buffer: Buffer<T>) -> impl DerefMut<Target = [T]> + '_ {
        let BufferSpec { name, role, .. } = self.case.plan.buffer(buffer.id);
        assert!(*role != Role::Input, "`{name}` is an input; take it with cpu.read");
        let Ok(now) = self.typed(buffer).now.try_borrow_mut() else { panic!("`{name}` is taken twice at once") };
        RefMut::map(now, Vec::as_mut_slice)
    }

    fn typed<T: Element>(&self, buffer: Buffer<T>) -> &Typed<T> {
        let held: &dyn Any = &**self.held[buffer.id.0].get_or_init(|| {
            let before: Vec<T> = self.untouched(buffer.id, Array::to_elements);
            let is_input = self.case.plan.buffer(buffer.id).role == Role::Input;
            Box::new(Typed { now: RefCell::new(if is_input { Vec::new() } else { before.clone() }), before })
        });
        held.downcast_ref().expect("a buffer has one type")
    }

    /// Every buffer, for a front end whose arrays `hold` makes. That is called once for each, before the first call.
    pub(super) fn all_held_by(&self, hold: &dyn Fn(&Array, Role) -> Box<dyn Held>) -> Vec<&dyn Any> {
        let held = |(id, spec): (BufferId, &BufferSpec)| -> &dyn Any {
            &**self.held[id.0].get_or_init(|| self.untouched(id, |before| hold(before, spec.role)))
        };
        self.case.plan.buffers().map(held).collect()
    }

    /// What a buffer holds before a call.
    fn untouched<R>(&self, id: BufferId, take: impl FnOnce(&Array) -> R) -> R {
        if let Some(array) = self.case.input(id) {
            return take(array);
        }
        let spec = self.case.plan.buffer(id);
        let mut poisoned = Array::zeros(spec.element, spec.dims());
        poisoned.bytes.fill(POISON);
        take(&poisoned)
    }

    /// Puts every buffer back as it was before the first call.
    pub(crate) fn restore(&self) {
        self.held.iter().filter_map(OnceCell::get).for_each(|held| held.restore());
    }

    /// What the last call left in an output or inout.
    pub(crate) fn result(&self, id: BufferId) -> Array {
        match self.held[id.0].get() {
            Some(held) => Array { dims: self.case.plan.buffer(id).dims().to_vec(), ..held.to_array() },
            None => self.untouched(id, Array::clone),
        }
    }
}

impl fmt::Debug for Cpu<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cpu({})", self.case.id)
    }
}
