//! What the user writes: an [`Op`], the [`Case`] that its closure records, and the budgets that it is held to.

pub(crate) mod argument;
pub(crate) mod arms;
pub(crate) mod array_file;
pub(crate) mod axes;
pub(crate) mod budget;
pub(crate) mod call;
pub(crate) mod candidates;
pub(crate) mod case;
pub(crate) mod cpu;
pub(crate) mod fill;
pub(crate) mod grid;
pub(crate) mod host;
pub(crate) mod host_code;
pub(crate) mod launch;
pub(crate) mod property;
pub(crate) mod recorded;
pub(crate) mod sparse;
mod tables;
pub(crate) mod texture;
pub(crate) mod triton;
pub mod untyped;
pub(crate) mod varied;
mod written_at;

use crate::{
    base::{Error, Result, Target, closure, text::is_plain_name},
    plan::{Element, OpId, Shape, Shapes, ShapesList, Waiver},
};
use axes::Axes;
use budget::{Budget, CodeBudget};
use case::Case;
use std::{panic::Location, time::Duration};
use written_at::WrittenAt;

/// The closure given to [`Op::constraint`].
type Constraint = Box<dyn Fn(&Axes) -> bool + Send + Sync>;

/// One kernel, or a sequence of them, described once for all its tests.
///
/// The closure runs nothing. It records one [`Case`], for whichever shape it is asked about. The methods choose the
/// tests and their [`Shapes`]; calling one again adds to what it had. Every op also gets a `code` test.
#[must_use = "add the op to a Suite"]
pub struct Op {
    pub(crate) id: OpId,
    pub(crate) describe: Box<dyn Fn(&Case) + Send + Sync>,
    pub(crate) written_at: WrittenAt,
    pub(crate) check: ShapesList,
    pub(crate) fuzz: ShapesList,
    pub(crate) properties: Vec<property::Property>,
    pub(crate) golden: ShapesList,
    pub(crate) cost: Vec<(Shapes, Budget)>,
    pub(crate) perf: Vec<(Shapes, Budget)>,
    pub(crate) grid: grid::Declared,
    pub(crate) tuning: candidates::Tuning,
    pub(crate) code: CodeBudget,
    pub(crate) needs_gpu: bool,
    pub(crate) deterministic: bool,
    /// Why a run may depend on the runs before it.
    pub(crate) kept_state: Option<String>,
    pub(crate) waivers: Vec<Waiver>,
    pub(crate) perf_uses_reference: bool,
    pub(crate) wall_time: bool,
    pub(crate) time_limit: Option<Duration>,
    architectures: Vec<String>,
    constraints: Vec<Constraint>,
}

impl Op {
    /// An op whose tests' names start with `name`, which holds ASCII letters, digits, `_` and `-`.
    #[track_caller]
    pub fn new(name: impl Into<String>, describe: impl Fn(&Case) + Send + Sync + 'static) -> Self {
        Self {
            id: OpId { name: name.into(), dtype: None },
            describe: Box::new(describe),
            written_at: Location::caller().into(),
            check: ShapesList::EMPTY,
            fuzz: ShapesList::EMPTY,
            properties: Vec::new(),
            golden: ShapesList::EMPTY,
            cost: Vec::new(),
            perf: Vec::new(),
            grid: grid::Declared::EMPTY,
            tuning: const { candidates::Tuning::new() },
            code: CodeBudget::new(),
            needs_gpu: false,
            deterministic: true,
            kept_state: None,
            waivers: Vec::new(),
            perf_uses_reference: true,
            wall_time: false,
            time_limit: None,
            architectures: Vec::new(),
            constraints: Vec::new(),
        }
    }

    /// Adds the element type to the op's name: `softmax::f32`.
    pub fn dtype<T: Element>(mut self) -> Self {
        self.id.dtype = Some(T::TYPE);
        self
    }

    /// Compares the kernel with its reference at each of these shapes, in one `check` test.
    pub fn check(mut self, shapes: impl Into<Shapes>) -> Self {
        self.check.push(shapes.into());
        self
    }

    /// Checks shapes drawn from these, on ordinary data and on other kinds that the fills allow, in one `fuzz` test. A
    /// failure is shrunk, saved and replayed from then on.
    pub fn fuzz(mut self, shapes: impl Into<Shapes>) -> Self {
        self.fuzz.push(shapes.into());
        self
    }

    /// Holds the kernel and its reference to a reviewed golden, in a `golden` test for each shape.
    pub fn golden(mut self, shapes: impl Into<Shapes>) -> Self {
        self.golden.push(shapes.into());
        self
    }

    /// Counts what the kernel does against its reviewed baseline, in a `cost` test for each shape. It needs no GPU.
    ///
    /// The budget is a [percentage](Budget::percent) of the baseline's cost.
    pub fn cost(mut self, shapes: impl Into<Shapes>, budget: Budget) -> Self {
        self.cost.push((shapes.into(), budget));
        self
    }

    /// Times the kernel against its reviewed baseline, in a `perf` test for each shape.
    pub fn perf(mut self, shapes: impl Into<Shapes>, budget: Budget) -> Self {
        self.perf.push((shapes.into(), budget));
        self
    }

    /// Sets the static budget that the `code` test holds each kernel to.
    pub fn code(mut self, budget: CodeBudget) -> Self {
        self.code = budget;
        self
    }

    /// Names what the `code` test compiles for, such as `sm_80` or `gfx942`, in place of the settings' list. The
    /// emulator also runs each of them whose PTX differs.
    pub fn architectures(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.architectures.extend(names.into_iter().map(Into::into));
        self
    }

