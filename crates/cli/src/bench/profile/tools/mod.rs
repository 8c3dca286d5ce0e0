//! NVIDIA's Nsight Systems and Nsight Compute: run around the steps of a cell, or read from an earlier report.

pub mod import;
mod names;
mod ncu_csv;
mod nsys_export;
mod program;
#[cfg(test)]
mod tests;
pub mod wrap;

use super::record::NcuSummary;
use kernelgate_core::base::Result;
use program::{Program, Tool};
use std::{path::Path, time::Duration};

/// The options that run Nsight Systems and Nsight Compute.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Nsight")]
pub struct Tools {
    /// Also run the steps under Nsight Systems, and summarise their kernels and CUDA calls
    #[arg(long)]
    pub nsys: bool,
    /// Also run the steps under Nsight Compute, and summarise each kernel's throughput, occupancy and L1 hit rate
    #[arg(long)]
    pub ncu: bool,
    /// Have ncu profile only kernels of this name, without template arguments, or those that match regex:PATTERN
    #[arg(long, value_name = "NAME", requires = "ncu")]
    kernel_name: Option<String>,
    /// Have ncu skip this many of those launches
    #[arg(long, value_name = "N", requires = "ncu", value_parser = clap::value_parser!(u32).range(..=100_000))]
    launch_skip: Option<u32>,
    /// Have ncu profile this many of those launches [default: those of 3 steps, and 100 at most]
    #[arg(long, value_name = "N", requires = "ncu", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    launch_count: Option<u32>,
    /// One more argument for `nsys profile`; may be repeated
    #[arg(long, value_name = "ARGUMENT", requires = "nsys", allow_hyphen_values = true)]
    nsys_arg: Vec<String>,
    /// One more argument for ncu, such as --set=full; may be repeated
    #[arg(long, value_name = "ARGUMENT", requires = "ncu", allow_hyphen_values = true)]
    ncu_arg: Vec<String>,
    /// Give up on a run of a tool after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 600, value_parser = clap::value_parser!(u32).range(1..))]
    tool_seconds: u32,
}

/// What a tool's report comes to.
#[derive(Debug)]
pub struct Summary<T> {
    pub found: T,
    /// The GPU's model, where the report names it.
    pub device: Option<String>,
}

impl Tools {
    fn find(&self, tool: Tool) -> Result<Program> {
        tool.find(Duration::from_secs(self.tool_seconds.into()))
    }
}

/// Has ncu print its report, whose own format is closed. `scratch` is a folder.
fn read_ncu_report(ncu: &Program, report: &Path, scratch: &Path) -> Result<Summary<NcuSummary>> {
    let metrics = ncu_csv::METRICS.iter().flat_map(|names| names.iter().copied()).filter(|name| name.contains("__"));
    let metrics: Vec<_> = metrics.chain([ncu_csv::DEVICE_METRIC]).collect();
    let mut command = ncu.command();
    command.arg("--import").arg(report).args(["--csv", "--page", "raw", "--print-units", "base"]);
    let ran = ncu.run(command.args(["--metrics", &metrics.join(",")]).env("LC_ALL", "C"), scratch)?;
    if ran.status.success() { ncu_csv::summarise(&ran.printed) } else { Err(ran.failure("cannot read the report")) }
}
