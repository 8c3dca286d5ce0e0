//! `cargo kernelgate review`

use super::Status;
use crate::{
    gate::review::{Decisions, ImportArgs, Listing, ReviewItem, Selection, screen},
    output::stdout,
};
use kernelgate::internal::Reason;
use kernelgate_core::base::{Result, files::decode_any_text};
use std::io::{BufRead, IsTerminal, Write, stdin, stdout};

/// Show each pending golden and baseline against the accepted one, and ask what to do
#[derive(clap::Args)]
pub struct Args {
    /// Show what waits, and ask nothing
    #[arg(long)]
    list: bool,
    /// Like --list, as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    collected: ImportArgs,
    #[command(flatten)]
    selection: Selection,
}

/// The user's answer for one file.
enum Choice {
    Accept(Reason),
    Reject,
    Skip,
}

pub fn run(args: Args) -> Result<Status> {
    let waiting = args.selection.gather(args.collected.from.as_deref(), |_| true)?;
    if args.json {
        stdout::json(&Listing::new(&waiting));
        return Ok(Status::Good);
    }
    let (mut decisions, mut last_reason) = (Decisions::default(), None);
    for (position, one) in waiting.iter().enumerate() {
        stdout::line(format!("[{}/{}] {}\n", position + 1, waiting.len(), screen(one)));
        if args.list {
            continue;
        }
        match choose(one, last_reason.as_ref()) {
            Some(Choice::Accept(reason)) => decisions.accept(one, last_reason.insert(reason)),
            Some(Choice::Reject) => decisions.reject(one)?,
            Some(Choice::Skip) => {}
            None => break,
        }
        stdout::line("");
    }
    decisions.finish(waiting.len()).map(Status::good_if)
}

/// `None` to quit, which the end of the input does too.
fn choose(ReviewItem { item, .. }: &ReviewItem, last_reason: Option<&Reason>) -> Option<Choice> {
    let (acceptable, rejectable) = (item.obstacle.is_none(), item.is_pending());
    let choices = [(acceptable, "[a]ccept, "), (rejectable, "[r]eject, "), (true, "[s]kip or [q]uit? ")];
    let question: String = choices.iter().filter(|(is_allowed, _)| *is_allowed).map(|(_, label)| *label).collect();
    loop {
        match ask(&question)?.to_lowercase().as_str() {
            "a" | "accept" if acceptable => return ask_reason(last_reason).map(Choice::Accept),
            "r" | "reject" if rejectable => return Some(Choice::Reject),
            "s" | "skip" => return Some(Choice::Skip),
            "q" | "quit" => return None,
            _ if stdin().is_terminal() => {}
            // A script that has lost its place would give its next answers to the wrong questions.
            other => {
                stdout::line(format!("`{}` is not on offer, so the review stops here", other.escape_debug()));
                return None;
            }
        }
    }
}

fn ask_reason(last: Option<&Reason>) -> Option<Reason> {
    loop {
        let answer = ask(if last.is_some() { "reason (Enter repeats the last one): " } else { "reason: " })?;
        match (Reason::new(&answer), last) {
            (_, Some(last)) if answer.is_empty() => return Some(last.clone()),
            (Ok(reason), _) => return Some(reason),
            (Err(error), _) => stdout::line(error),
        }
        if !stdin().is_terminal() {
            return None;
        }
    }
}

fn ask(question: &str) -> Option<String> {
    let _ = write!(stdout(), "{question}").and_then(|()| stdout().flush());
    let mut bytes = Vec::new();
    let ended = stdin().lock().read_until(b'\n', &mut bytes).is_err() || bytes.is_empty();
    let answer = decode_any_text(&bytes).trim().to_owned();
    // A terminal has echoed the answer itself.
    if ended || !stdin().is_terminal() {
        stdout::line(&answer);
    }
    (!ended).then_some(answer)
}
