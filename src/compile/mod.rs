//! From a file of kernels to PTX and machine code, with no GPU.
//!
//! `source/` reads the user's files, `compilers/` runs a compiler on them through the `cache`, `formats/` reads
//! what comes out, and `describe` turns that into a [`Kernel`]. [`Toolchain`] ties them together, by way of
//! `from_source` for CUDA and HIP and of `ready` for PTX, cubins and fatbins.

mod arguments;
mod built_in;
mod cache;
pub(crate) mod call;
pub(crate) mod call_entry;
mod compiled_file;
mod compilers;
mod describe;
mod embedded;
mod float_flags;
mod formats;
mod from_source;
mod inputs;
pub(crate) mod install;
mod kept;
mod kernel;
mod limits;
mod log;
mod lookup;
mod parts;
mod ready;
mod signature;
mod source;
mod target;
mod toolchain;
pub(crate) mod toolkit;
mod vendor;

pub(crate) use crate::code::{Parameter, ParameterKind};
pub use arguments::check_arguments;
pub(crate) use arguments::check_map_ranks;
pub(crate) use built_in::built_in;
pub(crate) use embedded::EmbeddedCode;
pub(crate) use float_flags::float_flags;
pub(crate) use kept::KeptFiles;
pub(crate) use kernel::Variable;
pub use kernel::{Kernel, Ptx, Resources};
pub(crate) use limits::check_limits;
pub use lookup::find_variable;
pub(crate) use lookup::{parameter_sizes, variables};
pub(crate) use signature::source_name;
pub use source::Overlay;
pub(crate) use source::{Options, Unit};
pub(crate) use target::effective_target;
pub use toolchain::Toolchain;
pub use toolkit::Toolkit;
pub use vendor::VendorLibrary;

use crate::base::{Error, ErrorKind};

fn compile_error(cause: impl Into<String>) -> Error {
    Error::new(ErrorKind::Compile, cause)
}
