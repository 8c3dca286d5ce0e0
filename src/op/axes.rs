//! A shape, as the user's closures read it.

use crate::{
    base::{Error, text::list},
    plan::{Shape, shape::AxisValue},
};
use std::cell::{Cell, OnceCell};

/// The values of one shape's axes, which an op's [constraint](crate::Op::constraint) reads.
#[derive(Debug)]
pub struct Axes {
    shape: Shape,
    read: Vec<Cell<bool>>,
    error: OnceCell<Error>,
}

impl Axes {
    pub(crate) fn new(shape: Shape) -> Self {
        Self { read: vec![Cell::new(false); shape.axes.len()], shape, error: OnceCell::new() }
    }

    /// The size that this shape gives `axis`.
    pub fn size(&self, axis: &str) -> usize {
        match self.value(axis) {
            Some(AxisValue::Size(size)) => return *size,
            Some(AxisValue::Choice(choice)) => self.report_error(
                Error::usage(format!("axis `{axis}` is read as a size, but is `{choice}`"))
                    .next("give it whole numbers, or read it with .choice(…)"),
            ),
            None => {}
        }
        // The case has failed already. One is the size that the rest of the closure is likeliest to survive.
        1
    }

    /// The name that this shape gives `axis`.
    pub fn choice(&self, axis: &str) -> &str {
        match self.value(axis) {
            Some(AxisValue::Choice(choice)) => return choice,
            Some(AxisValue::Size(size)) => self.report_error(
                Error::usage(format!("axis `{axis}` is read as a choice, but is the size {size}"))
                    .next("give it names, or read it with .size(…)"),
            ),
            None => {}
        }
        ""
    }

    fn value(&self, axis: &str) -> Option<&AxisValue> {
        let Some(position) = self.shape.axes.iter().position(|(name, _)| name == axis) else {
            let known = list(self.shape.axes.iter().map(|(name, _)| name), 32);
            self.report_error(
                Error::usage(format!("unknown axis `{axis}`: the op reads it, but the shape has {known}"))
                    .next(format!("correct the name, or add `{axis}=…` to the shapes")),
            );
            return None;
        };
        self.read[position].set(true);
        Some(&self.shape.axes[position].1)
    }

    fn report_error(&self, error: Error) {
        let _ = self.error.set(error);
    }

    /// The first axis that was read wrongly.
    pub(crate) fn error(&self) -> Option<Error> {
        self.error.get().cloned()
    }

    /// The axes that nothing has read.
    pub(crate) fn unread(&self) -> Vec<String> {
        let unread = self.shape.axes.iter().zip(&self.read).filter(|(_, read)| !read.get());
        unread.map(|((name, _), _)| name.clone()).collect()
    }
}
