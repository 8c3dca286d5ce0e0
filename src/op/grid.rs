//! The shapes that an op is benchmarked at.

use super::Op;
use crate::{
    base::{Error, Result, text::is_plain_name},
    plan::{Shape, Shapes, ShapesList, shape::AxisValue, sweep::Grid},
};
use std::collections::HashSet;

/// How many shapes of a product stand for it, beside those that its choices add.
const SAMPLED_SHAPES: usize = 16;

/// An op's grid, as it was declared.
pub(crate) struct Declared {
    pub shapes: ShapesList,
    pub batch: Option<String>,
    pub cases: Vec<(String, Shapes)>,
}

impl Declared {
    pub(super) const EMPTY: Self = Self { shapes: ShapesList::EMPTY, batch: None, cases: Vec::new() };
}

impl Op {
    /// Adds shapes to the grid that `cargo kernelgate bench` sweeps. They make no test.
    ///
    /// An op with no grid is swept at its timed shapes, or else at its checked ones.
    pub fn bench(mut self, shapes: impl Into<Shapes>) -> Self {
        self.grid.shapes.push(shapes.into());
        self
    }

    /// Names one shape, for `cargo kernelgate bench --case NAME`.
    pub fn bench_case(mut self, name: impl Into<String>, shape: impl Into<Shapes>) -> Self {
        self.grid.cases.push((name.into(), shape.into()));
        self
    }

    /// Names the axis that counts independent problems, so that a sweep can raise it until the GPU is full.
    pub fn batch_axis(mut self, axis: impl Into<String>) -> Self {
        self.grid.batch = Some(axis.into());
        self
    }

    /// The products that a sweep ranges over.
    pub(crate) fn swept(&self) -> Vec<&Shapes> {
        let timed = self.perf.iter().map(|(shapes, _)| shapes).collect();
        let choices: [Vec<_>; 4] =
            [self.grid.shapes.iter().collect(), timed, self.check.iter().collect(), self.golden.iter().collect()];
        choices.into_iter().find(|shapes| !shapes.is_empty()).unwrap_or_default()
    }

    /// Some of the shapes that the op is benchmarked or tuned at, since each may take a compilation.
    ///
    /// Of each product: the first, the last, a few between, and one for each choice, which may name another kernel.
    pub(crate) fn sample_of_grid(&self) -> Result<Vec<Shape>> {
        let named = self.grid.cases.iter().map(|(_, shape)| shape);
        let mut sample = Vec::new();
        for product in self.grid.shapes.iter().chain(named).chain(&self.tuning.shapes) {
            let (mut admitted, mut choices) = (Vec::new(), HashSet::new());
            for shape in product.expand()? {
                admitted.extend(self.admits(&shape)?.then_some(shape));
            }
            let stride = admitted.len().div_ceil(SAMPLED_SHAPES);
            for (position, shape) in admitted.iter().enumerate() {
                let known = choices.len();
                choices.extend(shape.axes.iter().filter(|(_, value)| matches!(value, AxisValue::Choice(_))));
                if position % stride == 0 || position + 1 == admitted.len() || choices.len() > known {
                    sample.push(shape.clone());
                }
            }
        }
        if sample.is_empty() {
            return Err(Error::usage("the op's constraints exclude all its shapes, so nothing would be compiled")
                .next("list a shape that they allow"));
        }
        Ok(sample)
    }

    /// The grid in text, or what is wrong with it.
    pub(crate) fn describe_grid(&self) -> Result<Grid> {
        let mut cases: Vec<(String, String)> = Vec::new();
        for (name, shapes) in &self.grid.cases {
            if !is_plain_name(name) || cases.iter().any(|(other, _)| other == name) {
                return Err(Error::usage(format!("`{}` cannot name a benchmark case", name.escape_debug()))
                    .next("give each its own name of ASCII letters, digits, _ or -"));
            }
            let [shape] = &shapes.expand()?[..] else {
                return Err(Error::usage(format!("the benchmark case `{name}` has several shapes"))
                    .next("give each axis one value, and list the others with .bench(…)"));
            };
            cases.push((name.clone(), shape.to_string()));
        }
        let shapes = self.swept().into_iter().map(Shapes::text).collect::<Result<_>>()?;
        self.grid.batch.iter().try_for_each(|batch| self.validate_batch_axis(batch))?;
        Ok(Grid { op: self.id.clone(), shapes, batch: self.grid.batch.clone(), cases })
    }

    fn validate_batch_axis(&self, batch: &str) -> Result<()> {
        let counts = |shapes: &Shapes| {
            let axis = shapes.axes().ok().and_then(|axes| axes.iter().find(|axis| axis.name == batch));
            axis.is_some_and(|axis| axis.spans.iter().all(|span| matches!(span.value(0), AxisValue::Size(_))))
        };
        match self.swept().into_iter().chain(self.grid.cases.iter().map(|(_, shape)| shape)).all(counts) {
            true => Ok(()),
            false => Err(Error::usage(format!("the batch axis `{batch}` is not a size of every benchmarked shape"))
                .next("correct the name in .batch_axis(…), or add the axis to .bench(…) and .bench_case(…)")),
        }
    }
}
