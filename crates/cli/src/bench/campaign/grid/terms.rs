//! The parts of a request that have a syntax. Each is stored as the text that a user types.

use kernelgate_core::{
    base::{Error, Result},
    plan::{Shape, shape::AxisValue, shapes},
};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

const MAX_SHARDS: u64 = 4096;

/// Axes with their values, as in `rows=64 cols=4:512`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ShapeProduct {
    text: String,
    /// At least one, and all with the same axes.
    pub(super) shapes: Vec<Shape>,
}

/// The value of `--batch`: which sizes the batch axis takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Batch {
    /// The powers of four that fit.
    Ladder,
    /// The largest that fits.
    Largest,
    Sizes(Vec<usize>),
}

/// One of several machines' shares of the cells: `2/4`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Shard {
    /// From 1.
    pub(super) index: u64,
    pub(super) count: u64,
}

impl ShapeProduct {
    pub(super) fn axes(&self) -> impl Iterator<Item = &str> {
        self.shapes[0].axes.iter().map(|(name, _)| name.as_str())
    }
}

impl FromStr for ShapeProduct {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim().is_empty() {
            return Err(Error::usage("the shapes are blank").next("write axes like `rows=64 cols=4:512`"));
        }
        Ok(Self { text: text.trim().to_owned(), shapes: shapes::expand(text)? })
    }
}

impl fmt::Display for ShapeProduct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl FromStr for Batch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let size = |shape: &Shape| match shape.axes[..] {
            [(_, AxisValue::Size(size @ 1..))] => Some(size),
            _ => None,
        };
        let sizes = || shapes::expand(&format!("batch={text}")).ok()?.iter().map(size).collect::<Option<Vec<_>>>();
        match text.trim().to_ascii_lowercase().as_str() {
            "ladder" => Ok(Self::Ladder),
            "max" => Ok(Self::Largest),
            _ => sizes().map(Self::Sizes).ok_or_else(|| {
                Error::usage(format!("`{:.100}` is not a batch", text.escape_debug().to_string()))
                    .next("give `ladder`, `max`, or up to 100000 sizes above 0, as in 1,8,64 or 1:4096")
            }),
        }
    }
}

impl fmt::Display for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ladder => f.write_str("ladder"),
            Self::Largest => f.write_str("max"),
            Self::Sizes(sizes) => f.write_str(&Vec::from_iter(sizes.iter().map(usize::to_string)).join(",")),
        }
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text.split_once('/').map(|(index, count)| (index.trim().parse(), count.trim().parse()));
        match parts {
            Some((Ok(index), Ok(count))) if 1 <= index && index <= count && count <= MAX_SHARDS => {
                Ok(Self { index, count })
            }
            _ => Err(Error::usage(format!("`{:.100}` is not a shard", text.escape_debug().to_string()))
                .next(format!("write 1/4 to 4/4 for four machines; there may be {MAX_SHARDS}"))),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

macro_rules! stored_as_text {
    ($($term:ty),*) => {$(
        impl From<$term> for String {
            fn from(term: $term) -> Self {
                term.to_string()
            }
        }

        impl TryFrom<String> for $term {
            type Error = Error;

            fn try_from(text: String) -> Result<Self> {
                text.parse()
            }
        }
    )*};
}

stored_as_text!(ShapeProduct, Batch, Shard, super::Constraint);
