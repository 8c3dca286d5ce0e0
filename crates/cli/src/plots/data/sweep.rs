//! The sizes along a figure's horizontal axis. A shape may have several axes, so they have to be put in one order.

use super::{
    Dtype, PlotData, Quantity, Size, Value,
    plane::{directions, slices},
};
use std::collections::BTreeSet;

/// The most sizes that are each named in full.
const MAX_PLACES: usize = 16;
/// The fewest sizes that make a line worth a figure of its own among scattered ones.
const SHORTEST_LINE: usize = 4;

/// How the sizes of a sweep relate, which decides whether a line may join them.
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

/// One size on the horizontal axis.
pub struct SweepPoint {
    pub size: Size,
    /// `None` stands for the largest.
    pub batch: Option<usize>,
    pub amount: usize,
    /// Empty on a ladder, where the amount says it all.
    pub name: String,
}

/// A sequence of sizes that one figure plots against.
pub struct Sweep {
    pub layout: Layout,
    /// As in `m = n` or `rows × cols`.
    pub axes: String,
    /// The other axes, as in `k=64`.
    pub held: String,
    /// By ascending amount.
    pub points: Vec<SweepPoint>,
}

impl Sweep {
    /// The main sweep and, if there are any, one of the sizes that neither it nor a plane shows.
    pub(super) fn all(data: &PlotData) -> Vec<Self> {
        let sizes = data.sizes();
        let main = Self::main(data, &sizes);
        let on_planes = data.planes.iter().flat_map(|plane| &plane.sizes).map(|(size, _)| size);
        let shown: BTreeSet<_> = main.points.iter().map(|point| &point.size).chain(on_planes).collect();
        let others: Vec<_> = sizes.difference(&shown).copied().collect();
        let others = (!others.is_empty()).then(|| Self::scattered(data, others));
        [main].into_iter().chain(others).collect()
    }

    fn main(data: &PlotData, sizes: &BTreeSet<&Size>) -> Self {
        let regular = data.regular(sizes);
        let directions = directions(&regular);
        // The longest line, and of those the one at the largest other sizes.
        let lines = directions
            .iter()
            .flat_map(|free| slices(regular.iter().copied(), free).into_values().map(move |line| (free, line)));
        let Some((free, line)) = lines.max_by_key(|(_, line)| line.len()) else {
            return Self::single(data, regular[0]);
        };
        let is_on_plane = !data.planes.is_empty() && line.len() > 1;
        if !(directions.len() == 1 || is_on_plane || sizes.len() > MAX_PLACES && line.len() >= SHORTEST_LINE) {
            return Self::scattered(data, sizes.iter().copied().collect());
        }
        let lies_on_line = |size: &&&Size| {
            (0..size.len()).all(|axis| size[axis] == if free.contains(&axis) { size[free[0]] } else { line[0][axis] })
        };
        let point =
            |size: &&Size| SweepPoint { size: size.to_vec(), batch: None, amount: size[free[0]], name: String::new() };
        // A named case has a batch of its own, which would put a kink in the line.
        let candidates = if data.batch_axis.is_some() { regular.clone() } else { sizes.iter().copied().collect() };
        let points = candidates.iter().filter(lies_on_line).map(point).collect();
        Self { layout: Layout::Ladder, axes: data.direction_name(free), held: data.held(line[0], free), points }
    }

    /// With one size, the batch is all that can vary.
    fn single(data: &PlotData, size: &Size) -> Self {
        let batches: BTreeSet<_> = data.rows_at(size).map(|(batch, _)| batch).collect();
        let Some(axis) = data.batch_axis.filter(|_| batches.len() > 1) else {
            return Self::alone(data, size);
        };
        let point =
            |batch: usize| SweepPoint { size: size.clone(), batch: Some(batch), amount: batch, name: String::new() };
        let points = batches.into_iter().map(point).collect();
        Self { layout: Layout::Ladder, axes: axis.to_owned(), held: data.held(size, &[]), points }
    }

    /// Equal axes count as one, as on a ladder.
    fn alone(data: &PlotData, size: &Size) -> Self {
        let mut sweep = Self::scattered(data, vec![size]);
        if size.len() > 1 && size.iter().all(|value| *value == size[0]) {
            (sweep.axes, sweep.points[0].amount) = (data.axes.join(" = "), size[0]);
        }
        sweep
    }

    fn scattered(data: &PlotData, sizes: Vec<&Size>) -> Self {
        // An axis that never moves, such as `mean=0`, is no part of the size.
        let all = data.sizes();
        let moves = |axis: &usize| all.len() == 1 || all.iter().any(|size| size[*axis] != sizes[0][*axis]);
        let free: Vec<_> = (0..data.axes.len()).filter(moves).collect();
        let held = data.held(sizes[0], &free);
        let point = |size: &Size| {
            let factors = || free.iter().map(|axis| size[*axis]);
            let product = Vec::from_iter(factors().map(|factor| factor.to_string())).join("×");
            let product = if size.is_empty() { "the one shape".to_owned() } else { product };
            let batches = Vec::from_iter(BTreeSet::from_iter(data.rows_at(size).map(|(batch, _)| batch)));
            let name = match (data.cases.get(size), data.batch_axis, &batches[..]) {
                (Some(case), Some(axis), [batch]) => format!("{case}: {product}, {axis}={batch}"),
                (Some(case), ..) => format!("{case}: {product}"),
                (None, ..) => product,
            };
            let amount = factors().fold(1, |amount, factor| factor.max(1).saturating_mul(amount));
            SweepPoint { size: size.clone(), batch: None, amount, name }
        };
        let mut points: Vec<_> = sizes.into_iter().map(point).collect();
        points.sort_by_key(|point| point.amount);
        let grows =
            points.windows(2).all(|pair| pair[0].size.iter().zip(&pair[1].size).all(|(before, after)| before <= after));
        let layout = match points.len() {
            ..=MAX_PLACES if grows && !points.iter().any(|point| data.cases.contains_key(&point.size)) => Layout::Chain,
            ..=MAX_PLACES => Layout::Places,
            _ => Layout::Scatter,
        };
        let axes = Vec::from_iter(free.iter().map(|axis| data.axes[*axis])).join(" × ");
        Self { layout, axes: if free.is_empty() { "fixed".to_owned() } else { axes }, held, points }
    }

    pub fn is_of_batches(&self) -> bool {
        self.points.iter().any(|point| point.batch.is_some())
    }
}

impl PlotData<'_> {
    pub fn at_point(&self, dtype: Dtype, quantity: Quantity, point: &SweepPoint) -> Option<Value> {
        match point.batch {
            Some(batch) => self.value(dtype, quantity, &point.size, batch),
            None => self.saturated(dtype, quantity, &point.size),
        }
    }
}
