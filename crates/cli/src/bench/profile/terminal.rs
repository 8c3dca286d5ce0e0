//! Profiles laid out for the terminal.

use super::{
    folder::TRACE_ENDING,
    record::Profile,
    view::{self, ProfileView},
};
use crate::output::{escape::one_line, table::TextTable};
use kernelgate_core::base::text::{count, indent, wrap};
use std::path::Path;

/// One profile, and an empty line.
pub fn page(profile: &Profile) -> String {
    let ProfileView { title, mut facts, tables } = ProfileView::of(profile);
    facts.extend(
        profile.files.iter().map(|name| (if name.ends_with(TRACE_ENDING) { "trace" } else { "report" }, name.clone())),
    );
    let width = facts.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
    let fact = |(label, text): &(&str, String)| {
        let lines: Vec<_> = text.lines().map(|line| wrap(&one_line(line))).collect();
        format!("{label:width$}  {}", lines.join("\n").replace('\n', &format!("\n{:width$}  ", "")))
    };
    let facts = (!facts.is_empty()).then(|| facts.iter().map(fact).collect::<Vec<_>>().join("\n"));
    let blocks: Vec<_> = facts.into_iter().chain(tables.iter().map(TextTable::terminal)).collect();
    format!("{}\n\n{}\n", one_line(&title), indent(&blocks.join("\n\n"), 2))
}

/// What follows the last page.
pub fn closing(profiles: &[Profile], folder: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let folder = folder.strip_prefix(here).unwrap_or(folder).to_string_lossy();
    let mut text = if profiles.len() > 1 { view::overview(profiles).terminal() + "\n\n" } else { String::new() };
    text += &format!("kept {} in {}", count(profiles.len(), "profile"), one_line(&folder));
    if profiles.iter().any(|profile| profile.breakdown.is_some()) {
        text += "\nnext: open a trace at ui.perfetto.dev";
    }
    text
}
