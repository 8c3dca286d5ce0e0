//! Every op against size, as a table of coloured values.

use super::{part_of, ramp, subtitle};
use crate::plots::{
    Entry, Kind, Rate,
    canvas::Canvas,
    chart::{Axis, Cell, Heatmap, Page, number},
    data::{Caveats, Dtype, PlotData, Quantity, Sweep, Value},
    entry::LazyPlot,
};
use kernelgate_core::{base::text::count, plan::sweep::ArmId};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

/// As many as fit a page, and as many as can be taken in at a glance.
const MAX_ROWS: usize = 40;
const MAX_COLUMNS: usize = 13;

/// The quantity that one summary figure shows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Table {
    OverCpu,
    OverVendor,
    Throughput(Rate),
}

/// One op's row in a summary.
#[derive(Clone)]
struct Line<'a> {
    data: Arc<PlotData<'a>>,
    dtype: Dtype,
    quantity: Quantity<'a>,
}

/// `all_data` is of one device, and `place` tells its ids from another's.
pub fn lazy_plots<'a>(all_data: &[Arc<PlotData<'a>>], place: &str) -> Vec<LazyPlot<'a>> {
    let mut tables = BTreeMap::<_, Vec<_>>::new();
    for (data, &dtype) in all_data.iter().flat_map(|data| data.arm_series.keys().map(move |dtype| (data, dtype))) {
        for quantity in data.speedups(dtype).into_iter().chain(data.throughput(dtype)) {
            let table = match quantity {
                Quantity::Speedup { other: ArmId::Cpu, .. } => Table::OverCpu,
                Quantity::Speedup { other: ArmId::Vendor(_), .. } => Table::OverVendor,
                Quantity::Speedup { .. } => continue,
                Quantity::Throughput(_, rate) => Table::Throughput(rate),
            };
            let line = Line { data: data.clone(), dtype, quantity };
            if line.values().next().is_some() {
                tables.entry(table).or_default().push(line);
            }
        }
    }
    let mut lazy_plots = Vec::new();
    for (table, lines) in tables {
        let (tag, title) = match table {
            Table::OverCpu => ("over cpu", "Speedup over the CPU".to_owned()),
            Table::OverVendor => ("over vendor", "Speedup over vendor libraries".to_owned()),
            Table::Throughput(rate) => (rate.unit(), format!("Throughput in {}", rate.unit())),
        };
        let parts = lines.len().div_ceil(MAX_ROWS);
        for (position, lines) in lines.chunks(lines.len().div_ceil(parts)).map(<[_]>::to_vec).enumerate() {
            let (part, of) = part_of(position, parts);
            let alt = format!("{title}: a table of values with a row for each op and a column for each size.");
            let id = ["summary", tag, place, &part];
            let entry = Entry::new(Kind::Summary, None, &id, format!("{title}, by op and size{of}"), alt);
            lazy_plots.push(LazyPlot::new(entry, move |entry| draw(entry, &lines)));
        }
    }
    lazy_plots
}

impl Line<'_> {
    /// The names of the arms that the table's title does not imply.
    fn arms(&self) -> String {
        let is_speedup = matches!(self.quantity, Quantity::Speedup { .. });
        let names = self.quantity.arms().into_iter().map(|arm| self.data.arm_name(arm));
        Vec::from_iter(names.filter(|name| name != "resident" && !(is_speedup && name == "CPU"))).join(" over ")
    }

    /// By ascending size.
    fn values(&self) -> impl Iterator<Item = (usize, Value)> {
        let points = self.data.sweeps[0].points.iter();
        points.filter_map(|point| Some((point.amount, self.data.at_point(self.dtype, self.quantity, point)?)))
    }
}

fn draw(entry: &Entry, lines: &[Line]) -> Canvas {
    let values: Vec<Vec<_>> = lines.iter().map(|line| line.values().collect()).collect();
    let sizes = BTreeSet::from_iter(values.iter().flatten().map(|(size, _)| *size));
    let columns = |base: usize| Vec::from_iter(BTreeSet::from_iter(sizes.iter().map(|&size| rounded_down(size, base))));
    let base = (0..8).map(|power| 1 << power).find(|&base| columns(base).len() <= MAX_COLUMNS).unwrap_or(256);
    let columns = columns(base);
    let (mut cells, mut caveats, mut inexact) = (BTreeMap::new(), Caveats::default(), BTreeSet::new());
    for (row, (line, values)) in lines.iter().zip(&values).rev().enumerate() {
        line.quantity.arms().into_iter().for_each(|arm| caveats.add(&line.data, line.dtype, arm));
        for (size, value) in values {
            let column = columns.partition_point(|column| column <= size) - 1;
            inexact.extend((columns[column] != *size).then_some(column));
            cells.insert([column, row], Cell::Value(value.amount));
        }
    }
    let hidden = values.iter().flatten().count() - cells.len();

    // Arms that all rows share are named once, and else in each row.
    let arms: Vec<_> = lines.iter().map(Line::arms).collect();
    let is_shared = arms.iter().all(|names| *names == arms[0]);
    let name = |(line, arms): (&Line, &String)| {
        let Sweep { axes, held, .. } = &line.data.sweeps[0];
        subtitle(&[&line.data.name(line.dtype), &axes.replace(' ', ""), held, if is_shared { "" } else { arms }])
    };
    let shared = if is_shared && !arms[0].is_empty() { lines[0].data.phrase(lines[0].quantity) } else { String::new() };
    let has_batch = lines.iter().any(|line| line.data.batch_axis.is_some());
    let batch = if has_batch { "largest batch at each size" } else { "" };

    let heading = |(column, size)| if inexact.contains(&column) { format!("≥{size}") } else { size };
    let x =
        Axis::places("Size (the axis named in each row)", number::sizes(&columns).into_iter().enumerate().map(heading));
    let y = Axis::places("Op (and its size axis)", lines.iter().zip(&arms).rev().map(name));
    let heatmap =
        Heatmap { x, y, cells, ramp: ramp(lines[0].quantity), title: lines[0].quantity.title(), is_table: true };
    let mut page =
        Page::of_width(heatmap.page_width(), &entry.title, &subtitle(&[lines[0].data.machine(), &shared, batch]));
    page.heatmap(heatmap);
    let hidden = if hidden == 0 { String::new() } else { format!("; {} not shown", count(hidden, "smaller size")) };
    let rounding = format!("Under ≥, a cell shows the op's largest size below the next column's{hidden}.");
    page.finish((!inexact.is_empty()).then_some(rounding).into_iter().chain(caveats.notes()))
}

/// To a power of `base`. A base of 1 changes nothing.
fn rounded_down(size: usize, base: usize) -> usize {
    size.checked_ilog(base).map_or(size, |power| base.pow(power))
}
