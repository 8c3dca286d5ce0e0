//! Units, errors, settings, hashes and files: everything that depends on the operating system.

pub mod closure;
pub mod digest;
pub mod error;
pub mod files;
pub mod lock;
pub mod panic;
pub mod paths;
pub mod process;
pub mod reads;
pub mod real;
pub mod settings;
pub mod target;
pub mod text;
pub mod units;
pub mod watchdog;

pub use digest::Digest;
pub use error::{Error, ErrorKind, Result};
pub use real::Real;
pub use target::Target;
