//! Describing a case from a language whose element types are values, and whose functions take whole arrays.
//!
//! Such a front end holds each buffer as a `Buffer<u8>` of its [bytes], which most of the public API takes as it is.
//! These functions stand for the methods that depend on an element's type, or call a closure for each value.

pub use super::cpu::Held;

use super::{
    Op,
    argument::Buffer,
    call::Call,
    case::Case,
    cpu::Cpu,
    fill::{Contents, Fill},
    host::Host,
    host_code::Gpu,
    launch::Launch,
    written_at::WrittenAt,
};
use crate::plan::{Array, BufferId, ElementType, Expected, Layout, Role};
use std::{any::Any, borrow::Cow, marker::PhantomData};

/// The op with the line that declares it, and with [`Op::dtype`].
pub fn identified(mut op: Op, file: String, line: u32, dtype: Option<ElementType>) -> Op {
    (op.written_at, op.id.dtype) = (WrittenAt { file: file.into(), line, column: None }, dtype);
    op
}

/// [`Case::input`] and its like.
pub fn declare(
    case: &Case,
    name: String,
    role: Role,
    element: ElementType,
    layout: Layout,
    fill: Option<Fill>,
) -> BufferId {
    case.declare(name, role, element, layout, fill)
}

/// A handle to a buffer, whose [`offset`](Buffer::offset) and [`first`](Buffer::first) count bytes. It has no length.
pub fn bytes(id: BufferId) -> Buffer<u8> {
    Buffer { id, reach: 0, element: PhantomData }
}

pub fn id_of<T>(buffer: Buffer<T>) -> BufferId {
    buffer.id
}

/// [`Fill::elements`], of a flat array.
pub fn fill_of(elements: Array) -> Fill {
    Fill::of(Contents::Elements(elements))
}

/// What finds a launch again, for a front end that cannot hold a borrow of its case.
pub fn launch_position(launch: Launch<'_>) -> usize {
    launch.step
}

pub fn launch_at(case: &Case, position: usize) -> Launch<'_> {
    Launch { case, step: position }
}

/// Like [`launch_position`].
pub fn call_position(call: Call<'_>) -> usize {
    call.host
}

pub fn call_at(case: &Case, position: usize) -> Call<'_> {
    Call { case, host: position }
}

/// [`Case::reference_at`], with one call for all the indices.
pub fn reference_at(
    case: &Case,
    output: BufferId,
    values: impl Fn(&Host<'_>, &[usize]) -> Vec<f64> + Send + Sync + 'static,
) {
    let all = move |host: &Host<'_>| Cow::Owned((0..host.spec(output).values()).collect());
    case.reference_at_all(
        output,
        Box::new(move |host, indices| {
            Expected::Values(values(host, &indices.map_or_else(|| all(host), Cow::Borrowed)))
        }),
    );
}

/// [`Case::padding`], with one call that lists the indices.
pub fn padding(case: &Case, buffer: BufferId, find: impl Fn(&Host<'_>) -> Vec<usize> + Send + Sync + 'static) {
    case.partial.borrow_mut().oracles.padding.push((buffer, Box::new(find)));
}

/// [`Host::elements`].
pub fn elements<'host>(host: &'host Host<'_>, buffer: BufferId) -> Cow<'host, Array> {
    host.array(buffer).unwrap_or_else(|| stand_in(host, buffer))
}

/// [`Host::result_elements`].
pub fn result_elements<'host>(host: &'host Host<'_>, buffer: BufferId) -> Cow<'host, Array> {
    host.after(buffer).map_or_else(|| stand_in(host, buffer), Cow::Borrowed)
}

/// What a closure goes on with, once the host has noted that the buffer cannot be read.
fn stand_in<'host>(host: &Host<'_>, buffer: BufferId) -> Cow<'host, Array> {
    Cow::Owned(Array::zeros(host.spec(buffer).element, host.spec(buffer).dims()))
}

/// [`Host::expect_elements`].
pub fn expect_elements(host: &Host<'_>, buffer: BufferId, elements: Array) {
    host.record(buffer, Expected::Exact(Array { dims: host.spec(buffer).dims().to_vec(), ..elements }));
}

/// [`Cpu::read`] and [`Cpu::write`] of each buffer, in the form that `hold` gives to its first contents.
pub fn cpu_buffers<'cpu>(cpu: &'cpu Cpu<'_>, hold: &dyn Fn(&Array, Role) -> Box<dyn Held>) -> Vec<&'cpu dyn Any> {
    cpu.all_held_by(hold)
}

/// [`Gpu::pointer`] of each buffer, in the order that they were declared in.
pub fn addresses(gpu: &Gpu) -> &[u64] {
    &gpu.addresses
}

/// [`Gpu::put`].
pub fn put(gpu: &Gpu, output: BufferId, elements: Array) {
    gpu.outputs.borrow_mut().values.push((output, elements));
}
