//! What "size" means along the foot of a figure.

use super::{
    Dtype, PlotData, Quantity, Size, Value,
    plane::{directions, slices},
};
use std::collections::BTreeSet;

/// The most sizes that are each named in full.
const MAX_PLACES: usize = 16;
/// The fewest sizes that make a line worth a figure of its own among scattered ones.
const SHORTEST_LINE: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Along one axis, or several that are equal.
    Ladder,
    /// A few sizes, each as large as the one before on every axis.
    Chain,
    /// A few unrelated sizes, side by side.
    Places,
    /// Many unrelated sizes, each at the product of its axes.
    Scatter,
}

pub struct Stop {
    pub size: Size,
    /// `None` stands for the largest.
    pub batch: Option<usize>,
    pub amount: usize,
    /// Empty on a ladder, where the amount says it all.
    pub name: String,
}

pub struct Sweep {
    pub layout: Layout,
    /// As in `m = n` or `rows × cols`.
    pub axes: String,
    /// The other axes, as in `k=64`.
    pub held: String,
    /// By ascending amount.
    pub stops: Vec<Stop>,
}

impl Sweep {
    /// The main sweep and, if there are any, one of the sizes that neither it nor a plane shows.
    pub(super) fn all(study: &PlotData) -> Vec<Self> {
        let sizes = study.sizes();
        let main = Self::main(study, &sizes);
        let on_planes = study.planes.iter().flat_map(|plane| &plane.sizes).map(|(size, _)| size);
        let shown: BTreeSet<_> = main.stops.iter().map(|stop| &stop.size).chain(on_planes).collect();
        let others: Vec<_> = sizes.difference(&shown).copied().collect();
        let others = (!others.is_empty()).then(|| Self::scattered(study, others));
        [main].into_iter().chain(others).collect()
    }

    fn main(study: &PlotData, sizes: &BTreeSet<&Size>) -> Self {
        let regular = study.regular(sizes);
        let directions = directions(&regular);
        // The longest line, and of those the one at the largest other sizes.
        let lines = directions
            .iter()
            .flat_map(|free| slices(regular.iter().copied(), free).into_values().map(move |line| (free, line)));
        let Some((free, line)) = lines.max_by_key(|(_, line)| line.len()) else {
            return Self::single(study, regular[0]);
        };
        let is_on_plane = !study.planes.is_empty() && line.len() > 1;
        if !(directions.len() == 1 || is_on_plane || sizes.len() > MAX_PLACES && line.len() >= SHORTEST_LINE) {
            return Self::scattered(study, sizes.iter().copied().collect());
        }
        let lies_on_line = |size: &&&Size| {
            (0..size.len()).all(|axis| size[axis] == if free.contains(&axis) { size[free[0]] } else { line[0][axis] })
        };
        let stop = |size: &&Size| Stop { size: size.to_vec(), batch: None, amount: size[free[0]], name: String::new() };
        // A named case has a batch of its own, which would put a kink in the line.
        let candidates = if study.batch_axis.is_some() { regular.clone() } else { sizes.iter().copied().collect() };
        let stops = candidates.iter().filter(lies_on_line).map(stop).collect();
        Self { layout: Layout::Ladder, axes: study.direction_name(free), held: study.held(line[0], free), stops }
    }

    /// With one size, the batch is all that can vary.
    fn single(study: &PlotData, size: &Size) -> Self {
        let batches: BTreeSet<_> = study.rows_at(size).map(|(batch, _)| batch).collect();
        let Some(axis) = study.batch_axis.filter(|_| batches.len() > 1) else {
            return Self::alone(study, size);
        };
        let stop = |batch: usize| Stop { size: size.clone(), batch: Some(batch), amount: batch, name: String::new() };
        let stops = batches.into_iter().map(stop).collect();
        Self { layout: Layout::Ladder, axes: axis.to_owned(), held: study.held(size, &[]), stops }
    }

    /// Equal axes count as one, as on a ladder.
    fn alone(study: &PlotData, size: &Size) -> Self {
        let mut sweep = Self::scattered(study, vec![size]);
        if size.len() > 1 && size.iter().all(|value| *value == size[0]) {
            (sweep.axes, sweep.stops[0].amount) = (study.axes.join(" = "), size[0]);
        }
        sweep
    }

    fn scattered(study: &PlotData, sizes: Vec<&Size>) -> Self {
        // An axis that never moves, such as `mean=0`, is no part of the size.
        let all = study.sizes();
        let moves = |axis: &usize| all.len() == 1 || all.iter().any(|size| size[*axis] != sizes[0][*axis]);
        let free: Vec<_> = (0..study.axes.len()).filter(moves).collect();
        let held = study.held(sizes[0], &free);
        let stop = |size: &Size| {
            let factors = || free.iter().map(|axis| size[*axis]);
            let product = Vec::from_iter(factors().map(|factor| factor.to_string())).join("×");
            let product = if size.is_empty() { "the one shape".to_owned() } else { product };
            let batches = Vec::from_iter(BTreeSet::from_iter(study.rows_at(size).map(|(batch, _)| batch)));
            let name = match (study.cases.get(size), study.batch_axis, &batches[..]) {
                (Some(case), Some(axis), [batch]) => format!("{case}: {product}, {axis}={batch}"),
                (Some(case), ..) => format!("{case}: {product}"),
                (None, ..) => product,
            };
            let amount = factors().fold(1, |amount, factor| factor.max(1).saturating_mul(amount));
            Stop { size: size.clone(), batch: None, amount, name }
        };
        let mut stops: Vec<_> = sizes.into_iter().map(stop).collect();
        stops.sort_by_key(|stop| stop.amount);
        let grows =
            stops.windows(2).all(|pair| pair[0].size.iter().zip(&pair[1].size).all(|(before, after)| before <= after));
        let layout = match stops.len() {
            ..=MAX_PLACES if grows && !stops.iter().any(|stop| study.cases.contains_key(&stop.size)) => Layout::Chain,
            ..=MAX_PLACES => Layout::Places,
            _ => Layout::Scatter,
        };
        let axes = Vec::from_iter(free.iter().map(|axis| study.axes[*axis])).join(" × ");
        Self { layout, axes: if free.is_empty() { "fixed".to_owned() } else { axes }, held, stops }
    }

    pub fn is_of_batches(&self) -> bool {
        self.stops.iter().any(|stop| stop.batch.is_some())
    }
}

impl PlotData<'_> {
    pub fn at_stop(&self, dtype: Dtype, quantity: Quantity, stop: &Stop) -> Option<Value> {
        match stop.batch {
            Some(batch) => self.value(dtype, quantity, &stop.size, batch),
            None => self.saturated(dtype, quantity, &stop.size),
        }
    }
}
