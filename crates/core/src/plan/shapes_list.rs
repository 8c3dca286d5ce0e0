//! The list that an op keeps its [`Shapes`] in.

use super::Shapes;
use std::{mem::ManuallyDrop, ops::Deref, slice};

/// A `Vec<Shapes>` that grows and is freed in this crate, which users optimise.
///
/// Each test's process builds and drops the other ops of its suite. With plain vectors, whose generic code is compiled
/// where it is used, that takes about a fifth longer.
pub struct ShapesList(ManuallyDrop<Vec<Shapes>>);

impl ShapesList {
    pub const EMPTY: Self = Self(ManuallyDrop::new(Vec::new()));

    pub fn push(&mut self, shapes: Shapes) {
        self.0.push(shapes);
    }
}

impl Drop for ShapesList {
    fn drop(&mut self) {
        drop(std::mem::take(&mut *self.0));
    }
}

impl Deref for ShapesList {
    type Target = [Shapes];

    fn deref(&self) -> &[Shapes] {
        &self.0
    }
}

impl<'a> IntoIterator for &'a ShapesList {
    type Item = &'a Shapes;
    type IntoIter = slice::Iter<'a, Shapes>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
