//! What the command line asks of a worker, apart from tests.

pub mod bench;
pub mod calibrate;
pub mod device;
pub mod fingerprint;
pub mod launches;
pub mod profile;
pub mod time;
pub mod tune;
