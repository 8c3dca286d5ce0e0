//! The ways in which an op can be built and launched, and which of them a case uses.

use super::{Op, tables::Tables};
use crate::{
    base::{Error, Result, text::list},
    plan::{Facts, Shape, Shapes, ShapesList},
    project::paths::Package,
};
use std::{collections::HashSet, sync::OnceLock};

const MAX_CANDIDATES: usize = 1000;

/// What an op declares for the tuner.
pub(crate) struct Tuning {
    listed: ShapesList,
    pub shapes: ShapesList,
    pub tables: Tables,
    candidates: OnceLock<Result<Vec<Shape>>>,
}

/// The candidate of one case.
#[derive(Default)]
pub(crate) struct Pick {
    pub candidate: Shape,
    /// What tells apart the devices whose tables could have picked another.
    pub facts: Facts,
    /// Says what was picked and why, unless there was no choice.
    pub note: Option<String>,
}

impl Op {
    /// Adds candidates for `cargo kernelgate tune`: every combination of some *knobs*, which are written as axes are.
    ///
    /// The closure and the [constraints](Self::constraint) read a knob as they read an axis. Call this once for each
    /// family of kernels. `check` runs every candidate. Other tests and benchmarks run the pick of the device's tuned
    /// table, or with no table the first candidate that the constraints allow.
    ///
    /// ```
    /// # use kernelgate::prelude::*;
    /// # let _ =
    /// Op::new("scale", |case| {
    ///     let (n, block, each) = (case.size("n"), case.size("block"), case.size("each"));
    ///     // …
    ///     case.launch("scale.cu", "scale").define("EACH", each).grid(n.div_ceil(block * each)).block(block);
    /// })
    /// .candidates("block=64:1024 each=1,2,4")
    /// .tune("n=1024:16777216");
    /// ```
    pub fn candidates(mut self, knobs: impl Into<Shapes>) -> Self {
        self.tuning.listed.push(knobs.into());
        self
    }

    /// Adds shapes at which `cargo kernelgate tune` compares the [candidates](Self::candidates). They make no test.
    ///
    /// An op with none is tuned at the shapes that it is [benchmarked](Self::bench) at.
    pub fn tune(mut self, shapes: impl Into<Shapes>) -> Self {
        self.tuning.shapes.push(shapes.into());
        self
    }

    /// The candidates that agree with any knobs that the shape names, and that the constraints allow there.
    pub(crate) fn candidates_at(&self, shape: &Shape) -> Result<Vec<Shape>> {
        let mut allowed = Vec::new();
        for candidate in self.tuning.agreeing(shape)? {
            if self.meets_constraints(&shape.with(candidate))? {
                allowed.push(candidate.clone());
            }
        }
        Ok(allowed)
    }

    /// The shape once for each candidate that is allowed there, with its knobs. An op with none has the shape itself.
    pub(crate) fn with_each_candidate(&self, shape: &Shape) -> Result<Vec<Shape>> {
        Ok(self.candidates_at(shape)?.iter().map(|candidate| shape.with(candidate)).collect())
    }

    /// Each `check` shape, and the candidates that take it.
    pub(crate) fn checks(&self) -> Result<Vec<(Shape, Vec<Shape>)>> {
        let shapes = self.check.iter().map(Shapes::expand).collect::<Result<Vec<_>>>()?;
        shapes.into_iter().flatten().map(|shape| self.candidates_at(&shape).map(|taken| (shape, taken))).collect()
    }

