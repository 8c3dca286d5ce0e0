//! Which lane holds which element of a matrix.
//!
//! The ISA fixes this for `mma`. It leaves `wmma` open, which here uses the same scheme: a matrix
//! is cut into tiles of eight lines, each spread over the warp with four lanes to a line.

use crate::arith::soft::Format;
use crate::lanes::{self, LANES, LaneValues};
use crate::program::Element;

/// Which operand of `D = A × B + C` a fragment is. C and D are accumulators.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Matrix {
    A,
    B,
    Accumulator,
}

pub(crate) fn element_named(name: &str) -> Option<Element> {
    let integer = |bits| Element::Integer { bits, signed: name.starts_with('s') };
    Some(match name {
        "f64" => Element::Float(Format::F64),
        "f32" => Element::Float(Format::F32),
        "tf32" => Element::Float(Format::TF32),
        "f16" => Element::Float(Format::F16),
        "bf16" => Element::Float(Format::BF16),
        "e4m3" => Element::Float(Format::E4M3),
        "e5m2" => Element::Float(Format::E5M2),
        "s32" => integer(32),
        "s8" | "u8" => integer(8),
        "s4" | "u4" => integer(4),
        _ => return None,
    })
}

/// The `[m, n, k]` of `m16n8k16`.
pub(crate) fn shape_named(name: &str) -> Option<[usize; 3]> {
    let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
    let (n, k) = rest.split_once('k')?;
    match [m.parse().ok()?, n.parse().ok()?, k.parse().ok()?] {
        shape @ [8 | 16 | 32, 8 | 16 | 32, 4 | 8 | 16 | 32 | 64] => Some(shape),
        _ => None,
    }
}

/// The layout of a fragment: how a matrix's elements are dealt to a warp's lanes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Layout {
    pub matrix: Matrix,
    pub element: Element,
    pub rows: usize,
    pub columns: usize,
    /// How many neighbours in a line one lane holds.
    pub run: usize,
}

impl Layout {
    /// `None` if the matrix does not divide into whole tiles.
    pub(crate) fn new(matrix: Matrix, [m, n, k]: [usize; 3], element: Element) -> Option<Self> {
        let packed = (32 / element.bits() as usize).max(1);
        let (rows, columns, run, line) = match matrix {
            Matrix::A => (m, k, packed, k),
            Matrix::B => (k, n, packed, k),
            Matrix::Accumulator => (m, n, 2, n),
        };
        (line % (4 * run) == 0 && run >= packed).then_some(Self { matrix, element, rows, columns, run })
    }

    /// How many different elements a lane holds.
    pub(crate) fn per_lane(self) -> usize {
        self.rows * self.columns / LANES
    }

    /// How many registers they fill.
    pub(crate) fn words(self) -> usize {
        self.per_lane() * self.element.bits() as usize / 32
    }

    /// The row and column of a lane's element.
    pub(crate) fn position(self, lane: usize, index: usize) -> (usize, usize) {
        let (tile, width) = (index / self.run, 4 * self.run);
        let (line, along) = (lane / 4, lane % 4 * self.run + index % self.run);
        match self.matrix {
            Matrix::B => {
                let down = self.rows / width;
                (tile % down * width + along, tile / down * 8 + line)
            }
            _ => {
                let down = self.rows / 8;
                (tile % down * 8 + line, tile / down * width + along)
            }
        }
    }

    pub(crate) fn indices(self) -> Vec<LaneValues> {
        let flat = |(row, column)| (row * self.columns + column) as u32;
        (0..self.per_lane()).map(|index| lanes::words(|lane| flat(self.position(lane, index)))).collect()
    }
}
