//! A buffer of a plan, and where its elements lie in memory.

use super::{ElementType, Pattern, array::coordinates};
use serde::{Deserialize, Serialize};
use std::fmt;

/// A buffer's position in its plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BufferId(pub usize);

/// What a buffer is for, which decides what it holds before a run and how it is checked afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Filled, and must be left as it was.
    Input,
    /// Poisoned, then compared.
    Output,
    /// Filled, then compared.
    InOut,
    /// Poisoned, and never compared.
    Scratch,
}

impl Role {
    pub fn is_result(self) -> bool {
        matches!(self, Self::Output | Self::InOut)
    }
}

/// The description of one device buffer. It holds no data, only the fill that generates it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BufferSpec {
    pub name: String,
    pub role: Role,
    pub element: ElementType,
    #[serde(flatten)]
    pub layout: Layout,
    /// Inputs and inouts have one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fill: Option<Pattern>,
}

impl BufferSpec {
    pub fn dims(&self) -> &[usize] {
        &self.layout.dims
    }

    /// The number of scalar values: see [`Array`](super::Array).
    pub fn values(&self) -> usize {
        self.layout.elements().saturating_mul(self.element.parts())
    }

    /// The strides and the offset, in words. `None` where the elements fill the allocation in row-major order.
    pub fn view(&self) -> Option<String> {
        let Layout { strides, offset, .. } = &self.layout;
        let strides = strides.as_ref().filter(|_| self.layout.run_length() != self.layout.elements());
        match (strides, offset) {
            (None, 0) => None,
            (None, _) => Some(format!("offset {offset}")),
            (Some(strides), _) => Some(format!("strides {strides:?} offset {offset}")),
        }
    }

    /// The positions of the values that have an undefined byte, given whether each byte of the allocation is defined.
    /// They are positions among `indices`, or among all the buffer's values without those.
    pub fn undefined_values(&self, defined: &[bool], indices: Option<&[usize]>) -> Vec<usize> {
        let (parts, size) = (self.element.parts(), self.element.scalar().size());
        let is_undefined = |at: &usize| {
            let index = indices.map_or(*at, |indices| indices[*at]);
            let first = (self.layout.position(index / parts) * parts + index % parts) * size;
            defined[first..first + size].contains(&false)
        };
        (0..indices.map_or(self.values(), <[usize]>::len)).filter(is_undefined).collect()
    }

    /// The size of the allocation, with a view's offset and gaps.
    pub fn storage_bytes(&self) -> usize {
        self.layout.span().saturating_mul(self.element.size())
    }
}

impl fmt::Display for BufferSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}{:?}", self.name, self.element, self.layout.dims)?;
        if let Some(strides) = &self.layout.strides {
            write!(f, " strides {strides:?}")?;
        }
        if self.layout.offset != 0 {
            write!(f, " offset {}", self.layout.offset)?;
        }
        self.fill.as_ref().map_or(Ok(()), |fill| write!(f, " = {fill}"))
    }
}

/// A buffer's dimensions, and how its elements are spread in memory.
///
/// An array of sizes is a dense row-major layout. Strides and an offset make a view into a larger allocation,
/// whose gaps are poisoned and checked. The kernel gets a pointer to the first element, and the reference sees
/// the elements alone, in row-major order.
///
/// ```
/// # use kernelgate_core::plan::Layout;
/// // Rows of 33 elements, 40 apart, starting one element past an aligned address.
/// let view = Layout::from([7, 33]).strides([40, 1]).offset(1);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    #[doc(hidden)]
    pub dims: Vec<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub strides: Option<Vec<usize>>,
    #[serde(default, skip_serializing_if = "super::step::is_default")]
    #[doc(hidden)]
    pub offset: usize,
}

impl Layout {
    /// Sets how many elements apart neighbours lie along each dimension.
    pub fn strides(mut self, strides: impl AsRef<[usize]>) -> Self {
        self.strides = Some(strides.as_ref().to_vec());
        self
    }

    /// Starts the buffer this many elements past an aligned address.
    pub fn offset(mut self, elements: usize) -> Self {
        self.offset = elements;
        self
    }

    #[doc(hidden)]
    pub fn elements(&self) -> usize {
        self.dims.iter().copied().fold(1, usize::saturating_mul)
    }

    /// Elements from the allocation's start to the last one's end.
    #[doc(hidden)]
    pub fn span(&self) -> usize {
        let own = match &self.strides {
            Some(strides) if self.elements() > 0 => {
                let reach = self.dims.iter().zip(strides).map(|(dim, stride)| (dim - 1).saturating_mul(*stride));
                reach.fold(1, usize::saturating_add)
            }
            _ => self.elements(),
        };
        own.saturating_add(self.offset)
    }

    /// Where the element with this row-major index lies, in elements from the allocation's start.
    #[doc(hidden)]
    pub fn position(&self, index: usize) -> usize {
        let strided =
            |strides: &Vec<usize>| coordinates(&self.dims, index).iter().zip(strides).map(|(c, s)| c * s).sum();
        self.offset + self.strides.as_ref().map_or(index, strided)
    }

    /// The length of each stretch of elements that are neighbours both in memory and in row-major order.
    #[doc(hidden)]
    pub fn run_length(&self) -> usize {
        let Some(strides) = &self.strides else { return self.elements() };
        let mut length = 1;
        for (dim, stride) in self.dims.iter().zip(strides).rev() {
            if *stride != length && *dim != 1 {
                break;
            }
            length *= dim;
        }
        length
    }

    /// Whether two elements might share a place.
    #[doc(hidden)]
    pub fn may_overlap(&self) -> bool {
        let mut axes: Vec<_> = self.strides.iter().flatten().zip(&self.dims).filter(|(_, dim)| **dim > 1).collect();
        axes.sort();
        let mut reach = 0usize;
        axes.into_iter().any(|(&stride, &dim)| {
            let overlaps = stride <= reach;
            reach = reach.saturating_add(stride.saturating_mul(dim - 1));
            overlaps
        })
    }
}

impl From<Vec<usize>> for Layout {
    fn from(dims: Vec<usize>) -> Self {
        Self { dims, strides: None, offset: 0 }
    }
}

impl From<&[usize]> for Layout {
    fn from(dims: &[usize]) -> Self {
        dims.to_vec().into()
    }
}

impl<const N: usize> From<[usize; N]> for Layout {
    fn from(dims: [usize; N]) -> Self {
        dims.to_vec().into()
    }
}

impl From<usize> for Layout {
    fn from(len: usize) -> Self {
        [len].into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_view_finds_its_elements() {
        let padded = Layout::from([2, 3]).strides([5, 1]).offset(1);
        assert_eq!((padded.span(), padded.position(4), padded.run_length()), (9, 7, 3));
        let transposed = Layout::from([2, 3]).strides([1, 2]);
        assert_eq!((transposed.span(), transposed.position(4), transposed.run_length()), (6, 3, 1));
        assert!(!padded.may_overlap() && !transposed.may_overlap());
        assert!(Layout::from([2, 3]).strides([2, 1]).may_overlap());
    }
}
