//! The names under which a profile groups a plan's steps.

use super::{Plan, Step};
use std::ops::Range;

/// The name of each stage, with the position of its first step.
///
/// Names change nothing that a device does, so they are never stored, and plans that differ only in them are equal.
#[derive(Clone, Debug, Default)]
pub struct Stages(pub Vec<(usize, String)>);

impl PartialEq for Stages {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Plan {
    /// Every stage that has steps, in order. A step ahead of the first name is a stage of its own.
    pub fn stages(&self) -> Vec<(&str, Range<usize>)> {
        let named = self.stages.0.iter().map(|(first, name)| (name.as_str(), (*first).min(self.steps.len())));
        let ahead = named.clone().next().map_or(self.steps.len(), |(_, first)| first);
        let starts: Vec<_> = self.steps[..ahead].iter().map(Step::name).zip(0..).chain(named).collect();
        let ends = starts.iter().skip(1).map(|(_, first)| *first).chain([self.steps.len()]);
        let stages = starts.iter().zip(ends).map(|(&(name, first), end)| (name, first..end));
        stages.filter(|(_, steps)| !steps.is_empty()).collect()
    }
}

impl Step {
    /// What a trace calls it.
    pub fn name(&self) -> &str {
        match self {
            Self::Launch(launch) => &launch.kernel,
            Self::Copy { .. } => "copy",
            Self::Memset { .. } => "memset",
            Self::Host { name } => name,
        }
    }
}
