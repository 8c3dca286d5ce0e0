//! Heatmaps of size against batch, and of one size against another.

use super::{batch_title, dtype_tag, places, ramp, saturation, subtitle, sweep_tag};
use crate::plots::{
    Entry, Kind,
    canvas::Canvas,
    chart::{Axis, Cell, Heat, Page, number},
    data::{Caveats, Dtype, Plane, PlotData, Quantity, Sweep},
    entry::LazyPlot,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

#[derive(Clone)]
struct Map<'a> {
    study: Arc<PlotData<'a>>,
    dtype: Dtype,
    quantity: Quantity<'a>,
}

pub fn heatmaps<'a>(study: &Arc<PlotData<'a>>) -> Vec<LazyPlot<'a>> {
    let Some(batch_axis) = study.batch_axis else { return Vec::new() };
    let mut sketches = Vec::new();
    for map in Map::all(study) {
        for (position, sweep) in study.sweeps.iter().enumerate() {
            let has_ladder = sweep.stops.iter().any(|stop| {
                let batches = study.batches(map.dtype, map.quantity, &stop.size).into_iter();
                batches.filter_map(|batch| study.value(map.dtype, map.quantity, &stop.size, batch)).nth(1).is_some()
            });
            if has_ladder && sweep.stops.len() > 1 && !sweep.is_of_batches() {
                let (entry, map) =
                    (map.entry(Kind::Heatmap, sweep_tag(position), [&sweep.axes, batch_axis]), map.clone());
                sketches.push(LazyPlot::new(entry, move |entry| {
                    map.heatmap(entry, &map.study.sweeps[position], batch_axis)
                }));
            }
        }
    }
    sketches
}

pub fn planes<'a>(study: &Arc<PlotData<'a>>) -> Vec<LazyPlot<'a>> {
    let mut sketches = Vec::new();
    for map in Map::all(study) {
        for (position, plane) in study.planes.iter().enumerate() {
            if plane.sizes.iter().any(|(size, _)| study.saturated(map.dtype, map.quantity, size).is_some()) {
                let sides = plane.sides.each_ref().map(|(name, _)| name.as_str());
                let (entry, map) = (map.entry(Kind::Plane, &plane.held, sides), map.clone());
                sketches.push(LazyPlot::new(entry, move |entry| map.plane(entry, &map.study.planes[position])));
            }
        }
    }
    sketches
}

impl<'a> Map<'a> {
    fn all(study: &Arc<PlotData<'a>>) -> impl Iterator<Item = Self> {
        study.tracks.keys().flat_map(move |&dtype| {
            let quantities = study.speedups(dtype).into_iter().chain(study.throughput(dtype));
            quantities.map(move |quantity| Self { study: study.clone(), dtype, quantity })
        })
    }

    fn entry(&self, kind: Kind, slice: &str, [across, up]: [&str; 2]) -> Entry {
        let Self { study, dtype, quantity } = self;
        let title = format!("{}: {} by {up} and {across}", study.name(*dtype), study.phrase(*quantity));
        let title = if kind == Kind::Plane && !slice.is_empty() { format!("{title}, at {slice}") } else { title };
        let alt = format!("{title}. {} in colour, with {across} across and {up} upwards.", quantity.title());
        let name = if kind == Kind::Plane { "plane" } else { "heatmap" };
        Entry::new(kind, Some(study.op), &[&study.stem, name, &dtype_tag(*dtype), &quantity.tag(), slice], title, alt)
    }

    fn heatmap(&self, entry: &Entry, sweep: &Sweep, batch_axis: &str) -> Canvas {
        let Self { study, dtype, quantity } = self;
        let (mut found, mut batches) = (Vec::new(), BTreeSet::new());
        for (column, stop) in sweep.stops.iter().enumerate() {
            let undefined = study.undefined.get(dtype).and_then(|sizes| sizes.get(&stop.size));
            found.extend(undefined.into_iter().flatten().map(|&batch| (column, batch, Cell::Undefined)));
            for batch in study.batches(*dtype, *quantity, &stop.size) {
                let value = study.value(*dtype, *quantity, &stop.size, batch);
                found.extend(value.map(|value| (column, batch, Cell::Value(value.amount))));
                batches.insert(batch);
            }
        }
        let batches = Vec::from_iter(batches);
        let place = |(column, batch, cell)| Some(([column, batches.binary_search(&batch).ok()?], cell));
        let axes = [places(sweep), Axis::places(batch_title(batch_axis), number::sizes(&batches))];
        self.draw(entry, &sweep.held, axes, found.into_iter().filter_map(place).collect())
    }

    fn plane(&self, entry: &Entry, plane: &Plane) -> Canvas {
        let Self { study, dtype, quantity } = self;
        let (mut cells, mut batches) = (BTreeMap::new(), Vec::new());
        for (size, place) in &plane.sizes {
            let is_undefined = study.undefined.get(dtype).is_some_and(|sizes| sizes.contains_key(size));
            if let Some(value) = study.saturated(*dtype, *quantity, size) {
                cells.insert(*place, Cell::Value(value.amount));
                batches.push(value.batch);
            } else if is_undefined && study.batches(*dtype, *quantity, size).is_empty() {
                cells.insert(*place, Cell::Undefined);
            }
        }
        let axes =
            plane.sides.each_ref().map(|(name, sizes)| Axis::places(format!("Size ({name})"), number::sizes(sizes)));
        self.draw(entry, &saturation(study, &batches), axes, cells)
    }

    fn draw(&self, entry: &Entry, setting: &str, [x, y]: [Axis; 2], cells: BTreeMap<[usize; 2], Cell>) -> Canvas {
        let mut page = Page::new(&entry.title, &subtitle(&[self.study.machine(), setting]));
        page.heat(Heat { x, y, cells, ramp: ramp(self.quantity), title: self.quantity.title(), is_table: false });
        let mut caveats = Caveats::default();
        self.quantity.arms().into_iter().for_each(|arm| caveats.add(&self.study, self.dtype, arm));
        page.finish(caveats.notes())
    }
}
