//! What a reference, a predicate or a computed fill sees of a case.

use super::{argument::Buffer, array_file::ArrayFile, perturbation::Perturbation, recorded::RecordedCase};
use crate::{
    base::{Error, Result, text::count},
    plan::{Array, BufferId, BufferSpec, Element, Expected, random::Rng},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
};

/// A case's data on the host.
///
/// Values are flat and row-major, and are those that the kernel gets: already rounded to the buffer's type. A complex
/// buffer has two values an element, the real part first.
pub struct Host<'case> {
    case: &'case RecordedCase,
    streams: Vec<OnceLock<Rng>>,
    results: Option<&'case BTreeMap<BufferId, Array>>,
    perturbation: Option<&'case Perturbation>,
    answers: Mutex<ReferenceOutputs>,
}

/// What the user's closure left behind.
#[derive(Default)]
pub struct ReferenceOutputs {
    pub expected: BTreeMap<BufferId, Expected>,
    /// The results that a predicate looked at.
    pub read: BTreeSet<BufferId>,
    mistake: Option<Error>,
}

impl<'case> Host<'case> {
    pub(crate) fn new(case: &'case RecordedCase) -> Self {
        let streams = vec![OnceLock::new(); case.plan.buffers.len()];
        Self { case, streams, results: None, perturbation: None, answers: Mutex::default() }
    }

    pub(crate) fn with_results(self, results: &'case BTreeMap<BufferId, Array>) -> Self {
        Self { results: Some(results), ..self }
    }

    pub(crate) fn with_perturbation(self, perturbation: Option<&'case Perturbation>) -> Self {
        Self { perturbation, ..self }
    }

    /// An input or inout as it was before the run.
    pub fn values<T: Element>(&self, buffer: Buffer<T>) -> Vec<f64> {
        let Some(array) = self.before(buffer.id) else { return vec![0.0; self.spec(buffer.id).values()] };
        let mut values = array.values();
        if self.perturbation.is_some() {
            values.iter_mut().enumerate().for_each(|(index, value)| *value = self.perturbed(buffer.id, index, *value));
        }
        values
    }

    /// One of those [`values`](Self::values), at no cost in memory however large the buffer is.
    #[track_caller]
    pub fn value<T: Element>(&self, buffer: Buffer<T>, index: usize) -> f64 {
        self.value_of(buffer.id, index)
    }

    #[track_caller]
    fn value_of(&self, id: BufferId, index: usize) -> f64 {
        let spec = self.spec(id);
        assert!(index < spec.values(), "index {index} is past the {} values of `{}`", spec.values(), spec.name);
        let stream = *self.streams[id.0].get_or_init(|| self.case.stream(id));
        match self.case.input_bits(id, stream, index) {
            Some(bits) => self.perturbed(id, index, spec.element.decode(bits)),
            None => self.before(id).map_or(0.0, |array| array.value(index)),
        }
    }

    /// An input or inout as it was before the run, in its own type: exact for 64-bit integers too.
    pub fn elements<T: Element>(&self, buffer: Buffer<T>) -> Vec<T> {
        if self.perturbation.is_some_and(|perturbation| perturbation.is_representable(buffer.id)) {
            let values = self.values(buffer);
            return Array::from_fn(T::TYPE, self.spec(buffer.id).dims(), |index| values[index]).to_elements();
        }
        self.typed(buffer.id, self.before(buffer.id))
    }

    /// Says what an output or inout should hold after the run.
    pub fn expect<T: Element>(&self, buffer: Buffer<T>, values: Vec<f64>) {
        self.record(buffer.id, Expected::Values(values));
    }

    /// Like [`expect`](Self::expect), in the buffer's own type: exact for 64-bit integers too.
    pub fn expect_elements<T: Element>(&self, buffer: Buffer<T>, elements: Vec<T>) {
        let array = Array { dims: self.spec(buffer.id).dims().to_vec(), ..Array::from_elements(&elements) };
        self.record(buffer.id, Expected::Exact(array));
    }

    /// Like [`expect`](Self::expect), from a `.npy`, `.npz` or `.safetensors` file.
    pub fn expect_file<T: Element>(&self, buffer: Buffer<T>, file: impl Into<ArrayFile>) {
        match file.into().read(&self.case.package, self.spec(buffer.id)) {
            Ok(array) if array.element == T::TYPE => self.record(buffer.id, Expected::Exact(array)),
            Ok(array) => self.record(buffer.id, Expected::Values(array.values())),
            Err(error) => _ = self.answers().mistake.get_or_insert(error),
        }
    }

    /// In a [predicate](crate::Case::predicate): what the kernel left in an output or inout.
    pub fn result<T: Element>(&self, buffer: Buffer<T>) -> Vec<f64> {
        self.after(buffer.id).map_or_else(|| vec![0.0; self.spec(buffer.id).values()], Array::values)
    }

    /// Like [`result`](Self::result), in the buffer's own type.
    pub fn result_elements<T: Element>(&self, buffer: Buffer<T>) -> Vec<T> {
        self.typed(buffer.id, self.after(buffer.id))
    }

    fn typed<T: Element>(&self, id: BufferId, array: Option<&Array>) -> Vec<T> {
        array.map_or_else(|| vec![T::default(); self.spec(id).layout.elements()], Array::to_elements)
    }

    fn before(&self, id: BufferId) -> Option<&Array> {
        let array = self.case.input(id);
        if array.is_none() {
            self.complain(
                id,
                "has no values before the run",
                "declare it with case.inout, or read a predicate's results with host.result",
            );
        }
        array
    }

    fn after(&self, id: BufferId) -> Option<&Array> {
        let array = self.results.and_then(|results| results.get(&id));
        if array.is_none() {
            self.complain(id, "has no result here", "use host.result in case.predicate, on an output or inout");
        }
        self.answers().read.insert(id);
        array
    }

    fn perturbed(&self, id: BufferId, index: usize, value: f64) -> f64 {
        self.perturbation.map_or(value, |perturbation| perturbation.apply(id, index, value))
    }

    fn record(&self, id: BufferId, expected: Expected) {
        let spec = self.spec(id);
        if !spec.role.is_result() {
            self.complain(id, "has an expectation, but is not compared", "declare it with case.output or case.inout");
        } else if expected.len() != spec.values() {
            let cause = format!("has {}, and the reference expects {}", count(spec.values(), "value"), expected.len());
            self.complain(id, &cause, "give host.expect one value for each, in row-major order");
        } else if self.results.is_some() {
            self.complain(id, "is given an expectation by a predicate", "move host.expect into case.reference");
        } else if self.answers().expected.insert(id, expected).is_some() {
            self.complain(id, "is given two expectations", "call host.expect once for it");
        }
    }

    fn spec(&self, id: BufferId) -> &BufferSpec {
        self.case.plan.buffer(id)
    }

    fn complain(&self, id: BufferId, cause: &str, next: &str) {
        self.answers()
            .mistake
            .get_or_insert_with(|| Error::usage(format!("`{}` {cause}", self.spec(id).name)).next(next));
    }

    fn answers(&self) -> MutexGuard<'_, ReferenceOutputs> {
        self.answers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn finish(self) -> Result<ReferenceOutputs> {
        let mut answers = std::mem::take(&mut *self.answers());
        answers.mistake.take().map_or(Ok(answers), Err)
    }
}

impl fmt::Debug for Host<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Host({})", self.case.id)
    }
}
