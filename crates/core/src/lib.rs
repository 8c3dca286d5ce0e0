//! The part of kernelgate that loops over data: it fills arrays, compares them, and scans source and PTX.
//!
//! Users' manifests optimise this crate and the emulator, and leave `kernelgate` itself unoptimised, which keeps their
//! first build short. So code belongs here if it touches each value of an array or each byte of a large text, or if
//! such code needs it. Generic and `#[inline]` functions are compiled as part of their caller, so a loop is fast only
//! if the function that `kernelgate` calls is neither.
//!
//! `kernelgate` re-exports some of these types. Their items that are not for its users are `#[doc(hidden)]`.

pub mod base;
pub mod code;
pub mod plan;
pub mod verify;

/// Whether cargo optimised this crate. If it did not, large cases take tens of times longer.
pub const IS_OPTIMISED: bool = cfg!(optimised);
