//! The audit of one case's buffers: their roles, types, sizes and fills.

use super::{
    changes::{ReasonNeeded, TestChanges},
    weakening::is_no_narrower,
};
use kernelgate_core::plan::{BufferId, BufferSpec, Role, Shape};

/// A buffer of the base, and what has become of it.
pub struct BufferPair<'a> {
    pub old: &'a BufferSpec,
    pub new: Option<(BufferId, &'a BufferSpec)>,
}

/// Pairs buffers by name, and the rest by role and order, so that a new name or order changes nothing. Scratch buffers
/// are left out, since no test checks them.
pub fn pair<'a>(old: &'a [BufferSpec], new: &'a [BufferSpec]) -> Vec<BufferPair<'a>> {
    let mut free: Vec<_> = new.iter().enumerate().map(|(id, spec)| (BufferId(id), spec)).collect();
    let old = old.iter().filter(|spec| spec.role != Role::Scratch);
    let mut pairs: Vec<_> = old.map(|old| BufferPair { old, new: None }).collect();
    let likenesses: [fn(&BufferSpec, &BufferSpec) -> bool; 3] = [
        |a, b| a.name == b.name,
        |a, b| (a.role, a.element, a.dims(), &a.fill) == (b.role, b.element, b.dims(), &b.fill),
        |a, b| a.role == b.role,
    ];
    for is_like in likenesses {
        for pair in pairs.iter_mut().filter(|pair| pair.new.is_none()) {
            pair.new = free.iter().position(|(_, new)| is_like(pair.old, new)).map(|at| free.remove(at));
        }
    }
    pairs
}

pub fn compare(changes: &mut TestChanges, shape: &Shape, pairs: &[BufferPair]) {
    for BufferPair { old, new } in pairs {
        let mut add = |what: &str, was: String, is: String, may_loosen: bool| {
            let topic = format!("{what} of {}", old.name);
            changes.add_at(shape, topic, format_args!("{was} -> {is}"), ReasonNeeded::commit_reason_if(may_loosen));
        };
        let role = |spec: &BufferSpec| format!("{:?}", spec.role).to_lowercase();
        let Some((_, new)) = new else {
            add("role", role(old), "removed".to_owned(), true);
            continue;
        };
        if old.role != new.role {
            add("role", role(old), role(new), true);
        }
        if old.element != new.element {
            add("type", old.element.to_string(), new.element.to_string(), true);
        }
        // A larger size may hide a fault too, as when it is rounded up to whole blocks.
        let elements = |spec: &BufferSpec| spec.values() / spec.element.parts();
        let is_reshaped = old.dims().len() != new.dims().len() && elements(old) == elements(new);
        if old.dims() != new.dims() && !is_reshaped {
            add("size", format!("{:?}", old.dims()), format!("{:?}", new.dims()), true);
        }
        if old.view() != new.view() {
            let [was, is] = [old, new].map(|spec| spec.view().unwrap_or("dense".to_owned()));
            add("layout", was, is, old.view().is_some());
        }
        if let (Some(was), Some(is)) = (&old.fill, &new.fill)
            && was != is
        {
            add("fill", was.to_string(), is.to_string(), !is_no_narrower(was, is));
        }
    }
}
