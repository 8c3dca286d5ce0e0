//! Reads a warp's share of an operand from shared memory into a fragment, a core matrix to a register.

use super::descriptor::{Descriptor, LINE_BYTES};
use crate::exec::state::{ExecResult, FaultAt, WARPGROUP_WARPS, WarpExecutor};
use crate::fault::WarpgroupFault;
use crate::lanes::{self, LANES, LaneValues, Register};
use crate::memory::SharedStorage;
use crate::program::{Fragment, Matrix, Region, SharedOperand, Window};

/// The offset of each line of a core matrix.
type Lines = [u32; 8];
/// The bytes of those lines.
type CoreMatrix = [[u8; LINE_BYTES as usize]; 8];

impl WarpExecutor<'_, '_> {
    pub(super) fn read_operand(&mut self, operand: SharedOperand, bits: u64, fragment: &Fragment) -> ExecResult {
        let (descriptor, first_row_tile) = (Descriptor::new(bits), 2 * (self.warp.index % WARPGROUP_WARPS as u32));
        let along_k = (fragment.layout.rows / (4 * fragment.layout.run)) as u32;
        let lines_of = |word: u32| match operand.matrix {
            Matrix::B => descriptor.lines(operand.is_transposed, word / along_k, word % along_k),
            _ => descriptor.lines(operand.is_transposed, first_row_tile + word % 2, word / 2),
        };
        let core_matrices: Vec<Lines> = (0..fragment.regs.len() as u32).map(lines_of).collect();
        let variable = self.variable_of(operand, descriptor, core_matrices.as_flattened())?;
        self.note_product_read(core_matrices.as_flattened())?;

        let storage_start = self.context.program.shared.variables[variable].offset & !(SharedStorage::ALIGNMENT - 1);
        for (&reg, lines) in fragment.regs.iter().zip(&core_matrices) {
            let bytes = self.block.shared[variable].bytes();
            let [mut data, mut bits] = [CoreMatrix::default(); 2];
            for (line, &offset) in lines.iter().enumerate() {
                let offset = offset - storage_start;
                (data[line], bits[line]) = (line_at(bytes.data, offset), line_at(bytes.undefined, offset));
            }
            deal(&data, operand.is_transposed, self.warp.registers.overwrite(reg));
            if bits.iter().fold(0, |any, &line| any | u128::from_ne_bytes(line)) != 0 {
                let mut undefined = [0; LANES];
                deal(&bits, operand.is_transposed, &mut undefined);
                self.mark_undefined(reg, &undefined, variable, lines, operand.is_transposed);
            }
        }
        Ok(())
    }

    /// The shared variable in which the operand starts, and which must hold all of it.
    fn variable_of(&self, operand: SharedOperand, descriptor: Descriptor, lines: &[u32]) -> ExecResult<usize> {
        let Some(variable) = self.context.program.shared.nearest(descriptor.start) else {
            return Err(self.bad_descriptor(operand, descriptor, None));
        };
        let start = self.context.program.shared.variables[variable].offset;
        let end = start + self.block.shared[variable].size();
        match lines.iter().find(|&&line| line < start || line + LINE_BYTES > end) {
            Some(&line) => Err(self.bad_descriptor(operand, descriptor, Some((variable, line)))),
            None => Ok(variable),
        }
    }

    /// The generic address of a byte of a variable, by its offset in the block's shared memory.
    fn address_in(&self, variable: usize, offset: u32) -> u64 {
        let shared = &self.context.program.shared;
        Window::Shared.base() + u64::from(shared.address_of(variable) - shared.variables[variable].offset + offset)
    }

    #[cold]
    fn bad_descriptor(&self, operand: SharedOperand, descriptor: Descriptor, at: Option<(usize, u32)>) -> Box<FaultAt> {
        let place = at.map(|(variable, line)| {
            let mut place = self.place(Region::Shared(variable), self.address_in(variable, 0), LINE_BYTES, 0);
            place.offset = i64::from(line) - i64::from(self.context.program.shared.variables[variable].offset);
            place
        });
        let (matrix, fields) = (operand.matrix.letter(), descriptor.to_string());
        self.warpgroup_fault(0, WarpgroupFault::BadDescriptor { matrix, fields, place })
    }

    #[cold]
    fn mark_undefined(
        &mut self,
        reg: Register,
        bits: &LaneValues,
        variable: usize,
        lines: &Lines,
        is_transposed: bool,
    ) {
        for lane in lanes::each(lanes::those(|lane| bits[lane] != 0)) {
            let (line, byte) = source_of(lane, bits[lane].trailing_zeros() as usize / 16, is_transposed);
            let address = self.address_in(variable, lines[line] + byte as u32);
            let origin = self.origin_at(Region::Shared(variable), address, 2, lane);
            self.warp.registers.mark(reg, lane, bits[lane], origin);
        }
    }
}

#[inline(always)]
fn line_at(bytes: &[u8], offset: u32) -> [u8; LINE_BYTES as usize] {
    bytes.as_chunks().0[(offset / LINE_BYTES) as usize]
}

/// The line, and the byte in it, that one half of a lane's register comes from.
#[inline(always)]
fn source_of(lane: usize, half: usize, is_transposed: bool) -> (usize, usize) {
    let (row, column) = (lane / 4, lane % 4 * 2 + half);
    if is_transposed { (column, 2 * row) } else { (row, 2 * column) }
}

/// Gives each lane its word of a core matrix, as `ldmatrix` would.
fn deal(lines: &CoreMatrix, is_transposed: bool, words: &mut LaneValues) {
    if is_transposed {
        let half = |line: usize, row: usize| u32::from(u16::from_le_bytes(lines[line].as_chunks().0[row]));
        for (row, words) in words.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            for (pair, word) in words.iter_mut().enumerate() {
                *word = half(2 * pair, row) | half(2 * pair + 1, row) << 16;
            }
        }
    } else {
        for (word, &bytes) in words.iter_mut().zip(lines.as_flattened().as_chunks().0) {
            *word = u32::from_le_bytes(bytes);
        }
    }
}
