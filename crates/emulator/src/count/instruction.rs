//! What a PTX instruction becomes on a GPU: how many machine instructions, on which pipes, and how soon its result is
//! ready. PTX comes before ptxas, so these are the usual expansions, and not those of one build.

use std::collections::HashMap;

use super::Pipe;
use crate::lanes::Mask;
use crate::program::Window;
use crate::ptx::Operand;
use crate::ptx::body::Instruction;

/// The cycles from an ordinary instruction to one that uses its result.
const PLAIN_LATENCY: u32 = 5;

/// The machine instructions of one PTX instruction. Those that touch memory are counted as they run.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Expansion {
    pub instructions: u32,
    /// In the order of [`Pipe::ALL`].
    pub operations: [u32; Pipe::ALL.len()],
    pub latency: u32,
    /// The wavefronts in which a `wgmma` reads its operands from shared memory, for each of its warps.
    pub operand_wavefronts: u32,
}

impl Expansion {
    fn on(pipe: Pipe, instructions: u32) -> Self {
        Self::default().and(pipe, instructions)
    }

    /// Adds instructions, of which about every second waits for the one before.
    fn and(mut self, pipe: Pipe, instructions: u32) -> Self {
        let latency = match pipe {
            Pipe::Float | Pipe::Integer => PLAIN_LATENCY,
            Pipe::Double => 9,
            Pipe::Special => 19,
            Pipe::Shuffle | Pipe::Tensor => 24,
        };
        self.instructions += instructions;
        self.operations[pipe as usize] += instructions;
        self.latency += latency * instructions.div_ceil(2);
        self
    }

    /// Those of a kernel's instructions, in order. One that ptxas folds into the only instruction that uses its result
    /// becomes nothing.
    pub(crate) fn of_all(instructions: &[&Instruction]) -> Vec<Self> {
        let mut expansions: Vec<_> = instructions.iter().map(|instruction| Self::of(instruction)).collect();
        // Compilers set most registers once, so each use is taken to be of the last instruction that set it.
        let (mut set_by, mut users) = (HashMap::<&str, usize>::new(), vec![Vec::new(); instructions.len()]);
        for (position, instruction) in instructions.iter().enumerate() {
            for (index, operand) in instruction.operands.iter().enumerate() {
                for item in operand.items() {
                    match *item {
                        Operand::Name(name) if index == 0 => drop(set_by.insert(name, position)),
                        Operand::Name(name) | Operand::Address(Some(name), _) => {
                            set_by.get(name).inspect(|&&setter| users[setter].push(position));
                        }
                        _ => {}
                    }
                }
            }
        }
        let mut has_absorbed = vec![false; instructions.len()];
        for (position, users) in users.iter().enumerate() {
            if let [user] = users[..]
                && !has_absorbed[position]
                && !has_absorbed[user]
                && folds_into(instructions[position], instructions[user])
            {
                (expansions[position], has_absorbed[user]) = (Self::default(), true);
            }
        }
        expansions
    }

