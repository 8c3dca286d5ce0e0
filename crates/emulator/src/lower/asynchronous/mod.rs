//! The instructions of asynchronous work. Each file lowers one family to [`AsyncOp`]s.

mod bulk;
mod cluster;
mod fence;
mod mbarrier;
mod tensor_map;

use super::routine::{Lowering, exactly, needed};
use super::{LowerResult, malformed};
use crate::program::{Action, AsyncOp, CollectiveKind};
use crate::ptx::{Modifiers, Operand};

impl<'a, 'm: 'a> Lowering<'a, 'm> {
    /// Lowers an instruction if it is one of these. Some share their opcode with others, and differ by a modifier.
    pub(crate) fn asynchronous(
        &mut self,
        opcode: &str,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Option<LowerResult> {
        Some(match opcode {
            "mbarrier" => self.mbarrier(modifiers, operands),
            "cp" if modifiers.take("bulk") => self.bulk_copy(modifiers, operands),
            "cp" if modifiers.take("mbarrier") => self.arrive_after_copies(modifiers, operands),
            "st" | "red" if modifiers.take("async") => self.store_async(opcode == "red", modifiers, operands),
            "barrier" if modifiers.take("cluster") => self.cluster_barrier(modifiers),
            "mapa" => self.map_address(modifiers, operands),
            "getctarank" => self.rank_of_address(modifiers, operands),
            "isspacep" if modifiers.take_any(&["shared", "shared::cta"]).is_some() => self.is_own_shared(operands),
            "fence" | "membar" => return self.asynchronous_fence(modifiers, operands),
            "tensormap" => self.edit_tensor_map(modifiers, operands),
            "griddepcontrol" => self.grid_dependency(modifiers),
            "setmaxnreg" => self.set_registers(modifiers, operands),
            _ => return None,
        })
    }

    fn emit_async(&mut self, operation: AsyncOp) {
        self.builder.program.has_async_ops = true;
        self.emit(Action::Async(Box::new(operation)));
    }

    fn grid_dependency(&mut self, modifiers: &mut Modifiers) -> LowerResult {
        let waits = needed(modifiers.take_any(&["wait", "launch_dependents"]))? == "wait";
        self.builder.program.launches_dependents |= !waits;
        self.emit_async(if waits { AsyncOp::AwaitGrid } else { AsyncOp::LaunchDependents });
        Ok(())
    }

    fn set_registers(&mut self, modifiers: &mut Modifiers, operands: &[Operand]) -> LowerResult {
        let increases = needed(modifiers.take_any(&["inc", "dec"]))? == "inc";
        take_all(modifiers, &["sync", "aligned", "u32"]);
        let [count] = exactly(operands)?;
        let Some(count) = count.integer().filter(|count| (24..=256).contains(count) && count % 8 == 0) else {
            return malformed("`setmaxnreg` takes a multiple of 8 from 24 to 256");
        };
        self.sync_whole_warp(CollectiveKind::Converge);
        self.emit_async(AsyncOp::SetRegisters { count: count as u32, increases });
        Ok(())
    }
}

/// Takes modifiers that say nothing beyond what the others do.
fn take_all(modifiers: &mut Modifiers, words: &[&str]) {
    while modifiers.take_any(words).is_some() {}
}
