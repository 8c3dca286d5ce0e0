//! The names of ops and cases.

use super::{ElementType, Shape};
use crate::base::file_name::portable;
use serde::{Deserialize, Serialize};
use std::{fmt, path::PathBuf};

/// The name and element type of an op. It prints as `softmax::f32`, or `softmax` for an op with no type.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OpId {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dtype: Option<ElementType>,
}

impl OpId {
    /// The op's folder under `golden/` and `tuning/`.
    pub fn folder(&self) -> PathBuf {
        std::iter::once(portable(&self.name)).chain(self.dtype.map(|dtype| dtype.to_string())).collect()
    }
}

impl fmt::Display for OpId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.dtype {
            Some(dtype) => write!(f, "{}::{dtype}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// An op at one shape. Prints as `softmax::f32 at rows=4 cols=33`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CaseId {
    pub op: OpId,
    pub shape: Shape,
}

impl CaseId {
    /// The name of this case's test of one kind: `softmax::f32::golden::rows=4::cols=33`.
    pub fn test_name(&self, kind: &str) -> String {
        if self.shape.axes.is_empty() {
            format!("{}::{kind}", self.op)
        } else {
            format!("{}::{kind}::{}", self.op, self.shape.join("::"))
        }
    }
}

impl fmt::Display for CaseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.shape.axes.is_empty() { self.op.fmt(f) } else { write!(f, "{} at {}", self.op, self.shape) }
    }
}
