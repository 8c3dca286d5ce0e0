//! Figures that can be listed without drawing them.

use super::{
    Entry, Figure, PlotContext,
    data::PlotData,
    entry::LazyPlot,
    kinds::{history, lines, maps, roofline, summary, verdict},
};
use crate::bench::{campaign::row::Row, history::CaseHistory};
use kernelgate::internal::Outcome;
use std::{collections::HashMap, sync::Arc};

/// The figures that some data allows, by id. A large campaign has thousands, so each is drawn only on demand.
#[derive(Default)]
pub struct Catalogue<'a> {
    lazy_plots: Vec<LazyPlot<'a>>,
    positions: HashMap<String, usize>,
}

impl<'a> Catalogue<'a> {
    /// The figures that a campaign's rows allow. Of two rows for one cell and arm, the later stands.
    pub fn new(rows: impl IntoIterator<Item = &'a Row>, context: &PlotContext) -> Self {
        let all_data: Vec<_> = PlotData::all(rows, context).into_iter().map(Arc::new).collect();
        let mut catalogue = Self::default();
        for machine in all_data.chunk_by(|a, b| a.device == b.device) {
            let is_first = machine[0].device == all_data[0].device;
            let place = if is_first { "" } else { machine[0].device.unwrap_or("no-gpu") };
            catalogue.add(summary::lazy_plots(machine, place));
            catalogue.add(roofline::lazy_plots(machine, place, context.roofs(machine[0].device)));
            for data in machine {
                catalogue.add(lines::speedups(data).into_iter().chain(lines::throughputs(data)));
                catalogue.add(maps::heatmaps(data).into_iter().chain(maps::planes(data)));
            }
        }
        catalogue
    }

    pub fn add_histories(&mut self, cases: &'a [CaseHistory]) {
        self.add(cases.iter().map(history::lazy_plot));
    }

    pub fn add_verdicts(&mut self, outcomes: &'a [Outcome]) {
        self.add(outcomes.iter().filter_map(|test| verdict::lazy_plot(test.verdict.as_ref()?, test.device.as_deref())));
    }

    fn add(&mut self, lazy_plots: impl IntoIterator<Item = LazyPlot<'a>>) {
        for mut lazy_plot in lazy_plots {
            if self.positions.contains_key(&lazy_plot.entry.id) {
                let mut numbered = (2..).map(|number| format!("{}.{number}", lazy_plot.entry.id));
                lazy_plot.entry.id = numbered.find(|id| !self.positions.contains_key(id)).unwrap_or_default();
            }
            self.positions.insert(lazy_plot.entry.id.clone(), self.lazy_plots.len());
            self.lazy_plots.push(lazy_plot);
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.lazy_plots.iter().map(|lazy_plot| &lazy_plot.entry)
    }

    pub fn draw(&self, id: &str) -> Option<Figure> {
        self.positions.get(id).map(|&position| self.lazy_plots[position].draw())
    }
}
