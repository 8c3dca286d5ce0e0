//! An `f64` that survives JSON, which has no infinities or NaN.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use std::fmt;

/// Stored as a number when finite and as a string otherwise. Equal when the bits are, or both are NaN.
#[derive(Clone, Copy, Debug, Default)]
pub struct Real(pub f64);

impl PartialEq for Real {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits() || (self.0.is_nan() && other.0.is_nan())
    }
}

impl fmt::Display for Real {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.0)
    }
}

impl Serialize for Real {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.is_finite() { serializer.serialize_f64(self.0) } else { serializer.collect_str(self) }
    }
}

impl<'de> Deserialize<'de> for Real {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Stored {
            Finite(f64),
            Word(String),
        }
        match Stored::deserialize(deserializer)? {
            Stored::Finite(value) => Ok(Self(value)),
            Stored::Word(word) => word.parse().map(Self).map_err(de::Error::custom),
        }
    }
}
