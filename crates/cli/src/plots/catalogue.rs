//! Figures that can be listed without drawing them.

use super::{
    Entry, Figure, PlotContext,
    data::PlotData,
    entry::LazyPlot,
    kinds::{history, lines, maps, roofline, summary, verdict},
};
use crate::bench::{campaign::row::Row, history::CaseHistory};
use kernelgate::internal::store::outcome::Outcome;
use std::{collections::HashMap, sync::Arc};

#[derive(Default)]
pub struct Catalogue<'a> {
    sketches: Vec<LazyPlot<'a>>,
    positions: HashMap<String, usize>,
}

impl<'a> Catalogue<'a> {
    /// The figures that a campaign's rows allow. Of two rows for one cell and arm, the later stands.
    pub fn new(rows: impl IntoIterator<Item = &'a Row>, context: &PlotContext) -> Self {
        let studies: Vec<_> = PlotData::all(rows, context).into_iter().map(Arc::new).collect();
        let mut catalogue = Self::default();
        for machine in studies.chunk_by(|a, b| a.device == b.device) {
            let is_first = machine[0].device == studies[0].device;
            let place = if is_first { "" } else { machine[0].device.unwrap_or("no-gpu") };
            catalogue.add(summary::sketches(machine, place));
            catalogue.add(roofline::sketches(machine, place, context.roofs(machine[0].device)));
            for study in machine {
                catalogue.add(lines::speedups(study).into_iter().chain(lines::throughputs(study)));
                catalogue.add(maps::heatmaps(study).into_iter().chain(maps::planes(study)));
            }
        }
        catalogue
    }

    pub fn add_histories(&mut self, cases: &'a [CaseHistory]) {
        self.add(cases.iter().map(history::sketch));
    }

    pub fn add_verdicts(&mut self, outcomes: &'a [Outcome]) {
        self.add(outcomes.iter().filter_map(|test| verdict::sketch(test.verdict.as_ref()?, test.device.as_deref())));
    }

    fn add(&mut self, sketches: impl IntoIterator<Item = LazyPlot<'a>>) {
        for mut sketch in sketches {
            if self.positions.contains_key(&sketch.entry.id) {
                let mut numbered = (2..).map(|number| format!("{}.{number}", sketch.entry.id));
                sketch.entry.id = numbered.find(|id| !self.positions.contains_key(id)).unwrap_or_default();
            }
            self.positions.insert(sketch.entry.id.clone(), self.sketches.len());
            self.sketches.push(sketch);
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.sketches.iter().map(|sketch| &sketch.entry)
    }

    pub fn draw(&self, id: &str) -> Option<Figure> {
        self.positions.get(id).map(|&position| self.sketches[position].draw())
    }
}
