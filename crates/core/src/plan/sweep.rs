//! What a benchmark ranges over: an op's grid, and the arms of one of its cells.

use super::{OpId, Work};
use crate::base::{Digest, Error, Result, text::is_plain_name, units::Bytes};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// One way to compute a case. Prints, and is stored, as `resident`, `host-fed`, `graph`, `cpu`, `variant:NAME` or
/// `vendor:NAME`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum ArmId {
    /// The op's own steps, on data that is on the GPU already.
    Resident,
    /// Those, with the inputs copied to the GPU and the results copied back.
    HostFed,
    /// Those, captured once and replayed as a CUDA graph.
    Graph,
    /// Other steps of the user's own, on the same buffers.
    Variant(String),
    /// A vendor library, on the same buffers.
    Vendor(String),
    /// The user's tuned function, else the reference.
    Cpu,
}

/// An op's grid, with shapes in their text form.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grid {
    pub op: OpId,
    /// Products of axes, which add up. An op that declares none has its timed shapes here, else its checked ones.
    pub shapes: Vec<String>,
    /// The axis that counts independent problems. Every other axis of sizes is part of a problem's size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch: Option<String>,
    /// Shapes by name, for `--case`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cases: Vec<(String, String)>,
}

/// What is known of one cell without running it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CellPlan {
    pub arms: Vec<ArmId>,
    /// The device memory that the case's buffers take.
    pub device_bytes: Bytes,
    pub work: Work,
    /// Covers every arm's kernel files and headers as they are now, and how they are compiled. They are read at run
    /// time, so they can change under an unchanged test binary.
    pub sources: Digest,
}

/// What a worker says of one shape.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PlannedCell {
    Cell(CellPlan),
    /// One of the op's constraints leaves it out.
    Excluded,
    /// The op cannot describe it, as with an unknown axis.
    Invalid(Error),
}

impl ArmId {
    pub fn needs_gpu(&self) -> bool {
        *self != Self::Cpu
    }
}

impl fmt::Display for ArmId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resident => f.pad("resident"),
            Self::HostFed => f.pad("host-fed"),
            Self::Graph => f.pad("graph"),
            Self::Cpu => f.pad("cpu"),
            Self::Variant(name) => f.pad(&format!("variant:{name}")),
            Self::Vendor(name) => f.pad(&format!("vendor:{name}")),
        }
    }
}

impl FromStr for ArmId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match (text, text.split_once(':')) {
            ("resident", _) => Self::Resident,
            ("host-fed", _) => Self::HostFed,
            ("graph", _) => Self::Graph,
            ("cpu", _) => Self::Cpu,
            (_, Some(("variant", name))) if is_plain_name(name) => Self::Variant(name.into()),
            (_, Some(("vendor", name))) if is_plain_name(name) => Self::Vendor(name.into()),
            _ => {
                return Err(Error::usage(format!("`{}` is not an arm", text.escape_debug()))
                    .next("use resident, host-fed, graph, cpu, variant:NAME or vendor:NAME"));
            }
        })
    }
}

impl From<ArmId> for String {
    fn from(arm: ArmId) -> Self {
        arm.to_string()
    }
}

impl TryFrom<String> for ArmId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}
