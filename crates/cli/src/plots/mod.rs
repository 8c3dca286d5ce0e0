//! Figures of campaigns, histories and verdicts.
//!
//! Each folder uses only those before it: `canvas` holds marks and writes files, `chart` lays out axes and legends,
//! `data` arranges a campaign's rows, and `kinds` has a file for each kind of figure.

mod canvas;
mod catalogue;
mod chart;
mod context;
mod data;
mod entry;
mod kinds;
#[cfg(test)]
mod tests;

pub use canvas::Format;
pub use catalogue::Catalogue;
pub use context::PlotContext;
pub use data::Rate;
pub use entry::{Entry, Figure, Kind};
pub use kinds::{history::history, verdict::verdict};
