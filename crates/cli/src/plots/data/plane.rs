//! Sizes that fill a rectangle.

use super::{PlotData, Size};
use std::collections::{BTreeMap, BTreeSet};

/// The positions of axes that are equal at every size, as `m` and `n` of square matrices are.
pub type Direction = Vec<usize>;

/// A two-dimensional grid of sizes, with any other axes held fixed.
pub struct Plane {
    /// Across, then up: each axis's name and its values, ascending.
    pub sides: [(String, Vec<usize>); 2],
    /// The other axes, as in `k=64`.
    pub held: String,
    /// Measured or undefined, each with its column and row.
    pub sizes: Vec<(Size, [usize; 2])>,
}

/// The ways in which sizes differ, in the order of the axes.
pub fn directions(sizes: &[&Size]) -> Vec<Direction> {
    let mut directions: Vec<Direction> = Vec::new();
    let Some(first) = sizes.first() else { return directions };
    for axis in (0..first.len()).filter(|&axis| sizes.iter().any(|size| size[axis] != first[axis])) {
        match directions.iter_mut().find(|others| sizes.iter().all(|size| size[axis] == size[others[0]])) {
            Some(others) => others.push(axis),
            None => directions.push(vec![axis]),
        }
    }
    directions
}

/// Sizes by their values on the axes that are not `free`.
pub fn slices<'s>(sizes: impl IntoIterator<Item = &'s Size>, free: &[usize]) -> BTreeMap<Size, Vec<&'s Size>> {
    let mut slices = BTreeMap::<_, Vec<_>>::new();
    for size in sizes {
        let held = size.iter().enumerate().filter(|(axis, _)| !free.contains(axis)).map(|(_, value)| *value);
        slices.entry(held.collect()).or_default().push(size);
    }
    slices
}

impl PlotData<'_> {
    /// As in `m = n`.
    pub(super) fn direction_name(&self, direction: &[usize]) -> String {
        Vec::from_iter(direction.iter().map(|&axis| self.axes[axis])).join(" = ")
    }

    /// The values of a size on the axes that are not `free`.
    pub(super) fn held(&self, size: &Size, free: &[usize]) -> String {
        let held = (0..size.len()).filter(|axis| !free.contains(axis));
        Vec::from_iter(held.map(|axis| format!("{}={}", self.axes[axis], size[axis]))).join(" ")
    }

    /// The sizes that give a sweep its form. Named cases often lie off it, so they have no say unless they are all.
    pub(super) fn regular<'s>(&self, sizes: &BTreeSet<&'s Size>) -> Vec<&'s Size> {
        let unnamed: Vec<_> = sizes.iter().copied().filter(|size| !self.cases.contains_key(*size)).collect();
        if unnamed.len() > 1 { unnamed } else { sizes.iter().copied().collect() }
    }
}

impl Plane {
    /// Over the last two directions, one for each value of the others. A sweep runs through the last axis first, so
    /// a campaign that grows adds planes and changes none.
    pub(super) fn all(data: &PlotData) -> Vec<Self> {
        let mut sizes = data.sizes();
        sizes.extend(data.undefined.values().flat_map(BTreeMap::keys));
        let regular = data.regular(&sizes);
        let [.., up, across] = &directions(&regular)[..] else { return Vec::new() };
        let free = [&up[..], across].concat();
        let mut with_cases = slices(sizes, &free);
        let plane = |(held, slice): (Size, Vec<&Size>)| {
            let values = |side: &Direction| Vec::from_iter(BTreeSet::from_iter(slice.iter().map(|size| size[side[0]])));
            let (columns, rows) = (values(across), values(up));
            let is_filled = columns.len() > 1 && rows.len() > 1 && 2 * slice.len() > columns.len() * rows.len();
            let place = |size: &Size, side: &Direction, values: &[usize]| {
                values
                    .binary_search(&size[side[0]])
                    .ok()
                    .filter(|_| side.iter().all(|&axis| size[axis] == size[side[0]]))
            };
            let placed = |size: &Size| Some((size.clone(), [place(size, across, &columns)?, place(size, up, &rows)?]));
            let sizes = with_cases.remove(&held).filter(|_| is_filled)?.into_iter().filter_map(placed).collect();
            let sides = [(data.direction_name(across), columns), (data.direction_name(up), rows)];
            Some(Self { sides, held: data.held(slice[0], &free), sizes })
        };
        slices(regular, &free).into_iter().filter_map(plane).collect()
    }
}
