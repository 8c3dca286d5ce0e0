//! `check`: every listed shape against the reference.

use super::options::Options;
use crate::{
    base::{Error, ErrorKind, Result},
    device::{DeviceChoice, Fault},
    op::Op,
    plan::{Seed, Shape, Shapes},
    run::{
        Finding, Workbench, Worker,
        coverage::{Coverage, Purpose},
        examine::{Checked, STOPS_FOR_ALIGNMENT, examine},
        finding::Vacuity,
        protocol::{Care, Task},
        sanitizer::Reading,
    },
};
use std::collections::HashSet;

/// After this many hangs, or cases in a row with one error of the compiler or the machine, the rest are not run.
const MOST_REPEATS: usize = 3;

/// One case that was tried.
#[derive(Clone, Debug)]
pub struct Probe {
    pub shape: Shape,
    pub seed: Seed,
    pub result: Result<Checked>,
}

impl Probe {
    pub fn passes(&self) -> bool {
        self.result.as_ref().is_ok_and(|checked| checked.findings.is_empty())
    }

    /// This probe, unless it passes where an `earlier` one of the same case failed.
    pub fn or_failure(self, earlier: Self) -> Self {
        if self.passes() { earlier } else { self }
    }

    /// Whether the kernel or its launch is at fault, and not the test or the machine.
    pub fn blames_kernel(&self) -> bool {
        self.result.as_ref().map_or_else(
            |error| matches!(error.kind, ErrorKind::Launch | ErrorKind::Host),
            |checked| !checked.findings.is_empty(),
        )
    }
}

/// The cases of one test.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub probes: Vec<Probe>,
    pub not_run: usize,
    /// What the emulator makes of a shape that failed on a GPU.
    pub replay: Option<(Shape, Fault)>,
}

pub fn run(op: &Op, listed: &[&Shapes], options: &Options, worker: &mut Worker) -> Result<Survey> {
    let shapes = admitted(op, &options.shapes.as_ref().map_or(listed.to_vec(), |shapes| vec![shapes]))?;
    if shapes.is_empty() {
        return Err(Error::usage("the op's constraints leave none of its shapes").next("list shapes that meet them"));
    }
    let (mut prober, mut survey) = (Prober::new(op, worker).keeping(options), Survey::default());
    for (position, shape) in shapes.iter().enumerate() {
        let mut probe = prober.probe(shape, options.seed);
        if let Ok(checked) = &mut probe.result {
            checked.findings.extend(checked.vacuities.iter().filter(|v| v.is_certain()).cloned().map(Finding::Vacuous));
        }
        survey.probes.push(probe);
        if survey.is_stuck() || (options.is_mutant && survey.probes.last().is_some_and(Probe::blames_kernel)) {
            survey.not_run = shapes.len() - position - 1;
            break;
        }
    }
    survey.conclude(op, options)
}

/// Each listed shape that meets the op's constraints, once, and where the op has candidates once with each.
pub fn admitted(op: &Op, listed: &[&Shapes]) -> Result<Vec<Shape>> {
    let (mut shapes, mut seen) = (Vec::new(), HashSet::new());
    for listed in listed {
        for shape in listed.expand()? {
            shapes.extend(op.with_each_candidate(&shape)?.into_iter().filter(|shape| seen.insert(shape.clone())));
        }
    }
    Ok(shapes)
}

impl Survey {
    pub fn passes(&self) -> bool {
        self.probes.iter().all(Probe::passes)
    }

    fn is_stuck(&self) -> bool {
        let hangs = self.probes.iter().filter(|probe| probe.result.as_ref().is_ok_and(Checked::has_hung)).count();
        let timed_out = |probe: &Probe| probe.result.as_ref().is_err_and(|error| error.kind == ErrorKind::Timeout);
        if hangs >= MOST_REPEATS || self.probes.last().is_some_and(timed_out) {
            return true;
        }
        let Some([first, rest @ ..]) = self.probes.last_chunk::<MOST_REPEATS>() else { return false };
        let is_general =
            |error: &Error| matches!(error.kind, ErrorKind::Compile | ErrorKind::Unavailable | ErrorKind::Host);
        first.result.as_ref().is_err_and(is_general) && rest.iter().all(|probe| probe.result == first.result)
    }

