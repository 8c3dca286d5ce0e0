//! How many cells a tuning run takes, and how precisely it times them.

use kernelgate_core::{
    base::units::Percent,
    plan::{Shape, shape::AxisValue},
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

/// A trade of tuning time against coverage and precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    /// The ends and the middle of each axis, to within 5 %
    Preview,
    /// Every other size of each axis, to within 2 %
    Coarse,
    /// Every cell, to within 0.5 %
    Deep,
    /// The cells of --shapes, to within 0.5 %
    Custom,
}

impl Tier {
    /// How much faster than the winner another candidate may be.
    pub fn precision(self) -> Percent {
        Percent(match self {
            Self::Preview => 5.0,
            Self::Coarse => 2.0,
            Self::Deep | Self::Custom => 0.5,
        })
    }

    pub fn is_at_least(self, other: Self) -> bool {
        self.precision() <= other.precision()
    }

    /// Its share of the shapes of one product of axes. Each tier has those of the one before, and every choice.
    pub fn thin(self, shapes: &[Shape]) -> Vec<Shape> {
        let mut sizes: BTreeMap<&str, BTreeSet<usize>> = BTreeMap::new();
        for (axis, value) in shapes.iter().flat_map(|shape| &shape.axes) {
            if let AxisValue::Size(size) = value {
                sizes.entry(axis).or_default().insert(*size);
            }
        }
        for values in sizes.values_mut() {
            let last = values.len() - 1;
            let is_kept = |at: usize| match self {
                Self::Preview => at == 0 || at == last / 2 || at == last,
                Self::Coarse => at.is_multiple_of(2) || at == last / 2 || at == last,
                Self::Deep | Self::Custom => true,
            };
            *values = values.iter().enumerate().filter(|(at, _)| is_kept(*at)).map(|(_, size)| *size).collect();
        }
        let is_kept = |(axis, value): &(String, AxisValue)| match value {
            AxisValue::Size(size) => sizes[axis.as_str()].contains(size),
            AxisValue::Choice(_) => true,
        };
        let kept: Vec<_> = shapes.iter().filter(|shape| shape.axes.iter().all(is_kept)).cloned().collect();
        // Constraints can leave a grid with none of its corners.
        if kept.is_empty() { shapes.iter().take(1).cloned().collect() } else { kept }
    }
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Preview => "preview",
            Self::Coarse => "coarse",
            Self::Deep => "deep",
            Self::Custom => "custom",
        })
    }
}
