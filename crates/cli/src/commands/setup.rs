//! `setup`: fetches the pinned compiler.

use super::Status;
use crate::{
    install::setup::{self, Components},
    output::stdout,
    project::workspace,
};
use kernelgate::internal::Settings;
use kernelgate_core::base::Result;

/// Download the pinned CUDA compiler into the cache, unless the machine has it
///
/// It comes from NVIDIA's wheels, through the package index, certificates and proxy that pip is set to use.
#[derive(clap::Args)]
pub struct Args {
    /// Also fetch nvcc and ptxas, for files that hold host code and for ready PTX
    #[arg(long)]
    nvcc: bool,
    /// Download even if a toolkit of that version is found, replacing the cached one
    #[arg(long)]
    force: bool,
    /// Use this package's settings [default: those of the current folder]
    #[arg(short, long, value_name = "NAME")]
    package: Option<String>,
}

pub fn run(args: Args) -> Result<Status> {
    let settings = Settings::load(&workspace::settings_package(args.package.as_deref())?)?;
    let wanted = Components { nvcc: args.nvcc };
    let toolkit = if args.force { setup::replace(&settings, wanted)? } else { setup::ensure(&settings, wanted)? };
    stdout::line(format!("NVRTC {} is ready: {}", toolkit.version, toolkit.nvrtc.display()));
    if let Some(nvcc) = toolkit.nvcc {
        stdout::line(format!("nvcc is ready: {}", nvcc.display()));
    }
    Ok(Status::Good)
}
