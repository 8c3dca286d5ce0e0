//! A PTX emulator that checks every access.
//!
//! Parse a [`Module`], take a [`Kernel`] from it, allocate buffers on a [`Device`] and launch it there. The result is
//! either [`Stats`] or the first [`Fault`]; neither depends on the number of host threads.
//!
//! ```
//! use kernelgate_emulator::{BufferRole, Device, Launch, Machine, Module, Options};
//!
//! let module = Module::parse(
//!     ".version 8.0
//!      .target sm_90
//!      .address_size 64
//!      .entry iota(.param .u64 out) {
//!          .reg .b32 %r;
//!          .reg .b64 %rd;
//!          ld.param.u64 %rd, [out];
//!          mov.u32 %r, %tid.x;
//!          mad.wide.u32 %rd, %r, 1, %rd;
//!          st.global.u8 [%rd], %r;
//!      }",
//! )?;
//! let kernel = module.kernel("iota")?;
//! let mut device = Device::new(Machine::H100);
//! let out = device.alloc("out", 1, 4)?;
//! let address = device.address(out).to_le_bytes();
//!
//! let four = Launch::new([1, 1, 1], [4, 1, 1]).parameter(address).role(out, BufferRole::Result);
//! device.launch(&kernel, &four, &Options::default())?;
//! assert_eq!(device.read(out), [0, 1, 2, 3]);
//!
//! let five = Launch::new([1, 1, 1], [5, 1, 1]).parameter(address).role(out, BufferRole::Result);
//! let fault = device.launch(&kernel, &five, &Options::default()).unwrap_err();
//! assert!(fault.to_string().starts_with("out of bounds write of out[4]"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(unreachable_pub)]

mod arith;
mod device;
mod exec;
mod fault;
mod lanes;
mod launch;
mod lower;
mod machine;
mod memory;
mod module;
mod program;
mod ptx;
mod race;

pub use device::Device;
pub use fault::{AccessKind, Fault, FaultKind, MaskProblem, Place, Site, Space, Use};
pub use lanes::is_vectorised;
pub use launch::{Launch, Options, Schedule, Stats};
pub use machine::Machine;
pub use memory::{BufferId, BufferRole, MemoryError};
pub use module::{Kernel, Module};
pub use ptx::{LoadError, Location, SourceLine};
