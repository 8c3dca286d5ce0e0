//! What `review`, `accept` and `reject` share: the items that wait, across packages, and the decisions on them.

mod import;
mod screen;

pub use screen::{Listing, headline, screen};

use crate::{
    output::stdout,
    project::workspace::{Member, Packages, Workspace},
};
use kernelgate::internal::{Item, Reason, Review, Store};
use kernelgate_core::base::{
    Error, Result,
    text::{indent, list},
};
use std::path::{Path, PathBuf};

/// The options that choose among the files that wait for review.
#[derive(Debug, clap::Args)]
pub struct Selection {
    /// Only tests whose names contain one of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    #[command(flatten)]
    pub packages: Packages,
}

/// The option that imports the pending files of a run on another machine.
#[derive(Debug, clap::Args)]
pub struct ImportArgs {
    /// First bring in the pending files under this folder, as collected on another machine
    #[arg(long, value_name = "DIR")]
    pub from: Option<PathBuf>,
}

/// A file that waits for review, and the package that it belongs to.
#[derive(Debug)]
pub struct ReviewItem {
    pub member: Member,
    pub item: Item,
    /// Its path from the workspace's root.
    pub file: String,
}

impl Selection {
    /// The items that `eligible` and the filters let through. Each filter must match one.
    pub fn gather(&self, from: Option<&Path>, eligible: impl Fn(&Item) -> bool) -> Result<Vec<ReviewItem>> {
        // An unset variable in a script must not accept everything.
        if self.filters.iter().any(|filter| filter.trim().is_empty()) {
            return Err(Error::usage("a filter is blank").next("give part of a test's name, or no filter for all"));
        }
        let workspace = Workspace::current()?;
        let members = workspace.select(&self.packages.packages)?;
        from.map(|folder| import::import_pending(folder, &members)).transpose()?;
        let mut waiting = Vec::new();
        for member in members {
            for item in Store::new(&member.package).to_review()?.into_iter().filter(&eligible) {
                let file = item.path.strip_prefix(&workspace.root).unwrap_or(&item.path).display().to_string();
                waiting.push(ReviewItem { member: member.clone(), item, file });
            }
        }
        let matches = |waiting: &ReviewItem, filter: &String| waiting.item.test.contains(filter);
        if let Some(filter) = self.filters.iter().find(|filter| !waiting.iter().any(|it| matches(it, filter))) {
            let mut tests: Vec<_> = waiting.iter().map(|waiting| &waiting.item.test).collect();
            tests.dedup();
            let next = match tests.is_empty() {
                true => "run the tests: one that differs from its stored file leaves a pending one".to_owned(),
                false => format!("choose from {}", list(tests, 10)),
            };
            return Err(Error::usage(format!("nothing that waits for review matches `{filter}`")).next(next));
        }
        waiting.retain(|it| self.filters.is_empty() || self.filters.iter().any(|filter| matches(it, filter)));
        Ok(waiting)
    }
}

/// Accepts and rejects files, printing each decision and counting them.
#[derive(Debug, Default)]
pub struct Decisions {
    reviews: Vec<(String, Review)>,
    accepted: usize,
    rejected: usize,
    refused: usize,
}

impl Decisions {
    pub fn accept(&mut self, waiting: &ReviewItem, reason: &Reason) {
        match self.review(waiting).accept(&waiting.item, reason) {
            Ok(()) => {
                self.accepted += 1;
                stdout::line(format!("accepted {}", headline(&waiting.item)));
            }
            Err(error) => {
                self.refused += 1;
                stdout::line(format!("refused {}\n{}", headline(&waiting.item), indent(&error.to_string(), 2)));
            }
        }
    }

    pub fn reject(&mut self, waiting: &ReviewItem) -> Result<()> {
        self.review(waiting).reject(&waiting.item)?;
        self.rejected += 1;
        stdout::line(format!("rejected {}", headline(&waiting.item)));
        Ok(())
    }

    /// Prints what became of the `total` items, and returns whether every decision could be carried out.
    pub fn finish(self, total: usize) -> Result<bool> {
        self.reviews.into_iter().try_for_each(|(_, review)| review.finish())?;
        let left = total - self.accepted - self.rejected - self.refused;
        let counts =
            [(self.accepted, "accepted"), (self.rejected, "rejected"), (self.refused, "refused"), (left, "left")];
        let counts: Vec<_> = counts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}")).collect();
        stdout::line(if total == 0 { "nothing waits for review".to_owned() } else { counts.join(", ") });
        Ok(self.refused == 0)
    }

    fn review(&mut self, waiting: &ReviewItem) -> &mut Review {
        let Member { name, package, .. } = &waiting.member;
        let position = self.reviews.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            self.reviews.push((name.clone(), Store::new(package).review()));
            self.reviews.len() - 1
        });
        &mut self.reviews[position].1
    }
}
