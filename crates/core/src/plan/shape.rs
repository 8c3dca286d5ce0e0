//! One point among an op's shapes: a value for each axis.

use super::shapes::Shapes;
use crate::base::{Error, Result};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// The value of one axis: a size such as `33`, or a named choice such as `fast`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AxisValue {
    Size(usize),
    Choice(String),
}

impl fmt::Display for AxisValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Size(size) => size.fmt(f),
            Self::Choice(choice) => choice.fmt(f),
        }
    }
}

/// A value for each axis of an op. It prints, and is stored, as `rows=4 cols=33`.
///
/// The order of the axes is kept for people, and ignored by `==`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Shape {
    pub axes: Vec<(String, AxisValue)>,
}

impl Shape {
    pub fn get(&self, axis: &str) -> Option<&AxisValue> {
        self.axes.iter().find(|(name, _)| name == axis).map(|(_, value)| value)
    }

    /// This shape, and after its axes those that only `other` has.
    pub fn with(&self, other: &Self) -> Self {
        let added = other.axes.iter().filter(|(axis, _)| self.get(axis).is_none());
        Self { axes: self.axes.iter().chain(added).cloned().collect() }
    }

    /// The same shape with its axes in alphabetical order: the form that seeds and file names use.
    pub fn sorted(&self) -> Self {
        let mut axes = self.axes.clone();
        axes.sort();
        Self { axes }
    }

    /// Each `axis=value`, with `separator` between.
    pub fn join(&self, separator: &str) -> String {
        self.axes.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(separator)
    }
}

impl PartialEq for Shape {
    fn eq(&self, other: &Self) -> bool {
        self.axes.len() == other.axes.len() && self.axes.iter().all(|(name, value)| other.get(name) == Some(value))
    }
}

impl Eq for Shape {}

impl std::hash::Hash for Shape {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        let mut axes: Vec<_> = self.axes.iter().collect();
        axes.sort();
        axes.hash(state);
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.join(" "))
    }
}

impl FromStr for Shape {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match <[Self; 1]>::try_from(Shapes::from(text).expand()?) {
            Ok([shape]) => Ok(shape),
            Err(_) => Err(Error::usage(format!("`{text}` names several shapes, where one is needed"))),
        }
    }
}

impl From<Shape> for String {
    fn from(shape: Shape) -> Self {
        shape.to_string()
    }
}

impl TryFrom<String> for Shape {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}
