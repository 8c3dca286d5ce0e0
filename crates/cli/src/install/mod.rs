//! Adding kernelgate to a package, and installing the CUDA compiler.

pub mod init;
pub mod setup;
