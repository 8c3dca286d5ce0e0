//! `cargo kernelgate reject`

use super::Status;
use crate::{
    gate::review::{Decisions, Selection},
    output::stdout,
};
use kernelgate::internal::Item;
use kernelgate_core::base::Result;

/// Delete pending goldens and baselines
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: Args) -> Result<Status> {
    let waiting = args.selection.gather(None, Item::is_pending)?;
    if waiting.is_empty() {
        stdout::line("nothing is pending");
        return Ok(Status::Good);
    }
    let mut decisions = Decisions::default();
    waiting.iter().try_for_each(|one| decisions.reject(one))?;
    decisions.finish(waiting.len()).map(Status::good_if)
}
