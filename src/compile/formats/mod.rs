//! Readers of the binary files and logs that compilers write. They take any bytes without a panic.

pub mod cubin;
pub mod elf;
pub mod fatbin;
pub mod hsaco;
pub mod ptxas_log;
