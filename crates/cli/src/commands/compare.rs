//! `cargo kernelgate compare`

use super::{Status, args::percent};
use crate::{
    bench::{
        campaign::CampaignFolders,
        comparison::{ArmPair, Options, Side, compare},
    },
    output::{
        escape::one_line,
        stdout,
        table::{Format, FormatArgs},
    },
};
use kernelgate_core::base::{Error, Result, text::list, units::Percent};

/// Set two campaigns side by side, or two arms of one
///
/// Each side is a campaign's label, its folder or a log, and may still be running. A change is B's time against A's.
/// This reports, and `ab` gates.
#[derive(clap::Args)]
pub struct Args {
    a: String,
    /// [default: A, which then needs --arm]
    b: Option<String>,
    /// A's arm and B's, as in vendor,resident, or one for both [default: each arm against itself]
    #[arg(long = "arm", value_name = "A_ARM,B_ARM")]
    arms: Option<ArmPair>,
    /// Leave out cells that match only by their time per item
    #[arg(long)]
    exact: bool,
    /// The largest change that counts as none
    #[arg(long, value_name = "PERCENT", value_parser = percent, default_value = "2")]
    threshold: Percent,
    /// List every cell, and not only the 40 that changed most
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: FormatArgs,
}

pub fn run(args: Args) -> Result<Status> {
    if args.b.is_none() && !args.arms.as_ref().is_some_and(ArmPair::are_crossed) {
        return Err(Error::usage("there is only one side to compare")
            .next("name a second campaign, or two arms of this one, as with --arm vendor,resident"));
    }
    let folders = CampaignFolders::current();
    let (first, second) = (folders.open(&args.a)?, args.b.as_deref().map(|b| folders.open(b)).transpose()?);
    let second = second.zip(args.b.as_deref()).filter(|(second, _)| *second != first);
    // Side by side, so that the parsing of one fills the gaps in the other's.
    let (a, b) = std::thread::scope(|scope| {
        let other = second.as_ref().map(|(campaign, name)| scope.spawn(move || Side::read(name, campaign)));
        (Side::read(&args.a, &first), other.map(|thread| thread.join().expect("reading never panics")))
    });
    let (a, b) = (a?, b.transpose()?);
    let sides = [&a, b.as_ref().unwrap_or(&a)];
    let options = Options { arms: args.arms, exact: args.exact, threshold: args.threshold };
    let comparison = compare(sides[0], sides[1], &options);
    stdout::line(comparison.render(args.format.get(), args.all));
    if args.format.get() == Format::Csv {
        comparison.warnings.iter().for_each(|warning| eprintln!("warning: {}", one_line(&warning.text)));
    }
    let result = if comparison.pairs.is_empty() { Err(nothing_matches(sides, &options)) } else { Ok(Status::Good) };
    // Freeing millions of cells one by one takes longer than comparing them.
    std::mem::forget((comparison, a, b));
    result
}

fn nothing_matches(sides: [&Side; 2], options: &Options) -> Error {
    if let Some(empty) = sides.iter().find(|side| side.is_empty()) {
        let next = if empty.is_running { "wait for its first rows" } else { "run it with `cargo kernelgate bench`" };
        return Error::usage(format!("{} has no rows", empty.name.escape_debug())).next(next);
    }
    match &options.arms {
        Some(arms) => Error::usage(format!("no cell is timed on both sides with the arms {arms}")).next(format!(
            "choose from {}; and from {}",
            list(sides[0].arms(), 10),
            list(sides[1].arms(), 10)
        )),
        None => Error::usage("no cell is timed on both sides").next("run both campaigns on the same ops and shapes"),
    }
}
