//! A value for each of some axes, and how far two such points lie apart.

use crate::Error;
use std::{fmt, str::FromStr};

const MAX_AXES: usize = 32;

/// A shape such as `m=64 n=128`, or a pick such as `family=tiled tile=32`. `==` ignores the order of the axes.
#[derive(Clone, Debug, Default)]
pub struct Point(Vec<(String, Value)>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Value {
    Size(usize),
    Choice(String),
}

impl Point {
    /// No axes yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets an axis to a size.
    #[must_use]
    pub fn with_size(self, axis: &str, size: usize) -> Self {
        self.with(axis, Value::Size(size))
    }

    /// Sets an axis to a named choice.
    #[must_use]
    pub fn with_choice(self, axis: &str, choice: &str) -> Self {
        self.with(axis, Value::Choice(choice.to_owned()))
    }

    /// `None` if the axis is missing, or is a choice.
    pub fn size(&self, axis: &str) -> Option<usize> {
        if let Value::Size(size) = self.get(axis)? { Some(*size) } else { None }
    }

    /// `None` if the axis is missing, or is a size.
    pub fn choice(&self, axis: &str) -> Option<&str> {
        if let Value::Choice(choice) = self.get(axis)? { Some(choice) } else { None }
    }

    fn with(mut self, axis: &str, value: Value) -> Self {
        self.0.retain(|(name, _)| name != axis);
        self.0.push((axis.to_owned(), value));
        self
    }

    fn get(&self, axis: &str) -> Option<&Value> {
        self.0.iter().find(|(name, _)| name == axis).map(|(_, value)| value)
    }

    /// The same for equal points.
    pub(crate) fn key(&self) -> Vec<&(String, Value)> {
        let mut axes: Vec<_> = self.0.iter().collect();
        axes.sort();
        axes
    }

    /// The sum of the squared logarithms of the sizes' ratios. `None` unless axes and choices are the same.
    pub(crate) fn distance(&self, other: &Self) -> Option<f64> {
        let apart = |(name, value): &(String, Value)| match (value, other.get(name)?) {
            (&Value::Size(a), &Value::Size(b)) => {
                // The larger over the smaller, so that equal ratios tie exactly. A size of 0 counts as a half.
                let [small, large] = [a.min(b), a.max(b)].map(|size| (size as f64).max(0.5));
                Some((large / small).log2().powi(2))
            }
            (a, b) => (a == b).then_some(0.0),
        };
        self.0.iter().map(apart).sum::<Option<f64>>().filter(|_| self.0.len() == other.0.len())
    }
}

impl PartialEq for Point {
    fn eq(&self, other: &Self) -> bool {
        self.0.len() == other.0.len() && self.0.iter().all(|(name, value)| other.get(name) == Some(value))
    }
}

impl Eq for Point {}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axis = |(name, value): &(String, Value)| match value {
            Value::Size(size) => format!("{name}={size}"),
            Value::Choice(choice) => format!("{name}={choice}"),
        };
        f.pad(&self.0.iter().map(axis).collect::<Vec<_>>().join(" "))
    }
}

impl FromStr for Point {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid = |why: &str| Error(format!("`{text:.200}` is invalid: {why}"));
        let is_name =
            |name: &str| !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b));
        text.split_whitespace().try_fold(Self::new(), |point, word| {
            let (axis, value) = word.split_once('=').filter(|(axis, _)| is_name(axis)).unwrap_or_default();
            match value.parse() {
                _ if point.get(axis).is_some() => Err(invalid("an axis is given twice")),
                _ if point.0.len() == MAX_AXES => Err(invalid("it has more than 32 axes")),
                Ok(size) => Ok(point.with_size(axis, size)),
                _ if is_name(value) && value.starts_with(|c: char| c.is_ascii_alphabetic()) => {
                    Ok(point.with_choice(axis, value))
                }
                _ => Err(invalid("write one whole number or name for each axis, as in `m=64 mode=fast`")),
            }
        })
    }
}
