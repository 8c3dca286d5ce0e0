//! The instructions with which a kernel edits a tensor map. They are ordinary loads and stores of its fields.

use super::take_all;
use crate::arith::LaneFunction;
use crate::lanes::{self, RegisterPair};
use crate::lower::memory::take_space;
use crate::lower::routine::{Lowering, exactly, needed};
use crate::lower::{LowerError, LowerResult, malformed};
use crate::program::{Action, Address, AsyncOp, CollectiveKind, Scope, SpecialValue};
use crate::ptx::{Modifiers, Operand, StateSpace, Type};
use crate::tensor_map::field;

impl<'a, 'm: 'a> Lowering<'a, 'm> {
    pub(super) fn edit_tensor_map(&mut self, modifiers: &mut Modifiers, operands: &[Operand]) -> LowerResult {
        match needed(modifiers.take_any(&["replace", "cp_fenceproxy"]))? {
            "replace" => self.replace_field(modifiers, operands),
            _ => self.publish_tensor_map(modifiers, operands),
        }
    }

    fn replace_field(&mut self, modifiers: &mut Modifiers, operands: &[Operand]) -> LowerResult {
        take_all(modifiers, &["tile", "b1024", "b32", "b64"]);
        let space = take_space(modifiers);
        let (start, bytes, count) = match needed(modifiers.take_with(Some))? {
            "global_address" => (field::ADDRESS, 8, 1),
            "rank" => (field::RANK, 1, 1),
            "elemtype" => (field::ELEMENT, 1, 1),
            "interleave_layout" => (field::INTERLEAVE, 1, 1),
            "swizzle_mode" => (field::SWIZZLE, 1, 1),
            "fill_mode" => (field::FILL, 1, 1),
            "global_dim" => (field::DIMS, 4, 5),
            "global_stride" => (field::STRIDES, 8, 4),
            "box_dim" => (field::TILE, 4, 5),
            "element_stride" => (field::ELEMENT_STRIDES, 4, 5),
            _ => return Err(LowerError::Unsupported),
        };
        let (map, axis, value) = match operands {
            [map, value] if count == 1 => (map, Some(0), value),
            [map, axis, value] => (map, axis.integer().filter(|axis| (0..count).contains(axis)), value),
            _ => return malformed("`tensormap.replace` has the wrong number of operands"),
        };
        let Some(axis) = axis else {
            return malformed(format!("this field of a tensor map has {count} entries"));
        };
        let map = self.address(map, space)?;
        let regs = self.pack(std::slice::from_ref(value), if bytes == 8 { Type::B64 } else { Type::B32 })?;
        let offset = map.offset.wrapping_add(start as i64 + axis * i64::from(bytes));
        self.store_words(Address { offset, ..map }, bytes, regs, None);
        Ok(())
    }

    /// `tensormap.cp_fenceproxy`: each lane of the warp copies one word of the map from shared to global memory.
    fn publish_tensor_map(&mut self, modifiers: &mut Modifiers, operands: &[Operand]) -> LowerResult {
        take_all(modifiers, &["global", "shared::cta", "tensormap::generic", "release", "sync", "aligned"]);
        needed(modifiers.take_any(&["cta", "cluster", "gpu", "sys"]))?;
        let [to, from, _] = exactly(operands)?;
        let (to, from) = (self.address(to, None)?, self.address(from, Some(StateSpace::Shared))?);
        let word = self.builder.special_value(SpecialValue::PerLane(Box::new(lanes::words(|lane| 4 * lane as u32))));
        let [to, from] = [to, from].map(|address| {
            let sources = [address.base, RegisterPair::source(word)];
            Address { base: self.temporary(LaneFunction::binary(u64::wrapping_add), 64, &sources), ..address }
        });
        self.sync_whole_warp(CollectiveKind::Sync);
        let words = self.load_words(from, 4, None);
        self.store_words(to, 4, words, None);
        self.sync_whole_warp(CollectiveKind::Sync);
        self.emit_async(AsyncOp::ReleaseMaps);
        self.emit(Action::Fence(Scope::Device));
        Ok(())
    }
}
