//! An NVIDIA card, through the driver API. The driver is loaded at run time.
//!
//! `driver`, `cupti`, `nvml` and `records` are the foreign boundary: they hold every `unsafe` block.

mod card;
mod controls;
mod courier;
mod cupti;
mod driver;
mod host_call;
mod loaded;
mod memory;
mod nvml;
mod own_clock;
mod records;
mod restore;
mod stage;
mod stepper;
mod timing;
mod tracing;
mod utility;
mod variables;

pub use card::{Card, seems_present};
pub use driver::hide_stubs;
