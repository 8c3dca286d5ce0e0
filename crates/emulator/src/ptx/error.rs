//! The error of reading PTX, or of lowering one of its kernels.

use std::fmt;

use super::Location;

/// Why a module or one of its kernels could not be loaded.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum LoadError {
    /// The text is not valid PTX, or passes a size limit.
    Malformed { ptx_line: u32, message: String },
    /// The kernel uses an instruction, register or function that the emulator lacks.
    Unsupported { what: String, location: Location },
    /// The module has no such kernel.
    NoSuchKernel { name: String, known: Vec<String> },
}

impl LoadError {
    pub(crate) fn malformed(ptx_line: u32, message: impl Into<String>) -> Self {
        let message = message.into();
        Self::Malformed { ptx_line, message }
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMES_SHOWN: usize = 12;
        match self {
            Self::Malformed { ptx_line, message } => {
                write!(f, "malformed PTX at line {ptx_line}: {message}")
            }
            Self::Unsupported { what, location } => {
                write!(f, "the emulator does not support `{what}`, at {location}")?;
                match location.source {
                    Some(_) => write!(f, " (PTX line {})", location.ptx_line),
                    None => Ok(()),
                }
            }
            Self::NoSuchKernel { name, known } if known.is_empty() => {
                write!(f, "no kernel `{name}`: the module has no kernels")
            }
            Self::NoSuchKernel { name, known } => {
                let shown = known[..known.len().min(NAMES_SHOWN)].join(", ");
                write!(f, "no kernel `{name}`: the module has {shown}")?;
                match known.len().saturating_sub(NAMES_SHOWN) {
                    0 => Ok(()),
                    more => write!(f, " and {more} more"),
                }
            }
        }
    }
}

impl std::error::Error for LoadError {}