    pub(super) fn pick(&self, shape: &Shape, package: &Package, device: &Facts) -> Result<Pick> {
        if let [only] = &self.tuning.agreeing(shape)?[..] {
            return Ok(Pick { candidate: (*only).clone(), ..Pick::default() });
        }
        let (allowed, declared) = (self.candidates_at(shape)?, self.tuning.candidates()?);
        let first = allowed.first().ok_or_else(|| {
            Error::usage(format!("the op's constraints allow no candidate at {shape}"))
                .next("choose another shape, or add a candidate that takes this one")
        })?;
        let problem = shape.axes.iter().filter(|(axis, _)| !self.tuning.has_knob(axis)).cloned().collect();
        let suits = |pick: &Shape| allowed.contains(pick) || !declared.contains(pick);
        match self.tuning.tables.nearest(&self.id, package, device, &Shape { axes: problem }, suits)? {
            Some((pick, path)) if !declared.contains(&pick) => {
                Err(Error::usage(format!("{} picks `{pick}`, which is no candidate of the op", path.display()))
                    .next("tune the op again: cargo kernelgate tune --tier deep"))
            }
            found => {
                let (candidate, why) = match found {
                    Some((pick, path)) => (pick, format!("the pick of {}", path.display())),
                    None => {
                        (first.clone(), "its first candidate: no table has a pick for this device and shape".into())
                    }
                };
                Ok(Pick { note: Some(format!("it runs `{candidate}`, {why}")), candidate, facts: device.hardware() })
            }
        }
    }
}

impl Tuning {
    pub(super) const fn new() -> Self {
        Self {
            listed: ShapesList::EMPTY,
            shapes: ShapesList::EMPTY,
            tables: Tables::new(),
            candidates: OnceLock::new(),
        }
    }

    pub(crate) fn is_declared(&self) -> bool {
        !self.listed.is_empty()
    }

    pub(crate) fn has_knob(&self, name: &str) -> bool {
        self.listed.iter().filter_map(|knobs| knobs.axes().ok()).flatten().any(|knob| knob.name == name)
    }

    /// An op that declares none has one, with no knobs.
    fn candidates(&self) -> Result<&[Shape]> {
        let expand = || {
            let (mut all, mut seen) = (Vec::new(), HashSet::new());
            for knobs in &self.listed {
                all.extend(knobs.expand()?.into_iter().filter(|candidate| seen.insert(candidate.clone())));
                if all.len() > MAX_CANDIDATES {
                    return Err(Error::usage(format!("the op has more than {MAX_CANDIDATES} candidates"))
                        .next("list fewer values in .candidates(…)"));
                }
            }
            Ok(if all.is_empty() { vec![Shape::default()] } else { all })
        };
        self.candidates.get_or_init(expand).as_deref().map_err(Clone::clone)
    }

    /// The one candidate that the shape names, else those that agree with the knobs that it has.
    fn agreeing(&self, shape: &Shape) -> Result<Vec<&Shape>> {
        let named = Shape { axes: shape.axes.iter().filter(|(axis, _)| self.has_knob(axis)).cloned().collect() };
        let all = self.candidates()?;
        let agrees = |candidate: &&Shape| named.axes.iter().all(|(knob, value)| candidate.get(knob) == Some(value));
        match all.iter().find(|candidate| **candidate == named) {
            Some(exact) => Ok(vec![exact]),
            None if all.iter().any(|candidate| agrees(&candidate)) => Ok(all.iter().filter(agrees).collect()),
            None => Err(Error::usage(format!("no candidate has `{named}`"))
                .next(format!("choose among {}", list(all.iter().map(|it| format!("`{it}`")), 5)))),
        }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        self.candidates()?;
        if self.listed.iter().any(|knobs| knobs.axes().is_ok_and(<[_]>::is_empty)) {
            return Err(Error::usage("a candidate has no knobs").next("name it, as in .candidates(\"family=plain\")"));
        }
        if !self.shapes.is_empty() && !self.is_declared() {
            return Err(Error::usage("the op has shapes to tune, and no candidates").next("add .candidates(…)"));
        }
        self.shapes.iter().try_for_each(|shapes| self.refuse_knobs(shapes))
    }

    /// A table is looked up by the problem alone.
    pub(crate) fn refuse_knobs(&self, tuned: &Shapes) -> Result<()> {
        match tuned.axes()?.iter().find(|axis| self.has_knob(&axis.name)) {
            Some(axis) => Err(Error::usage(format!("`{}` is both a knob and an axis of a tuned shape", axis.name))
                .next("leave it out of the shapes: the tuner chooses it")),
            None => Ok(()),
        }
    }
}
