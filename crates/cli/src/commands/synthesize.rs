//! `cargo kernelgate synthesize`, which is hidden: this repository's tests and benchmarks use it.

use super::Status;
use crate::bench::campaign::{CampaignFolders, Name, synthetic::Synthetic};
use kernelgate::internal::base::Result;

/// Write a campaign of made-up rows
#[derive(clap::Args)]
pub struct Args {
    name: Name,
    /// How many rows to add
    #[arg(long)]
    rows: u32,
    /// The number of the first, to grow a campaign that has this many
    #[arg(long, default_value_t = 0)]
    from: u32,
    #[command(flatten)]
    synthetic: Synthetic,
}

pub fn run(args: Args) -> Result<Status> {
    let first = args.from as usize;
    args.synthetic.write(&CampaignFolders::current().named(&args.name), first..first + args.rows as usize)?;
    Ok(Status::Good)
}
