//! The tensor cores' multiplication, and the shuffles of `ldmatrix` and its kin.
//!
//! The ISA leaves the order and rounding of a product's sum open. Here it is summed in double
//! precision and rounded once.

use crate::arith::soft::Format;
use crate::arith::{canonical, from_f16};
use crate::exec::state::{ExecResult, Origin, RegisterFile, RegisterValue, WarpExecutor};
use crate::fault::FaultKind;
use crate::lanes::{self, ALL, LANES, LaneValues, Mask};
use crate::program::{Element, Fragment, MatrixShuffle, Mma};

/// A whole matrix, row-major, with the index and origin of each undefined element.
struct GatheredMatrix {
    values: Vec<f64>,
    undefined_values: Vec<(usize, Origin)>,
}

impl Fragment {
    /// The register that holds a lane's element number `index`, and its lowest bit there.
    fn holder(&self, index: usize) -> (usize, u32) {
        let start = index as u32 * self.element.bits();
        (start as usize / 32, start % 32)
    }

    fn mask(&self) -> u32 {
        u32::MAX >> (32 - self.element.bits().min(32))
    }

    /// Only a double has a `high` half.
    #[inline(always)]
    fn decode(&self, bits: &LaneValues, high: &LaneValues) -> [f64; LANES] {
        #[inline(always)]
        fn each(value: impl Fn(usize) -> f64) -> [f64; LANES] {
            let mut values = [0.0; LANES];
            for lane in lanes::indices() {
                values[lane] = value(lane);
            }
            values
        }
        match self.element {
            Element::Float(Format::F64) => each(|lane| f64::from_bits(lanes::join(bits[lane], high[lane]))),
            Element::Float(Format::F32) => each(|lane| f32::from_bits(bits[lane]).into()),
            Element::Float(Format::TF32) => each(|lane| f32::from_bits(bits[lane] & !0x1FFF).into()),
            Element::Float(Format::F16) => each(|lane| from_f16(bits[lane]).into()),
            Element::Float(Format::BF16) => each(|lane| f32::from_bits(bits[lane] << 16).into()),
            Element::Float(format) => each(|lane| format.value(bits[lane].into())),
            Element::Integer { signed: false, .. } => each(|lane| bits[lane].into()),
            Element::Integer { bits: width, .. } => {
                each(|lane| ((bits[lane] << (32 - width)) as i32 >> (32 - width)).into())
            }
        }
    }

    #[inline(always)]
    fn gather(&self, registers: &RegisterFile) -> GatheredMatrix {
        let mask = self.mask();
        let mut gathered =
            GatheredMatrix { values: vec![0.0; self.indices.len() * LANES], undefined_values: Vec::new() };
        for (index, places) in self.indices.iter().enumerate() {
            let (word, shift) = self.holder(index);
            let regs = &self.regs[word..][..self.element.bits().div_ceil(32) as usize];
            let (low, high) = (registers.get(regs[0]), registers.get(regs[regs.len() - 1]));
            let values = self.decode(&lanes::words(|lane| low[lane] >> shift & mask), high);
            for (&place, value) in places.iter().zip(values) {
                gathered.values[place as usize] = value;
            }
            if regs.iter().all(|&reg| registers.undefined_lanes(reg) == 0) {
                continue;
            }
            for (&reg, lane) in
                regs.iter().flat_map(|reg| lanes::each(registers.undefined_lanes(*reg)).map(move |lane| (reg, lane)))
            {
                let undefined = registers.undefined(reg, lane).filter(|(bits, _)| bits >> shift & mask != 0);
                gathered.undefined_values.extend(undefined.map(|(_, origin)| (places[lane] as usize, origin)));
            }
        }
        gathered
    }

    #[inline(always)]
    fn scatter(&self, registers: &mut RegisterFile, values: &[f64], saturates: bool) {
        if self.element == Element::Float(Format::F32) {
            for (&reg, places) in self.regs.iter().zip(&self.indices) {
                registers.set(
                    reg,
                    &lanes::words(|lane| canonical(values[places[lane] as usize] as f32).to_bits()),
                    ALL,
                );
            }
            return;
        }
        let mut words: Vec<LaneValues> = vec![[0; LANES]; self.regs.len() + 1];
        for (index, places) in self.indices.iter().enumerate() {
            let (word, shift) = self.holder(index);
            for lane in 0..LANES {
                let value = values[places[lane] as usize];
                let bits = match self.element {
                    Element::Float(format) => format.nearest(value),
                    Element::Integer { .. } if saturates => u64::from(value as i32 as u32),
                    Element::Integer { .. } => u64::from(value as i64 as u32),
                };
                words[word][lane] |= (bits as u32) << shift;
                words[word + 1][lane] |= (bits >> 32) as u32;
            }
        }
        self.regs.iter().zip(&words).for_each(|(&reg, words)| registers.set(reg, words, ALL));
    }

