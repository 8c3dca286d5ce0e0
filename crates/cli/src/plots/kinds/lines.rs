//! Speedup and throughput against size.

use super::{GUIDE, dtype_tag, places, saturation, size_title, subtitle, sweep_tag};
use crate::plots::{
    Entry, Kind,
    canvas::{Canvas, Role},
    chart::{Axis, DataPoint, Page, Series, Style, Swatch, extent},
    data::{Caveats, Dtype, Layout, PlotData, Quantity, Sweep, natural},
    entry::LazyPlot,
};
use kernelgate_core::{
    base::text,
    plan::{ElementType, sweep::ArmId},
};
use std::{collections::BTreeSet, mem::discriminant, sync::Arc};

/// One line of a figure, before its values are looked up.
struct Line<'a> {
    name: String,
    /// The number of its style, if it has one of its own.
    usual: Option<usize>,
    dtype: Dtype,
    quantity: Quantity<'a>,
}

pub fn speedups<'a>(data: &Arc<PlotData<'a>>) -> Vec<LazyPlot<'a>> {
    let mut quantities: Vec<_> = data.arm_series.keys().flat_map(|dtype| data.speedups(*dtype)).collect();
    // Whether the GPU pays for its transfers is a question of its own.
    quantities.push(Quantity::Speedup { ours: &ArmId::HostFed, other: &ArmId::Cpu });
    let mut seen = BTreeSet::new();
    quantities.retain(|quantity| seen.insert(*quantity));
    let usual = |dtype: Dtype| {
        use ElementType::*;
        [F32, F64, F16, Bf16].iter().position(|common| *common == dtype.unwrap_or(F32))
    };
    let mut lazy_plots = Vec::new();
    for (quantity, sweep) in quantities.into_iter().flat_map(|it| (0..data.sweeps.len()).map(move |sweep| (it, sweep)))
    {
        let line = |&dtype: &Dtype| {
            let name = dtype.map_or(data.op.to_owned(), |dtype| dtype.to_string());
            Line { name, usual: usual(dtype), dtype, quantity }
        };
        let title = format!("{}: {}", data.name(None), data.phrase(quantity));
        let id = [&data.stem, "speedup", &quantity.tag(), sweep_tag(sweep)];
        lazy_plots.extend(lazy_plot(
            data,
            Kind::Speedup,
            &id,
            title,
            sweep,
            data.arm_series.keys().map(line).collect(),
        ));
    }
    lazy_plots
}

pub fn throughputs<'a>(data: &Arc<PlotData<'a>>) -> Vec<LazyPlot<'a>> {
    let usual = |arm: &ArmId| match arm {
        ArmId::Resident => Some(0),
        ArmId::HostFed => Some(4),
        ArmId::Graph => Some(5),
        ArmId::Cpu => Some(6),
        ArmId::Vendor(_) => Some(2),
        ArmId::Variant(_) => None,
    };
    let mut lazy_plots = Vec::new();
    for (&dtype, arms) in &data.arm_series {
        let mut arms: Vec<_> = arms.keys().copied().collect();
        arms.chunk_by_mut(|a, b| discriminant(*a) == discriminant(*b))
            .for_each(|alike| alike.sort_by_key(|arm| natural(&arm.to_string())));
        for sweep in 0..data.sweeps.len() {
            let line = |&arm: &&'a ArmId| Line {
                name: data.arm_name(arm),
                usual: usual(arm),
                dtype,
                quantity: Quantity::Throughput(arm, data.rate),
            };
            let title = format!("{}: throughput", data.name(dtype));
            let id = [&data.stem, "throughput", &dtype_tag(dtype), sweep_tag(sweep)];
            lazy_plots.extend(lazy_plot(data, Kind::Throughput, &id, title, sweep, arms.iter().map(line).collect()));
        }
    }
    lazy_plots
}

/// `None` if no line has a value.
fn lazy_plot<'a>(
    data: &Arc<PlotData<'a>>,
    kind: Kind,
    id: &[&str],
    title: String,
    sweep: usize,
    lines: Vec<Line<'a>>,
) -> Option<LazyPlot<'a>> {
    let Sweep { axes, points, .. } = &data.sweeps[sweep];
    let has_value = |line: &&Line| points.iter().any(|point| data.at_point(line.dtype, line.quantity, point).is_some());
    let shown: Vec<_> = lines.iter().filter(has_value).collect();
    let names = text::list(shown.iter().map(|line| &line.name), 8);
    let alt = format!("{title}. {} against {axes} for {names}, with 2σ bands.", shown.first()?.quantity.title());
    let title = if sweep == 0 { title } else { format!("{title}, other shapes") };
    let (entry, data) = (Entry::new(kind, Some(data.op), id, title, alt), data.clone());
    Some(LazyPlot::new(entry, move |entry| draw(entry, &data, &data.sweeps[sweep], &lines)))
}

