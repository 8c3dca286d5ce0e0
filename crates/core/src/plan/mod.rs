//! A case as pure data: elements, shapes, fills, buffers and steps.

pub mod array;
pub mod arrays;
pub mod buffer;
pub mod call;
pub mod changes;
pub mod counts;
pub mod element;
pub mod expected;
pub mod facts;
pub mod fill;
pub mod id;
pub mod inputs;
pub mod into_argument;
pub mod minifloat;
pub mod parameter_bytes;
pub mod perturbation;
mod ragged;
pub mod random;
pub mod shape;
pub mod shapes;
mod shapes_list;
pub mod sparse;
pub mod stages;
pub mod step;
pub mod sweep;
pub mod tensor_map;
pub mod texture;
pub mod tolerance;
pub mod validate;
pub mod variation;
pub mod waiver;

pub use array::Array;
pub use buffer::{BufferId, BufferSpec, Layout, Role};
pub use counts::{Count, Counts};
pub use element::{Element, ElementType};
pub use expected::Expected;
pub use facts::{Fact, Facts, machine_in_place_of, machine_of_profile};
pub use fill::Pattern;
pub use id::{CaseId, OpId};
pub use random::Seed;
pub use shape::Shape;
pub use shapes::Shapes;
pub use shapes_list::ShapesList;
pub use step::{Argument, Dim3, LaunchStep, Pointer, Source, Step};
pub use texture::AddressMode;
pub use tolerance::Tolerance;
pub use waiver::Waiver;

use crate::base::Digest;
use serde::{Deserialize, Serialize};

/// Everything a device needs to run a case, and all that a baseline stores of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub buffers: Vec<BufferSpec>,
    pub steps: Vec<Step>,
    /// What the op read of its device to make this plan.
    #[serde(default, skip_serializing_if = "Facts::is_empty")]
    pub facts: Facts,
    #[serde(skip)]
    pub stages: stages::Stages,
}

/// The user's model of a case's work, from which throughput is computed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flops: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub items: Option<u64>,
}

impl Plan {
    pub fn buffer(&self, id: BufferId) -> &BufferSpec {
        &self.buffers[id.0]
    }

    pub fn buffers(&self) -> impl Iterator<Item = (BufferId, &BufferSpec)> {
        self.buffers.iter().enumerate().map(|(index, buffer)| (BufferId(index), buffer))
    }

    /// Whether the launch with this number, from 0, is a dependent one that directly follows another.
    pub fn overlaps(&self, launch: usize) -> bool {
        let mut positions = (0..self.steps.len()).filter(|&at| matches!(self.steps[at], Step::Launch(_)));
        positions
            .nth(launch)
            .is_some_and(|at| matches!(&self.steps[..=at], [.., Step::Launch(_), Step::Launch(own)] if own.dependent))
    }

    pub fn launches(&self) -> impl Iterator<Item = &LaunchStep> {
        self.steps.iter().filter_map(|step| match step {
            Step::Launch(launch) => Some(&**launch),
            _ => None,
        })
    }

    /// Whether any step is host code, which only its own test binary can run.
    pub fn has_host_steps(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Host { .. }))
    }

    /// The blocks of all its launches.
    pub fn blocks(&self) -> usize {
        self.launches().fold(0, |sum, launch| sum.saturating_add(launch.grid.volume()))
    }

    /// The device memory that the buffers take.
    pub fn storage_bytes(&self) -> usize {
        self.buffers.iter().fold(0, |sum, buffer| sum.saturating_add(buffer.storage_bytes()))
    }

    /// Identifies what the device does. Where each kernel's source lies and how it is compiled are left out:
    /// the hash of the machine code covers those, and paths differ between machines.
    pub fn digest(&self) -> Digest {
        let mut plan = self.clone();
        for step in &mut plan.steps {
            if let Step::Launch(launch) = step {
                launch.source = Source::default();
            }
        }
        Digest::of_json(&plan)
    }
}