    fn of(instruction: &Instruction) -> Self {
        use Pipe::{Double, Float, Integer, Shuffle, Special};
        let has = |word: &str| instruction.modifiers.contains(&word);
        let is_float = instruction.modifiers.iter().any(|word| is_float_type(word));
        let is_wide = has("s64") || has("u64") || has("b64");
        let is_approximate = has("approx") || has("full");
        // Without `.ftz`, ptxas scales a subnormal operand before a special function and its result after it.
        let scaling = if has("ftz") || !has("f32") { 0 } else { 3 };
        let has_literal = instruction.operands.last().and_then(Operand::integer).is_some();
        match instruction.opcode {
            "mov" | "cvta" | "ld" | "ldu" | "st" | "atom" | "red" | "ldmatrix" | "stmatrix" => Self::default(),
            "cp" if !has("bulk") => Self::default(),
            "wmma" if !has("mma") => Self::default(),
            "mma" | "wmma" => matrix_product(instruction),
            "wgmma" if has("mma_async") => matrix_product(instruction),
            // These become modifiers of an operand.
            "neg" | "abs" if is_float => Self::default(),
            "not" => Self::default(),
            "cvt" => conversion(instruction),
            "div" | "rcp" | "sqrt" | "rsqrt" if has("f64") && has("ftz") => Self::on(Special, 1),
            "div" | "rcp" | "sqrt" | "rsqrt" if has("f64") => Self::on(Special, 1).and(Double, 8).and(Integer, 6),
            "div" if is_float && is_approximate => Self::on(Special, 1).and(Float, 1 + scaling),
            "div" if is_float => Self::on(Special, 2).and(Float, 5).and(Integer, 3),
            "rcp" | "sqrt" if !is_approximate => Self::on(Special, 1).and(Float, 4).and(Integer, 5),
            "rcp" | "sqrt" | "rsqrt" | "ex2" | "lg2" => Self::on(Special, 1).and(Float, scaling),
            "sin" | "cos" => Self::on(Special, 1).and(Float, 1),
            "tanh" | "popc" | "clz" | "bfind" | "brev" => Self::on(Special, if is_wide { 2 } else { 1 }),
            "div" | "rem" if has_literal => Self::on(Integer, if is_wide { 12 } else { 4 }),
            "div" | "rem" if is_wide => Self::on(Special, 3).and(Integer, 70),
            "div" | "rem" => Self::on(Special, 1).and(Integer, if has("s32") { 15 } else { 10 }),
            "add" | "sub" | "mul" | "fma" | "mad" | "min" | "max" | "setp" if has("f64") => Self::on(Double, 1),
            "add" | "sub" | "mul" | "fma" | "mad" if is_float => Self::on(Float, 1),
            "mul" | "mad" if is_wide && !has("wide") => Self::on(Integer, 3),
            "shfl" | "movmatrix" | "match" | "redux" => Self::on(Shuffle, 1),
            "bra" | "brx" | "call" | "ret" | "exit" | "bar" | "barrier" | "membar" | "fence" => {
                Self { instructions: 1, ..Self::default() }
            }
            "setp" | "selp" | "sub" if is_wide || has("f64") => Self::on(Integer, 2),
            _ => Self::on(Integer, 1),
        }
    }
}

/// Whether one machine instruction does the work of both: a multiply-add, a shift and add, an addition of three
/// integers, or a logical function of three operands.
fn folds_into(first: &Instruction, second: &Instruction) -> bool {
    let has = |instruction: &Instruction, words: &[&str]| instruction.modifiers.iter().any(|word| words.contains(word));
    let is_float = first.modifiers.iter().any(|word| is_float_type(word));
    match (first.opcode, second.opcode) {
        // A rounding mode forbids it.
        ("mul", "add" | "sub") if is_float => ![first, second].iter().any(|it| has(it, &["rn", "rz", "rm", "rp"])),
        ("mul", "add" | "sub") => has(first, &["wide"]) || !has(first, &["s64", "u64"]),
        ("shl", "add" | "sub" | "or") | ("and" | "or" | "xor", "and" | "or" | "xor") => true,
        ("add" | "sub", "add" | "sub") => !is_float && !has(first, &["s64", "u64"]),
        ("setp", "and" | "or") => !has(first, &["f64"]),
        _ => false,
    }
}

fn is_float_type(word: &str) -> bool {
    ["f16", "bf16", "f32", "f64", "tf32", "e4m3", "e5m2"].iter().any(|name| word.starts_with(name))
}