fn draw(entry: &Entry, data: &PlotData, sweep: &Sweep, lines: &[Line]) -> Canvas {
    let styles = Style::assign(&Vec::from_iter(lines.iter().map(|line| line.usual)));
    let (x, positions) = size_axis(sweep);
    let (mut all, mut batches, mut caveats) = (Vec::new(), Vec::new(), Caveats::default());
    for (line, style) in lines.iter().zip(styles) {
        line.quantity.arms().into_iter().for_each(|arm| caveats.add(data, line.dtype, arm));
        let runs = runs(data, sweep, &positions, line, &mut batches);
        let style = if matches!(line.quantity, Quantity::Throughput(ArmId::Graph, _)) { style.ring() } else { style };
        all.push(Series { name: line.name.clone(), style, runs });
    }
    let zeros = drop_zeros(&mut all);
    all.retain(|series| !series.runs.is_empty());
    let saturation = if sweep.is_of_batches() { String::new() } else { saturation(data, &batches) };
    let mut page = Page::new(&entry.title, &subtitle(&[data.machine(), &sweep.held, &saturation]));
    let (title, reach) = (lines[0].quantity.title(), all.iter().flat_map(Series::reach));
    let mut keys: Vec<_> = all.iter().map(Series::key).collect();
    let frame = if entry.kind == Kind::Speedup {
        let frame = page.plot(x, Axis::around(title, extent(reach.chain([1.0]))));
        page.canvas.line(Role::Guide, frame.level(1.0), GUIDE);
        keys.push((Swatch::Line(GUIDE), "parity (1×)".to_owned()));
        frame
    } else {
        page.plot(x, Axis::amounts(title, extent(reach)))
    };
    page.series(&frame, &all);
    page.legend(&keys);
    let spread = if all.iter().flat_map(|series| &series.runs).any(|run| run.len() > 1) { "Bands" } else { "Bars" };
    let bands = format!("Medians. {spread} reach 2σ of one sample each way.");
    let zeros = (zeros > 0).then(|| format!("Off the log scale: {} of zero.", text::count(zeros, "value")));
    page.finish([bands].into_iter().chain(zeros).chain(caveats.notes()))
}

/// The axis of sizes, and where each stop lies on it.
fn size_axis(sweep: &Sweep) -> (Axis, Vec<f64>) {
    let amounts: Vec<_> = sweep.points.iter().map(|point| point.amount).collect();
    let axis = Axis::sizes(size_title(sweep), &Vec::from_iter(BTreeSet::from_iter(amounts.iter().copied())));
    // No log scale holds a size of zero, and a linear one would crowd the small sizes.
    let has_zero = sweep.layout == Layout::Ladder && amounts[0] == 0;
    match matches!(sweep.layout, Layout::Chain | Layout::Places) || has_zero {
        true => (places(sweep), (0..amounts.len()).map(|place| place as f64).collect()),
        false => (axis, amounts.into_iter().map(|amount| amount as f64).collect()),
    }
}

/// Where the other values need a log scale. Returns how many there were.
fn drop_zeros(all: &mut [Series]) -> usize {
    if !Axis::needs_log(extent(all.iter().flat_map(Series::reach).filter(|value| *value > 0.0))) {
        return 0;
    }
    let zeros = all.iter().flat_map(|series| series.runs.concat()).filter(|dot| dot.y == 0.0).count();
    for series in all {
        let runs = series.runs.iter().flat_map(|run| run.split(|dot| dot.y == 0.0));
        series.runs = runs.filter(|run| !run.is_empty()).map(<[_]>::to_vec).collect();
    }
    zeros
}

/// A line breaks where a row gave no value, and passes over a size that it was never run at.
fn runs(
    data: &PlotData,
    sweep: &Sweep,
    positions: &[f64],
    line: &Line,
    batches: &mut Vec<usize>,
) -> Vec<Vec<DataPoint>> {
    let mut runs = vec![Vec::new()];
    for (point, &x) in sweep.points.iter().zip(positions) {
        let value = data.at_point(line.dtype, line.quantity, point);
        let was_tried = || {
            let tried = data.batches(line.dtype, line.quantity, &point.size);
            tried.into_iter().any(|batch| point.batch.is_none_or(|wanted| wanted == batch))
        };
        if matches!(sweep.layout, Layout::Places | Layout::Scatter) || value.is_none() && was_tried() {
            runs.push(Vec::new());
        }
        if let Some((value, run)) = value.zip(runs.last_mut()) {
            run.push(DataPoint { x, y: value.amount, sigma: value.sigma });
            batches.push(value.batch);
        }
    }
    runs.retain(|run| !run.is_empty());
    runs
}
