//! `cargo kernelgate accept`

use super::Status;
use crate::{
    gate::{
        pull_request::merge::{MergeResolution, merge},
        review::{Decisions, ImportArgs, Selection},
    },
    install::setup,
    output::stdout,
    project::{
        suites::Binaries,
        workspace::{Packages, Workspace},
    },
};
use kernelgate::internal::Reason;
use kernelgate_core::base::{Result, text::indent};

/// Accept pending goldens and baselines, and give a reason to accepted ones that lack it
#[derive(clap::Args)]
pub struct Args {
    /// Why the change is right; it is stored in each file
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, required_unless_present = "merge")]
    reason: Option<String>,
    /// Settle the conflicts of a merge or rebase in which both sides accepted a baseline, keeping both reasons
    #[arg(long, conflicts_with_all = ["from", "filters"])]
    merge: bool,
    #[command(flatten)]
    collected: ImportArgs,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: Args) -> Result<Status> {
    let reason = args.reason.as_deref().map(Reason::new).transpose()?;
    let (Some(reason), false) = (&reason, args.merge) else { return settle(&args.selection.packages, reason.as_ref()) };
    let waiting = args.selection.gather(args.collected.from.as_deref(), |_| true)?;
    let mut decisions = Decisions::default();
    waiting.iter().for_each(|one| decisions.accept(one, reason));
    decisions.finish(waiting.len()).map(Status::good_if)
}

fn settle(packages: &Packages, reason: Option<&Reason>) -> Result<Status> {
    let (workspace, suites) = (Workspace::current()?, Binaries::default().suites(packages)?);
    setup::ensure_compilers(&suites)?;
    let (mut settled, mut left) = (0, 0);
    for suites in suites.chunk_by(|a, b| a.member.name == b.member.name) {
        for MergeResolution { path, outcome } in merge(suites, reason)? {
            let path = path.strip_prefix(&workspace.root).unwrap_or(&path).display();
            *(if outcome.is_ok() { &mut settled } else { &mut left }) += 1;
            stdout::line(match outcome {
                Ok(how) => format!("settled {path}: {how}"),
                Err(error) => format!("left {path}\n{}", indent(&error.to_string(), 2)),
            });
        }
    }
    stdout::line(match settled + left {
        0 => "no file under golden/ is in conflict".to_owned(),
        _ => format!("{settled} settled and staged, {left} left"),
    });
    Ok(Status::good_if(left == 0))
}