    /// Adds what only all the cases together can show.
    pub(super) fn conclude(mut self, op: &Op, options: &Options) -> Result<Self> {
        if self.passes() {
            let all: Vec<_> = self.probes.iter().flat_map(|probe| &probe.result).collect();
            let Some(&last) = all.last() else { return Ok(self) };
            let never_read =
                last.unread_axes.iter().filter(|axis| all.iter().all(|other| other.unread_axes.contains(axis)));
            super::require_read(&never_read.cloned().collect::<Vec<_>>())?;
            let everywhere = |vacuity: &&Vacuity| {
                all.iter().all(|other| other.vacuities.iter().any(|other| other.output.name == vacuity.output.name))
            };
            let findings = last.vacuities.iter().filter(everywhere).cloned().map(Finding::Vacuous).collect();
            if let Some(Probe { result: Ok(last), .. }) = self.probes.last_mut() {
                last.findings = findings;
            }
        } else if let Some(probe) = self.probes.iter().find(|probe| probe.result.is_ok() && probe.blames_kernel()) {
            self.replay = replay(op, &probe.shape, probe.seed, options).map(|fault| (probe.shape.clone(), fault));
        }
        Ok(self)
    }
}

/// Runs a case that failed on a GPU on the emulator, which can name the line.
pub fn replay(op: &Op, shape: &Shape, seed: Seed, options: &Options) -> Option<Fault> {
    if options.device == DeviceChoice::Emulator || options.is_mutant {
        return None;
    }
    let checked = Prober::new(op, &mut Worker::new(DeviceChoice::Emulator)).probe(shape, seed).result.ok()?;
    checked.findings.iter().find_map(Finding::fault).cloned()
}

/// Asks a worker about one case after another, and learns from its answers how to ask.
pub struct Prober<'a> {
    op: &'a Op,
    worker: &'a mut Worker,
    care: Care,
}

impl<'a> Prober<'a> {
    pub fn new(op: &'a Op, worker: &'a mut Worker) -> Self {
        Self { op, worker, care: Care::default() }
    }

    /// Has the next failure's arrays saved, if the options ask for that.
    pub fn keeping(mut self, options: &Options) -> Self {
        self.care.keep = options.save;
        self
    }

    pub fn probe(&mut self, shape: &Shape, seed: Seed) -> Probe {
        let result = self.ask(|care| Task::Check { shape: shape.clone(), seed, care }, |checked| checked);
        Probe { shape: shape.clone(), seed, result }
    }

    pub fn ask<T: serde::de::DeserializeOwned>(
        &mut self,
        task: impl Fn(Care) -> Task,
        checked: fn(&mut T) -> &mut Checked,
    ) -> Result<T> {
        let answer = self.worker.ask(&self.op.id, task(self.care.clone()));
        let (reported, mut answer) = (self.worker.sanitizer_findings(Reading::AfterEachCase), answer?);
        if let Some(fault) = reported? {
            // Whatever else is wrong may follow from it.
            *checked(&mut answer) = Checked { findings: vec![Finding::Fault(fault)], ..Checked::default() };
        }
        if checked(&mut answer).retry_fully_aligned && self.always_stops(&task, checked)? {
            self.care.fully_aligned = true;
            answer = self.worker.ask(&self.op.id, task(self.care.clone()))?;
        }
        self.care.keep = self.care.keep.filter(|_| checked(&mut answer).kept_in.is_none());
        self.care.impatient |= checked(&mut answer).has_hung();
        Ok(answer)
    }

    /// Whether a case that stopped on tightly placed buffers does so every time. Only then can alignment be the cause:
    /// an assert or a trap that fires now and then is a finding, though a run on other addresses may well pass.
    fn always_stops<T: serde::de::DeserializeOwned>(
        &mut self,
        task: impl Fn(Care) -> Task,
        checked: fn(&mut T) -> &mut Checked,
    ) -> Result<bool> {
        for _ in 1..STOPS_FOR_ALIGNMENT {
            let mut again = self.worker.ask(&self.op.id, task(Care { keep: None, ..self.care.clone() }))?;
            if !checked(&mut again).retry_fully_aligned {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

pub fn work(bench: &Workbench, op: &Op, shape: &Shape, seed: Seed, care: &Care) -> Result<Checked> {
    let case = bench.record(op, shape, seed)?;
    let coverage = Coverage::new(&case, Purpose::Check);
    Ok(examine(bench, op, &case, &coverage, care)?.0)
}
