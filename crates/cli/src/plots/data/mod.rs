//! A campaign's rows, arranged by what one figure can hold.

mod caveats;
mod plane;
mod quantity;
mod rate;
mod sweep;

pub use caveats::Caveats;
pub use plane::Plane;
pub use quantity::{Quantity, Value, trusted};
pub use rate::Rate;
pub use sweep::{Layout, Sweep};

use super::{PlotContext, entry::slug};
use crate::bench::campaign::row::Row;
use kernelgate_core::{
    base::Digest,
    plan::{ElementType, OpId, Shape, shape::AxisValue, sweep::ArmId},
};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// An op's element type, where it has one.
pub type Dtype = Option<ElementType>;
/// A value for each of an op's size axes.
pub type Size = Vec<usize>;
/// The rows of one element type and arm, by size and batch. An op with no batch axis has a batch of 1.
pub type ArmSeries<'a> = BTreeMap<Size, BTreeMap<usize, &'a Row>>;

/// One op on one device, with one value for each axis of choices.
#[derive(Default)]
pub struct PlotData<'a> {
    pub package: &'a str,
    pub device: Option<&'a str>,
    pub op: &'a str,
    /// Whether another package has an op of this name.
    has_namesake: bool,
    choices: Shape,
    /// Starts the ids of its figures.
    pub stem: String,
    /// The axes of sizes, less the batch.
    pub axes: Vec<&'a str>,
    pub batch_axis: Option<&'a str>,
    pub arm_series: BTreeMap<Dtype, BTreeMap<&'a ArmId, ArmSeries<'a>>>,
    /// The sizes that ran only as named cases.
    pub cases: BTreeMap<Size, &'a str>,
    /// By size, the batches that the op's constraints leave out.
    pub undefined: BTreeMap<Dtype, BTreeMap<Size, BTreeSet<usize>>>,
    pub rate: Rate,
    /// The main one first. Never empty.
    pub sweeps: Vec<Sweep>,
    pub planes: Vec<Plane>,
    /// The warnings that apply to the whole campaign.
    caveats: Vec<String>,
}

/// A package, an op's name, and the sorted axes, each with its choice if it is one.
type Subject<'a> = (&'a str, &'a str, Vec<(&'a str, Option<&'a str>)>);

fn subject<'a>(package: &'a str, op: &'a OpId, shape: &'a Shape) -> Subject<'a> {
    let choice =
        |value: &'a AxisValue| if let AxisValue::Choice(choice) = value { Some(choice.as_str()) } else { None };
    let mut axes: Vec<_> = shape.axes.iter().map(|(name, value)| (name.as_str(), choice(value))).collect();
    axes.sort_unstable();
    (package, &op.name, axes)
}

/// A key that puts `tile8` before `tile16`.
pub fn natural(name: &str) -> Vec<(usize, Vec<u8>)> {
    let pieces = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    pieces.map(|piece| (if piece[0].is_ascii_digit() { piece.len() } else { usize::MAX }, piece.to_vec())).collect()
}

impl<'a> PlotData<'a> {
    /// By device, in the order of their first rows, and then by name.
    pub fn all(rows: impl IntoIterator<Item = &'a Row>, context: &PlotContext) -> Vec<Self> {
        let (mut all_data, mut positions) = (Vec::<Self>::new(), HashMap::<Subject, Vec<usize>>::new());
        let (mut stems, mut devices) = (HashSet::new(), Vec::new());
        for row in rows {
            let of_subject = positions.entry(subject(&row.package, &row.op, &row.shape)).or_default();
            let found = of_subject.iter().copied().find(|&at| all_data[at].device == row.device.as_deref());
            let position = found.unwrap_or_else(|| {
                of_subject.push(all_data.len());
                all_data.push(Self::start(row, &mut stems));
                devices.extend(Some(row.device.as_deref()).filter(|device| !devices.contains(device)));
                all_data.len() - 1
            });
            all_data[position].add(row);
        }
        for (package, case) in &context.undefined {
            for &position in positions.get(&subject(package, &case.op, &case.shape)).into_iter().flatten() {
                let (size, batch) = all_data[position].split(&case.shape);
                all_data[position].undefined.entry(case.op.dtype).or_default().entry(size).or_default().insert(batch);
            }
        }
        let mut packages = HashMap::<_, HashSet<_>>::new();
        all_data.iter().for_each(|data| _ = packages.entry(data.op).or_default().insert(data.package));
        for data in &mut all_data {
            let mut cases = std::mem::take(&mut data.cases);
            cases.retain(|size, _| data.rows_at(size).all(|(_, row)| row.case.is_some()));
            data.cases = cases;
            data.has_namesake = packages[data.op].len() > 1;
            data.rate = Rate::choose(data, context.rate);
            data.caveats.clone_from(&context.caveats);
            data.planes = Plane::all(data);
            data.sweeps = Sweep::all(data);
        }
        all_data
            .sort_by_cached_key(|data| (devices.iter().position(|it| *it == data.device), natural(&data.name(None))));
        all_data
    }

