//! Slowing any plan by a known time: a last launch that does nothing but work.
//!
//! A launch costs microseconds by itself, far more than the slowdowns of interest. So every arm gets one, and the
//! candidate's is longer.

use crate::{
    base::{Result, Target},
    case::WorkerState,
    compile::{Kernel, built_in},
    device::Program,
    plan::{Argument, ElementType, LaunchStep, Plan, Source, Step, step::HexBytes},
};
use std::sync::Arc;

const KERNEL: &str = "kernelgate_ballast";

/// A compiled kernel whose time grows with a count of steps.
pub(crate) struct AddedWork {
    source: Source,
    kernel: Arc<Kernel>,
}

impl AddedWork {
    pub(crate) fn compile(worker: &WorkerState, target: &Target) -> Result<Self> {
        let (toolchain, source) = built_in(&worker.settings, "ballast", include_str!("added_work.cu"))?;
        Ok(Self { kernel: toolchain.kernel(&source, KERNEL, target)?, source })
    }

    /// `program`, followed by so many steps of work.
    pub(crate) fn after(&self, program: &Program, steps: u32) -> Program {
        let count = Argument::Scalar { element: ElementType::U32, bytes: HexBytes(steps.to_le_bytes().into()) };
        let launch = LaunchStep {
            source: self.source.clone(),
            kernel: KERNEL.to_owned(),
            arguments: vec![count, Argument::Null],
            ..LaunchStep::default()
        };
        let mut program = program.clone();
        program.plan.steps.push(Step::Launch(Box::new(launch)));
        program.code.extend(Program::of_kernels(&Plan::default(), std::slice::from_ref(&self.kernel)).code);
        program
    }

    /// The work in place of the program's steps.
    pub(crate) fn instead_of(&self, program: &Program, steps: u32) -> Program {
        let mut bare = program.clone();
        (bare.plan.steps, bare.code) = Default::default();
        self.after(&bare, steps)
    }
}
