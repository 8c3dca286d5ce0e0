//! The shapes that a request names of one op: its grid, under the overrides, the constraints and the preset.

use super::{
    Preset, Request, ShapeProduct,
    batches::{self, ShapeFilter},
};
use kernelgate_core::{
    base::{Error, Result},
    plan::{
        Shape,
        shape::AxisValue,
        shapes::{MAX_SHAPES, expand},
        sweep::Grid,
    },
};
use std::collections::{BTreeMap, HashSet};

/// The axes of each of the grid's products.
pub(super) fn axes(grid: &Grid) -> Result<Vec<Vec<String>>> {
    let names = |text: &String| Ok(expand(text)?.swap_remove(0).axes.into_iter().map(|(name, _)| name).collect());
    grid.shapes.iter().map(names).collect()
}

/// The shapes that pass the filter, each once.
pub(super) fn of(request: &Request, grid: &Grid, filter: &mut ShapeFilter) -> Result<Vec<Shape>> {
    let declared = grid.shapes.iter().map(|text| expand(text)).collect::<Result<Vec<_>>>()?.concat();
    let mut shapes = Vec::new();
    let takes_grid = request.shapes.is_empty() && request.cases.is_empty();
    for given in request.shapes.iter().map(Some).chain(takes_grid.then_some(None)) {
        let is_given = |axis: &str| given.is_some_and(|product| product.axes().any(|name| name == axis));
        let own = given.map_or(Ok(declared.clone()), |product| overridden(&declared, product))?;
        // An override of the batch axis stands against all but `--batch` itself.
        let batch_axis = grid.batch.as_deref().filter(|axis| request.batch.is_some() || !is_given(axis));
        let own = match batch_axis.zip(request.batch()) {
            Some((axis, batch)) => batches::set(own, axis, &batch, request.memory(), filter)?,
            None => own,
        };
        let keeps_batches = request.batch().is_some() || grid.batch.as_deref().is_some_and(is_given);
        shapes.extend(thinned(
            filter.retain_allowed(own)?,
            request.preset,
            grid.batch.as_deref(),
            keeps_batches,
            is_given,
        ));
        require_few(shapes.len())?;
    }
    let is_wanted = |name| request.cases.contains(name) || (takes_grid && request.preset == Preset::Full);
    let named = grid.cases.iter().filter(|(name, _)| is_wanted(name)).map(|(_, shape)| shape.parse());
    let mut named = named.collect::<Result<Vec<Shape>>>()?;
    if let Some((axis, batch)) = grid.batch.as_ref().zip(request.batch()) {
        named = batches::set(named, axis, &batch, request.memory(), filter)?;
    }
    shapes.extend(filter.retain_allowed(named)?);
    Ok(distinct(shapes))
}

fn overridden(declared: &[Shape], product: &ShapeProduct) -> Result<Vec<Shape>> {
    if declared.is_empty() {
        return Ok(product.shapes.clone());
    }
    let having = declared.iter().filter(|shape| product.axes().all(|axis| shape.get(axis).is_some()));
    let rests = distinct(having.map(|shape| with(shape, &product.shapes[0].axes)));
    require_few(rests.len() * product.shapes.len())?;
    Ok(rests.iter().flat_map(|rest| product.shapes.iter().map(|given| with(rest, &given.axes))).collect())
}

/// What a preset keeps. It thins only sizes that the user did not give, and keeps every choice.
fn thinned(
    shapes: Vec<Shape>,
    preset: Preset,
    batch_axis: Option<&str>,
    keeps_batches: bool,
    is_given: impl Fn(&str) -> bool,
) -> Vec<Shape> {
    if matches!(preset, Preset::Saturation | Preset::Full) {
        return shapes;
    }
    // By what is kept whole, then by the size of the rest, then by batch.
    let mut groups = BTreeMap::<_, BTreeMap<_, BTreeMap<_, &Shape>>>::new();
    for shape in &shapes {
        let (mut whole, mut sizes) = (Vec::new(), Vec::new());
        for axis in shape.axes.iter().filter(|(name, _)| Some(name.as_str()) != batch_axis) {
            match axis {
                (name, AxisValue::Size(size)) if !is_given(name) => sizes.push((*size as u128, name)),
                _ => whole.push(axis),
            }
        }
        let size = sizes.iter().fold(1u128, |product, (size, _)| product.saturating_mul(*size));
        let batch = batch_axis.and_then(|axis| shape.get(axis));
        groups.entry(whole).or_default().entry((size, sizes)).or_default().insert(batch, shape);
    }
    let mut kept = HashSet::<&Shape>::new();
    for problems in groups.values() {
        let last = problems.len() - 1;
        let is_kept = |position| position == 0 || (preset == Preset::Quick && [last / 2, last].contains(&position));
        for (_, batches) in problems.values().enumerate().filter(|(position, _)| is_kept(*position)) {
            match preset {
                _ if keeps_batches => kept.extend(batches.values().copied()),
                Preset::Smoke => kept.extend(batches.values().next().copied()),
                _ => kept.extend(batches.values().next_back().copied()),
            }
        }
    }
    shapes.iter().filter(|shape| kept.contains(shape)).cloned().collect()
}

/// The shape with these values, and its axes in their own order.
pub(super) fn with(shape: &Shape, values: &[(String, AxisValue)]) -> Shape {
    let axis = |own: &(String, AxisValue)| values.iter().find(|(name, _)| *name == own.0).unwrap_or(own).clone();
    Shape { axes: shape.axes.iter().map(axis).collect() }
}

pub(super) fn distinct(shapes: impl IntoIterator<Item = Shape>) -> Vec<Shape> {
    let mut seen = HashSet::new();
    shapes.into_iter().filter(|shape| seen.insert(shape.clone())).collect()
}

pub(super) fn require_few(shapes: usize) -> Result<()> {
    match shapes <= MAX_SHAPES {
        true => Ok(()),
        false => Err(Error::usage(format!("this makes more than {MAX_SHAPES} shapes of one op")).next("list fewer")),
    }
}
