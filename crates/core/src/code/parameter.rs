//! The parameters of a compiled kernel, which a launch's arguments are checked against.

use serde::{Deserialize, Serialize};
use std::fmt;

/// One parameter of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    pub size: usize,
    pub kind: ParameterKind,
    /// The C++ type, where the kernel's mangled name gives it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub declared: Option<String>,
}

/// What a parameter holds, as far as its PTX or its mangled name tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ParameterKind {
    Pointer,
    /// 64 bits that may hold a number or an address.
    IntegerOrPointer,
    Integer,
    Float,
    /// A struct, which `__half` and `float2` are too.
    Aggregate,
    Unknown,
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bits = self.size * 8;
        match (&self.declared, self.kind) {
            (Some(declared), _) => f.write_str(declared),
            (None, ParameterKind::Pointer) => f.write_str("pointer"),
            (None, ParameterKind::IntegerOrPointer) => f.write_str("64-bit integer or pointer"),
            (None, ParameterKind::Integer) => write!(f, "{bits}-bit integer"),
            (None, ParameterKind::Float) => write!(f, "{bits}-bit float"),
            (None, ParameterKind::Aggregate) => write!(f, "{}-byte struct", self.size),
            (None, ParameterKind::Unknown) => write!(f, "{}-byte value", self.size),
        }
    }
}
