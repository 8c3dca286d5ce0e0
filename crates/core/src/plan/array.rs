//! Typed data on the host.

use super::element::{Element, ElementType, word};
use rayon::prelude::*;

/// Values handled by one task. Smaller arrays never start the thread pool.
pub const CHUNK: usize = 1 << 16;

/// Elements in row-major order, little-endian. A *value* is one scalar, so a complex element is two values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array {
    pub element: ElementType,
    pub dims: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl Array {
    pub fn zeros(element: ElementType, dims: &[usize]) -> Self {
        Self { element, dims: dims.to_vec(), bytes: vec![0; dims.iter().product::<usize>() * element.size()] }
    }

    /// Rounds `value(index)` into each value.
    pub fn from_fn(element: ElementType, dims: &[usize], value: impl Fn(usize) -> f64 + Sync) -> Self {
        Self::from_bits(element, dims, |index| element.encode(value(index)))
    }

    /// [`from_fn`](Self::from_fn) for callers in unoptimised crates, where a generic loop would be compiled.
    pub fn from_dyn_fn(element: ElementType, dims: &[usize], value: &(dyn Fn(usize) -> f64 + Sync)) -> Self {
        Self::from_fn(element, dims, value)
    }

    /// Rounds each of `values`, of which there is one for each value of the array.
    pub fn from_values(element: ElementType, dims: &[usize], values: &[f64]) -> Self {
        Self::from_dyn_fn(element, dims, &|index| values[index])
    }

    /// The same values, rounded to another type.
    pub fn converted(&self, element: ElementType) -> Self {
        Self::from_dyn_fn(element, &self.dims, &|index| self.value(index))
    }

    /// Stores `bits(index)` in each value.
    pub fn from_bits(element: ElementType, dims: &[usize], bits: impl Fn(usize) -> u64 + Sync) -> Self {
        fn store<const N: usize>(chunk: &mut [u8], first: usize, bits: &impl Fn(usize) -> u64) {
            for (offset, slot) in chunk.as_chunks_mut::<N>().0.iter_mut().enumerate() {
                slot.copy_from_slice(&bits(first + offset).to_le_bytes()[..N]);
            }
        }
        let mut array = Self::zeros(element, dims);
        let size = element.scalar().size();
        let fill = |(number, chunk): (usize, &mut [u8])| match size {
            1 => store::<1>(chunk, number * CHUNK, &bits),
            2 => store::<2>(chunk, number * CHUNK, &bits),
            4 => store::<4>(chunk, number * CHUNK, &bits),
            _ => store::<8>(chunk, number * CHUNK, &bits),
        };
        if array.len() <= CHUNK {
            fill((0, &mut array.bytes));
        } else {
            array.bytes.par_chunks_mut(CHUNK * size).enumerate().for_each(fill);
        }
        array
    }

    /// A one-dimensional array.
    pub fn from_elements<T: Element>(elements: &[T]) -> Self {
        let mut bytes = Vec::with_capacity(size_of_val(elements));
        elements.iter().for_each(|element| element.append_to(&mut bytes));
        Self { element: T::TYPE, dims: vec![elements.len()], bytes }
    }

    pub fn to_elements<T: Element>(&self) -> Vec<T> {
        self.bytes.chunks_exact(T::TYPE.size()).map(T::read_from).collect()
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.bytes.len() / self.element.scalar().size()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    #[inline]
    pub fn bits(&self, index: usize) -> u64 {
        let size = self.element.scalar().size();
        word(&self.bytes[index * size..][..size])
    }

    pub fn set_bits(&mut self, index: usize, bits: u64) {
        let size = self.element.scalar().size();
        self.bytes[index * size..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
    }

    #[inline]
    pub fn value(&self, index: usize) -> f64 {
        self.element.decode(self.bits(index))
    }

    /// The indices of the values whose every byte is `byte`, as those of a value that still holds its poison are.
    pub fn indices_filled_with(&self, byte: u8) -> Vec<usize> {
        let values = self.bytes.chunks_exact(self.element.scalar().size()).enumerate();
        values.filter(|(_, bytes)| bytes.iter().all(|own| *own == byte)).map(|(index, _)| index).collect()
    }

    pub fn values(&self) -> Vec<f64> {
        if self.len() <= CHUNK {
            (0..self.len()).map(|index| self.value(index)).collect()
        } else {
            (0..self.len()).into_par_iter().with_min_len(CHUNK).map(|index| self.value(index)).collect()
        }
    }
}

/// The coordinates of an element, given its flat row-major index.
pub fn coordinates(dims: &[usize], mut index: usize) -> Vec<usize> {
    let mut place = vec![0; dims.len()];
    for (coordinate, &dim) in place.iter_mut().zip(dims).rev() {
        *coordinate = index % dim.max(1);
        index /= dim.max(1);
    }
    place
}
