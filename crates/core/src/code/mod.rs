//! Scanners of kernels' text, both C++ and PTX. They take any text without a panic.

pub mod cpp_lexer;
pub mod cpp_scan;
pub mod cpp_split;
mod parameter;
pub mod parameter_reads;
pub mod ptx;

pub use parameter::{Parameter, ParameterKind};
