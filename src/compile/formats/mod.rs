//! Readers of the binary files and logs that compilers write. They take any bytes without a panic.

pub(crate) mod cubin;
pub(crate) mod elf;
pub(crate) mod fatbin;
pub(crate) mod hsaco;
pub(crate) mod ptxas_log;
