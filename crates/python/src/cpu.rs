//! A Python function as a benchmark's CPU arm.
//!
//! Python owns the buffers, so an array that it keeps stays valid, and no timed call copies one.

use crate::callback::{Function, call};
use kernelgate::{
    Cpu,
    internal::untyped::{self, Held},
};
use kernelgate_core::plan::{Array, ElementType, Role};
use pyo3::{
    prelude::*,
    types::{PyByteArray, PySlice},
};

/// The bytes of one buffer.
struct CpuBuffer {
    element: ElementType,
    before: Py<PyByteArray>,
    /// An output or scratch has only poison before a call.
    is_readable: bool,
    /// What the function may write. An input has none.
    now: Option<Py<PyByteArray>>,
}

impl Held for CpuBuffer {
    fn restore(&self) {
        let Some(now) = &self.now else { return };
        call(|py| now.bind(py).set_item(PySlice::full(py), &self.before));
    }

    fn to_array(&self) -> Array {
        let bytes = Python::attach(|py| self.now.as_ref().unwrap_or(&self.before).bind(py).to_vec());
        Array { element: self.element, dims: vec![bytes.len() / self.element.size()], bytes }
    }
}

/// Calls `function(buffers)`, with the bytes to read and the bytes to write of each.
pub fn run(function: &Function, cpu: &Cpu<'_>) {
    call(|py| {
        let hold = |before: &Array, role: Role| -> Box<dyn Held> {
            let copy = || PyByteArray::new(py, &before.bytes).unbind();
            let is_readable = matches!(role, Role::Input | Role::InOut);
            let now = (role != Role::Input).then(copy);
            Box::new(CpuBuffer { element: before.element, before: copy(), is_readable, now })
        };
        let held = untyped::cpu_buffers(cpu, &hold).into_iter().filter_map(|held| held.downcast_ref::<CpuBuffer>());
        let buffers: Vec<_> = held.map(|it| (it.is_readable.then_some(&it.before), it.now.as_ref())).collect();
        function.call1(py, (buffers,)).map(drop)
    });
}
