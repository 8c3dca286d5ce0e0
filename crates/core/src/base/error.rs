//! The one error type. It is plain data, so that a worker process can send it to the test that started it.

use serde::{Deserialize, Serialize};
use std::{fmt, path::Path};

/// A result whose error is kernelgate's own, unless another is named.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The class of an error. Callers use it to decide whether to retry, skip or fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ErrorKind {
    /// The op, a setting or an argument is wrong.
    Usage,
    /// A launch breaks a limit of the device, or its arguments do not fit the kernel.
    Launch,
    /// The user's host code failed, panicked or hung.
    Host,
    /// A reference, or another of the op's CPU closures, did not return in time.
    Timeout,
    /// A source file does not compile, or lacks the kernel.
    Compile,
    /// A compiler, library, tool or GPU is missing, or cannot do what was asked.
    Unavailable,
    /// The driver refused a call.
    Device,
    /// The device has too little free memory.
    OutOfMemory,
    /// A stored file is corrupt or comes from a newer version.
    Stored,
    /// A file or process could not be used.
    Io,
}

/// What went wrong, and what the user should do next.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    pub kind: ErrorKind,
    pub cause: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

impl Error {
    pub fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self { kind, cause: cause.into(), next: None }
    }

    pub fn usage(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, cause)
    }

    pub fn unavailable(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, cause)
    }

    /// "cannot `action` `path`: `error`"
    pub fn io(action: &str, path: &Path, error: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Io, format!("cannot {action} {}: {error}", path.display()))
    }

    /// Names the step that the user should take next.
    pub fn next(mut self, step: impl Into<String>) -> Self {
        self.next = Some(step.into());
        self
    }

    /// Says where the error arose, ahead of its cause.
    pub fn within(mut self, place: impl fmt::Display) -> Self {
        self.cause = format!("{place}: {}", self.cause);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.cause.trim_end())?;
        match &self.next {
            Some(step) => write!(f, "\nnext: {step}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {}
