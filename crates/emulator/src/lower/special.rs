//! Special registers.

use super::routine::Lowering;
use super::{LowerError, LowerResult, malformed};
use crate::lanes::{self, Register, RegisterPair};
use crate::program::{Action, MULTIPROCESSORS, SpecialValue, address};

/// The starts of the names of the special registers that the emulator lacks.
const UNSUPPORTED: [&str; 7] =
    ["%cluster", "%ncluster", "%pm", "%total_smem", "%aggr_smem", "%reserved_smem", "%current_graph"];

impl<'a, 'm: 'a> Lowering<'a, 'm> {
    pub fn special(&mut self, name: &str, component: Option<&str>) -> LowerResult<RegisterPair> {
        let axis = component.and_then(|component| ["x", "y", "z"].iter().position(|&axis| axis == component));
        let per_lane = |value: fn(u32) -> u32| SpecialValue::PerLane(Box::new(lanes::words(|lane| value(lane as u32))));
        let special_value = match (name, axis) {
            ("%tid", Some(axis)) => SpecialValue::ThreadIndex(axis),
            ("%ntid", Some(axis)) => SpecialValue::BlockSize(axis),
            // A launch without clusters has one block in each.
            ("%ctaid" | "%clusterid", Some(axis)) => SpecialValue::BlockIndex(axis),
            ("%nctaid" | "%nclusterid", Some(axis)) => SpecialValue::GridSize(axis),
            ("%cluster_ctaid" | "%cluster_ctarank" | "%is_explicit_cluster", _) => SpecialValue::Constant(0),
            ("%cluster_nctaid" | "%cluster_nctarank" | "%gridid", _) => SpecialValue::Constant(1),
            ("%laneid", _) => per_lane(|lane| lane),
            ("%lanemask_eq", _) => per_lane(|lane| 1 << lane),
            ("%lanemask_lt", _) => per_lane(|lane| !(!0 << lane)),
            ("%lanemask_le", _) => per_lane(|lane| !(!1 << lane)),
            ("%lanemask_ge", _) => per_lane(|lane| !0 << lane),
            ("%lanemask_gt", _) => per_lane(|lane| !1 << lane),
            ("%warpid", _) => SpecialValue::WarpIndex,
            ("%nwarpid", _) => SpecialValue::Constant(64),
            ("%smid", _) => SpecialValue::Multiprocessor,
            ("%nsmid", _) => SpecialValue::Constant(MULTIPROCESSORS),
            ("%dynamic_smem_size", _) => SpecialValue::DynamicSharedBytes,
            ("%envreg1", _) => SpecialValue::GridWorkspace,
            ("%reserved_smem_offset_1", _) => {
                SpecialValue::Constant(address::of_shared_variable(self.builder.reserved_shared()))
            }
            _ if name.starts_with("%envreg") => SpecialValue::Constant(0),
            ("%clock" | "%clock64" | "%clock_hi" | "%globaltimer" | "%globaltimer_lo" | "%globaltimer_hi", _) => {
                let clock = RegisterPair { low: self.builder.new_register(), high: self.builder.new_register() };
                self.emit_guarded(Action::ReadClock(clock), None);
                return Ok(if name.ends_with("_hi") { RegisterPair::source(clock.high) } else { clock });
            }
            _ if UNSUPPORTED.iter().any(|start| name.starts_with(start)) => {
                return Err(LowerError::UnsupportedName(name.into()));
            }
            _ => return malformed(format!("`{name:.60}` is not declared")),
        };
        Ok(RegisterPair { low: self.builder.special_value(special_value), high: Register::ZERO })
    }
}