fn conversion(instruction: &Instruction) -> Expansion {
    let [.., to, from] = instruction.modifiers[..] else { return Expansion::default() };
    let is_half = |name: &str| name.contains("f16");
    match (is_float_type(to), is_float_type(from)) {
        // Widening and narrowing an integer mostly fold into the instruction that uses it.
        (false, false) => Expansion::default(),
        (true, true) if is_half(from) => Expansion::on(Pipe::Float, 1),
        (true, true) if from == "f32" && !matches!(to, "f32" | "f64") => Expansion::on(Pipe::Integer, 1),
        (true, true) if to == from && instruction.modifiers.contains(&"sat") => Expansion::on(Pipe::Float, 1),
        (true, false) if to == "f32" && from.ends_with("32") => Expansion::on(Pipe::Integer, 1),
        _ => Expansion::on(Pipe::Special, 1),
    }
}

/// The sizes in a modifier such as `m16n8k16`.
fn matrix_shape(instruction: &Instruction) -> Option<[u32; 3]> {
    instruction.modifiers.iter().find_map(|word| {
        let (m, rest) = word.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        let size = |text: &str| text.parse().ok().filter(|size| *size <= 256);
        Some([size(m)?, size(n)?, size(k)?])
    })
}

/// The emulator gives neighbouring lanes of a `wmma.load` or `wmma.store` the 16-byte pieces of one line. A GPU moves
/// one piece each of eight lines of halves together, and in shared memory two pieces each of four lines of floats.
pub(crate) fn wmma_lane_groups(instruction: &Instruction, window: Window) -> Option<[Mask; 4]> {
    let has = |word: &str| instruction.modifiers.contains(&word);
    let [m, n, k] = matrix_shape(instruction).filter(|_| instruction.opcode == "wmma")?;
    let (rows, columns) = (if has("b") { k } else { m }, if has("a") { k } else { n });
    match if has("row") { columns } else { rows } {
        16 if has("f16") || has("bf16") => Some([0x5555, 0xAAAA, 0x5555_0000, 0xAAAA_0000]),
        32 if has("f16") || has("bf16") => Some([0x1111_1111, 0x2222_2222, 0x4444_4444, 0x8888_8888]),
        16 if has("f32") && window == Window::Shared => Some([0x3333, 0xCCCC, 0x3333_0000, 0xCCCC_0000]),
        _ => None,
    }
}

/// `mma`, `wmma.mma` and `wgmma`, for one warp.
fn matrix_product(instruction: &Instruction) -> Expansion {
    /// The multiply-adds of the largest `mma` on `f16`, which is one machine instruction.
    const LARGEST_MMA: u32 = 16 * 8 * 16;
    let [m, n, k] = matrix_shape(instruction).unwrap_or_default();
    let has = |words: &[&str]| instruction.modifiers.iter().any(|word| words.contains(word));
    let quarters = match () {
        () if has(&["f64"]) => 64,
        () if has(&["tf32"]) => 8,
        () if has(&["s8", "u8", "e4m3", "e5m2"]) => 2,
        () if has(&["s4", "u4", "b1"]) => 1,
        () => 4,
    };
    let sparsity = if has(&["sp", "sp::ordered_metadata"]) { 2 } else { 1 };
    let work = m * n * k * quarters / 4 / sparsity;
    let mut expansion = Expansion::default();
    if instruction.opcode == "wgmma" {
        // Each row of an operand holds 32 bytes, and four warps share the reads. A is a list if it is in registers.
        let is_a_shared = instruction.operands.get(1).is_some_and(|a| a.items().len() == 1);
        expansion.operand_wavefronts = (n * sparsity + if is_a_shared { m } else { 0 }) * 32 / 128 / 4;
        (expansion.instructions, expansion.operations[Pipe::Tensor as usize]) = (1, work / 4);
    } else {
        (expansion.instructions, expansion.operations[Pipe::Tensor as usize]) = (work.div_ceil(LARGEST_MMA), work);
        expansion.latency = 33;
    }
    expansion
}

/// The state space of an access, as far as its cost goes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum MemorySpace {
    #[default]
    Global,
    Shared,
    Local,
    Constant,
}

impl MemorySpace {
    pub(crate) const ALL: [Self; 4] = [Self::Global, Self::Shared, Self::Local, Self::Constant];
}
