//! Verifying code that has run before.
//!
//! Code can be right at first and skip work afterwards: a work counter is never reset, or results are kept from an
//! earlier launch. So it is run again on the state that it left, with other random inputs and poisoned outputs. If
//! that is wrong, freshly loaded code tells whether the state or the inputs are the cause.

use super::{
    Finding, Workbench,
    judge::Judge,
    trial::{Poisons, Trial},
};
use crate::{
    base::Result,
    device::{Placement, Program, Stage},
    op::{Op, recorded::Redraw},
    plan::{Array, BufferId, Expected, Role},
};
use std::collections::BTreeMap;

/// One arm of a stage, which has run on the inputs of `first`.
pub struct LaterRun<'a> {
    pub bench: &'a Workbench,
    pub op: &'a Op,
    pub program: &'a Program,
    pub first: Trial<'a>,
    pub placement: Placement,
    pub arm: usize,
}

/// The results of a run, or what is wrong with them.
type Judged = Result<BTreeMap<BufferId, Array>, Vec<Finding>>;

impl LaterRun<'_> {
    /// Runs the arm on other inputs. If that is right, the stage holds the first inputs again afterwards.
    pub fn on_other_inputs(&self, stage: &mut dyn Stage) -> Result<Option<Finding>> {
        let variables = stage.changed_variables(self.arm)?;
        if self.op.kept_state.is_some() {
            return Ok(self.blame_state(variables, self.skipped_outputs(stage)?));
        }
        let has_setup_state = self.program.hosts.iter().any(|host| host.has_setup_state);
        let redraw = if has_setup_state { Redraw::Floats } else { Redraw::All };
        let other = self.bench.kept.redrawn(self.op, self.first, redraw)?;
        let trial = Trial { case: &other.case, coverage: &other.coverage, ..self.first };
        let finding = other.judged(self.op, |judge| match judge.has_opinion() {
            true => self.verify(stage, trial, judge, variables),
            false => self.compare_with_fresh_code(stage, trial, variables),
        })?;
        if finding.is_none() {
            self.load_inputs(self.first, stage, self.arm)?;
        }
        Ok(finding)
    }

    /// Runs the arm on the first inputs again, which `judge` judges.
    pub fn on_first_inputs(&self, stage: &mut dyn Stage, judge: &mut Judge) -> Result<Option<Finding>> {
        let variables = stage.changed_variables(self.arm)?;
        Ok(self.blame_state(variables, self.run(self.first, stage, self.arm, judge)?.err().unwrap_or_default()))
    }

    /// With no reference, what freshly loaded code computes is the expectation.
    fn compare_with_fresh_code(
        &self,
        stage: &mut dyn Stage,
        trial: Trial,
        variables: Vec<String>,
    ) -> Result<Option<Finding>> {
        let mut judge = Judge::new(self.op, trial.case, trial.coverage)?;
        if self.is_host_code() || !variables.is_empty() {
            match self.run_fresh(trial, trial, &mut judge)? {
                Ok(results) => {
                    judge.expectation = results.into_iter().map(|(id, it)| (id, Expected::Exact(it))).collect()
                }
                Err(findings) => return Ok(Some(self.blame_inputs(findings))),
            }
        }
        self.verify(stage, trial, &mut judge, variables)
    }

    fn verify(
        &self,
        stage: &mut dyn Stage,
        trial: Trial,
        judge: &mut Judge,
        variables: Vec<String>,
    ) -> Result<Option<Finding>> {
        let Err(findings) = self.run(trial, stage, self.arm, judge)? else { return Ok(None) };
        if self.bench.device()?.is_lost() {
            return Ok(self.blame_state(variables, findings));
        }
        if let Err(findings) = self.run_fresh(trial, trial, judge)? {
            return Ok(Some(self.blame_inputs(findings)));
        }
        // A setup may read the inputs, as one that packs weights does. Its step can then only take those.
        if trial.case.redraw == Some(Redraw::Floats) && self.run_fresh(self.first, trial, judge)?.is_err() {
            return self.on_first_inputs(stage, &mut Judge::new(self.op, self.first.case, self.first.coverage)?);
        }
        Ok(self.blame_state(variables, findings))
    }

    /// For an op that keeps state, whose later values nothing knows: faults, and outputs that it no longer writes.
    fn skipped_outputs(&self, stage: &mut dyn Stage) -> Result<Vec<Finding>> {
        self.first.load(stage, self.arm, Poisons::NAN, |_| true)?;
        let seen = match self.first.run(stage, self.arm, Poisons::NAN, false)? {
            Ok(seen) => seen,
            Err(fault) => return Ok(vec![Finding::Fault(fault)]),
        };
        let judge = Judge::expecting(self.op, self.first.case, self.first.coverage, BTreeMap::new())?;
        let unwritten = self.first.unwritten(&seen);
        let skipped = judge.gated().filter_map(|(id, spec)| {
            let positions = unwritten.get(&id).filter(|positions| positions.len() == seen.results[&id].len())?;
            judge.describe_unwritten(id, spec, positions)
        });
        let skipped: Vec<_> = skipped.collect();
        Ok([seen.findings, skipped].concat())
    }

    /// Loads the code afresh, sets its host code up on the inputs of `set_up_on`, and runs it on those of `trial`.
    fn run_fresh(&self, set_up_on: Trial, trial: Trial, judge: &mut Judge) -> Result<Judged> {
        let programs = [self.program];
        let mut stage = self.bench.device()?.stage(&programs, self.placement)?;
        set_up_on.load(&mut *stage, 0, Poisons::NAN, |_| true)?;
        stage.set_up(0, trial.time_limit)?;
        self.run(trial, &mut *stage, 0, judge)
    }

    fn run(&self, trial: Trial, stage: &mut dyn Stage, arm: usize, judge: &mut Judge) -> Result<Judged> {
        self.load_inputs(trial, stage, arm)?;
        trial.run_judged(stage, arm, judge)
    }

    fn load_inputs(&self, trial: Trial, stage: &mut dyn Stage, arm: usize) -> Result<()> {
        trial.load(stage, arm, Poisons::NAN, |role| role == Role::Input)
    }

    fn is_host_code(&self) -> bool {
        self.program.plan.has_host_steps()
    }

    fn blame_state(&self, variables: Vec<String>, findings: Vec<Finding>) -> Option<Finding> {
        (!findings.is_empty()).then(|| match self.is_host_code() {
            true => Finding::OnLaterCall(findings),
            false => Finding::OnLaterRun { variables, findings },
        })
    }

    /// Host code can keep state for the life of the process, so loading it afresh does not clear it of that.
    fn blame_inputs(&self, findings: Vec<Finding>) -> Finding {
        match self.is_host_code() {
            true => Finding::OnLaterCall(findings),
            false => Finding::OnOtherInputs { seed: self.first.case.seed.for_later_run(), findings },
        }
    }
}
