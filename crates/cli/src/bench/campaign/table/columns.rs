//! The columns of a table for people.

use super::TimedLine;
use crate::{bench::campaign::row::Row, output::table::Align};
use kernelgate_core::base::units::Percent;

/// A column of the table of timed rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Op,
    Shape,
    Arm,
    Median,
    Least,
    Items,
    Gflops,
    Gbps,
    OfPeak,
    OfCopy,
    Memory,
    OverCpu,
    OverVendor,
    Remarks,
}

impl Column {
    pub const ALL: [Self; 14] = {
        use Column::*;
        [Op, Shape, Arm, Median, Least, Items, Gflops, Gbps, OfPeak, OfCopy, Memory, OverCpu, OverVendor, Remarks]
    };

    pub fn title(self) -> &'static str {
        match self {
            Self::Op => "op",
            Self::Shape => "shape",
            Self::Arm => "arm",
            Self::Median => "median",
            Self::Least => "least",
            Self::Items => "items/s",
            Self::Gflops => "GFLOP/s",
            Self::Gbps => "GB/s",
            Self::OfPeak => "% peak",
            Self::OfCopy => "% copy",
            Self::Memory => "memory",
            Self::OverCpu => "vs CPU",
            Self::OverVendor => "vs vendor",
            Self::Remarks => "remarks",
        }
    }

    pub fn align(self) -> Align {
        if matches!(self, Self::Op | Self::Shape | Self::Arm | Self::Remarks) { Align::Left } else { Align::Right }
    }

    /// Empty where the line has no such figure.
    pub fn text(self, line: &TimedLine) -> String {
        let share = |share: Percent| format!("{:.1}", share.0);
        let times = |ratio| format!("{}×", figure(ratio));
        let text = match self {
            Self::Op => Some(line.row.op.to_string()),
            Self::Shape => Some(shape(line.row)),
            Self::Arm => Some(line.arm()),
            Self::Median => Some(line.measured.time.to_string()),
            Self::Least => Some(line.measured.least.to_string()),
            Self::Items => line.throughput.items_per_s.map(prefixed),
            Self::Gflops => line.throughput.gflop_per_s.map(figure),
            Self::Gbps => line.throughput.gb_per_s.map(figure),
            Self::OfPeak => line.of_peak.map(share),
            Self::OfCopy => line.of_copy.map(share),
            Self::Memory => line.measured.device_bytes.map(|bytes| bytes.to_string()),
            Self::OverCpu => line.over_cpu.map(times),
            Self::OverVendor => line.over_vendor.map(times),
            Self::Remarks => Some(line.remarks().join("; ")),
        };
        text.unwrap_or_default()
    }
}

pub(super) fn shape(row: &Row) -> String {
    row.case.as_ref().map_or_else(|| row.shape.to_string(), |name| format!("{} ({name})", row.shape))
}

/// Three digits, or all that come before the point.
fn figure(value: f64) -> String {
    let places = if value == 0.0 { 0 } else { (2.0 - value.max(1e-4).log10().floor()).max(0.0) as usize };
    format!("{value:.places$}")
}

fn prefixed(value: f64) -> String {
    let prefix = [(1e12, " T"), (1e9, " G"), (1e6, " M"), (1e3, " k")].into_iter().find(|(size, _)| value >= *size);
    let (size, prefix) = prefix.unwrap_or((1.0, ""));
    figure(value / size) + prefix
}