    /// Leaves out of `check`, `fuzz` and benchmarks the shapes for which `holds` is false. It also reads the knobs of
    /// [candidates](Self::candidates), and leaves out those that cannot take a shape.
    pub fn constraint(mut self, holds: impl Fn(&Axes) -> bool + Send + Sync + 'static) -> Self {
        self.constraints.push(Box::new(holds));
        self
    }

    /// Says that the emulator cannot run this op. Without a GPU its tests are listed as skipped, except `code`.
    pub fn needs_gpu(mut self) -> Self {
        self.needs_gpu = true;
        self
    }

    /// Allows two runs to differ in their bits, as float atomics make them. Each must still be right.
    pub fn nondeterministic(mut self) -> Self {
        self.deterministic = false;
        self
    }

    /// Says that each run is meant to depend on the runs before it, as with a random-number counter in a `__device__`
    /// variable, and why. Only the first run is then compared with the reference.
    pub fn keeps_state(mut self, reason: impl Into<String>) -> Self {
        self.kept_state = Some(reason.into());
        self
    }

    /// Accepts a fault that the emulator reports and the kernel means. A waiver that matches nothing is a warning.
    pub fn waive(mut self, waiver: Waiver) -> Self {
        self.waivers.push(waiver);
        self
    }

    /// Verifies timed output against the baseline's output, for a reference that is too slow at the timed sizes.
    ///
    /// [`Case::reference_at`] is the other way, and also covers a first baseline.
    pub fn perf_without_reference(mut self) -> Self {
        self.perf_uses_reference = false;
        self
    }

    /// Times [host code](Case::host) by the host's clock, from its first step until the GPU is idle. The default is
    /// GPU time: how long the GPU was busy, on any stream.
    pub fn wall_time(mut self) -> Self {
        self.wall_time = true;
        self
    }

    /// Sets how long a case's launches may take before they count as hung. Its reference and its other closures may
    /// each take ten times as long, and at least 30 s.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = Some(limit);
        self
    }

    /// The op's own architectures; none means those of the settings.
    pub(crate) fn targets(&self) -> Result<Vec<Target>> {
        self.architectures.iter().map(|name| name.parse()).collect()
    }

    /// The budget of one of the op's timed shapes.
    pub(crate) fn budget(&self, shape: &Shape) -> Result<&Budget> {
        budget::of_shape(&self.perf, shape, "perf")?
            .ok_or_else(|| Error::usage(format!("{shape} is not among the op's timed shapes")))
    }

    /// The budget of one of the op's counted shapes.
    pub(crate) fn cost_budget(&self, shape: &Shape) -> Result<&Budget> {
        budget::of_shape(&self.cost, shape, "cost")?
            .ok_or_else(|| Error::usage(format!("{shape} is not among the op's counted shapes")))
    }

    /// Whether the shape meets every constraint, with some candidate if the op has any.
    pub(crate) fn admits(&self, shape: &Shape) -> Result<bool> {
        Ok(!self.candidates_at(shape)?.is_empty())
    }

    pub(crate) fn has_constraints(&self) -> bool {
        !self.constraints.is_empty()
    }

    fn meets_constraints(&self, shape: &Shape) -> Result<bool> {
        if !self.has_constraints() {
            return Ok(true);
        }
        let axes = Axes::new(shape.clone());
        let holds = closure::call("a constraint", || self.constraints.iter().all(|holds| holds(&axes)));
        axes.error().map_or(holds, Err)
    }

    /// What can be found wrong without calling a closure.
    pub(crate) fn validate(&self) -> Result<()> {
        if !is_plain_name(&self.id.name) {
            return Err(Error::usage(format!("`{}` cannot name an op", self.id.name))
                .next("use 1 to 100 ASCII letters, digits, _ or -"));
        }
        if self.listed().next().is_none() {
            return Err(Error::usage("the op lists no shapes, so nothing would be tested")
                .next("add .check(…), .fuzz(…), .golden(…) or .perf(…); an op with no axes takes .check(\"\")"));
        }
        if self.kept_state.as_ref().is_some_and(|reason| reason.trim().is_empty()) {
            return Err(Error::usage("the op keeps state, and gives no reason")
                .next("say what carries over, as in .keeps_state(\"the Philox counter advances with each launch\")"));
        }
        self.waivers.iter().try_for_each(|waiver| waiver.for_emulator().map(drop))?;
        self.listed().try_for_each(|shapes| shapes.axes().map(drop))?;
        self.perf.iter().try_for_each(|(_, budget)| budget.validate())?;
        self.validate_properties()?;
        self.cost.iter().try_for_each(|(shapes, budget)| budget.validate_for_cost(shapes))?;
        self.describe_grid()?;
        self.tuning.validate()?;
        self.targets().map(drop)
    }

    /// Whether any of the op's own shapes has this axis.
    pub(crate) fn has_axis(&self, name: &str) -> bool {
        self.listed().filter_map(|shapes| shapes.axes().ok()).flatten().any(|axis| axis.name == name)
    }

    fn listed(&self) -> impl Iterator<Item = &Shapes> {
        let swept = self.grid.shapes.iter().chain(self.grid.cases.iter().map(|(_, shape)| shape));
        let timed = self.perf.iter().chain(&self.cost).map(|(shapes, _)| shapes);
        self.check.iter().chain(&self.fuzz).chain(&self.golden).chain(timed).chain(swept).chain(&self.tuning.shapes)
    }
}

impl std::fmt::Debug for Op {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Op({})", self.id)
    }
}
