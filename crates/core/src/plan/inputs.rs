//! The data of a case's inputs, generated only when it is needed.
//!
//! An unchanged `perf` test never needs it. A huge case needs single values only, which most fills can compute from
//! the index alone.

use super::{Array, BufferId, BufferSpec, perturbation::Perturbation, random::Rng};
use std::sync::OnceLock;

/// What one buffer holds before the run. It starts empty, unless it is made from the array of a custom fill.
#[derive(Clone, Debug, Default)]
pub struct InputData(OnceLock<Array>);

impl InputData {
    /// The whole array. `None` for an output or scratch.
    pub fn array(&self, spec: &BufferSpec, rng: Rng) -> Option<&Array> {
        // Generating inside `get_or_init` could deadlock, as the pool may run another caller on this thread.
        if self.0.get().is_none() {
            let _ = self.0.set(spec.fill.as_ref()?.generate(spec.element, spec.dims(), rng)?);
        }
        self.0.get()
    }

    /// The bits of one value, without generating the rest where the fill allows.
    pub fn bits(&self, spec: &BufferSpec, rng: Rng, index: usize) -> Option<u64> {
        if let Some(array) = self.0.get() {
            return Some(array.bits(index));
        }
        match spec.fill.as_ref()?.value_at(rng, index as u64) {
            Some(value) => Some(spec.element.encode(value)),
            None => Some(self.array(spec, rng)?.bits(index)),
        }
    }
}

impl From<Array> for InputData {
    fn from(array: Array) -> Self {
        Self(array.into())
    }
}

/// A case's inputs as a reference reads them, which may be perturbed.
#[derive(Debug)]
pub struct InputReader<'case> {
    /// One entry for each buffer of the plan.
    pub buffers: Vec<(&'case BufferSpec, Rng, &'case InputData)>,
    pub perturbation: Option<&'case Perturbation>,
}

impl InputReader<'_> {
    /// Every value of a buffer. `None` for an output or scratch.
    pub fn values(&self, id: BufferId) -> Option<Vec<f64>> {
        let (spec, rng, data) = self.buffers[id.0];
        let mut values = data.array(spec, rng)?.values();
        if let Some(perturbation) = self.perturbation {
            values.iter_mut().enumerate().for_each(|(index, value)| *value = perturbation.apply(id, index, *value));
        }
        Some(values)
    }

    /// One of those values.
    ///
    /// # Panics
    /// If `index` is past the buffer's end. The panic names the caller's line, which is in the user's reference.
    #[track_caller]
    pub fn value(&self, id: BufferId, index: usize) -> Option<f64> {
        let (spec, rng, data) = self.buffers[id.0];
        assert!(index < spec.values(), "index {index} is past the {} values of `{}`", spec.values(), spec.name);
        let value = spec.element.decode(data.bits(spec, rng, index)?);
        Some(self.perturbation.map_or(value, |perturbation| perturbation.apply(id, index, value)))
    }
}