    fn start(row: &'a Row, stems: &mut HashSet<String>) -> Self {
        let is_size = |axis: &&(String, AxisValue)| matches!(axis.1, AxisValue::Size(_));
        let (sizes, choices): (Vec<_>, Vec<_>) = row.shape.axes.iter().partition(is_size);
        let mut axes: Vec<_> = sizes.into_iter().map(|(name, _)| name.as_str()).collect();
        // A batch axis that is the only one is drawn as the size.
        let batch_axis = row.batch_axis.as_deref().filter(|batch| axes.len() > 1 && axes.contains(batch));
        axes.retain(|axis| Some(*axis) != batch_axis);
        let choices = Shape { axes: choices.into_iter().cloned().collect() };
        let mut stem = slug(&format!("{} {choices}", row.op.name));
        if !stems.insert(stem.clone()) {
            let identity = Digest::of_json(&(subject(&row.package, &row.op, &row.shape), &row.device));
            stem = format!("{stem}-{}", identity.short());
        }
        let (package, device, op) = (row.package.as_str(), row.device.as_deref(), row.op.name.as_str());
        Self { package, device, op, choices, stem, axes, batch_axis, ..Self::default() }
    }

    fn add(&mut self, row: &'a Row) {
        let (size, batch) = self.split(&row.shape);
        if let Some(case) = &row.case {
            self.cases.insert(size.clone(), case);
        }
        let series = self.arm_series.entry(row.op.dtype).or_default().entry(&row.arm).or_default();
        series.entry(size).or_default().insert(batch, row);
    }

    fn split(&self, shape: &Shape) -> (Size, usize) {
        let value = |axis: &str| if let Some(AxisValue::Size(size)) = shape.get(axis) { *size } else { 1 };
        (self.axes.iter().map(|axis| value(axis)).collect(), self.batch_axis.map_or(1, value))
    }

    pub fn series(&self, dtype: Dtype, arm: &ArmId) -> Option<&ArmSeries<'a>> {
        self.arm_series.get(&dtype)?.get(arm)
    }

    fn all_series(&self) -> impl Iterator<Item = &ArmSeries<'a>> {
        self.arm_series.values().flat_map(BTreeMap::values)
    }

    /// The rows of every type and arm at this size, each with its batch.
    fn rows_at(&self, size: &Size) -> impl Iterator<Item = (usize, &'a Row)> {
        self.all_series().filter_map(move |series| series.get(size)).flatten().map(|(batch, row)| (*batch, *row))
    }

    /// Every size that has a row, timed or not.
    fn sizes(&self) -> BTreeSet<&Size> {
        self.all_series().flat_map(BTreeMap::keys).collect()
    }

    /// As in `softmax::f32 (mode=fast)`.
    pub fn name(&self, dtype: Dtype) -> String {
        let op = OpId { name: self.op.to_owned(), dtype };
        let name = if self.has_namesake { format!("{}/{op}", self.package) } else { op.to_string() };
        if self.choices.axes.is_empty() { name } else { format!("{name} ({})", self.choices) }
    }

    pub fn machine(&self) -> &str {
        self.device.unwrap_or("No GPU")
    }
}
