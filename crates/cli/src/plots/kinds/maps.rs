//! Heatmaps of size against batch, and of one size against another.

use super::{batch_title, dtype_tag, places, ramp, saturation, subtitle, sweep_tag};
use crate::plots::{
    Entry, Kind,
    canvas::Canvas,
    chart::{Axis, Cell, Heatmap, Page, number},
    data::{Caveats, Dtype, Plane, PlotData, Quantity, Sweep},
    entry::LazyPlot,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

/// The op, element type and quantity that one heatmap shows.
#[derive(Clone)]
struct Map<'a> {
    data: Arc<PlotData<'a>>,
    dtype: Dtype,
    quantity: Quantity<'a>,
}

pub fn heatmaps<'a>(data: &Arc<PlotData<'a>>) -> Vec<LazyPlot<'a>> {
    let Some(batch_axis) = data.batch_axis else { return Vec::new() };
    let mut lazy_plots = Vec::new();
    for map in Map::all(data) {
        for (position, sweep) in data.sweeps.iter().enumerate() {
            let has_ladder = sweep.points.iter().any(|point| {
                let batches = data.batches(map.dtype, map.quantity, &point.size).into_iter();
                batches.filter_map(|batch| data.value(map.dtype, map.quantity, &point.size, batch)).nth(1).is_some()
            });
            if has_ladder && sweep.points.len() > 1 && !sweep.is_of_batches() {
                let (entry, map) =
                    (map.entry(Kind::Heatmap, sweep_tag(position), [&sweep.axes, batch_axis]), map.clone());
                lazy_plots.push(LazyPlot::new(entry, move |entry| {
                    map.heatmap(entry, &map.data.sweeps[position], batch_axis)
                }));
            }
        }
    }
    lazy_plots
}

pub fn planes<'a>(data: &Arc<PlotData<'a>>) -> Vec<LazyPlot<'a>> {
    let mut lazy_plots = Vec::new();
    for map in Map::all(data) {
        for (position, plane) in data.planes.iter().enumerate() {
            if plane.sizes.iter().any(|(size, _)| data.saturated(map.dtype, map.quantity, size).is_some()) {
                let sides = plane.sides.each_ref().map(|(name, _)| name.as_str());
                let (entry, map) = (map.entry(Kind::Plane, &plane.held, sides), map.clone());
                lazy_plots.push(LazyPlot::new(entry, move |entry| map.plane(entry, &map.data.planes[position])));
            }
        }
    }
    lazy_plots
}

impl<'a> Map<'a> {
    fn all(data: &Arc<PlotData<'a>>) -> impl Iterator<Item = Self> {
        data.arm_series.keys().flat_map(move |&dtype| {
            let quantities = data.speedups(dtype).into_iter().chain(data.throughput(dtype));
            quantities.map(move |quantity| Self { data: data.clone(), dtype, quantity })
        })
    }

    fn entry(&self, kind: Kind, slice: &str, [across, up]: [&str; 2]) -> Entry {
        let Self { data, dtype, quantity } = self;
        let title = format!("{}: {} by {up} and {across}", data.name(*dtype), data.phrase(*quantity));
        let title = if kind == Kind::Plane && !slice.is_empty() { format!("{title}, at {slice}") } else { title };
        let alt = format!("{title}. {} in colour, with {across} across and {up} upwards.", quantity.title());
        let name = if kind == Kind::Plane { "plane" } else { "heatmap" };
        Entry::new(kind, Some(data.op), &[&data.stem, name, &dtype_tag(*dtype), &quantity.tag(), slice], title, alt)
    }

    fn heatmap(&self, entry: &Entry, sweep: &Sweep, batch_axis: &str) -> Canvas {
        let Self { data, dtype, quantity } = self;
        let (mut found, mut batches) = (Vec::new(), BTreeSet::new());
        for (column, point) in sweep.points.iter().enumerate() {
            let undefined = data.undefined.get(dtype).and_then(|sizes| sizes.get(&point.size));
            found.extend(undefined.into_iter().flatten().map(|&batch| (column, batch, Cell::Undefined)));
            for batch in data.batches(*dtype, *quantity, &point.size) {
                let value = data.value(*dtype, *quantity, &point.size, batch);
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
        let Self { data, dtype, quantity } = self;
        let (mut cells, mut batches) = (BTreeMap::new(), Vec::new());
        for (size, place) in &plane.sizes {
            let is_undefined = data.undefined.get(dtype).is_some_and(|sizes| sizes.contains_key(size));
            if let Some(value) = data.saturated(*dtype, *quantity, size) {
                cells.insert(*place, Cell::Value(value.amount));
                batches.push(value.batch);
            } else if is_undefined && data.batches(*dtype, *quantity, size).is_empty() {
                cells.insert(*place, Cell::Undefined);
            }
        }
        let axes =
            plane.sides.each_ref().map(|(name, sizes)| Axis::places(format!("Size ({name})"), number::sizes(sizes)));
        self.draw(entry, &saturation(data, &batches), axes, cells)
    }

    fn draw(&self, entry: &Entry, setting: &str, [x, y]: [Axis; 2], cells: BTreeMap<[usize; 2], Cell>) -> Canvas {
        let mut page = Page::new(&entry.title, &subtitle(&[self.data.machine(), setting]));
        page.heatmap(Heatmap { x, y, cells, ramp: ramp(self.quantity), title: self.quantity.title(), is_table: false });
        let mut caveats = Caveats::default();
        self.quantity.arms().into_iter().for_each(|arm| caveats.add(&self.data, self.dtype, arm));
        page.finish(caveats.notes())
    }
}
