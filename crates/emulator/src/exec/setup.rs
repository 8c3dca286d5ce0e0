//! Checks a launch against the kernel and the device, and gathers what stays fixed during it.

use crate::error::MemoryError;
use crate::lanes::{self, LANES, LaneValues};
use crate::launch::{Launch, Options, Schedule};
use crate::memory::Memory;
use crate::module::Kernel;
use crate::program::{MULTIPROCESSORS, Program, SpecialValue};
use crate::storage::GlobalMemory;

const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const MAX_THREADS: u64 = 1024;
const MAX_SHARED_BYTES: usize = 227 << 10;

/// A reversed schedule turns round this many blocks at a time. All of them can be resident
/// together, so a kernel that waits on lower-numbered blocks, as a scan does, still finishes.
const REVERSED_RUN: u32 = 128;

pub struct LaunchContext<'m> {
    pub program: &'m Program,
    pub launch: &'m Launch,
    pub options: &'m Options,
    pub global: GlobalMemory<'m>,
    pub parameters: Vec<u8>,
    /// For each of the program's special values that is an address, the high half.
    addresses: Vec<u32>,
    pub blocks: u32,
    pub threads: u32,
    /// How many blocks the device could hold at once.
    pub resident_blocks: u32,
}

impl<'m> LaunchContext<'m> {
    pub fn new(
        memory: &'m mut Memory,
        kernel: &'m Kernel,
        launch: &'m Launch,
        options: &'m Options,
    ) -> Result<Self, String> {
        let (blocks, threads) = check_geometry(kernel, launch)?;
        let shared = kernel.static_shared_bytes() + launch.dynamic_shared_bytes as usize;
        if shared > MAX_SHARED_BYTES {
            return Err(format!("a block has {shared} bytes of shared memory; the limit is {MAX_SHARED_BYTES}"));
        }
        let warps = threads.div_ceil(LANES as u32);
        let resident_blocks = MULTIPROCESSORS * (64 / warps).min(32).min((MAX_SHARED_BYTES / shared.max(1)) as u32);
        if launch.cooperative && blocks > resident_blocks {
            return Err(format!(
                "a cooperative launch has {blocks} blocks, and only {resident_blocks} fit on the device at once"
            ));
        }
        let parameters = lay_out_parameters(kernel, launch)?;
        let mut high_half = |special_value: &SpecialValue| -> Result<u32, MemoryError> {
            let buffer = match *special_value {
                SpecialValue::Variable(index) => memory.variable(&kernel.module, index)?,
                SpecialValue::GridWorkspace if launch.cooperative => memory.grid_workspace()?,
                _ => return Ok(0),
            };
            Ok((memory.address(buffer) >> 32) as u32)
        };
        let addresses = kernel.program.special_values.iter().map(|(_, special_value)| high_half(special_value));
        let addresses = addresses.collect::<Result<_, _>>().map_err(|error| error.to_string())?;
        let global = GlobalMemory::new(&mut memory.buffers);
        Ok(Self {
            program: &kernel.program,
            launch,
            options,
            global,
            parameters,
            addresses,
            blocks,
            threads,
            resident_blocks,
        })
    }

    pub fn is_reversed(&self) -> bool {
        self.options.schedule == Schedule::Reversed
    }

    /// The linear index of the block that starts in this position.
    pub fn block_at(&self, position: u32) -> u32 {
        if !self.is_reversed() {
            return position;
        }
        let start = position / REVERSED_RUN * REVERSED_RUN;
        start + (self.blocks - start).min(REVERSED_RUN) - 1 - (position - start)
    }

    /// The value of the program's special value number `index`.
    pub fn special_value(&self, index: usize, block: u32, warp: u32) -> LaneValues {
        let Launch { grid, block: size, dynamic_shared_bytes, .. } = *self.launch;
        let uniform = match self.program.special_values[index].1 {
            SpecialValue::PerLane(ref words) => return **words,
            SpecialValue::ThreadIndex(axis) => {
                return lanes::words(|lane| coordinates(warp * LANES as u32 + lane as u32, size)[axis]);
            }
            SpecialValue::Constant(value) => value,
            SpecialValue::Parameter { offset, bytes } => {
                let bytes = &self.parameters[offset as usize..][..bytes as usize];
                bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte))
            }
            SpecialValue::Variable(_) | SpecialValue::GridWorkspace => self.addresses[index],
            SpecialValue::BlockSize(axis) => size[axis],
            SpecialValue::BlockIndex(axis) => coordinates(block, grid)[axis],
            SpecialValue::GridSize(axis) => grid[axis],
            SpecialValue::WarpIndex => warp,
            SpecialValue::Multiprocessor => block % MULTIPROCESSORS,
            SpecialValue::DynamicSharedBytes => dynamic_shared_bytes,
        };
        [uniform; LANES]
    }
}

pub fn coordinates(linear: u32, [x, y, _]: [u32; 3]) -> [u32; 3] {
    [linear % x, linear / x % y, linear / x / y]
}

/// Returns the numbers of blocks, and of threads in each.
fn check_geometry(kernel: &Kernel, launch: &Launch) -> Result<(u32, u32), String> {
    for (what, extents, limits) in [("grid", launch.grid, MAX_GRID), ("block", launch.block, MAX_BLOCK)] {
        for ((extent, limit), axis) in extents.into_iter().zip(limits).zip(["x", "y", "z"]) {
            if !(1..=limit).contains(&extent) {
                return Err(format!("{what}.{axis} is {extent}; it must be from 1 to {limit}"));
            }
        }
    }
    let [blocks, threads] =
        [launch.grid, launch.block].map(|extents| extents.into_iter().map(u64::from).product::<u64>());
    let header = kernel.header();
    let most = header.max_threads.unwrap_or(MAX_THREADS).min(MAX_THREADS);
    if threads > most {
        return Err(format!("a block has {threads} threads; the limit for this kernel is {most}"));
    }
    if let Some(required) = header.required_block.filter(|&required| required != launch.block) {
        return Err(format!("the block is {:?}, and the kernel requires {required:?}", launch.block));
    }
    if blocks > i32::MAX as u64 {
        return Err(format!("{blocks} blocks are too many to emulate"));
    }
    Ok((blocks as u32, threads as u32))
}

fn lay_out_parameters(kernel: &Kernel, launch: &Launch) -> Result<Vec<u8>, String> {
    let spans = &kernel.program.routines[0].parameters;
    if spans.len() != launch.parameters.len() {
        return Err(format!("the kernel takes {} arguments, and was given {}", spans.len(), launch.parameters.len()));
    }
    let mut bytes = vec![0; spans.last().map_or(0, |span| span.at(0).end)];
    for (index, (span, given)) in spans.iter().zip(&launch.parameters).enumerate() {
        if given.len() != span.bytes as usize {
            return Err(format!(
                "argument {} has {} bytes, and the kernel takes {}",
                index + 1,
                given.len(),
                span.bytes
            ));
        }
        bytes[span.at(0)].copy_from_slice(given);
    }
    Ok(bytes)
}
