//! The layers that need no device: tolerances, verdicts on simulated and recorded timings, and array files.

mod array_files;
mod host_code;
mod launches;
mod layers;
mod mismatches;
mod protocol;
mod public_api;
mod races;
mod recorded;
mod simulated;
mod stability;
mod stages;
mod tolerances;
mod verdicts;