    fn mark(&self, registers: &mut RegisterFile, origins: &[Option<Origin>]) {
        for (index, places) in self.indices.iter().enumerate() {
            let (word, shift) = self.holder(index);
            for (lane, origin) in (0..LANES).filter_map(|lane| Some((lane, origins[places[lane] as usize]?))) {
                let known = registers.undefined(self.regs[word], lane).map_or(0, |(bits, _)| bits);
                registers.mark(self.regs[word], lane, known | self.mask() << shift, origin);
            }
        }
    }
}

/// `C += A × B`, four rows and eight columns at a time, which fills the host's vector registers.
#[inline(always)]
fn accumulate(a: &[f64], b: &[f64], c: &mut [f64], [n, k]: [usize; 2]) {
    let (b, c, tiles) = (b.as_chunks::<8>().0, c.as_chunks_mut::<8>().0, n / 8);
    for (a, c) in a.chunks_exact(4 * k).zip(c.chunks_exact_mut(4 * tiles)) {
        for tile in 0..tiles {
            let mut sums = [c[tile], c[tiles + tile], c[2 * tiles + tile], c[3 * tiles + tile]];
            for step in 0..k {
                let others = &b[step * tiles + tile];
                for (row, sums) in sums.iter_mut().enumerate() {
                    let factor = a[row * k + step];
                    for column in 0..8 {
                        sums[column] = factor.mul_add(others[column], sums[column]);
                    }
                }
            }
            for (row, sums) in sums.into_iter().enumerate() {
                c[row * tiles + tile] = sums;
            }
        }
    }
}

impl WarpExecutor<'_, '_> {
    fn require_whole_warp(&self, lanes: Mask) -> ExecResult {
        if lanes == ALL {
            return Ok(());
        }
        let why = format!("a matrix instruction needs all 32 lanes of a warp, and has only {lanes:#010x}");
        Err(self.fault(lanes::first(lanes), FaultKind::Illegal(why)))
    }

    pub(crate) fn multiply(&mut self, multiply: &Mma, lanes: Mask) -> ExecResult {
        self.require_whole_warp(lanes)?;
        let (registers, [m, n, k]) = (&mut self.warp.registers, multiply.shape);
        self.block.steps += (m * n * k / 16) as u64;
        let [a, b, c] = lanes::vectorised(
            #[inline(always)]
            || {
                let (a, b, mut c) =
                    (multiply.a.gather(registers), multiply.b.gather(registers), multiply.c.gather(registers));
                accumulate(&a.values, &b.values, &mut c.values, [n, k]);
                multiply.d.scatter(registers, &c.values, multiply.saturates);
                [a.undefined_values, b.undefined_values, c.undefined_values]
            },
        );
        if !(a.is_empty() && b.is_empty() && c.is_empty()) {
            let mut origins = vec![None; m * n];
            a.into_iter().for_each(|(index, origin)| origins[index / k * n..][..n].fill(Some(origin)));
            b.into_iter()
                .for_each(|(index, origin)| (0..m).for_each(|row| origins[row * n + index % n] = Some(origin)));
            c.into_iter().for_each(|(index, origin)| origins[index] = Some(origin));
            multiply.d.mark(registers, &origins);
        }
        Ok(())
    }

    pub(crate) fn matrix_shuffle(&mut self, matrix_shuffle: &MatrixShuffle, lanes: Mask) -> ExecResult {
        self.require_whole_warp(lanes)?;
        let registers = &mut self.warp.registers;
        let half = |pick: u16| {
            let (pick, shift) = (usize::from(pick) / 2, pick % 2 * 16);
            let RegisterValue { value, undefined } =
                registers.value(matrix_shuffle.sources[pick / LANES], pick % LANES);
            let undefined = undefined.map(|(bits, origin)| (bits >> shift & 0xFFFF, origin));
            (value >> shift & 0xFFFF, undefined.filter(|&(bits, _)| bits != 0))
        };
        let joined = |&[low, high]: &[u16; 2]| {
            let ((low, low_undefined), (high, high_undefined)) = (half(low), half(high));
            let low_bits = low_undefined.map_or(0, |(bits, _)| bits);
            let undefined = high_undefined.map(|(bits, origin)| (bits << 16 | low_bits, origin)).or(low_undefined);
            RegisterValue { value: high << 16 | low, undefined }
        };
        let values: Vec<RegisterValue> = matrix_shuffle.picks.as_chunks().0.iter().map(joined).collect();
        for (index, value) in values.into_iter().enumerate() {
            registers.set_value(matrix_shuffle.targets[index / LANES], index % LANES, value);
        }
        Ok(())
    }
}
